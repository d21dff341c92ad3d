from mdating.evaluation.run_comparison import compare_runs
from mdating.report.runs.run_comparison import make_difference_table
from tests.helpers.evaluation_data import write_run_predictions


def make_table(directory, *, baseline_years, run_years):
    baseline = write_run_predictions(directory / "baseline", baseline_years)
    run = write_run_predictions(directory / "run", run_years)
    return make_difference_table(compare_runs([baseline, run]))


def test_make_difference_table_draws_no_conclusion_from_two_manuscripts(tmp_path):
    table = make_table(tmp_path, baseline_years=[1350, 1360], run_years=[1310, 1320])

    assert {(str(row[-2]), row[-1]) for row in table.rows} == {("", "too few to tell")}


def test_make_difference_table_judges_each_metric_in_its_own_direction(tmp_path):
    table = make_table(tmp_path, baseline_years=[1310] * 5, run_years=[1350] * 5)

    assert {row[1]: row[-1] for row in table.rows} == {
        "Interval error (years)": "worse",
        "MAE (years)": "worse",
        "Accuracy (%)": "could be chance",
        "CS(25) (%)": "worse",
        "80% coverage (%)": "lower",
        "80% width (years)": "could be chance",
    }
