import pytest
import torch

from mdating.ops.padded_batch import MAX_BUCKET_PIXELS, bucket_by_size


@bucket_by_size
def report_bucket_lengths(pages, labels, *, max_page_count=10):
    if len(pages) > max_page_count:
        raise torch.OutOfMemoryError
    return [(label, len(pages)) for label in labels]


@pytest.fixture(autouse=True)
def meta_bucket_limit(monkeypatch):
    monkeypatch.setitem(MAX_BUCKET_PIXELS, "meta", 2**25)


def make_pages(sizes):
    return [torch.empty(1, 1, *size, device="meta") for size in sizes]


def test_bucket_by_size_groups_similar_sizes_within_pixel_limit():
    pages = make_pages([(4000, 4000), (4000, 4000), (4000, 4000), (70, 70), (60, 70), (128, 65)])

    assert report_bucket_lengths(pages, range(6)) == list(enumerate([2, 2, 1, 2, 1, 2]))


def test_bucket_by_size_halves_bucket_when_out_of_memory():
    pages = make_pages([(9, 9), (9, 10), (9, 11), (9, 12)])

    assert report_bucket_lengths(pages, range(4), max_page_count=2) == [(0, 2), (1, 2), (2, 2), (3, 2)]


def test_bucket_by_size_raises_when_single_page_is_out_of_memory():
    with pytest.raises(torch.OutOfMemoryError):
        report_bucket_lengths(make_pages([(9, 9), (9, 10)]), range(2), max_page_count=0)
