"""The profile of a lowered function, read from its IR with no data allocated."""

from math import prod

from xdsl.dialects import func, memref, scf
from xdsl.dialects.linalg.ops import FillOp
from xdsl.ir import Operation, SSAValue

from autosched.ir.analysis.access import Load, Store
from autosched.ir.analysis.views import layout_of, root_of
from autosched.ir.dialect import cnm
from autosched.ir.dialect.buffers import buffer_type
from autosched.ir.dialect.kernel import is_staged, tile_level
from autosched.ir.dtypes import bytes_of, dtype_of, shape_of
from autosched.objectives.device.profile import (
    Counts,
    Launch,
    Profile,
    Spread,
    Transfer,
    count_dma,
    no_counts,
)
from autosched.targets.fits import units_of
from autosched.targets.instructions import (
    Place,
    instructions_of,
    longest_axis,
    placed,
    stays_in_register,
    trips_of,
)
from autosched.targets.target import Target


def profile_of(lowered: func.FuncOp, target: Target, operand_bits: int | None = None) -> Profile:
    """The workgroups must have no more dimensions than the target has levels."""
    reader, body = _Reader(target, operand_bits), lowered.body.block
    for op, place in placed(body, Place(), longest_axis(body)):
        reader.host(op, place)
    return reader.profile


class _Reader:
    def __init__(self, target: Target, operand_bits: int | None) -> None:
        self.target, self.operand_bits, self.profile = target, operand_bits, Profile()
        self._cleared: set[SSAValue] = set()

    def host(self, op: Operation, place: Place) -> None:
        profile = self.profile
        is_setup = any(cnm.SETUP in outer.attributes for outer in (op, *place.loops))
        if isinstance(op, cnm.Transfer):
            (profile.setup if is_setup else profile.transfers).append(self._transfer(op, place))
        elif isinstance(op, cnm.LaunchOp):
            profile.launches.append(self._launch(op, place))
        elif isinstance(op, cnm.SetZeroOp):
            self._cleared.add(op.buffer)
        elif is_setup:
            return
        elif isinstance(op, Store):
            profile.host_bytes += place.times * dtype_of(op.memref.type).itemsize
        elif isinstance(op, FillOp | memref.CopyOp):
            profile.host_bytes += place.times * bytes_of(op.operands[-1].type)
        elif isinstance(op, scf.ForOp):
            profile.has_guesses |= not trips_of(op, 1)[1]
        elif op.dialect_name() in ("arith", "math") and op.operands:
            profile.host_ops += place.times

    def _transfer(self, op: cnm.Transfer, place: Place) -> Transfer:
        target, type = self.target, buffer_type(op.buffer)
        units = units_of(type.workgroup.hierarchy, target)
        size = target.aligned(
            bytes_of(type) * target.copies(units, target.memory_level, type.level.data)
        )
        spread = Spread.of(units, target)
        if isinstance(op, cnm.GatherOp):
            return Transfer("gather", place.times, size, spread)
        unit = target.memory_level - (len(units) - len(op.dims))
        is_same = spread.units > 1 and op.dims[unit] not in op.window.offset.vars
        return Transfer("broadcast" if is_same else "scatter", place.times, size, spread)

    def _launch(self, launch: cnm.LaunchOp, place: Place) -> Launch:
        instructions, dma, kernel = no_counts(), no_counts(), launch.body.block
        longest = longest_axis(kernel)
        for op, inner in placed(kernel, Place(), longest):
            times = inner.times
            if isinstance(op, memref.CopyOp):
                self._copy(op, launch, times, instructions, dma)
            elif isinstance(op, FillOp):
                instructions["access_cycles"] += times * prod(shape_of(op.outputs[0].type))
            elif isinstance(op, scf.ForOp):
                self.profile.has_guesses |= not trips_of(op, longest)[1]
            elif isinstance(op, Load | Store) and stays_in_register(op, inner):
                innermost = inner.loops[-1]
                times /= max(trips_of(innermost, longest)[0], 1)  # pyright: ignore[reportArgumentType]
            paid = instructions_of(op, self.operand_bits)
            for name, count in paid.items():
                instructions[name] += times * count
            bits = int(paid.get("multiply_bit_cycles", 0))
            self.profile.multiplied_bits = max(self.profile.multiplied_bits, bits)
        for buffer in self._cleared.intersection(launch.buffers):  # The leaves do the clearing.
            count_dma(dma, 1, 1, bytes_of(buffer.type), True, self.target)
            self._cleared.remove(buffer)
        spread = Spread.of(units_of(launch.hierarchy, self.target), self.target)
        return Launch(place.times, spread, instructions, dma)

    def _copy(
        self,
        op: memref.CopyOp,
        launch: cnm.LaunchOp,
        times: float,
        instructions: Counts,
        dma: Counts,
    ) -> None:
        saving = not is_staged(op.destination)
        tile, far = (op.source, op.destination) if saving else (op.destination, op.source)
        level = tile_level(launch, root_of(tile))
        sharers = prod(launch.hierarchy[len(launch.hierarchy) - level :])
        row, layout = 1, layout_of(far)
        for extent, stride in zip(reversed(layout.shape), reversed(layout.strides), strict=True):
            if extent > 1 and stride != row:
                break
            row *= extent
        rows, size = prod(layout.shape) // row, row * dtype_of(far.type).itemsize
        issued = count_dma(dma, times / sharers, rows, size, saving, self.target)
        instructions["dma_issue_cycles"] += issued
        if sharers > 1:  # The leaves meet before the tile is filled, and after.
            instructions["barrier_cycles"] += 2 * times
