"""Time each processing stage against its fastest peer, and check that their results agree.

A peer is an implementation of the same stage with another library.
"""

import argparse
import json
import pkgutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

from benchmarks.page_sample import PageSample
from benchmarks.stages.comparison import PeerComparison
from benchmarks.timing import select_clock
from mdating.corpus.pages import list_pages
from mdating.io.atomic_write import write_text
from mdating.report.console import exit_on_user_error, make_console, print_tables, print_to_stderr
from mdating.report.table import Table
from mdating.runtime.devices import describe_device, resolve_device

#: The function of each stage in `benchmarks.stages`, which yields one `PeerComparison` per peer.
#: It is imported when its stage runs, so that a missing peer package fails only the stages that need it.
STAGE_FUNCTIONS = {
    "otsu": "images:benchmark_otsu",
    "sauvola": "images:benchmark_sauvola",
    "morphing": "images:benchmark_morphing",
    "gabor": "images:benchmark_gabor",
    "hog": "images:benchmark_hog",
    "survey": "networks:benchmark_page_analysis_network",
    "binet": "networks:benchmark_binet",
    "binet_int8": "networks:benchmark_binet_int8",
    "script": "networks:benchmark_script_network",
    "resnet18": "networks:benchmark_resnet18",
    "contours": "contours:benchmark_contour_histograms",
    "junclets": "contours:benchmark_junclets",
    "files_to_features": "contours:benchmark_files_to_features",
    "som": "som:benchmark_som",
    "svm_search": "svm:benchmark_one_against_all_search",
    "svm_search_pairs": "svm:benchmark_one_against_one_search",
    "admm": "sparse_coding:benchmark_joint_sparse_coding",
}
_HEADERS = ("Stage", "Workload", "mdating (s)", "Fastest peer", "Peer (s)", "Ratio", "Agreement")


@dataclass(frozen=True, kw_only=True)
class StageResult:
    """The comparisons of one stage, or the error that stopped it.

    Attributes:
        stage_name: A key of `STAGE_FUNCTIONS`.
        comparisons: One comparison per peer. Empty if the stage failed.
        error: The type and message of the exception, or "" if the stage succeeded.
    """

    stage_name: str
    comparisons: Sequence[PeerComparison] = ()
    error: str = ""

    @property
    def fastest_peer_comparison(self) -> PeerComparison:
        """The comparison in which mdating has the smallest speedup."""
        return min(self.comparisons, key=lambda comparison: comparison.speedup)


def run_stage(stage_name: str, sample: PageSample) -> StageResult:
    """Run one stage against all of its peers.

    Args:
        stage_name: A key of `STAGE_FUNCTIONS`.
        sample: The input pages.

    Returns:
        The comparisons, or the error if a peer is missing, raises an exception or disagrees.
    """
    try:
        benchmark_stage = pkgutil.resolve_name(f"benchmarks.stages.{STAGE_FUNCTIONS[stage_name]}")
        comparisons = list(benchmark_stage(sample))
    except Exception as error:  # Each peer library has its own exception types.
        return StageResult(stage_name=stage_name, error=f"{type(error).__name__}: {error}")
    return StageResult(stage_name=stage_name, comparisons=comparisons)


def _to_json_row(result: StageResult, *, device: torch.device, clock_name: str) -> dict[str, object]:
    context = {"stage": result.stage_name, "device": device.type, "hardware": describe_device(device)}
    if result.error:
        return {**context, "peer": None, "ratio": None, "error": result.error, "clock": clock_name}
    comparison = result.fastest_peer_comparison
    return {
        **context,
        "peer": comparison.peer_name,
        "work": comparison.workload,
        "seconds": comparison.seconds,
        "peer_seconds": comparison.peer_seconds,
        "target": comparison.target_speedup,
        "agreement": comparison.agreement,
        "ratio": comparison.speedup,
        "peers": {comparison.peer_name: comparison.speedup for comparison in result.comparisons},
        "clock": clock_name,
    }


def _to_table_row(result: StageResult) -> list[str]:
    if result.error:
        return [result.stage_name, "", "", "", "", "", "failed"]
    comparison = result.fastest_peer_comparison
    return [
        result.stage_name,
        comparison.workload,
        f"{comparison.seconds:.3f}",
        comparison.peer_name,
        f"{comparison.peer_seconds:.3f}",
        f"{comparison.speedup:.2f}",
        comparison.agreement,
    ]


def _parse_arguments(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("--pages", type=Path, required=True, help="directory of a dated corpus")
    parser.add_argument("--json", type=Path, help="output file for the rows")
    parser.add_argument("--stages", nargs="+", choices=STAGE_FUNCTIONS, default=list(STAGE_FUNCTIONS))
    parser.add_argument("--count", type=int, default=16, help="number of pages for the per-page stages")
    parser.add_argument("--cpu-time", action="store_true", help="report CPU time; use with OMP_NUM_THREADS=1")
    parser.add_argument("--device", default="auto", help="device for mdating's stages")
    return parser.parse_args(arguments)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the selected stages and print their table.

    Args:
        arguments: Command-line arguments. Defaults to those of the process.

    Returns:
        The exit status: 1 if any stage failed, and otherwise 0.

    Raises:
        MdatingError: If `--device` is unavailable, or the pages of `--pages` cannot be listed.
    """
    options = _parse_arguments(arguments)
    select_clock(cpu_time=options.cpu_time)
    clock_name = "CPU time" if options.cpu_time else "wall time"
    device = resolve_device(options.device)
    sample = PageSample(
        corpus_directory=options.pages, corpus_pages=list_pages(options.pages), page_count=options.count, device=device
    )
    results = []
    json_rows = []
    for stage_name in options.stages:
        result = run_stage(stage_name, sample)
        results.append(result)
        if result.error:
            print_to_stderr(f"Stage {stage_name} failed. {result.error}")
        if options.json:  # Rewritten after each stage, so that an interrupted run keeps its rows.
            json_rows.append(_to_json_row(result, device=device, clock_name=clock_name))
            write_text(options.json, json.dumps(json_rows, indent=1))
    table_rows = [_to_table_row(result) for result in results]
    print_tables(make_console(), [Table(f"{describe_device(device)}, {clock_name}", _HEADERS, table_rows)])
    return int(any(result.error for result in results))


if __name__ == "__main__":
    with exit_on_user_error():
        raise SystemExit(main())
