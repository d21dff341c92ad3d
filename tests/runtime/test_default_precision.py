from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from mdating.runtime.default_precision import use_default_precision, with_default_precision
from mdating.runtime.thread_pool import map_in_threads
from tests.helpers.precision import use_autocast, use_float64_default

EXPRESSIONS = {
    "factory": lambda: torch.zeros(3),
    "random": lambda: torch.randn(20, generator=torch.Generator().manual_seed(0)),
    "python_floats": lambda: torch.tensor([0.1, 0.2]),
    "python_complex": lambda: torch.tensor([0.1j]),
    "fill_value": lambda: torch.full((2,), 0.1),
    "integer_times_float": lambda: torch.arange(256) * 0.3,
    "integer_times_numpy_scalar": lambda: torch.arange(256) * np.float64(0.3),
    "reflected_division": lambda: 0.3 / torch.arange(1, 256),
    "function_of_integers": lambda: torch.arange(256).sqrt(),
    "where": lambda: torch.where(torch.arange(3) > 0, 0.1, 0.2),
    "layer": lambda: torch.nn.BatchNorm1d(2).weight,
    "matmul": lambda: torch.full((2, 2), 0.1) @ torch.eye(2),
    "explicit_dtype": lambda: torch.zeros(3, dtype=torch.float64) + 0.1,
    "explicit_cast": lambda: torch.cat([torch.arange(3).double(), torch.arange(3).to(torch.float64)]),
    "numpy_array": lambda: torch.as_tensor(np.array([0.1])),
}


def get_matmul_dtype(_=None):
    return (torch.eye(2) @ torch.eye(2)).dtype


@pytest.mark.parametrize("use_setting", [use_autocast, use_float64_default])
@pytest.mark.parametrize("name", EXPRESSIONS)
def test_use_default_precision_gives_the_result_of_a_new_process(name, use_setting):
    expected = EXPRESSIONS[name]()

    with use_setting(), use_default_precision():
        result = EXPRESSIONS[name]()

    torch.testing.assert_close(result, expected, atol=0, rtol=0)


def test_use_default_precision_does_not_affect_other_threads():
    with use_float64_default(), use_default_precision(), ThreadPoolExecutor(1) as executor:
        assert executor.submit(get_matmul_dtype).result() == torch.float64


@pytest.mark.parametrize(
    ("use_setting", "caller_dtype"), [(use_autocast, torch.bfloat16), (use_float64_default, torch.float64)]
)
def test_with_default_precision_restores_the_settings_at_each_yield(use_setting, caller_dtype):
    @with_default_precision
    def generate_dtypes():
        yield get_matmul_dtype()
        yield get_matmul_dtype()

    with use_setting():
        dtypes = [(dtype, get_matmul_dtype()) for dtype in generate_dtypes()]

    assert dtypes == [(torch.float32, caller_dtype)] * 2


@pytest.mark.parametrize("worker_count", [1, 2])
def test_map_in_threads_calls_the_function_with_default_precision(worker_count):
    with use_float64_default():
        dtypes = set(map_in_threads(get_matmul_dtype, range(3), worker_count=worker_count, prefetch_count=1))

    assert dtypes == {torch.float32}
