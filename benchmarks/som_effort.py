"""Measure the quantization error of a self-organizing map by epoch count and batch size."""

import argparse
from collections.abc import Sequence
from pathlib import Path

import torch

from benchmarks.corpus_features import sample_junclets
from benchmarks.page_sample import PageSample
from mdating.corpus.pages import list_pages
from mdating.models.som import compute_quantization_error, train_som
from mdating.report.console import exit_on_user_error, make_console, print_tables
from mdating.report.table import Table

_EPOCH_COUNTS = (5, 20, 100, 500)
_SAMPLES_PER_NODE = (1, 4, 16)  # Batch sizes, as multiples of the node count.
_GRID_SIZE = 25
_PAGE_COUNT = 16


def main(arguments: Sequence[str] | None = None) -> None:
    """Train one map for each epoch count and batch size, and print their held-out errors.

    Args:
        arguments: Command-line arguments. Defaults to those of the process.
    """
    parser = argparse.ArgumentParser("python -m benchmarks.som_effort", description=__doc__)
    parser.add_argument("--pages", type=Path, required=True, help="directory of page images")
    corpus_directory = parser.parse_args(arguments).pages
    sample = PageSample(
        corpus_directory=corpus_directory,
        corpus_pages=list_pages(corpus_directory),
        page_count=_PAGE_COUNT,
        device=torch.device("cpu"),
    )
    descriptors = sample_junclets(sample)
    node_count = _GRID_SIZE**2
    initial_nodes = descriptors.train[:node_count].view(_GRID_SIZE, _GRID_SIZE, -1)
    rows = []
    for epoch_count in _EPOCH_COUNTS:
        row = [str(epoch_count)]
        for samples_per_node in _SAMPLES_PER_NODE:
            nodes = train_som(descriptors.train, initial_nodes, epochs=epoch_count, samples_per_node=samples_per_node)
            row.append(f"{compute_quantization_error(descriptors.held_out, nodes):.4f}")
        rows.append(row)
    headers = ["Epochs", *(f"{samples_per_node} per node" for samples_per_node in _SAMPLES_PER_NODE)]
    title = f"Quantization error of held-out junctions, {node_count} nodes"
    print_tables(make_console(), [Table(title, headers, rows)])


if __name__ == "__main__":
    with exit_on_user_error():
        main()
