"""The loop nests that only fill or copy, which the host keeps."""

from math import prod

from xdsl.dialects import arith
from xdsl.dialects.linalg.ops import FillOp

from autosched.ir.analysis.access import Load, Store, accesses_in
from autosched.ir.analysis.loops import (
    Loop,
    before,
    defined_in,
    erase,
    loops_between,
    perfect_nest,
    remove_loop,
    trips,
    var_of,
)
from autosched.ir.analysis.proofs import injective
from autosched.ir.dialect.effects import effects_of
from autosched.ir.dtypes import shape_of


def only_fills(nest: Loop) -> bool:
    return all(isinstance(a.op, Store) and _is_fixed(a.op, nest) for a in accesses_in(nest))


def only_moves(nest: Loop) -> bool:
    """Whether the nest stores only fixed values and loaded ones, at places that no data decides."""
    return all(
        access.address.bounded
        and (
            not isinstance(access.op, Store)
            or isinstance(access.op.value.owner, Load)
            or _is_fixed(access.op, nest)
        )
        for access in accesses_in(nest)
    )


def _is_fixed(store: Store, nest: Loop) -> bool:
    return isinstance(store.value.owner, arith.ConstantOp) or not defined_in(store.value, nest)


def simplify_moves(nest: Loop) -> None:
    """Make a `linalg.fill` of a whole fill, and drop the iterations that later ones overwrite."""
    band, accesses = [nest, *perfect_nest(nest.body.block)], accesses_in(nest)
    read, written = effects_of(nest)
    stores = [access for access in accesses if access.writes]
    if read & written or any(loops_between(a.op, nest.parent_op()) != band for a in stores):
        return
    points = list(map(var_of, band))
    if (
        only_fills(nest)
        and len(written) == len(stores)
        and all(
            store.in_bounds
            and prod(map(trips, band)) == prod(shape_of(store.buffer.type))
            and injective([store.address], points)
            for store in stores
        )
    ):
        for store in stores:
            value = store.op.operands[0]
            if isinstance(constant := value.owner, arith.ConstantOp):
                value = before(nest).insert(constant.clone()).result
            before(nest).insert(FillOp([value], [store.buffer], [])).location = nest.location
        erase(nest)
        return
    used = {var for store in stores for var in store.address.vars}
    for loop in reversed(band):
        if var_of(loop) not in used and all(store.address.bounded for store in stores):
            remove_loop(loop, iteration=trips(loop) - 1)
