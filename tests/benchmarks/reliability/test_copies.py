import pytest

from benchmarks.reliability.copies import COPY_KINDS, measure_false_matches, measure_recall, read_indexed_page
from mdating.corpus.copies.index import SignatureIndex


@pytest.fixture(scope="module")
def pages(benchmark_inputs):
    return [read_indexed_page(entry) for entry in benchmark_inputs.latin_entries]


@pytest.mark.slow
def test_measure_recall_counts_match_with_other_page_as_false(pages):
    index = SignatureIndex({"other": pages[0].signature})

    *recall_rates, false_match_rate = measure_recall(index, pages[:1])

    assert [(rate.event_count, rate.sample_size) for rate in recall_rates] == [(0, 1)] * len(COPY_KINDS)
    assert false_match_rate.event_count > len(COPY_KINDS) / 2


def test_measure_false_matches_ignores_own_entry_and_separates_manuscripts(pages):
    index = SignatureIndex({page.pixel_hash: page.signature for page in pages} | {"copy": pages[0].signature})

    same_manuscript_rate, new_manuscript_rate = measure_false_matches(index, pages)

    assert (same_manuscript_rate.event_count, same_manuscript_rate.sample_size) == (0, 2)
    assert (new_manuscript_rate.event_count, new_manuscript_rate.sample_size) == (1, 2)
