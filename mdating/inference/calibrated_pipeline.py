"""The step from features to calibrated dates, which cross-validation and prediction share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from torch import Tensor

from mdating.corpus.calendars import to_historical_year
from mdating.corpus.pages import Page
from mdating.inference.base_fallback import BaseFallback
from mdating.inference.calibration import Calibration
from mdating.inference.novelty_detection import compute_squared_distances, correct_for_sampling_noise
from mdating.inference.remarks import Remark, RemarkKind
from mdating.inference.results import DateDistribution, Dating, ReferencePage
from mdating.models.estimator import State
from mdating.models.feature_dataset import Views
from mdating.models.pipeline import Pipeline
from mdating.models.year_grid import YearGrid

# The maximum number of manuscripts in `Dating.nearest`, each represented by one page.
_NEAREST_MANUSCRIPT_COUNT = 4
# The number of nearest training pages among which those manuscripts are selected.
_NEIGHBOUR_CANDIDATE_COUNT = 200
# The fraction of the training pages that forms each tail of the model's range of years.
_TRAINING_TAIL_FRACTION = 0.03
# A date with at least this probability in or beyond a tail may be outside the model's range.
_MIN_TAIL_PROBABILITY = 0.25


@dataclass(frozen=True, kw_only=True)
class CalibratedPipeline:
    """Everything that was fitted to a corpus: the estimator, its calibration and the novelty detector.

    Attributes:
        pipeline: The fitted codebooks and estimator.
        year_grid: The bins of the estimator's logits.
        calibration: Converts the logits to probabilities.
        neighbour_view: The name of the view in which pages are compared with the training pages.
        neighbour_index: The projection of that view and the training pages' coordinates, from `fit_neighbour_index`.
        novelty_threshold: A page with a larger squared distance to every training page has the status `unfamiliar`.
        references: The training pages, in the order of `neighbour_index`. If empty, results list no nearest pages.
        fallback: For a model that was built on a base, dates the pages that are unlike the new collection.
    """

    pipeline: Pipeline
    year_grid: YearGrid
    calibration: Calibration
    neighbour_view: str
    neighbour_index: State
    novelty_threshold: float
    references: Sequence[ReferencePage] = ()
    fallback: BaseFallback | None = None

    def predict(
        self,
        pages: Sequence[Page],
        features: Views,
        *,
        letter_counts: Tensor | None = None,
        text_sizes: Tensor | None = None,
    ) -> list[Dating]:
        """Date a batch of pages from their features.

        Args:
            pages: `N` pages. Only their names and numbers are used.
            features: Their features by view name, each of shape `(N, ...)`.
            letter_counts: The estimated number of letters on each page, of shape `(N,)`, or None for full pages.
            text_sizes: The text size of each page in its image's pixels, of shape `(N,)`, or None for full resolution.

        Returns:
            One result per page, with the status `ok` or `unfamiliar`.
        """
        features = self.pipeline.encode_views(features)
        estimated_years, logits = self.pipeline.estimator.predict(features)
        pmfs = self.calibration.compute_pmf(logits, self.year_grid, letter_counts=letter_counts, text_sizes=text_sizes)
        distances = compute_squared_distances(self.neighbour_index, features[self.neighbour_view])
        if self.fallback:
            fallback_logits = self.fallback.estimator.predict(features).logits
            fallback_pmfs = self.fallback.calibration.compute_pmf(
                fallback_logits, self.year_grid, letter_counts=letter_counts, text_sizes=text_sizes
            )
            pmfs = self.fallback.gate.mix_pmfs(pmfs, fallback_pmfs, distances=distances)
        distributions = self._make_distributions(pmfs)

        candidate_count = min(_NEIGHBOUR_CANDIDATE_COUNT, distances.shape[1])
        distances, neighbour_indices = distances.topk(candidate_count, largest=False)
        novelty_scores = correct_for_sampling_noise(distances[:, 0], letter_counts)

        datings = []
        for page, estimated_year, distribution, novelty_score, reference_indices in zip(
            pages,
            estimated_years.tolist(),
            distributions,
            novelty_scores.tolist(),
            neighbour_indices.tolist(),
            strict=True,
        ):
            dating = Dating(page.file, page.number, "ok", nearest=self._select_nearest_references(reference_indices))
            if novelty_score > self.novelty_threshold:
                dating = replace(dating, status="unfamiliar", remarks=(Remark(RemarkKind.NOVEL_WRITING),))
            classifier_year = to_historical_year(estimated_year) if self.pipeline.estimator.classifies else None
            dating = dating.with_distribution(distribution, year=classifier_year)
            datings.append(self._add_tail_remarks(dating))
        return datings

    def _make_distributions(self, pmfs: Tensor) -> list[DateDistribution]:
        edges = _to_float64_array(self.year_grid.edges(pmfs.device))
        return [DateDistribution(edges, pmf / pmf.sum()) for pmf in _to_float64_array(pmfs)]

    def _select_nearest_references(self, reference_indices: Sequence[int]) -> tuple[ReferencePage, ...]:
        """Take the first page of each manuscript from `reference_indices`, which are sorted by distance."""
        if not self.references:
            return ()
        nearest_by_manuscript: dict[str, ReferencePage] = {}
        for index in reference_indices:
            reference = self.references[index]
            nearest_by_manuscript.setdefault(reference.manuscript, reference)
        return tuple(nearest_by_manuscript.values())[:_NEAREST_MANUSCRIPT_COUNT]

    def _add_tail_remarks(self, dating: Dating) -> Dating:
        """Add a remark for each tail of the training dates that holds much of the date's probability."""
        distribution = dating.distribution
        if not self.references or distribution is None:
            return dating
        early_tail_end, late_tail_start = self._training_tail_years
        if distribution.quantile(_MIN_TAIL_PROBABILITY) <= early_tail_end:
            dating = dating.with_remark(Remark(RemarkKind.MAY_BE_EARLIER))
        if distribution.quantile(1 - _MIN_TAIL_PROBABILITY) >= late_tail_start:
            dating = dating.with_remark(Remark(RemarkKind.MAY_BE_LATER))
        return dating

    @cached_property
    def _training_tail_years(self) -> list[float]:
        """The calendar years at which the early tail of the training dates ends, and the late tail starts."""
        midpoints = [(reference.not_before + reference.not_after) / 2 for reference in self.references]
        return np.quantile(midpoints, [_TRAINING_TAIL_FRACTION, 1 - _TRAINING_TAIL_FRACTION]).tolist()


def _to_float64_array(tensor: Tensor) -> np.ndarray:
    return tensor.double().cpu().numpy()
