import json
from contextlib import chdir, redirect_stdout
from io import StringIO
from types import SimpleNamespace

import pypdfium2
import pytest

from tests.helpers.cli import read_csv_rows, run_cli
from tests.helpers.evaluation_data import write_run_predictions

#: Has characters that are special in LaTeX and in Matplotlib.
RUN_NAME = "$b_1$"


@pytest.fixture(scope="module")
def comparison(tmp_path_factory):
    """`mdating compare` in all output formats, of a run whose errors are 40 years smaller than the baseline's."""
    directory = tmp_path_factory.mktemp("compare")
    write_run_predictions(directory / "baseline", range(1340, 1390, 10))
    write_run_predictions(directory / RUN_NAME, range(1300, 1350, 10))
    output_options = [f"--out=differences.{suffix}" for suffix in ("csv", "json", "tex", "pdf")]
    with chdir(directory), redirect_stdout(StringIO()) as stdout:
        exit_status = run_cli("compare", "baseline", RUN_NAME, *output_options)
    assert exit_status == 0
    return SimpleNamespace(directory=directory, stdout=stdout.getvalue())


def test_compare_prints_conclusion(comparison):
    assert "better" in comparison.stdout


def test_compare_writes_csv(comparison):
    assert read_csv_rows(comparison.directory / "differences.csv")[0]["difference"] == "-40.0"


def test_compare_writes_json(comparison):
    assert json.loads((comparison.directory / "differences.json").read_text())[0]["high"] == -40


def test_compare_writes_latex_with_escaped_run_name(comparison):
    latex = (comparison.directory / "differences.tex").read_text()

    assert r"\$b\_1\$ & MAE (years) & \textbf{20.0} & 60.0 & $-$40.0 & $-$40.0 to $-$40.0 & better \\" in latex


def test_compare_writes_pdf_with_literal_run_name(comparison):
    document = pypdfium2.PdfDocument((comparison.directory / "differences.pdf").read_bytes())

    assert RUN_NAME in document[0].get_textpage().get_text_range()
