"""The pipeline from source pages to features: decode, preprocess, apply the views, and cache the results.

Each page passes through two stages, which `stream_batches` schedules:

1. **Load**, for one page: read the cache and, if something is missing, lock the page and decode it.
2. **Compute**, for a batch: preprocess the decoded pages, apply the views, write the cache and release the locks.

Concurrent jobs (processes or threads) that share a cache divide the pages between them. A job first skips the pages
that another has locked. After all other pages, it waits for those locks, and normally finds the results in the cache.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import KW_ONLY, dataclass, field
from functools import partial

import torch
from torch import Tensor

from mdating.corpus.pages import DecodedImage, Page, compute_page_signature, compute_pixel_hash
from mdating.errors import UnreadablePageError
from mdating.features.extraction.batch_loader import stream_batches
from mdating.features.extraction.cache import FeatureCache
from mdating.features.extraction.computation import apply_views, apply_views_with_augmentation
from mdating.features.extraction.page_cache import PageCache, SettingsHashes, compute_settings_hashes
from mdating.features.extraction.result import ExtractionResult
from mdating.features.view import View
from mdating.ink.augmentation import AugmentationConfig
from mdating.ink.page_analysis.script_classifier import get_most_likely_script
from mdating.ink.preprocessing import PreprocessedPage, PreprocessingConfig, preprocess_pages
from mdating.ops.batch_scheduler import get_batched_attribute
from mdating.ops.tensor_ops import to_numpy_arrays


@dataclass
class _PageState:
    """The state of one page between the load and compute stages.

    Attributes:
        result: The result, which both stages fill in.
        image: The decoded image. It is None if there is nothing to compute, and is released after the compute stage.
        page_cache: The page's cache entries, if the pipeline has a cache.
        lock: Holds the page's lock, if any. Closing it releases the lock.
        is_deferred: Whether the page was skipped because another job holds its lock.
    """

    result: ExtractionResult
    image: DecodedImage | None = None
    page_cache: PageCache | None = None
    lock: ExitStack = field(default_factory=ExitStack)
    is_deferred: bool = False


@dataclass(frozen=True)
class FeaturePipeline:
    """One preprocessing configuration and any number of views, applied to pages on one device.

    Attributes:
        preprocessing: How a decoded image becomes a `PreprocessedPage`.
        views: The views by name.
        device: The device for preprocessing and for the views.
        augmentation: The augmented copies that `extract_features` makes of each page; by default, none.
        cache: The cache for `extract_features`, or None to compute everything.
        count_letters: Whether to estimate `ExtractionResult.letter_count`, which can cost a layout analysis. Only
            training needs it. With a cache, letters are always counted, because training may reuse the entries.
        compute_signatures: Whether to compute `ExtractionResult.signature`, which training and prediction need. With a
            cache, it is always computed.
    """

    preprocessing: PreprocessingConfig
    views: Mapping[str, View]
    device: torch.device
    _: KW_ONLY
    augmentation: AugmentationConfig = field(default_factory=AugmentationConfig)
    cache: FeatureCache | None = None
    count_letters: bool = True
    compute_signatures: bool = True

    def compute_features(
        self, pages: Sequence[PreprocessedPage], *, view_names: Sequence[str] | None = None
    ) -> dict[str, Tensor]:
        """Apply the views to pages that are already preprocessed, without augmentation or caching.

        Args:
            pages: B preprocessed pages, at least one.
            view_names: The views to apply; by default, all.

        Returns:
            For each view name, a tensor of shape (B, ...) on the device of the pages.
        """
        views = self.views if view_names is None else self._select_views(view_names)
        return apply_views(views, pages)

    def extract_features(self, pages: Sequence[Page]) -> Iterator[tuple[int, ExtractionResult]]:
        """Compute the features of source pages and of their augmented copies, through the cache.

        Args:
            pages: The source pages. An unreadable or blank page is reported by its status, and raises no error.

        Yields:
            The index of each page in `pages`, and its result. The order is that of `pages`, except that the pages
            that another job had locked come last.

        Raises:
            MdatingError: If a view rejects the pages, or if weights cannot be read.
        """
        self._validate_pages(pages)
        # This reads all weights. Even without a cache, it reports a missing file before any page is decoded.
        settings_hashes = compute_settings_hashes(
            self.views, preprocessing=self.preprocessing, augmentation=self.augmentation, device=self.device
        )

        deferred_indices = []
        for index, state in enumerate(self._run_stages(pages, settings_hashes, blocking=False)):
            if state.is_deferred:
                deferred_indices.append(index)
            else:
                yield index, state.result

        deferred_pages = [pages[index] for index in deferred_indices]
        deferred_states = self._run_stages(deferred_pages, settings_hashes, blocking=True)
        for index, state in zip(deferred_indices, deferred_states, strict=True):
            yield index, state.result

    def map_pages[Output](
        self, pages: Sequence[Page], function: Callable[[list[PreprocessedPage]], Sequence[Output]]
    ) -> Iterator[tuple[ExtractionResult, Output | None]]:
        """Decode and preprocess source pages, and apply `function` instead of the views. Nothing is cached.

        Args:
            pages: The source pages.
            function: Function from a non-empty batch of preprocessed pages to one output for each. It may be called
                from several threads concurrently.

        Returns:
            An iterator, in the order of `pages`, over each page's result and output. The result has the status, reason,
            pixel hash and signature, but no features. The output is None unless the status is `"ok"`.

        Raises:
            MdatingError: If a view rejects the pages.
        """
        self._validate_pages(pages)
        return stream_batches(
            pages,
            load=self._load_without_cache,
            compute=partial(self._map_batch, function=function),
            get_shape=_get_image_shape,
            device=self.device,
        )

    def _validate_pages(self, pages: Sequence[Page]) -> None:
        for view in self.views.values():
            view.validate_pages(pages)

    def _select_views(self, view_names: Sequence[str]) -> dict[str, View]:
        return {name: self.views[name] for name in view_names}

    def _find_missing_views(self, results: Sequence[ExtractionResult]) -> list[str]:
        """Find the names of the views for which at least one of `results` has no features."""
        return [name for name in self.views if any(name not in result.features for result in results)]

    def _run_stages(
        self, pages: Sequence[Page], settings_hashes: SettingsHashes, *, blocking: bool
    ) -> Iterator[_PageState]:
        """Run both stages on `pages`. With `blocking`, wait for a locked page, and do not defer it."""
        load: Callable[[Page], _PageState] = self._load_without_cache
        if self.cache is not None:
            load = partial(self._load_with_cache, cache=self.cache, settings_hashes=settings_hashes, blocking=blocking)
        return stream_batches(
            pages, load=load, compute=self._compute_batch, get_shape=_get_image_shape, device=self.device
        )

    # The load stage.

    def _load_without_cache(self, page: Page) -> _PageState:
        state = _PageState(ExtractionResult(page))
        self._decode_page(state)
        return state

    def _load_with_cache(
        self, page: Page, *, cache: FeatureCache, settings_hashes: SettingsHashes, blocking: bool
    ) -> _PageState:
        """Load the cached result of `page`. If it is incomplete, lock the page and decode it."""
        try:
            page_cache = PageCache(cache, page, views=self.views, settings_hashes=settings_hashes)
        except UnreadablePageError as error:
            return _PageState(ExtractionResult(page, status="unreadable", reason=str(error)))

        state = _PageState(ExtractionResult(page), page_cache=page_cache)
        if page_cache.load_into(state.result):
            return state
        if self._can_skip_preprocessing(state.result):
            self._complete_without_preprocessing(state.result, page_cache)
            return state

        should_proceed = state.lock.enter_context(page_cache.acquire_lock(blocking=blocking))
        if should_proceed:
            # Another job may have finished the page between the first look-up and the lock.
            if not page_cache.load_into(state.result):
                self._decode_page(state)
        else:
            state.is_deferred = True
        # With `blocking`, release the lock immediately. No job then waits while it holds a lock, so none can deadlock.
        if blocking or state.image is None:
            state.lock.close()
        return state

    def _can_skip_preprocessing(self, result: ExtractionResult) -> bool:
        """Return whether the summary was cached, and no missing view requires preprocessing."""
        if not result.pixel_hash:
            return False
        return not any(self.views[name].requires_preprocessing for name in self._find_missing_views([result]))

    def _complete_without_preprocessing(self, result: ExtractionResult, page_cache: PageCache) -> None:
        """Compute and cache the missing views, which read only the source page."""
        view_names = self._find_missing_views([result])
        empty_image = torch.empty(1, 1, 0, 0, device=self.device)
        placeholder = PreprocessedPage(result.page, self.preprocessing, empty_image)
        for name, features in self.compute_features([placeholder], view_names=view_names).items():
            result.features[name] = torch.cat([features.cpu()] * (1 + self.augmentation.copies))
        page_cache.save_features(result, view_names)

    def _decode_page(self, state: _PageState) -> None:
        """Set `state.image`, the pixel hash and the signature, or mark the page as unreadable."""
        try:
            state.image = state.result.page.read(self.preprocessing.max_decoded_pixels)
        except UnreadablePageError as error:
            state.result.status = "unreadable"
            state.result.reason = str(error)
            return
        state.result.pixel_hash = compute_pixel_hash(state.image)
        if state.result.signature is None and (self.compute_signatures or self.cache is not None):
            state.result.signature = compute_page_signature(state.image)

    # The compute stage. It may be repeated on parts of a batch that ran out of memory.

    def _preprocess_batch(self, states: Sequence[_PageState]) -> dict[int, PreprocessedPage]:
        """Preprocess the decoded pages, and mark the blank ones. Return the others by their index in `states`."""
        images_by_index = {index: state.image for index, state in enumerate(states) if state.image is not None}
        source_pages = [states[index].result.page for index in images_by_index]
        pages = preprocess_pages(source_pages, list(images_by_index.values()), self.preprocessing, device=self.device)

        pages_by_index = {}
        for index, page in zip(images_by_index, pages, strict=True):
            if page is None:
                states[index].result.status = "no_text"
                states[index].result.reason = "no writing was found"
            else:
                pages_by_index[index] = page
        return pages_by_index

    def _map_batch[Output](
        self, states: list[_PageState], *, function: Callable[[list[PreprocessedPage]], Sequence[Output]]
    ) -> list[tuple[ExtractionResult, Output | None]]:
        pages_by_index = self._preprocess_batch(states)
        outputs_by_index = {}
        if pages_by_index:
            outputs = function(list(pages_by_index.values()))
            outputs_by_index = dict(zip(pages_by_index, outputs, strict=True))
        return [(state.result, outputs_by_index.get(index)) for index, state in enumerate(states)]

    def _compute_batch(self, states: list[_PageState]) -> list[_PageState]:
        """Complete the results of the decoded pages, cache them, and release their locks and images."""
        pages_by_index = self._preprocess_batch(states)
        results = [states[index].result for index in pages_by_index]
        view_names = self._find_missing_views(results)
        if results:
            self._fill_results(results, list(pages_by_index.values()), view_names)

        for state in states:
            if state.image is None:
                continue
            with state.lock:
                if state.page_cache is not None:
                    state.page_cache.save_features(state.result, view_names)
                    state.page_cache.save_summary(state.result)
            state.image = None
        return states

    def _fill_results(
        self, results: Sequence[ExtractionResult], pages: Sequence[PreprocessedPage], view_names: Sequence[str]
    ) -> None:
        """Set the script, letter count, text size and features of `view_names` in the result of each page."""
        features = apply_views_with_augmentation(
            self._select_views(view_names),
            pages,
            augmentation=self.augmentation,
            pixel_hashes=[result.pixel_hash for result in results],
        )
        # One call copies everything to the host, so that it synchronizes with a GPU only once.
        device_tensors = [*features.values(), self._estimate_letter_counts(pages)]
        *feature_arrays, letter_counts = to_numpy_arrays(device_tensors)
        for index, (result, page) in enumerate(zip(results, pages, strict=True)):
            for name, array in zip(features, feature_arrays, strict=True):
                result.features[name] = torch.from_numpy(array[index])
            result.script = get_most_likely_script(page.script_probabilities)
            result.letter_count = float(letter_counts[index])
            result.text_size = page.source_text_size

    def _estimate_letter_counts(self, pages: Sequence[PreprocessedPage]) -> Tensor:
        """Estimate the letters of each page, with shape (B,). The result is zeros if nothing needs it."""
        if self.count_letters or self.cache is not None:
            return torch.stack(get_batched_attribute(pages, "letter_count_tensor"))
        return torch.zeros(len(pages), device=self.device)


def _get_image_shape(state: _PageState) -> tuple[int, ...]:
    if state.image is None:
        return (0, 0)
    return state.image.grey.shape
