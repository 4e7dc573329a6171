"""Queries, searches and lookups: the device against the fused host, and against its bound."""

from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

from report import publish, table

import autosched
from autosched.errors import InputError
from autosched.formatting import format_time

EXAMPLES = Path(__file__).parents[1] / "examples" / "queries"
CHECKED_SIZES = {
    "filtered_sum": 100_003,
    "revenue_query": 100_003,
    "summary_query": 100_003,
    "group_counts": 100_003,
    "nearest_neighbour": 10_007,
    "embedding_bags": 100_003,
    "gate_and_up": 101,
}
CHECKED_TARGET = {"base": "upmem-rank", "rank": {"count": 4}, "dpu": {"memory": "256KiB"}}
"""Its memories are so small that the smaller table must be divided too."""


def is_checked(config: Path, size: int, folder: Path) -> bool:
    """Whether a smaller problem's winner is verified, and its exported C passes its check."""
    overrides = {"workload.sizes.n": size, "verify": True, "target": CHECKED_TARGET}
    best = autosched.tune(config, out=folder / "small", overrides=overrides).summary["best"]
    try:
        autosched.export(folder / "small", folder / "c", check=True)
    except InputError as error:
        print(error)
        return False
    return bool(best["verified"])


def row_of(name: str, folder: Path) -> list[str]:
    config, start = EXAMPLES / f"{name}.yaml", perf_counter()
    result = autosched.tune(config, out=folder / "run", report=False)
    seconds, summary = perf_counter() - start, result.summary
    device, host = summary["best"]["device_s"], summary["host_only_s"]
    computes = result.description["computes"].values()
    tasklets = max(compute["units"]["tasklet"] for compute in computes)
    launches = (folder / "run" / "lowered.mlir").read_text().count("cnm.launch")
    winner = f"device, {host / device:.2f}x" if device < host else f"host, {device / host:.2f}x"
    times = map(
        format_time, (summary["baseline"]["device_s"], device, summary["device_bound_s"], host)
    )
    checked = "yes" if is_checked(config, CHECKED_SIZES[name], folder) else "no"
    return [f"`{name}`", str(launches), str(tasklets), *times, winner, f"{seconds:.0f} s", checked]


def main() -> None:
    rows = []
    for name in CHECKED_SIZES:
        with TemporaryDirectory() as folder:
            rows.append(row_of(name, Path(folder)))
        print(*rows[-1], sep=" | ", flush=True)
    header = ["program", "launches", "tasklets a DPU", "baseline", "device", "device's bound"]
    publish(
        __file__,
        "Queries, searches and lookups",
        "Each config of [`examples/queries/`](../examples/queries) is tuned for `upmem-server`, "
        "with all ops on the device and its table resident. **All times are modelled.** The host's "
        "constants are the target's own, which are assumed; [its model](fair_host.md) is compared "
        "with compiled C apart.",
        table([*header, "fused host", "faster", "time to tune", "checked"], rows),
        "Eleven tasklets fill a DPU's pipeline, so the search seldom takes all 16. "
        "The bound counts only arithmetic, one launch and one gather. *Checked* means that the "
        "program was also tuned at a small, prime size on four ranks with small memories, that the "
        "winner was verified against the reference, and that its exported C passed `--check` on "
        "the emulator.",
    )


if __name__ == "__main__":
    main()
