import json
import sys

import pytest
import torch

from benchmarks.__main__ import main, run_stage
from benchmarks.page_sample import PageSample
from benchmarks.stages import images
from benchmarks.stages.comparison import PeerComparison
from mdating.corpus.synthetic.handwriting import generate_page
from mdating.ink.thresholds import otsu


@pytest.fixture(scope="module")
def pages_directory(tmp_path_factory):
    """A colour crop of a page, and a file that cannot be decoded."""
    directory = tmp_path_factory.mktemp("pages")
    generate_page(0.5, 1, 1).crop((100, 100, 360, 340)).convert("RGB").save(directory / "page.png")
    (directory / "corrupt.jpg").write_bytes(b"\xff\xd8\xff")
    return directory


def run_benchmark(pages_directory, output_directory, *stage_names):
    """Return the exit status, and the JSON rows by stage name."""
    json_path = output_directory / "rows.json"
    exit_status = main(["--pages", str(pages_directory), "--json", str(json_path), "--stages", *stage_names])
    return exit_status, {row["stage"]: row for row in json.loads(json_path.read_text())}


@pytest.mark.parametrize(
    "stage_name", ["otsu", "morphing", "gabor", "hog", "contours", "junclets", "files_to_features"]
)
def test_main_reports_ratio_of_agreeing_peer(pages_directory, tmp_path, stage_name):
    exit_status, rows = run_benchmark(pages_directory, tmp_path, stage_name)

    row = rows[stage_name]
    assert row.get("error") is None
    assert exit_status == 0
    assert row["peer"]
    assert row["ratio"] == row["peer_seconds"] / row["seconds"]


def test_main_fails_only_the_stage_that_disagrees(pages_directory, tmp_path, monkeypatch):
    monkeypatch.setattr(images, "otsu", lambda grey: ~otsu(grey))

    exit_status, rows = run_benchmark(pages_directory, tmp_path, "otsu", "hog")

    assert exit_status == 1
    assert "The results disagree" in rows["otsu"]["error"]
    assert rows["otsu"]["ratio"] is None
    assert rows["hog"]["ratio"] > 0


def test_main_fails_only_the_stage_whose_peer_is_missing(pages_directory, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "doxapy", None)

    exit_status, rows = run_benchmark(pages_directory, tmp_path, "sauvola", "hog")

    assert exit_status == 1
    assert "doxapy" in rows["sauvola"]["error"]
    assert rows["hog"]["ratio"] > 0


def test_run_stage_selects_fastest_peer(pages_directory, monkeypatch):
    comparisons = [
        PeerComparison(peer_name=peer_name, workload="", seconds=1, peer_seconds=peer_seconds, agreement="")
        for peer_name, peer_seconds in {"slow": 9, "fast": 3, "medium": 5}.items()
    ]
    monkeypatch.setattr(images, "benchmark_otsu", lambda _sample: comparisons)
    sample = PageSample(corpus_directory=pages_directory, corpus_pages=[], page_count=1, device=torch.device("cpu"))

    comparison = run_stage("otsu", sample).fastest_peer_comparison

    assert comparison.peer_name == "fast"
    assert comparison.speedup == 3
