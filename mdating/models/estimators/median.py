"""A baseline estimator that ignores the features. It is also the smallest example of an `Estimator`."""

from typing import ClassVar, override

from mdating.models.estimator import Estimate, Estimator, State
from mdating.models.feature_dataset import FeatureDataset, Views
from mdating.models.year_grid import YearGrid

_PROBABILITY_EPSILON = 1e-6  # Keeps the logarithm of an empty bin finite.


class MedianEstimator(Estimator):
    """Predicts the median training date for every page, with the distribution of the training dates as its logits."""

    kind: ClassVar[str] = "median"

    @override
    def _learn(self, samples: FeatureDataset) -> State:
        midpoints = samples.ranges.mean(1)
        mean_pmf = samples.timeline.mass(samples.ranges).mean(0)
        logits = (mean_pmf + _PROBABILITY_EPSILON).log()
        return {"year": midpoints.quantile(0.5), "logits": logits}

    @override
    def _estimate(self, state: State, views: Views, year_grid: YearGrid) -> Estimate:
        page_count = len(next(iter(views.values())))
        return Estimate(year=state["year"].expand(page_count), logits=state["logits"].expand(page_count, -1))
