"""The screen of one entry: the scan viewer, and the side panel of the page or of one of its boxes."""

import asyncio
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import urlencode

from nicegui import background_tasks, html, ui

from mdating.corpus.orientation import Orientation
from mdating.errors import MdatingError
from mdating.report.image_encoding import make_data_url
from mdating.report.plurals import format_count
from mdating.workbench.entry import Entry
from mdating.workbench.fingerprints import compute_source_fingerprint
from mdating.workbench.repositories.table_rows import TableRow
from mdating.workbench.service import WorkbenchService
from mdating.workbench.ui.entry_panel import EntryPanel
from mdating.workbench.ui.navigation import TABLE_ROUTE, ExportScope, Navigator, make_entry_route
from mdating.workbench.ui.widgets import assign_shortcut, create_button, create_name_label, display_errors, set_prop
from mdating.workbench.viewer_images import TILE_SIZE, OrientationAction, ViewerImage, apply_orientation_action

_MAX_ENTRY_ID_DIGITS = 18  # Any number of this length fits in a SQLite integer.


class ScanViewer(ui.element, component="scan_viewer.js"):
    """The zoomable scan with its toolbar, boxes and overlays."""


class _DisplayedPage(NamedTuple):
    entry: Entry
    image: ViewerImage


class _OverlayKey(NamedTuple):
    """Everything that the overlays depend on."""

    entry_id: int
    orientation: Orientation
    source_fingerprint: str
    model_checksum: str


class PageScreen:
    """The viewer and the panel. The viewer is reused from one entry to the next, and so keeps its settings.

    Args:
        service: The workbench.
        navigator: The window that contains the screen.
    """

    def __init__(self, service: WorkbenchService, navigator: Navigator) -> None:
        self._service = service
        self._navigator = navigator
        self._entry_id = 0
        self._displayed_page: _DisplayedPage | None = None
        self._panel: EntryPanel | None = None
        self._are_overlays_enabled = False
        self._overlay_key: _OverlayKey | None = None
        self._viewer_lock = asyncio.Lock()
        with html.div().classes("page-screen"):
            with html.div().classes("page-header"):
                assign_shortcut(html.a("← Pages", href=f"#{TABLE_ROUTE}"), "escape")
                self._title = html.div().classes("page-title")
                for label, offset, key in (("Previous", -1, "k"), ("Next", 1, "j")):
                    on_click = partial(navigator.open_adjacent_page, offset)
                    create_button(label, on_click, shortcut=key, classes="borderless").props("data-repeatable")
            self._viewer = ScanViewer()
            self._viewer.on("box", lambda event: self._add_box(event.args))
            self._viewer.on("reorient", lambda event: self._reorient_page(event.args))
            self._viewer.on("overlays", lambda event: self._set_overlays_enabled(is_enabled=event.args))
            self._panel_container = html.aside().classes("panel").props('aria-label="The date and its evidence"')

    async def show_content(self, route_parameter: str) -> None:
        """Show an entry, or return to the table if there is no such entry.

        Args:
            route_parameter: The ID of a page or box, in decimal.
        """
        is_valid_id = route_parameter.isdecimal() and len(route_parameter) <= _MAX_ENTRY_ID_DIGITS
        self._entry_id = int(route_parameter) if is_valid_id else 0
        entry = self._service.entries.get_entry(self._entry_id)
        if entry is None:
            self._leave_missing_entry()
            return
        if self._displayed_page is not None and self._displayed_page.entry.id != entry.page_id:
            self._clear_viewer()
        self._render_title(entry)
        with self._panel_container.clear():
            self._panel = EntryPanel(self._service, entry, on_remove=self._remove_entry)
        await asyncio.to_thread(self._service.refresh_entry, entry)
        await self._update_viewer()

    async def apply_changes(self, changed_rows: Sequence[TableRow]) -> None:
        """Update the panel and the viewer, if the page or one of its boxes has changed.

        Args:
            changed_rows: The rows that have changed since the last call.
        """
        if self._panel is None:
            return
        page_id = self._panel.page_id
        if not any(page_id in (row["id"], row["parent_id"]) for row in changed_rows):
            return
        entry = self._service.entries.get_entry(self._entry_id)
        if entry is None:
            self._leave_missing_entry()
            return
        self._render_title(entry)
        self._panel.render_entry()
        background_tasks.create(self._update_viewer())

    def get_export_scope(self) -> ExportScope | None:
        """Get the page in view, with its boxes.

        Returns:
            The entries, or None if no page is shown.
        """
        entry = self._service.entries.get_entry(self._entry_id)
        if entry is None:
            return None
        box_ids = [box.id for box in self._service.entries.list_boxes(entry.page_id)]
        description = f"This page and its {format_count(len(box_ids), 'box')}" if box_ids else "This page"
        return ExportScope(description, [entry.page_id, *box_ids])

    def _render_title(self, entry: Entry) -> None:
        with self._title.clear(), html.h1():
            create_name_label(entry.name).props["title"] = entry.file

    def _leave_missing_entry(self) -> None:
        """Show the page that the entry was merged into or was a box of, if that is active, and else the table."""
        self._panel = None
        route = TABLE_ROUTE
        entry = self._service.entries.get_entry(self._entry_id, include_removed=True)
        if entry is not None:
            page_id = self._service.entries.resolve_page(entry.page_id).id
            if self._service.entries.get_entry(page_id) is not None:
                route = make_entry_route(page_id)
        self._navigator.navigate_to_route(route)

    async def _update_viewer(self) -> None:
        # The entry is looked up under the lock, so pages that the user skips past are never decoded.
        async with self._viewer_lock:
            entry = self._service.entries.get_entry(self._entry_id)
            if entry is None or self._viewer.is_deleted:
                return
            page_entry = self._service.entries.get_entry(entry.page_id)
            if page_entry is None:
                return
            orientation = self._service.get_orientation(page_entry)
            try:
                image = await asyncio.to_thread(self._service.viewer_images.load_image, page_entry, orientation)
                boxes = [self._serialize_box(box, image) for box in self._service.entries.list_boxes(page_entry.id)]
            except MdatingError as error:
                self._clear_viewer(error_message=f"This page cannot be shown: {error}.")
                return
            if entry.id != self._entry_id:  # The user opened another entry during the decoding.
                return

            self._displayed_page = _DisplayedPage(page_entry, image)
            fingerprint = compute_source_fingerprint(page_entry)
            tile_url = _make_tile_url_template(page_entry, orientation, fingerprint)
            set_prop(self._viewer, "scan", {"tileUrl": tile_url, "tileSize": TILE_SIZE, "size": image.image.size})
            set_prop(self._viewer, "boxes", boxes)
            set_prop(self._viewer, "errorMessage", "")
            set_prop(self._viewer, "hasManualOrientation", page_entry.orientation is not None)
            set_prop(self._viewer, "orientationText", _format_orientation(orientation))
            overlay_key = _OverlayKey(entry.id, orientation, fingerprint, self._service.active_model.checksum)
            if overlay_key != self._overlay_key:
                await self._replace_overlays(entry, image, overlay_key)

    async def _replace_overlays(self, entry: Entry, image: ViewerImage, overlay_key: _OverlayKey) -> None:
        """Clear the overlays, and compute new ones only if they are enabled, since that needs a prediction."""
        self._overlay_key = None
        set_prop(self._viewer, "overlays", None)
        if not self._are_overlays_enabled:
            return
        overlays = await asyncio.to_thread(self._compute_overlays, entry, image)
        if entry.id == self._entry_id:
            self._overlay_key = overlay_key
            set_prop(self._viewer, "overlays", overlays)

    def _clear_viewer(self, *, error_message: str = "") -> None:
        self._displayed_page = None
        self._overlay_key = None
        set_prop(self._viewer, "scan", None)
        set_prop(self._viewer, "boxes", [])
        set_prop(self._viewer, "overlays", None)
        set_prop(self._viewer, "orientationText", "")
        set_prop(self._viewer, "errorMessage", error_message)

    def _serialize_box(self, box: Entry, image: ViewerImage) -> dict[str, Any]:
        """Build the JSON of the type `Box` in scan_viewer.js."""
        outline = image.compute_outline(box).tolist()
        return {"id": box.id, "label": box.box_label, "outline": outline, "isSelected": box.id == self._entry_id}

    def _compute_overlays(self, entry: Entry, image: ViewerImage) -> dict[str, Any]:
        """Run the model on `entry`, and build the JSON of the type `Overlays` in scan_viewer.js."""
        page = self._service.pages.get_page(entry)
        (prediction,) = self._service.active_model.model.examine([page], evidence=1)
        if prediction.explanation is None:
            return {"parts": []}
        overlays = image.render_overlays(entry, prediction.explanation)
        return {
            "inkUrl": make_data_url(overlays.ink_png, "png"),
            "inkBounds": overlays.ink_bounds.tolist(),
            "parts": [{"outline": part.outline.tolist(), "yearOffset": part.year_offset} for part in overlays.parts],
        }

    async def _set_overlays_enabled(self, *, is_enabled: bool) -> None:
        self._are_overlays_enabled = is_enabled
        await self._update_viewer()

    def _add_box(self, corners: list[list[float]]) -> None:
        if self._displayed_page is None:
            return
        with display_errors():
            region = self._displayed_page.image.compute_region(corners)
            box_id = self._service.add_box(self._displayed_page.entry, region)
            self._navigator.navigate_to_route(make_entry_route(box_id))

    async def _reorient_page(self, action: OrientationAction) -> None:
        if self._displayed_page is None:
            return
        # The displayed entry lacks an orientation that was set since the last update of the viewer.
        page_entry = self._service.entries.get_entry(self._displayed_page.entry.id)
        if page_entry is None:
            return
        with display_errors():
            current_orientation = self._service.get_orientation(page_entry)
            self._service.set_orientation(page_entry, apply_orientation_action(current_orientation, action))
        await self._update_viewer()

    def _remove_entry(self, entry: Entry) -> None:
        self._navigator.remove_entries([entry.id])
        if self._service.entries.get_entry(entry.id) is None:
            self._leave_missing_entry()


def _make_tile_url_template(page_entry: Entry, orientation: Orientation, source_fingerprint: str) -> str:
    """Build Leaflet's URL template. The server ignores `fingerprint`, which only invalidates the browser's cache."""
    query = urlencode(
        {
            "quarter_turn_count": orientation.rotation // 90,
            "mirrored": int(orientation.mirrored),
            "fingerprint": source_fingerprint,
        }
    )
    return f"tiles/{page_entry.id}/{{level}}/{{x}}/{{y}}?{query}"


def _format_orientation(orientation: Orientation) -> str:
    """Describe how a scan differs from upright, or return "" if it does not."""
    phrases = []
    if orientation.mirrored:
        phrases.append("mirrored")
    if orientation.rotation:
        phrases.append(f"turned clockwise by {orientation.rotation}°")
    return " and ".join(phrases)
