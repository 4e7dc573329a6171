"""Running parts of a kernel on the host, for the steps that leave only a loop on the device."""

from collections.abc import Mapping, Sequence

from xdsl.builder import Builder
from xdsl.dialects import memref
from xdsl.dialects.linalg.ops import FillOp
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.rewriter import InsertPoint

from autosched.ir.analysis.access import accesses_in, build_load, build_store, redirect
from autosched.ir.analysis.expr import Expr, Var, exprs, variables
from autosched.ir.analysis.loops import before, build_loop, build_nest, erase, inside, statements
from autosched.ir.dialect.compute import ComputeOp, Operand
from autosched.ir.dialect.kernel import add_window, build_buffer, remove_operand
from autosched.ir.dtypes import Shape, element_of, is_shaped
from autosched.ir.scalars import build_constant
from autosched.passes.normalize import remove_dead_code


class HostLeaf:
    """A loop nest on the host over the leaves of a compute, which sees operands as they do."""

    def __init__(
        self, compute: ComputeOp, builder: Builder, only: Mapping[Var, Expr] | None = None
    ) -> None:
        """With `only`, the nest runs over the variables from which that gives some dimensions."""
        self._dims = dict(only or {})
        points = compute.dims if only is None else variables(only.values())
        self.builder, self.at = build_nest(builder, points)
        self.coordinates = self.at(exprs(compute.dims))
        self._kernel = compute.kernel
        self._operands: dict[SSAValue, Operand] = dict(
            zip(compute.kernel.args, compute.distribution, strict=True)
        )
        self._copies: dict[SSAValue, SSAValue] = {}

    def load(self, builder: Builder, argument: SSAValue, indices: Sequence[Expr]) -> SSAValue:
        return build_load(builder, *self._place(argument, indices))

    def store(
        self, builder: Builder, value: SSAValue, argument: SSAValue, indices: Sequence[Expr]
    ) -> None:
        build_store(builder, value, *self._place(argument, indices))

    def _place(self, argument: SSAValue, indices: Sequence[Expr]) -> tuple[SSAValue, list[Expr]]:
        operand = self._operands[argument]
        return operand.host, [
            *self.at([i.substitute(self._dims) for i in operand.indices]),
            *indices,
        ]

    def value(self, value: SSAValue) -> SSAValue:
        """Compute a value of the kernel's own block."""
        if isinstance(op := value.owner, Operation) and op.parent is self._kernel:
            if value not in self._copies:
                self.run(op)
            return self._copies[value]
        return value

    def run(self, op: Operation) -> Operation:
        """Copy an op of the kernel's own block, after those whose values it needs."""
        for operand in (x for inner in op.walk() for x in inner.operands):
            self.value(operand)
        copy = self.builder.insert(op.clone(self._copies))
        accesses = [a for a in accesses_in(copy) if a.buffer in self._operands]
        for access in reversed(accesses):
            is_whole = access.op is copy
            redirect(access, *self._place(access.buffer, access.indices))
            if is_whole:  # The op itself was replaced.
                copy = self._last()
                self._copies.update(zip(op.results, copy.results, strict=True))
        # Redirecting erases the addressing that it leaves unused.
        self._copies = {
            old: new
            for old, new in self._copies.items()
            if isinstance(new.owner, Operation) and new.owner.parent is not None
        }
        return copy

    def _last(self) -> Operation:
        following = self.builder.insertion_point.insert_before
        assert following is not None and following.prev_op is not None
        return following.prev_op


def build_filled_buffer(
    builder: Builder, element: Attribute, shape: Shape, name: str, number: float
) -> SSAValue:
    """Allocate a memref on the host, and fill it with a number."""
    buffer = build_buffer(builder, element, shape, name)
    builder.insert(FillOp([build_constant(builder, number, element)], [buffer], []))
    return buffer


def expose_registers(compute: ComputeOp) -> list[SSAValue]:
    """Make an output of each scalar that the kernel's own block allocates, and return those."""
    outputs: list[SSAValue] = []
    for local in [op for op in compute.kernel.ops if isinstance(op, memref.AllocaOp)]:
        element, name = element_of(local.memref.type), local.memref.name_hint
        host = build_buffer(before(compute), element, compute.hierarchy, name)
        outputs.append(add_operand(compute, host, is_output=True))
        local.memref.replace_all_uses_with(outputs[-1])
        erase(local)
    return outputs


def add_operand(compute: ComputeOp, host: SSAValue, is_output: bool) -> SSAValue:
    """Add a memref whose leading axes are the workgroup's, and return the kernel's argument."""
    return add_window(compute, Operand(host, exprs(compute.dims), is_output))


def run_stores(compute: ComputeOp, ops: Sequence[Operation], builder: Builder) -> None:
    """Let the host run some straight ops of the kernel's own block, for every leaf."""
    if any(access.writes for op in ops for access in accesses_in(op)):
        leaf = HostLeaf(compute, builder)
        for op in ops:
            leaf.run(op)


def keep_only(compute: ComputeOp, loop: Operation) -> None:
    """Erase the kernel's stores outside a loop, and move into it the values that it needs."""
    start = Builder(InsertPoint.at_start(loop.regions[0].block))
    copies: dict[SSAValue, SSAValue] = {}

    def sunk(value: SSAValue) -> SSAValue:
        if not isinstance(op := value.owner, Operation) or op.parent is not compute.kernel:
            return value
        if value not in copies:
            copies[value] = start.insert(op.clone({x: sunk(x) for x in op.operands})).results[0]
        return copies[value]

    for op in list(loop.regions[0].walk()):
        op.operands = list(map(sunk, op.operands))
    for op in reversed(statements(compute.kernel)):
        if op is not loop:
            erase(op)


def drop_unused_operands(compute: ComputeOp) -> None:
    remove_dead_code(compute)
    for position, argument in reversed(list(enumerate(compute.kernel.args))):
        if is_shaped(argument.type) and argument.first_use is None:
            remove_operand(compute, position)


def as_one_op(host: Builder) -> Builder:
    """A loop of one trip keeps what is built in it one op of the host's, even for one element."""
    return inside(build_loop(host, 1, False, "n"))
