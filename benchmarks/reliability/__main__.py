"""Measure how often a model's dates, intervals and statuses are wrong, and print each rate with its sample size."""

import argparse
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from benchmarks.reliability.base_calibration import measure_base_calibration
from benchmarks.reliability.copies import measure_copies
from benchmarks.reliability.inputs import LATIN_CATALOGUE_PATH, BenchmarkInputs
from benchmarks.reliability.rate import Rate
from benchmarks.reliability.scripts import measure_script_refusal
from benchmarks.reliability.spreads import measure_spreads
from benchmarks.reliability.stability import measure_stability
from mdating.report.console import exit_on_user_error, make_console, print_tables
from mdating.report.table import Table

_SECTIONS: dict[str, Callable[[BenchmarkInputs], Iterable[Rate]]] = {
    "scripts": measure_script_refusal,
    "stability": measure_stability,
    "spreads": measure_spreads,
    "copies": measure_copies,
    "base": measure_base_calibration,
}
_HEADERS = ("Event", "Rate", "Sample size", "Target", "Detail")


def _parse_arguments(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.reliability", description=__doc__)
    parser.add_argument("data", type=Path, help="the directory that holds latin-wide and the other corpora")
    parser.add_argument("--model", type=Path, required=True, help="a model trained on some collections of latin-wide")
    parser.add_argument("--catalogue", type=Path, default=LATIN_CATALOGUE_PATH, help="the catalogue of latin-wide")
    parser.add_argument("--sections", nargs="+", choices=_SECTIONS, default=list(_SECTIONS), help="default: all")
    parser.add_argument("--fonts", type=Path, nargs="*", default=[], help="fonts held out from page analysis training")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="measure every Nth manuscript")
    options = parser.parse_args(arguments)
    if options.every < 1:
        parser.error(f"--every must be at least 1, got {options.every}")
    return options


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the selected sections, and print a table after each.

    Args:
        arguments: Command-line arguments. Defaults to those of the process.

    Raises:
        MdatingError: If the model or a corpus cannot be read, or the model was trained on every collection.
    """
    options = _parse_arguments(arguments)
    inputs = BenchmarkInputs(
        data_directory=options.data,
        model_path=options.model,
        latin_catalogue_path=options.catalogue,
        font_paths=options.fonts,
        stride=options.every,
    )
    console = make_console()
    for section_name in options.sections:
        rates = _SECTIONS[section_name](inputs)
        rows = [(rate.name, rate.format_percentage(), rate.sample_size, rate.target, rate.detail) for rate in rates]
        print_tables(console, [Table(section_name, _HEADERS, rows)])


if __name__ == "__main__":
    with exit_on_user_error():
        main()
