import pytest

from mdating.evaluation.error_analysis import find_contradicted_manuscripts, find_worst_pages
from tests.helpers.evaluation_data import PageSpec, make_scored_pages


@pytest.fixture(scope="module")
def scored_pages():
    return make_scored_pages(
        [
            PageSpec("one outlier page", 1300, 1300, std=30),
            PageSpec("one outlier page", 1300, 1310, std=30),
            PageSpec("one outlier page", 1300, 1800, std=30),
            PageSpec("wide interval", 1300, 1600, std=150),
            PageSpec("narrow interval", -50, 50, std=10),
            PageSpec("consistent", 1300, 1320, std=30),
        ]
    )


def test_find_contradicted_manuscripts_ranks_by_relative_error(scored_pages):
    manuscripts = find_contradicted_manuscripts(scored_pages)

    errors = [(manuscript.name, manuscript.discrepancy.interval_error) for manuscript in manuscripts]
    assert errors == [("narrow interval", 99), ("wide interval", 300)]


def test_find_contradicted_manuscripts_ignores_outlier_page(scored_pages):
    names = [manuscript.name for manuscript in find_contradicted_manuscripts(scored_pages)]

    assert "one outlier page" not in names


def test_find_worst_pages_omits_correct_pages(scored_pages):
    pages = find_worst_pages(scored_pages)

    assert all(page.discrepancy.interval_error > 0 for page in pages)


def test_find_worst_pages_ranks_by_interval_error(scored_pages):
    pages = find_worst_pages(scored_pages)

    assert [page.discrepancy.interval_error for page in pages] == [500, 300, 99, 20, 10]
