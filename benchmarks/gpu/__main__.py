"""Compare every stage and both papers' experiments on a GPU with the CPU, and time long workloads on the GPU.

The pages are generated and nothing is downloaded, so ResNet-18 has random weights. A row fails only if the devices
disagree, or on an error or a timeout.
"""

import argparse
import multiprocessing
import tempfile
import time
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import torch

from benchmarks.gpu import measurements
from benchmarks.gpu.device_stages import DEVICE_STAGES
from benchmarks.gpu.generated_pages import KEY_YEAR_COUNT, write_page
from benchmarks.gpu.measurements import PAGE_COUNT_BY_EXPERIMENT
from benchmarks.gpu.runner import RowResult, RowTask, run_tasks
from mdating.io.atomic_write import write_text
from mdating.report.console import exit_on_user_error
from mdating.runtime.devices import describe_device, resolve_device

_MIN_EXPERIMENT_PAGE_COUNT = 3 * KEY_YEAR_COUNT
_THROUGHPUT_REPEAT_COUNT = 32  # How often the throughput row processes each page of a stage.
_TABLE_HEADER = "| Workload | CPU, seconds | Device, seconds | Result | Status |\n|---|---|---|---|---|"


def list_tasks(page_paths: Sequence[Path], *, stage_page_count: int, page_fraction: float) -> Iterator[RowTask]:
    """List all rows, with the longest ones last.

    Args:
        page_paths: The generated pages.
        stage_page_count: Number of pages for each stage.
        page_fraction: The fraction of each paper's page count on which its full protocol runs. The script network
            runs the square of this fraction of its steps.

    Yields:
        Each row.
    """
    stage_paths = page_paths[:stage_page_count]
    for stage_name in DEVICE_STAGES:
        yield RowTask(stage_name, partial(measurements.compare_stage, stage_name, stage_paths))
    throughput_page_count = _THROUGHPUT_REPEAT_COUNT * stage_page_count
    yield RowTask(
        "Throughput of five contour features",
        partial(measurements.measure_contour_throughput, stage_paths, page_count=throughput_page_count),
    )
    yield RowTask(
        "Training of the script network",
        partial(measurements.measure_script_training, stage_paths, step_fraction=page_fraction**2),
    )
    for experiment_name in PAGE_COUNT_BY_EXPERIMENT:
        paths = page_paths[:_MIN_EXPERIMENT_PAGE_COUNT]
        yield RowTask(f"`{experiment_name}`", partial(measurements.compare_experiment, experiment_name, paths))
    for experiment_name, paper_page_count in PAGE_COUNT_BY_EXPERIMENT.items():
        paths = page_paths[: _scale_page_count(paper_page_count, page_fraction)]
        measure_row = partial(measurements.measure_full_experiment, experiment_name, paths)
        yield RowTask(f"Full protocol of `{experiment_name}`", measure_row)


def _scale_page_count(paper_page_count: int, page_fraction: float) -> int:
    return max(round(page_fraction * paper_page_count), _MIN_EXPERIMENT_PAGE_COUNT)


def _write_pages(output_directory: Path, *, page_fraction: float, size: tuple[int, int]) -> list[Path]:
    """Generate enough pages for the largest experiment, in parallel."""
    page_count = _scale_page_count(max(PAGE_COUNT_BY_EXPERIMENT.values()), page_fraction)
    with multiprocessing.Pool(torch.get_num_threads()) as pool:
        return pool.map(partial(write_page, output_directory, size=size), range(page_count))


def _format_row(row_name: str, result: RowResult) -> str:
    cells = [
        row_name,
        _format_seconds(result.cpu_seconds),
        _format_seconds(result.device_seconds),
        result.summary,
        "failed" if result.has_failed else "ok",
    ]
    return f"| {' | '.join(cells)} |"


def _format_seconds(seconds: float | None) -> str:
    return "" if seconds is None else f"{seconds:.3g}"


def _parse_arguments(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("--out", type=Path, help="output file for the Markdown table")
    parser.add_argument("--device", default="cuda", help="device under test; `cpu` runs a GPU's code paths on the CPU")
    parser.add_argument("--minutes", type=float, default=7.5, help="timeout for all rows together")
    parser.add_argument(
        "--share",
        dest="page_fraction",
        type=float,
        default=0.125,
        metavar="FRACTION",
        help="fraction of the papers' page counts to run; with 1, no duration is extrapolated",
    )
    parser.add_argument("--count", type=int, default=8, help="number of pages for each stage")
    parser.add_argument("--size", type=int, nargs=2, default=(1200, 1700), metavar=("WIDTH", "HEIGHT"))
    parser.add_argument("--only", nargs="+", metavar="WORD", help="run only the rows whose names contain any WORD")
    return parser.parse_args(arguments)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the selected rows, and print each as Markdown when it ends.

    Args:
        arguments: Command-line arguments. Defaults to those of the process.

    Returns:
        The exit status: 1 if any row failed, and otherwise 0.

    Raises:
        MdatingError: If `--device` is unavailable, or `--out` cannot be written.
    """
    options = _parse_arguments(arguments)
    deadline = time.monotonic() + 60 * options.minutes
    device = resolve_device(options.device)
    width, height = options.size
    caption = (
        f"{describe_device(device)} against {describe_device(torch.device('cpu'))}; torch {torch.__version__}. "
        f"Generated pages of {width} × {height} pixels, {options.count} for each stage."
    )
    lines = [caption, "", _TABLE_HEADER]
    print("\n".join(lines))
    has_failure = False
    with tempfile.TemporaryDirectory() as directory:
        page_paths = _write_pages(Path(directory), page_fraction=options.page_fraction, size=(width, height))
        tasks = list(list_tasks(page_paths, stage_page_count=options.count, page_fraction=options.page_fraction))
        if options.only:
            tasks = [task for task in tasks if any(word in task.name for word in options.only)]
        for row_name, result in run_tasks(tasks, device, deadline=deadline):
            has_failure |= result.has_failed
            lines.append(_format_row(row_name, result))
            print(lines[-1], flush=True)
            if options.out:
                write_text(options.out, "\n".join(lines) + "\n")
    return int(has_failure)


if __name__ == "__main__":
    with exit_on_user_error():
        raise SystemExit(main())
