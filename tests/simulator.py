"""A command objective that tests of sweeps can hold up, and break."""

import time

# It counts its calls in the folder $1. While `hold` exists there, its second call waits.
SCRIPT = """#!/bin/sh
echo $$ >> "$1/calls"
if [ -e "$1/broken" ]; then exit 3; fi
if [ "$(wc -l < "$1/calls")" -eq 2 ]; then while [ -e "$1/hold" ]; do sleep 0.05; done; fi
echo 0.5
"""


def simulator(folder, hold=False):
    """Its objective. `folder` gets the script."""
    (folder / "simulate").write_text(SCRIPT)
    (folder / "simulate").chmod(0o755)
    (folder / "calls").touch()
    if hold:
        (folder / "hold").touch()
    return {"command": ["./simulate", str(folder)]}


def calls(folder):
    return [int(pid) for pid in (folder / "calls").read_text().split()]


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_alive(process):
    return process.is_running() and process.status() != "zombie"
