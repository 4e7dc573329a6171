"""What translations are made of: one `linalg.generic`, or a view or a copy that needs none."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import islice
from math import inf, prod
from typing import Any

import numpy as np
from xdsl.builder import Builder
from xdsl.dialects.builtin import AffineMapAttr, TensorType, i8
from xdsl.dialects.linalg.ops import IndexOp
from xdsl.ir import Block, SSAValue
from xdsl.ir.affine import AffineDimExpr, AffineExpr, AffineMap
from xdsl.rewriter import InsertPoint

from autosched.frontends.builder import shapes
from autosched.frontends.builder.program import build_filled, current
from autosched.frontends.builder.tensors import Tensor, tensor_value
from autosched.frontends.onnx.scalars import Scalar
from autosched.frontends.onnx.values import BOOL, DType, Value, element_for, number_for
from autosched.ir.analysis.expr import Expr
from autosched.ir.analysis.loops import build_index
from autosched.ir.dtypes import Array, Shape, wide_dtype
from autosched.passes.generic import build_extract, build_generic, projection

Read = tuple[Value, Sequence[int | AffineExpr]]
"""An operand, with the loop or the expression of loops that indexes each of its axes."""
Term = Callable[..., Scalar]

_FIRST = AffineExpr.constant(0)


def identity_of(combiner: str, dtype: DType) -> Any:
    if combiner in "+*":
        return 1 if combiner == "*" else 0
    if dtype.kind in "iu":
        return np.iinfo(dtype).min if combiner == "max" else np.iinfo(dtype).max
    if dtype == BOOL:
        return combiner == "min"
    return inf if combiner == "min" else -inf


def nest(
    reads: Sequence[Read],
    extents: Sequence[int],
    kept: Iterable[int],
    term: Term,
    combiner: str = "+",
) -> Value:
    """`term` of an element of each operand, combined over the loops that are not `kept`.

    Unit axes are broadcast. A constant of one number is no operand, but a part of the body.
    """
    if any(value.is_encoded for value, _ in reads):
        reads, term = _decoding(reads, extents, term)
    kept = list(kept)
    reduces = len(kept) < len(extents)
    maps = [AffineMap(len(extents), 0, _indices(read, extents)) for read in reads]
    passed = [n for n, (value, _) in enumerate(reads) if value.number is None]

    def element(builder: Builder, arguments: Sequence[SSAValue]) -> Scalar:
        given = iter(arguments)
        return term(
            *(
                Scalar(builder, next(given), value.dtype)
                if n in passed
                else Scalar.constant(builder, value.number, value.dtype)
                for n, (value, _) in enumerate(reads)
            )
        )

    def body(builder: Builder, arguments: Sequence[SSAValue]) -> SSAValue:
        new = element(builder, arguments)
        return (
            Scalar(builder, arguments[-1], dtype).binary(combiner, new) if reduces else new
        ).value

    draft = Block(arg_types=[element_for(reads[n][0].dtype) for n in passed])
    dtype = element(Builder(InsertPoint.at_end(draft)), draft.args).dtype
    draft.drop_all_references()
    if 0 in extents:
        identity = np.array(identity_of(combiner, dtype), dtype)
        return Value.constant(np.broadcast_to(identity, [extents[n] for n in kept]))
    inputs = [tensor_value(reads[n][0].tensor) for n in passed]
    attributes = [AffineMapAttr(maps[n]) for n in passed]
    sized = {e.position for n in passed for e in maps[n].results if isinstance(e, AffineDimExpr)}
    if window := [loop for loop in range(len(extents)) if loop not in (*sized, *kept)]:
        # Linalg takes the length of each loop from an operand.
        inputs.append(build_filled(TensorType(i8, [extents[n] for n in window]), 0))
        attributes.append(projection(len(extents), window))
    initial = number_for(identity_of(combiner, dtype), dtype) if reduces else None
    output = build_filled(Value(dtype, tuple(extents[n] for n in kept)).type, initial)
    attributes.append(projection(len(extents), kept))
    return Value.of(
        Tensor(build_generic(current().builder, inputs, [output], attributes, body)[0]), dtype
    )


def parts_of(read: Read, extents: Sequence[int]) -> list[Read]:
    """Return the reads of the parts of an encoded operand."""
    value, loops = read
    assert value.encoding is not None
    indices, found = _indices(read, extents), list[Read]()
    for part in value.encoding.parts:
        axes = zip(loops, indices, value.shape, part.shape, strict=False)
        at = [
            loop if size == whole else index // (whole // size) if size > 1 else _FIRST
            for loop, index, whole, size in axes
        ]
        found.append((part, at))
    return found


def _decoding(reads: Sequence[Read], extents: Sequence[int], term: Term) -> tuple[list[Read], Term]:
    """Read each encoded operand's integers in its place, and its parameters after all operands."""
    groups = [parts_of(read, extents) if read[0].is_encoded else [read] for read in reads]
    encodings = [value.encoding if value.is_encoded else None for value, _ in reads]

    def decoded(*given: Scalar) -> Scalar:
        rest = iter(given[len(groups) :])
        return term(
            *(
                found.term(first, *islice(rest, len(found.parts) - 1)) if found else first
                for first, found in zip(given, encodings, strict=False)
            )
        )

    return [group[0] for group in groups] + [x for group in groups for x in group[1:]], decoded


def _indices(read: Read, extents: Sequence[int]) -> tuple[AffineExpr, ...]:
    value, loops = read
    if len(loops) != value.rank:
        raise ValueError(f"an operand of the shape {list(value.shape)} must have {len(loops)} axes")
    indices: list[AffineExpr] = []
    for size, loop in zip(value.shape, loops, strict=True):
        if isinstance(loop, int):
            if size not in (1, extents[loop]):
                raise ValueError(f"the size {size} in {list(value.shape)} must be {extents[loop]}")
            loop = AffineExpr.dimension(loop) if size == extents[loop] else AffineExpr.constant(0)
        indices.append(loop)
    return tuple(indices)


def broadcast_shape(*given: Sequence[int]) -> Shape:
    try:
        return np.broadcast_shapes(*map(tuple, given))
    except ValueError:
        listed = " and ".join(str(list(shape)) for shape in given)
        raise ValueError(f"the shapes {listed} do not broadcast") from None


def aligned(value: Value, rank: int) -> Read:
    """On the last loops, as numpy broadcasts it."""
    if value.rank > rank:
        raise ValueError(f"the shape {list(value.shape)} has more than {rank} axes")
    return value, range(rank - value.rank, rank)


def pointwise(term: Term, *operands: Value | Read) -> Value:
    """The operands that do not name their loops broadcast, and give the shape."""
    shape = broadcast_shape(*(x.shape for x in operands if isinstance(x, Value)))
    reads = [aligned(x, len(shape)) if isinstance(x, Value) else x for x in operands]
    return nest(reads, shape, range(len(shape)), term)


def reduce(combiner: str, axes: Sequence[int], term: Term, x: Value, *others: Read) -> Read:
    """The result lacks the axes. It comes with the loops over `x` that still index it."""
    kept = [axis for axis in range(x.rank) if axis not in axes]
    return nest([aligned(x, x.rank), *others], x.shape, kept, term, combiner), kept


def same(x: Scalar) -> Scalar:
    return x


def widened(term: Term) -> Term:
    """Return the term as it is computed on halves: in float, and rounded once at its end."""

    def wide_term(*given: Scalar) -> Scalar:
        result = term(*(x.to(wide_dtype(x.dtype)) for x in given))
        dtype = given[0].dtype
        return result.to(dtype) if result.dtype == wide_dtype(dtype) else result

    return wide_term


def axes_of(axes: Iterable[int], rank: int) -> list[int]:
    found = [shapes.axis_of(axis, rank) for axis in axes]
    if len(set(found)) < len(found):
        raise ValueError(f"an axis is given twice in {found}")
    return found


def reshape(x: Value, shape: Sequence[int]) -> Value:
    if tuple(shape) == x.shape:
        return x
    if x.is_encoded and (reshaped := _reshape_encoded(x, shape)):
        return reshaped
    if x.data is not None or x.is_encoded:
        return Value.constant(x.elements().reshape(shape), x.name)
    return Value.of(shapes.reshape(x.tensor, shape), x.dtype)


def _moved(x: Value, parts: Sequence[Value], move: Callable[[Array], Array]) -> Value:
    """Return an encoded value with these parts, which are its own after `move`."""
    assert x.encoding is not None
    fold = x.encoding.fold
    encoding = replace(x.encoding, parts=tuple(parts), fold=fold and (lambda: move(fold())))
    return Value(x.dtype, parts[0].shape, name=x.name, encoding=encoding)


def _reshape_encoded(x: Value, shape: Sequence[int]) -> Value | None:
    """Return None if a parameter would have to be repeated for each element."""
    assert x.encoding is not None
    integers, *parameters = x.encoding.parts
    parts = [reshape(integers, shape)]
    for part in parameters:
        if part.rank and part.data is not None:
            if any(n not in (1, whole) for n, whole in zip(part.shape, x.shape, strict=True)):
                return None
            spread = np.broadcast_to(part.data, x.shape).reshape(shape)
            if not np.may_share_memory(spread, part.data):
                return None
            cuts = tuple(slice(None if step else 1) for step in spread.strides)
            part = Value.constant(spread[cuts], part.name)
        parts.append(part)
    return _moved(x, parts, lambda data: data.reshape(shape))


def transpose(x: Value, order: Sequence[int]) -> Value:
    if sorted(order) != list(range(x.rank)):
        raise ValueError(f"{list(order)} is no order of the axes of {list(x.shape)}")
    if x.is_encoded and x.encoding:
        parts = [transpose(part, order) if part.rank else part for part in x.encoding.parts]
        return _moved(x, parts, lambda data: data.transpose(order))
    if x.data is not None:
        return Value.constant(x.data.transpose(order), x.name)
    shape, wide = [x.shape[axis] for axis in order], [a for a in order if x.shape[a] > 1]
    if wide == sorted(wide):
        return reshape(x, shape)
    loops = [list(order).index(axis) for axis in range(x.rank)]
    return nest([(x, loops)], shape, range(x.rank), same)


def expand(x: Value, shape: Sequence[int]) -> Value:
    if x.data is not None:
        return Value.constant(np.broadcast_to(x.data, shape), x.name)
    if prod(shape) == prod(x.shape):
        return reshape(x, shape)
    return nest([aligned(x, len(shape))], shape, range(len(shape)), same)


def pad(x: Value, widths: Sequence[tuple[int, int]], number: Any = 0) -> Value:
    """A negative width cuts."""
    kept = [range(max(-a, 0), n + min(b, 0)) for n, (a, b) in zip(x.shape, widths, strict=True)]
    if not all(kept):
        shape = [size + sum(pair) for size, pair in zip(x.shape, widths, strict=True)]
        if min(shape) < 0:
            raise ValueError(f"it cuts more than there is of {list(x.shape)}")
        return Value.constant(np.broadcast_to(np.asarray(number).astype(x.dtype), shape))
    x, widths = part(x, dict(enumerate(kept))), [(max(a, 0), max(b, 0)) for a, b in widths]
    if not any(map(any, widths)):
        return x
    return Value.of(shapes.pad(x.tensor, widths, number_for(number, x.dtype)), x.dtype)


def concat(parts: Sequence[Value], axis: int) -> Value:
    """As `numpy.concatenate`. Empty parts are left out."""
    filled = [x for x in parts if 0 not in x.shape] or [parts[0]]
    if len(filled) == 1:
        return filled[0]
    return Value.of(shapes.concat([x.tensor for x in filled], axis), filled[0].dtype)


def part(x: Value, spans: dict[int, range]) -> Value:
    """The elements in a range of each of some axes."""
    ranges = [spans.get(axis, range(size)) for axis, size in enumerate(x.shape)]
    if not all(ranges):
        return Value.constant(np.zeros(list(map(len, ranges)), x.dtype))
    if ranges == list(map(range, x.shape)):
        return x
    if x.data is not None:
        cuts = (
            slice(span.start, span.stop if span.stop >= 0 else None, span.step) for span in ranges
        )
        return Value.constant(x.data[tuple(cuts)], x.name)
    forwards = [span if span.step > 0 else span[::-1] for span in ranges]
    if tuple(map(len, ranges)) != x.shape:
        bounds = [(span[0], span[-1] + 1, span.step if len(span) > 1 else 1) for span in forwards]
        x = Value.of(shapes.slice(x.tensor, bounds), x.dtype)
    for axis, span in enumerate(ranges):
        if span.step < 0 and len(span) > 1:
            x = take(x, Value.constant(np.arange(len(span))[::-1], "reversed"), axis)
    return x


def take(x: Value, indices: Value, axis: int) -> Value:
    """As `numpy.take`."""
    indices = checked_indices(indices, x.shape[axis])
    shape, end = (*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :]), axis + indices.rank
    if indices.data is not None:
        flat = indices.data.reshape(-1)
        if not flat.size:
            return Value.constant(np.zeros(shape, x.dtype))
        if (np.diff(flat) == 1).all():
            return reshape(part(x, {axis: range(int(flat[0]), int(flat[-1]) + 1)}), shape)
    at = [*range(axis), None, *range(end, len(shape))]
    return look_up(x, [(indices, range(axis, end))], at, shape)


def checked_indices(indices: Value, size: int) -> Value:
    """Constant indices are in range, and count from the front."""
    if indices.dtype.kind != "i":
        raise ValueError(f"indices must be integers, not {indices.dtype}")
    if indices.data is None:
        return indices
    if (wrong := indices.data[(indices.data < -size) | (indices.data >= size)]).size:
        raise ValueError(f"the index {wrong[0]} is out of range for an axis of size {size}")
    negative = (indices.data < 0).any()
    return Value.constant(indices.data % size, indices.name) if negative else indices


def look_up(x: Value, keys: Sequence[Read], at: Sequence[int | None], shape: Shape) -> Value:
    """Each axis of `x` is indexed by a loop or, where `at` has None, by the next of the keys."""
    sizes = (size for loop, size in zip(at, x.shape, strict=True) if loop is None)
    keys = [(checked_indices(key, n), loops) for (key, loops), n in zip(keys, sizes, strict=True)]
    if 0 in shape:
        return Value.constant(np.zeros(shape, x.dtype))
    encoding = x.encoding if x.is_encoded else None
    parts = encoding.parts if encoding else (x,)
    if any(n not in (1, m) for part in parts for n, m in zip(part.shape, x.shape, strict=False)):
        encoding, parts = None, (x,)
    sources = [None if encoding and p.number is not None else tensor_value(p.tensor) for p in parts]

    def term(*given: Scalar) -> Scalar:
        builder, pending = given[0].builder, zip(given, keys, strict=True)
        place: list[SSAValue] = []
        for loop, size in zip(at, x.shape, strict=True):
            if loop is None:
                key, (indices, _) = next(pending)
                place.append(key.as_index(size if indices.data is None else None))
            else:
                place.append(builder.insert(IndexOp(loop)).result)

        def element(part: Value, source: SSAValue | None) -> Scalar:
            if source is None:
                return Scalar.constant(builder, part.number, part.dtype)
            axes = zip(place, x.shape, part.shape, strict=False)
            own = [index if n == m else build_index(builder, Expr()) for index, n, m in axes]
            return Scalar(builder, build_extract(builder, source, own), part.dtype)

        return (encoding.term if encoding else same)(*map(element, parts, sources))

    return nest(keys, shape, range(len(shape)), term)
