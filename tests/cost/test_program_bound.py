"""No candidate beats the bound, and what a run says of its winner adds up."""

import random
from contextlib import suppress

import pytest

import autosched
from autosched import builder as b
from autosched import plot
from autosched.cost.needed import needed_shares
from autosched.cost.program_bound import bound, device_bound, works_of
from autosched.errors import ScheduleError
from autosched.ir.dialect.compute import computes_in
from autosched.schedule.schedule import Schedule, apply_schedule
from autosched.search.exact.effort import Effort
from autosched.search.exact.program import optimum_of
from autosched.space.program_space import ProgramSpace
from tests.cost.test_estimate import IRREGULAR, TARGETS
from tests.harness import offloaded, seeds
from tests.random_graphs import random_graph
from tests.random_programs import odd_program
from tests.spaces import config_of, points, price_of


def check(program, seed):
    is_hybrid = seed % 3 == 0
    settings = {"base": "hybrid" if is_hybrid else "default", "min_occupancy": 0}
    config = config_of(target=TARGETS[seed % len(TARGETS)], space=settings)
    function, model = offloaded(program.text), config.machine
    space = ProgramSpace(function, config.machine, config.space, is_executed=False)
    least = (bound if is_hybrid else device_bound)(works_of(function, model), model)
    for point in (optimum_of(space, model, Effort(0.1)).points[0], points(space, 1, seed)[-1]):
        assert 0 <= least <= price_of(space, function, point)[0] * (1 + 1e-9)


@pytest.mark.parametrize("seed", seeds())
def test_on_random_ops(seed):
    check(odd_program(seed), seed)


@pytest.mark.parametrize("seed", seeds(1 / 6))
def test_on_random_graphs(seed):
    check(random_graph(seed), seed)


@pytest.mark.parametrize(("make", "seed"), IRREGULAR)
def test_on_irregular_programs(make, seed):
    check(make(seed), seed)


def chain(seed):
    """Steep functions between broadcasts and strided slices, on which recomputing saves work."""
    rng, rows, lines = random.Random(seed), 64, []
    kinds = [
        "exp",
        ["broadcast", "slice"][seed % 2],
        *rng.choices(["exp", "broadcast", "slice"], k=2),
        "exp",
    ]
    for n, kind in enumerate(kinds):
        old, whole = f"%x{n}", f"tensor<{rows}x32xf32>"
        if kind == "exp":
            lines.append(f"%x{n + 1} = math.exp {old} : {whole}")
        elif kind == "slice":
            rows //= 4
            lines.append(
                f"%x{n + 1} = tensor.extract_slice {old}[0, 0] [{rows}, 32] [4, 1] : {whole} to tensor<{rows}x32xf32>"
            )
        else:
            lines += [
                f"%row{n} = tensor.extract_slice {old}[0, 0] [1, 32] [1, 1] : {whole} to tensor<32xf32>",
                f"%empty{n} = tensor.empty() : {whole}",
                f"%x{n + 1} = linalg.broadcast ins(%row{n} : tensor<32xf32>) outs(%empty{n} : {whole}) dimensions = [0]",
            ]
    result = f"tensor<{rows}x32xf32>"
    lines.append(f"return %x{len(kinds)} : {result}")
    return f"func.func @f(%x0: tensor<64x32xf32>) -> {result} {{\n" + "\n".join(lines) + "\n}"


@pytest.mark.parametrize("seed", seeds())
def test_recomputing_every_producer_does_not_beat_it(seed):
    config = config_of(target=TARGETS[0], space={"base": "hybrid", "min_occupancy": 0})
    function, model = offloaded(chain(seed)), config.machine
    works, (*producers, last) = works_of(function, model), computes_in(function)
    for producer in reversed(producers):
        with suppress(ScheduleError):  # The host copies a slice of a slice.
            function = apply_schedule(function, Schedule().select(last).recompute(producer))
    for least, pin in ((bound, "host"), (device_bound, "device")):
        settings = config.space.model_copy(
            update={"pin": dict.fromkeys(computes_in(function), pin)}
        )
        space = ProgramSpace(function, config.machine, settings, is_executed=False)
        best = price_of(space, function, optimum_of(space, model, Effort(0.1)).points[0])[0]
        assert 0 < least(works, model) <= best


def test_a_gather_of_an_unknown_row_needs_one_row_of_its_table():
    def program():
        return b.gather(b.exp(b.tensor([16, 8], "f32")), b.tensor([4], "i32"), 0)

    assert needed_shares(offloaded(b.to_mlir(program))) == {"op0": 1 / 16, "op1": 1}


def tuned(folder, **config):
    workload = {"einsum": "ik,kj->ij", "sizes": {"i": 512, "j": 512, "k": 2048}, "dtype": "i32"}
    config |= {"workload": workload, "objective": "device", "verify": False}
    return autosched.tune(config, out=folder).summary


def test_a_run_explains_its_winner(tmp_path):
    summary = tuned(tmp_path / "default")
    best, why = summary["best"], summary["why"]
    assert best["limited_by"] == "instructions"
    assert summary["bound_s"] <= summary["device_bound_s"] <= best["device_s"]
    assert best["device_s"] < 1.5 * summary["device_bound_s"]
    assert sum(why["kernel"].values()) == pytest.approx(best["device_breakdown"]["kernel_s"])
    assert why["operations"]["count"] == 2 * 512 * 512 * 2048
    assert 0.6 < why["operations"]["per_s"] / why["operations"]["peak_per_s"] < 1
    assert min(why["set_back"].values()) >= best["device_s"] * (1 - 1e-9)
    assert len(plot.roofline(tmp_path / "default").lines) == 4
    other = tuned(tmp_path / "cinnamon", space="cinnamon")
    assert (other["bound_s"], other["device_bound_s"]) == (
        summary["bound_s"],
        summary["device_bound_s"],
    )


def test_operations_on_the_host_are_not_held_against_the_devices_peak(tmp_path):
    summary = tuned(tmp_path, space={"base": "hybrid", "pin": {"op0": "host"}})
    assert summary["why"]["operations"]["count"] and summary["best"]["on_host"]
    assert summary["why"]["operations"]["peak_per_s"] is None
