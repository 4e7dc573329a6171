"""The stores with which a schedule rounds sums to a half type, as a device does when it reads them.

They are no part of what the program means. The reference and the verifier leave them out, so
that the rest of a schedule is checked as strictly as any other.
"""

from collections.abc import Iterator, Sequence

from xdsl.builder import Builder
from xdsl.dialects import arith
from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import Attribute, Operation, SSAValue

from autosched.ir.analysis.access import STORES, Load, accesses_of, build_load, build_store
from autosched.ir.analysis.expr import Expr
from autosched.ir.scalars import build_conversion

ROUNDING = "cnm.rounding"
"""On the `truncf` of `y = extf(truncf(y))`: a schedule has added that store."""
HALF = "cnm.half"
"""On partial sums, or on a task's argument: the half type to which the program rounds them."""
JOINED = "cnm.joined"
"""On an array of partial sums: the device adds its planes to the first."""


def joining_rounds(ways: int) -> Iterator[tuple[int, int]]:
    """Yield for each round how many later planes are added to the earlier, and how many remain."""
    while ways > 1:
        added, ways = ways // 2, ways - ways // 2
        yield added, ways


def build_rounding(builder: Builder, sums: SSAValue, at: Sequence[Expr], half: Attribute) -> None:
    wide = build_load(builder, sums, at)
    narrow = build_conversion(builder, wide, half)
    assert isinstance(narrow.owner, Operation)
    narrow.owner.attributes[ROUNDING] = UnitAttr()
    build_store(builder, build_conversion(builder, narrow, wide.type), sums, at)


def rounds_to(op: Operation) -> Attribute | None:
    """Return the half type, if an op is such a store. The mark alone does not make it one."""
    if not (STORES[type(op)] and isinstance(widening := op.operands[0].owner, arith.ExtFOp)):
        return None
    narrowing = widening.input.owner
    if not (isinstance(narrowing, arith.TruncFOp) and ROUNDING in narrowing.attributes):
        return None
    if not isinstance(load := narrowing.input.owner, Load):
        return None
    (read,), (written,) = accesses_of(load), accesses_of(op)
    is_in_place = read.buffer is written.buffer and read.address == written.address
    return narrowing.result.type if is_in_place else None


def roundings_in(scope: Operation) -> list[Operation]:
    return [store for store in STORES.within(scope) if rounds_to(store)]
