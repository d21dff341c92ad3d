"""The dialog that downloads pages and boxes in one of the export formats."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from nicegui import html, ui

from mdating.report.plurals import format_count
from mdating.workbench.catalogue import Omission
from mdating.workbench.entry import Entry
from mdating.workbench.exports import CATALOGUE_FILE_NAME, export_entries
from mdating.workbench.repositories.volumes import VolumeKind
from mdating.workbench.service import WorkbenchService
from mdating.workbench.ui.navigation import ExportScope, Navigator
from mdating.workbench.ui.widgets import create_button, display_errors, is_busy, open_dialog, run_with_busy_indicator
from mdating.workbench.wording import format_names


class _ExportOption(NamedTuple):
    file_name: str
    label: str
    description: str


_EXPORT_OPTIONS = (
    _ExportOption("dates.csv", "CSV", "A row for each page and box, with your dates and notes beside the model's."),
    _ExportOption("dates.xml", "TEI", "An origDate by the model for each, and one by you where you gave it."),
    _ExportOption("dates.html", "Report", "One file with pictures, to send or print."),
    _ExportOption(
        CATALOGUE_FILE_NAME, "Catalogue", "The pages and boxes that you have dated, to train your own model."
    ),
)


class ExportDialog:
    """The export dialog, which opens on construction. After an export, it names each row that was left out.

    Args:
        service: The workbench.
        navigator: The window, which records the user's answer about a directory.
        scopes: The sets of rows that the user can choose from. The first is selected.
    """

    def __init__(self, service: WorkbenchService, navigator: Navigator, scopes: Sequence[ExportScope]) -> None:
        self._service = service
        self._navigator = navigator
        self._scopes = scopes
        self._scope = scopes[0]
        self._client = ui.context.client
        self._button_by_file_name: dict[str, ui.element] = {}
        with open_dialog("Export") as dialog:
            self._build_scope_choice()
            with html.div().classes("export-options"):
                for option in _EXPORT_OPTIONS:
                    on_click = partial(self._download_export, option.file_name)
                    self._button_by_file_name[option.file_name] = create_button(option.label, on_click)
                    html.span(option.description).classes("muted")
            self._units_checkbox = ui.checkbox("With the units of each volume", value=self._scope.shows_units)
            self._units_checkbox.props("dense")
            self._omission_list = html.div(role="status").classes("omissions")
            with html.div().classes("button-row"):
                create_button("Close", dialog.close)

    def _build_scope_choice(self) -> None:
        if len(self._scopes) == 1:
            html.p(f"{self._scope.description}.")
            return

        def select_scope() -> None:
            self._scope = self._scopes[radio.value]

        description_by_index = {index: scope.description for index, scope in enumerate(self._scopes)}
        radio = ui.radio(description_by_index, value=0, on_change=select_scope).props("dense")

    async def _download_export(self, file_name: str) -> None:
        button = self._button_by_file_name[file_name]
        if is_busy(button):
            return
        entry_ids = self._scope.entry_ids
        include_volumes = bool(self._units_checkbox.value)
        # The dialog may be closed, and so deleted, before the export ends.
        with self._client.content, display_errors():
            entries = self._service.entries.get_entries(entry_ids)
            unconfirmed_names = self._list_unconfirmed_volumes(entries, file_name, include_volumes=include_volumes)
            if unconfirmed_names:
                kind = await _ask_volume_kind(unconfirmed_names)
                if kind is None:
                    return
                self._navigator.set_volume_kind(unconfirmed_names, kind)
            export = await run_with_busy_indicator(
                button, partial(export_entries, self._service, entry_ids, file_name, include_volumes=include_volumes)
            )
            if export.content:
                ui.download.content(export.content, file_name)
            self._show_omissions(export.omissions, is_empty=not export.content)

    def _list_unconfirmed_volumes(
        self, entries: Sequence[Entry], file_name: str, *, include_volumes: bool
    ) -> list[str]:
        """List the directories for which the export depends on whether they are one book."""
        if file_name == CATALOGUE_FILE_NAME:
            volume_by_dated_page_id = {entry.page_id: entry.volume for entry in entries if entry.user_date}
            page_counts = dict(Counter(volume_by_dated_page_id.values()))
        elif include_volumes:
            page_counts = self._service.volumes.count_pages()
        else:
            return []
        return [
            name
            for name in dict.fromkeys(entry.volume for entry in entries)
            if page_counts.get(name, 0) > 1 and self._service.volumes.get_volume(name).kind == VolumeKind.UNCONFIRMED
        ]

    def _show_omissions(self, omissions: Sequence[Omission], *, is_empty: bool) -> None:
        if self._omission_list.is_deleted:
            return
        names_by_cause = defaultdict(list)
        for entry, cause in omissions:
            names_by_cause[cause].append(entry.qualified_name)
        with self._omission_list.clear():
            if is_empty:
                html.p("Nothing was exported.").classes("notice")
            if omissions:
                html.h3(f"{format_count(len(omissions), 'row')} left out")
            # The rarest causes come first, so that a long list of undated pages does not hide them.
            for cause, names in sorted(names_by_cause.items(), key=lambda item: len(item[1])):
                html.p(cause).classes("notice")
                html.p("; ".join(names)).classes("small")


async def _ask_volume_kind(volume_names: Sequence[str]) -> VolumeKind | None:
    """Ask whether each of some directories is one book. Return None if the user cancels."""
    is_single = len(volume_names) == 1
    subject = "this folder" if is_single else "each of these folders"
    with open_dialog(f"Is {subject} one manuscript?") as dialog:
        html.p(format_names(volume_names))
        html.p(
            "The pages of one volume are pooled into units, and stay together in training. "
            "Unrelated leaves each count as a manuscript."
        ).classes("muted")
        if not is_single:
            html.p("To answer for one folder at a time, cancel and go to Volumes.").classes("muted")
        with html.div().classes("button-row"):
            create_button("One volume", lambda: dialog.submit(VolumeKind.MANUSCRIPT))
            create_button("Unrelated leaves", lambda: dialog.submit(VolumeKind.LEAVES))
            create_button("Cancel", dialog.close, classes="borderless")
    return await dialog
