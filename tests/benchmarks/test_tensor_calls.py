"""Tests of the counter behind `python -m benchmarks.calls`."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from mdating.ink.morphing import morph
from tests.helpers.tensor_calls import count_tensor_calls, simulate_gpu_code_paths

pytestmark = pytest.mark.slow  # The first use of a dispatch mode imports torch._dynamo.


@pytest.fixture
def grey_image():
    return torch.randint(256, (1, 1, 600, 600), dtype=torch.uint8)


@pytest.mark.parametrize(
    ("operation", "kernel_count", "synchronization_count"),
    [
        pytest.param(lambda values, mask: values.view(2, 2).T + 1, 1, 0, id="views_and_addition"),
        pytest.param(lambda values, mask: values[0].item(), 1, 1, id="item"),
        pytest.param(lambda values, mask: values.cpu().tolist(), 0, 1, id="host_transfer"),
        pytest.param(lambda values, mask: values[mask], 1, 1, id="bool_index"),
        pytest.param(lambda values, mask: values[mask.long()], 2, 0, id="integer_index"),
        pytest.param(lambda values, mask: mask.nonzero(), 1, 1, id="nonzero"),
    ],
)
def test_count_tensor_calls_counts_main_and_worker_threads(operation, kernel_count, synchronization_count):
    main_arguments = (torch.rand(4), torch.rand(4) > 0.5)
    worker_arguments = (torch.rand(4), torch.rand(4) > 0.5)

    with count_tensor_calls() as call_log, ThreadPoolExecutor(1) as executor:
        operation(*main_arguments)
        executor.submit(operation, *worker_arguments).result()

    assert len(call_log.kernels) == 2 * kernel_count
    assert len(call_log.synchronizations) == 2 * synchronization_count


def test_count_tensor_calls_records_call_sites(grey_image):
    with count_tensor_calls() as call_log:
        morph(grey_image)

    assert any(call_site.startswith("mdating.ink.morphing:") for call_site in call_log.calls)


def test_simulate_gpu_code_paths_adds_no_calls(grey_image):
    with count_tensor_calls() as cpu_call_log:
        morph(grey_image)
    with simulate_gpu_code_paths(), count_tensor_calls() as gpu_call_log:
        morph(grey_image)

    assert 0 < len(gpu_call_log.calls) <= len(cpu_call_log.calls)
