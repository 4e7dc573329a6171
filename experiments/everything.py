"""Remake all of `results/`, one experiment after another. Leave the computer alone meanwhile.

pip install ".[benchmarks]"
python experiments/everything.py [FOLDER]

The device model is judged on public measurements that are not part of autosched. FOLDER holds
them, in `aim/`, `data/`, `tools/` and `upmem/`; by default it is `../shared`.
Set AIM_SIMULATOR as `aim.py` says, or its table lacks the simulator's cycles of our winners.
"""

import subprocess
import sys
from pathlib import Path
from time import perf_counter

EXPERIMENTS = (
    "tuning_times",
    "language_models",
    "models",
    "fair_host",
    "onnx_conformance",
    "verifier",
    "device_model",
    "measured_schedules",
    "inner_loops",
    "compiled_winners",
    "prim",
    "queries",
    "aim",
    "exact_search",
    "simulation",
    "wall_and_device",
    "scaling",
    "search_quality",
)
NEED_MEASUREMENTS = ("device_model", "measured_schedules", "inner_loops", "prim", "aim")


def main() -> None:
    failed = []
    for name in EXPERIMENTS:
        arguments = sys.argv[1:] if name in NEED_MEASUREMENTS else []
        script = Path(__file__).with_name(f"{name}.py")
        start = perf_counter()
        if subprocess.run([sys.executable, script, *arguments]).returncode:
            failed.append(name)
        print(f"{name} took {perf_counter() - start:.0f} s", file=sys.stderr, flush=True)
    sys.exit(f"not remade: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
