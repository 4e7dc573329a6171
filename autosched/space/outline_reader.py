"""Reading the outline of a compute from its IR, by the questions that the rewrites ask."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from math import prod
from typing import TypeVar

import numpy as np
from xdsl.dialects import arith
from xdsl.ir import Block, Operation, SSAValue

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
    loops_between,
    loops_in,
    name_of,
    perfect_nest,
    var_of,
)
from autosched.ir.analysis.memo import read_only
from autosched.ir.analysis.views import root_of
from autosched.ir.dialect.accumulation import accumulation_of
from autosched.ir.dialect.cnm import BYTEWISE
from autosched.ir.dialect.compute import ComputeOp, Operand
from autosched.ir.dialect.kernel import (
    Allocation,
    by_buffer,
    computes_from_memory,
    is_overwritten,
    is_register,
    is_staged,
    needs_value,
)
from autosched.ir.dtypes import bytes_of, dtype_of, is_float, shape_of
from autosched.lowering.device.code import Body, Nest, Statement
from autosched.lowering.device.host import NO_WORK
from autosched.lowering.device.reading import KernelReader, live_values
from autosched.space.host_arrays import HostSide
from autosched.space.outline import (
    INDICES,
    MASK,
    Buffer,
    ClassModel,
    Element,
    InnerLoop,
    Item,
    Outline,
    Reduction,
    Span,
    Staged,
    Staging,
    Tile,
    TiledNest,
)
from autosched.targets.instructions import instructions_of

T = TypeVar("T")

_DIVIDED = 1 << 40
"""This stands for the stride of a dimension that a map divides, and equals no real one."""


@read_only()
def outline_of(compute: ComputeOp, host: HostSide) -> Outline:
    return _Reader(compute, host).outline()


class _Reader:
    def __init__(self, compute: ComputeOp, host: HostSide) -> None:
        self.compute, self.host = compute, host
        self.operands: dict[SSAValue, Operand] = dict(
            zip(compute.kernel.args, compute.distribution, strict=True)
        )
        self.accesses = accesses_in(compute)
        self.grouped = by_buffer(self.accesses)
        self.band = _tileable(perfect_nest(compute.kernel), compute)
        self.reduced = {loop: dependence_of(loop, compute).reduced for loop in self.band}
        self.classes = classes_of(compute)
        self.number: dict[Hashable, int] = {
            var: n for n, found in enumerate(self.classes) for var in found.loops
        }
        self.locals: list[SSAValue] = [
            op.memref for op in compute.walk() if isinstance(op, Allocation)
        ]
        self.buffers = {value: self._operand(value) for value in self.operands}
        for local in self.locals:
            if not (is_staged(local) or is_register(local)):
                spans = tuple(map(Span, shape_of(local.type)))
                self.buffers[local] = Buffer(name_of(local), dtype_of(local.type).itemsize, spans)
        self.added = list(self._added_buffers())
        self.kernel = KernelReader(compute)

    def outline(self) -> Outline:
        dims, outer = len(self.compute.dims), len(self.compute.dims) + len(self.band)
        models = [ClassModel(found.name, found.extent, found.kind) for found in self.classes]
        models[:dims] = map(self._dimension, self.compute.dims, models)
        models[dims:outer] = map(self._outer_loop, self.band, models[dims:])
        is_indirect = any(not access.address.bounded for access in self.accesses)
        options = [False, True] if is_indirect else [False]
        stagings = [self._whole(direct, outer) for direct in options]
        if len(loops_in(self.compute)) > len(self.band):
            stagings += [self._by_nest(direct) for direct in options]
        # Tiling may double the loops, and each access may get a tile of its own.
        pointers = len(self.accesses) + 2 * (len(self.added) + len(self.number)) + 4
        multiplies = (
            op for op in self.compute.walk() if isinstance(op, arith.MuliOp | arith.MulfOp)
        )
        reduces = any(found.kind != Kind.PARALLEL for found in self.classes)
        return Outline(
            tuple(models),
            dims,
            outer,
            (*self.buffers.values(), *self.added),
            tuple(stagings),
            self._body({}, ()),
            live_values(self.compute) + 4 * len(self.added) + pointers // 2 + 2,
            reduces and any(loops_between(op, self.compute) for op in multiplies),
            self.host.work.get(self.compute, NO_WORK),
            self.host.repeats(self.compute),
        )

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
        compute, reduced = self.compute, self.reduced[loop]
        movable = all(operand.window.offset.bounded for operand in self.operands.values())
        single = len(reduced) == len(compute.outputs) == 1
        return replace(
            model,
            can_spread=movable and not legality.why_not_split(compute, loop),
            can_pad=movable and model.extent > 1 and not legality.why_not_pad(compute, loop),
            can_loop_on_host=movable and not legality.why_not_peel_reduction(compute, loop),
            can_combine=single and not legality.why_not_split(compute, loop, combine=True),
            reorders_floats=any(
                is_float(dtype_of(buffer.type)) and not combiner.idempotent
                for buffer, combiner in reduced.items()
            ),
        )

    def _added_buffers(self) -> Iterator[Buffer]:
        """Yield the indices and the masks that splitting and padding may pass to the kernel."""
        for loop in self.band:
            number = self.number[var_of(loop)]
            spans = (Span(1, ((number, 1),)),)
            if needs_value(self.compute, loop):
                yield Buffer(INDICES, 8, spans, added_for=number)
            if filler_of(self.compute, loop) == Filler.MASK:
                yield Buffer(MASK, 1, spans, added_for=number)

    def _operand(self, value: SSAValue) -> Buffer:
        shape, operand, accesses = (
            shape_of(value.type),
            self.operands[value],
            self.grouped.get(value),
        )
        used = [Span(1)] * len(shape)
        if accesses:
            used = self._spans(accesses, self.band, self.compute)[0]
        extents = [found.extent for found in self.classes]
        spans = [
            span._replace(base=span.base + size - span.size(extents))
            for span, size in zip(used, shape, strict=True)
        ]
        strides = self._with_dims(value, operand.window.strides, lambda _, stride: stride)
        all_spans = self._with_dims(value, spans, self._dim_span)
        moving = [
            abs(stride)
            for stride, span in zip(strides, all_spans, strict=True)
            if span.size(extents) > 1
        ]
        return Buffer(
            name_of(root_of(operand.host)),
            dtype_of(value.type).itemsize,
            all_spans,
            None if operand.is_output else list(self.operands).index(value),
            operand.is_output,
            self.host.array(self.compute, operand, strides),
            self._with_dims(value, used, self._dim_span),
            operand.is_output and is_overwritten(accesses or [], prod(shape), self.compute),
            self._reduction(value),
            len(set(moving)) == len(moving)
            and min(strides, default=0) >= 0
            and all(
                not span.strides or span == Span(1, ((span.strides[0][0], 1),)) for span in spans
            ),
        )

    def _reduction(self, value: SSAValue) -> Reduction | None:
        loops = [loop for loop in self.band if value in self.reduced[loop]]
        if not loops:
            return None
        store = next(access.op for access in self.grouped[value] if access.writes)
        accumulation, dtype = accumulation_of(store), dtype_of(value.type)
        assert accumulation is not None
        identity = np.asarray(accumulation.combiner.identity(dtype)).astype(dtype)
        classes = frozenset(self.number[var_of(loop)] for loop in loops)
        costs = instructions_of(accumulation.steps[0])
        return Reduction(classes, not any(identity.tobytes()), costs)

    def _spans(
        self, accesses: Sequence[Access], loops: Sequence[Loop], scope: Operation
    ) -> tuple[list[Span], list[Span]]:
        """Return the axes of what the accesses touch in one run of `scope`, and their origins."""
        tiled = set(map(var_of, loops))
        box = footprint(
            accesses,
            lambda v: v in tiled or (isinstance(v.key, SSAValue) and not defined_in(v.key, scope)),
        )
        spans, origins = list[Span](), list[Span]()
        for offset, extent, step in zip(box.offsets, box.shape, box.steps, strict=True):
            strides = {var: offset.stride(var) for var in offset.vars}
            if any(strides[var] is None for var in tiled & strides.keys()):
                spans.append(Span(shape_of(accesses[0].buffer.type)[len(spans)]))
            else:
                moves = ((self.number[v], abs(s or 0)) for v, s in strides.items() if v in tiled)
                spans.append(Span((extent - 1) * step + 1, tuple(moves)))
            # Where a division or data moves it, it may start anywhere.
            known = tuple((self.number[v], s or 1) for v, s in strides.items() if v in self.number)
            is_known = len(known) == len(strides) and None not in strides.values()
            origins.append(Span(offset.constant if is_known else 1, known))
        return spans, origins

    def _dim_span(self, dim: Var, _: int) -> Span:
        return Span(1, ((self.number[dim], 1),))

    def _dim_origin(self, dim: Var, _: int) -> Span:
        return Span(0, ((self.number[dim], 1),))

    def _with_dims(
        self, value: SSAValue, axes: Sequence[T], of_dim: Callable[[Var, int], T]
    ) -> tuple[T, ...]:
        """Add an item for each dimension that moves an operand, where `peel_right` puts it."""
        if value not in self.operands:
            return tuple(axes)
        window = self.operands[value].window
        found = list(zip(window.strides, axes, strict=True))
        for dim in reversed(self.compute.dims):
            if dim in window.offset.vars:
                stride = window.offset.stride(dim) or _DIVIDED + self.number[dim]
                position = sum(other > abs(stride) for other, _ in found)
                found.insert(position, (abs(stride), of_dim(dim, stride)))
        return tuple(item for _, item in found)

    def _tiles(
        self, loops: Sequence[Loop], scope: Operation, direct: bool, nest: int
    ) -> Iterator[tuple[Tile, list[Access]]]:
        """Yield the tiles that staging in `scope` makes, and the accesses that each serves."""
        around = scope if scope is self.compute else scope.parent_op()
        assert around is not None
        inside = [access for access in self.accesses if scope.is_ancestor(access.op)]
        for value, accesses in by_buffer(inside).items():
            is_skipped = direct and not all(access.address.bounded for access in accesses)
            if is_skipped or not all(map(computes_from_memory, accesses)):
                continue
            buffer = self.buffers[value]
            if value in self.locals and defined_in(value, scope):
                yield Tile(buffer, buffer.spans, (), nest, is_loaded=False), accesses
                continue
            spans, origins = self._spans(accesses, loops, scope)
            extents = [
                c.extent if any(var_of(loop) in c.loops for loop in loops) else 1
                for c in self.classes
            ]
            size = prod(span.size(extents) for span in spans)
            yield (
                Tile(
                    buffer,
                    self._with_dims(value, spans, self._dim_span),
                    self._with_dims(value, origins, self._dim_origin),
                    nest,
                    not is_overwritten(accesses, size, around),
                    any(access.writes for access in accesses),
                    value in self.operands and len(accesses) == len(self.grouped[value]),
                    scope is self.compute or loops_between(scope, self.compute) is not None,
                ),
                accesses,
            )

    def _whole(self, direct: bool, outer: int) -> Staging:
        """The outer loops are tiled, and whatever is inside them is staged whole."""
        core = self.band[-1].body.block if self.band else self.compute.kernel
        tiles = list(self._tiles(self.band, self.compute, direct, 0))
        for buffer in self.added:
            tiles.append((Tile(buffer, buffer.spans, (buffer.spans[0]._replace(base=0),)), []))
        return self._staging(
            [TiledNest(None, tuple(range(outer)), _is_straight(core))], {}, tiles, direct, ()
        )

    def _by_nest(self, direct: bool) -> Staging:
        """The outer loops run one iteration at a time, and each innermost nest is tiled."""
        nests, firsts = list[TiledNest](), dict[Hashable, tuple[int, int]]()
        tiles: list[tuple[Tile, list[Access]]] = []
        taken: list[Loop] = list(self.band)
        for loop in loops_in(self.compute):
            nest = [loop, *perfect_nest(loop.body.block)]
            if loop not in taken and not loops_in(nest[-1]) and _tileable(nest, loop) == nest:
                taken += nest
                tiles += self._tiles(nest, loop, direct, len(nests))
                firsts[var_of(loop)] = len(nests), len(nest)
                names = tuple(loop_name(inner) or "" for inner in nest)
                classes = tuple(self.number[var_of(inner)] for inner in nest)
                nests.append(TiledNest(names, classes, _is_straight(nest[-1].body.block)))
        return self._staging(nests, firsts, tiles, direct, [b.itemsize for b in self.added])

    def _staging(
        self,
        nests: Sequence[TiledNest],
        firsts: Mapping[Hashable, tuple[int, int]],
        tiles: Sequence[tuple[Tile, list[Access]]],
        direct: bool,
        elements: Sequence[int],
    ) -> Staging:
        served = {access for _, accesses in tiles for access in accesses}
        left = [a for a in self.accesses if computes_from_memory(a) and a not in served]
        return Staging(
            tuple(nests),
            tuple(tile for tile, _ in tiles),
            self._body(firsts, left),
            direct,
            (*elements, *(dtype_of(access.buffer.type).itemsize for access in left)),
            sum(bytes_of(local.type) for local in self.locals if is_staged(local)),
        )

    def _body(
        self, firsts: Mapping[Hashable, tuple[int, int]], alone: Sequence[Access]
    ) -> list[Item]:
        """Return what the outer loops repeat, with classes as the keys of its loops.

        `firsts` gives the number and the depth of the tiled nest that starts at a loop, and
        `alone` the accesses that are staged by themselves.
        """
        elements = {a.op: Element(self.buffers[a.buffer], a.writes) for a in alone}

        def convert(body: Body) -> Iterator[Item]:
            for item in body:
                if isinstance(item, Statement):
                    if (op := self.kernel.ops.get(id(item))) and op in elements:
                        yield elements[op]
                    keys = frozenset(self.number.get(key, key) for key in item.loops or ())
                    yield item._replace(loops=keys)
                elif item.key in firsts:
                    number, depth = firsts[item.key]
                    yield Staged(number, list(convert(_inside([item], depth))))
                else:
                    nest = item._replace(key=self.number.get(item.key, item.key), body=())
                    yield InnerLoop(nest, list(convert(item.body)))

        return list(convert(_inside(self.kernel.body, len(self.band))))


def _is_straight(block: Block) -> bool:
    """Bytewise products are left out, since their four accumulators leave no register to jam."""
    return not any(op.regions or BYTEWISE in op.attributes for op in block.ops)


def _inside(body: Body, depth: int) -> Body:
    """Return what a perfect nest of this depth repeats."""
    for _ in range(depth):
        (nest,) = body
        assert isinstance(nest, Nest)
        body = nest.body
    return body


def _tileable(nest: list[Loop], scope: Operation) -> list[Loop]:
    """Tiling interleaves loops, so it stops before a second sequential one."""
    kinds = [dependence_of(loop, scope).kind for loop in nest]
    sequential = [n for n, kind in enumerate(kinds) if kind == Kind.SEQUENTIAL]
    return nest[: sequential[1]] if len(sequential) > 1 else nest
