"""The top-level layout of one browser tab, and the routing from the URL fragment to a screen."""

from collections.abc import Sequence
from importlib.resources import files
from typing import TYPE_CHECKING, override
from urllib.parse import unquote

from nicegui import html, ui

from mdating.report.plurals import format_count
from mdating.workbench.application import Application
from mdating.workbench.repositories.table_rows import TableRow
from mdating.workbench.repositories.volumes import VolumeKind
from mdating.workbench.ui.dialogs import open_add_dialog, open_move_dialog, open_shortcuts_dialog
from mdating.workbench.ui.navigation import (
    ENTRY_ROUTE,
    MODEL_ROUTE,
    TABLE_ROUTE,
    VOLUMES_ROUTE,
    ExportableScreen,
    ExportScope,
    Navigator,
    Screen,
)
from mdating.workbench.ui.progress_indicator import ProgressIndicator
from mdating.workbench.ui.undo_bar import UndoBar
from mdating.workbench.ui.widgets import (
    assign_shortcut,
    create_button,
    display_errors,
    set_prop,
    show_notice,
    show_warning,
)
from mdating.workbench.uploads import MAX_UPLOAD_BYTES, UPLOAD_TOO_LARGE_MESSAGE
from mdating.workbench.wording import format_names

if TYPE_CHECKING:
    from mdating.workbench.service import WorkbenchService

_TAB_LABELS = {TABLE_ROUTE: "Pages", VOLUMES_ROUTE: "Volumes", MODEL_ROUTE: "Model"}
_SCREEN_NAMES = (*_TAB_LABELS, ENTRY_ROUTE)
# In cascade order: a later file overrides an earlier one.
_STYLE_SHEET_NAMES = (
    "controls.css",
    "main_window.css",
    "page_table.css",
    "page_screen.css",
    "entry_panel.css",
    "content_screens.css",
    "responsive.css",
)
_POLL_INTERVAL_SECONDS = 0.2
_SELECTION_TIMEOUT_SECONDS = 10


class AppShell(ui.element, component="app_shell.js", dependencies=["focus_recovery.js"]):
    """The window-level event handlers: URL fragment, keyboard shortcuts, focus and double clicks."""


class UploadQueue(ui.element, component="upload_queue.js", dependencies=["dropped_files.js"]):
    """The drop target, the file picker, and the progress of their uploads."""


class PageTable(
    ui.element,
    component="page_table.js",
    dependencies=["page_table_columns.js", "page_table_filters.js", "year_axis.js"],
):
    """The table of entries with its filters and histogram, all of which run in the browser."""


class MainWindow(Navigator):
    """The user interface of one browser tab: the app bar, the page table, and at most one other screen.

    The window polls the database, so it shows changes by the prediction worker and by other tabs alike.

    Args:
        application: The workbench.
    """

    def __init__(self, application: Application) -> None:
        self._application = application
        self._route = ""
        self._screen_name = ""
        self._screen: Screen | None = None
        self._synced_model_checksum: str | None = None
        self._synced_revision = 0
        self._merged_names: list[str] = []
        self._tab_links: dict[str, ui.element] = {}

        _add_style_sheets()
        self._shell = AppShell()
        self._shell.on("route", lambda event: self._show_route(event.args))
        self._undo_bar = UndoBar(application)
        self._shell.on("undo", self._undo_bar.undo_action, args=[])
        upload_queue = UploadQueue()
        upload_queue.props.update({"maxUploadBytes": MAX_UPLOAD_BYTES, "tooLargeMessage": UPLOAD_TOO_LARGE_MESSAGE})
        upload_queue.on("failure", lambda event: show_warning(event.args))
        upload_queue.on("notice", lambda event: show_notice(event.args))
        with html.header().classes("app-bar"):
            html.span("mdating").classes("brand")
            self._build_tabs()
            self._progress_indicator = ProgressIndicator(application)
            with html.div().classes("app-actions"):
                create_button("Add", self._open_add_dialog, shortcut="a", classes="primary")
                create_button("Export", self._open_export_dialog, shortcut="e")
                create_button("Keys", open_shortcuts_dialog, shortcut="?", classes="borderless wide-only")
        self._table = PageTable()
        self._table.on("add", self._open_add_dialog, args=[])
        self._table.on("remove", lambda event: self.remove_entries(event.args))
        self._table.on("move", lambda event: self._open_move_dialog(event.args))
        self._screen_container = html.div().classes("screen-container")
        ui.timer(_POLL_INTERVAL_SECONDS, self._poll_changes)

    @override
    def navigate_to_route(self, route: str) -> None:
        self._shell.run_method("navigateToRoute", route)

    @override
    def open_adjacent_page(self, offset: int) -> None:
        self._table.run_method("openAdjacentPage", offset)

    @override
    def remove_entries(self, entry_ids: Sequence[int]) -> None:
        self._undo_bar.run_action(lambda: self._application.organizer.remove_entries(entry_ids))

    @override
    def set_volume_kind(self, volume_names: Sequence[str], kind: VolumeKind) -> None:
        self._undo_bar.run_action(lambda: self._application.organizer.set_volume_kind(volume_names, kind))

    def _build_tabs(self) -> None:
        with html.nav():
            for tab_number, (screen_name, label) in enumerate(_TAB_LABELS.items(), start=1):
                link = html.a(label, href=f"#{screen_name}")
                assign_shortcut(link, str(tab_number))
                self._tab_links[screen_name] = link

    async def _show_route(self, route: str) -> None:
        self._route = route
        screen_name, _, route_parameter = route.partition("/")
        if screen_name not in _SCREEN_NAMES:
            screen_name = TABLE_ROUTE
        for tab_name, link in self._tab_links.items():
            set_prop(link, "aria-current", "page" if tab_name == screen_name else "false")
        set_prop(self._table, "isVisible", screen_name == TABLE_ROUTE)
        if screen_name != self._screen_name:
            self._screen_name = screen_name
            self._screen = None
            self._screen_container.clear()
        if screen_name == TABLE_ROUTE:
            return

        service = await self._application.wait_for_service()
        if self._route != route:  # The user navigated elsewhere while the model was loading.
            return
        with self._screen_container, display_errors():
            if self._screen is None:
                self._screen = self._create_screen(screen_name, service)
            await self._screen.show_content(unquote(route_parameter))

    def _create_screen(self, screen_name: str, service: WorkbenchService) -> Screen:
        # These modules import torch.
        from mdating.workbench.ui.model_screen import ModelScreen
        from mdating.workbench.ui.page_screen import PageScreen
        from mdating.workbench.ui.volumes_screen import VolumesScreen

        if screen_name == ENTRY_ROUTE:
            return PageScreen(service, self)
        if screen_name == VOLUMES_ROUTE:
            return VolumesScreen(service, self)
        return ModelScreen(service)

    async def _poll_changes(self) -> None:
        """Show the pending errors, and pass the rows that changed since the last poll to the table and the screen."""
        while self._application.pending_errors:
            show_warning(self._application.pending_errors.pop(0))

        model_checksum = self._application.model_checksum
        needs_full_sync = model_checksum != self._synced_model_checksum
        after_revision = 0 if needs_full_sync else self._synced_revision
        rows = self._application.table_rows.list_rows(model_checksum, after_revision=after_revision)
        self._synced_model_checksum = model_checksum
        self._synced_revision = max((row["revision"] for row in rows), default=self._synced_revision)
        self._progress_indicator.update_progress()
        if not needs_full_sync:
            self._collect_merged_names(rows)
        if rows or needs_full_sync:
            self._table.run_method("updateRows", rows)
            if self._screen is not None:
                await self._screen.apply_changes(rows)

    def _collect_merged_names(self, changed_rows: Sequence[TableRow]) -> None:
        """Explain why rows have disappeared, in one message when background prediction has ended."""
        self._merged_names.extend(row["name"] for row in changed_rows if row["merged_into_id"])
        if self._merged_names and not self._progress_indicator.is_running:
            names = format_names(self._merged_names)
            show_notice(f"Already in the workbench, in another file: {names}. Each image has one row.")
            self._merged_names = []

    def _open_add_dialog(self) -> None:
        open_add_dialog(self._application, on_added=lambda: self.navigate_to_route(TABLE_ROUTE))

    def _open_move_dialog(self, entry_ids: Sequence[int]) -> None:
        def move_entries(volume_name: str) -> None:
            self._undo_bar.run_action(lambda: self._application.organizer.move_to_volume(entry_ids, volume_name))
            self._table.run_method("clearSelection")

        open_move_dialog(len(entry_ids), on_submit=move_entries)

    async def _open_export_dialog(self) -> None:
        service = await self._application.wait_for_service()
        from mdating.workbench.ui.export_dialog import ExportDialog  # Imports torch.

        selection = await self._table.run_method("getExportSelection", timeout=_SELECTION_TIMEOUT_SECONDS)
        row_count = format_count(len(selection["entry_ids"]), "row")
        row_state = "ticked" if selection["has_selected_rows"] else "shown"
        scopes = [ExportScope(f"The {row_count} {row_state} in the table", selection["entry_ids"])]
        screen_scope = self._screen.get_export_scope() if isinstance(self._screen, ExportableScreen) else None
        if screen_scope is not None:
            scopes.insert(0, screen_scope)
        ExportDialog(service, self, scopes)


def _add_style_sheets() -> None:
    """Inline the theme of the reports and then the workbench's style sheets, and set Quasar's colours to match."""
    resources = [files("mdating.report") / "templates" / "theme.css"]
    resources.extend(files("mdating.workbench.ui") / "styles" / name for name in _STYLE_SHEET_NAMES)
    for resource in resources:
        ui.add_head_html(f"<style>{resource.read_text('utf-8')}</style>")
    ui.colors(primary="#27496d", negative="#a84a24")
