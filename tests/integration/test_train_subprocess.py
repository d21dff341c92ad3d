"""Sweeps, shards and killed runs of `python -m mdating.train`, each in its own process."""

import re
import shutil
import subprocess
import sys
import time

import pytest

from tests.helpers.cli import read_csv_rows
from tests.helpers.training import run_training

pytestmark = pytest.mark.slow

FAST_OVERRIDES = ("ink.binarizer=otsu", "views=[hinge]")
METRIC_NAMES = ("interval_error", "mae", "accuracy", "cs25", "coverage80", "width80")
TRAIN_COMMAND = (sys.executable, "-m", "mdating.train")


def get_cache_timestamps(cache_directory):
    return {path: path.stat().st_mtime_ns for path in cache_directory.rglob("*.npy")}


def test_run_after_kill_reuses_cache_and_matches_uninterrupted_run(corpus_directory, tmp_path):
    overrides = [f"data.root={corpus_directory}", *FAST_OVERRIDES, "compare.enabled=false"]
    cache_directory = tmp_path / "cache"
    cache_override = f"cache_dir={cache_directory}"
    process = subprocess.Popen([*TRAIN_COMMAND, *overrides, cache_override, f"hydra.run.dir={tmp_path / 'killed'}"])
    while process.poll() is None and len(list(cache_directory.rglob("*.npy"))) < 6:
        time.sleep(0.005)
    process.kill()
    process.wait()
    assert not (tmp_path / "killed/model.safetensors").exists()

    timestamps = get_cache_timestamps(cache_directory)
    resumed_metrics = run_training(tmp_path / "resumed", *overrides, cache_override)
    assert resumed_metrics["results"] == run_training(tmp_path / "uninterrupted", *overrides)["results"]
    unchanged_entries = timestamps.items() & get_cache_timestamps(cache_directory).items()
    assert len(unchanged_entries) >= 2


@pytest.mark.parametrize("launcher", ["basic", "parallel", "submitit_local"])
def test_sweep_ranking_matches_single_run(launcher, corpus_directory, tmp_path):
    overrides = [f"data.root={corpus_directory}", f"cache_dir={tmp_path / 'cache'}"]
    overrides += ["ink.binarizer=otsu", "ink.survey=false", "augmentation.copies=0"]
    sweep_arguments = ["-m", f"hydra/launcher={launcher}", "views=[hinge],[tcc]", f"hydra.sweep.dir={tmp_path}/sweep"]
    stdout = subprocess.check_output([*TRAIN_COMMAND, *sweep_arguments, *overrides], text=True)
    best_row, second_row = read_csv_rows(tmp_path / "sweep/ranking.csv")
    assert "best validation error first" in stdout
    assert float(best_row["validation"]) <= float(second_row["validation"])

    shutil.rmtree(tmp_path / "cache")
    metrics = run_training(tmp_path / "single", *overrides, best_row["settings"], "compare.enabled=false")
    for name in METRIC_NAMES:
        assert float(best_row[name]) == pytest.approx(metrics[name], abs=0.1)


def test_sweep_continues_after_failed_job(corpus_directory, tmp_path):
    arguments = ["-m", "device=cuda:99,cpu", f"hydra.sweep.dir={tmp_path}", f"data.root={corpus_directory}"]
    process = subprocess.run([*TRAIN_COMMAND, *arguments, *FAST_OVERRIDES], capture_output=True, text=True)
    assert process.returncode == 1
    assert re.search(r"job 0 .* failed: Device cuda:99", process.stderr)
    assert [row["job"] for row in read_csv_rows(tmp_path / "ranking.csv")] == ["1"]


def test_shards_cache_all_features_of_later_run(corpus_directory, tmp_path):
    overrides = [f"data.root={corpus_directory}", *FAST_OVERRIDES, f"cache_dir={tmp_path / 'cache'}"]
    shard_arguments = ["-m", "shard.count=3", "shard.index=range(3)", f"hydra.sweep.dir={tmp_path / 'sweep'}"]
    subprocess.run([*TRAIN_COMMAND, *shard_arguments, *overrides], check=True)
    timestamps = get_cache_timestamps(tmp_path / "cache")
    assert run_training(tmp_path / "run", *overrides)["pages"] == 24
    later_timestamps = get_cache_timestamps(tmp_path / "cache")
    assert timestamps.items() <= later_timestamps.items()
    assert len(later_timestamps) == len(timestamps) + 1  # The groups of copies, which need the whole corpus.
