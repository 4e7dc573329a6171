"""An update of a cache of fixed size, as new rows and the places that data chooses for them."""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

from xdsl.builder import Builder
from xdsl.dialects import arith, tensor
from xdsl.dialects.builtin import TensorType, i32, i64
from xdsl.ir import Attribute, Operation, SSAValue

from autosched.ir.analysis.access import build_load, build_store
from autosched.ir.analysis.expr import Expr, box, exprs
from autosched.ir.analysis.loops import build_index, build_nest, counter_range, defined_in, index_of
from autosched.ir.analysis.tensor_nests import TensorNest
from autosched.ir.dtypes import INDEX, Shape, element_of, shape_of
from autosched.ir.scalars import build_conversion
from autosched.passes.generic import (
    Insertion,
    build_extract,
    build_from_indices,
    build_reshape,
    build_tensor,
    build_updates,
)
from autosched.passes.iter_args import store_value, to_buffer, to_tensor
from autosched.passes.windows import Window


class Patch(NamedTuple):
    """A tensor that is `base`, except that each new row replaces what lies at its keys."""

    base: SSAValue
    rows: SSAValue
    """Its first axis counts them. Each has the shape of `base`, with 1 on the keyed axes."""
    axes: tuple[int, ...]
    keys: tuple[SSAValue, ...]
    """For each keyed axis, the index of each row."""
    slots: SSAValue
    """For each place on the keyed axes, the number of the last row that goes there, or -1."""

    @property
    def row_count(self) -> int:
        return shape_of(self.rows.type)[0]

    def keys_of(self, builder: Builder, row: SSAValue) -> list[SSAValue]:
        return [
            build_conversion(builder, build_extract(builder, x, [row]), INDEX) for x in self.keys
        ]


def row_shape(shape: Shape, axes: Sequence[int | None], count: int) -> Shape:
    return count, *(1 if axis in axes else size for axis, size in enumerate(shape))


def nest_for(builder: Builder, op: tensor.InsertSliceOp) -> Operation:
    """Build the loops that do what an `insert_slice` does."""
    window = Window.of(op)
    sizes = tuple(window.sizes)
    source = build_reshape(builder, op.source, sizes)

    def update(inner: Builder, _: SSAValue, at: list[SSAValue]) -> Insertion:
        axes = zip(at, window.starts, window.strides, strict=True)
        place = [
            x if (start, step) == (Expr(), 1) else _offset(inner, x, start, step)
            for x, start, step in axes
        ]
        return build_extract(inner, source, at), place

    loops = build_updates(builder, op.dest, sizes, update).owner
    assert isinstance(loops, Operation)
    return loops


def _offset(builder: Builder, index: SSAValue, start: Expr, step: int) -> SSAValue:
    scaled = builder.insert(arith.MuliOp(index, build_index(builder, Expr.of(step))))
    return builder.insert(arith.AddiOp(scaled, build_index(builder, start))).result


def patch_of(builder: Builder, nest: TensorNest) -> Patch | None:
    """Describe a nest that overwrites some rows of a tensor. Return None if it does more."""
    spans: dict[SSAValue, range] = {x.body.block.args[0]: counter_range(x) for x in nest.loops}
    if any(read.tensor is nest.insert.dest for read in nest.reads):
        return None
    if any(span != range(len(span)) for span in spans.values()):
        return None
    shape, indices = shape_of(nest.initial.type), list(nest.insert.indices)

    def is_plain(axis: int) -> bool:
        """Whether a loop runs over the whole axis, and has no say in any other."""
        index, others = indices[axis], (x for n, x in enumerate(indices) if n != axis)
        is_whole = len(spans.get(index, ())) == shape[axis]
        return is_whole and (shape[axis] == 1 or index not in _needed(nest, list(others)))

    plain = {indices[axis]: None for axis in range(len(shape)) if is_plain(axis)}
    keyed = [axis for axis in range(len(shape)) if not is_plain(axis)]
    counting, axes = [x for x in spans if x not in plain], [n for n in keyed if shape[n] > 1]
    count = prod(len(spans[x]) for x in counting)
    if not axes or 2 * count > prod(shape[axis] for axis in axes):
        return None

    def table(value: SSAValue, loops: list[SSAValue], element: Attribute, to: Shape) -> SSAValue:
        def at(inner: Builder, own: list[SSAValue]) -> SSAValue:
            copies = dict.fromkeys(spans, build_index(inner, Expr())) | dict(
                zip(loops, own, strict=True)
            )
            needed = _needed(nest, [value])
            for op in (op for op in nest.loops[0].walk() if needed.intersection(op.results)):
                inner.insert(op.clone(copies))
            return build_conversion(inner, copies.get(value, value), element)

        sizes = tuple(len(spans[x]) for x in loops)
        values = build_from_indices(builder, TensorType(element, sizes), at)
        return build_reshape(builder, values, to)

    element = element_of(nest.initial.type)
    rows = table(nest.insert.scalar, [*counting, *plain], element, row_shape(shape, keyed, count))
    keys = {axis: table(indices[axis], [*counting], i64, (count,)) for axis in keyed}
    slots = _build_slots(builder, list(keys.values()), tuple(shape[axis] for axis in keyed))
    slots = build_reshape(builder, slots, tuple(shape[axis] for axis in axes))
    return Patch(nest.initial, rows, tuple(axes), tuple(keys[axis] for axis in axes), slots)


def _needed(nest: TensorNest, values: list[SSAValue]) -> set[SSAValue]:
    """Return these values, and all in the nest from which they are computed."""
    found = set[SSAValue]()
    while values:
        if (value := values.pop()) not in found:
            found.add(value)
            if isinstance(value.owner, Operation) and defined_in(value, nest.loops[0]):
                values += value.owner.operands
    return found


def _build_slots(builder: Builder, keys: Sequence[SSAValue], shape: Shape) -> SSAValue:
    """A key that is out of range is noticed here."""

    def update(inner: Builder, _: SSAValue, at: list[SSAValue]) -> Insertion:
        place = [build_conversion(inner, build_extract(inner, x, at), INDEX) for x in keys]
        return build_conversion(inner, at[0], i32), place

    free = build_tensor(builder, TensorType(i32, shape), -1)
    return build_updates(builder, free, shape_of(keys[0].type), update)


def build_whole(builder: Builder, patch: Patch) -> SSAValue:
    """Have the host copy the base, and write the rows into that."""
    whole, rows = store_value(builder, patch.base), to_buffer(builder, patch.rows)
    keys = [to_buffer(builder, x) for x in patch.keys]
    points = box("row", shape_of(rows.type))
    inner, at = build_nest(builder, points)
    row, *place = source = at(exprs(points))
    for axis, key in zip(patch.axes, keys, strict=True):
        place[axis] = index_of(build_conversion(inner, build_load(inner, key, [row]), INDEX))
    build_store(inner, build_load(inner, rows, source), whole, place)
    return to_tensor(builder, whole)
