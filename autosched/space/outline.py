"""What a space must know of one compute, read from the IR once.

With it, the memory and the scratchpad that any candidate needs follow by arithmetic. The
sizes are upper bounds: overlapping windows are counted as if they did not overlap.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import Any, NamedTuple

from xdsl.ir import Operation, SSAValue

from autosched.domains import legality
from autosched.domains.classes import classes_of
from autosched.domains.dependence import Kind, dependence_of
from autosched.domains.padding import Filler, filler_of
from autosched.ir.analysis.access import Access, accesses_in, footprint
from autosched.ir.analysis.expr import Var
from autosched.ir.analysis.loops import (
    Loop,
    defined_in,
    loop_name,
    loops_in,
    name_of,
    perfect_nest,
    var_of,
)
from autosched.ir.analysis.views import root_of
from autosched.ir.dialect.compute import ComputeOp, Operand
from autosched.ir.dialect.effects import origin_of
from autosched.ir.dialect.kernel import (
    Allocation,
    by_buffer,
    computes_from_memory,
    is_overwritten,
    is_register,
    is_staged,
    needs_value,
)
from autosched.ir.dtypes import bytes_of, dtype_of, shape_of
from autosched.space.work import Work, starts_at_zero, work_of


@dataclass(frozen=True)
class ClassModel:
    name: str
    extent: int
    kind: Kind
    can_spread: bool = False
    can_pad: bool = False
    can_loop_on_host: bool = False
    can_loop_in_kernel: bool = True
    can_combine: bool = False
    reorders_floats: bool = False


class Span(NamedTuple):
    """The size of an axis: `base`, plus a pace for each iteration of a class after the first."""

    base: int
    paces: tuple[tuple[int, int], ...] = ()

    def size(self, tile: Sequence[Any]) -> Any:
        size = self.base
        for number, pace in self.paces:
            size = size + pace * (tile[number] - 1)
        return size


@dataclass(frozen=True)
class Buffer:
    name: str
    itemsize: int
    spans: tuple[Span, ...]
    """In the order of memory."""
    input: int | None = None
    """Its position among the compute's inputs."""
    is_output: bool = False
    is_resident: bool = False
    is_overwritten: bool = False
    starts_at_zero: bool = False

    @cached_property
    def classes(self) -> set[int]:
        return {number for span in self.spans for number, _ in span.paces}

    def bytes(self, tile: Sequence[int]) -> int:
        return prod(span.size(tile) for span in self.spans) * self.itemsize


class Tile(NamedTuple):
    buffer: Buffer
    spans: tuple[Span, ...]
    nest: int = 0


class Nest(NamedTuple):
    """Perfectly nested loops that are tiled and staged together."""

    loops: tuple[str, ...] | None
    """The names of its loops. None for the dimensions and the outer loops together."""
    classes: tuple[int, ...]


@dataclass(frozen=True)
class Staging:
    """A way to bring all of a kernel's data through the scratchpad."""

    nests: tuple[Nest, ...]
    tiles: tuple[Tile, ...]
    direct: bool
    """Whether buffers that are indexed by data are staged by elements."""
    elements: tuple[int, ...]
    """The size of each element that is staged by itself."""
    fixed_bytes: int


@dataclass(frozen=True)
class Outline:
    classes: tuple[ClassModel, ...]
    """The dimensions, then the outer loops, then the classes of the inner loops."""
    dims: int
    outer: int
    """How many of the classes are dimensions or outer loops."""
    buffers: tuple[Buffer, ...]
    stagings: tuple[Staging, ...]
    """In order of preference."""
    work: tuple[Work, ...] = ()

    @property
    def contracts(self) -> bool:
        """Whether it sums products."""
        products = (work for work in self.work if "multiply" in work.name)
        return any(self.classes[n].kind != Kind.PARALLEL for w in products for n in w.classes)


def outline_of(compute: ComputeOp, resident: Sequence[SSAValue]) -> Outline:
    return _Reader(compute, resident).outline()


class _Reader:
    def __init__(self, compute: ComputeOp, resident: Sequence[SSAValue]) -> None:
        self.compute, self.resident = compute, resident
        self.operands: dict[SSAValue, Operand] = dict(
            zip(compute.kernel.args, compute.distribution, strict=True)
        )
        self.accesses = accesses_in(compute)
        self.band = _tileable(perfect_nest(compute.kernel), compute)
        self.classes = classes_of(compute)
        self.number = {var: n for n, found in enumerate(self.classes) for var in found.loops}
        self.locals: list[SSAValue] = [
            op.memref for op in compute.walk() if isinstance(op, Allocation)
        ]
        grouped = by_buffer(self.accesses)
        self.buffers = {
            value: self._buffer(value, grouped.get(value, []))
            for value in (*self.operands, *self.locals)
            if not (is_staged(value) or is_register(value))
        }
        self.added = self._added_buffers()

    def outline(self) -> Outline:
        dims, outer = len(self.compute.dims), len(self.compute.dims) + len(self.band)
        models = [ClassModel(found.name, found.extent, found.kind) for found in self.classes]
        models[:dims] = map(self._dimension, self.compute.dims, models)
        models[dims:outer] = map(self._outer_loop, self.band, models[dims:])
        indirect = any(not access.address.bounded for access in self.accesses)
        options = (False, True) if indirect else (False,)
        stagings = [self._whole(direct, outer) for direct in options]
        if len(loops_in(self.compute)) > len(self.band):
            stagings += [self._by_nest(direct) for direct in options]
        buffers = (*self.buffers.values(), *self.added)
        work = work_of(self.compute, self.number)
        return Outline(tuple(models), dims, outer, buffers, tuple(stagings), work)

    def _dimension(self, dim: Var, model: ClassModel) -> ClassModel:
        offsets = [operand.window.offset for operand in self.operands.values()]
        linear = all(offset.stride(dim) is not None and offset.bounded for offset in offsets)
        return replace(
            model,
            can_spread=True,
            can_pad=linear and dim.extent > 1,
            can_loop_on_host=not legality.why_not_peel_left(self.compute, dim),
            can_loop_in_kernel=linear and not legality.why_not_peel_right(self.compute, dim),
        )

    def _outer_loop(self, loop: Loop, model: ClassModel) -> ClassModel:
        compute, reduced = self.compute, dependence_of(loop, self.compute).reduced
        movable = all(operand.window.offset.bounded for operand in self.operands.values())
        single = len(reduced) == len(compute.outputs) == 1
        return replace(
            model,
            can_spread=movable and not legality.why_not_split(compute, loop),
            can_pad=movable and model.extent > 1 and not legality.why_not_pad(compute, loop),
            can_loop_on_host=movable and not legality.why_not_peel_reduction(compute, loop),
            can_combine=single and not legality.why_not_split(compute, loop, combine=True),
            reorders_floats=any(
                dtype_of(buffer.type).kind == "f" and not combiner.idempotent
                for buffer, combiner in reduced.items()
            ),
        )

    def _added_buffers(self) -> list[Buffer]:
        """The indices and the masks that splitting and padding may pass to the kernel."""
        added: list[Buffer] = []
        for loop in self.band:
            spans = (Span(1, ((self.number[var_of(loop)], 1),)),)
            if needs_value(self.compute, loop):
                added.append(Buffer("indices", 8, spans))
            if filler_of(self.compute, loop) == Filler.MASK:
                added.append(Buffer("mask", 1, spans))
        return added

    def _buffer(self, value: SSAValue, accesses: Sequence[Access]) -> Buffer:
        shape, itemsize = shape_of(value.type), dtype_of(value.type).itemsize
        if value not in self.operands:
            return Buffer(name_of(value), itemsize, tuple(map(Span, shape)))
        operand = self.operands[value]
        spans = (
            self._spans(accesses, self.band, self.compute) if accesses else [Span(1)] * len(shape)
        )
        extents = [found.extent for found in self.classes]
        spans = [
            s._replace(base=s.base + n - s.size(extents)) for s, n in zip(spans, shape, strict=True)
        ]
        return Buffer(
            name_of(root_of(operand.host)),
            itemsize,
            self._with_dims(value, spans),
            None if operand.is_output else list(self.operands).index(value),
            operand.is_output,
            origin_of(operand.host) in self.resident,
            operand.is_output and is_overwritten(accesses, prod(shape), self.compute),
            operand.is_output and starts_at_zero(operand),
        )

    def _spans(
        self, accesses: Sequence[Access], loops: Sequence[Loop], scope: Operation
    ) -> list[Span]:
        """The axes of what the accesses touch in one run of `scope`, as `loops` are tiled."""
        tiled = set(map(var_of, loops))
        box = footprint(
            accesses,
            lambda v: v in tiled or (isinstance(v.key, SSAValue) and not defined_in(v.key, scope)),
        )
        spans: list[Span] = []
        for offset, extent, step in zip(box.offsets, box.shape, box.steps, strict=True):
            paces = {var: offset.stride(var) for var in offset.vars if var in tiled}
            if None in paces.values():
                spans.append(Span(shape_of(accesses[0].buffer.type)[len(spans)]))
                continue
            moves = tuple((self.number[var], abs(pace or 0)) for var, pace in paces.items())
            spans.append(Span((extent - 1) * step + 1, moves))
        return spans

    def _with_dims(self, value: SSAValue, spans: Sequence[Span]) -> tuple[Span, ...]:
        """With an axis for each dimension, where `peel_right` puts it."""
        if value not in self.operands:
            return tuple(spans)
        window = self.operands[value].window
        axes = list(zip(window.strides, spans, strict=True))
        for dim in reversed(self.compute.dims):
            if dim in window.offset.vars:
                stride = abs(window.offset.stride(dim) or 0)
                position = sum(other > stride for other, _ in axes)
                axes.insert(position, (stride, Span(1, ((self.number[dim], 1),))))
        return tuple(span for _, span in axes)

    def _tiles(
        self, loops: Sequence[Loop], scope: Operation, direct: bool
    ) -> list[tuple[Tile, list[Access]]]:
        """The tiles that staging in `scope` makes, and the accesses that each serves."""
        tiles: list[tuple[Tile, list[Access]]] = []
        inside = [access for access in self.accesses if scope.is_ancestor(access.op)]
        for value, accesses in by_buffer(inside).items():
            skipped = direct and not all(access.address.bounded for access in accesses)
            if skipped or not all(map(computes_from_memory, accesses)):
                continue
            buffer, spans = self.buffers[value], self._spans(accesses, loops, scope)
            if value in self.locals and defined_in(value, scope):
                spans = buffer.spans
            tiles.append((Tile(buffer, self._with_dims(value, spans)), accesses))
        return tiles

    def _whole(self, direct: bool, outer: int) -> Staging:
        """The outer loops are tiled, and whatever is inside them is staged whole."""
        tiles = self._tiles(self.band, self.compute, direct)
        tiles += [(Tile(buffer, buffer.spans), []) for buffer in self.added]
        return self._staging([Nest(None, tuple(range(outer)))], tiles, direct, ())

    def _by_nest(self, direct: bool) -> Staging:
        """The outer loops run one iteration at a time, and each innermost nest is tiled."""
        loops, nests = loops_in(self.compute), list[Nest]()
        tiles: list[tuple[Tile, list[Access]]] = []
        taken: list[Loop] = list(self.band)
        for loop in loops:
            nest = [loop, *perfect_nest(loop.body.block)]
            classes = tuple(self.number[var_of(inner)] for inner in nest)
            simple = len(set(classes)) == len(nest) and _tileable(nest, loop) == nest
            if loop not in taken and simple and not loops_in(nest[-1]):
                taken += nest
                nests.append(Nest(tuple(loop_name(inner) or "" for inner in nest), classes))
                tiles += [
                    (t._replace(nest=len(nests) - 1), a) for t, a in self._tiles(nest, loop, direct)
                ]
        return self._staging(nests, tiles, direct, [buffer.itemsize for buffer in self.added])

    def _staging(
        self,
        nests: Sequence[Nest],
        tiles: Sequence[tuple[Tile, list[Access]]],
        direct: bool,
        elements: Sequence[int],
    ) -> Staging:
        served = {access for _, accesses in tiles for access in accesses}
        left = [a for a in self.accesses if computes_from_memory(a) and a not in served]
        return Staging(
            tuple(nests),
            tuple(tile for tile, _ in tiles),
            direct,
            (*elements, *(dtype_of(access.buffer.type).itemsize for access in left)),
            sum(bytes_of(local.type) for local in self.locals if is_staged(local)),
        )


def _tileable(nest: list[Loop], scope: Operation) -> list[Loop]:
    """Tiling interleaves loops, so it stops before a second sequential one."""
    kinds = [dependence_of(loop, scope).kind for loop in nest]
    sequential = [n for n, kind in enumerate(kinds) if kind == Kind.SEQUENTIAL]
    return nest[: sequential[1]] if len(sequential) > 1 else nest
