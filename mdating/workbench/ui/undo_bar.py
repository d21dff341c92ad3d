"""The message that reports the last action, and offers to undo it."""

from collections.abc import Callable

from nicegui import html, ui

from mdating.workbench.application import Application
from mdating.workbench.ui.widgets import create_button, display_errors

_TIMEOUT_SECONDS = 15


class UndoBar:
    """The only undo message of a browser tab. The undo shortcut works after it has been hidden too.

    Args:
        application: The workbench.
    """

    def __init__(self, application: Application) -> None:
        self._application = application
        self._hide_timer: ui.timer | None = None
        with html.div(role="status").classes("snackbar undo-bar") as self._container:
            self._label = ui.label()
            self._undo_button = create_button("Undo", self.undo_action, shortcut="u")
        self._container.visible = False

    def run_action(self, action: Callable[[], str]) -> None:
        """Perform an action that can be undone, and report it or its error.

        Args:
            action: A call of a method of `Organizer`, which returns its description.
        """
        with self._container, display_errors():
            description = action()
            if description:
                self._show_message(f"{description}. The files are untouched.")

    def undo_action(self) -> None:
        """Undo the last action of the workbench, and report that."""
        with self._container, display_errors():
            description = self._application.organizer.undo_action()
            self._show_message(f"Undone: {description}." if description else "There is nothing to undo.")
        service = self._application.service
        if service is not None:  # A restored page may be pending.
            service.worker.schedule_batch()

    def _show_message(self, text: str) -> None:
        self._label.text = text
        self._undo_button.visible = self._application.organizer.can_undo
        self._container.visible = True
        if self._hide_timer is not None:
            self._hide_timer.cancel()
        self._hide_timer = ui.timer(_TIMEOUT_SECONDS, self._hide_message, once=True)

    def _hide_message(self) -> None:
        self._container.visible = False
