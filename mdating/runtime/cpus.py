"""Counting the CPUs that the process may use. In a container or a cluster job, the machine has many more."""

import os

# The CPUs of a task, or without `--cpus-per-task`, of the job on this node. Slurm enforces them only if so configured.
_SLURM_VARIABLES = ("SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE")


def count_usable_cpus() -> int:
    """Count the CPUs that the affinity mask, the container's CPU quota and the Slurm allocation all allow.

    Returns:
        The smallest of these limits, which is at least 1.
    """
    import joblib

    limits = [os.process_cpu_count() or 1, joblib.cpu_count()]
    for variable in _SLURM_VARIABLES:
        value = os.environ.get(variable, "")
        if value.isdecimal():
            limits.append(int(value))
    return max(1, min(limits))


def count_threads() -> int:
    """Count the threads that a parallel computation may use.

    Returns:
        torch's intra-op thread count, limited to `count_usable_cpus`. torch's default ignores CPU quotas.
    """
    import torch

    return min(torch.get_num_threads(), count_usable_cpus())


def limit_torch_threads() -> None:
    """Reduce torch's intra-op threads to the usable CPUs. This is process-wide, so only entry points call it."""
    import torch

    if count_threads() < torch.get_num_threads():
        torch.set_num_threads(count_threads())
