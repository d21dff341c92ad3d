"""The result types of prediction: the date of a page or region, its distribution, and the nearest training pages.

Two year numberings occur. A *calendar year* is CE, or negative for BCE, and is never 0. An *astronomical year* counts
1 BCE as 0, so that differences between years are durations.
"""

from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np

from mdating.corpus.calendars import DateRange, to_astronomical_year, to_hijri_year, to_historical_year
from mdating.inference.date_distribution import DateDistribution
from mdating.inference.distribution_shape import contradicts_bounds, find_two_peaks
from mdating.inference.remarks import Remark, RemarkKind
from mdating.io.redaction import RedactedFieldsMixin

__all__ = [
    "DateDistribution",
    "Dating",
    "ReferencePage",
    "Status",
    "merge_edges",
    "stack_cdfs",
    "stack_interval_widths",
    "stack_years",
    "to_astronomical_years",
]

#: The outcome for one page. `Dating.status` describes the values.
Status = Literal["ok", "unfamiliar", "no_text", "unreadable"]


@dataclass(frozen=True)
class ReferencePage(RedactedFieldsMixin):
    """A dated page that a model was trained on.

    Attributes:
        manuscript: The name of its manuscript in the training corpus, or else its `file`.
        file: Its path relative to the root of the training corpus, or its URL without credentials.
        page: Its page number within `file`, from 1.
        not_before: The first calendar year of its catalogue date.
        not_after: The last calendar year of its catalogue date.
        pixel_hash: A hash of its decoded pixels, which identifies the image. Empty if the model file has none.
        shelfmark: The manuscript's shelfmark. Empty if the catalogue has none, as are `holder` and `link`.
        holder: The library or archive that holds the manuscript.
        link: The URL of the manuscript's record or images.
    """

    manuscript: str
    file: str
    page: int
    not_before: int
    not_after: int
    _: KW_ONLY
    pixel_hash: str = field(default="", repr=False)
    shelfmark: str = ""
    holder: str = ""
    link: str = ""

    @property
    def citation(self) -> str:
        """The holder, if known, and the shelfmark, or else the manuscript's name."""
        identifier = self.shelfmark or self.manuscript
        return ", ".join(part for part in (self.holder, identifier) if part)


@dataclass(frozen=True)
class Dating:
    """The predicted date of a page, a region of a page, a unit or a volume.

    Years are calendar years: CE, or negative for BCE. They are None if `status` is `no_text` or `unreadable`.
    Equality ignores `distribution` and `writer_embedding`.

    Attributes:
        file: The name of the input. For a pooled date, the name of the volume.
        page: The page number within `file`, from 1. None for a pooled date.
        status: `ok` if the page was dated. `unfamiliar` if it was dated, but is print, is in another script, is
            unlike the training pages or has two hands of different dates, so that the date is unreliable. `no_text`
            if it has no writing. `unreadable` if it could not be decoded.
        year: The median of `distribution`. For a classifier of periods, the midpoint of its best period. For a page
            with `parts`, the year of the larger part. None for a composite volume, which has no single year.
        earliest: The first year of the 80% interval, which always contains `year`.
        latest: The last year of the 80% interval.
        note: The texts of `remarks`, joined by semicolons. It is derived, and is not a constructor argument.
        remarks: The reason for the status, and other qualifications of the date, in structured form.
        distribution: The calibrated distribution of the date, or None if there is no date.
        nearest: The most similar training page of each of up to four manuscripts, the most similar first.
        rotation: The clockwise angle by which the image is rotated from upright: 0, 90, 180 or 270 degrees. None for
            a pooled date, or if there is no date.
        mirrored: Whether the image is a mirror image. None where `rotation` is.
        region: The region's ID in an ALTO or PAGE file, or else its `box` as `X,Y,W,H`. Empty for a whole page.
        box: The region's left, top, width and height in pixels of the image. None for a whole page.
        writer_embedding: A float32 vector that describes the handwriting, by which volumes are divided into units.
            The squared distance between two pages of one manuscript is 1 on average. Vectors of different models
            are not comparable. None where `rotation` is.
        bounds: The first and last year to which the date was truncated. Each is None if no such bound was applied.
        parts: For a page with two hands of different dates, the date of each. Their `region` is `left` and `right`, or
            `top` and `bottom`, on the upright page. The page's own interval spans both. Otherwise empty.
    """

    file: str
    page: int | None
    status: Status
    year: int | None = None
    earliest: int | None = None
    latest: int | None = None
    _: KW_ONLY
    note: str = field(init=False, compare=False)
    remarks: tuple[Remark, ...] = field(default=(), repr=False)
    distribution: DateDistribution | None = field(default=None, repr=False, compare=False)
    nearest: tuple[ReferencePage, ...] = field(default=(), repr=False)
    rotation: int | None = None
    mirrored: bool | None = None
    region: str = ""
    box: tuple[int, int, int, int] | None = None
    writer_embedding: np.ndarray | None = field(default=None, repr=False, compare=False)
    bounds: tuple[int | None, int | None] = field(default=(None, None), repr=False)
    parts: tuple[Dating, ...] = field(default=(), repr=False)

    def __post_init__(self) -> None:
        # `note` is a field and not a property, so that `repr` and `dataclasses.asdict` include it.
        note = "; ".join(remark.text for remark in self.remarks if remark.text)
        object.__setattr__(self, "note", note)

    @property
    def box_area(self) -> int:
        """The area of `box` in pixels, or 0 for a whole page."""
        if self.box is None:
            return 0
        _, _, width, height = self.box
        return width * height

    @property
    def is_training_page(self) -> bool:
        """Whether the model was trained on an identical image, so that the date is not a held-out prediction."""
        return self.has_remark(RemarkKind.TRAINING_PAGE)

    def excludes_year(self, year: int | None) -> bool:
        """Test whether a year is outside the 80% interval.

        Args:
            year: A calendar year, or None.

        Returns:
            Whether there are both a year and an interval, and the year is outside the interval.
        """
        if year is None or self.earliest is None or self.latest is None:
            return False
        return not self.earliest <= year <= self.latest

    def has_remark(self, kind: RemarkKind) -> bool:
        """Test whether the date has a remark of a kind.

        Args:
            kind: The subject of the remark.

        Returns:
            Whether `remarks` has one.
        """
        return any(remark.kind == kind for remark in self.remarks)

    def with_distribution(self, distribution: DateDistribution, *, year: int | None = None) -> Self:
        """Return a copy whose year and interval come from `distribution`.

        Args:
            distribution: The distribution of the date.
            year: A classifier's point estimate, to use instead of the median. The interval is extended to contain it.

        Returns:
            A copy with new `year`, `earliest`, `latest` and `distribution`. If its status is `ok` and the distribution
            has two peaks, a remark names them.
        """
        earliest, latest = distribution.compute_interval()
        if year is None:
            year = distribution.quantile(0.5)
        dating = replace(
            self.without_remarks(RemarkKind.TWO_PEAKS),
            year=year,
            earliest=min(earliest, year),
            latest=max(latest, year),
            distribution=distribution,
        )
        peaks = find_two_peaks(distribution.edges, distribution.probabilities)
        if peaks is None or self.status != "ok":
            return dating
        peak_names = [_format_year(to_historical_year(peak)) for peak in peaks]
        return dating.with_remark(Remark(RemarkKind.TWO_PEAKS, " and ".join(peak_names)))

    def with_mixture(self, datings: Sequence[Dating], *, year: int | None) -> Self:
        """Return a copy that stands for several different dates.

        Args:
            datings: One or more results that all have a date.
            year: The year of the copy.

        Returns:
            A copy whose distribution is the mean of theirs, and whose interval spans all their intervals.
        """
        edges = merge_edges(datings)
        mixture = DateDistribution(edges, np.diff(stack_cdfs(datings, edges).mean(0)))
        return replace(
            self.without_remarks(RemarkKind.TWO_PEAKS),
            year=year,
            earliest=min(dating.earliest for dating in datings if dating.earliest is not None),
            latest=max(dating.latest for dating in datings if dating.latest is not None),
            distribution=mixture,
        )

    def with_parts(self, parts: Sequence[Dating]) -> Self:
        """Return the result for a page whose parts have different dates.

        Args:
            parts: The date of each part, with its `box`, and its position on the page as `region`.

        Returns:
            An `unfamiliar` copy whose interval spans those of `parts`, with a remark that gives each date.
        """
        descriptions = [
            f"the {part.region} part {_format_year(part.year)} (80% interval {_format_interval(part)})"
            for part in parts
        ]
        # These remarks were derived from the features of the whole page, which mix the hands.
        dating = self.without_remarks(
            RemarkKind.TWO_HANDS, RemarkKind.NOVEL_WRITING, RemarkKind.MAY_BE_EARLIER, RemarkKind.MAY_BE_LATER
        )
        dating = dating.with_refusal(Remark(RemarkKind.TWO_HANDS, ", and ".join(descriptions)))
        largest_part = max(parts, key=lambda part: part.box_area)
        return replace(dating.with_mixture(parts, year=largest_part.year), parts=tuple(parts))

    def with_refusal(self, reason: Remark) -> Self:
        """Return a copy with the status `unfamiliar`.

        Args:
            reason: The reason why the date is unreliable. It precedes the existing remarks.

        Returns:
            A copy that keeps its remarks, except the one that names two peaks, since those are unreliable too.
        """
        remarks = self.without_remarks(RemarkKind.TWO_PEAKS).remarks
        return replace(self, status="unfamiliar", remarks=(reason, *remarks))

    def with_remark(self, remark: Remark) -> Self:
        """Return a copy with one more remark.

        Args:
            remark: The remark to append. One with an empty text, or that the date already has, is ignored.

        Returns:
            A copy with the extended `remarks` and `note`.
        """
        if not remark.text or remark in self.remarks:
            return self
        return replace(self, remarks=(*self.remarks, remark))

    def without_remarks(self, *kinds: RemarkKind) -> Self:
        """Return a copy without the remarks of some kinds.

        Args:
            *kinds: The kinds to remove.

        Returns:
            A copy with the remaining `remarks`, and their `note`.
        """
        return replace(self, remarks=tuple(remark for remark in self.remarks if remark.kind not in kinds))

    def truncate_to_bounds(self, earliest: int | None, latest: int | None) -> Self:
        """Condition the date on known bounds.

        A classifier's point estimate is retained if it is inside the bounds. An `ok` date gets a remark of the kind
        `OUTSIDE_BOUNDS` if the bounds miss both its 80% interval and its 95% highest density region.

        Args:
            earliest: The first calendar year that is possible, or None for no lower bound.
            latest: The last calendar year that is possible, or None for no upper bound.

        Returns:
            The conditioned date, or this one if it has no distribution or there are no bounds.

        Raises:
            MdatingError: If a bound is 0, `earliest` is after `latest`, or the bounds exclude every year of the model.
        """
        if self.distribution is None or (earliest is None and latest is None):
            return self
        if self.parts:
            dating = self.with_parts([part.truncate_to_bounds(earliest, latest) for part in self.parts])
            if any(part.has_remark(RemarkKind.OUTSIDE_BOUNDS) for part in dating.parts):
                dating = dating.with_remark(Remark(RemarkKind.OUTSIDE_BOUNDS))
        else:
            truncated = self.distribution.truncate_to_bounds(earliest, latest)
            dating = self._update_remarks_for_bounds(self.distribution, truncated)
            dating = dating._with_truncated_distribution(self.distribution, truncated)
        return replace(dating, bounds=(earliest, latest))

    def to_row(self, *, hijri: bool = False) -> dict[str, Any]:
        """Convert the date to a row of the table that `mdating predict` writes.

        Args:
            hijri: Whether to add `year_ah`, `earliest_ah` and `latest_ah`, which are None before the Hijra.

        Returns:
            JSON values by column name, in the order of the columns.
        """
        years = {"year": self.year, "earliest": self.earliest, "latest": self.latest}
        hijri_years = {}
        if hijri:
            for column, year in years.items():
                hijri_years[f"{column}_ah"] = None if year is None else to_hijri_year(year)
        return {
            "file": self.file,
            "page": self.page,
            **years,
            "status": self.status,
            **hijri_years,
            "note": self.note,
            "rotation": self.rotation,
            "mirrored": self.mirrored,
            "region": self.region,
        }

    def _update_remarks_for_bounds(self, distribution: DateDistribution, truncated: DateDistribution) -> Self:
        """Drop the remarks on years that `truncated` excludes, and add one if its bounds contradict the date."""
        lower_edge = truncated.edges[0]
        upper_edge = truncated.edges[-1]
        first_year, last_year = to_astronomical_years([self.earliest, self.latest])
        dating = self
        if lower_edge > first_year:
            dating = dating.without_remarks(RemarkKind.MAY_BE_EARLIER)
        if upper_edge < last_year:
            dating = dating.without_remarks(RemarkKind.MAY_BE_LATER)

        overlaps_interval = lower_edge < last_year and upper_edge > first_year
        if self.status != "ok" or overlaps_interval:
            return dating
        if contradicts_bounds(
            distribution.edges, distribution.probabilities, lower_edge=lower_edge, upper_edge=upper_edge
        ):
            return dating.with_remark(Remark(RemarkKind.OUTSIDE_BOUNDS))
        return dating

    def _with_truncated_distribution(self, distribution: DateDistribution, truncated: DateDistribution) -> Self:
        """Replace `distribution` with `truncated`. Keep a classifier's year if it is still possible."""
        if self.year is None:
            return replace(self.with_distribution(truncated), year=None)
        is_classifier_year = self.year != distribution.quantile(0.5)
        is_in_bounds = truncated.edges[0] < to_astronomical_year(self.year) < truncated.edges[-1]
        return self.with_distribution(truncated, year=self.year if is_classifier_year and is_in_bounds else None)


def stack_years(datings: Sequence[Dating]) -> np.ndarray:
    """Collect the point estimates of dated pages.

    Args:
        datings: `N` results that all have a date.

    Returns:
        Astronomical years, int64 of shape `(N,)`.
    """
    return to_astronomical_years([dating.year for dating in datings])


def stack_interval_widths(datings: Sequence[Dating]) -> np.ndarray:
    """Collect the widths of the 80% intervals of dated pages.

    Args:
        datings: `N` results that all have a date.

    Returns:
        Widths in years, with both ends included, int64 of shape `(N,)`.
    """
    first_years = to_astronomical_years([dating.earliest for dating in datings])
    last_years = to_astronomical_years([dating.latest for dating in datings])
    return last_years - first_years + 1


def merge_edges(datings: Sequence[Dating]) -> np.ndarray:
    """Compute the union of the bin edges of several distributions.

    Args:
        datings: Results that all have a date.

    Returns:
        Ascending astronomical years, float64 of shape `(E,)`.
    """
    return np.unique(np.concatenate([dating.distribution.edges for dating in datings if dating.distribution]))


def stack_cdfs(datings: Sequence[Dating], edges: np.ndarray) -> np.ndarray:
    """Evaluate the cumulative distributions of dated pages.

    Args:
        datings: `N` results that all have a date.
        edges: Astronomical years of shape `(E,)`.

    Returns:
        Probabilities, float64 of shape `(N, E)`.
    """
    return np.stack([dating.distribution.compute_cdf(edges) for dating in datings if dating.distribution])


def to_astronomical_years(calendar_years: Iterable[int | None]) -> np.ndarray:
    """Convert calendar years, such as the optional years of a `Dating`.

    Args:
        calendar_years: Years CE, or negative for BCE. None is skipped.

    Returns:
        Astronomical years, int64 of shape `(N,)`.
    """
    return np.array([to_astronomical_year(year) for year in calendar_years if year is not None])


def _format_year(year: int | None) -> str:
    return "" if year is None else f"c. {DateRange(year, year)}"


def _format_interval(dating: Dating) -> str:
    if dating.earliest is None or dating.latest is None:
        return ""
    return str(DateRange(dating.earliest, dating.latest))
