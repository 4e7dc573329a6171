"""The device layout keeps the rules of a DMA, checked by listing every address."""

from itertools import combinations, product
from math import prod

import pytest

from autosched import builder as b
from autosched.ir.dtypes import shape_of
from autosched.schedule.schedule import Schedule, apply_schedule
from autosched.space.program_space import ProgramSpace
from autosched.targets.events import HostTransfer, Reload
from tests.harness import events_in, lay_out, lowered, offloaded, seeds
from tests.random_programs import random_program
from tests.spaces import config_of, points, scheduled, space_of


def layouts_of(program, seed):
    config = config_of(target=["tiny", "upmem-v1a"][seed % 2], space={"min_occupancy": 0})
    function = offloaded(program.text)
    space = ProgramSpace(function, config.machine, config.space)
    for point in points(space, 2, seed):
        yield lay_out(lowered(scheduled(space, function, point)), config.target)


def check_kernel(kernel):
    for tile, placed in kernel.tiles.items():
        assert placed.offset % 8 == placed.bytes % 8 == kernel.own_bytes % 8 == 0
        if (mirror := placed.mirror) is None:
            continue
        buffer, first = kernel.memory[mirror.buffer], mirror.base + mirror.column
        word, length = max(8 // buffer.itemsize, 1), prod(shape_of(tile.type)[-1:])
        assert buffer.offset % 8 == buffer.slot_bytes % 8 == mirror.window % word == 0
        for values in product(*(range(var.extent) for var in first.vars if first.bounded)):
            at = dict(zip(first.vars, values, strict=False))
            base, column = (
                e.evaluate(lambda v, at=at: at.get(v, 0)) for e in (mirror.base, mirror.column)
            )
            start = min(column - column % word, mirror.last_start)
            assert (base + start) % word == 0 and (mirror.is_shifted or start == column)
            last_row = base + sum((extent - 1) * stride for extent, stride in mirror.rows)
            assert (last_row + start + mirror.window) * buffer.itemsize <= buffer.slot_bytes
            assert column + length - word < start + mirror.window


@pytest.mark.parametrize("seed", seeds(1 / 3))
def test_every_dma_is_aligned_and_stays_in_its_leafs_slot(seed):
    for layout in layouts_of(random_program(seed, extents=(3, 7, 17, 30, 33)), seed):
        for kernel in layout.kernels.values():
            check_kernel(kernel)
            places = {(p.offset, p.offset + p.bytes) for p in kernel.memory.values()}
            assert all(a[1] <= b[0] for a, b in combinations(sorted(places), 2))


def layout_of(schedule, sizes, target="upmem-rank"):
    _, function, target = space_of("ik,k->i", sizes, target)
    return lay_out(lowered(apply_schedule(function, schedule)), target)


def test_odd_rows_are_padded_and_the_host_pays_for_packing_them():
    steps = Schedule().expand_dim("i", 7).peel_right("i").tile("k", 111).stage("k.tile", 8)
    layout = layout_of(steps, {"i": 21, "k": 333})
    (kernel,) = layout.kernels.values()
    matrix, _, result = (kernel.memory[argument] for argument in kernel.launch.body.block.args)
    assert (matrix.pitch, matrix.slot_bytes, result.slot_bytes) == (334, 3 * 334 * 4, 16)
    check_kernel(kernel)
    assert events_in(layout.call, HostTransfer)[0].packing.bytes == 7 * matrix.slot_bytes
    even = Schedule().expand_dim("i", 7).peel_right("i").stage("i", 8)
    assert not events_in(layout_of(even, {"i": 28, "k": 332}).call, HostTransfer)[0].packing.bytes


def why_too_large(layout):
    return next(layout.overflows(), None)


def test_the_runtime_keeps_its_share_of_the_scratchpad():
    steps = Schedule().expand_dim("i", 1).peel_right("i").stage("i", 8)
    assert why_too_large(layout_of(steps, {"i": 2, "k": 7900})) is None
    assert "the runtime" in why_too_large(layout_of(steps, {"i": 2, "k": 8100}))
    assert "the runtime" in why_too_large(layout_of(steps, {"i": 2, "k": 7900}, target="upmem-v1b"))


def test_kernels_that_do_not_fit_together_are_shared_or_reloaded():
    def program(terms):
        x = b.tensor([8], "i32")
        for term in terms:
            x = x + term
        return x

    def layout(terms):
        function = offloaded(b.to_mlir(program, terms))
        target = config_of(target={"base": "upmem-rank", "dpu": {"code": {"memory": 3200}}}).target
        return lay_out(lowered(apply_schedule(function, Schedule().stage(align=8))), target)

    different, alike = layout(range(1, 9)), layout([1] * 8)
    assert why_too_large(different) is None and len(different.binaries) > 1
    reloads = [(x.times, x.origin) for x in events_in(different.call, Reload)]
    assert reloads == [(1, launches[0]) for launches in different.binaries]
    assert len(alike.binaries) == len(set(alike.deduplicated.values())) == 1
    assert not events_in(alike.call, Reload)


def test_kernels_that_differ_in_the_sign_of_a_zero_do_not_share_code():
    computes = "".join(
        f"""cnm.compute ins() outs(%Y[(d) -> (d)] : memref<4x2xf32>)
          on hierarchy<4> do (%y: memref<2xf32>) {{
          %zero = arith.constant {zero} : f32
          affine.store %zero, %y[0] : memref<2xf32>
        }}
        """
        for zero in ("0.0", "-0.0", "0.0")
    )
    function = offloaded(f"func.func @f(%Y: memref<4x2xf32>) {{ {computes} return }}")
    first, second, _ = (layout := lay_out(lowered(function), config_of().target)).kernels
    assert list(layout.deduplicated.values()) == [first, second, first]
