"""Comparing finished runs page by page, on the test pages that they share."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import torch
from torch import Tensor

from mdating.corpus.calendars import DateRange
from mdating.corpus.groups import compute_group_ids
from mdating.errors import MdatingError
from mdating.evaluation.metrics import (
    ErrorOrigin,
    PageScores,
    compute_dating_scores,
    compute_year_scores,
    stack_predicted_years,
    to_year_ranges,
)
from mdating.evaluation.predictions_file import PageKey
from mdating.evaluation.run_groups import FinishedRun, RunGroup, read_run, resolve_run_groups
from mdating.evaluation.sample_statistics import compute_sample_std
from mdating.evaluation.significance import PairedComparison, compare_paired_scores
from mdating.inference.model_card import JsonObject
from mdating.models.year_grid import YearGrid

COMPARED_METRICS = ("interval_error", "mae", "accuracy", "cs25", "coverage80", "width80")

_DEVICE = torch.device("cpu")


@dataclass(frozen=True, kw_only=True)
class MetricDifference:
    """One metric of one group of runs, against the same metric of the baseline.

    Attributes:
        run_name: The group's name.
        metric_name: One of `COMPARED_METRICS`.
        run_scores: The mean score of each of the group's runs.
        baseline_scores: The mean score of each of the baseline's runs.
        comparison: `score` minus `baseline_score`, with its 95% interval.
    """

    run_name: str
    metric_name: str
    run_scores: list[float]
    baseline_scores: list[float]
    comparison: PairedComparison

    @property
    def score(self) -> float:
        """The mean over the group's runs."""
        return fmean(self.run_scores)

    @property
    def baseline_score(self) -> float:
        """The mean over the baseline's runs."""
        return fmean(self.baseline_scores)


@dataclass(frozen=True, kw_only=True)
class RunComparison:
    """Several runs or groups of runs against one baseline.

    Attributes:
        baseline_name: The name of the baseline's group.
        differences: One item for each group and metric.
        page_count: Number of test pages, which all groups share.
        manuscript_count: Number of independent groups of those pages.
        data_label: The disclaimer for generated pages, or an empty string for real ones.
        notes: Caveats about the scores.
    """

    baseline_name: str
    differences: list[MetricDifference]
    page_count: int
    manuscript_count: int
    data_label: str
    notes: list[str]

    def to_rows(self) -> list[JsonObject]:
        """Convert to the rows that `mdating compare` writes as CSV or JSON.

        Returns:
            One row for each of `differences`. The columns `data` and `notes` are omitted if they are empty.
        """
        rows = []
        for difference in self.differences:
            low, high = difference.comparison.reportable_interval or (None, None)
            row = {
                "run": difference.run_name,
                "baseline": self.baseline_name,
                "measure": difference.metric_name,
                "score": difference.score,
                "baseline_score": difference.baseline_score,
                "difference": difference.comparison.difference,
                "low": low,
                "high": high,
                "pages": self.page_count,
                "manuscripts": self.manuscript_count,
                "seeds": len(difference.run_scores),
                "score_sd": compute_sample_std(difference.run_scores),
                "baseline_seeds": len(difference.baseline_scores),
                "baseline_score_sd": compute_sample_std(difference.baseline_scores),
            }
            if self.data_label:
                row["data"] = self.data_label
            if self.notes:
                row["notes"] = " ".join(self.notes)
            rows.append(row)
        return rows


class _GroupScores(NamedTuple):
    """The scores of a group of runs on the N compared pages.

    Attributes:
        page_means: Each page's mean score over the runs that tested it, float64 `(N,)`, by metric name.
        run_means: Each run's mean score, by metric name.
    """

    page_means: PageScores
    run_means: dict[str, list[float]]


def compare_runs(run_paths: Sequence[Path]) -> RunComparison:
    """Compare each later group of runs with the first, with a paired bootstrap over manuscripts.

    A group's score is the mean over its runs. A page that any run excluded from testing is excluded from all.

    Args:
        run_paths: What `resolve_run_groups` accepts. The first group is the baseline.

    Returns:
        Each later group's metrics minus the baseline's. Coverage and width are omitted for a run without intervals.

    Raises:
        MdatingError: If a file is invalid, the groups differ in their pages or catalogue dates, or fewer than 2
            manuscripts remain.
    """
    run_groups = resolve_run_groups(run_paths)
    stored_runs = {path: read_run(path) for group in run_groups for path in group.run_paths}
    leaked_pages = frozenset[tuple[str, int]]().union(*(run.leaked_pages for run in stored_runs.values()))
    runs = {path: _remove_pages(run, leaked_pages) for path, run in stored_runs.items()}
    runs_by_group = [[runs[path] for path in group.run_paths] for group in run_groups]
    page_weights = _compute_shared_page_weights(run_groups, runs_by_group)
    page_keys = sorted(page_weights)

    all_runs = list(runs.values())
    catalogue_dates = _collect_catalogue_dates(all_runs)
    groups = _compute_groups(all_runs, page_keys)
    manuscript_count = len(groups.unique())
    if manuscript_count < 2:
        raise MdatingError(
            f"A comparison requires at least 2 test manuscripts; {run_groups[0].name} has {manuscript_count}."
        )

    # All runs are scored alike: with the first known periods, and from their medians only if every run was.
    periods = next((run.periods for run in all_runs if run.periods), None)
    year_grid = YearGrid.from_dates(catalogue_dates, period_spec=periods or "auto")
    errors_from: ErrorOrigin = "period" if all(run.errors_from == "period" for run in all_runs) else "catalogue"
    baseline_scores, *other_scores = [
        _score_group(group_runs, page_keys, year_grid, errors_from=errors_from) for group_runs in runs_by_group
    ]

    weights = torch.tensor([float(page_weights[key]) for key in page_keys], dtype=torch.float64, device=_DEVICE)
    differences = []
    for group, scores in zip(run_groups[1:], other_scores, strict=True):
        differences += _compute_differences(group.name, scores, baseline_scores, groups=groups, weights=weights)

    tested_keys = {key for run in stored_runs.values() for key in run.predictions}
    return RunComparison(
        baseline_name=run_groups[0].name,
        differences=differences,
        page_count=len(page_keys),
        manuscript_count=manuscript_count,
        data_label=max(row.data_label for run in all_runs for row in run.predictions.values()),
        notes=_collect_notes(all_runs, removed_count=len(tested_keys) - len(page_keys), errors_from=errors_from),
    )


def _compute_differences(
    run_name: str, scores: _GroupScores, baseline_scores: _GroupScores, *, groups: Tensor, weights: Tensor
) -> list[MetricDifference]:
    """Compare the metrics that both groups of runs have. `groups` and `weights` are those of the pages, `(N,)`."""
    differences = []
    for metric_name in COMPARED_METRICS:
        if metric_name not in scores.run_means or metric_name not in baseline_scores.run_means:
            continue
        comparison = compare_paired_scores(
            scores.page_means[metric_name], baseline_scores.page_means[metric_name], groups, weights=weights
        )
        difference = MetricDifference(
            run_name=run_name,
            metric_name=metric_name,
            run_scores=scores.run_means[metric_name],
            baseline_scores=baseline_scores.run_means[metric_name],
            comparison=comparison,
        )
        differences.append(difference)
    return differences


def _remove_pages(run: FinishedRun, pages: Collection[tuple[str, int]]) -> FinishedRun:
    predictions = {key: row for key, row in run.predictions.items() if (key.file, key.page_number) not in pages}
    if not predictions:
        raise MdatingError(f"No test page of {run.path} is left to score: another run's network was trained on all.")
    return replace(run, predictions=predictions)


def _compute_shared_page_weights(
    run_groups: Sequence[RunGroup], runs_by_group: Sequence[Sequence[FinishedRun]]
) -> dict[PageKey, Fraction]:
    """Compute each page's weight in the mean over a group's runs, and check that it is the same in every group."""
    baseline_name = run_groups[0].name
    baseline_weights = _compute_page_weights(runs_by_group[0])
    for group, runs in zip(run_groups[1:], runs_by_group[1:], strict=True):
        weights = _compute_page_weights(runs)
        unshared_keys = baseline_weights.keys() ^ weights.keys()
        if unshared_keys:
            example = min(unshared_keys)
            example_name = baseline_name if example in baseline_weights else group.name
            raise MdatingError(
                f"{baseline_name} and {group.name} were tested on different pages: {len(unshared_keys)} are in only "
                f"one, such as {example}, in {example_name}. Use one corpus, split and set of seeds; see skipped.csv."
            )
        if weights != baseline_weights:
            raise MdatingError(
                f"{baseline_name} and {group.name} were tested on different hold-outs. Use the same seeds in both."
            )
    return baseline_weights


def _compute_page_weights(runs: Sequence[FinishedRun]) -> dict[PageKey, Fraction]:
    weights: dict[PageKey, Fraction] = defaultdict(Fraction)
    for run in runs:
        for key in run.predictions:
            weights[key] += Fraction(1, len(runs) * len(run.predictions))
    return dict(weights)


def _collect_catalogue_dates(runs: Sequence[FinishedRun]) -> list[DateRange]:
    """List the catalogue date of each page once, and check that the runs agree on it."""
    first_runs: dict[PageKey, FinishedRun] = {}
    for run in runs:
        for key, row in run.predictions.items():
            first_run = first_runs.setdefault(key, run)
            first_dates = first_run.predictions[key].catalogue_dates
            if row.catalogue_dates != first_dates:
                raise MdatingError(
                    f"{first_run.path} and {run.path} have different dates for {key.file}: "
                    f"{first_dates}, and {row.catalogue_dates}."
                )
    return [run.predictions[key].catalogue_dates for key, run in first_runs.items()]


def _compute_groups(runs: Sequence[FinishedRun], page_keys: Sequence[PageKey]) -> Tensor:
    """Compute group IDs `(N,)` that join the regions of an image, and the pages of any run's manuscripts."""
    label_columns = [[f"{key.file}, page {key.page_number}" for key in page_keys]]
    for run in runs:
        manuscripts = {key: row.manuscript for key, row in run.predictions.items()}
        label_columns.append([manuscripts.get(key, "") for key in page_keys])
    return torch.from_numpy(compute_group_ids(*label_columns))


def _score_group(
    runs: Sequence[FinishedRun], page_keys: Sequence[PageKey], year_grid: YearGrid, *, errors_from: ErrorOrigin
) -> _GroupScores:
    """Score each run, in the metrics that all of `runs` have. Each run has the same weight in a page's mean."""
    scores_by_run = [_score_run(run, year_grid, errors_from=errors_from) for run in runs]
    metric_names = [name for name in scores_by_run[0] if all(name in scores for scores in scores_by_run)]
    index_by_key = {key: index for index, key in enumerate(page_keys)}
    page_indices = torch.tensor([index_by_key[key] for run in runs for key in run.predictions], device=_DEVICE)
    row_weights = [1 / len(run.predictions) for run in runs for _ in run.predictions]
    weights = torch.tensor(row_weights, dtype=torch.float64, device=_DEVICE)

    page_means = {}
    run_means = {}
    for name in metric_names:
        run_scores = [scores[name].double() for scores in scores_by_run]
        page_means[name] = page_indices.bincount(torch.cat(run_scores) * weights) / page_indices.bincount(weights)
        run_means[name] = [float(scores.mean()) for scores in run_scores]
    return _GroupScores(page_means, run_means)


def _score_run(run: FinishedRun, year_grid: YearGrid, *, errors_from: ErrorOrigin) -> PageScores:
    """Score the rows of a run, in their order. Intervals are scored only if every row has one."""
    datings = [row.dating for row in run.predictions.values()]
    ranges = to_year_ranges([row.catalogue_dates for row in run.predictions.values()], _DEVICE)
    if all(dating.earliest is not None for dating in datings):
        return compute_dating_scores(datings, ranges, year_grid, errors_from=errors_from)
    return compute_year_scores(stack_predicted_years(datings, _DEVICE), ranges, year_grid, errors_from=errors_from)


def _collect_notes(runs: Sequence[FinishedRun], *, removed_count: int, errors_from: ErrorOrigin) -> list[str]:
    notes = []
    if removed_count:
        notes.append(f"{removed_count} pages are left out of all scores, because one run had seen them in training.")
    page_split_names = [str(run.path) for run in runs if run.is_split_by_page]
    if page_split_names:
        notes.append(f"A split by page flatters the scores of {', '.join(page_split_names)}.")
    if errors_from == "period":
        notes.append("MAE and CS(25) are measured from the median year of each page's period.")
    elif any(run.errors_from == "period" for run in runs):
        notes.append(
            "MAE and CS(25) are measured from the catalogue dates here, also for runs that used period medians."
        )
    return notes
