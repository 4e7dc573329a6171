"""The C of the host's own ops, on arrays that are allocated once."""

import re
from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

from xdsl.dialects import arith, bufferization, memref, scf
from xdsl.ir import Block, Operation, SSAValue

from autosched.ir.analysis.access import Access, accesses_of
from autosched.ir.analysis.expr import Expr, Var, box, dot, exprs
from autosched.ir.analysis.loops import Loop, defined_in, loops_in, statements, var_of
from autosched.ir.analysis.views import layout_of
from autosched.ir.dialect.effects import effects_of, origin_of
from autosched.ir.dialect.host import is_on_host
from autosched.ir.dialect.kernel import Allocation
from autosched.ir.dtypes import Shape, bytes_of, is_shaped, row_major
from autosched.ir.scalars import constant_of
from autosched.machines.upmem.export.element_types import c_type, literal
from autosched.machines.upmem.export.host_loops import invariant_ops, parts_of, runs_innermost
from autosched.machines.upmem.export.statements import StatementWriter, hint_of
from autosched.machines.upmem.export.text import IDENTIFIER, Writer, grouped, plain, wrapped

_CASTS = bufferization.ToBufferOp | bufferization.ToTensorOp


class HostFunction(NamedTuple):
    name: str
    text: str


class HostCodeWriter(StatementWriter):
    def __init__(self, pointers: Mapping[SSAValue, str]) -> None:
        """`pointers` holds the C for the start of each array that outlives the function's body."""
        super().__init__(on_host=True)
        self._pointers = pointers
        self.functions: dict[Hashable, HostFunction] = {}
        """The distinct computes on the host that the body calls."""
        self._in_compute = False
        self._innermost: Loop | None = None
        """The parallel loop that is being moved inside the loops that it holds."""
        self._widened: dict[SSAValue, Var] = {}
        """The local scalars of such loops, which have an element for each iteration."""
        self._checked = frozenset[tuple[Expr, int]]()
        """The indices that are checked before the present loop, each with its bound."""

    def name_array(self, array: SSAValue, hint: str | None, is_written: bool = True) -> None:
        type = f"{'' if is_written else 'const '}{c_type(array.type).name} *"
        name = self.out.names.of(hint, "array")
        self.iteration.values[array] = self.out.declare(type, name, self._pointers[array])

    def allocate(self, op: Allocation) -> None:
        if op.memref in self._pointers:
            if not self._in_compute:  # A compute takes its arrays as parameters.
                self.name_array(op.memref, op.memref.name_hint)
        else:
            name = self.iteration.values[op.memref] = self.out.names.of(
                op.memref.name_hint, "array"
            )
            size = self._widened[op.memref].extent if op.memref in self._widened else 1
            self.out.line(f"{c_type(op.memref.type).name} {name}[{size}] = {{0}};", name)

    def array(self, root: SSAValue) -> str:
        return self.value(origin_of(root))

    def element(self, access: Access) -> str:
        var = self._widened.get(access.buffer)
        address = var.expr if var else access.address
        return f"{self.array(access.buffer)}[{self.indices.address(address)}]"

    def out_of_range(self, buffer: SSAValue, index: str, extent: int) -> str:
        name = plain(origin_of(buffer).name_hint, "an array")
        message = f"the index %lld is out of range for an axis of {name} that has size {extent}"
        return f'return fail("{message}", (long long){grouped(index)});'

    def statement(self, op: Operation) -> None:
        if isinstance(op, arith.ConstantOp) and is_shaped(op.result.type):
            self._table(op.result)
        elif is_on_host(op):
            self._compute(op)
        elif not isinstance(op, _CASTS | memref.DeallocOp):
            super().statement(op)

    def expression(self, op: Operation) -> str:
        if isinstance(op, arith.SelectOp) and (type := c_type(op.result.type)).kind == "integer":
            return f"select_{type.suffix}({', '.join(map(self.value, op.operands))})"
        return super().expression(op)

    def _compute(self, nest: Operation) -> None:
        """Write a call, and its function unless an equal compute has one.

        It is a function since compilers heed `restrict` only on parameters.
        """
        for op in nest.walk():
            if isinstance(op, Allocation) and op.memref in self._pointers:
                self.name_array(op.memref, op.memref.name_hint)
        parameters, caller = self._parameters(nest), self.out
        self.out, self._in_compute = Writer(), True
        self.out.names = caller.names
        with caller.names.scope():
            super().statement(nest)
        self.out.line("return 0;")
        body, self.out, self._in_compute = self.out.text(), caller, False
        used = {*IDENTIFIER.findall(re.sub(r'".*"', "", body))}
        parameters = {name: type for name, type in parameters.items() if name in used}
        declared = ", ".join(f"{type} {name}" for name, type in parameters.items()) or "void"
        key = caller.names.canonical(f"({declared}) {body}")
        if key not in self.functions:
            name = f"compute_{len(self.functions)}"
            head = wrapped(f"static int {name}({declared}) {{")
            self.functions[key] = HostFunction(name, f"{head}\n{body}\n}}")
        caller.line(f"TRY({self.functions[key].name}({', '.join(parameters)}));")

    def _parameters(self, nest: Operation) -> dict[str, str]:
        """Return the C type of each variable of the caller that a loop nest may use."""
        found, written = dict[str, str](), {*map(origin_of, effects_of(nest)[1])}
        counters = {var.key: name for var, name in self.counters.items()}
        pending = [value for op in nest.walk() for value in op.operands][::-1]
        while pending:
            value = pending.pop()
            if name := self.iteration.values.get(value):
                type = c_type(value.type).name
                pointer = f"{'' if value in written else 'const '}{type} *restrict"
                found[name] = pointer if is_shaped(value.type) else type
            elif value in counters:
                found[counters[value]] = "int64_t"
            elif isinstance(value.owner, Operation) and not defined_in(value, nest):
                pending += value.owner.operands
        return found

    def loop(self, op: Loop | scf.ForOp) -> None:
        if self._in_compute and not self._innermost and isinstance(op, Loop) and runs_innermost(op):
            self._innermost = op
            self._distribute(op, op.body.block)
            self._innermost = None
        elif self._in_compute and isinstance(op, Loop) and not loops_in(op):
            self._vector_loop(op, statements(op.body.block))
        else:
            super().loop(op)

    def _distribute(self, loop: Loop, block: Block) -> None:
        """Write a block with a parallel loop around each run of its innermost statements."""
        for part in parts_of(block):
            if isinstance(first := part[0], Loop):
                with self.counting(var_of(first), hint_of(first)):
                    self._distribute(loop, first.body.block)
            elif isinstance(first, memref.AllocaOp):
                self._widened[first.memref] = var_of(loop)
                self.allocate(first)
            elif not all(isinstance(op, arith.ConstantOp) for op in part):
                self._vector_loop(loop, part)

    def _vector_loop(self, loop: Loop, body: Sequence[Operation]) -> None:
        """A loop that may fail is not vectorized, so the checks that it repeats go before it."""
        invariant, outer = invariant_ops(loop, body), self._checked
        varying = set[SSAValue](x for op in body if op not in invariant for x in op.results)
        varying.add(loop.body.block.args[0])
        for op in invariant:
            self.statement(op)
        for buffer, indices in (x for op in body for y in accesses_of(op) for x in y.to_check):
            for index, extent in zip(indices, self.extents(buffer), strict=False):
                if not any(var.key in varying for var in index.vars):
                    self.check(buffer, [index], (extent,))
                    self._checked = self._checked | {(index, extent)}
        with self.counting(var_of(loop), hint_of(loop)):
            for op in (op for op in body if op not in invariant):
                self.statement(op)
        self._checked = outer

    def check(self, buffer: SSAValue, indices: Sequence[Expr], extents: Shape = ()) -> None:
        for index, extent in zip(indices, extents or self.extents(buffer), strict=False):
            if (index, extent) not in self._checked:
                super().check(buffer, [index], (extent,))

    def _table(self, constant: SSAValue) -> None:
        array, type = constant_of(constant), c_type(constant.type)
        assert array is not None
        name = self.iteration.values[constant] = self.out.names.of(constant.name_hint, "table")
        numbers = ", ".join(literal(number[...], type) for number in array.reshape(-1))
        self.out.line(f"static const {type.name} {name}[] = {{{numbers}}};", name)

    def return_into(self, pointer: str, value: SSAValue) -> None:
        """Copy a returned value to the caller's memory."""
        if not is_shaped(value.type):
            self.out.line(f"*{pointer} = {self.value(value)};")
            return
        owner = value.owner
        view = layout_of(owner.memref if isinstance(owner, bufferization.ToTensorOp) else value)
        source = self.array(view.root)
        if view.strides == row_major(view.shape) and view.offset == Expr():
            self.out.line(f"memcpy({pointer}, {source}, {bytes_of(value.type)});")
            return
        points = box("result", view.shape)
        with self.nest(points):
            to = self.indices.address(dot(exprs(points), row_major(view.shape)))
            at = self.indices.address(view.address(exprs(points)))
            self.out.line(f"{pointer}[{to}] = {source}[{at}];")
