"""The C of the host's dealings with the DPUs: packing, transfers and launches."""

from collections.abc import Mapping, Sequence
from math import prod

from xdsl.dialects.builtin import StringAttr
from xdsl.ir import Operation, SSAValue

from autosched.formatting import plural
from autosched.ir.analysis.access import accesses_in
from autosched.ir.analysis.expr import Expr, Var, box, dot, exprs
from autosched.ir.dialect import cnm
from autosched.ir.dialect.buffers import buffer_type, dims_of
from autosched.ir.dialect.effects import origin_of
from autosched.ir.dialect.host import HOST
from autosched.ir.dialect.nodes import title_of
from autosched.ir.dtypes import Shape, dtype_of, row_major, shape_of
from autosched.machines.in_place import InPlace, unit_dims, unit_start
from autosched.machines.memory import Placed
from autosched.machines.upmem.export import chips
from autosched.machines.upmem.export.element_types import c_type
from autosched.machines.upmem.export.host_code import HostCodeWriter
from autosched.machines.upmem.export.text import plain, quoted
from autosched.machines.upmem.layout.layout import DpuLayout
from autosched.targets.alignment import row_axis

STAGING = "program->arrays[0]"
"""Where the host packs the DPUs' parts of a buffer."""


class HostWriter(HostCodeWriter):
    def __init__(self, layout: DpuLayout, pointers: Mapping[SSAValue, str]) -> None:
        super().__init__(pointers)
        self._layout, self._target = layout, layout.target
        self._launches = {launch: number for number, launch in enumerate(layout.kernels)}
        self.staging_bytes = chips.WORD
        """What the transfers that were written need of `STAGING`."""

    def statement(self, op: Operation) -> None:
        if isinstance(op, cnm.Transfer):
            self._transfer(op)
        elif part := self._layout.in_place.get(op):
            self._copy_rest(op, part)
        elif isinstance(op, cnm.LaunchOp):
            self._launch(op)
        elif isinstance(op, cnm.SetZeroOp):
            if op in self._layout.cleared_by_host:
                self._send_zeros(op.buffer)
        elif not isinstance(
            op, cnm.WorkgroupOp | cnm.FreeWorkgroupOp | cnm.AllocOp | cnm.RegroupOp
        ):
            if isinstance(name := op.attributes.get(HOST), StringAttr):
                self.out.paragraph(f"Run {quoted(title_of([op]) or name.data)} on the host.")
            super().statement(op)

    def _copy_rest(self, nest: Operation, part: InPlace) -> None:
        """Copy those real elements of a padded array that do not stay in place."""
        if part.copied:
            source, target = (
                self.indices.offset(self.array(x.buffer), Expr.of(x.address.low + part.elements))
                for x in accesses_in(nest)
            )
            size = part.copied * dtype_of(part.source.root.type).itemsize
            self.out.line(f"memcpy({target}, {source}, {size});")

    def _array_of_dpu(self, op: cnm.Transfer) -> str:
        """Return the array in which the present DPU's part lies."""
        array = self.array(op.window.root)
        if (part := self._layout.in_place.get(op)) is None:
            return array
        source = self.indices.offset(self.array(part.source.root), part.source.offset)
        start = self.indices.value(unit_start(op, self._target))
        return f"({start} < {part.elements} ? {source} : {array})"

    def _dpu_dims(self, hierarchy: Shape) -> Sequence[Var]:
        """Return the dimensions of a workgroup that number its DPUs."""
        return unit_dims(dims_of(hierarchy), self._target)

    def _uses_all(self, dims: Sequence[Var]) -> bool:
        return prod(dim.extent for dim in dims) == chips.dpus_of(self._layout.units, self._target)

    def _assign_part(self, dims: Sequence[Var], pointer: str) -> None:
        strides = row_major(self._layout.units[: self._target.memory_level + 1])
        number = dot(exprs(dims), strides[len(strides) - len(dims) :])
        self.out.line(f"program->parts[{self.indices.value(number)}] = {pointer};")

    def select(self, launch: cnm.LaunchOp) -> None:
        """Tell the DPUs of a launch to run it."""
        dims, number = self._dpu_dims(launch.hierarchy), self._launches[launch]
        if self._uses_all(dims):
            self.out.line(f"TRY(select_on_all(program, {number}));")
            return
        with self.nest(dims, "d"):
            self._assign_part(dims, STAGING)
        self.out.line(f"TRY(select_on_parts(program, {number}));")

    def _launch(self, launch: cnm.LaunchOp) -> None:
        layout, number = self._layout, self._launches[launch]
        dpus = prod(dim.extent for dim in self._dpu_dims(launch.hierarchy))
        nodes = f", for {quoted(title)}" if (title := title_of([launch])) else ""
        self.out.paragraph(f"Run launch {number} on {plural(dpus, 'DPU')}{nodes}.")
        if len(layout.binaries) > 1:
            binary = next(n for n, served in enumerate(layout.binaries) if launch in served)
            self.out.line(f"TRY(load_binary(program, {binary}));")
        if len(layout.kernels) > 1:
            self.out.line("TRY(begin_selection(program));")
            self.select(launch)
        self.out.line(f"TRY(run_launch(program, {number}));")

    def _send_zeros(self, buffer: SSAValue) -> None:
        placed = self._layout.buffers[buffer]
        self.staging_bytes = max(self.staging_bytes, placed.bytes)
        self.out.paragraph(f"Clear {plain(buffer.name_hint, 'a buffer')}.")
        self.out.line(f"memset({STAGING}, 0, {placed.bytes});")
        self._send_to_all(self._dpu_dims(buffer_type(buffer).workgroup.hierarchy), STAGING, placed)

    def _send_to_all(self, dims: Sequence[Var], pointer: str, placed: Placed) -> None:
        """Send the same bytes to all DPUs of a workgroup."""
        if self._uses_all(dims):
            self.out.line(f"TRY(broadcast(program, {pointer}, {placed.offset}, {placed.bytes}));")
            return
        with self.nest(dims, "d"):
            self._assign_part(dims, pointer)
        self.out.line(f"TRY(scatter(program, {placed.offset}, {placed.bytes}));")

    def _transfer(self, op: cnm.Transfer) -> None:
        placed, packing = self._layout.buffers[op.buffer], self._layout.packing(op)
        type, window, is_scatter = buffer_type(op.buffer), op.window, isinstance(op, cnm.ScatterOp)
        dims = self._dpu_dims(type.workgroup.hierarchy)
        holders = type.holders[len(dims) :]
        is_uniform = is_scatter and packing.is_uniform
        packed_dims = () if is_uniform else dims
        name = plain(origin_of(window.root).name_hint, "an array")
        verb = "Broadcast" if is_uniform else "Scatter" if is_scatter else "Gather"
        way = "as it lies" if packing.is_direct else "by way of the staging array"
        self.out.paragraph(f"{verb} {name}, {placed.bytes} bytes for each DPU, {way}.")
        self._check_window(op)
        unit = dot(exprs(packed_dims), row_major(tuple(dim.extent for dim in packed_dims)))
        start = unit * (placed.bytes // placed.itemsize)
        if packing.is_direct:
            array = self.array(window.root)
            start = window.offset.substitute(dict.fromkeys(holders, Expr()))
        else:
            size = prod(dim.extent for dim in packed_dims) * placed.bytes
            self.staging_bytes = max(self.staging_bytes, size)
            staged = self.out.names.of(name.removeprefix("an "), "packed")
            array = self.out.declare(f"{c_type(type).name} *", staged, STAGING)
        if is_scatter and not packing.is_direct:
            self._pack(op, packed_dims, holders, array, start)
        if is_uniform:
            self._send_to_all(dims, self.indices.offset(array, start), placed)
            return
        with self.nest(dims, "d"):
            own = self._array_of_dpu(op) if packing.is_direct else array
            self._assign_part(dims, self.indices.offset(own, start))
        function = "scatter" if is_scatter else "gather"
        self.out.line(f"TRY({function}(program, {placed.offset}, {placed.bytes}));")
        if not is_scatter and not packing.is_direct:
            self._pack(op, dims, holders, array, start)

    def _check_window(self, op: cnm.Transfer) -> None:
        """Where data or a guard decides which part of an array moves, test each leaf's part."""
        window, size = op.window, prod(shape_of(op.window.root.type))
        reach = window.address(exprs(box("element", window.shape))) - window.offset
        start = len(self.out.lines)
        with self.nest([dim for dim in op.dims if any(dim in x.vars for x in op.indices)], "d"):
            opened = len(self.out.lines)
            self.check(op.host, op.indices)
            ends = [window.offset + reach.low, window.offset + reach.high]
            self.check(window.root, ends, (size, size))
            is_empty = len(self.out.lines) == opened
        if is_empty:
            del self.out.lines[start:]

    def _pack(
        self,
        op: cnm.Transfer,
        dims: Sequence[Var],
        holders: Sequence[Var],
        staged: str,
        start: Expr,
    ) -> None:
        """Copy between the array and the DPUs' parts, each of which begins at `staged[start]`."""
        placed, window = self._layout.buffers[op.buffer], op.window
        points, axis = box("element", window.shape), row_axis(window.shape)
        run = 1
        if axis is not None and window.strides[axis] == 1 and window.shape[axis] == placed.row:
            run, points = placed.row, (*points[:axis], Var.below("row", 1), *points[axis + 1 :])
        slot = dot(exprs(holders), row_major(tuple(holder.extent for holder in holders)))
        start += slot * (placed.slot_bytes // placed.itemsize) + placed.address_of(exprs(points))
        with self.nest(dims, "d"), self.nest(holders, "t"), self.nest(points):
            address = self.indices.address(window.address(exprs(points)))
            sides = (
                f"{staged}[{self.indices.address(start)}]",
                f"{self._array_of_dpu(op)}[{address}]",
            )
            target, source = sides if isinstance(op, cnm.ScatterOp) else sides[::-1]
            if run == 1:
                self.out.line(f"{target} = {source};")
            else:
                self.out.line(f"memcpy(&{target}, &{source}, {run * placed.itemsize});")
