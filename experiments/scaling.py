"""How the modelled device time of tuned programs falls from 1 to 40 ranks."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from report import RESULTS, publish, table

import autosched

WORKLOADS = {"ik,k->i": "matrix times vector", "ik->i": "row sums", "ik,ik->ik": "elementwise"}
RANKS = [1, 2, 4, 8, 16, 32, 40]
SIZES = {"i": 32768, "k": 2048}
SWEEP = {
    "base": {
        "workload": {"sizes": SIZES, "dtype": "i32", "resident": ["arg0"], "operand_bits": 6},
        "target": "upmem-server",
        "objective": "device",
        "verify": False,
    },
    "grid": {"workload.einsum": list(WORKLOADS), "target.rank.count": RANKS},
}


def main() -> None:
    with TemporaryDirectory() as folder:
        cells = autosched.sweep(SWEEP, out=folder, jobs=2).cells
        assert all(cell["state"] == "complete" for cell in cells), cells
        [picture] = Path(folder, "plots").glob("scaling*.png")
        shutil.copy(picture, RESULTS / "scaling.png")
    one_rank = {c["workload.einsum"]: c["device_s"] for c in cells if c["target.rank.count"] == "1"}
    rows = [
        [
            f"{WORKLOADS[cell['workload.einsum']]}, `{cell['workload.einsum']}`",
            cell["target.rank.count"],
            cell["units.rank"],
            f"{cell['device_s'] * 1e3:.3g}" + "*" * cell["extrapolated"],
            f"{one_rank[cell['workload.einsum']] / cell['device_s']:.1f}x",
            f"{cell['baseline_device_s'] / cell['device_s']:.2f}x",
            f"{cell['kernel_s'] / cell['device_s']:.0%}",
        ]
        for cell in cells
    ]
    header = ["workload", "ranks", "used", "ms", "over 1 rank", "over baseline", "in the kernel"]
    note = " A * marks an extrapolated time." if any(x["extrapolated"] for x in cells) else ""
    publish(
        __file__,
        "Scaling from 1 to 40 ranks",
        "All times are modelled for `upmem-server`; nothing is executed. Each row is the exact "
        f"search's winner, with i = {SIZES['i']:,} and k = {SIZES['k']:,}, on `i32` data of 6 "
        "significant bits. The first operand is resident, so its scatter is not counted." + note,
        "![Modelled device time against the number of ranks](scaling.png)",
        table(header, rows),
    )


if __name__ == "__main__":
    main()
