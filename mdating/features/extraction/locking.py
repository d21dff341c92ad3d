"""Advisory file locks, with which concurrent jobs avoid doing the same work twice."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout


@contextmanager
def acquire_file_lock(path: Path, *, blocking: bool) -> Iterator[bool]:
    """Hold the lock at `path` for the duration of the context.

    The lock only saves work, and correctness must not depend on it. If the file cannot be locked at all, as on a
    read-only file system, the caller proceeds without it. The operating system releases the lock if the process dies.
    The context may be exited on another thread than the one that entered it.

    Args:
        path: The lock file. It is created on entry and deleted on exit.
        blocking: Whether to wait while another job holds the lock.

    Yields:
        False if `blocking` is false and another job holds the lock. Otherwise True: the caller should do the work.
    """
    lock = FileLock(path, thread_local=False)
    should_proceed = True
    try:
        lock.acquire(blocking=blocking)
    except Timeout:
        should_proceed = False
    except OSError:
        pass
    try:
        yield should_proceed
    finally:
        if lock.is_locked:
            with suppress(OSError):
                path.unlink()
            lock.release()
