"""The computer that the backend runs on: its memory, its processes and its BLAS."""

import gc
import platform
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache, lru_cache
from pathlib import Path
from tempfile import gettempdir

import numpy as np
import psutil
from threadpoolctl import ThreadpoolController

from autosched.files import format_bytes

_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


@cache
def total_memory() -> int:
    """Return the computer's memory, or less where a container or a resource limit says so."""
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
    """Return what tells this computer's times from another's."""
    processor = platform.processor() or platform.machine()
    with suppress(OSError):
        found = re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
        processor = found[1].strip() if found else processor
    return f"{processor}, {psutil.cpu_count()} cores, {platform.system()}, numpy {np.__version__}"


def check_memory(needed: int, what: str) -> None:
    """Raise MemoryError, before the system would kill the process."""
    if needed > (free := free_memory()):
        raise MemoryError(
            f"{what} would take {format_bytes(needed)} of memory, "
            f"and this computer has {format_bytes(free)} free"
        )


@contextmanager
def rare_collections() -> Iterator[None]:
    """Collect garbage seldom. A large program is millions of objects, which each pass visits."""
    before = gc.get_threshold()
    gc.set_threshold(max(before[0], 100_000) if before[0] else 0, *before[1:])
    try:
        yield
    finally:
        gc.set_threshold(*before)


def kill_tree(pid: int) -> None:
    """Kill a process, and all that it started."""
    with suppress(psutil.Error):
        root = psutil.Process(pid)
        for process in (root, *root.children(recursive=True)):
            with suppress(psutil.Error):
                process.kill()


def scratch_prefix(pid: int) -> str:
    """Return how the names of a process's temporary folders begin."""
    return f"autosched-{pid}-"


def remove_scratch(pid: int) -> None:
    """Remove the temporary folders that a process leaves behind if it is killed."""
    with suppress(OSError):
        for folder in Path(gettempdir()).glob(f"{scratch_prefix(pid)}*"):
            shutil.rmtree(folder, ignore_errors=True)


@lru_cache(maxsize=1)
def _thread_pools(modules: int) -> ThreadpoolController:
    """Finding them is slow, and needed again only when more modules are loaded."""
    return ThreadpoolController()


def one_blas_thread() -> AbstractContextManager[object]:
    return _thread_pools(len(sys.modules)).limit(limits=1)
