"""The ordinal, SVM and fusion estimators as scikit-learn regressors, for use in `Pipeline`, `GridSearchCV` and so on.

`X` has shape (N, D). `y` holds one year for each page, with shape (N,), or the first and last year of each page, with
shape (N, 2). Negative years are BCE. The predictions are uncalibrated, and have no intervals.
"""

from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from pydantic import Field, PositiveInt
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from mdating.config.settings import Settings
from mdating.corpus.calendars import DateRange, to_historical_year
from mdating.errors import MdatingError
from mdating.models.estimator import Estimator
from mdating.models.estimators.fusion import FusionEstimator
from mdating.models.estimators.ordinal import OrdinalEstimator
from mdating.models.estimators.svm import SvmEstimator
from mdating.models.feature_dataset import FeatureDataset, Views
from mdating.models.year_grid import PeriodSpec, YearGrid
from mdating.runtime.default_precision import with_default_precision
from mdating.runtime.devices import resolve_device

__all__ = ["FusionDater", "OrdinalDater", "SvmDater"]

_MAX_ABSOLUTE_YEAR = 10_000


class _DataConfig(Settings):
    """The parameters that describe `X`, `y` and the device. Each regressor exposes those that affect it."""

    views: Annotated[tuple[PositiveInt, ...], Field(min_length=1)] | None = None
    histograms: bool = False
    periods: Literal["auto"] | PositiveInt | Annotated[Sequence[tuple[int, int]], Field(min_length=1)] = "auto"
    device: str = "auto"


class _BaseDater(RegressorMixin, BaseEstimator):
    """Adapts an `Estimator` to scikit-learn. Parameters that are not in `_DataConfig` are the estimator's settings."""

    _estimator_class: ClassVar[type[Estimator]]

    @with_default_precision
    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit the regressor.

        Args:
            X: Features of shape (N, D).
            y: Years of shape (N,), or first and last years of shape (N, 2). Negative years are BCE.

        Returns:
            This regressor.

        Raises:
            ValueError: If `X`, `y` or a parameter is invalid, or the solver does not converge.
        """
        features, y = validate_data(self, X, y, dtype=np.float32, multi_output=True, y_numeric=True)
        ranges = _convert_targets_to_ranges(y)
        parameters = self.get_params()
        data_parameters = {name: value for name, value in parameters.items() if name in _DataConfig.model_fields}
        estimator_parameters = {name: value for name, value in parameters.items() if name not in data_parameters}
        try:
            self._data_config = _DataConfig.from_mapping(data_parameters)
            self.device_ = resolve_device(self._data_config.device)
            samples = self._build_dataset(features, ranges)
            self.estimator_ = self._build_estimator(estimator_parameters, list(samples.features)).fit(samples)
        except MdatingError as error:
            raise ValueError(str(error)) from error
        return self

    @with_default_precision
    def predict(self, X: ArrayLike) -> np.ndarray:
        """Predict a year for each row.

        Args:
            X: Features of shape (N, D).

        Returns:
            Years rounded to one decimal, float64 of shape (N,). Negative years are BCE.

        Raises:
            sklearn.exceptions.NotFittedError: If `fit` has not been called.
            ValueError: If `X` is invalid.
        """
        check_is_fitted(self, "estimator_")
        features = validate_data(self, X, dtype=np.float32, reset=False)
        estimate = self.estimator_.predict(self._split_into_views(features))
        astronomical_years = estimate.year.double().cpu().numpy()
        return _convert_to_calendar_years(astronomical_years.round(1))

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Compute the coefficient of determination R² of the predicted years.

        Args:
            X: Features of shape (N, D).
            y: Years of shape (N,), or ranges of shape (N, 2), whose midpoints are then the targets.
            sample_weight: Weights of shape (N,).

        Returns:
            R², which is at most 1.

        Raises:
            ValueError: If `X` or `y` is invalid.
        """
        midpoints = _convert_targets_to_ranges(y).mean(1)
        return super().score(X, _convert_to_calendar_years(midpoints), sample_weight)

    def _build_estimator(self, parameters: dict[str, Any], view_names: list[str]) -> Estimator:
        candidates = self._estimator_class.from_mapping(parameters).list_candidates(view_names)
        if len(candidates) > 1:
            raise ValueError(
                f"Each parameter must have one value, got {len(candidates)} combinations. "
                "Use GridSearchCV to select among several."
            )
        return candidates[0]

    def _build_dataset(self, features: np.ndarray, ranges: np.ndarray) -> FeatureDataset:
        views = self._split_into_views(features)
        dates = [
            DateRange(to_historical_year(first_year), to_historical_year(last_year))
            for first_year, last_year in ranges.tolist()
        ]
        return FeatureDataset(
            features={view_name: view_features[:, None] for view_name, view_features in views.items()},
            ranges=torch.tensor(ranges, dtype=torch.float32, device=self.device_),
            groups=torch.arange(len(features), device=self.device_),
            timeline=YearGrid.from_dates(dates, period_spec=self._data_config.periods),
            histogram_views=frozenset(views if self._data_config.histograms else ()),
        )

    def _split_into_views(self, features: np.ndarray) -> Views:
        """Split the columns into views named "0", "1" and so on."""
        column_count = features.shape[1]
        view_widths = list(self._data_config.views or [column_count])
        if sum(view_widths) != column_count:
            raise ValueError(f"views must sum to the column count of X, {column_count}, got {view_widths}.")
        if self._data_config.histograms and features.min() < 0:
            raise ValueError(
                "Negative values in data: with histograms=True, X must contain frequencies or counts, "
                f"got a minimum of {features.min():g}."
            )
        feature_tensor = torch.tensor(np.ascontiguousarray(features), device=self.device_)
        view_tensors = feature_tensor.split(view_widths, 1)
        return {str(view_index): view_tensor for view_index, view_tensor in enumerate(view_tensors)}


def _convert_targets_to_ranges(y: ArrayLike) -> np.ndarray:
    """Validate `y`, and convert it to first and last astronomical years (1 BCE is 0) of shape (N, 2)."""
    ranges = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
    if ranges.shape[1:] != (2,):
        years = column_or_1d(ranges, warn=True)
        ranges = years[:, None].repeat(2, axis=1)
    reversed_ranges = ranges[ranges[:, 0] > ranges[:, 1]]
    if len(reversed_ranges) > 0:
        raise ValueError(f"Each range in y must satisfy first year <= last year, got {reversed_ranges[0].tolist()}.")
    invalid_years = ranges[np.abs(ranges) > _MAX_ABSOLUTE_YEAR]
    if len(invalid_years) > 0:
        raise ValueError(
            f"y must contain years between -{_MAX_ABSOLUTE_YEAR} and {_MAX_ABSOLUTE_YEAR}, got {invalid_years[0]:g}."
        )
    return np.where(ranges < 0, ranges + 1, ranges)


def _convert_to_calendar_years(astronomical_years: np.ndarray) -> np.ndarray:
    """Skip the year 0, so that 1 BCE is -1."""
    return np.where(astronomical_years < 0.5, astronomical_years - 1, astronomical_years)


def _get_default(estimator_class: type[Estimator], setting_name: str) -> Any:
    return estimator_class.model_fields[setting_name].default


class OrdinalDater(_BaseDater):
    """Kernel ridge regression on the cumulative distribution of each date. It predicts the median year.

    Args:
        ridge: The L2 penalty.
        gamma: The kernel is exp(-gamma * d²), where the squared distance d² between two rows is about 1 on average.
        components: The number of principal components of each view.
        landmarks: The maximum number of training rows to store. With more rows, the kernel is approximated.
        views: The widths of the consecutive column blocks of `X` that form separate views. By default, `X` is one view.
        histograms: Whether `X` holds histograms, whose square roots are then used.
        device: A torch device name, or "auto" to use a GPU if there is one.

    Attributes:
        estimator_: The fitted `OrdinalEstimator`.
        device_: The resolved device.
        n_features_in_: The number of columns seen in `fit`.
    """

    _estimator_class = OrdinalEstimator

    def __init__(
        self,
        ridge: float = 0.03,
        *,
        gamma: float = _get_default(OrdinalEstimator, "gamma"),
        components: int = _get_default(OrdinalEstimator, "components"),
        landmarks: int = _get_default(OrdinalEstimator, "landmarks"),
        views: Sequence[int] | None = None,
        histograms: bool = False,
        device: str = "auto",
    ) -> None:
        self.ridge = ridge
        self.gamma = gamma
        self.components = components
        self.landmarks = landmarks
        self.views = views
        self.histograms = histograms
        self.device = device


class SvmDater(_BaseDater):
    """Min-max scaling and a support vector machine over periods. It predicts the midpoint of the best period.

    Args:
        C: The penalty for margin violations.
        strategy: "one_against_all" or "one_against_one".
        kernel: "linear", "rbf" or "poly".
        degree: The degree of the polynomial kernel.
        landmarks: With more training rows than this, a nonlinear kernel is approximated on a subset of this size.
        tolerance: The bound on the optimality gap, as libsvm's `tol`.
        periods: The classes: "auto", a period length in years, or a list of (first, last) years.
        device: A torch device name, or "auto" to use a GPU if there is one.

    Attributes:
        estimator_: The fitted `SvmEstimator`.
        device_: The resolved device.
        n_features_in_: The number of columns seen in `fit`.
    """

    _estimator_class = SvmEstimator

    def __init__(
        self,
        C: float = 1.0,
        *,
        strategy: str = _get_default(SvmEstimator, "strategy"),
        kernel: str = _get_default(SvmEstimator, "kernel"),
        degree: int = _get_default(SvmEstimator, "degree"),
        landmarks: int = _get_default(SvmEstimator, "landmarks"),
        tolerance: float = _get_default(SvmEstimator, "tolerance"),
        periods: PeriodSpec = "auto",
        device: str = "auto",
    ) -> None:
        self.C = C
        self.strategy = strategy
        self.kernel = kernel
        self.degree = degree
        self.landmarks = landmarks
        self.tolerance = tolerance
        self.periods = periods
        self.device = device


class FusionDater(_BaseDater):
    """Hierarchical fusion of views by joint sparse coding. It predicts the midpoint of the best period.

    Args:
        lam: The sparsity weight λ.
        hierarchy: The fusion tree: a preset from "a1" to "a5", "concatenated", or nested lists of the view names "0",
            "1" and so on. The presets other than "a1" require four views.
        supervised: Whether to fine-tune the dictionaries on the classification loss.
        atoms_per_class: The number of dictionary atoms that are initialized from each class.
        components: The number of principal components of each view.
        whitening: The exponent of PCA whitening: 0 for none, 1 for full whitening.
        epochs: The number of epochs of unsupervised dictionary learning.
        steps: The number of supervised gradient steps.
        rate: The initial learning rate of the supervised steps.
        ridge: The L2 penalty of the classifiers.
        seed: The seed for the initial atoms and for the rows that dictionaries are learned on.
        views: The widths of the consecutive column blocks of `X` that form separate views. By default, `X` is one view.
        histograms: Whether `X` holds histograms, whose square roots are then used.
        periods: The classes: "auto", a period length in years, or a list of (first, last) years.
        device: A torch device name, or "auto" to use a GPU if there is one.

    Attributes:
        estimator_: The fitted `FusionEstimator`.
        device_: The resolved device.
        n_features_in_: The number of columns seen in `fit`.
    """

    _estimator_class = FusionEstimator

    def __init__(
        self,
        lam: float = 0.015,
        *,
        hierarchy: str | Sequence[Any] = "a1",
        supervised: bool = _get_default(FusionEstimator, "supervised"),
        atoms_per_class: int = _get_default(FusionEstimator, "atoms_per_class"),
        components: int = _get_default(FusionEstimator, "components"),
        whitening: float = _get_default(FusionEstimator, "whitening"),
        epochs: int = _get_default(FusionEstimator, "epochs"),
        steps: int = _get_default(FusionEstimator, "steps"),
        rate: float = _get_default(FusionEstimator, "rate"),
        ridge: float = _get_default(FusionEstimator, "ridge"),
        seed: int = _get_default(FusionEstimator, "seed"),
        views: Sequence[int] | None = None,
        histograms: bool = False,
        periods: PeriodSpec = "auto",
        device: str = "auto",
    ) -> None:
        self.lam = lam
        self.hierarchy = hierarchy
        self.supervised = supervised
        self.atoms_per_class = atoms_per_class
        self.components = components
        self.whitening = whitening
        self.epochs = epochs
        self.steps = steps
        self.rate = rate
        self.ridge = ridge
        self.seed = seed
        self.views = views
        self.histograms = histograms
        self.periods = periods
        self.device = device
