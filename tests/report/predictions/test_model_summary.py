from dataclasses import replace
from types import SimpleNamespace

import pytest

import mdating
from mdating.inference.model_card import BreakdownRow, DataSource, MetricBreakdowns, ReliabilityTest
from mdating.inference.results import ReferencePage
from mdating.report.predictions.model_summary import (
    build_reliability_table,
    format_century_accuracy,
    format_model_summary,
)
from tests.helpers.model_cards import make_model_card

FOLD_METRICS = replace(make_model_card().metrics, coverage80=0.88, width80=219.0)


def make_row(label, *, manuscript_count=12, page_count=30, **metrics):
    return BreakdownRow(label, page_count, manuscript_count, replace(FOLD_METRICS, **metrics))


def make_reliability(*, is_calibration_data=True, **row_fields):
    """Return a test with an overall coverage of 79%, and one of 65% for dates in the 13th century."""
    return ReliabilityTest(
        data_label="charters",
        is_calibration_data=is_calibration_data,
        overall=make_row((1150, 1450), manuscript_count=40, coverage80=0.79),
        by_predicted_century=(make_row((1201, 1300), mae=42.0, coverage80=0.65, width80=170.0, **row_fields),),
    )


def make_model(*, references=(), **card_fields):
    return SimpleNamespace(
        card=make_model_card(metrics=FOLD_METRICS, **card_fields),
        calibrated_pipeline=SimpleNamespace(references=references),
        shows_hijri_years=False,
    )


def test_format_model_summary_names_script_kinds_and_holders():
    kind_rows = (make_row("book", page_count=5), make_row("", page_count=9), make_row("charter", page_count=10))
    references = [ReferencePage("a", "a.jpg", 1, 1201, 1300, holder=holder) for holder in "AABCDEF"]
    model = make_model(
        references=references, known_scripts=("Latin",), breakdowns=MetricBreakdowns(by_column={"kind": kind_rows})
    )

    assert format_model_summary(model)[0] == (
        "The model learned from 24 dated pages of 12 manuscripts in Latin script (the corpus “test corpus”). "
        "Kinds of document, the commonest first: charter, book. "
        "The pages come from A (2 pages); B (1 page); C (1 page); D (1 page); and 2 other collections."
    )


def test_format_model_summary_names_sources_if_no_holder_is_known():
    model = make_model(sources=(DataSource("Town archive", "CC0", 24),))
    assert format_model_summary(model)[0].endswith("The pages come from Town archive (24 pages).")


def test_format_model_summary_says_that_pages_are_generated():
    assert "24 generated pages of 12 manuscripts." in format_model_summary(make_model(is_generated=True))[0]


@pytest.mark.parametrize(
    ("is_calibration_data", "expected_text"),
    [(True, "set on these same held-out pages"), (False, "“charters”, mostly of 1150 to 1450, and were not used")],
)
def test_format_model_summary_says_whether_test_pages_calibrated_model(is_calibration_data, expected_text):
    paragraph = format_model_summary(make_model(reliability=make_reliability(is_calibration_data=is_calibration_data)))[
        1
    ]

    assert "about one date in five falls outside the range shown. In a test on 40 manuscripts, 21% did." in paragraph
    assert expected_text in paragraph


def test_format_model_summary_names_weak_period_with_enough_manuscripts():
    rows = (make_row((601, 700), manuscript_count=1, mae=800), make_row((1401, 1500)), make_row((1501, 1600), mae=60))
    paragraph = format_model_summary(make_model(breakdowns=MetricBreakdowns(by_period=rows)))[2]
    assert paragraph.startswith("It is weakest on writing of 1501 to 1600. ")


def test_older_card_yields_no_figure_of_fold_intervals_or_true_century():
    model = make_model(breakdowns=MetricBreakdowns(by_period=(make_row((1201, 1300), mae=33.0),)))

    text = " ".join([*format_model_summary(model), format_century_accuracy(model, 1250)])

    assert not any(figure in text for figure in ("88%", "12%", "219", "33"))
    assert build_reliability_table(model).rows == []


@pytest.mark.parametrize("year", [1201, 1300])
def test_format_century_accuracy_reports_predicted_century(year):
    assert format_century_accuracy(make_model(reliability=make_reliability()), year).startswith(
        "In a test on manuscripts that the model had not seen, 12 got a date of 1201 to 1300. Its year was off by 42 "
        "years on average, and 35% of the catalogue dates fell outside the range shown. The ranges were set on these"
    )


@pytest.mark.parametrize(
    ("row_fields", "expected_text"),
    [
        ({"manuscript_count": 9}, "too few manuscripts"),
        ({"bias": 20}, "too late, by 20 years"),
        ({"bias": -35}, "too early, by 35 years"),
    ],
)
def test_format_century_accuracy_qualifies_figures(row_fields, expected_text):
    assert expected_text in format_century_accuracy(make_model(reliability=make_reliability(**row_fields)), 1250)


def test_format_century_accuracy_reports_untested_century():
    assert "no test figures" in format_century_accuracy(make_model(reliability=make_reliability()), 1301)


def test_build_reliability_table_has_row_for_each_predicted_century():
    table = build_reliability_table(make_model(reliability=make_reliability()))
    assert table.rows == [("1201 to 1300", 12, "42", "35%", "170")]


def test_shipped_card_has_only_figures_of_its_own_intervals():
    card = mdating.load(device="cpu").card

    assert not card.reliability.is_calibration_data
    assert "coverage80" not in str({key: value for key, value in card.items() if key != "reliability"})
