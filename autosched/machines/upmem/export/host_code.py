"""The C of the host's own ops, on arrays that are allocated once."""

from collections.abc import Mapping

from xdsl.dialects import arith, bufferization, memref
from xdsl.ir import Operation, SSAValue

from autosched.ir.analysis.access import Access
from autosched.ir.analysis.expr import Expr, box, dot, exprs
from autosched.ir.analysis.views import layout_of
from autosched.ir.dialect.effects import origin_of
from autosched.ir.dialect.kernel import Allocation
from autosched.ir.dtypes import bytes_of, is_shaped, row_major
from autosched.ir.scalars import constant_of
from autosched.machines.upmem.export.element_types import c_type, literal
from autosched.machines.upmem.export.statements import StatementWriter
from autosched.machines.upmem.export.text import grouped, plain

_CASTS = bufferization.ToBufferOp | bufferization.ToTensorOp


class HostCodeWriter(StatementWriter):
    def __init__(self, pointers: Mapping[SSAValue, str]) -> None:
        """`pointers` holds the C for the start of each array that outlives the function's body."""
        super().__init__(on_host=True)
        self._pointers = pointers

    def name_array(self, array: SSAValue, hint: str | None, is_written: bool = True) -> None:
        type = f"{'' if is_written else 'const '}{c_type(array.type).name} *"
        name = self.out.names.of(hint, "array")
        self.iteration.values[array] = self.out.declare(type, name, self._pointers[array])

    def allocate(self, op: Allocation) -> None:
        if op.memref in self._pointers:
            self.name_array(op.memref, op.memref.name_hint)
        else:
            name = self.iteration.values[op.memref] = self.out.names.of(
                op.memref.name_hint, "array"
            )
            self.out.line(f"{c_type(op.memref.type).name} {name}[1] = {{0}};", name)

    def array(self, root: SSAValue) -> str:
        return self.value(origin_of(root))

    def element(self, access: Access) -> str:
        return f"{self.array(access.buffer)}[{self.indices.address(access.address)}]"

    def out_of_range(self, buffer: SSAValue, index: str, extent: int) -> str:
        name = plain(origin_of(buffer).name_hint, "an array")
        message = f"the index %lld is out of range for an axis of {name} that has size {extent}"
        return f'return fail("{message}", (long long){grouped(index)});'

    def statement(self, op: Operation) -> None:
        if isinstance(op, arith.ConstantOp) and is_shaped(op.result.type):
            self._table(op.result)
        elif not isinstance(op, _CASTS | memref.DeallocOp):
            super().statement(op)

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
