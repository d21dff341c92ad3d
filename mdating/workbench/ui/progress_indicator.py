"""The progress of background prediction, in the app bar."""

from nicegui import html, ui

from mdating.workbench.application import Application
from mdating.workbench.ui.widgets import create_button, display_errors, set_prop


class ProgressIndicator:
    """A progress bar with a status text, and a button that pauses or resumes the prediction worker.

    Args:
        application: The workbench.

    Attributes:
        is_running: Whether the worker had pending entries, and was not paused, at the last update.
    """

    def __init__(self, application: Application) -> None:
        self._application = application
        self._offers_resume = False
        self.is_running = False
        with html.div().classes("prediction-progress"):
            self._progress_bar = html.progress().props('aria-label="Pages dated"')
            self._status_label = ui.label()
            # One button serves both actions, so that it keeps the keyboard focus.
            with create_button("", self._apply_displayed_action) as self._button:
                self._button_label = ui.label()
        self.update_progress()

    def update_progress(self) -> None:
        """Show the current progress. Nothing is shown once the model is loaded and no entry is pending."""
        service = self._application.service
        pending_count, total_count = self._application.table_rows.get_progress(self._application.model_checksum)
        has_pending_work = service is not None and pending_count > 0
        is_paused = service is not None and service.worker.is_paused

        if service is None:
            self._status_label.text = "Loading the model…"
        elif has_pending_work:
            paused_suffix = ", stopped" if is_paused else ""
            self._status_label.text = f"{total_count - pending_count:,} of {total_count:,} done{paused_suffix}"
        else:
            self._status_label.text = ""
        completed_fraction = 1 - pending_count / max(1, total_count)
        set_prop(self._progress_bar, "value", round(completed_fraction, 3))
        self._progress_bar.visible = has_pending_work
        self._button.visible = has_pending_work
        self._button_label.text = "Resume" if is_paused else "Stop"
        self._offers_resume = is_paused
        self.is_running = has_pending_work and not is_paused

    def _apply_displayed_action(self) -> None:
        """Do what the button says, so that a repeated click does not revert the first before the label changes."""
        service = self._application.service
        if service is not None:
            with display_errors():
                service.worker.set_paused(is_paused=not self._offers_resume)
