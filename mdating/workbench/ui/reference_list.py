"""The list of the training manuscripts that are nearest to an entry."""

import asyncio

from nicegui import background_tasks

from mdating.inference.results import Dating, ReferencePage
from mdating.ink.preprocessing import PreprocessedPage
from mdating.report.html import load_macros
from mdating.report.image_encoding import encode_image, make_data_url
from mdating.report.predictions.patch_matching import render_matching_patches
from mdating.report.predictions.references import load_reference_page
from mdating.workbench.active_model import ActiveModel
from mdating.workbench.entry import Entry
from mdating.workbench.service import WorkbenchService
from mdating.workbench.ui.widgets import create_trusted_html

_MATCHING_DELAY_SECONDS = 0.7  # No patches are matched for a page that the user leaves sooner.
_PATCH_JPEG_QUALITY = 90
_PATCH_CAPTION = "In each pair, this page is on the left. Pairs are found by their pixels, as an aid to the eye."


class ReferenceList:
    """The nearest dated manuscripts. If the training pages are available, matching patches are added as they are found.

    Args:
        service: The workbench.
    """

    def __init__(self, service: WorkbenchService) -> None:
        self._service = service
        self._element = create_trusted_html()
        self._patch_key: tuple[object, ...] | None = None
        self._matched_dating: Dating | None = None
        self._patch_urls: dict[ReferencePage, str] = {}

    def clear_references(self) -> None:
        """Remove the displayed references, and cancel the matching of their patches."""
        self._patch_key = None
        self._matched_dating = None
        self._patch_urls = {}
        self._element.content = ""

    def show_references(self, entry: Entry, dating: Dating) -> None:
        """Show the references of a prediction, and start matching patches if they are new.

        Args:
            entry: A page or box.
            dating: The active model's prediction for `entry`.
        """
        active_model = self._service.active_model
        # Patches depend on the orientation and on the model too, either of which can leave `nearest` unchanged.
        patch_key = (dating.nearest, dating.status, dating.rotation, dating.mirrored, active_model)
        if patch_key != self._patch_key:
            self.clear_references()
            self._patch_key = patch_key
            if active_model.corpus_directory is not None and dating.status == "ok":
                self._matched_dating = dating
                background_tasks.create(self._match_patches(entry, dating, active_model))
        self._render_references(dating, active_model)

    def _render_references(self, dating: Dating, active_model: ActiveModel) -> None:
        macros = load_macros("date_macros.html", hijri=active_model.model.shows_hijri_years)
        caption = _PATCH_CAPTION if self._patch_urls else ""
        self._element.content = macros.render_nearest_references(dating, self._patch_urls, caption)

    async def _match_patches(self, entry: Entry, dating: Dating, active_model: ActiveModel) -> None:
        """Add the patches of one reference at a time, until the list is deleted or shows other references."""

        def is_cancelled() -> bool:
            return self._element.is_deleted or self._matched_dating is not dating

        await asyncio.sleep(_MATCHING_DELAY_SECONDS)
        if is_cancelled():
            return
        query_page = await asyncio.to_thread(self._preprocess_entry, entry, active_model)
        if query_page is None:
            return
        for reference in dating.nearest:
            if is_cancelled():
                return
            patch_url = await asyncio.to_thread(_render_patch_url, query_page, reference, active_model)
            if patch_url is not None and not is_cancelled():
                self._patch_urls[reference] = patch_url
                self._render_references(dating, active_model)

    def _preprocess_entry(self, entry: Entry, active_model: ActiveModel) -> PreprocessedPage | None:
        """Preprocess an entry as the model does, or return None if it is unreadable or has no text."""
        page = self._service.pages.get_page(entry)
        # With `list` as the function, the output for each page is the preprocessed page itself.
        ((_, preprocessed_page),) = active_model.model.feature_pipeline.map_pages([page], list)
        return preprocessed_page


def _render_patch_url(query_page: PreprocessedPage, reference: ReferencePage, active_model: ActiveModel) -> str | None:
    """Render matching patches of two pages as a data URL, or return None if the reference or a match is missing."""
    if active_model.corpus_directory is None:
        return None
    reference_page = load_reference_page(active_model.model, active_model.corpus_directory, reference)
    if reference_page is None:
        return None
    patches_image = render_matching_patches(query_page, reference_page)
    if patches_image is None:
        return None
    return make_data_url(encode_image(patches_image, quality=_PATCH_JPEG_QUALITY), "jpeg")
