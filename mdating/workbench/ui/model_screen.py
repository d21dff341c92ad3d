"""The screen that describes the active model, and selects another one."""

from collections.abc import Sequence

from nicegui import html

from mdating.corpus.pages.names import escape_file_name
from mdating.report.html import load_macros
from mdating.report.predictions.model_summary import build_reliability_table, format_model_summary
from mdating.report.predictions.statements import format_model_version
from mdating.workbench.repositories.table_rows import TableRow
from mdating.workbench.service import WorkbenchService
from mdating.workbench.ui.model_picker import ModelPicker
from mdating.workbench.ui.path_form import create_path_form
from mdating.workbench.ui.widgets import (
    create_trusted_html,
)

_SUMMARY_HEADINGS = ("What it learned from", "How far to trust it", "Where it is weak")


class ModelScreen:
    """The active model's card and accuracy, with forms to change the model and its corpus directory.

    Args:
        service: The workbench.
    """

    def __init__(self, service: WorkbenchService) -> None:
        self._service = service
        self._displayed_model = service.active_model
        self._container = html.div().classes("content-pane columns")

    async def show_content(self, route_parameter: str) -> None:
        """Show the active model.

        Args:
            route_parameter: Ignored, because the model route has no parameter.
        """
        self._render_model()

    async def apply_changes(self, changed_rows: Sequence[TableRow]) -> None:
        """Show the active model, if it has changed.

        Args:
            changed_rows: Ignored, because the screen shows no entry.
        """
        self._render_if_model_changed()

    def _render_if_model_changed(self) -> None:
        if self._displayed_model is not self._service.active_model:
            self._render_model()

    def _render_model(self) -> None:
        self._displayed_model = self._service.active_model
        with self._container.clear():
            with html.div():
                self._build_description()
                ModelPicker(self._service, on_selected=self._render_if_model_changed)
                self._build_corpus_form()
            reliability_table = build_reliability_table(self._displayed_model.model)
            create_trusted_html(load_macros("table.html").render_table(reliability_table))

    def _build_description(self) -> None:
        card = self._displayed_model.model.card
        origin = escape_file_name(str(self._displayed_model.path or "Shipped with mdating"))
        html.h1(f"The model “{card.name}”")
        html.p(f"{origin}. Version {format_model_version(self._displayed_model.checksum)}.").classes("muted")
        paragraphs = format_model_summary(self._displayed_model.model)
        for heading, paragraph in zip(_SUMMARY_HEADINGS, paragraphs, strict=True):
            html.h3(heading)
            html.p(paragraph)
        if card.is_generated:
            html.p("It says nothing about real handwriting.").classes("notice")
        for note in card.notes:
            html.p(note).classes("notice")
        html.p(card.credit).classes("muted")

    def _build_corpus_form(self) -> None:
        html.h3("Its training pages")
        html.p("If you have them, their details are shown beside those of your pages.").classes("muted")
        create_path_form(
            field_label="Folder of the training pages",
            button_label="Use these",
            on_submit=self._service.set_corpus_directory,
            on_finished=self._render_if_model_changed,
            initial_value=escape_file_name(str(self._displayed_model.corpus_directory or "")),
        )
