"""The controls that select another model: by name among the recent ones, or by its path."""

from collections.abc import Callable
from pathlib import Path

from nicegui import html

from mdating.corpus.pages.names import escape_file_name
from mdating.report.predictions.statements import format_model_version
from mdating.workbench.service import WorkbenchService
from mdating.workbench.ui.path_form import create_path_form
from mdating.workbench.ui.widgets import create_button, create_name_label, display_errors, run_with_busy_indicator


class ModelPicker:
    """A button for the shipped model and for each recent one, apart from the active model, and a path form.

    Args:
        service: The workbench.
        on_selected: Called after each attempt to select a model. It must rebuild the picker if the model has changed.
    """

    def __init__(self, service: WorkbenchService, *, on_selected: Callable[[], None]) -> None:
        self._service = service
        self._on_selected = on_selected
        html.h3("Another model")
        html.p("Name its file, or drop it in this window. Every model's dates are kept.").classes("muted")
        create_path_form(
            field_label="Model file or run folder",
            button_label="Use this model",
            on_submit=service.select_model,
            on_finished=on_selected,
        )
        active_path = service.active_model.path
        with html.div(role="group").classes("recent-models").props('aria-label="Recently used models"'):
            for model in service.settings.list_recent_models():
                if model.path != active_path:
                    origin = model.upload_name or escape_file_name(str(model.path))
                    self._build_button(model.name, model.path, upload_name=model.upload_name)
                    create_name_label(f"{origin}, version {format_model_version(model.checksum)}").classes("muted")
            if active_path is not None:
                self._build_button("Use the shipped model", None, upload_name="")

    def _build_button(self, label: str, model_path: Path | None, *, upload_name: str) -> None:
        async def select_model() -> None:
            with display_errors():
                await run_with_busy_indicator(
                    button, lambda: self._service.select_model(model_path, display_name=upload_name)
                )
            self._on_selected()

        button = create_button(label, select_model)
