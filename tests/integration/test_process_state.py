"""Importing or calling mdating does not change the global state of the host process."""

import gc
import os
import re
import runpy
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import torch.nn.functional as F
from torch.utils._python_dispatch import TorchDispatchMode

from mdating import allocator
from mdating.features.extraction.batch_loader import stream_batches
from mdating.layers.precision import DisableTF32
from mdating.ops import tensor_ops
from mdating.training.cross_validation import cross_validate
from tests.helpers.cli import run_cli
from tests.helpers.paths import REPOSITORY_ROOT
from tests.helpers.training import run_training

CPU = torch.device("cpu")
FUSION_ABLATION_OVERRIDES = (
    "estimator=fusion",
    "fusion.lam=0.01",
    "fusion.hierarchy=a1",
    "compare.paper=fusion",
    "views=[hinge,tcc]",
    "augmentation.copies=0",
    "ink.binarizer=otsu",
    "split.holdout=true",
)


class TF32Recorder(TorchDispatchMode):
    """Record the `allow_tf32` argument of each convolution."""

    def __init__(self):
        super().__init__()
        self.allow_tf32_arguments = []

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        if "convolution" in operator.__name__:
            self.allow_tf32_arguments.append(args[-1])
        return operator(*args, **(kwargs or {}))


@pytest.fixture
def two_torch_threads():
    original_count = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(original_count)


def get_thread_limits():
    """Return the distinct thread limits of torch, OpenMP and MKL on the calling thread."""
    library_limits = re.findall(r"max_threads\(\) : (\d+)", torch.__config__.parallel_info())
    return {torch.get_num_threads(), *map(int, library_limits)}


def call_in_new_thread(function):
    with ThreadPoolExecutor(1) as executor:
        return executor.submit(function).result()


def stream_worker_thread_limits():
    """Yield the thread limits inside the workers of `stream_batches`, while those are running."""
    return stream_batches(
        range(20), load=lambda _: get_thread_limits(), compute=list, get_shape=lambda _: (1, 1), device=CPU
    )


@pytest.mark.usefixtures("two_torch_threads")
def test_stream_batches_divides_the_threads_between_its_workers():
    assert all(worker_limits == {1} for worker_limits in stream_worker_thread_limits())


@pytest.mark.usefixtures("two_torch_threads")
def test_stream_batches_keeps_the_limits_of_all_other_threads():
    expected_limits = get_thread_limits()
    with ThreadPoolExecutor(1) as existing_thread:
        existing_thread.submit(get_thread_limits).result()
        for _ in stream_worker_thread_limits():
            assert get_thread_limits() == expected_limits
            assert existing_thread.submit(get_thread_limits).result() == expected_limits
            assert call_in_new_thread(get_thread_limits) == expected_limits

    assert torch.get_num_threads() == 2
    assert call_in_new_thread(torch.get_num_threads) == 2


@pytest.mark.slow
@pytest.mark.usefixtures("two_torch_threads")
def test_ablations_in_parallel_threads_match_a_single_thread(corpus_directory, tmp_path, monkeypatch):
    thread_ids = set()

    def record_cross_validate(*args, **kwargs):
        thread_ids.add(threading.get_ident())
        return cross_validate(*args, **kwargs)

    def compute_ablation_errors(thread_count):
        torch.set_num_threads(thread_count)
        output_directory = tmp_path / f"threads_{thread_count}"
        results = run_training(output_directory, f"data.root={corpus_directory}", *FUSION_ABLATION_OVERRIDES)["results"]
        return {name: row["mae"] for name, row in results.items() if name.startswith(("hinge", "tcc", "concatenated"))}

    monkeypatch.setattr("mdating.training.runner.cross_validate", record_cross_validate)

    sequential_errors = compute_ablation_errors(thread_count=1)
    assert len(thread_ids) == 1
    parallel_errors = compute_ablation_errors(thread_count=2)
    assert len(thread_ids) == 3  # The main thread and two workers.

    assert len(sequential_errors) == 6
    assert parallel_errors == sequential_errors


def test_disable_tf32_applies_to_each_call_and_not_to_the_global_flag(device):
    inputs = torch.randn(2, 4, 9, 9, device=device)
    kernels = torch.randn(6, 2, 3, 3, device=device)
    options = {"stride": 2, "padding": (1, 0), "groups": 2}
    expected = F.conv2d(inputs.double(), kernels.double(), **options).float()
    original_flag = torch.backends.cudnn.allow_tf32

    with TF32Recorder() as recorder, DisableTF32():
        torch.testing.assert_close(F.conv2d(inputs, kernels, **options), expected)
        assert torch.backends.cudnn.allow_tf32 == original_flag

    assert recorder.allow_tf32_arguments == [False]


def test_main_called_from_python_keeps_the_environment_and_the_garbage_collector(tmp_path, monkeypatch):
    monkeypatch.delenv("THP_MEM_ALLOC_ENABLE", raising=False)
    original_environment = dict(os.environ)
    original_freeze_count = gc.get_freeze_count()

    run_cli("check", tmp_path)

    assert dict(os.environ) == original_environment
    assert gc.get_freeze_count() == original_freeze_count


def test_source_files_do_not_change_the_warning_filters():
    pattern = re.compile("catch_warn|filterwarn|simplefilter")
    source_paths = (REPOSITORY_ROOT / "mdating").rglob("*.py")

    assert [path for path in source_paths if pattern.search(path.read_text("utf-8"))] == []


@pytest.mark.parametrize("module", [allocator, tensor_ops])
def test_import_does_not_tune_the_allocator_by_a_large_allocation(module):
    tracemalloc.start()
    try:
        runpy.run_path(module.__file__)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert peak_bytes < 1e6
