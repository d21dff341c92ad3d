"""Pooling of page dates into one date for a volume, and one for each of its units."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mdating.corpus.calendars import to_astronomical_year, to_historical_year
from mdating.inference.remarks import Remark, RemarkKind
from mdating.inference.results import DateDistribution, Dating, Status, merge_edges, stack_cdfs, stack_years
from mdating.inference.volumes.segmentation import find_unit_ranges, group_dated_pages

# This multiple of the median absolute deviation of the pages' years is added to the width of the pooled interval, in
# quadrature. It was tuned for 80% coverage on Latin manuscripts.
_YEAR_DEVIATION_FACTOR = 6.0


@dataclass(frozen=True, kw_only=True)
class VolumeUnit:
    """A codicological unit: a range of a volume's pages that have one writer and one date.

    Attributes:
        number: Its position in the volume, from 1.
        extent: Its first and last page as text: page numbers within one file, such as `3 to 8`, or else file names.
        date: Its pooled date, whose `file` is the name of the volume.
        pages: The results of its pages or regions, including undated pages between dated ones.
        page_indices: For each of `pages`, its index in `Volume.pages`. Ascending, and consecutive unless a page was
            given to `mdating predict` twice.
        disagreeing_indices: The indices in `Volume.pages` of the pages whose interval excludes the unit's year.
        used_page_count: The number of pages on which `date` is based.
    """

    number: int
    extent: str
    date: Dating
    pages: Sequence[Dating]
    page_indices: tuple[int, ...]
    disagreeing_indices: tuple[int, ...]
    used_page_count: int

    @property
    def disagreeing(self) -> list[Dating]:
        """The pages whose 80% interval excludes the unit's year."""
        page_by_index = dict(zip(self.page_indices, self.pages, strict=True))
        return [page_by_index[index] for index in self.disagreeing_indices]


@dataclass(frozen=True, kw_only=True)
class Volume:
    """The pooled date of a volume, and its division into units.

    Pages are identified by index, because two of them can have the same file name and page number.

    Attributes:
        date: The date of the whole volume, whose `file` is the volume's name. With several units, it has no `year`,
            and its interval spans all of theirs. If no page has a date, its status is `no_text` or `unreadable`.
        pages: The results that were pooled, in their order.
        input_indices: For each of `pages`, its index among all results of the run, which may cover several volumes.
            For `mdating.pool`, these are 0, 1, 2 and so on. An index is None for a page that is pooled, but is left
            out of the output.
        disagreeing_indices: The indices in `pages` of the pages whose interval excludes their unit's year.
        used_page_count: The number of pages on which the units' dates are based.
        units: The units, in order. Undated pages before, between and after the units belong to none.
    """

    date: Dating
    pages: Sequence[Dating]
    input_indices: tuple[int | None, ...]
    disagreeing_indices: tuple[int, ...] = ()
    used_page_count: int = 0
    units: Sequence[VolumeUnit] = ()

    @property
    def disagreeing(self) -> list[Dating]:
        """The pages whose 80% interval excludes their unit's year."""
        return [self.pages[index] for index in self.disagreeing_indices]


def pool_pages(
    datings: Sequence[Dating], *, name: str = "manuscript", input_indices: Sequence[int | None] | None = None
) -> Volume:
    """Segment the pages of a volume into units, and date each unit and the whole.

    Args:
        datings: The results of the volume's pages or regions, in reading order.
        name: The name of the volume.
        input_indices: For each of `datings`, its index in another list of results, or None if it is not in that list.
            By default, 0, 1, 2 and so on.

    Returns:
        The volume with its units. It has no units and no year if none of `datings` has a date.
    """
    input_indices = tuple(range(len(datings)) if input_indices is None else input_indices)
    units = [
        _pool_unit(datings, page_range, number=number, name=name)
        for number, page_range in enumerate(find_unit_ranges(datings), start=1)
    ]
    if not units:
        status: Status = "unreadable" if all(dating.status == "unreadable" for dating in datings) else "no_text"
        date = Dating(name, None, status, remarks=(Remark(RemarkKind.NO_DATED_PAGE),))
        return Volume(date=date, pages=datings, input_indices=input_indices)

    return Volume(
        date=units[0].date if len(units) == 1 else _compute_composite_date(units, name=name),
        pages=datings,
        input_indices=input_indices,
        disagreeing_indices=tuple(index for unit in units for index in unit.disagreeing_indices),
        used_page_count=sum(unit.used_page_count for unit in units),
        units=units,
    )


def compute_pooled_date(datings: Sequence[Dating], *, name: str) -> Dating:
    """Pool pages of one date, by the medians of their years and of their cumulative distributions.

    Medians are robust to one outlying page. Pages by one writer share 90% of their error, so more pages do not
    narrow the interval. It is widened according to the deviation of their years.

    Args:
        datings: One or more results that all have a date.
        name: The `file` of the result.

    Returns:
        The pooled date, with the status of the first page, and the remarks that more than half of the pages have.
    """
    edges = merge_edges(datings)
    median_cdf = np.median(stack_cdfs(datings, edges), 0)
    median_distribution = DateDistribution(edges, np.diff(median_cdf))

    years = stack_years(datings)
    median_year = float(np.median(years))
    year_deviation = np.median(np.abs(years - median_year))
    distribution = _widen_distribution(median_distribution, extra_width=_YEAR_DEVIATION_FACTOR * year_deviation)

    dating = Dating(
        name, None, datings[0].status, remarks=_select_majority_remarks(datings), bounds=_get_common_bounds(datings)
    )
    return dating.with_distribution(distribution, year=to_historical_year(median_year))


def _pool_unit(volume_pages: Sequence[Dating], page_range: range, *, number: int, name: str) -> VolumeUnit:
    pages = volume_pages[page_range.start : page_range.stop]
    representatives = [pages[page.representative_index] for page in group_dated_pages(pages)]
    used_pages = _select_ok_or_all(representatives)
    date = compute_pooled_date(used_pages, name=name)
    return VolumeUnit(
        number=number,
        extent=_format_extent(pages[0], pages[-1]),
        date=date,
        pages=pages,
        page_indices=tuple(page_range),
        disagreeing_indices=tuple(index for index in page_range if volume_pages[index].excludes_year(date.year)),
        used_page_count=len(used_pages),
    )


def _compute_composite_date(units: Sequence[VolumeUnit], *, name: str) -> Dating:
    """Mix the units' distributions with equal weights, so that the interval includes even a short unit."""
    unit_dates = _select_ok_or_all([unit.date for unit in units])
    remark = Remark(RemarkKind.COMPOSITE_VOLUME, str(len(units)))
    volume_date = Dating(name, None, unit_dates[0].status, remarks=(remark,), bounds=_get_common_bounds(unit_dates))
    return volume_date.with_mixture(unit_dates, year=None)


def _get_common_bounds(datings: Sequence[Dating]) -> tuple[int | None, int | None]:
    """Return the known bounds that were applied to all of `datings` alike, or else none."""
    distinct_bounds = {dating.bounds for dating in datings}
    return distinct_bounds.pop() if len(distinct_bounds) == 1 else (None, None)


def _select_ok_or_all(datings: list[Dating]) -> list[Dating]:
    """Select the results with the status `ok`, or all if there are none."""
    return [dating for dating in datings if dating.status == "ok"] or datings


def _format_extent(first_page: Dating, last_page: Dating) -> str:
    if first_page.file != last_page.file:
        return f"{_format_file_and_page(first_page)} to {_format_file_and_page(last_page)}"
    if first_page.page == last_page.page:
        return str(first_page.page)
    return f"{first_page.page} to {last_page.page}"


def _format_file_and_page(dating: Dating) -> str:
    if dating.page is not None and dating.page > 1:
        return f"{dating.file}, page {dating.page}"
    return dating.file


def _select_majority_remarks(datings: Sequence[Dating]) -> tuple[Remark, ...]:
    remark_counts = Counter(remark for dating in datings for remark in dating.remarks)
    return tuple(remark for remark, page_count in remark_counts.items() if 2 * page_count > len(datings))


def _widen_distribution(distribution: DateDistribution, *, extra_width: float) -> DateDistribution:
    """Scale a distribution around its median, so that `extra_width` years add to its 80% interval in quadrature."""
    first_year = to_astronomical_year(distribution.quantile(0.1))
    median_year = to_astronomical_year(distribution.quantile(0.5))
    last_year = to_astronomical_year(distribution.quantile(0.9))
    scale = np.hypot(1, extra_width / (last_year - first_year + 1))
    source_edges = median_year + (distribution.edges - median_year) / scale
    bin_masses = np.diff(distribution.compute_cdf(source_edges))
    return DateDistribution(distribution.edges, bin_masses / bin_masses.sum())
