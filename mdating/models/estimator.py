"""The base class of all estimators, and helpers for their fitted state."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any, ClassVar, NamedTuple, Self

from pydantic import Field, PositiveFloat, PrivateAttr
from torch import Tensor

from mdating.config.registry import Component
from mdating.models.feature_dataset import FeatureDataset, Fold, Views
from mdating.models.year_grid import YearGrid

#: Fitted tensors by name. The names are the tensor keys of a model file, so they must stay stable.
State = dict[str, Tensor]

#: A regularization setting: one value, or several candidates for validation to select from.
RegularizationSetting = PositiveFloat | Annotated[tuple[PositiveFloat, ...], Field(min_length=1)]


class Estimate(NamedTuple):
    """An estimator's uncalibrated prediction for N pages.

    Attributes:
        year: Point estimates of shape (N,), in astronomical years.
        logits: Unnormalized scores of shape (N, bins), one for each bin of the year grid. Calibration converts them to
            a probability distribution.
    """

    year: Tensor
    logits: Tensor


class Estimator(Component):
    """Immutable settings, plus the tensors that `fit` learns.

    A subclass sets `kind`, declares its settings as pydantic fields, and implements `_learn` and `_estimate`. See
    `mdating.models.estimators.median` for the smallest example. A subclass whose settings accept several candidate
    values also overrides `list_candidates`, so that validation can select one.

    Attributes:
        classifies: True if the predicted year is the midpoint of the highest-scoring period. False if it is the
            median of the predicted distribution. It determines the calibration method.
        prefers_task_parallelism: True if the tensor operations are too small to gain from several threads each. The
            pipelines of an ablation then run concurrently, one per thread.
    """

    classifies: ClassVar[bool] = True
    prefers_task_parallelism: ClassVar[bool] = False
    entry_point_group: ClassVar[str] = "mdating.estimators"
    discovery_package: ClassVar[str] = "mdating.models"

    _state: State = PrivateAttr(default_factory=dict)
    _year_grid: YearGrid = PrivateAttr()

    @property
    def state(self) -> State:
        """The fitted tensors. Empty until `fit` or `load_state` is called."""
        return self._state

    def load_state(self, state: State, year_grid: YearGrid) -> Self:
        """Set the fitted tensors, in place.

        Args:
            state: The `state` of a fitted estimator with the same settings.
            year_grid: The year grid that `state` was fitted on.

        Returns:
            This estimator.
        """
        self._state = state
        self._year_grid = year_grid
        return self

    def list_candidates(self, view_names: Sequence[str]) -> list[Self]:
        """List one unfitted copy for each combination of candidate values in the settings.

        Args:
            view_names: The names of the views that the estimator will be fitted on.

        Returns:
            Estimators in which every setting has a single value.

        Raises:
            MdatingError: If a setting is incompatible with `view_names`.
        """
        return [self.clone()]

    def fit(self, samples: FeatureDataset) -> Self:
        """Fit to the original pages of a dataset, in place.

        Args:
            samples: The training pages. To train on their augmented copies too, pass `samples.flatten_augmentations()`.

        Returns:
            This estimator.

        Raises:
            ValueError: If a setting has several candidate values.
            MdatingError: If a setting is incompatible with the views of `samples`, or the solver does not converge.
        """
        candidate_count = len(self.list_candidates(list(samples.features)))
        if candidate_count > 1:
            raise ValueError(
                f"fit requires a single value for each setting, got {candidate_count} candidates. "
                "Fit one element of list_candidates(), or select one with mdating.training.model_selection."
            )
        return self.load_state(self._learn(samples), samples.timeline)

    def predict(self, views: Views) -> Estimate:
        """Predict the dates of pages.

        Args:
            views: The features of N pages, with the same view names and order as in `fit`.

        Returns:
            The uncalibrated prediction for each page.
        """
        return self._estimate(self._state, views, self._year_grid)

    def predict_candidates(self, samples: FeatureDataset, views: Views) -> list[Estimate]:
        """Fit every candidate and predict with it.

        Subclasses override this method to share computation between candidates.

        Args:
            samples: The training pages.
            views: The features of the pages to predict.

        Returns:
            One estimate for each candidate, in the order of `list_candidates`.

        Raises:
            MdatingError: If a setting is incompatible with the views, or the solver does not converge.
        """
        candidates = self.list_candidates(list(views))
        return [candidate.fit(samples).predict(views) for candidate in candidates]

    def predict_folds(self, samples: FeatureDataset, folds: Sequence[Fold]) -> Iterable[list[Estimate]] | None:
        """Cross-validate every candidate, sharing computation between folds.

        Each fold is fitted on its training pages and their augmented copies, and predicts its held-out originals.

        Args:
            samples: All pages.
            folds: Row indices into `samples`.

        Returns:
            For each fold, one estimate for each candidate. None if the estimator has no shared computation for this
            input, in which case the caller runs `predict_candidates` on each fold.

        Raises:
            MdatingError: As in `predict_candidates`. A lazy result raises it during iteration.
        """
        return None

    def compute_embedding(self, views: Views) -> Tensor | None:
        """Compute the learned representation of pages, for visualization.

        Args:
            views: The features of N pages.

        Returns:
            A tensor of shape (N, D), or None if the estimator learns no representation.
        """
        return None

    @abstractmethod
    def _learn(self, samples: FeatureDataset) -> State:
        """Fit to `samples.views` and `samples.ranges`, and return every tensor that `_estimate` needs."""

    @abstractmethod
    def _estimate(self, state: State, views: Views, year_grid: YearGrid) -> Estimate:
        """Predict the pages of `views` from the result of `_learn`, with logits over the bins of `year_grid`."""


def get_candidate_values(setting: Any) -> tuple[Any, ...]:
    """Return the candidate values of a setting.

    Args:
        setting: A single value, or a tuple of candidate values.

    Returns:
        `setting` as a tuple.
    """
    if isinstance(setting, tuple):
        return setting
    return (setting,)


def add_key_prefix[Value](prefix: str, state: Mapping[str, Value]) -> dict[str, Value]:
    """Put the keys of one component's state in a namespace. `select_by_prefix` is the inverse.

    Args:
        prefix: The namespace, without a trailing slash.
        state: The component's tensors by name.

    Returns:
        The same values, under the keys `prefix/name`.
    """
    return {f"{prefix}/{key}": value for key, value in state.items()}


def select_by_prefix(prefix: str, state: State) -> State:
    """Extract one component's state from a namespace. `add_key_prefix` is the inverse.

    Args:
        prefix: The namespace, without a trailing slash.
        state: The tensors of all components.

    Returns:
        The tensors whose key is `prefix/name`, by `name`.
    """
    key_prefix = f"{prefix}/"
    return {key.removeprefix(key_prefix): tensor for key, tensor in state.items() if key.startswith(key_prefix)}
