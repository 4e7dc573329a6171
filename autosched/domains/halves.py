"""Which `f32` arrays only stand in for a half type, while the sums in them are computed.

`passes.widen_accumulators` makes such arrays. A device may keep them in the half type.
"""

from collections.abc import Iterator

from xdsl.dialects import arith, memref
from xdsl.dialects.builtin import bf16, f16, f32
from xdsl.dialects.linalg.ops import FillOp
from xdsl.ir import Attribute, BlockArgument, Operation, SSAValue

from autosched.ir.analysis.access import ACCESSING, Load, Store
from autosched.ir.analysis.views import root_of
from autosched.ir.dialect.accumulation import accumulation_of, feeds_itself
from autosched.ir.dialect.compute import ComputeOp
from autosched.ir.dialect.effects import mark_of, users_of
from autosched.ir.dialect.roundings import HALF
from autosched.ir.dtypes import dtype_of, element_of
from autosched.ir.scalars import constant_of

_HALVES = frozenset[Attribute]({bf16, f16})
_NONE = frozenset[Attribute]()


def half_of(array: SSAValue) -> Attribute | None:
    """Return the half type that holds an array's first values, and to which its sums are rounded.

    Copies of the array are followed. Only one store may add terms to them, since the program does
    not round between two.
    """
    if element_of(array.type) != f32:
        return None
    flow = _Flow()
    flow.visit(root_of(array))
    is_rounded = len(flow.halves) == 1 and flow.is_rounded and len(flow.adders) < 2
    return next(iter(flow.halves)) if is_rounded else None


class _Flow:
    """Arrays that exchange values in `f32`, and the half types that suit all their other uses."""

    def __init__(self) -> None:
        self.halves, self.is_rounded = _HALVES, False
        self.adders: set[Operation] = set()
        self._seen: set[SSAValue] = set()

    def visit(self, array: SSAValue) -> None:
        if array in self._seen or not self.halves:
            return
        self._seen.add(array)
        if half := mark_of(array, HALF):  # Whoever marked it has seen all its uses.
            self._round(half)
            return
        if not isinstance(array.owner, memref.AllocOp):
            self.halves = _NONE
        for op in _accessors(array):
            if not self.halves:
                return
            if isinstance(op, Load):
                self._follow(op)
            elif accumulation_of(op):
                self.adders.add(op)
            elif isinstance(op, Store):
                self._admit(op.value)
            elif isinstance(op, FillOp):
                self._admit(op.inputs[0])
            elif isinstance(op, memref.CopyOp):
                for side in op.operands:
                    self.visit(_array_of(side))
            else:
                self.halves = _NONE

    def _round(self, half: Attribute) -> None:
        self.halves, self.is_rounded = self.halves & {half}, True

    def _follow(self, load: Load) -> None:
        """Look at where a loaded value goes."""
        for user in (use.operation for use in load.results[0].uses):
            if isinstance(user, arith.TruncFOp):
                self._round(user.result.type)
            elif isinstance(user, Store):
                self.visit(_array_of(user.memref))
            elif not feeds_itself(load):
                self.halves = _NONE

    def _admit(self, value: SSAValue) -> None:
        """Look at where a value comes from that is stored."""
        if isinstance(value.owner, Load):
            self.visit(_array_of(value.owner.memref))
        elif isinstance(value.owner, arith.ExtFOp):
            self.halves &= {value.owner.input.type}
        elif (number := constant_of(value)) is not None:
            self.halves = frozenset(x for x in self.halves if number.astype(dtype_of(x)) == number)
        else:
            self.halves = _NONE


def _accessors(array: SSAValue) -> Iterator[Operation]:
    """Yield the ops that use an array, and in place of a compute those in its kernel."""
    for user in users_of(array):
        if isinstance(user, ComputeOp):
            ops = ACCESSING.within(user)
            yield from (op for op in ops if array in map(_array_of, op.operands))
        else:
            yield user


def _array_of(view: SSAValue) -> SSAValue:
    """Return the host's array behind a view, or behind an argument of a kernel."""
    root = root_of(view)
    if isinstance(root, BlockArgument) and isinstance(op := root.block.parent_op(), ComputeOp):
        return root_of((*op.inputs, *op.outputs)[root.index])
    return root
