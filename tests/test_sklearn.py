import numpy as np
import pytest
import torch
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from mdating.corpus.calendars import DateRange
from mdating.models.estimators.fusion import FusionEstimator
from mdating.models.estimators.ordinal import OrdinalEstimator
from mdating.models.estimators.svm import SvmEstimator
from mdating.models.feature_dataset import FeatureDataset
from mdating.models.year_grid import YearGrid
from mdating.sklearn import FusionDater, OrdinalDater, SvmDater

PAGE_COUNT = 48
MANUSCRIPT_IDS = np.arange(PAGE_COUNT) // 3
CLASSES = MANUSCRIPT_IDS % 4
RANGES = np.stack([1201 + 100 * CLASSES, 1300 + 100 * CLASSES], 1)
BCE_RANGES = RANGES - 1601
CENTROIDS = np.random.default_rng(0).random((4, 10))
FEATURES = CENTROIDS[CLASSES] + 0.3 * np.random.default_rng(1).random((PAGE_COUNT, 10))
VIEW_WIDTHS = (4, 6)

DATERS = [OrdinalDater(), SvmDater(), FusionDater(epochs=1, steps=1)]


def get_expected_failed_checks(dater):
    if isinstance(dater, OrdinalDater):
        return {}
    return {"check_regressors_train": "its targets span six years, which a classifier of periods cannot resolve"}


@parametrize_with_checks(DATERS, expected_failed_checks=get_expected_failed_checks)
def test_dater_passes_scikit_learn_check(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("dater", "estimator"),
    [
        pytest.param(
            OrdinalDater(0.1, gamma=0.5, views=VIEW_WIDTHS, histograms=True),
            OrdinalEstimator(ridge=0.1, gamma=0.5),
            id="ordinal",
        ),
        pytest.param(SvmDater(0.5, kernel="rbf"), SvmEstimator(C=0.5, kernel="rbf"), id="svm"),
        pytest.param(
            FusionDater(0.02, hierarchy=[["0"], "1"], steps=1, views=VIEW_WIDTHS, histograms=True),
            FusionEstimator(lam=0.02, hierarchy=(("0",), "1"), steps=1),
            id="fusion",
        ),
    ],
)
def test_dater_matches_wrapped_estimator(dater, estimator):
    first_view, second_view = torch.from_numpy(FEATURES).float()[:, None].split(VIEW_WIDTHS, 2)
    samples = FeatureDataset(
        features={"0": first_view, "1": second_view},
        ranges=torch.from_numpy(RANGES).float(),
        groups=torch.arange(PAGE_COUNT),
        timeline=YearGrid.from_dates([DateRange(*years) for years in RANGES.tolist()]),
        histogram_views=frozenset({"0", "1"}),
    )
    estimator.fit(samples)

    dater.set_params(device="cpu").fit(FEATURES, RANGES)

    torch.testing.assert_close(dater.estimator_.state, estimator.state)
    # `predict` rounds to one decimal.
    np.testing.assert_allclose(dater.predict(FEATURES), estimator.predict(samples.views).year, atol=0.051)


@pytest.mark.parametrize("targets", [RANGES, RANGES.mean(1), BCE_RANGES], ids=["ranges", "years", "bce_ranges"])
@pytest.mark.parametrize(("dater", "parameter_name"), list(zip(DATERS, ["ridge", "C", "lam"], strict=True)))
def test_dater_works_in_grid_search_over_manuscripts(dater, parameter_name, targets):
    pipeline = Pipeline([("scaler", StandardScaler()), ("dater", clone(dater))])
    search = GridSearchCV(pipeline, {f"dater__{parameter_name}": np.array([1e3, 0.03])}, cv=GroupKFold(3))

    search.fit(FEATURES, targets, groups=MANUSCRIPT_IDS)

    midpoints = targets.reshape(PAGE_COUNT, -1).mean(1)
    assert search.best_score_ > 0.9
    assert np.abs(search.predict(FEATURES) - midpoints).max() < 50


def test_predict_returns_calendar_years_across_start_of_era():
    years = np.array([-200, -1, 1, 200])[CLASSES]
    np.testing.assert_array_equal(SvmDater().fit(FEATURES, years).predict(FEATURES), years)


@pytest.mark.parametrize(
    ("targets", "expected_message"),
    [
        (RANGES[:, ::-1], "first year <= last year"),
        (np.ones((PAGE_COUNT, 3)), "1d array"),
        (RANGES * 1e6, "years between"),
    ],
)
def test_fit_rejects_invalid_targets(targets, expected_message):
    with pytest.raises(ValueError, match=expected_message):
        SvmDater().fit(FEATURES, targets)


@pytest.mark.parametrize(
    ("dater", "expected_message"),
    [
        (SvmDater(-1), "setting C"),
        (SvmDater((1, 2)), "one value"),
        (SvmDater(periods=0), "periods"),
        (SvmDater(periods="centuries"), "periods"),
        (OrdinalDater(views=(4, 4)), "must sum to the column count"),
        (FusionDater(hierarchy="a5"), "four views"),
    ],
)
def test_fit_rejects_invalid_parameter(dater, expected_message):
    with pytest.raises(ValueError, match=expected_message):
        dater.fit(FEATURES, RANGES)


def test_fit_rejects_negative_histograms():
    with pytest.raises(ValueError, match="Negative values"):
        OrdinalDater(histograms=True).fit(-FEATURES, RANGES)
