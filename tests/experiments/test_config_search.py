import pytest
from omegaconf import OmegaConf

from mdating.experiments.config_search import register_job_count_resolver


@pytest.mark.parametrize(("cpu_count", "expected"), [(1, 1), (2, 2), (3, 2), (16, 8)])
def test_job_count_resolver_follows_usable_cpus(cpu_count, expected, monkeypatch):
    monkeypatch.setattr("torch.cuda.device_count", lambda: 0)
    monkeypatch.setattr("mdating.experiments.config_search.count_usable_cpus", lambda: cpu_count)

    with register_job_count_resolver():
        assert OmegaConf.create({"job_count": "${mdating_jobs:}"}).job_count == expected
