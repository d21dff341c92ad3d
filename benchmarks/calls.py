"""Count the tensor calls of a training run, and the points at which the host would wait for a GPU. No GPU is needed."""

import argparse
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Literal, NamedTuple

import mdating.experiments.job  # noqa: F401 (`simulate_gpu_code_paths` patches only the modules that are imported)
from benchmarks.training_runs import train_in_process
from mdating.corpus.pages import list_pages
from mdating.corpus.synthetic.sample import write_sample
from mdating.report.console import exit_on_user_error, make_console, print_tables
from mdating.report.table import Table
from tests.helpers.tensor_calls import TensorCallLog, count_tensor_calls, simulate_gpu_code_paths

_OVERRIDES_BY_RUN = {"fusion": ["+experiment=kertas_fusion", "compare.enabled=false"], "recommended": []}
_GENERATED_PAGE_COUNT = 6
_HEADERS = ("Run", "Calls", "Kernels", "Synchronizations", "Calls per page", "Synchronizations per page")


class _PhaseLog(NamedTuple):
    """The tensor calls of one phase of one run."""

    run_name: str
    phase: Literal["extraction", "fitting"]
    call_log: TensorCallLog

    @property
    def title(self) -> str:
        return f"{self.run_name}, {self.phase}"


def _count_calls_by_phase(run_name: str, corpus_directory: Path, *, include_fitting: bool) -> Iterator[_PhaseLog]:
    """Count the calls of extraction into an empty cache, and then those of a complete run from that cache."""
    overrides = [*_OVERRIDES_BY_RUN[run_name], f"data.root={corpus_directory}", "device=cpu"]
    with tempfile.TemporaryDirectory() as directory:
        working_directory = Path(directory)
        # A shard of one page, with another cache, loads the networks before the counting starts.
        train_in_process(working_directory / "warm-up", [*overrides, "shard.index=0", "shard.count=1000000"])
        with count_tensor_calls() as call_log:
            train_in_process(working_directory, [*overrides, "shard.index=0"])  # A shard job only extracts.
        yield _PhaseLog(run_name, "extraction", call_log)
        if include_fitting:
            with count_tensor_calls() as call_log:
                train_in_process(working_directory, overrides)
            yield _PhaseLog(run_name, "fitting", call_log)


def _build_totals_table(phase_logs: Sequence[_PhaseLog], *, page_count: int) -> Table:
    rows = []
    for phase_log in phase_logs:
        call_count = len(phase_log.call_log.calls)
        kernel_count = len(phase_log.call_log.kernels)
        synchronization_count = len(phase_log.call_log.synchronizations)
        per_page_cells = ["", ""]
        if phase_log.phase == "extraction":
            per_page_cells = [f"{call_count / page_count:.1f}", f"{synchronization_count / page_count:.1f}"]
        rows.append([phase_log.title, call_count, kernel_count, synchronization_count, *per_page_cells])
    return Table(f"{page_count} pages", _HEADERS, rows)


def _build_call_site_tables(phase_logs: Sequence[_PhaseLog], *, max_site_count: int) -> Iterator[Table]:
    for phase_log in phase_logs:
        sites_by_header = {"Calls": phase_log.call_log.calls, "Synchronizations": phase_log.call_log.synchronizations}
        for header, call_sites in sites_by_header.items():
            rows = Counter(call_sites).most_common(max_site_count)
            if rows:
                yield Table(phase_log.title, ("Site", header), rows)


def _parse_arguments(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.calls", description=__doc__)
    parser.add_argument("--pages", type=Path, help="directory of a small corpus; default: 6 generated pages")
    parser.add_argument("--runs", nargs="+", choices=_OVERRIDES_BY_RUN, default=list(_OVERRIDES_BY_RUN))
    parser.add_argument("--no-fitting", action="store_true", help="omit the fitting phase of the fusion run")
    parser.add_argument("--cpu-routes", action="store_true", help="use the CPU's code paths instead of a GPU's")
    parser.add_argument("--sites", type=int, default=0, metavar="N", help="list the N most frequent call sites")
    return parser.parse_args(arguments)


def main(arguments: Sequence[str] | None = None) -> None:
    """Count the calls of the selected runs, and print the tables.

    Args:
        arguments: Command-line arguments. Defaults to those of the process.
    """
    options = _parse_arguments(arguments)
    phase_logs: list[_PhaseLog] = []
    with ExitStack() as stack:
        corpus_directory = options.pages
        if corpus_directory is None:
            directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            corpus_directory = write_sample(directory, manuscript_count=_GENERATED_PAGE_COUNT, pages_per_manuscript=1)
        page_count = len(list_pages(corpus_directory))
        if not options.cpu_routes:
            stack.enter_context(simulate_gpu_code_paths())
        for run_name in options.runs:
            include_fitting = run_name == "fusion" and not options.no_fitting
            phase_logs.extend(_count_calls_by_phase(run_name, corpus_directory, include_fitting=include_fitting))
    call_site_tables = _build_call_site_tables(phase_logs, max_site_count=options.sites)
    print_tables(make_console(), [*call_site_tables, _build_totals_table(phase_logs, page_count=page_count)])


if __name__ == "__main__":
    with exit_on_user_error():
        main()
