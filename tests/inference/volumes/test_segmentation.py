"""`make_volume_pages` takes one character per page: a letter identifies a writer, and "." is a page without text."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mdating.inference.volumes.segmentation import PageDescriptors, find_unit_ranges, group_dated_pages
from tests.helpers.synthetic_datings import EMBEDDING_BY_WRITER, make_dating, make_volume_pages


def find_unit_page_numbers(datings):
    """Return the first and last page number of each unit."""
    return [(datings[indices[0]].page, datings[indices[-1]].page) for indices in find_unit_ranges(datings)]


@pytest.mark.parametrize(
    ("writers", "expected"),
    [
        ("AAABBBCCC", [(1, 3), (4, 6), (7, 9)]),
        ("..AA.A..CC.", [(3, 6), (9, 10)]),
        ("SAAAAT", [(1, 6)]),
        ("STAAAA", [(1, 6)]),
        ("AASAATAA", [(1, 8)]),
        ("ASABBB", [(1, 3), (4, 6)]),
        ("uu.AAAA.uu", [(1, 10)]),
        ("AAAuuu", [(1, 3), (4, 6)]),
        ("A" * 20 + "BB" + "A" * 20, [(1, 20), (21, 22), (23, 42)]),
        ("ACST", [(1, 4)]),
        (".A.", [(2, 2)]),
        ("..", []),
    ],
)
def test_find_unit_ranges_splits_where_writer_changes(writers, expected):
    assert find_unit_page_numbers(make_volume_pages(writers)) == expected


@given(unit_lengths=st.lists(st.integers(2, 30), min_size=1, max_size=5), seed=st.integers(0, 1000))
def test_find_unit_ranges_recovers_units_of_any_length(unit_lengths, seed):
    writers = "".join(writer * length for writer, length in zip("ABCAS", unit_lengths, strict=False))
    assert [len(indices) for indices in find_unit_ranges(make_volume_pages(writers, seed=seed))] == unit_lengths


def test_find_unit_ranges_does_not_split_long_book_with_drifting_writer():
    page_count = 400
    datings = []
    for dating in make_volume_pages("A" * page_count):
        drift = dating.page / page_count * EMBEDDING_BY_WRITER["B"]
        datings.append(replace(dating, writer_embedding=dating.writer_embedding + drift))
    assert find_unit_ranges(datings) == [range(page_count)]


@pytest.mark.parametrize("embedding", [EMBEDDING_BY_WRITER["A"], None], ids=["one writer", "no embeddings"])
def test_find_unit_ranges_splits_where_only_date_changes(embedding):
    datings = [make_dating(year, writer_embedding=embedding) for year in (1200, 1210, 1190, 1400, 1410)]
    assert find_unit_ranges(datings) == [range(3), range(3, 5)]


def test_group_dated_pages_keeps_whole_pages_with_same_name_apart():
    dated_pages = group_dated_pages([make_dating(1200), make_dating(1400)])
    assert [page.indices for page in dated_pages] == [[0], [1]]


def test_compute_dissimilarities_ignores_embeddings_of_different_lengths():
    datings = [make_dating(1200, writer_embedding=np.ones(length)) for length in (2, 3)]
    assert not PageDescriptors.from_datings(datings).compute_dissimilarities([0, 1], [0, 1]).any()


def test_find_unit_ranges_compares_linear_number_of_page_pairs(monkeypatch):
    compute_dissimilarities = PageDescriptors.compute_dissimilarities
    pair_counts = []

    def count_pairs(descriptors, left_indices, right_indices):
        pair_counts[-1] += len(left_indices) * len(right_indices)
        return compute_dissimilarities(descriptors, left_indices, right_indices)

    monkeypatch.setattr(PageDescriptors, "compute_dissimilarities", count_pairs)
    for page_count in (100, 400):
        pair_counts.append(0)
        find_unit_ranges(make_volume_pages("A" * page_count))

    assert pair_counts[1] < 6 * pair_counts[0]
