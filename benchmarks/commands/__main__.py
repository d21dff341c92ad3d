"""Time each command and the Python API on small and large inputs, or time whole training runs."""

import argparse
import tempfile
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.commands.command_rows import COMMANDS, FAILED_CELL, measure_command
from benchmarks.commands.inputs import INPUT_HEADERS, write_inputs
from benchmarks.commands.training_rows import OVERRIDES_BY_TRAINING, TRAINING_HEADERS, measure_training
from mdating.report.console import exit_on_user_error, make_console, print_tables
from mdating.report.table import Table


def _measure_commands(command_names: Sequence[str], options: argparse.Namespace, *, title: str) -> Table:
    with tempfile.TemporaryDirectory() as directory:
        working_directory = Path(directory)
        # A subprocess inherits this process's peak memory, so the large images are made in another one.
        with ProcessPoolExecutor(1) as executor:
            future = executor.submit(
                write_inputs, options.pages, working_directory, page_count=options.count, input_names=options.inputs
            )
            input_paths = future.result()
        rows = []
        for command_name in command_names:
            cells = measure_command(
                COMMANDS[command_name], input_paths, working_directory=working_directory, cpu_time=options.cpu_time
            )
            rows.append([command_name, *cells])
    input_headers = [INPUT_HEADERS[input_name].format(page_count=options.count) for input_name in input_paths]
    return Table(title, ["Command", *input_headers], rows)


def _parse_arguments(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.commands", description=__doc__)
    parser.add_argument("--pages", type=Path, required=True, help="directory of a dated corpus of image files")
    parser.add_argument(
        "--only",
        nargs="+",
        choices=[*COMMANDS, *OVERRIDES_BY_TRAINING],
        default=list(COMMANDS),
        metavar="ROW",
        help=f"rows to run; default: all but the training runs, which are {', '.join(OVERRIDES_BY_TRAINING)}",
    )
    parser.add_argument("--inputs", nargs="+", choices=INPUT_HEADERS, default=list(INPUT_HEADERS))
    parser.add_argument("--count", type=int, default=40, help="number of pages in the input `folder`")
    parser.add_argument("--cpu-time", action="store_true", help="report CPU time; use with OMP_NUM_THREADS=1")
    options = parser.parse_args(arguments)
    options.pages = options.pages.resolve()
    return options


def main(arguments: Sequence[str] | None = None) -> int:
    """Measure the selected rows and print their tables.

    Args:
        arguments: Command-line arguments. Defaults to those of the process.

    Returns:
        The exit status: 1 if any command failed, and otherwise 0.

    Raises:
        MdatingError: If the corpus cannot be loaded, or a training run fails.
    """
    options = _parse_arguments(arguments)
    console = make_console()
    clock_name = "CPU time" if options.cpu_time else "wall time"
    title = f"{options.pages.name}: {clock_name} and peak memory"
    command_names = [row_name for row_name in options.only if row_name in COMMANDS]
    training_names = [row_name for row_name in options.only if row_name in OVERRIDES_BY_TRAINING]
    has_failure = False
    if command_names:
        table = _measure_commands(command_names, options, title=title)
        print_tables(console, [table])
        has_failure = any(FAILED_CELL in row for row in table.rows)
    for training_name in training_names:  # Each takes minutes, so it is printed as soon as it ends.
        row = measure_training(training_name, options.pages, cpu_time=options.cpu_time)
        print_tables(console, [Table(title, TRAINING_HEADERS, [row])])
    return int(has_failure)


if __name__ == "__main__":
    with exit_on_user_error():
        raise SystemExit(main())
