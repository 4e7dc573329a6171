"""The memory that is free, under each kind of limit."""

import subprocess
import sys

import pytest

from autosched import computer

MIB = 1 << 20
VERSIONS = {
    "0::": ("", "memory.max", "memory.current", "file {}\nshmem {}\n", "max"),
    "4:memory:": (
        "memory",
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        "total_cache {}\ntotal_shmem {}\n",
        str(1 << 62),
    ),
}


@pytest.mark.parametrize("line", VERSIONS)
def test_a_jobs_limit_and_usage_count_inside_its_step(tmp_path, monkeypatch, line):
    controller, limit, usage, statistics, unlimited = VERSIONS[line]
    for group, most, used in (("job", 100 * MIB, 70 * MIB), ("job/step", unlimited, 40 * MIB)):
        (folder := tmp_path / controller / group).mkdir(parents=True)
        (folder / limit).write_text(f"{most}\n")
        (folder / usage).write_text(f"{used}\n")
        (folder / "memory.stat").write_text(statistics.format(25 * MIB, 5 * MIB))
    (tmp_path / "own").write_text(f"3:cpu,cpuacct:/other\n{line}/job/step/task\n")
    monkeypatch.setattr(computer, "_CGROUPS", tmp_path)
    monkeypatch.setattr(computer, "_OWN_CGROUPS", tmp_path / "own")
    assert computer.free_memory() == 50 * MIB
    assert computer.total_memory.__wrapped__() == 100 * MIB


@pytest.mark.skipif(sys.platform != "linux", reason="it limits the address space")
def test_a_small_file_is_read_in_a_small_address_space(tmp_path):
    (tmp_path / "small").write_text("text")
    code = f"""
import resource, psutil
from pathlib import Path
from autosched.computer import free_memory
from autosched.files import read_bytes
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + {64 * MIB},) * 2)
print(read_bytes(Path("small"), 1 << 30), free_memory() <= {64 * MIB})
"""
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout == "b'text' True\n", done.stderr
