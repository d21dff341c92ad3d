"""Memory allocator tuning. It affects the whole process, so only the entry points apply it."""

import os

# glibc raises its mmap threshold to the size of the largest freed block, up to a maximum of 32 MiB.
_MMAP_THRESHOLD_BYTES = 31 * 2**20


def keep_freed_memory() -> None:
    """Make glibc reuse freed blocks, and make torch request transparent huge pages.

    Reusing blocks saves about 10% of the time per page. On Linux, huge pages save about 10% of BiNet's time.
    torch reads that setting when it allocates its first tensor, so call this function before then.
    """
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    # Allocating and freeing one block raises the threshold; smaller blocks then stay on the heap.
    bytes(_MMAP_THRESHOLD_BYTES)
