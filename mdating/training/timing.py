"""Measuring how long the stages of a run take."""

import time
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def record_duration(durations: dict[str, float], stage: str) -> Iterator[None]:
    """Add the wall-clock time of a `with` block to `durations[stage]`.

    Args:
        durations: Seconds by stage name. It is modified in place.
        stage: The name of the stage.

    Yields:
        Nothing.
    """
    start_time = time.perf_counter()
    yield
    elapsed_seconds = time.perf_counter() - start_time
    durations[stage] = durations.get(stage, 0) + elapsed_seconds
