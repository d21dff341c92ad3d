"""`mdating compare`: compare training runs on their shared test pages."""

import json
from pathlib import Path

from mdating.errors import MdatingError
from mdating.evaluation.predictions_file import get_predictions_path
from mdating.evaluation.run_comparison import RunComparison, compare_runs
from mdating.evaluation.run_groups import resolve_run_groups
from mdating.io.atomic_write import write_csv, write_text
from mdating.io.overwrite_guard import OverwriteGuard
from mdating.report.console import make_console, make_plain_text, print_tables
from mdating.report.runs.export import write_figure, write_latex_table
from mdating.report.runs.run_comparison import make_difference_table, plot_differences

_OUTPUT_SUFFIXES = (".csv", ".json", ".tex", ".pdf", ".svg")


def run_command(*, baseline_path: Path, run_paths: list[Path], output_paths: list[Path], force: bool) -> bool:
    """Print the paired difference of each run from the baseline, and write it to files.

    Args:
        baseline_path: The baseline: a run, several runs separated by commas, or a sweep directory.
        run_paths: The runs to compare with it, in the same forms.
        output_paths: Files to write: tables as `.csv`, `.json` or `.tex`, and figures as `.pdf` or `.svg`.
        force: Whether to replace files that are not unmodified outputs of mdating.

    Returns:
        True. Every failure raises an error.

    Raises:
        MdatingError: If the runs cannot be compared, or an output path is unwritable or protected.
    """
    for path in output_paths:
        if path.suffix.lower() not in _OUTPUT_SUFFIXES:
            raise MdatingError(f"--out must end in one of {', '.join(_OUTPUT_SUFFIXES)}, got {path.name}.")
    all_run_paths = [baseline_path, *run_paths]
    input_paths: list[Path] = []
    for group in resolve_run_groups(all_run_paths):
        input_paths += map(get_predictions_path, group.run_paths)
    guard = OverwriteGuard(input_paths, force=force)
    guard.check_paths(output_paths)

    comparison = compare_runs(all_run_paths)
    for path in output_paths:
        with guard.track_write(path):
            _write_comparison(path, comparison)
    _print_comparison(comparison)
    return True


def _write_comparison(path: Path, comparison: RunComparison) -> None:
    """Write the comparison in the format that the suffix of `path` selects."""
    match path.suffix.lower():
        case ".csv":
            rows = comparison.to_rows()
            write_csv(path, list(rows[0]), rows)
        case ".json":
            write_text(path, json.dumps(comparison.to_rows(), indent=1, ensure_ascii=False))
        case ".tex":
            write_latex_table(path, make_difference_table(comparison), data_label=comparison.data_label)
        case _:
            write_figure(path, plot_differences(comparison))


def _print_comparison(comparison: RunComparison) -> None:
    console = make_console()
    table = make_difference_table(comparison)
    print_tables(console, [table])
    console.print(make_plain_text(table.caption))
    if comparison.data_label:
        console.print(make_plain_text(f"The pages are a {comparison.data_label}.", style="yellow"))
