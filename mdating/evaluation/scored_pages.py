"""Predictions paired with catalogue dates.

A training run scores its held-out pages with `ScoredPages`, and `mdating evaluate` the pages of a whole corpus.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import NamedTuple

from torch import Tensor

from mdating.corpus.calendars import DateRange
from mdating.corpus.labels.entries import CorpusEntry
from mdating.evaluation.metrics import (
    ErrorOrigin,
    PageScores,
    compute_dating_scores,
    stack_predicted_years,
    to_year_ranges,
)
from mdating.inference.model_card import Metrics
from mdating.inference.results import Dating
from mdating.inference.volumes.pooling import compute_pooled_date
from mdating.models.year_grid import YearGrid


class PooledManuscript(NamedTuple):
    """The pages of one manuscript that have the same catalogue date.

    Attributes:
        name: The manuscript's name.
        dating: The prediction that is pooled over the pages.
        catalogue_dates: The pages' catalogue date.
        page_count: Number of pages.
    """

    name: str
    dating: Dating
    catalogue_dates: DateRange
    page_count: int


@dataclass(frozen=True)
class ScoredPages:
    """N pages that a model was not trained on, with their catalogue dates and the model's predictions.

    Attributes:
        entries: The pages and their catalogue dates.
        datings: The prediction for each of `entries`.
        groups: The group ID of each page, int32 or int64 `(N,)`. Dependent pages share an ID.
        year_grid: Defines the periods for `accuracy` and for the breakdown by period.
        errors_from: The true year for `mae`, `cs25` and `bias`.
    """

    entries: Sequence[CorpusEntry]
    datings: Sequence[Dating]
    groups: Tensor
    year_grid: YearGrid
    errors_from: ErrorOrigin = "catalogue"

    @cached_property
    def ranges(self) -> Tensor:
        """The first and last astronomical year of each catalogue date, float `(N, 2)`."""
        return to_year_ranges([entry.dates for entry in self.entries], self.groups.device)

    @cached_property
    def scores(self) -> PageScores:
        """Each page's score `(N,)`, by metric name."""
        return compute_dating_scores(self.datings, self.ranges, self.year_grid, errors_from=self.errors_from)

    @property
    def predicted_years(self) -> Tensor:
        """The predicted astronomical years, float `(N,)`."""
        return stack_predicted_years(self.datings, self.groups.device)

    @cached_property
    def metrics(self) -> Metrics:
        """The mean of each score over all pages."""
        return self.compute_subset_metrics(range(len(self.entries)))

    @cached_property
    def manuscript_names(self) -> list[str]:
        """Each page's manuscript. A page without one counts as a manuscript that is named after the page."""
        return [entry.manuscript or f"{entry.page.file}, page {entry.page.number}" for entry in self.entries]

    @cached_property
    def pooled_manuscripts(self) -> list[PooledManuscript]:
        """The pooled prediction of each manuscript. Parts with different catalogue dates are pooled separately."""
        part_keys = [(name, entry.dates) for name, entry in zip(self.manuscript_names, self.entries, strict=True)]
        manuscripts = []
        for (name, catalogue_dates), page_indices in group_indices_by_label(part_keys).items():
            pooled_dating = compute_pooled_date([self.datings[index] for index in page_indices], name=name)
            manuscripts.append(PooledManuscript(name, pooled_dating, catalogue_dates, len(page_indices)))
        return manuscripts

    def get_column_values(self, column: str) -> list[str]:
        """Get one catalogue column.

        Args:
            column: The column's header, in lower case.

        Returns:
            Each page's value, or an empty string for a page that has none.
        """
        return [entry.columns.get(column, "") for entry in self.entries]

    def compute_subset_metrics(self, page_indices: Sequence[int]) -> Metrics:
        """Average each score over some of the pages.

        Args:
            page_indices: At least one index into `entries`.

        Returns:
            The means.
        """
        means = {}
        for name, values in self._score_lists.items():
            means[name] = fmean(values[index] for index in page_indices)
        return Metrics(**means)

    @cached_property
    def _score_lists(self) -> dict[str, list[float]]:
        """`scores` as lists, which are copied from the device only once."""
        return {name: values.tolist() for name, values in self.scores.items()}


def group_indices_by_label[Label: Hashable](labels: Iterable[Label]) -> dict[Label, list[int]]:
    """Group the indices of equal labels.

    Args:
        labels: One label for each item.

    Returns:
        The indices of each label, in order of first occurrence.
    """
    indices_by_label = defaultdict(list)
    for index, label in enumerate(labels):
        indices_by_label[label].append(index)
    return dict(indices_by_label)


def count_named_manuscripts(entries: Iterable[CorpusEntry]) -> int:
    """Count the distinct manuscripts of some pages.

    Args:
        entries: The pages. Those without a manuscript are not counted.

    Returns:
        The number of manuscripts.
    """
    return len({entry.manuscript for entry in entries if entry.manuscript})
