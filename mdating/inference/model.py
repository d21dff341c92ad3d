"""A trained model, which turns pages into dates."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np
import torch

from mdating.corpus.calendars import Calendar
from mdating.corpus.copies.index import ImageSet
from mdating.corpus.copies.signature import PageSignature
from mdating.corpus.dates import parse_year_bounds
from mdating.corpus.pages import Page, list_pages
from mdating.corpus.pages.page_numbers import PageNumbers
from mdating.features.extraction.pipeline import FeaturePipeline
from mdating.features.extraction.result import ExtractionResult
from mdating.inference.calibrated_pipeline import CalibratedPipeline
from mdating.inference.explanation import Explanation
from mdating.inference.model_card import ModelCard
from mdating.inference.novelty_detection import find_script_refusal
from mdating.inference.page_selection import PageSelection, split_into_regions
from mdating.inference.region_refusal import has_strong_script_evidence, inherit_page_refusal
from mdating.inference.remarks import Remark, RemarkKind
from mdating.inference.results import DateDistribution, Dating
from mdating.inference.two_hands import find_hand_boundary, have_different_dates, preprocess_parts
from mdating.inference.writer_embedding import WriterEmbedding
from mdating.ink.preprocessing import PreprocessedPage
from mdating.runtime.default_precision import with_default_precision

# A page with fewer letters has the status `unfamiliar`.
_MIN_LETTER_COUNT = 15
# The value of `Page.orientation` for an image that is neither rotated nor mirrored.
_UPRIGHT_ORIENTATION = (0, False)


class PagePrediction(NamedTuple):
    """What `Model.examine` yields for one page.

    Attributes:
        dating: The date of the page.
        explanation: The evidence for the date. None if it was not requested, or the page has no date.
    """

    dating: Dating
    explanation: Explanation | None


class _PageFindings(NamedTuple):
    """What a worker thread finds out about one preprocessed page or region."""

    dating: Dating
    explanation: Explanation | None
    is_self_sufficient: bool  # False for a region whose status also depends on that of its whole page.


@dataclass(frozen=True)
class Model:
    """A trained dating model. `mdating.load` opens one, and `python -m mdating.train` writes one.

    Attributes:
        feature_pipeline: Preprocesses pages and computes their features, on the model's device.
        calibrated_pipeline: Converts features to calibrated dates. Its `references` are the training pages.
        card: The model's name, training data and held-out metrics.
        training_signatures: The signatures of the training pages, by pixel hash. A page without one, as in the model
            files of earlier releases, is recognized only by identical pixels.
    """

    feature_pipeline: FeaturePipeline
    calibrated_pipeline: CalibratedPipeline
    card: ModelCard
    training_signatures: Mapping[str, PageSignature] = field(default_factory=dict, repr=False)

    @with_default_precision
    def predict(
        self,
        pages: Any,
        earliest: int | str | None = None,
        latest: int | str | None = None,
        *,
        page_numbers: PageNumbers | None = None,
        region: str | Sequence[float] | None = None,
        each_region: bool = False,
    ) -> list[Dating]:
        """Date pages, or regions of pages.

        Args:
            pages: One or a list of: paths of images, PDFs or directories, IIIF manifests or image URLs, PIL images,
                and arrays or tensors of shape `(H, W)`, `(H, W, C)`, `(C, H, W)` or `(B, C, H, W)`.
            earliest: A known lower bound of the date: a year CE, negative for BCE, or a date in catalogue
                notation, such as `"700 AH"`. The distribution is truncated there.
            latest: A known upper bound of the date, in the same forms.
            page_numbers: The pages to select from each PDF, TIFF or manifest, from 1, such as `"3-8"` or `[3, 5]`.
            region: One box to date on every page: left, top, width and height in pixels.
            each_region: Whether to date each text region of a page's ALTO or PAGE file, or without such a file each
                detected text block. A page without regions is dated whole.

        Returns:
            One result for each page or region, in the order of `pages`. A page that cannot be decoded gets the status
            `unreadable`, and raises no error. A page with two hands of different dates has both in `Dating.parts`.

        Raises:
            MdatingError: If an argument is invalid, the bounds exclude every year of the model, or both `region` and
                `each_region` are given.
        """
        earliest_year, latest_year = parse_year_bounds(earliest, latest)
        self.check_bounds(earliest_year, latest_year)
        selection = PageSelection.from_options(page_numbers=page_numbers, region=region, each_region=each_region)
        selected_pages = selection.list_selected_pages(pages)
        if selection.each_region:
            regions_by_page = split_into_regions(selected_pages, device=self.feature_pipeline.device)
            selected_pages = list(chain.from_iterable(regions_by_page))
        return [dating.truncate_to_bounds(earliest_year, latest_year) for dating, _ in self.examine(selected_pages)]

    @with_default_precision
    def examine(self, pages: Any, evidence: int = 0) -> Iterator[PagePrediction]:
        """Date pages lazily, with explanations for the first `evidence` pages.

        Args:
            pages: The pages, in any form that `predict` accepts.
            evidence: The number of pages, from the first, that get an `Explanation`. For each, up to 16 parts are
                dated separately.

        Yields:
            A `(dating, explanation)` pair for each page, in order.

        Raises:
            MdatingError: If `pages` is invalid.
        """
        pages = list_pages(pages)
        # `examine_batch` receives no page indices, so it selects by name. Names are not unique, so it can compute
        # more explanations than were requested. The loop below discards those by index.
        explained_names = {(page.file, page.number) for page in pages[:evidence]}

        def examine_batch(batch: list[PreprocessedPage]) -> list[_PageFindings]:
            findings = []
            for page, dating in zip(batch, self._predict_preprocessed(batch), strict=True):
                explanation = None
                if (page.page.file, page.page.number) in explained_names:
                    explanation = Explanation.from_page(page, self._predict_preprocessed)
                is_self_sufficient = not page.page.region or has_strong_script_evidence(page, self.card.known_scripts)
                findings.append(_PageFindings(self._date_each_hand(dating, page), explanation, is_self_sufficient))
            return findings

        # The regions of one page have its pixel hash.
        whole_page_datings: dict[str, Dating] = {}
        for index, (extraction, findings) in enumerate(self.feature_pipeline.map_pages(pages, examine_batch)):
            if findings is None:
                yield PagePrediction(self._add_page_metadata(_make_undated_result(extraction), extraction), None)
                continue
            dating = self._add_page_metadata(findings.dating, extraction)
            explanation = findings.explanation if index < evidence else None
            retried = self._retry_without_reorientation(extraction.page, dating, explain=explanation is not None)

            if not findings.is_self_sufficient and (dating.status == "ok" or dating.parts):
                if extraction.pixel_hash not in whole_page_datings:
                    (whole_page_prediction,) = self.examine([replace(extraction.page, region=None)])
                    whole_page_datings[extraction.pixel_hash] = whole_page_prediction.dating
                dating = inherit_page_refusal(dating, whole_page_datings[extraction.pixel_hash])
            yield retried or PagePrediction(dating, explanation)

    def check_bounds(self, earliest: int | None, latest: int | None) -> None:
        """Validate known bounds of a date against the model's range of years, without dating a page.

        Args:
            earliest: The first calendar year that is possible, or None.
            latest: The last calendar year that is possible, or None.

        Raises:
            MdatingError: If a bound is 0, `earliest` is after `latest`, or the bounds exclude every year of the model.
        """
        edges = self.calibrated_pipeline.year_grid.edges(torch.device("cpu")).numpy()
        DateDistribution(edges, np.ones(len(edges) - 1)).truncate_to_bounds(earliest, latest)

    def with_calendar(self, calendar: Calendar) -> Self:
        """Select the calendar of the model's reports and tables. The years in a `Dating` are always CE.

        Args:
            calendar: `hijri` to add Hijri years, `ce` to omit them, or `auto` for no change.

        Returns:
            A model that predicts the same dates.
        """
        if calendar == "auto":
            return self
        return replace(self, card=replace(self.card, hijri=calendar == "hijri"))

    @property
    def shows_hijri_years(self) -> bool:
        """Whether reports and tables add Hijri years. By default they do if the training dates were Hijri."""
        if self.card.hijri is None:
            return self.calibrated_pipeline.year_grid.hijri
        return self.card.hijri

    @cached_property
    def writer_embedding(self) -> WriterEmbedding:
        """The transformation that computes `Dating.writer_embedding`."""
        return WriterEmbedding.from_pipeline(self.calibrated_pipeline)

    @cached_property
    def training_pixel_hashes(self) -> set[str]:
        """The pixel hashes of the pages that the estimator, or the network of a view, was trained on."""
        pixel_hashes = {reference.pixel_hash for reference in self.calibrated_pipeline.references}
        for view in self.feature_pipeline.views.values():
            pixel_hashes.update(view.get_training_provenance().pixel_hashes)
        # An unknown hash is empty, as is the hash of an unreadable page.
        return pixel_hashes - {""}

    @cached_property
    def _training_images(self) -> ImageSet:
        return ImageSet(self.training_pixel_hashes, self.training_signatures)

    def _predict_preprocessed(self, batch: Sequence[PreprocessedPage]) -> list[Dating]:
        features = self.feature_pipeline.compute_features(batch)
        letter_counts = torch.tensor(
            [preprocessed.letter_count for preprocessed in batch], device=self.feature_pipeline.device
        )
        pages = [preprocessed.page for preprocessed in batch]
        text_sizes = letter_counts.new_tensor([preprocessed.source_text_size for preprocessed in batch])
        datings = self.calibrated_pipeline.predict(pages, features, letter_counts=letter_counts, text_sizes=text_sizes)
        embeddings = self.writer_embedding.embed_pages(features)
        return [
            replace(self._apply_page_analysis(dating, preprocessed), writer_embedding=embedding)
            for dating, preprocessed, embedding in zip(datings, batch, embeddings, strict=True)
        ]

    def _apply_page_analysis(self, dating: Dating, page: PreprocessedPage) -> Dating:
        """Record the detected orientation, and mark a foreign script or too few letters as `unfamiliar`."""
        if page.letter_count < _MIN_LETTER_COUNT:
            dating = dating.with_refusal(Remark(RemarkKind.TOO_FEW_LETTERS))
        script_refusal = find_script_refusal(page.script_probabilities, self.card.known_scripts)
        if script_refusal is not None:
            dating = dating.with_refusal(script_refusal)
        return replace(dating, rotation=page.transform.rotation, mirrored=page.transform.mirrored)

    def _date_each_hand(self, dating: Dating, page: PreprocessedPage) -> Dating:
        """Add `Dating.parts` if `page` has two hands of different dates."""
        # A mixture of two familiar hands can be novel. Any other reason for a refusal holds for the parts too.
        if dating.status != "ok" and dating.remarks[0].kind != RemarkKind.NOVEL_WRITING:
            return dating
        gutter = find_hand_boundary(page, self._embed_writers)
        if gutter is None:
            return dating
        parts = preprocess_parts(page, gutter)
        if not parts:
            return dating
        part_datings = self._predict_preprocessed([part.page for part in parts])
        if not have_different_dates(part_datings):
            return dating
        return dating.with_parts(
            [
                replace(part_dating, region=part.name, box=part.box)
                for part, part_dating in zip(parts, part_datings, strict=True)
            ]
        )

    def _embed_writers(self, batch: Sequence[PreprocessedPage]) -> np.ndarray:
        features = self.feature_pipeline.compute_features(batch, view_names=[self.calibrated_pipeline.neighbour_view])
        return self.writer_embedding.embed_pages(features)

    def _add_page_metadata(self, dating: Dating, extraction: ExtractionResult) -> Dating:
        """Add the page's region, and the remarks that concern its image and not its writing."""
        page = extraction.page
        if page.region:
            dating = replace(dating, region=str(page.region), box=page.region.box)
        if self._training_images.contains_image(extraction.pixel_hash, extraction.signature):
            dating = dating.with_remark(Remark(RemarkKind.TRAINING_PAGE))
        if page.orientation:
            dating = dating.with_remark(Remark.from_orientation(page.orientation))
        return dating.with_remark(Remark.from_message(page.note))

    def _retry_without_reorientation(self, page: Page, dating: Dating, *, explain: bool) -> PagePrediction | None:
        """Predict `page` again without orientation correction, if it was flipped and its status is `unfamiliar`.

        If the second status is `ok`, the detected orientation was wrong, and that prediction is returned. Otherwise,
        None is returned. *Flipped* means rotated by 180 degrees, or mirrored without rotation.
        """
        was_flipped = dating.rotation == 180 or (dating.rotation == 0 and dating.mirrored)
        if dating.status != "unfamiliar" or dating.parts or page.orientation or not was_flipped:
            return None
        upright_page = replace(page, orientation=_UPRIGHT_ORIENTATION)
        ((upright_dating, explanation),) = self.examine([upright_page], evidence=int(explain))
        if upright_dating.status != "ok":
            return None
        return PagePrediction(upright_dating.without_remarks(RemarkKind.ORIENTATION_SET), explanation)


def _make_undated_result(extraction: ExtractionResult) -> Dating:
    """Build the result for a page that is unreadable or has no writing."""
    page = extraction.page
    return Dating(page.file, page.number, extraction.status, remarks=(Remark.from_message(extraction.reason),))
