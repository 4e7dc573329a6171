"""The C of the ops that kernels and the host have in common: scalars, loops and accesses."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

from xdsl.dialects import arith, memref, scf
from xdsl.dialects.linalg.ops import FillOp
from xdsl.ir import Block, Operation, SSAValue

from autosched.ir.analysis.access import Access, Load, Store, accesses_of, is_pure
from autosched.ir.analysis.expr import Expr, Var
from autosched.ir.analysis.loops import (
    Loop,
    following,
    index_of,
    is_index_arithmetic,
    loop_name,
    name_of,
    ranges_of,
    statements,
    terminator_of,
    value_of,
)
from autosched.ir.analysis.proofs import within
from autosched.ir.analysis.views import View
from autosched.ir.dialect.kernel import Allocation
from autosched.ir.dtypes import INDEX, Shape, is_shaped, shape_of
from autosched.ir.scalars import constant_of, function_of
from autosched.ir.text.mlir import error_at
from autosched.machines.upmem.export.element_types import I64, c_type, literal
from autosched.machines.upmem.export.indices import IndexPrinter
from autosched.machines.upmem.export.scalars import expression_of
from autosched.machines.upmem.export.text import Writer, grouped

_LONGEST_INLINED = 64


@dataclass
class Iteration:
    """What the program's names stand for in one copy of an unrolled body."""

    values: dict[SSAValue, str] = field(default_factory=dict[SSAValue, str])
    """The C of each scalar, and the name of each buffer."""
    variables: dict[Var, Expr] = field(default_factory=dict[Var, Expr])
    """The variables of unrolled loops, in terms of the counters of their blocks."""

    def bound(self, var: Var, value: Expr) -> "Iteration":
        return Iteration(dict(self.values), self.variables | {var: value})


class StatementWriter(ABC):
    """Writes the body of one C function. A subclass says where buffers lie."""

    def __init__(self, on_host: bool) -> None:
        self.out, self.iteration = Writer(), Iteration()
        self.indices = IndexPrinter(self._variable, 64 if on_host else 32)
        self.counters: dict[Var, str] = {}
        self._on_host = on_host
        self._op: Operation | None = None

    @abstractmethod
    def allocate(self, op: Allocation) -> None:
        """Give a new buffer its name in `iteration.values`."""

    @abstractmethod
    def element(self, access: Access) -> str:
        """Return the element that an access reaches, as an lvalue."""

    @abstractmethod
    def out_of_range(self, buffer: SSAValue, index: str, extent: int) -> str:
        """Return the statement that fails the call."""

    def extents(self, buffer: SSAValue) -> Shape:
        """Return what the indices of a buffer must stay below."""
        return shape_of(buffer.type)

    def block(self, block: Block) -> None:
        for op in statements(block):
            self.statement(op)

    def statement(self, op: Operation) -> None:
        self._op = op
        if isinstance(op, Load):
            self.load(op)
        elif isinstance(op, Store):
            self.store(op)
        elif isinstance(op, memref.CopyOp):
            self.copy(op)
        elif isinstance(op, FillOp):
            (access,) = accesses_of(op)
            with self.nest(access.points):
                self.out.line(f"{self.checked(access)} = {self.value(op.operands[0])};")
        elif isinstance(op, Loop | scf.ForOp):
            self.loop(op)
        elif isinstance(op, scf.WhileOp):
            self._while(op)
        elif isinstance(op, scf.IfOp):
            self._branch(op)
        elif isinstance(op, Allocation):
            self.allocate(op)
        elif isinstance(op, View | arith.ConstantOp) or is_index_arithmetic(op):
            pass  # These are folded into their uses.
        elif function_of(op) is not None:
            self.define(op.results[0], self.expression(op), _is_inlined(op))
        else:
            raise error_at(op, "it cannot be exported")

    def expression(self, op: Operation) -> str:
        return expression_of(op, [self.value(x) for x in op.operands], self._on_host)

    def define(self, value: SSAValue, text: str, is_inlined: bool = False) -> None:
        if not is_inlined or len(text) > _LONGEST_INLINED:
            name = self.out.names.temporary()
            text = self.out.declare(f"const {c_type(value.type).name}", name, text)
        self.iteration.values[value] = text

    def value(self, value: SSAValue) -> str:
        if value in self.iteration.values:
            return self.iteration.values[value]
        if (number := constant_of(value)) is not None:
            return literal(number, c_type(value.type))
        index = self.indices.value(self.bind(index_of(value)))
        type = c_type(value.type)
        return index if type == I64 else f"({type.name}){grouped(index)}"

    def bind(self, expr: Expr) -> Expr:
        """Return an expression as it reads in the present copy of an unrolled body."""
        return expr.substitute(self.iteration.variables) if self.iteration.variables else expr

    def _variable(self, var: Var) -> str:
        if var in self.counters:
            return self.counters[var]
        if value_of(var) not in self.iteration.values:
            assert self._op is not None
            cause = f"it uses the host's {name_of(value_of(var))}; pass that in a buffer"
            raise error_at(self._op, f"it cannot be exported, since {cause}")
        return self.iteration.values[value_of(var)]

    def load(self, op: Load) -> None:
        (access,) = accesses_of(op)
        self.define(op.results[0], self.checked(access), _is_inlined(op))

    def store(self, op: Store) -> None:
        (access,) = accesses_of(op)
        self.out.line(f"{self.checked(access)} = {self.value(op.value)};")

    def copy(self, op: memref.CopyOp) -> None:
        source, target = accesses_of(op)
        with self.nest(target.points):
            self.out.line(f"{self.checked(target)} = {self.checked(source)};")

    def checked(self, access: Access) -> str:
        for buffer, indices in access.to_check:
            self.check(buffer, indices)
        return self.element(access)

    def check(self, buffer: SSAValue, indices: Sequence[Expr], extents: Shape = ()) -> None:
        """Write a test for each index that is not certain to be in range."""
        for index, extent in zip(indices, extents or self.extents(buffer), strict=False):
            if not within(index, extent):
                text = self.indices.value(self.bind(index))
                with self.out.block(f"if ((uint64_t){grouped(text)} >= {extent})"):
                    self.out.line(self.out_of_range(buffer, text, extent))

    @contextmanager
    def counting(self, var: Var, hint: str | None, prefix: str = "") -> Iterator[None]:
        """Open a loop over a variable. One that has a single value is in no expression."""
        if var.extent == 1:
            yield
            return
        with self.out.names.scope():
            name = self.counters[var] = self.out.names.counter(hint)
            type = f"int{self.indices.bits if var.extent < 1 << 31 else 64}_t"
            head = f"{prefix}for ({type} {name} = 0; {name} < {var.extent}; {name}++)"
            with self.out.block(head):
                yield

    @contextmanager
    def nest(self, points: Sequence[Var], letter: str = "e") -> Iterator[None]:
        with ExitStack() as stack:
            for axis, var in enumerate(points):
                stack.enter_context(self.counting(var, f"{letter}{axis}"))
            yield

    def loop(self, op: Loop | scf.ForOp) -> None:
        variable, ranges = op.body.block.args[0], ranges_of(op)
        if ranges is None:
            assert isinstance(op, scf.ForOp)
            self._loop_with_bounds(op)
        elif ranges[0]:
            with self.counting(Var.below(variable, len(ranges[0])), hint_of(op)):
                self.block(op.body.block)

    def _loop_with_bounds(self, op: scf.ForOp) -> None:
        """A step that is not positive gives no trips, and the last step must not overflow."""
        variable, out = op.body.block.args[0], self.out
        start, end, step = map(self.value, (op.lb, op.ub, op.step))
        end = out.declare("const int64_t", out.names.temporary(), end)
        is_unit = index_of(op.step) == Expr.of(1)
        if not is_unit:
            step = out.declare("const int64_t", out.names.temporary(), step)
        with out.names.scope():
            name = self.iteration.values[variable] = out.names.counter(hint_of(op))
            condition, advance = f"{name} < {end}", f"{name}++"
            if not is_unit:
                has_room = f"(uint64_t){end} - (uint64_t){name} > (uint64_t){step}"
                condition += f" && {step} > 0"
                advance = f"{name} = {has_room} ? {name} + {step} : {end}"
            with out.block(f"for (int64_t {name} = {start}; {condition}; {advance})"):
                self.block(op.body.block)

    def _while(self, op: scf.WhileOp) -> None:
        block = op.before_region.block
        with self.out.block("for (;;)"):
            self.block(block)
            with self.out.block(f"if (!{grouped(self.value(terminator_of(block).operands[0]))})"):
                self.out.line("break;")

    def _branch(self, op: scf.IfOp) -> None:
        out = self.out
        for result in op.results:
            name = self.iteration.values[result] = out.names.temporary()
            out.line(f"{c_type(result.type).name} {name};")
        heads = (f"if ({self.value(op.cond)}) {{", "} else {")
        for head, region in zip(heads, op.regions, strict=True):
            if region.blocks and (
                region is op.true_region or op.results or statements(region.block)
            ):
                out.line(head)
                with out.indented():
                    self.block(region.block)
                    yielded = terminator_of(region.block).operands
                    for result, value in zip(op.results, yielded, strict=True):
                        out.line(f"{self.value(result)} = {self.value(value)};")
        out.line("}")


def hint_of(loop: Loop | scf.ForOp) -> str | None:
    return loop_name(loop) or loop.body.block.args[0].name_hint


def only_user(value: SSAValue) -> Operation | None:
    """Return the op that has the one use of a value, if it stands in the same block."""
    user = value.get_user_of_unique_use()
    owner = value.owner
    return user if user and isinstance(owner, Operation) and user.parent is owner.parent else None


def _is_inlined(op: Operation) -> bool:
    """Whether an op's expression can stand where it is used, and needs no variable.

    An index may be printed several times, and a load must not move past a write.
    """
    sink = _inlined_into(op)
    if sink is None or not isinstance(op, Load):
        return sink is not None
    while is_pure(sink) and (user := _inlined_into(sink)):
        sink = user
    for later in following(op):
        if later is sink:
            break
        if not (is_pure(later) or isinstance(later, Load)):
            return False
    return True


def _inlined_into(op: Operation) -> Operation | None:
    type = op.results[0].type
    user = None if type == INDEX or is_shaped(type) else only_user(op.results[0])
    return None if isinstance(user, FillOp) else user
