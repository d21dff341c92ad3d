"""A form in which the user names a file or directory."""

from collections.abc import Callable
from pathlib import Path

from nicegui import html

from mdating.workbench.input_paths import parse_input_text
from mdating.workbench.ui.widgets import (
    bind_enter_key,
    create_button,
    create_text_field,
    display_errors,
    is_busy,
    run_with_busy_indicator,
)


def create_path_form(
    *,
    field_label: str,
    button_label: str,
    on_submit: Callable[[Path], None],
    on_finished: Callable[[], None],
    initial_value: str = "",
) -> None:
    """Create a text field with a button in the current container.

    Args:
        field_label: The label of the field.
        button_label: The label of the button.
        on_submit: Called in a thread with the existing path that was entered. Its error is shown by the field.
        on_finished: Called afterwards in the event loop, even after an error.
        initial_value: The initial text of the field.
    """

    def apply_path() -> None:
        path = Path(parse_input_text(path_field.value))
        on_submit(path.expanduser())

    async def submit_form() -> None:
        if is_busy(submit_button):
            return
        with display_errors(path_field):
            await run_with_busy_indicator(submit_button, apply_path)
        on_finished()

    with html.div().classes("path-form"):
        path_field = create_text_field(field_label, value=initial_value)
        bind_enter_key(path_field, submit_form)
        submit_button = create_button(button_label, submit_form)
