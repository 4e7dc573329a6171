"""The computer that the backend runs on: its memory and its BLAS."""

import platform
import re
import sys
from contextlib import AbstractContextManager, suppress
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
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


def free_memory() -> int:
    return min(psutil.virtual_memory().available, total_memory())


@cache
def machine() -> str:
    """What tells this computer's times from another's."""
    processor = platform.processor() or platform.machine()
    with suppress(OSError):
        found = re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
        processor = found[1].strip() if found else processor
    return f"{processor}, {psutil.cpu_count()} cores, {platform.system()}, numpy {np.__version__}"


def check_memory(needed: int, what: str) -> None:
    """Raises MemoryError, before the system would kill the process."""
    if needed > (free := free_memory()):
        raise MemoryError(
            f"{what} would take {format_bytes(needed)} of memory, "
            f"and this computer has {format_bytes(free)} free"
        )


@lru_cache(maxsize=1)
def _thread_pools(modules: int) -> ThreadpoolController:
    """Finding them is slow, and needed again only when more modules are loaded."""
    return ThreadpoolController()


def one_blas_thread() -> AbstractContextManager[object]:
    return _thread_pools(len(sys.modules)).limit(limits=1)
