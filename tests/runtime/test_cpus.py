import pytest
import torch

from mdating.runtime.cpus import count_threads, count_usable_cpus, limit_torch_threads


@pytest.fixture(autouse=True)
def large_machine(monkeypatch):
    monkeypatch.setattr("os.process_cpu_count", lambda: 64)
    monkeypatch.setattr("joblib.cpu_count", lambda: 64)
    monkeypatch.setattr("torch.get_num_threads", lambda: 32)
    monkeypatch.delenv("SLURM_CPUS_PER_TASK", raising=False)
    monkeypatch.delenv("SLURM_CPUS_ON_NODE", raising=False)


@pytest.mark.parametrize("counter", ["os.process_cpu_count", "joblib.cpu_count"], ids=["affinity", "quota"])
def test_count_usable_cpus_applies_the_limits_of_the_process(counter, monkeypatch):
    monkeypatch.setattr(counter, lambda: 3)

    assert count_usable_cpus() == 3


@pytest.mark.parametrize("variable", ["SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE"])
@pytest.mark.parametrize(("value", "expected"), [("4", 4), ("128", 64), ("0", 1), ("", 64), ("4(x2)", 64)])
def test_count_usable_cpus_applies_the_slurm_allocation(variable, value, expected, monkeypatch):
    monkeypatch.setenv(variable, value)

    assert count_usable_cpus() == expected


@pytest.mark.parametrize(("cpu_count", "expected"), [(4, 4), (64, 32)])
def test_count_threads_is_limited_by_torch_and_by_the_usable_cpus(cpu_count, expected, monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: cpu_count)

    assert count_threads() == expected


@pytest.mark.parametrize(("cpu_count", "expected_calls"), [(4, [4]), (64, [])])
def test_limit_torch_threads_only_reduces_the_count(cpu_count, expected_calls, monkeypatch):
    calls = []
    monkeypatch.setattr("joblib.cpu_count", lambda: cpu_count)
    monkeypatch.setattr(torch, "set_num_threads", calls.append)

    limit_torch_threads()

    assert calls == expected_calls
