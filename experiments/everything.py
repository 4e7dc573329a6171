"""Remake all of `results/`, one experiment after another. Leave the computer alone meanwhile.

pip install ".[benchmarks]"
python experiments/everything.py [upmem_times.csv]

The device model's error needs that CSV, which is not part of autosched; see `device_model.py`.
"""

import shutil
import subprocess
import sys
from pathlib import Path

from search_tables import FOLDER as SEARCH_TABLES

EXPERIMENTS = (
    "backend_speed",
    "fusion",
    "onnx_conformance",
    "device_model",
    "wall_and_device",
    "scaling",
    "search_quality",
    "tuner_overhead",
    "sweep_speed",
)


def main() -> None:
    shutil.rmtree(SEARCH_TABLES, ignore_errors=True)
    failed = []
    for name in EXPERIMENTS:
        arguments = sys.argv[1:] if name == "device_model" else []
        script = Path(__file__).with_name(f"{name}.py")
        if subprocess.run([sys.executable, script, *arguments]).returncode:
            failed.append(name)
    sys.exit(f"not remade: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
