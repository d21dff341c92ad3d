import threading
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import pytest
import torch

from mdating.corpus.pages import list_pages
from mdating.features.edge_hinge import EdgeHingeView
from mdating.features.extraction.pipeline import FeaturePipeline
from mdating.features.gabor import GaborView
from mdating.features.hinges import HingeView
from mdating.features.hog import HogView
from mdating.features.resnet import ResNet18View
from mdating.ink.augmentation import AugmentationConfig
from mdating.ink.preprocessing import PreprocessingConfig, preprocess_page, preprocess_pages
from tests.helpers.tensor_calls import count_tensor_calls, simulate_gpu_code_paths

CPU = torch.device("cpu")
HINGE_VIEWS = {"hinge": HingeView()}


class CodePathComparison(NamedTuple):
    cpu_results: list
    gpu_results: list
    gpu_synchronization_count: int


def extract_results(pipeline, pages):
    return [result for _, result in pipeline.extract_features(pages)]


@pytest.fixture(scope="module")
def code_path_comparison(pages, blank_page, preprocessing):
    """The results for three written and two blank pages, one at a time as on a CPU, and batched as on a GPU."""
    views = {
        "gabor": GaborView(tiles=1),
        "hog": HogView(tiles=1),
        "resnet18": ResNet18View(tiles=1),
        "edge_hinge": EdgeHingeView(),
    }
    pipeline = FeaturePipeline(preprocessing.clone(survey=False), views, CPU, augmentation=AugmentationConfig(copies=3))
    (tiny_page,) = list_pages([np.full((5, 5), 200, np.uint8)])
    mixed_pages = [pages[0], pages[1], blank_page, tiny_page, pages[2]]
    cpu_results = extract_results(pipeline, mixed_pages)
    with simulate_gpu_code_paths():
        gpu_results = extract_results(pipeline, mixed_pages)
        # A page without lines also runs the page analysis networks, which synchronize for each of their passes.
        with count_tensor_calls() as call_log:
            extract_results(pipeline, pages[:3])
    return CodePathComparison(cpu_results, gpu_results, len(call_log.synchronizations))


@pytest.mark.network
@pytest.mark.slow
def test_extract_features_in_gpu_batches_matches_the_cpu(code_path_comparison):
    cpu_results, gpu_results, _ = code_path_comparison

    assert [result.status for result in gpu_results] == ["ok", "ok", "no_text", "no_text", "ok"]
    for cpu_result, gpu_result in zip(cpu_results, gpu_results, strict=True):
        assert cpu_result.letter_count == pytest.approx(gpu_result.letter_count)
        torch.testing.assert_close(cpu_result.features, gpu_result.features, rtol=0.02, atol=1e-3)


@pytest.mark.network
@pytest.mark.slow
def test_extract_features_in_gpu_batches_synchronizes_at_most_twice_a_page(code_path_comparison):
    written_page_count = 3

    assert code_path_comparison.gpu_synchronization_count <= 2 * written_page_count


def test_extract_features_counts_letters_without_a_second_layout_analysis(pages, monkeypatch):
    monkeypatch.setattr("mdating.ink.preprocessing.find_layout_task", None)
    pipeline = FeaturePipeline(PreprocessingConfig(extent="page", survey=False), HINGE_VIEWS, CPU)

    (result,) = extract_results(pipeline, pages[:1])

    assert result.letter_count > 50


def test_extract_features_without_count_letters_needs_no_layout_analysis(pages, monkeypatch):
    monkeypatch.setattr("mdating.ink.preprocessing.find_layout_task", None)
    pipeline = FeaturePipeline(PreprocessingConfig(), HINGE_VIEWS, CPU, count_letters=False)

    (result,) = extract_results(pipeline, pages[:1])

    assert result.letter_count == 0


def test_extract_features_runs_concurrently_in_threads(pages, preprocessing, monkeypatch):
    barrier = threading.Barrier(2, timeout=20)
    original_binarize_pages = PreprocessingConfig.binarize_pages

    def binarize_after_barrier(*args):
        barrier.wait()  # This times out unless both threads are binarizing.
        return original_binarize_pages(*args)

    monkeypatch.setattr(PreprocessingConfig, "binarize_pages", binarize_after_barrier)
    pipeline = FeaturePipeline(preprocessing, HINGE_VIEWS, CPU)

    with ThreadPoolExecutor(2) as executor:
        jobs = [executor.submit(extract_results, pipeline, [page]) for page in pages[:2]]

    assert [job.result()[0].status for job in jobs] == ["ok", "ok"]


def test_map_pages_returns_an_output_only_for_pages_with_text(pages, blank_page, preprocessing, tmp_path):
    def get_source_pages(preprocessed_pages):
        return [preprocessed_page.page for preprocessed_page in preprocessed_pages]

    (tmp_path / "corrupt.png").write_text("not an image")
    mixed_pages = [blank_page, pages[0], *list_pages(tmp_path / "corrupt.png")]

    results, outputs = zip(
        *FeaturePipeline(preprocessing, {}, CPU).map_pages(mixed_pages, get_source_pages), strict=True
    )

    assert [result.status for result in results] == ["no_text", "ok", "unreadable"]
    assert outputs == (None, pages[0], None)


@pytest.mark.slow
def test_preprocess_pages_in_a_gpu_batch_matches_single_pages(pages, blank_page, preprocessing):
    (rotated_page,) = list_pages([np.rot90(pages[2].read().grey).copy()])
    mixed_pages = [pages[0], pages[1], rotated_page, blank_page]

    with simulate_gpu_code_paths():
        single_pages = [preprocess_page(page, page.read(), preprocessing, device=CPU) for page in mixed_pages]
        batched_pages = preprocess_pages(mixed_pages, [page.read() for page in mixed_pages], preprocessing, device=CPU)

    assert single_pages[3] is None
    assert batched_pages[3] is None
    assert batched_pages[2].transform.rotation % 180 == 90
    for single_page, batched_page in zip(single_pages[:3], batched_pages[:3], strict=True):
        assert torch.equal(single_page.grey, batched_page.grey)


@pytest.mark.slow
def test_preprocess_pages_synchronization_count_is_independent_of_the_batch_size(pages, preprocessing):
    def count_synchronizations(source_pages):
        images = [page.read() for page in source_pages]
        with simulate_gpu_code_paths(), count_tensor_calls() as call_log:
            preprocess_pages(source_pages, images, preprocessing.clone(scale_by="letters"), device=CPU)
        return len(call_log.synchronizations)

    count_synchronizations(pages[:2])  # Load the networks first.

    assert count_synchronizations(pages[:2] * 2) == count_synchronizations(pages[:2])
