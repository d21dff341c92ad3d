"""The ranking of a sweep's jobs. It orders by validation error, because selecting by test error would bias it."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean
from typing import Any

from mdating.evaluation.run_files import RANKING_FILE_NAME, SEED_SUMMARY_FILE_NAME
from mdating.evaluation.sample_statistics import compute_sample_std
from mdating.io.atomic_write import write_csv
from mdating.report.console import make_console, make_plain_text, print_tables
from mdating.report.formatting import METRIC_HEADERS
from mdating.report.runs.export import write_latex_table
from mdating.report.runs.labels import find_best_values, format_score, get_metric_label
from mdating.report.table import NumberCell, Table

_RANKING_LATEX_NAME = "ranking.tex"
#: The files that `write_ranking` may write.
RANKING_FILE_NAMES = (RANKING_FILE_NAME, SEED_SUMMARY_FILE_NAME, _RANKING_LATEX_NAME)

_SCORE_NAMES = ("validation", *METRIC_HEADERS)
_CAPTION = "All but the validation error are test scores."
_SEED_OVERRIDE = re.compile(r"\+*(\w+\.)*seed=")

#: One row of a CSV file, by column.
type _Row = dict[str, Any]


@dataclass
class JobOutcome:
    """The result of one job of a sweep.

    Attributes:
        name: The job's subdirectory in the sweep directory.
        overrides: Its command-line overrides.
        error: The cause of its failure, or an empty string.
        metrics: The content of its `metrics.json`, if it wrote one.
    """

    name: str
    overrides: list[str]
    error: str = ""
    metrics: dict[str, Any] = field(default_factory=dict)

    def get_swept_overrides(self, outcomes: Sequence[JobOutcome]) -> list[str]:
        """Select the overrides that distinguish this job.

        Args:
            outcomes: All jobs of the sweep.

        Returns:
            The overrides of this job that at least one other job does not have.
        """
        return [
            override for override in self.overrides if any(override not in outcome.overrides for outcome in outcomes)
        ]


def write_ranking(outcomes: Sequence[JobOutcome], sweep_directory: Path) -> None:
    """Write and print the jobs that trained a dating model, best validation score first.

    If a seed is swept, the printed and the LaTeX table merge the jobs that differ only in their seeds.

    Args:
        outcomes: All jobs of the sweep.
        sweep_directory: The directory for `RANKING_FILE_NAMES`. Nothing is written if no job has a score.

    Raises:
        MdatingError: If a file cannot be written.
    """
    rows = []
    rows_by_settings = defaultdict(list)
    is_seed_swept = False
    for outcome in outcomes:
        swept_overrides = outcome.get_swept_overrides(outcomes)
        non_seed_overrides = [override for override in swept_overrides if not _SEED_OVERRIDE.match(override)]
        is_seed_swept |= non_seed_overrides != swept_overrides
        if "validation" in outcome.metrics:
            row = _make_job_row(outcome, swept_overrides)
            rows.append(row)
            rows_by_settings[" ".join(non_seed_overrides)].append(row)
    if not rows:
        return

    rows.sort(key=lambda row: _get_rank_key(row["validation"]))
    write_csv(sweep_directory / RANKING_FILE_NAME, list(rows[0]), rows)
    if is_seed_swept:
        summary_rows = [_summarize_seeds(settings, seed_rows) for settings, seed_rows in rows_by_settings.items()]
        summary_rows.sort(key=lambda row: _get_rank_key(row["validation_mean"]))
        write_csv(sweep_directory / SEED_SUMMARY_FILE_NAME, list(summary_rows[0]), summary_rows)
        title = "Mean ± sample standard deviation over seeds, best validation error first"
        table = _make_table(title, summary_rows, key_columns=["jobs", "settings", "seeds"], score_suffix="_mean")
    else:
        table = _make_table("Jobs, best validation error first", rows, key_columns=["job", "settings", "tested"])
    table = replace(table, notes=_collect_notes([outcome for outcome in outcomes if outcome.metrics]))

    data_label = ", ".join(dict.fromkeys(row["data"] for row in rows))
    write_latex_table(sweep_directory / _RANKING_LATEX_NAME, table, data_label=data_label)
    console = make_console()
    print_tables(console, [table])
    console.print(make_plain_text(f"Data: {data_label}. {table.caption} See {sweep_directory / RANKING_FILE_NAME}"))


def _get_rank_key(validation_error: float | None) -> float:
    """Rank a job without a validation score last."""
    return math.inf if validation_error is None else validation_error


def _make_job_row(outcome: JobOutcome, swept_overrides: Sequence[str]) -> _Row:
    metrics = outcome.metrics
    return {
        "job": outcome.name,
        "settings": " ".join(swept_overrides),
        "validation": metrics["validation"]["score"],
        "data": metrics["data"],
        **{metric_name: metrics[metric_name] for metric_name in METRIC_HEADERS},
        "tested": metrics.get("tested", ""),
        "notes": " ".join(metrics.get("notes", ())),
    }


def _summarize_seeds(settings: str, seed_rows: Sequence[_Row]) -> _Row:
    """Compute the mean and the sample standard deviation of each score, over jobs that differ only in their seeds."""
    summary_row = {
        "jobs": " ".join(row["job"] for row in seed_rows),
        "settings": settings,
        "seeds": len(seed_rows),
        "data": seed_rows[0]["data"],
    }
    for score_name in _SCORE_NAMES:
        scores = [row[score_name] for row in seed_rows if row[score_name] is not None]
        summary_row[f"{score_name}_mean"] = fmean(scores) if scores else None
        summary_row[f"{score_name}_sd"] = compute_sample_std(scores)
    summary_row["notes"] = " ".join(dict.fromkeys(row["notes"] for row in seed_rows))
    return summary_row


def _make_table(title: str, rows: Sequence[_Row], *, key_columns: Sequence[str], score_suffix: str = "") -> Table:
    """Tabulate the `key_columns` of CSV rows, and the scores in the columns that end in `score_suffix`."""
    columns = [[row[key] for row in rows] for key in key_columns]
    for score_name in _SCORE_NAMES:
        means = [row[score_name + score_suffix] for row in rows]
        cells = []
        for row, mean, is_best in zip(rows, means, find_best_values(score_name, means), strict=True):
            cells.append(NumberCell(format_score(score_name, mean, std=row.get(f"{score_name}_sd")), is_best=is_best))
        columns.append(cells)
    headers = [*map(str.capitalize, key_columns), *map(get_metric_label, _SCORE_NAMES)]
    return Table(title, headers, list(zip(*columns, strict=True)), caption=_CAPTION)


def _collect_notes(outcomes: Sequence[JobOutcome]) -> list[str]:
    """Collect each caveat of the jobs once, with the jobs that it applies to unless those are all."""
    job_names_by_note = defaultdict(list)
    for outcome in outcomes:
        for note in outcome.metrics.get("notes", ()):
            job_names_by_note[note].append(outcome.name)
    notes = []
    for note, job_names in job_names_by_note.items():
        notes.append(note if len(job_names) == len(outcomes) else f"Job {', '.join(job_names)}: {note}")
    return notes
