"""The screen that shows the units of a volume with their pooled dates, or asks whether a directory is one."""

import asyncio
from collections.abc import Sequence
from functools import partial

from nicegui import background_tasks, html, ui

from mdating.inference.volumes.pooling import pool_pages
from mdating.report.html import load_macros
from mdating.report.plurals import format_count
from mdating.report.predictions.distribution_plot import build_distribution_plot
from mdating.report.predictions.timeline import build_volume_timeline
from mdating.workbench.repositories.table_rows import TableRow
from mdating.workbench.repositories.volumes import VolumeKind
from mdating.workbench.service import WorkbenchService
from mdating.workbench.ui.navigation import ExportScope, Navigator, make_entry_route, make_volume_route
from mdating.workbench.ui.widgets import create_button, create_name_label, create_trusted_html, set_prop

# While a volume is being dated, it is pooled again at an interval that grows with its size.
_MIN_RENDER_DELAY_SECONDS = 3
_RENDER_DELAY_SECONDS_PER_PAGE = 0.015


class VolumesScreen:
    """The list of volumes, and the units of the selected volume. A unit is a page range with one writer and date.

    Args:
        service: The workbench.
        navigator: The window that contains the screen.
    """

    def __init__(self, service: WorkbenchService, navigator: Navigator) -> None:
        self._service = service
        self._navigator = navigator
        self._displayed_kind = VolumeKind.LEAVES
        self._selected_name = ""
        self._page_count_by_name: dict[str, int] = {}
        self._link_by_name: dict[str, ui.element] = {}
        self._is_render_scheduled = False
        self._render_lock = asyncio.Lock()
        with html.div().classes("volumes-screen"):
            self._volume_list = html.nav().props("aria-label=Volumes")
            with html.div().classes("content-pane"):
                self._heading = html.div()
                self._units = create_trusted_html()

    async def show_content(self, route_parameter: str) -> None:
        """Show a volume.

        Args:
            route_parameter: The name of the volume. If there is none of that name, the first one is shown.
        """
        self._update_volume_list()
        if route_parameter in self._page_count_by_name:
            self._selected_name = route_parameter
        else:
            self._selected_name = next(iter(self._page_count_by_name), "")
        self._highlight_selected_link()
        self._displayed_kind = self._service.volumes.get_volume(self._selected_name).kind
        self._units.content = ""
        with self._heading.clear():
            html.h1(self._selected_name or "No volumes yet")
            if self._selected_name:
                self._build_kind_controls()
            else:
                html.p("Each folder, PDF or manifest that you add is listed here. Ticked rows can be put in a volume.")
        await self._update_units()

    async def apply_changes(self, changed_rows: Sequence[TableRow]) -> None:
        """Update the list, and schedule an update of the units if a page of the selected volume has changed.

        Args:
            changed_rows: The rows that have changed since the last call.
        """
        previous_page_count = self._page_count_by_name.get(self._selected_name)
        self._update_volume_list()
        has_kind_changed = self._service.volumes.get_volume(self._selected_name).kind != self._displayed_kind
        if has_kind_changed or self._selected_name not in self._page_count_by_name:
            await self.show_content(self._selected_name)
            return
        has_size_changed = self._page_count_by_name[self._selected_name] != previous_page_count
        has_volume_changed = has_size_changed or any(row["volume"] == self._selected_name for row in changed_rows)
        if has_volume_changed and not self._is_render_scheduled:
            self._is_render_scheduled = True
            page_count = self._page_count_by_name.get(self._selected_name, 0)
            delay_seconds = max(_MIN_RENDER_DELAY_SECONDS, page_count * _RENDER_DELAY_SECONDS_PER_PAGE)
            background_tasks.create(self._update_units(delay_seconds=delay_seconds))

    def get_export_scope(self) -> ExportScope | None:
        """Get the pages of the selected volume in reading order, each followed by its boxes.

        Returns:
            The entries, or None if there are no volumes.
        """
        if not self._selected_name:
            return None
        entry_ids = []
        for page in self._service.list_volume_pages(self._selected_name):
            entry_ids.append(page.id)
            entry_ids.extend(box.id for box in self._service.entries.list_boxes(page.id))
        description = f"The {format_count(len(entry_ids), 'row')} of “{self._selected_name}”"
        return ExportScope(description, entry_ids, shows_units=self._displayed_kind == VolumeKind.MANUSCRIPT)

    def _build_kind_controls(self) -> None:
        """Ask whether the selected volume is one book, or offer to change the answer."""
        with html.div().classes("volume-kind"):
            if self._displayed_kind == VolumeKind.UNCONFIRMED:
                html.span("Are these pages one manuscript? Until you say so, each has only its own date.")
                self._build_kind_button("One volume", VolumeKind.MANUSCRIPT)
                self._build_kind_button("Unrelated leaves", VolumeKind.LEAVES)
            elif self._displayed_kind == VolumeKind.LEAVES:
                html.span("Unrelated leaves, each with its own date.").classes("muted")
                self._build_kind_button("Treat as one volume", VolumeKind.MANUSCRIPT, classes="borderless")
            else:
                html.span("One volume, whose pages are dated together.").classes("muted")
                self._build_kind_button("Treat as unrelated leaves", VolumeKind.LEAVES, classes="borderless")

    def _build_kind_button(self, label: str, kind: VolumeKind, *, classes: str = "") -> None:
        create_button(label, partial(self._navigator.set_volume_kind, [self._selected_name], kind), classes=classes)

    def _update_volume_list(self) -> None:
        page_count_by_name = self._service.volumes.count_pages()
        if page_count_by_name == self._page_count_by_name:
            return
        self._page_count_by_name = page_count_by_name
        self._link_by_name = {}
        with self._volume_list.clear():
            for name, page_count in page_count_by_name.items():
                with html.a(href=f"#{make_volume_route(name)}") as link:
                    create_name_label(name)
                link.props["data-page-count"] = f"{page_count:,}"
                self._link_by_name[name] = link
        self._highlight_selected_link()

    def _highlight_selected_link(self) -> None:
        for name, link in self._link_by_name.items():
            set_prop(link, "aria-current", "true" if name == self._selected_name else "false")

    async def _update_units(self, *, delay_seconds: float = 0) -> None:
        await asyncio.sleep(delay_seconds)
        async with self._render_lock:
            self._is_render_scheduled = False
            volume_name = self._selected_name
            if not volume_name or self._units.is_deleted:
                return
            kind = self._displayed_kind
            content = await asyncio.to_thread(self._render_pages, volume_name, kind)
            if (volume_name, kind) == (self._selected_name, self._displayed_kind) and not self._units.is_deleted:
                self._units.content = content

    def _render_pages(self, volume_name: str, kind: VolumeKind) -> str:
        """Render the units of a manuscript, or else the separate pages, as HTML. The time grows with the page count."""
        dating_by_page = self._service.get_volume_datings(volume_name)
        entries = list(dating_by_page)
        datings = list(dating_by_page.values())
        hijri = self._service.active_model.model.shows_hijri_years

        def get_thumbnail_url(page_index: int) -> str:
            dating = datings[page_index]
            # The query string bypasses the browser's cache when the orientation changes.
            return f"thumbnails/{entries[page_index].id}?{dating.rotation}{dating.mirrored}"

        macros = load_macros(
            "volume.html",
            hijri=hijri,
            get_page_name=lambda page_index: entries[page_index].name,
            get_page_url=lambda page_index: f"#{make_entry_route(entries[page_index].id)}",
            get_thumbnail_url=get_thumbnail_url,
        )
        pending_count = self._page_count_by_name.get(volume_name, 0) - len(entries)
        remark = ""
        if pending_count > 0:
            remark = f"Not yet dated, and so left out: {format_count(pending_count, 'page')}."
        if kind != VolumeKind.MANUSCRIPT:
            thumbnails = "".join(
                macros.render_page_thumbnail(dating, page_index, disagrees=False)
                for page_index, dating in enumerate(datings)
            )
            return f'<div class="page-thumbnails">{thumbnails}</div><p>{remark}</p>'
        volume = pool_pages(datings, name=volume_name)
        timeline = build_volume_timeline(volume, hijri=hijri)
        unit_plots = [build_distribution_plot(unit.date, hijri=hijri) for unit in volume.units]
        return macros.render_volume(volume, timeline, unit_plots, remark)
