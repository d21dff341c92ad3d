"""The side panel of the scan viewer: the model's date, the user's annotations, and the evidence."""

from collections.abc import Callable

from nicegui import html, ui

from mdating.inference.results import Dating
from mdating.report.formatting import format_year_range
from mdating.report.html import load_macros
from mdating.report.predictions.distribution_plot import build_distribution_plot
from mdating.report.predictions.model_summary import format_century_accuracy
from mdating.workbench.active_model import ActiveModel
from mdating.workbench.entry import Entry
from mdating.workbench.exports import format_entry_citation, make_annotation
from mdating.workbench.service import WorkbenchService
from mdating.workbench.ui.annotation_fields import AnnotationFields
from mdating.workbench.ui.bounds_fields import BoundsFields
from mdating.workbench.ui.navigation import make_entry_route, make_volume_route
from mdating.workbench.ui.reference_list import ReferenceList
from mdating.workbench.ui.widgets import create_button, create_trusted_html, display_errors

_PENDING_YEAR_HTML = '<p class="year undated waiting">Dating…</p>'


class EntryPanel:
    """The panel of one page or box.

    The text fields are created once, so that they keep the focus and the cursor. `render_entry` updates the rest.

    Args:
        service: The workbench.
        entry: The page or box.
        on_remove: Called with `entry` when the user clicks the button that removes it.

    Attributes:
        page_id: The ID of the entry's whole page.
    """

    def __init__(self, service: WorkbenchService, entry: Entry, *, on_remove: Callable[[Entry], None]) -> None:
        self._service = service
        self._entry = entry
        self.page_id = entry.page_id
        self._fields = AnnotationFields(service, entry)

        self._box_links = html.nav().classes("chips").props('aria-label="The page and its boxes"')
        with html.div().classes("date-columns"):
            with html.div():
                html.h3("The model's date")
                self._predicted_year = create_trusted_html().props("aria-live=polite")
            with html.div():
                html.h3("Your date").classes("annotation")
                self._fields.build_date_field()
                self._parsed_date_label = ui.label().classes("annotation parsed-date")
        self._uncertainty = create_trusted_html()
        self._confirm_button = create_button("My work holds for this image", self._confirm_image)
        self._duplicate_notice = html.div()
        self._fields.build_note_field()
        with html.h3("Known bounds"):
            html.span("Enter applies them").classes("heading-hint")
        self._bounds_fields = BoundsFields(service, entry)
        self._references = ReferenceList(service)
        self._details = html.div()
        with html.div().classes("button-row panel-footer"):
            entry_type = "box" if entry.box else "page"
            create_button(f"Remove this {entry_type}", lambda: on_remove(entry), classes="borderless")
        self.render_entry()

    def render_entry(self) -> None:
        """Reload the entry and its prediction from the database, and render them. Do nothing if it was removed."""
        entry = self._service.entries.get_entry(self._entry.id)
        if entry is None:
            return
        self._entry = entry
        self.page_id = entry.page_id
        active_model = self._service.active_model
        self._fields.sync_values(entry)
        self._bounds_fields.sync_values(entry)
        self._render_duplicate_notice()
        self._confirm_button.visible = entry.has_image_changed
        self._render_box_links()
        self._parsed_date_label.text = format_year_range(
            entry.user_not_before, entry.user_not_after, hijri=active_model.model.shows_hijri_years
        )

        dating = self._service.get_dating(entry)
        if dating is None:
            self._predicted_year.content = _PENDING_YEAR_HTML
            self._uncertainty.content = ""
            self._references.clear_references()
            self._details.clear()
            return
        self._render_prediction(dating, active_model)
        self._references.show_references(entry, dating)
        with self._details.clear():
            self._build_details(dating, active_model)

    def _confirm_image(self) -> None:
        with display_errors():
            self._service.identifier.confirm_image(self._entry)

    def _render_duplicate_notice(self) -> None:
        """Link to each other row of the same image."""
        with self._duplicate_notice.clear():
            page_entry = self._service.entries.resolve_page(self.page_id)
            for duplicate in self._service.identifier.list_duplicates(page_entry):
                with html.p("The same image has other annotations in the row ").classes("notice"):
                    html.a(duplicate.qualified_name, href=f"#{make_entry_route(duplicate.id)}")

    def _render_box_links(self) -> None:
        """Link to the page and to each of its boxes, if it has any."""
        with self._box_links.clear():
            boxes = self._service.entries.list_boxes(self.page_id)
            page_entry = self._service.entries.get_entry(self.page_id, include_removed=True)
            if not boxes or page_entry is None:
                return
            for entry in [page_entry, *boxes]:
                name = f"Box {entry.box_label}" if entry.box else "Page"
                year_text = _format_short_date(self._service.get_dating(entry))
                link = html.a(f"{name}: {year_text}", href=f"#{make_entry_route(entry.id)}")
                link.props["aria-current"] = "true" if entry.id == self._entry.id else "false"

    def _render_prediction(self, dating: Dating, active_model: ActiveModel) -> None:
        hijri = active_model.model.shows_hijri_years
        annotation = make_annotation(self._entry)
        unbounded_dating = None
        if any(dating.bounds):
            unbounded_dating = self._service.predictions.get_unbounded_dating(self._entry, active_model.checksum)
        distribution_plot = build_distribution_plot(
            dating, hijri=hijri, unbounded_dating=unbounded_dating, annotated_range=annotation.date_range
        )
        macros = load_macros("date_macros.html", hijri=hijri)
        self._predicted_year.content = macros.render_year(dating)
        self._uncertainty.content = macros.render_uncertainty(dating, distribution_plot)

    def _build_details(self, dating: Dating, active_model: ActiveModel) -> None:
        """Build the retry button or the model's accuracy, then the link to the volume, and the citation."""
        if dating.status == "unreadable":
            with html.div().classes("button-row"):
                create_button("Try to read it again", lambda: self._service.retry_entry(self._entry))
        if dating.status == "ok" and dating.year:
            html.h3("How well the model does here")
            if active_model.model.card.is_generated:
                html.p("This model learned from generated pages. It says nothing about real ones.").classes("notice")
            html.p(format_century_accuracy(active_model.model, dating.year)).classes("small")
        if self._entry.volume:
            html.h3("Volume")
            html.a(self._entry.volume, href=f"#{make_volume_route(self._entry.volume)}")
        citation = format_entry_citation(self._service, self._entry, dating)
        html.h3("To cite")
        html.p(citation).classes("small citation")
        copy_button = create_button("Copy the sentence", lambda: ui.notify("Copied"))
        copy_button.props["data-clipboard-text"] = citation  # Copied by app_shell.js.


def _format_short_date(dating: Dating | None) -> str:
    if dating is None:
        return "…"
    if dating.parts:
        return "two hands"
    if dating.status != "ok":
        return "no date"
    return f"c. {format_year_range(dating.year)}"
