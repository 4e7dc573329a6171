"""The computer that the backend runs on: its memory and its BLAS."""

from contextlib import AbstractContextManager, suppress
from functools import cache
from pathlib import Path

import psutil
from threadpoolctl import ThreadpoolController

from autosched.files import format_bytes

_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


@cache
def total_memory() -> int:
    """The computer's, or less where a container or a resource limit says so."""
    limits = [psutil.virtual_memory().total]
    for path in _CGROUP_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    with suppress(AttributeError):  # Not every system has resource limits.
        limits.append(psutil.Process().rlimit(psutil.RLIMIT_AS)[0])
    return min(limit for limit in limits if limit > 0)


def check_memory(needed: int, what: str) -> None:
    """Raises MemoryError, before the system would kill the process."""
    free = min(psutil.virtual_memory().available, total_memory())
    if needed > free:
        raise MemoryError(
            f"{what} would take {format_bytes(needed)} of memory, "
            f"and this computer has {format_bytes(free)} free"
        )


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def one_blas_thread() -> AbstractContextManager[object]:
    return _thread_pools().limit(limits=1)
