"""The modal dialogs: add pages, move to a volume, and the list of keyboard shortcuts."""

from collections.abc import Callable

from nicegui import html, ui

from mdating.report.plurals import format_count
from mdating.workbench.application import Application
from mdating.workbench.ui.widgets import (
    bind_enter_key,
    create_button,
    create_text_field,
    display_errors,
    is_busy,
    open_dialog,
    run_with_busy_indicator,
    show_notice,
)
from mdating.workbench.uploads import MAX_UPLOAD_GIGABYTES
from mdating.workbench.wording import format_known_pages

# For each context, the description of each space-separated group of keys.
_SHORTCUTS_BY_CONTEXT = {
    "Anywhere": {
        "1 2 3": "Pages, volumes, model",
        "A": "Add",
        "E": "Export",
        "U": "Undo",
        "Esc": "Leave a field, or go back",
    },
    "In the table": {"/": "Search", "↑ ↓": "Move", "Enter": "Open, or sort by a heading", "Space": "Tick"},
    "On a page": {
        "K J": "Previous, next",
        "+ - 0": "Zoom in, out, to fit",
        "← ↑ → ↓": "Pan",
        "B": "Draw a box. Arrows move it, Shift and arrows size it, Enter dates it",
        "I P": "Show the ink, the parts",
        "L R M": "Turn left, turn right, mirror",
        "D N": "Your date, your note",
    },
}


def open_add_dialog(application: Application, *, on_added: Callable[[], None]) -> None:
    """Open the dialog that adds pages by path, by IIIF URL, or from the browser's file picker.

    Args:
        application: The workbench.
        on_added: Called after a path or URL has been added.
    """
    client = ui.context.client

    async def submit_input() -> None:
        service = await application.wait_for_service()
        # Imported here, since the page readers are slow to import and the service has loaded them by now.
        from mdating.workbench.input_paths import parse_input_text

        if is_busy(submit_button) or not dialog.value:
            return
        # The dialog may be closed, and so deleted, before a large input has been added.
        with client.content, display_errors(input_field):
            result = await run_with_busy_indicator(
                submit_button, lambda: service.add_input(parse_input_text(input_field.value))
            )
            if result.known_count:
                show_notice(format_known_pages(result.known_count, added_count=result.added_count))
            on_added()
            dialog.close()

    with open_dialog("Add pages") as dialog:
        input_field = create_text_field("Folder, file or IIIF address", placeholder="~/scans/box 12")
        input_field.props("autofocus")
        bind_enter_key(input_field, submit_input)
        html.p("Files are read where they lie, and never changed.").classes("muted")
        with html.div().classes("button-row"):
            submit_button = create_button("Add these pages", submit_input, classes="primary")
            create_button("Cancel", dialog.close)
        html.h3("Or from your file manager")
        html.p(
            "Drop images, PDFs or folders anywhere in this window. "
            f"They are copied into the workbench, and may have up to {MAX_UPLOAD_GIGABYTES} GB each."
        ).classes("muted")
        create_button("Choose files…", dialog.close).props("data-file-picker")  # Handled in upload_queue.js.


def open_move_dialog(row_count: int, *, on_submit: Callable[[str], None]) -> None:
    """Open the dialog that asks for the volume of some pages.

    Args:
        row_count: The number of selected pages and boxes.
        on_submit: Called once with the name that was entered.
    """

    def submit_volume_name() -> None:
        if dialog.value:
            dialog.close()
            on_submit(name_field.value)

    with open_dialog(f"Put {format_count(row_count, 'row')} in a volume") as dialog:
        name_field = create_text_field("Volume or shelfmark")
        name_field.props("autofocus")
        bind_enter_key(name_field, submit_volume_name)
        html.p(
            "All pages under one name are dated together, as one book. "
            "Leave it empty for loose leaves. No file is moved."
        ).classes("muted")
        with html.div().classes("button-row"):
            create_button("Put in this volume", submit_volume_name, classes="primary")
            create_button("Cancel", dialog.close)


def open_shortcuts_dialog() -> None:
    """Open the dialog that lists the keyboard shortcuts."""
    with open_dialog("Keys") as dialog:
        for context_name, description_by_keys in _SHORTCUTS_BY_CONTEXT.items():
            html.h3(context_name)
            _build_shortcut_list(description_by_keys)
        with html.div().classes("button-row"):
            create_button("Close", dialog.close)


def _build_shortcut_list(description_by_keys: dict[str, str]) -> None:
    with html.dl().classes("shortcut-list"):
        for keys, description in description_by_keys.items():
            with html.dt():
                for key in keys.split():
                    html.kbd(key)
            html.dd(description)
