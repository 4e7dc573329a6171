"""Kernels that only sum the products of two inputs, and the role of each of their classes.

    y[b, v, m] += W[b, m, k] * x[b, v, k]

With `W` as the matrix, `b` is a batch, `v` counts vectors, `m` counts outputs and `k` terms.
"""

from collections.abc import Sequence
from enum import Enum, auto
from math import prod
from typing import NamedTuple

from xdsl.dialects import arith
from xdsl.ir import Attribute, Operation

from autosched.domains.halves import half_of
from autosched.ir.analysis.access import STORES, Access, Load, accesses_of
from autosched.ir.analysis.expr import Var
from autosched.ir.analysis.loops import (
    Loop,
    ancestors,
    defined_in,
    loops_between,
    perfect_nest,
    var_of,
)
from autosched.ir.dialect.accumulation import accumulation_of
from autosched.ir.dialect.compute import ComputeOp
from autosched.ir.dialect.effects import users_of, writes
from autosched.ir.dialect.kernel import Kernel
from autosched.ir.dialect.roundings import roundings_in
from autosched.ir.dialect.trips import DataLoop
from autosched.ir.dtypes import element_of


class Role(Enum):
    BATCH = auto()
    VECTOR = auto()
    OUTPUT = auto()
    TERM = auto()

    @staticmethod
    def of(moves_sums: bool, moves_matrix: bool, moves_vector: bool) -> "Role":
        """Return the role of a class, from the operands that it indexes."""
        if not moves_sums:
            return Role.TERM
        if not moves_matrix:
            return Role.VECTOR
        return Role.BATCH if moves_vector else Role.OUTPUT


class Contraction(NamedTuple):
    """One store that adds the product of the kernel's two inputs to its output."""

    sums: Access
    inputs: tuple[Access, Access]
    loops: Sequence[Var]
    """The loops around it, outermost first."""

    @property
    def element(self) -> Attribute | None:
        """The type of the inputs, if they agree."""
        first, second = (element_of(x.buffer.type) for x in self.inputs)
        return first if first == second else None

    @property
    def terms(self) -> list[Var]:
        return [var for var in self.loops if var not in self.sums.address.vars]

    def loops_of(self, role: Role, matrix: int) -> list[Var]:
        """`matrix` is the position of that input."""
        accesses = self.sums, self.inputs[matrix], self.inputs[1 - matrix]
        moved = [access.address.vars for access in accesses]
        return [var for var in self.loops if Role.of(*(var in x for x in moved)) == role]

    def extent_of(self, role: Role, matrix: int) -> int:
        return prod(var.extent for var in self.loops_of(role, matrix))


def contraction_at(store: Operation, kernel: Kernel) -> Contraction | None:
    """The inputs may be widened before they are multiplied. All indices must be linear."""
    found, loops = accumulation_of(store), loops_between(store, kernel)
    if not (found and found.combiner.op in (arith.AddfOp, arith.AddiOp)) or loops is None:
        return None
    product, *others = (term.owner for term in found.terms)
    if others or not isinstance(product, arith.MulfOp | arith.MuliOp):
        return None
    factors = (factor.owner for factor in product.operands)
    loads = [x.input.owner if isinstance(x, _WIDENINGS) else x for x in factors]
    reads = {read.buffer: read for x in loads if isinstance(x, Load) for read in accesses_of(x)}
    (sums,), arguments = accesses_of(store), kernel.body.block.args
    if len(kernel.inputs) != 2 or {*reads} != {*arguments[:2]} or (sums.buffer,) != arguments[2:]:
        return None
    inputs, around = (reads[arguments[0]], reads[arguments[1]]), [var_of(x) for x in loops]
    atoms = {atom for access in (sums, *inputs) for atom in access.address.terms}
    is_box = all(len(index.terms) < 2 for index in sums.indices)
    return Contraction(sums, inputs, around) if is_box and atoms <= {*around} else None


_WIDENINGS = (arith.ExtFOp, arith.ExtSIOp, arith.ExtUIOp)


def contraction_of(compute: ComputeOp) -> Contraction | None:
    """Return what a compute does, if that is one perfect nest around one contraction."""
    stores = STORES.within(compute)
    found = contraction_at(stores[0], compute) if len(stores) == 1 else None
    return found if found and len(found.loops) == len(perfect_nest(compute.kernel)) else None


def why_not_contraction(compute: ComputeOp) -> str | None:
    if roundings_in(compute):
        return "its sums are rounded already, and round_sums must be its last step"
    return None if contraction_of(compute) else "its kernel is no sum of products of two inputs"


def why_not_pack_rows(compute: ComputeOp, matrix: int, batches: int, outputs: int) -> str | None:
    if (found := contraction_of(compute)) is None:
        return why_not_contraction(compute)
    if batches > (most := found.extent_of(Role.BATCH, matrix)):
        return f"a row cannot hold {batches} batches: the loops that index both inputs have {most}"
    if outputs > (most := found.extent_of(Role.OUTPUT, matrix)):
        return f"a row cannot hold {outputs} outputs: the loops of the matrix alone have {most}"
    return None


def why_not_round(compute: ComputeOp) -> str | None:
    """Return why the program's precision would change if a compute's sums were rounded."""
    if len(compute.outputs) != 1 or not half_of(compute.outputs[0]):
        return (
            "the sums start or end in a type that is wider than a half, so they may not be rounded"
        )
    sums = compute.distribution[-1].window
    for loop in (op for op in ancestors(compute) if isinstance(op, Loop | DataLoop)):
        others = (op for op in users_of(sums.root) if op is not compute and loop.is_ancestor(op))
        moves = any(defined_in(var.key, loop) for var in sums.offset.vars)
        if not (moves or any(writes(op, sums.root) for op in others)):
            return "the sums grow over the trips of a host loop, so they may not be rounded in each"
    return None


def why_not_round_chunks(found: Contraction) -> str | None:
    if len(found.terms) > 1:
        return "its sums run over several classes, so the accumulators must stay in place"
    return None
