"""The computer that the backend runs on: its memory, its processes and its BLAS."""

import atexit
import gc
import os
import platform
import re
import shlex
import shutil
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache, lru_cache
from pathlib import Path
from tempfile import gettempdir
from typing import NamedTuple

import numpy as np
import psutil
from threadpoolctl import ThreadpoolController

from autosched.formatting import format_bytes

_CGROUPS, _OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
_CGROUP_FILES = {
    "": ("memory.max", "memory.current", "file"),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_cache"),
}
"""For versions 2 and 1, by controller: the limit, the usage, and the statistic of cached files."""
_RARELY = 100_000
"""So many objects are made between two collections of garbage."""


class _MemoryLimit(NamedTuple):
    total: int
    used: int


@cache
def total_memory() -> int:
    """Return the computer's memory, or less where a container or a resource limit says so."""
    return min(limit.total for limit in _limits())


def free_memory() -> int:
    return max(min(limit.total - limit.used for limit in _limits()), 0)


def _limits() -> Iterator[_MemoryLimit]:
    memory, process = psutil.virtual_memory(), psutil.Process()
    yield _MemoryLimit(memory.total, memory.total - memory.available)
    with suppress(AttributeError):  # Not every system has resource limits.
        if (space := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
            yield _MemoryLimit(space, process.memory_info().vms)
    with suppress(OSError):
        for line in _OWN_CGROUPS.read_text().splitlines():
            _, controller, group = line.split(":", 2)
            if controller in _CGROUP_FILES:
                yield from _cgroup_limits(controller, Path(group.lstrip("/")))


def _cgroup_limits(controller: str, group: Path) -> Iterator[_MemoryLimit]:
    """Yield the limits of a group and of those around it, as Slurm has for a step and its job."""
    limit, usage, cached = _CGROUP_FILES[controller]
    for folder in (_CGROUPS / controller / path for path in (group, *group.parents)):
        with suppress(OSError, ValueError):  # The group is hidden from us, or has no limit.
            total, used = (int((folder / name).read_text()) for name in (limit, usage))
            lines = (folder / "memory.stat").read_text().splitlines()
            counts = {name: int(count) for name, count in map(str.split, lines)}
            # The kernel drops cached files before it kills, but not those that live in memory.
            shared = counts.get("total_shmem", counts.get("shmem", 0))
            yield _MemoryLimit(total, used - counts.get(cached, 0) + shared)


@cache
def this_computer() -> str:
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


def collect_rarely_until_exit() -> None:
    """A command need not spend its last seconds on freeing a model's IR."""
    gc.set_threshold(_RARELY)
    atexit.register(gc.freeze)


@contextmanager
def rare_collections() -> Iterator[None]:
    """Collect garbage seldom. A large program is millions of objects, which each pass visits."""
    before = gc.get_threshold()
    gc.set_threshold(max(before[0], _RARELY) if before[0] else 0, *before[1:])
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


def c_compiler() -> str | None:
    """Return the shell words that start this computer's C compiler, if it has one."""
    if named := os.environ.get("CC"):
        return named if any(map(shutil.which, named.split()[:1])) else None
    found = next(filter(None, map(shutil.which, ("cc", "gcc", "clang"))), None)
    return found and shlex.quote(found)
