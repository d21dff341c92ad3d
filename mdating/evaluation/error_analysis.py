"""The pages and manuscripts whose predicted dates are furthest from their catalogue dates."""

from dataclasses import dataclass

from mdating.corpus.calendars import DateRange, compute_gap, to_astronomical_year
from mdating.evaluation.scored_pages import ScoredPages
from mdating.inference.model_card import JsonObject
from mdating.inference.results import Dating

_MAX_LISTED_COUNT = 10


@dataclass(frozen=True)
class DateDiscrepancy:
    """A prediction and the catalogue date that it is scored against.

    Attributes:
        dating: The predicted year and 80% interval.
        catalogue_dates: The date range that the catalogue gives, in historical years.
    """

    dating: Dating
    catalogue_dates: DateRange

    @property
    def interval_error(self) -> int:
        """The distance in years from the predicted year to the catalogue's range; 0 inside the range."""
        year = to_astronomical_year(self.dating.year or 0)
        years_too_early = to_astronomical_year(self.catalogue_dates.not_before) - year
        years_too_late = year - to_astronomical_year(self.catalogue_dates.not_after)
        return max(0, years_too_early, years_too_late)

    def to_dict(self) -> JsonObject:
        """Convert to the form that `metrics.json` stores.

        Returns:
            The catalogue's range, the predicted year and interval, the status, and the interval error.
        """
        return {
            "not_before": self.catalogue_dates.not_before,
            "not_after": self.catalogue_dates.not_after,
            "year": self.dating.year,
            "earliest": self.dating.earliest,
            "latest": self.dating.latest,
            "status": self.dating.status,
            "interval_error": self.interval_error,
        }


@dataclass(frozen=True)
class MisdatedPage:
    """A page whose predicted year is outside its catalogue date range.

    Attributes:
        file: The name of the page's file.
        page_number: The page's number in that file, from 1.
        manuscript: The page's manuscript, if the catalogue names one.
        discrepancy: The prediction and the catalogue date.
    """

    file: str
    page_number: int
    manuscript: str | None
    discrepancy: DateDiscrepancy

    def to_dict(self) -> JsonObject:
        """Convert to an item of `worst_pages` in `metrics.json`.

        Returns:
            The keys `file`, `page` and `manuscript`, and those of the discrepancy.
        """
        return {"file": self.file, "page": self.page_number, "manuscript": self.manuscript} | self.discrepancy.to_dict()


@dataclass(frozen=True)
class ContradictedManuscript:
    """A manuscript whose pooled 80% interval does not overlap its catalogue date.

    Attributes:
        name: The manuscript's name.
        page_count: Number of pages that were pooled.
        discrepancy: The pooled prediction and the catalogue date.
        relative_error: The interval error divided by the width of the 80% interval.
    """

    name: str
    page_count: int
    discrepancy: DateDiscrepancy
    relative_error: float

    def to_dict(self) -> JsonObject:
        """Convert to an item of `contradicted` in `metrics.json`.

        Returns:
            The keys `manuscript`, `pages` and `widths`, and those of the discrepancy.
        """
        return {
            "manuscript": self.name,
            "pages": self.page_count,
            **self.discrepancy.to_dict(),
            "widths": self.relative_error,
        }


def find_worst_pages(scored_pages: ScoredPages) -> list[MisdatedPage]:
    """Find the pages with the largest interval error.

    Args:
        scored_pages: The predictions and their catalogue dates.

    Returns:
        Up to 10 pages with an interval error above 0, largest first.
    """
    misdated_pages = []
    for entry, dating in zip(scored_pages.entries, scored_pages.datings, strict=True):
        discrepancy = DateDiscrepancy(dating, entry.dates)
        if discrepancy.interval_error > 0:
            misdated_pages.append(MisdatedPage(entry.page.file, entry.page.number, entry.manuscript, discrepancy))
    misdated_pages.sort(key=lambda page: page.discrepancy.interval_error, reverse=True)
    return misdated_pages[:_MAX_LISTED_COUNT]


def find_contradicted_manuscripts(scored_pages: ScoredPages) -> list[ContradictedManuscript]:
    """Find the manuscripts whose pooled 80% interval does not overlap their catalogue date.

    Args:
        scored_pages: The predictions and their catalogue dates.

    Returns:
        Up to 10 manuscripts, largest relative error first.
    """
    contradicted_manuscripts = []
    for manuscript in scored_pages.pooled_manuscripts:
        dating = manuscript.dating
        if not dating.earliest or not dating.latest:
            continue
        if compute_gap(DateRange(dating.earliest, dating.latest), manuscript.catalogue_dates) <= 0:
            continue
        discrepancy = DateDiscrepancy(dating, manuscript.catalogue_dates)
        interval_width = to_astronomical_year(dating.latest) - to_astronomical_year(dating.earliest) + 1
        relative_error = discrepancy.interval_error / interval_width
        contradicted_manuscripts.append(
            ContradictedManuscript(manuscript.name, manuscript.page_count, discrepancy, relative_error)
        )
    contradicted_manuscripts.sort(key=lambda manuscript: manuscript.relative_error, reverse=True)
    return contradicted_manuscripts[:_MAX_LISTED_COUNT]
