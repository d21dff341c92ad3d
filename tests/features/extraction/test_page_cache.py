from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from mdating.corpus.pages import list_pages
from mdating.corpus.pages.page import MemoryPage
from mdating.features.extraction.cache import FeatureCache
from mdating.features.extraction.page_cache import PageCache, compute_settings_hashes
from mdating.features.extraction.pipeline import FeaturePipeline
from mdating.features.hinges import HingeView
from mdating.features.resnet import ResNet18View
from mdating.features.thumbnail import ThumbnailView
from mdating.ink.augmentation import AugmentationConfig
from mdating.ink.preprocessing import PreprocessingConfig
from mdating.runtime.devices import supports_onednn

CPU = torch.device("cpu")

requires_int8 = pytest.mark.skipif(not supports_onednn(CPU), reason="int8 needs an x86 CPU")


@pytest.fixture
def cache(tmp_path):
    return FeatureCache(tmp_path)


@pytest.fixture
def decoded_files(monkeypatch):
    """The name of each page that is decoded, in order."""
    file_names = []
    original_read = MemoryPage.read

    def record_read(page, *args, **kwargs):
        file_names.append(page.file)
        return original_read(page, *args, **kwargs)

    monkeypatch.setattr(MemoryPage, "read", record_read)
    return file_names


def extract_hinges(pages, preprocessing, cache, **view_settings):
    pipeline = FeaturePipeline(preprocessing, {"hinge": HingeView(**view_settings)}, CPU, cache=cache)
    results = dict(pipeline.extract_features(pages))
    return torch.stack([results[index].features["hinge"] for index in range(len(pages))])


def test_compute_settings_hashes_matches_existing_caches():
    hashes = compute_settings_hashes(
        {"hinge": HingeView()},
        preprocessing=PreprocessingConfig(survey=False),
        augmentation=AugmentationConfig(copies=2),
        device=CPU,
    )

    assert hashes.summary == "59f879e287508c7d177dae879fc96412"
    assert hashes.views == {"hinge": "48963d3dd6a3ebe25e60a64e3359060b"}


def test_extract_features_does_not_decode_cached_pages(pages, preprocessing, cache, decoded_files):
    expected = extract_hinges(pages, preprocessing, cache)
    decoded_files.clear()

    assert torch.equal(extract_hinges(pages, preprocessing, cache), expected)
    assert decoded_files == []


def test_extract_features_finds_cached_pages_by_content(pages, preprocessing, cache, decoded_files):
    images = [page.read().grey for page in pages]
    expected = extract_hinges(list_pages(images), preprocessing, cache)
    renamed_pages = list_pages(images[::-1])
    decoded_files.clear()

    assert torch.equal(extract_hinges(renamed_pages, preprocessing, cache), expected.flip(0))
    assert decoded_files == []


def test_extract_features_recomputes_for_other_view_settings(pages, preprocessing, cache):
    cached_features = extract_hinges(pages[:1], preprocessing, cache)

    assert not torch.equal(extract_hinges(pages[:1], preprocessing, cache, leg=9), cached_features)


def test_extract_features_recomputes_for_other_preprocessing(pages, preprocessing, cache):
    cached_features = extract_hinges(pages[:1], preprocessing, cache)

    assert not torch.equal(extract_hinges(pages[:1], preprocessing.clone(binarizer="otsu"), cache), cached_features)


@requires_int8
def test_extract_features_caches_int8_binarization_separately(pages, cache):
    float_features = extract_hinges(pages[:1], PreprocessingConfig(binarizer="binet"), cache)
    int8_features = extract_hinges(pages[:1], PreprocessingConfig(binarizer="binet", int8=True), cache)

    assert 0 < (float_features - int8_features).abs().sum() < 0.1


@requires_int8
def test_extract_features_reuses_the_cache_if_int8_has_no_effect(pages, preprocessing, cache, decoded_files):
    extract_hinges(pages[:1], preprocessing, cache)
    decoded_files.clear()

    extract_hinges(pages[:1], preprocessing.clone(int8=True), cache)

    assert decoded_files == []


@pytest.mark.network
@pytest.mark.slow
def test_extract_features_shares_cache_between_cpus_with_and_without_bfloat16(
    pages, preprocessing, cache, decoded_files, monkeypatch
):
    pipeline = FeaturePipeline(preprocessing, {"resnet18": ResNet18View(layer=1, tiles=1)}, CPU, cache=cache)

    def count_decodes(*, has_bfloat16):
        monkeypatch.setattr("mdating.features.resnet.supports_bfloat16", lambda _: has_bfloat16)
        decoded_files.clear()
        list(pipeline.extract_features(pages[:1]))
        return len(decoded_files)

    assert count_decodes(has_bfloat16=False) == 1
    assert count_decodes(has_bfloat16=True) == 0


def test_extract_features_adds_a_view_of_the_source_page_without_preprocessing(
    pages, blank_page, preprocessing, cache, monkeypatch
):
    def extract_results(views, cache):
        pipeline = FeaturePipeline(preprocessing, views, CPU, augmentation=AugmentationConfig(copies=2), cache=cache)
        return [result for _, result in pipeline.extract_features([*pages[:2], blank_page])]

    def preprocess_nothing(source_pages, *_, **__):
        assert source_pages == []
        return []

    views = {"hinge": HingeView(), "thumbnail": ThumbnailView()}
    expected_results = extract_results(views, cache=None)
    extract_results({"hinge": HingeView()}, cache)
    monkeypatch.setattr("mdating.features.extraction.pipeline.preprocess_pages", preprocess_nothing)

    # The first run computes the thumbnails, and the second loads them.
    for _ in range(2):
        for result, expected in zip(extract_results(views, cache), expected_results, strict=True):
            assert (result.status, result.letter_count) == (expected.status, expected.letter_count)
            assert result.text_size == expected.text_size
            torch.testing.assert_close(result.features, expected.features, atol=0, rtol=0)


def test_extract_features_recomputes_truncated_entries(pages, preprocessing, cache):
    expected = extract_hinges(pages, preprocessing, cache)
    for index, entry_path in enumerate(cache.directory.rglob("*.npy")):
        entry_path.write_bytes(entry_path.read_bytes()[: 60 * index])

    assert torch.equal(extract_hinges(pages, preprocessing, cache), expected)


def test_extract_features_in_concurrent_jobs_decodes_each_page_once(pages, preprocessing, cache, decoded_files):
    with ThreadPoolExecutor(2) as executor:
        first_job = executor.submit(extract_hinges, pages, preprocessing, cache)
        second_job = executor.submit(extract_hinges, pages, preprocessing, cache)

    assert torch.equal(first_job.result(), second_job.result())
    assert sorted(decoded_files) == [page.file for page in pages]


def test_extract_features_defers_a_page_that_another_job_has_locked(pages, cache):
    pipeline = FeaturePipeline(PreprocessingConfig(), {"hinge": HingeView()}, CPU, cache=cache)
    settings_hashes = compute_settings_hashes(
        pipeline.views, preprocessing=pipeline.preprocessing, augmentation=pipeline.augmentation, device=CPU
    )
    page_cache = PageCache(cache, pages[0], views=pipeline.views, settings_hashes=settings_hashes)
    results = pipeline.extract_features(pages[:2])

    with page_cache.acquire_lock(blocking=False):
        first_index, _ = next(results)
    ((second_index, deferred_result),) = results

    assert (first_index, second_index) == (1, 0)
    assert "hinge" in deferred_result.features
