"""PrIM's workloads: the modelled times of tuned schedules beside measured, hand-written kernels.

python experiments/prim.py [FOLDER]

FOLDER holds `data/upmem_times.csv` and `data/prim_irregular.csv`: PrIM kernels that the VIA
Research Group at KAIST timed, from uPIMulator's `tools/upmem_reg_model/data/input.xlsx` (MIT).
"""

import csv
import tempfile
from pathlib import Path

from report import outside_file, publish, table

import autosched
from autosched.errors import InputError

EXAMPLES = Path(__file__).parents[1] / "examples" / "prim"
TRIALS, DPUS = 8, (4, 64)
PHASES = ("scatter_ms", "kernel_ms", "exchange_ms", "gather_ms")
# Each workload, its config, its size, and the columns of the measurements that match that config.
WORKLOADS = [
    ("VA", "va", "2^21 i32", {"kernel": "add", "rows": "2097152"}),
    ("GEMV", "gemv", "8192 x 64 i32", {"kernel": "gemv", "rows": "8192", "cols": "64"}),
    ("SpMV", "spmv", "2^16 f32 in 4096 rows", None),
    ("SEL", "sel", "2^21 i64", {"kernel": "select", "elements": "2097152"}),
    ("UNI", "uni", "2^21 i64", {"kernel": "unique", "elements": "2097152"}),
    ("BS", "bs", "2^15 in 2^18 i64", {"kernel": "search", "elements": "262144"}),
    ("TS", "ts", "256 in 2^16 i32", None),
    ("MLP", "mlp", "3 x 1024 x 1024 i32", {"kernel": "gemv", "rows": "1024", "layers": "3"}),
    ("HST-S", "hst-s", "2^20 in 256 bins", {"kernel": "histogram", "elements": "1048576"}),
    ("HST-L", "hst-l", "2^20 in 4096 bins", None),
    ("RED", "red", "2^21 i64", {"kernel": "sum", "rows": "2097152"}),
    ("SCAN-SSA, SCAN-RSS", "scan", "2^21 i64", {"kernel": "scan", "elements": "2097152"}),
    ("TRNS", "trns", "2048 x 1024 i64", None),
]


def measurements() -> list[dict[str, str]]:
    files = (outside_file(f"data/{name}.csv") for name in ("upmem_times", "prim_irregular"))
    return [row for file in files for row in csv.DictReader(file.read_text().splitlines())]


def tuned(config: str, dpus: int) -> tuple[dict, str]:
    """Return the winner on just so many DPUs, and whether its exported C passes its check."""
    overrides = {
        "target": {"base": "upmem-rank", "dpu": {"count": dpus}},
        "space": {"units": {"dpu": [dpus]}},
    }
    with tempfile.TemporaryDirectory() as folder:
        run = Path(folder, "run")
        result = autosched.tune(
            EXAMPLES / f"{config}.yaml", out=run, trials=TRIALS, overrides=overrides
        )
        best = result.summary["best"]
        try:
            autosched.export(run, Path(folder, "c"), check=True)
        except InputError as error:
            print(error)
            return best, "no"
    return best, "yes"


def main() -> None:
    measured, rows = measurements(), []
    for name, config, size, columns in WORKLOADS:
        for dpus in DPUS if columns else DPUS[-1:]:
            best, exports = tuned(config, dpus)
            kernel = 1e3 * best["device_breakdown"]["kernel_s"]
            theirs, ratio, whole = "", "", ""
            if columns:
                wanted = {**columns, "dpus": str(dpus)}.items()
                (row,) = [row for row in measured if wanted <= row.items()]
                theirs = f"{float(row['kernel_ms']):.3g}"
                ratio = f"{kernel / float(row['kernel_ms']):.2f}x"
                whole = f"{sum(float(row.get(phase, 0)) for phase in PHASES):.3g}"
            rows.append(
                [
                    *(name, size, dpus, f"{best['occupancy']:.0%}"),
                    *("yes" if best["verified"] else "no", exports),
                    *(f"{kernel:.3g}", theirs, ratio, f"{1e3 * best['device_s']:.3g}", whole),
                ]
            )
            print(*rows[-1], sep=" | ", flush=True)
    header = ["workload", "size", "DPUs", "occupancy", "verified", "C passes"]
    header += ["our kernels, modelled ms", "PrIM's, measured ms", "ratio"]
    header += ["our call, modelled ms", "PrIM's call, measured ms"]
    publish(
        __file__,
        "PrIM's workloads",
        f"Each config of [`examples/prim/`](../examples/prim) is tuned for {TRIALS} trials on "
        "`upmem-rank`, and held to the DPUs of the measurement. The search lowers the time of a "
        "whole call, with its transfers and the host's work, and not that of the kernels alone. "
        "Kernel times include launches. *Verified* compares the winner with the reference on the "
        "numpy backend, and *C passes* is `export --check` on the emulator.",
        table(header, rows),
        "**Our times are modelled: none of these schedules has run on hardware.** PrIM's are those "
        "of its hand-written kernels (Gómez-Luna et al., arXiv 2105.03814), measured by the VIA "
        "Research Group at KAIST and published with uPIMulator (Hyun et al., HPCA 2024; MIT). An "
        "empty cell has no measurement. The model's launch and transfer constants were fitted to "
        "the measurements of VA, GEMV, MLP and RED, and to none of the others.",
        "The programs are not the same code. The measured scan is one of PrIM's two, and both are "
        "one program here. Our search takes one 8-byte DMA for each step. In SEL and UNI the host "
        "joins short chunks, which counts in the call and not in the kernels; PrIM's gather of "
        "them goes one DPU at a time. The model counts each value as kept, since a branch costs "
        "its longer side. [BFS and NW](../docs/limits.md) are left out.",
    )


if __name__ == "__main__":
    main()
