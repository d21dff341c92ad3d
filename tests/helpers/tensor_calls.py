"""Count tensor calls and host synchronizations, and run a GPU's code paths, all without a GPU."""

import inspect
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from unittest.mock import patch

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from mdating.features.extraction import batch_loader, pipeline
from mdating.features.view import View
from mdating.models.estimator import Estimator

#: Operators that read a size or an error code from the device, although torch does not tag them as data-dependent.
_SYNCHRONIZING_OPERATORS = {
    "_linalg_check_errors",
    "_linalg_eigh",
    "_linalg_svd",
    "masked_scatter",
    "masked_scatter_",
    "is_nonzero",
}
_INDEXING_OPERATORS = {"index", "index_put", "index_put_"}
_DATA_DEPENDENT_TAGS = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
_MAX_BATCH_PIXELS = 1 << 25  # An eighth of an H100's limit, which fits the memory of a small computer.


@dataclass
class TensorCallLog:
    """Call sites in mdating, each formatted as "module:line function".

    Attributes:
        calls: The site of each tensor call.
        kernels: The site of each call that computes something, and is not just a view.
        synchronizations: The site of each call at which the host would wait for a GPU.
    """

    calls: list[str] = field(default_factory=list)
    kernels: list[str] = field(default_factory=list)
    synchronizations: list[str] = field(default_factory=list)


class _OperatorRecorder(TorchDispatchMode):
    def __init__(self, call_log):
        super().__init__()
        self.call_log = call_log

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        call_site = _find_call_site()
        self.call_log.calls.append(call_site)
        if not operator.is_view:
            self.call_log.kernels.append(call_site)
        if _is_synchronizing(operator, args, kwargs):
            self.call_log.synchronizations.append(call_site)
        return operator(*args, **kwargs)


class _HostTransferRecorder(TorchFunctionMode):
    """Records `cpu` and `tolist`, which reach no operator for a tensor that is on the CPU already."""

    def __init__(self, call_log):
        super().__init__()
        self.call_log = call_log

    def __torch_function__(self, function, types, args=(), kwargs=None):
        is_transfer = function in (torch.Tensor.cpu, torch.Tensor.tolist)
        if is_transfer and not hasattr(args[0], "is_on_host"):
            self.call_log.synchronizations.append(_find_call_site())
        result = function(*args, **(kwargs or {}))
        if function is torch.Tensor.cpu:
            result.is_on_host = True
        return result


def _find_call_site():
    frame = inspect.currentframe()
    while frame and not frame.f_globals.get("__name__", "").startswith("mdating."):
        frame = frame.f_back
    while frame and frame.f_code.co_name == "__torch_function__":
        frame = frame.f_back
    if frame is None:
        return "elsewhere"
    return f"{frame.f_globals['__name__']}:{frame.f_lineno} {frame.f_code.co_name}"


def _is_synchronizing(operator, args, kwargs):
    name = operator.overloadpacket.__name__
    if name in _INDEXING_OPERATORS:
        # A bool index is converted to positions on the host, unless it is the only index and is filled with a scalar.
        indices = args[1]
        has_bool_index = any(index is not None and index.dtype == torch.bool for index in indices)
        is_scalar_fill = name != "index" and len(indices) == 1 and args[2].numel() <= 1
        return has_bool_index and not is_scalar_fill
    if name in _SYNCHRONIZING_OPERATORS:
        return True
    return not _DATA_DEPENDENT_TAGS.isdisjoint(operator.tags) and kwargs.get("output_size") is None


@contextmanager
def count_tensor_calls():
    """Yield a `TensorCallLog` of the current thread, and of the work that it submits to thread pools."""
    call_log = TensorCallLog()
    original_submit = ThreadPoolExecutor.submit

    def call_with_recorders(function, /, *args, **kwargs):
        with _OperatorRecorder(call_log), _HostTransferRecorder(call_log):
            return function(*args, **kwargs)

    def submit_with_recorders(executor, /, *args, **kwargs):
        return original_submit(executor, call_with_recorders, *args, **kwargs)

    with (
        patch.object(ThreadPoolExecutor, "submit", submit_with_recorders),
        _OperatorRecorder(call_log),
        _HostTransferRecorder(call_log),
    ):
        yield call_log


@contextmanager
def simulate_gpu_code_paths():
    """Make the CPU process pages in batches, without int8, and with every per-device constant set to a GPU's."""

    def stream_in_batches(items, *, load, compute, get_shape, device):
        return batch_loader.compute_in_batches(
            map(load, items), compute=compute, get_shape=get_shape, max_pixels=_MAX_BATCH_PIXELS
        )

    with ExitStack() as patches:
        patches.enter_context(patch.object(pipeline, "stream_batches", stream_in_batches))
        patches.enter_context(patch.object(torch.backends.cpu, "get_cpu_capability", lambda: "DEFAULT"))
        for values_by_device in _find_per_device_constants():
            patches.enter_context(patch.dict(values_by_device, cpu=values_by_device["cuda"]))
        yield


def _find_per_device_constants():
    """Import the views and estimators, and list mdating's module-level dictionaries that are keyed by device type."""
    View.get_registered_classes()
    Estimator.get_registered_classes()
    modules = [module for name, module in sys.modules.items() if name.startswith("mdating.")]
    constants = []
    for module in modules:
        for value in vars(module).values():
            if isinstance(value, dict) and value.keys() == {"cpu", "cuda"}:
                constants.append(value)
    return constants
