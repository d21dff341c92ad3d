"""`make_volume_pages` takes one character per page: a letter identifies a writer, and "." is a page without text."""

from dataclasses import replace

import numpy as np
import pytest

from mdating.inference.remarks import Remark, RemarkKind
from mdating.inference.results import Dating
from mdating.inference.volumes.pooling import pool_pages
from tests.helpers.synthetic_datings import EDGES, make_dating, make_volume_pages


def compute_pooled_interval(years):
    date = pool_pages([make_dating(year) for year in years]).date
    return date.earliest, date.latest


@pytest.fixture(scope="module")
def volume_with_outliers():
    datings = [make_dating(year, std=30) for year in (1290, 1300, 1310, 1520)]
    datings += [make_dating(1100, std=30, status="unfamiliar"), Dating("blank.jpg", 1, "no_text")]
    return pool_pages(datings)


def test_pool_pages_takes_median_of_pages_with_status_ok(volume_with_outliers):
    assert volume_with_outliers.date.year == 1305
    assert volume_with_outliers.used_page_count == 4


def test_pool_pages_lists_disagreeing_pages(volume_with_outliers):
    assert volume_with_outliers.disagreeing_indices == (3, 4)
    assert [dating.year for dating in volume_with_outliers.disagreeing] == [1520, 1100]


def test_pool_pages_indexes_unit_pages_by_position_in_volume():
    volume = pool_pages(make_volume_pages("..AAA.CCSC"), input_indices=range(20, 30))
    assert [unit.page_indices for unit in volume.units] == [(2, 3, 4), (6, 7, 8, 9)]
    assert volume.units[1].disagreeing_indices == (8,)
    assert volume.units[1].disagreeing == [volume.pages[8]]
    assert volume.input_indices == tuple(range(20, 30))


@pytest.mark.parametrize(
    ("page_statuses", "expected_status"),
    [(["no_text"], "no_text"), (["unreadable", "no_text"], "no_text"), (["unreadable"], "unreadable")],
)
def test_pool_pages_returns_no_date_without_dated_pages(page_statuses, expected_status):
    date = pool_pages([Dating("page.jpg", 1, status) for status in page_statuses]).date
    assert (date.year, date.status, date.note) == (None, expected_status, "no page could be dated")


@pytest.mark.parametrize(
    ("page_names", "expected"),
    [
        ([("book.pdf", 2)], "2"),
        ([("book.pdf", 2), ("book.pdf", 3)], "2 to 3"),
        ([("1.jpg", 1), ("book.pdf", 3)], "1.jpg to book.pdf, page 3"),
    ],
)
def test_pool_pages_formats_extent_of_unit(page_names, expected):
    datings = [replace(make_dating(1300), file=file, page=page_number) for file, page_number in page_names]
    assert pool_pages(datings).units[0].extent == expected


def test_pool_pages_keeps_remarks_of_majority_of_pages():
    common_remark = Remark.from_message("early; faded")
    datings = [
        make_dating(1300).with_remark(common_remark).with_remark(Remark.from_message("stained")),
        make_dating(1310).with_remark(common_remark),
        make_dating(1320),
    ]
    date = pool_pages(datings).date
    assert (date.remarks, date.note) == ((common_remark,), "early; faded")


def test_pool_pages_represents_page_by_its_largest_region():
    def to_region(dating, size):
        return replace(dating, region=str(size), box=(0, 0, size, size))

    regions = []
    for main_text, gloss in zip(make_volume_pages("AAACCC"), make_volume_pages("SSSSSS"), strict=True):
        regions += [to_region(gloss, 10), to_region(gloss, 20), to_region(main_text, 90)]

    volume = pool_pages(regions)

    assert [unit.extent for unit in volume.units] == ["1 to 3", "4 to 6"]
    assert [unit.date.year for unit in volume.units] == pytest.approx([1200, 1450], abs=25)
    assert [dating.region for dating in volume.disagreeing] == ["10", "20"] * 6


def test_pool_pages_spans_all_units_of_composite_volume():
    volume = pool_pages(make_volume_pages("A" * 30 + "CC"))
    assert [unit.date.year for unit in volume.units] == pytest.approx([1200, 1450], abs=25)
    assert volume.date.year is None
    assert volume.date.truncate_to_bounds(1100, None).year is None
    assert volume.date.earliest < 1200 < 1450 < volume.date.latest
    assert volume.date.remarks == (Remark(RemarkKind.COMPOSITE_VOLUME, "2"),)
    assert volume.date.note == "a composite volume of 2 units, each with its own date"


@pytest.mark.parametrize("years", [[1300], [1300, 1300, 1300], [1300, 1300, 1300, 1700]])
def test_pool_pages_keeps_interval_of_agreeing_majority(years):
    dating = make_dating(1300)
    assert compute_pooled_interval(years) == (dating.earliest, dating.latest)


def test_pool_pages_widens_interval_with_deviation_of_years():
    earliest, latest = compute_pooled_interval([1250, 1300, 1350])
    assert earliest < 1200
    assert latest > 1400


@pytest.mark.parametrize("page_count", [2, pytest.param(8, marks=pytest.mark.slow)])
def test_pool_pages_has_80_percent_coverage_for_correlated_errors(page_count):
    true_year = 1400
    volume_count = 200
    generator = np.random.default_rng(page_count)
    shared_errors = 0.92**0.5 * generator.normal(size=(volume_count, 1))
    independent_errors = 0.08**0.5 * generator.normal(size=(volume_count, page_count))
    exact_dating = make_dating(true_year, std=50)

    covered_count = 0
    for page_errors in 50 * (shared_errors + independent_errors):
        distributions = [replace(exact_dating.distribution, edges=EDGES + round(error)) for error in page_errors]
        date = pool_pages([exact_dating.with_distribution(distribution) for distribution in distributions]).date
        covered_count += date.earliest <= true_year <= date.latest

    assert 0.76 <= covered_count / volume_count <= 0.9
