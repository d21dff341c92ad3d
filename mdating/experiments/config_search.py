"""Hydra's config sources: the YAML files, the estimators of installed packages, and a custom resolver."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import entry_points

from hydra.core.config_store import ConfigStore
from omegaconf import OmegaConf

from mdating.io.paths import find_project_directory
from mdating.runtime.cpus import count_usable_cpus

#: The YAML configs.
CONFIG_DIRECTORY = find_project_directory("conf")

_JOB_COUNT_RESOLVER = "mdating_jobs"
_CPUS_PER_JOB = 2
_MIN_PARALLEL_JOB_COUNT = 2


@contextmanager
def register_job_count_resolver() -> Iterator[None]:
    """Define `${mdating_jobs:}`, the default job count of `hydra/launcher=parallel`, inside the context.

    Yields:
        Nothing.
    """
    OmegaConf.register_new_resolver(_JOB_COUNT_RESOLVER, _count_parallel_jobs, replace=True)
    try:
        yield
    finally:
        OmegaConf.clear_resolver(_JOB_COUNT_RESOLVER)


@contextmanager
def register_plugin_estimators() -> Iterator[None]:
    """Make `estimator=NAME` find the estimators of installed packages, which have no YAML file, inside the context.

    Yields:
        Nothing.
    """
    store = ConfigStore.instance()
    names = [entry_point.name for entry_point in entry_points(group="mdating.estimators")]
    for name in names:
        store.store(name, {"estimator": name, name: {}}, group="estimator", package="_global_")
    try:
        yield
    finally:
        # The store is process-wide, and has no method that removes a config.
        for name in names:
            store.repo["estimator"].pop(f"{name}.yaml", None)


def _count_parallel_jobs() -> int:
    """Return one job per GPU, or without a GPU, one job per `_CPUS_PER_JOB` usable CPUs."""
    import torch

    gpu_count = torch.cuda.device_count()
    if gpu_count:
        return gpu_count
    cpu_count = count_usable_cpus()
    job_count = max(_MIN_PARALLEL_JOB_COUNT, cpu_count // _CPUS_PER_JOB)
    return min(job_count, cpu_count)
