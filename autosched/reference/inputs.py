"""Seeded inputs that expose a wrong schedule: full-range integers, and floats of both signs."""

from collections.abc import Sequence

import numpy as np
from xdsl.dialects import func, scf
from xdsl.ir import BlockArgument, Operation, SSAValue

from autosched.ir.access import Load, accesses_in
from autosched.ir.compute import ComputeOp
from autosched.ir.dtypes import Array, dtype_of, shape_of
from autosched.ir.effects import effects_of, origin_of
from autosched.ir.expr import Expr
from autosched.ir.loops import value_of
from autosched.ir.views import root_of

_LONGEST_RAGGED_LOOP = 16


def random_inputs(
    function: func.FuncOp,
    seed: int,
    narrowing: int = 1,
    spread: float | None = None,
    known: Sequence[Array] = (),
) -> list[Array]:
    """Integers that end up as indices stay below the axis's size, divided by `narrowing`.

    With `spread`, floats lie that near to 1 and integers are odd, so roots and products survive.
    `known` holds the values of the last arguments.
    """
    generator, limits = np.random.default_rng(seed), _index_limits(function)
    arrays: list[Array] = []
    for argument in function.args[: len(function.args) - len(known)]:
        shape, dtype = shape_of(argument.type), dtype_of(argument.type)
        if dtype.kind == "f":
            array = np.asarray(generator.random(shape, dtype))
            array *= 2 * (spread or 1)
            array += 1 - spread if spread else -1
        elif dtype.kind == "b":
            array = generator.integers(0, 2, shape, dtype)
        else:
            low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
            if argument in limits:
                low, high = 0, min(high, (limits[argument] - 1) // narrowing)
            array = generator.integers(low, high, shape, dtype, endpoint=True)
            array |= bool(spread and argument not in limits)
        arrays.append(np.asarray(array))
    return [*arrays, *known]


def _index_limits(function: func.FuncOp) -> dict[SSAValue, int]:
    """The size below which each source of an index or of a loop bound must stay."""
    pending: list[tuple[SSAValue, int]] = []

    def note(buffer: SSAValue, indices: tuple[Expr, ...]) -> None:
        for index, extent in zip(indices, shape_of(buffer.type), strict=False):
            pending.extend((value_of(var), extent) for var in index.vars if not var.bounded)

    for access in accesses_in(function):
        note(access.buffer, access.indices)
    for op in function.walk():
        if isinstance(op, scf.ForOp):
            pending += [(bound, _LONGEST_RAGGED_LOOP) for bound in (op.lb, op.ub)]
        for operand in op.distribution if isinstance(op, ComputeOp) else ():
            note(operand.host, operand.indices)
    limits: dict[SSAValue, int] = {}
    while pending:
        value, limit = pending.pop()
        if limit < limits.get(value, limit + 1):
            limits[value] = limit
            pending += [(source, limit) for source in _sources(value, function)]
    return limits


def _sources(value: SSAValue, function: func.FuncOp) -> list[SSAValue]:
    """The scalars and memrefs from which a scalar or a memref takes its content."""
    owner = value.owner
    if isinstance(owner, Load):
        return [origin_of(owner.memref)]
    parent = value.block.parent_op() if isinstance(value, BlockArgument) else None
    sources: list[SSAValue] = []
    if isinstance(value, BlockArgument) and isinstance(parent, ComputeOp):
        sources.append(origin_of(parent.distribution[value.index].host))
    elif isinstance(owner, Operation):
        sources += owner.operands
    for op in function.body.block.ops:
        if root_of(value) in effects_of(op)[1]:
            sources += map(origin_of, effects_of(op)[0])
    stores = (access for access in accesses_in(function) if access.writes)
    return sources + [origin_of(a.op.operands[0]) for a in stores if a.buffer is value]
