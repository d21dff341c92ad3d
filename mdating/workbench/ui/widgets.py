"""The controls and helpers that all screens share."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from nicegui import html, ui

from mdating.errors import MdatingError

_NOTICE_TIMEOUT_MILLISECONDS = 15_000


def create_button(text: str, on_click: Callable[[], Any], *, shortcut: str = "", classes: str = "") -> ui.element:
    """Create a button in the current container.

    Args:
        text: Its label.
        on_click: A function or coroutine function to call without arguments.
        shortcut: The key that clicks it, or "" for none.
        classes: CSS classes, such as "primary" or "borderless".

    Returns:
        The button.
    """
    button = html.button(text, type="button").classes(classes)
    button.on("click", on_click, args=[])
    if shortcut:
        assign_shortcut(button, shortcut)
    return button


def assign_shortcut(element: ui.element, key: str) -> None:
    """Make a key click an element, or focus it if it is a text field, whenever the element is rendered.

    Args:
        element: The control. app_shell.js finds it by its `aria-keyshortcuts` attribute.
        key: The lower-case `KeyboardEvent.key`, such as "a" or "escape".
    """
    element.props.update({"aria-keyshortcuts": key, "title": f"Key: {key.upper()}"})


def create_text_field(label: str, *, value: str = "", placeholder: str = "", line_count: int = 1) -> ui.input:
    """Create a labelled text field in the current container.

    Args:
        label: The label, which is drawn inside the field.
        value: The initial text.
        placeholder: The text that is shown while the field is empty.
        line_count: With more than 1, the field is a text area of that initial height, which grows with its text.

    Returns:
        The field.
    """
    field: ui.input
    if line_count > 1:
        field = ui.textarea(label, value=value, placeholder=placeholder)
        field.props(f"rows={line_count} autogrow")
    else:
        field = ui.input(label, value=value, placeholder=placeholder)
        field.props("no-error-icon autocomplete=off spellcheck=false")
    field.without_auto_validation()  # It would clear the error that a change handler has set.
    return field.props("outlined dense stack-label hide-bottom-space")


def bind_enter_key(field: ui.input, on_enter: Callable[[], Any]) -> None:
    """Call a function when Enter is pressed in a field.

    Args:
        field: The field.
        on_enter: A function or coroutine function to call without arguments.
    """
    # Vue sends the value of the field asynchronously, and the timeout lets it arrive before the key.
    field.on("keydown.enter", on_enter, js_handler="() => setTimeout(emit)")


def sync_field(field: ui.input, *, previous: str, current: str) -> None:
    """Show a stored value that has changed, unless this field is what changed it.

    Args:
        field: The field that edits the value.
        previous: The value that was stored at the last call.
        current: The value that is stored now.
    """
    # Dates and bounds are stripped when they are saved.
    is_displayed = current in (field.value, field.value.strip())
    if current != previous and not is_displayed:
        field.value = current
        field.error = None


def create_name_label(name: str) -> ui.element:
    """Create a line of text that is truncated at its start, since names differ at their end.

    Args:
        name: The text, which is also the tooltip.

    Returns:
        The element, with the markup of `renderName` in page_table_columns.js.
    """
    with html.div(title=name).classes("name-label") as label:
        html.span(name, dir="auto")
    return label


def create_trusted_html(content: str = "") -> ui.html:
    """Create an element whose HTML is not sanitized.

    Args:
        content: HTML from the report templates, which escape all text. Never assign user input to the element.

    Returns:
        The element.
    """
    return ui.html(content, sanitize=False)


@contextmanager
def open_dialog(title: str) -> Iterator[ui.dialog]:
    """Open a modal dialog, which is deleted when it closes. Elements created in the `with` block are its content.

    Args:
        title: Its heading and accessible name.

    Yields:
        The dialog.
    """
    with ui.context.client.content, ui.dialog(value=True).props("transition-duration=0") as dialog:
        dialog.props["aria-label"] = title
        dialog.on("hide", dialog.delete, args=[])
        with html.div().classes("dialog-body"):
            html.h2(title)
            yield dialog


def show_warning(message: str) -> None:
    """Show a notification until the user dismisses it.

    Args:
        message: Plain text.
    """
    ui.notify(message, timeout=0, close_button="Close", multi_line=True, classes="warning")


def show_notice(message: str) -> None:
    """Show a notification that disappears after 15 seconds.

    Args:
        message: Plain text.
    """
    ui.notify(message, timeout=_NOTICE_TIMEOUT_MILLISECONDS, close_button="Close", multi_line=True)


@contextmanager
def display_errors(field: ui.input | None = None) -> Iterator[None]:
    """Catch an `MdatingError` or `OSError` of a `with` block, and show its message.

    Args:
        field: The field to show the message under; a block that succeeds clears it. With None, the message is a
            notification.

    Yields:
        None.
    """
    try:
        yield
    except (MdatingError, OSError) as error:
        if field is None:
            show_warning(str(error))
        else:
            field.error = str(error)
    else:
        if field is not None:
            field.error = None


def is_busy(button: ui.element) -> bool:
    """Check whether `run_with_busy_indicator` is running for a button, whose action must then not start again.

    Args:
        button: The button.

    Returns:
        True until the operation has ended.
    """
    return button.props.get("aria-busy") == "true"


async def run_with_busy_indicator[Result](button: ui.element, function: Callable[[], Result]) -> Result:
    """Run a blocking function in a thread, and mark a button as busy meanwhile.

    Args:
        button: The button that started the operation.
        function: The operation.

    Returns:
        The result of `function`.
    """
    set_prop(button, "aria-busy", "true")
    try:
        return await asyncio.to_thread(function)
    finally:
        set_prop(button, "aria-busy", "false")


def set_prop(element: ui.element, name: str, value: object) -> None:
    """Set a prop and send it to the browser, unless it has that value already or the element has been deleted.

    Args:
        element: The element that has the prop.
        name: The name of a Vue prop or an HTML attribute.
        value: A value that can be serialized as JSON.
    """
    if not element.is_deleted and element.props.get(name) != value:
        element.props[name] = value
        element.update()
