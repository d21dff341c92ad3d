"""The inputs of `mdating compare`: finished runs, and groups of runs that differ only in their seeds."""

import csv
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from mdating.errors import MdatingError
from mdating.evaluation.metrics import ErrorOrigin
from mdating.evaluation.predictions_file import (
    PageKey,
    PredictionRow,
    get_predictions_path,
    read_predictions,
)
from mdating.evaluation.run_files import (
    METRICS_FILE_NAME,
    PREDICTIONS_FILE_NAME,
    RANKING_FILE_NAME,
    SEED_SUMMARY_FILE_NAME,
)
from mdating.inference.model_card import JsonObject, Period

#: Earlier versions scored the pages that a network was trained on, and recorded that only in this note.
_STORED_LEAKAGE_NOTE = "These scores are therefore too good"


class RunGroup(NamedTuple):
    """One method of a comparison.

    Attributes:
        name: The path as the user gave it. For a sweep with several settings, it also has the group's settings.
        run_paths: The directory or predictions file of each seed.
    """

    name: str
    run_paths: list[Path]


@dataclass(frozen=True, kw_only=True)
class FinishedRun:
    """A run's predictions, and what its `metrics.json` says about scoring them.

    Attributes:
        path: The run's directory or predictions file.
        predictions: The row of each test page.
        leaked_pages: The file and page number of each page that the run excluded from testing.
        periods: The run's classes. Empty if they are unknown.
        errors_from: The true year for the run's `mae` and `cs25`.
        is_split_by_page: Whether the run's split can divide manuscripts.
    """

    path: Path
    predictions: dict[PageKey, PredictionRow]
    leaked_pages: frozenset[tuple[str, int]]
    periods: list[Period]
    errors_from: ErrorOrigin
    is_split_by_page: bool


def resolve_run_groups(paths: Sequence[Path]) -> list[RunGroup]:
    """Expand the arguments of `mdating compare`.

    Args:
        paths: Each is a run, several runs separated by commas, or a sweep directory. An existing path is not split.

    Returns:
        One group for each path, or for a sweep one for each combination of settings, in the order of its jobs.

    Raises:
        MdatingError: If a sweep's ranking is invalid, or there are fewer than 2 groups.
    """
    groups = []
    for path in paths:
        if not path.exists():
            run_paths = [Path(part) for part in str(path).split(",") if part]
            groups.append(RunGroup(str(path), run_paths or [path]))
        elif (path / RANKING_FILE_NAME).is_file():
            groups += _read_sweep_groups(path)
        else:
            groups.append(RunGroup(str(path), [path]))
    if len(groups) < 2:
        raise MdatingError(
            f"A comparison requires 2 runs or groups of runs, or a sweep over a setting other than the seed; got only "
            f"{groups[0].name}."
        )
    return groups


def read_run(path: Path) -> FinishedRun:
    """Read a run's predictions, and its `metrics.json` if it has one.

    Args:
        path: A run directory, or a predictions file.

    Returns:
        The run.

    Raises:
        MdatingError: If a file is invalid, or the run scored pages that its network was trained on.
    """
    predictions_path = get_predictions_path(path)
    predictions = read_predictions(predictions_path)
    metrics = _read_run_metrics(predictions_path)
    if any(_STORED_LEAKAGE_NOTE in note for note in metrics.get("notes", ())):
        raise MdatingError(f"{path} has no valid scores: its network was trained on its test pages. Train it again.")
    return FinishedRun(
        path=path,
        predictions=predictions,
        leaked_pages=frozenset((page["file"], page["page"]) for page in metrics.get("learned_pages", ())),
        periods=[(first_year, last_year) for first_year, last_year in metrics.get("periods", ())],
        errors_from=metrics.get("errors_from", "catalogue"),
        is_split_by_page=metrics.get("split") == "page",
    )


def _read_run_metrics(predictions_path: Path) -> JsonObject:
    """Read the `metrics.json` that mdating wrote with a predictions file. The result is empty if there is none."""
    metrics_path = predictions_path.with_name(METRICS_FILE_NAME)
    if predictions_path.name != PREDICTIONS_FILE_NAME or not metrics_path.is_file():
        return {}
    try:
        metrics = json.loads(metrics_path.read_bytes())
    except ValueError as error:
        raise MdatingError(f"{metrics_path} is not valid JSON: {error}.") from error
    is_from_mdating = isinstance(metrics, dict) and "verdict" in metrics
    return metrics if is_from_mdating else {}


def _read_sweep_groups(sweep_directory: Path) -> list[RunGroup]:
    """Group the jobs as the sweep's table does. It lists neither failed jobs nor those of an earlier sweep."""
    table_path = sweep_directory / SEED_SUMMARY_FILE_NAME
    job_column = "jobs"
    if not table_path.is_file():
        table_path = sweep_directory / RANKING_FILE_NAME
        job_column = "job"
    with table_path.open(newline="", encoding="utf-8-sig", errors="replace") as file:
        rows = list(csv.DictReader(file))
    if not rows or not all(row.get(job_column) and "settings" in row for row in rows):
        raise MdatingError(f"{table_path} is not a sweep's table, which has the columns {job_column} and settings.")

    groups = []
    for row in rows:
        name = f"{sweep_directory} ({row['settings']})" if len(rows) > 1 else str(sweep_directory)
        job_names = sorted(row[job_column].split(), key=_get_job_order)
        groups.append(RunGroup(name, [sweep_directory / job_name for job_name in job_names]))
    return sorted(groups, key=lambda group: _get_job_order(group.run_paths[0].name))


def _get_job_order(job_name: str) -> tuple[int, str]:
    """Get a sort key that puts job 2 before job 10."""
    return len(job_name), job_name
