import json

import pytest

from mdating.corpus.synthetic.handwriting import generate_page
from tests.helpers.cli import run_cli

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def output_directory(recommended_run_directory, tmp_path_factory):
    """The JSON and the HTML report of `mdating predict --calendar hijri`, for a model that was trained on CE dates."""
    directory = tmp_path_factory.mktemp("predict")
    page_path = directory / "page.jpg"
    generate_page(0.5, writer=90, seed=0).save(page_path)
    options = ["--calendar", "hijri", "--out", directory / "dates.json", "--report", directory / "report.html"]
    assert run_cli("predict", page_path, "--model", recommended_run_directory, *options) == 0
    return directory


def test_predict_calendar_hijri_adds_hijri_year_to_json(output_directory):
    (row,) = json.loads((output_directory / "dates.json").read_text())

    assert row["year_ah"] == pytest.approx((row["year"] - 622) * 33 / 32, abs=2)


def test_predict_calendar_hijri_labels_report_axis_in_hijri_years(output_directory):
    assert "0 AH</span>" in (output_directory / "report.html").read_text(encoding="utf-8")
