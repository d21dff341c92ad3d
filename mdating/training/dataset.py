"""The usable pages of a corpus with their features, ready to be split into folds."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from mdating import __version__
from mdating.config.settings import compute_fingerprint
from mdating.corpus.calendars import DateRange
from mdating.corpus.copies.index import ImageSet, identify_images
from mdating.corpus.copies.signature import PageSignature
from mdating.corpus.corpus import Corpus
from mdating.corpus.groups import compute_group_ids
from mdating.corpus.labels.entries import CorpusEntry, SkippedPage
from mdating.corpus.pages import Page
from mdating.corpus.validation import MIN_GROUP_COUNT
from mdating.errors import MdatingError
from mdating.evaluation.leakage import find_seen_pages
from mdating.evaluation.metrics import to_year_ranges
from mdating.evaluation.splits import SplitConfig
from mdating.features.extraction.cache import FeatureCache
from mdating.features.extraction.pipeline import FeaturePipeline
from mdating.features.extraction.result import ExtractionResult
from mdating.features.view import TrainingProvenance
from mdating.models.feature_dataset import FeatureDataset, Views
from mdating.models.year_grid import PeriodSpec, YearGrid


@dataclass(frozen=True, kw_only=True)
class TrainingDataset:
    """The N usable pages of a corpus. `samples` and each list but `skipped_pages` have the same order.

    Attributes:
        corpus: The whole corpus.
        entries: The usable pages and their labels.
        pixel_hashes: The hash of each page's image.
        image_ids: A label for each page that is equal for the copies of one image.
        signatures: The signatures of the images, by pixel hash.
        page_scripts: The detected script of each page, which may be print, or an empty string if none was detected.
        samples: The pages' features, dates and groups, as tensors.
        skipped_pages: The pages of the corpus that cannot be used, each with the reason.
    """

    corpus: Corpus
    entries: list[CorpusEntry]
    pixel_hashes: list[str]
    image_ids: list[str]
    signatures: Mapping[str, PageSignature]
    page_scripts: list[str]
    samples: FeatureDataset
    skipped_pages: list[SkippedPage]

    @property
    def pages(self) -> list[Page]:
        """The page of each entry."""
        return [entry.page for entry in self.entries]

    @cached_property
    def resampling_groups(self) -> Tensor:
        """The group IDs `(N,)` for confidence intervals. They join a manuscript's pages even under a split by page."""
        split_groups = [str(group_id) for group_id in self.samples.groups.tolist()]
        group_ids = compute_group_ids(split_groups, [entry.manuscript for entry in self.entries])
        return torch.from_numpy(group_ids).to(self.samples.device)

    def compute_overlap_mask(self, provenance: TrainingProvenance) -> Tensor:
        """Find the pages that are not independent of another training set.

        Args:
            provenance: The other set's manuscripts and images.

        Returns:
            Bool `(N,)`: true for every page of a group in which `find_seen_pages` finds one.
        """
        images = ImageSet(provenance.pixel_hashes, provenance.signatures)
        is_training_image = [
            images.contains_image(pixel_hash, self.signatures.get(pixel_hash)) for pixel_hash in self.pixel_hashes
        ]
        seen_pages = find_seen_pages(
            self.entries, is_training_image=is_training_image, training_manuscripts=provenance.manuscripts
        )
        groups = self.samples.groups
        seen_indices = torch.tensor(list(seen_pages), dtype=torch.int64, device=groups.device)
        return torch.isin(groups, groups[seen_indices])

    def select_pages(self, indices: Tensor) -> TrainingDataset:
        """Select some of the usable pages, as a training set.

        Args:
            indices: Indices into `entries`, int64 `(M,)`.

        Returns:
            A dataset of those pages, in that order.
        """
        page_indices = indices.tolist()
        return replace(
            self,
            entries=[self.entries[index] for index in page_indices],
            pixel_hashes=[self.pixel_hashes[index] for index in page_indices],
            image_ids=[self.image_ids[index] for index in page_indices],
            page_scripts=[self.page_scripts[index] for index in page_indices],
            samples=self.samples.select_training_set(indices),
        )

    def regroup_samples(self, split: SplitConfig) -> FeatureDataset:
        """Group the samples for another split.

        Args:
            split: The settings that define the new groups.

        Returns:
            The samples with new `groups`, and with no page marked as seen by a feature network.
        """
        groups = torch.from_numpy(split.compute_groups(self.entries, self.image_ids))
        return replace(self.samples, groups=groups.to(self.samples.device), seen_by_network={})


@dataclass
class _CollectedResults:
    """Extraction results, by the index of their page in the corpus.

    Attributes:
        features: For each view, a tensor with a row for every page. The rows of skipped pages are uninitialized.
        usable_results: The results of the usable pages, without their features.
        skip_reasons: Why each other page cannot be used.
    """

    features: Views = field(default_factory=dict)
    usable_results: dict[int, ExtractionResult] = field(default_factory=dict)
    skip_reasons: dict[int, str] = field(default_factory=dict)


def assemble_dataset(
    corpus: Corpus,
    feature_pipeline: FeaturePipeline,
    extraction_results: Iterable[tuple[int, ExtractionResult]],
    *,
    split: SplitConfig,
    periods: PeriodSpec,
) -> TrainingDataset:
    """Collect the features of a corpus's pages into one dataset on the pipeline's device.

    Args:
        corpus: The dated pages.
        feature_pipeline: The pipeline that extracts the features.
        extraction_results: What `feature_pipeline.extract_features` yields for the pages of `corpus.entries`.
        split: The settings that define which pages form a group.
        periods: The setting `data.periods`. Pages outside explicitly listed periods are skipped.

    Returns:
        The usable pages. Their images are not kept in memory.

    Raises:
        MdatingError: If the usable pages have too few manuscripts, only one date, or only one period.
    """
    collected = _collect_results(corpus, extraction_results, periods)
    skipped_pages = list(corpus.skipped)
    for index, reason in sorted(collected.skip_reasons.items()):
        page = corpus.entries[index].page
        skipped_pages.append(SkippedPage(page.file, page.number, reason))

    usable_indices = sorted(collected.usable_results)
    entries = [corpus.entries[index] for index in usable_indices]
    results = [collected.usable_results[index] for index in usable_indices]
    pixel_hashes = [result.pixel_hash for result in results]
    signatures = {result.pixel_hash: result.signature for result in results if result.signature is not None}
    image_ids = _identify_images_with_cache(pixel_hashes, signatures, feature_pipeline.cache)
    group_ids = split.compute_groups(entries, image_ids) if entries else np.empty(0)
    _check_group_count(len(set(group_ids)), corpus, skipped_pages)

    device = feature_pipeline.device
    dates = [entry.dates for entry in entries]
    ranges = to_year_ranges(dates, device)
    if (ranges == ranges[0]).all():
        raise MdatingError(f"Training requires at least 2 different dates; every page is dated {dates[0]}.")
    year_grid = YearGrid.from_dates(dates, period_spec=periods)
    if periods != "auto" and len(year_grid.periods) < 2:
        raise MdatingError(
            f"Invalid setting data.periods: every page is in one period, but at least 2 are required; got {periods}."
        )

    features = {}
    for view_name in feature_pipeline.views:
        # Popping frees each full-size tensor before the next one is copied.
        features[view_name] = collected.features.pop(view_name)
        if collected.skip_reasons:
            features[view_name] = features[view_name][usable_indices]
        features[view_name] = features[view_name].to(device)

    histogram_views = [name for name, view in feature_pipeline.views.items() if view.output_type != "vector"]
    samples = FeatureDataset(
        features,
        ranges,
        torch.as_tensor(group_ids, device=device),
        year_grid,
        histogram_views=frozenset(histogram_views),
        period_spec=periods,
        is_hijri=torch.tensor([date_range.hijri for date_range in dates], device=device),
        letter_counts=torch.tensor([result.letter_count for result in results], device=device),
        text_sizes=torch.tensor([result.text_size for result in results], device=device),
    )
    return TrainingDataset(
        corpus=corpus,
        entries=entries,
        pixel_hashes=pixel_hashes,
        image_ids=image_ids,
        signatures=signatures,
        page_scripts=[result.script for result in results],
        samples=samples,
        skipped_pages=skipped_pages,
    )


def _collect_results(
    corpus: Corpus, extraction_results: Iterable[tuple[int, ExtractionResult]], periods: PeriodSpec
) -> _CollectedResults:
    """Copy each usable page's features into preallocated tensors as it arrives, so that they are held only once."""
    collected = _CollectedResults()
    for index, result in extraction_results:
        if result.status != "ok":
            collected.skip_reasons[index] = f"{result.status}: {result.reason}"
            continue
        if not _is_in_periods(corpus.entries[index].dates, periods):
            collected.skip_reasons[index] = "its date is in none of data.periods"
            continue
        collected.usable_results[index] = replace(result, features={})
        for view_name, values in result.features.items():
            if view_name not in collected.features:
                collected.features[view_name] = values.new_empty(len(corpus.entries), *values.shape)
            collected.features[view_name][index] = values
    return collected


def _identify_images_with_cache(
    pixel_hashes: list[str], signatures: Mapping[str, PageSignature], cache: FeatureCache | None
) -> list[str]:
    """Call `identify_images`, or load its result, so that the jobs of a sweep compare the pages only once."""
    if cache is None:
        return identify_images(pixel_hashes, signatures)
    cache_key = compute_fingerprint("image_ids", __version__, pixel_hashes)
    image_ids = cache.load_array(cache_key)
    if image_ids is None:
        image_ids = np.array(identify_images(pixel_hashes, signatures))
        cache.save_array(cache_key, image_ids)
    return image_ids.tolist()


def _is_in_periods(dates: DateRange, periods: PeriodSpec) -> bool:
    """Return whether the midpoint of `dates` is in a period. Always true unless `periods` is an explicit list."""
    if isinstance(periods, str | int):
        return True
    midpoint = (dates.not_before + dates.not_after) / 2
    # A midpoint can be half a year outside a period, between it and the next one.
    return any(first_year - 1 < midpoint < last_year + 1 for first_year, last_year in periods)


def _check_group_count(group_count: int, corpus: Corpus, skipped_pages: Sequence[SkippedPage]) -> None:
    if group_count >= MIN_GROUP_COUNT:
        return
    message = f"Training requires at least {MIN_GROUP_COUNT} independent manuscripts; {corpus.root} has {group_count}."
    if skipped_pages:
        example = skipped_pages[-1]
        message += f" Skipped pages: {len(skipped_pages)}, such as {example.file} ({example.reason})."
    raise MdatingError(message)
