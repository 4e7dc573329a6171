"""The device model against UPMEM hardware: its fit, and its error.

python experiments/device_model.py [FOLDER]

FOLDER holds `data/upmem_times.csv`: PrIM kernels that the VIA Research Group at KAIST timed, from
uPIMulator's `tools/upmem_reg_model/data/input.xlsx` (MIT), in the columns of `docs/targets.md`.
The figures of the server, below, were measured by the Cinnamon project (tud-ccc/Cinnamon, MIT).
"""

from pathlib import Path

from report import RESULTS, outside_file, publish, table

from autosched.api.programs import target_of
from autosched.calibration.fit import error_table, fit, held_out
from autosched.calibration.observations import PHASES, Observation, observation_of
from autosched.machines.registry import machine_of
from autosched.plots.calibration import calibration_png
from autosched.sheets import read_sheet
from autosched.targets.events import HostEvent, HostTransfer, Spread
from autosched.targets.host_work import HostWork

# Where the fits start: published figures or plain guesses, none of them taken from the rows.
RANK_START = {
    "launch_us": 100,
    "dma_exposed": 0.3,
    "scatter_us": 100,
    "scatter_unit_gbps": 0.33,
    "scatter_contention": 0.28,  # 64 DPUs at 0.33 GB/s each reach 6.68 GB/s.
    "gather_us": 100,
    "gather_unit_gbps": 0.12,
    "gather_group_gbps": 4.74,
}
SERVER_START = {
    "scatter_us": 100,
    "scatter_group_us": 10,
    "scatter_host_gbps": 15,
    "gather_us": 100,
    "gather_group_us": 10,
    "gather_host_gbps": 15,
    "host_op_ns": 0.5,
}

MIB = 1 << 20
# DPUs, bytes in all, and the ms of a scatter and of a gather.
TRANSFERS = [
    (256, 0, 0.18, 0.18),
    (2048, 0, 0.47, 0.47),
    (2048, 4 * MIB, 0.87, 1.05),
    (2048, 64 * MIB, 5.9, 7.3),
    (2048, 256 * MIB, 21.9, 24.95),
]
# ATiM's schedules (arXiv 2412.19630) on the server: the sizes, DPUs, the i32 values that are
# gathered, and the ms of the gather.
ATIM = [
    ((1024, 1024), 256, 256 * 16 * 4, 0.32),
    ((4096, 4096), 2048, 2048 * 8 * 8, 1.05),
    ((8192, 8192), 2048, 2048 * 16 * 8, 1.17),
    ((8192, 16384), 2048, 2048 * 16 * 16, 1.42),
    ((1 << 20,), 1024, 1 << 20, 1.14),
    ((1 << 24,), 2048, 1 << 24, 7.12),
    ((1 << 26,), 2048, 1 << 26, 24.53),
]


def server_rows() -> list[Observation]:
    server = machine_of(target_of("upmem-server"))

    def transfer(kind: str, dpus: int, size: float, ms: float, folded: int = 0) -> Observation:
        moved = HostTransfer(1, size / dpus, Spread(dpus // 64, 64, 16), kind == "gather")
        events = [moved, HostEvent(1, HostWork(folded, 4 * folded))]
        return Observation(server, events, {kind: ms / 1e3})

    rows = []
    for dpus, size, scatter, gather in TRANSFERS:
        rows += [transfer("scatter", dpus, size, scatter), transfer("gather", dpus, size, gather)]
    for sizes, dpus, values, gather in ATIM:
        rows.append(transfer("gather", dpus, 4 * values, gather, values * (len(sizes) - 1)))
    return rows


def fitted(times: Path) -> list[str]:
    rank, server = target_of("upmem-rank"), target_of("upmem-server")
    rows = [observation_of(row, times.parent, rank, True) for row in read_sheet(times).rows]
    start = machine_of(rank).values | RANK_START
    predicted = held_out(rows, start, RANK_START)
    pairs = list(zip(rows, predicted, strict=True))
    points = {phase: [(o.seconds[phase], p[phase]) for o, p in pairs] for phase in PHASES}
    (RESULTS / "device_model.png").write_bytes(calibration_png(points))
    errors = [
        [
            phase,
            found["rows"],
            *(f"{found[x]:.1%}" for x in ("mean", "median", "max")),
        ]
        for phase, found in error_table(rows, predicted).items()
    ]
    shipped = error_table(rows, [row.modelled(machine_of(rank).values) for row in rows])["kernel"]
    on_rank = fit(rows, start, RANK_START).values
    on_server = fit(server_rows(), {**on_rank, **SERVER_START}, SERVER_START).values
    constants = [
        [f"`{name}`", machine, f"{values[name]:g}", f"{target.costs[name].value:g}"]
        for machine, target, names, values in (
            ("rank", rank, RANK_START, on_rank),
            ("server", server, SERVER_START, on_server),
        )
        for name in names
    ]
    return [
        "## Error on rows left out of the fit",
        "Tenfold cross-validation over the PrIM kernels that the VIA Research Group at KAIST timed "
        "on 1 to 64 DPUs. Each fit starts from published figures, not from the built-in target. "
        "The form of the scatter term was chosen from ten on these same rows, which flatters its "
        "median; the mean was about 30% for all ten.",
        table(["phase", "rows", "mean", "median", "largest"], errors),
        "With the built-in constants, whose fit saw these rows, the kernel's mean error is "
        f"{shipped['mean']:.1%}.",
        "![Modelled against measured times](device_model.png)",
        "## Fitted constants",
        "The instructions' constants are counted in compiler output, and are not fitted. The "
        "built-in `launch_us` and `dma_exposed` come from [the fit to both data "
        "files](measured_schedules.md).",
        table(["constant", "machine", "this fit", "built in"], constants),
    ]


if __name__ == "__main__":
    publish(__file__, "The device model", *fitted(outside_file("data/upmem_times.csv")))
