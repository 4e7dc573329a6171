"""Time and energy, on traces whose commands and cycles the AiM simulator gave at 0f28a07."""

import pytest

from autosched.config.config import load_config
from autosched.ir.dialect.caches import Cache
from autosched.machines.aim.constants import AimChip, Timing
from autosched.machines.aim.cost.energy import joules_of
from autosched.machines.aim.export.trace import clock_after
from autosched.machines.aim.layout.code import Stretch, cycles_of
from autosched.machines.aim.layout.instructions import MultiplyAccumulate
from autosched.machines.aim.layout.mapping import BankMapping, MacKernel, Problem

MACHINE = load_config(
    {"workload": {"einsum": "i->i", "sizes": {"i": 1}}, "target": "aim-cent"}
).machine
TIMING, CHIP, ALL = Timing.of(MACHINE.values), AimChip.of(MACHINE.target), "0xffffffff"
CHANNELS = [hex(1 << 31 - n) for n in range(32)]


@pytest.mark.parametrize(
    ("lines", "cycles"),
    [
        ([], 2),
        (["SYNC"], 4),
        (["EWADD 64 0 64"], 3),
        ([f"WR_GB 64 0 {ALL}"], 163),
        ([f"MAC_ABK 64 {ALL} 7"], 2105 - 15 * 128),
        ([f"MAC_ABK 1 {ALL} {row}" for row in range(16)], 1559),
        ([f"MAC_ABK 64 {ALL} {row}" for row in range(16)], 3575),
        ([f"RD_MAC 0 {ALL}"] * 16, 82),
        ([f"WR_BIAS 0 {ALL}", f"RD_MAC 0 {ALL}"] * 16, 336),
        ([f"MAC_ABK 8 {ALL} 0", "SYNC"] * 16, 330),
        ([f"WR_GB 32 0 {mask}" for mask in CHANNELS], 130),
        ([f"WR_GB 64 0 {mask}" for mask in CHANNELS], 3077),
        ([x for mask in CHANNELS for x in (f"MAC_ABK 8 {mask} 0", f"RD_MAC 0 {mask}")], 3426),
    ],
)
def test_a_trace_takes_the_simulators_cycles(lines, cycles):
    assert (
        clock_after("".join(f"AiM {line}\n" for line in [*lines, "EOC"]), TIMING).cycles == cycles
    )


@pytest.mark.parametrize(
    ("lines", "command_nj", "standby_nj"),
    [
        (["SYNC"], 0.19, 11.72),
        ([f"WR_GB 64 0 {ALL}"], 3219.22, 477.66),
        ([f"MAC_ABK 8 {ALL} {row}" for row in range(16)], 30312.17, 6905.25),
        ([f"WR_BIAS 0 {ALL}", f"RD_MAC 0 {ALL}"] * 16, 2245.45, 984.61),
        ([f"WR_ABK 0 {CHANNELS[0]} 7"] * 16, 959.04, 4662.74),
        ([f"COPY_GBBK 64 {ALL} 0 7"], 1846.07, 746.94),
        ([f"MAC_ABK 64 {mask} 0" for mask in CHANNELS], 4537.88, 13858.78),
    ],
)
def test_a_trace_takes_the_energy_of_the_reference(lines, command_nj, standby_nj):
    clock = clock_after("".join(f"AiM {line}\n" for line in [*lines, "EOC"]), TIMING)
    standby = MACHINE.standby_watts(1, MACHINE.values) * clock.cycles / 2e9
    joules = joules_of(clock.activity, CHIP, MACHINE.values) + standby
    assert joules * 1e9 == pytest.approx(command_nj + standby_nj, rel=1e-3)


GEMV = Problem(batches=1, vectors=1, outputs=8, columns=256, channels=32)
SCORES = Problem(batches=32, vectors=1, outputs=2, columns=8, channels=32)
CONTEXT = Problem(batches=1, vectors=1, outputs=8, columns=64, channels=32, groups=32)


@pytest.mark.parametrize(
    ("problem", "mapping", "cycles"),
    [
        (GEMV, BankMapping(64, 1, 1, "buffer", 1, 64), 9664),
        (GEMV, BankMapping(64, 1, 1, "buffer", 32, 64), 8124),
        (GEMV, BankMapping(64, 1, 1, "accumulators", 1, 64), 13056),
        (GEMV, BankMapping(64, 1, 1, "accumulators", 32, 64), 7995),
        (GEMV, BankMapping(16, 1, 1, "buffer", 32, 64), 18672),
        (Problem(1, 1, 16, 13, 32), BankMapping(13, 1, 4, "buffer", 32, 64), 1047),
        (SCORES, BankMapping(8, 8, 1, "row", 1, 64), 7232),
        (SCORES, BankMapping(8, 8, 1, "buffer", 32, 64), 2860),
        (CONTEXT, BankMapping(64, 1, 1, "buffer", 32, 64), 4945),
        (CONTEXT, BankMapping(64, 1, 1, "buffer", 32, 32), 2062),
    ],
)
def test_a_mapping_takes_the_simulators_cycles(problem, mapping, cycles):
    assert cycles_of(Stretch.alone(MacKernel(problem, mapping, CHIP)), TIMING) == cycles


@pytest.mark.parametrize(
    ("problem", "mapping", "is_summed", "cycles"),
    [
        (SCORES, BankMapping(8, 8, 1, "buffer", 32, 64), False, 4456),
        (CONTEXT, BankMapping(64, 1, 1, "buffer", 32, 32), True, 2799),
    ],
)
def test_writing_a_token_takes_the_simulators_cycles(problem, mapping, is_summed, cycles):
    kernel = MacKernel(problem, mapping, CHIP, Cache(1, 1024, is_summed))
    assert cycles_of(Stretch.alone(kernel), TIMING) == cycles


def test_pricing_a_large_kernel_does_not_unroll_it(monkeypatch):
    timed, time = [], MultiplyAccumulate.time
    monkeypatch.setattr(MultiplyAccumulate, "time", lambda *args: timed.append(time(*args)))
    problem = Problem(batches=100, vectors=100, outputs=1024, columns=6400, channels=32)
    kernel = MacKernel(problem, BankMapping(64, 1, 1, "buffer", 2, 64), CHIP)
    assert cycles_of(Stretch.alone(kernel), TIMING) > 226 * 100**3 * 1024
    assert len(timed) < 500
