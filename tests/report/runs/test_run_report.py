import json

import pytest

import mdating

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def metrics(recommended_run_directory):
    return json.loads((recommended_run_directory / "metrics.json").read_text())


def test_write_run_report_compares_model_with_median_baseline(metrics):
    baseline_error = metrics["results"]["always the median"]["interval_error"]

    difference = metrics["verdict"]["against"]["always the median"]["difference"]

    assert difference == pytest.approx(metrics["interval_error"] - baseline_error, abs=0.01)


def test_write_run_report_orders_sections_from_conclusion_to_tables(metrics, recommended_run_directory):
    report = (recommended_run_directory / "report.html").read_text(encoding="utf-8")

    headline_position = report.index(metrics["verdict"]["headline"])
    advice_position = report.index(metrics["learning_curve"]["advice"])

    assert headline_position < advice_position < report.index("<table")


def test_write_run_report_records_package_version(metrics):
    assert metrics["version"] == mdating.__version__
