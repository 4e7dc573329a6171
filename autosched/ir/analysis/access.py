"""The reads and writes that ops make, with views folded away."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import gcd

from xdsl.builder import Builder
from xdsl.dialects import affine, memref
from xdsl.dialects.builtin import DYNAMIC_INDEX, AffineMapAttr
from xdsl.dialects.linalg.ops import FillOp
from xdsl.ir import Attribute, Operation, SSAValue

from autosched.ir.analysis.expr import Expr, Var, box, dot, exprs, from_map
from autosched.ir.analysis.loops import as_map, before, build_index, erase, indices_of
from autosched.ir.analysis.memo import memoized
from autosched.ir.analysis.proofs import within
from autosched.ir.analysis.views import View, indices_in_source, kept_axes, layout_of, root_of
from autosched.ir.analysis.walking import Kinds
from autosched.ir.dense import i64_array, segment_sizes
from autosched.ir.dtypes import (
    Shape,
    element_of,
    is_shaped,
    memref_type,
    row_major,
    shape_of,
    space_of,
)
from autosched.ir.upstream.syntax import CopyOp

Load = memref.LoadOp | affine.LoadOp
Store = memref.StoreOp | affine.StoreOp
LOADS, STORES = Kinds(Load), Kinds(Store)
ACCESSING = Kinds(Load | Store | memref.CopyOp | FillOp)


@dataclass(frozen=True, eq=False)
class Access:
    """One op's reading or writing of one memref."""

    op: Operation
    writes: bool
    buffer: SSAValue
    """The memref that owns the elements; never a view."""
    indices: tuple[Expr, ...]
    address: Expr
    points: tuple[Var, ...] = ()
    """The loops that are implicit in a copy or a fill."""
    in_view: tuple[SSAValue, Sequence[Expr]] | None = None
    """The view that a load or a store names, and the indices there."""

    @property
    def in_bounds(self) -> bool:
        return all(map(within, self.indices, shape_of(self.buffer.type)))

    @property
    def to_check(self) -> list[tuple[SSAValue, Sequence[Expr]]]:
        """Each memref whose range the indices must keep. One may leave a view and not its root."""
        return [*([self.in_view] if self.in_view else []), (self.buffer, self.indices)]


@memoized
def accesses_of(op: Operation) -> list[Access]:
    """What the op itself reads and writes. A copy gives its source, then its destination."""
    if not ACCESSING[type(op)]:
        return []
    writes = STORES[type(op)]
    if not (writes or LOADS[type(op)]):
        *sources, target = (x for x in op.operands if is_shaped(x.type))
        return [*(_whole(op, False, source) for source in sources), _whole(op, True, target)]
    operands = tuple(op.operands)
    view, *values = operands[1:] if writes else operands
    indices = indices_of(values)
    if isinstance(affine_map := op.properties.get("map"), AffineMapAttr):
        indices = from_map(affine_map.data, indices)
    return [_access(op, writes, view, indices)]


def accesses_in(scope: Operation) -> list[Access]:
    """All accesses in an op, in program order."""
    return [access for op in ACCESSING.within(scope) for access in accesses_of(op)]


def buffers_of(op: Operation) -> list[tuple[SSAValue, bool]]:
    """The buffer of each access of an op, and whether it is written. It finds no addresses."""
    if not ACCESSING[type(op)]:
        return []
    if LOADS[type(op)]:
        return [(root_of(op.operands[0]), False)]
    if STORES[type(op)]:
        return [(root_of(op.operands[1]), True)]
    *sources, target = op.operands
    return [(root_of(x), False) for x in sources if is_shaped(x.type)] + [(root_of(target), True)]


def _whole(op: Operation, writes: bool, view: SSAValue) -> Access:
    points = box(op, shape_of(view.type))
    return _access(op, writes, view, exprs(points), points)


def _access(
    op: Operation, writes: bool, view: SSAValue, at: Sequence[Expr], points: tuple[Var, ...] = ()
) -> Access:
    layout = layout_of(view)
    address = layout.address(at)
    if view is layout.root:
        return Access(op, writes, view, tuple(at), address, points)
    in_view = None if points else (view, at)
    while isinstance(subview := view.owner, memref.SubviewOp):
        view, at = subview.operands[0], indices_in_source(subview, at)
    if view is not layout.root:
        shape = shape_of(layout.root.type)
        digits = [address // stride for stride in row_major(shape)]
        at = [*digits[:1], *(d % n for d, n in zip(digits[1:], shape[1:], strict=True))]
    return Access(op, writes, layout.root, tuple(at), address, points, in_view)


@dataclass(frozen=True)
class Footprint:
    """The box of a buffer that some accesses touch while their inner variables run."""

    offsets: tuple[Expr, ...]
    shape: Shape
    steps: Shape
    checked: frozenset[int] = frozenset()
    """The axes on which an index may be out of range. Even a unit one stays, for its check."""

    @property
    def axes(self) -> list[int]:
        """The axes that a buffer of this box has."""
        return [n for n, extent in enumerate(self.shape) if extent > 1 or n in self.checked]

    def local(self, access: Access) -> list[Expr]:
        """Where in the box an access falls."""
        axes = zip(access.indices, self.offsets, self.steps, strict=True)
        return [(index - offset) // step for index, offset, step in axes]

    def squeezed(self, access: Access) -> list[Expr]:
        """Where an access falls in a buffer of this box."""
        indices = self.local(access)
        return [indices[axis] for axis in self.axes]


def footprint(accesses: Sequence[Access], is_outer: Callable[[Var], bool]) -> Footprint:
    """Return the box that accesses to one buffer touch for fixed values of the outer variables.

    An axis is taken whole where the accesses do not move along it together.
    """
    axes, checked = list[tuple[Expr, int, int]](), set[int]()
    for axis, extent in enumerate(shape_of(accesses[0].buffer.type)):
        indices = [access.indices[axis] for access in accesses]
        parts = [part for index in indices if (part := index.partition(is_outer))]
        outers = {outer for outer, _ in parts}
        in_bounds = all(index.low >= 0 and index.high < extent for index in indices)
        if not in_bounds:
            checked.add(axis)
        if len(parts) < len(indices) or len(outers) > 1 or not in_bounds:
            axes.append((Expr(), extent, 1))
            continue
        inners = [inner for _, inner in parts]
        low, high = min(inner.low for inner in inners), max(inner.high for inner in inners)
        step = gcd(*(n for e in inners for n in (e.constant - low, *e.terms.values()))) or 1
        axes.append((outers.pop() + low, (high - low) // step + 1, step))
    return Footprint(
        tuple(axis[0] for axis in axes),
        tuple(axis[1] for axis in axes),
        tuple(axis[2] for axis in axes),
        frozenset(checked),
    )


def build_load(builder: Builder, buffer: SSAValue, indices: Sequence[Expr]) -> SSAValue:
    values, properties = _addressing(builder, indices)
    load = (affine.LoadOp if properties else memref.LoadOp).create(
        operands=[buffer, *values], result_types=[element_of(buffer.type)], properties=properties
    )
    return builder.insert(load).results[0]


def build_store(builder: Builder, value: SSAValue, buffer: SSAValue, at: Sequence[Expr]) -> None:
    values, properties = _addressing(builder, at)
    kind = affine.StoreOp if properties else memref.StoreOp
    builder.insert(kind.create(operands=[value, buffer, *values], properties=properties))


def _addressing(
    builder: Builder, indices: Sequence[Expr]
) -> tuple[list[SSAValue], dict[str, Attribute]]:
    """The operands of a load or a store, and its map if the indices need one and allow it."""
    computed = any(not isinstance(index.atom, Var) for index in indices)
    if computed and all(index.bounded for index in indices):
        return as_map(indices)
    return [build_index(builder, index) for index in indices], {}


def build_subview(
    builder: Builder, buffer: SSAValue, indices: Sequence[Expr], points: Sequence[Var]
) -> SSAValue:
    """The elements `buffer[indices]`, with one axis for each of `points`.

    Raises ValueError if they are not a box in the order of the buffer's axes.
    """
    shape, extents = shape_of(buffer.type), tuple(var.extent for var in points)
    if shape == extents and tuple(indices) == exprs(points):
        return buffer
    moving = [[var for var in index.vars if var in points] for index in indices]
    steps = [(i.stride(m[0]) or 0) if m else 1 for i, m in zip(indices, moving, strict=True)]
    ordered = [var for m in moving for var in m] == [var for var in points if var.extent > 1]
    if not ordered or any(len(m) > 1 for m in moving) or any(step < 1 for step in steps):
        raise ValueError("a copy in the kernel would no longer be a box of its buffer")
    offsets = [index.substitute(dict.fromkeys(points, Expr())) for index in indices]
    sizes = [m[0].extent if m else 1 for m in moving]
    strides = [step * stride for step, stride in zip(steps, row_major(shape), strict=True)]
    start = dot(offsets, row_major(shape))
    result = memref_type(
        element_of(buffer.type),
        extents,
        tuple(strides[axis] for axis in kept_axes(sizes, extents)),
        None if any(offset.terms for offset in offsets) else start.constant,
        space_of(buffer.type),
    )
    starts = [build_index(builder, offset) for offset in offsets if offset.terms]
    static = tuple(DYNAMIC_INDEX if offset.terms else offset.constant for offset in offsets)
    properties = {
        "static_offsets": i64_array(static),
        "static_sizes": i64_array(tuple(sizes)),
        "static_strides": i64_array(tuple(steps)),
        **segment_sizes(1, len(starts), 0, 0),
    }
    subview = memref.SubviewOp.create(
        operands=[buffer, *starts], result_types=[result], properties=properties
    )
    return builder.insert(subview).result


def redirect(access: Access, buffer: SSAValue, indices: Sequence[Expr]) -> None:
    """Make an access reach `buffer[indices]`."""
    op, builder = access.op, before(access.op)
    if isinstance(op, Load):
        value = build_load(builder, buffer, indices)
        value.name_hint = op.results[0].name_hint
        op.results[0].replace_all_uses_with(value)
    elif isinstance(op, Store):
        build_store(builder, op.value, buffer, indices)
    else:
        position = 1 if access.writes else 0
        old = op.operands[position]
        op.operands[position] = build_subview(builder, buffer, indices, access.points)
        erase_unused(old)
        return
    assert op.prev_op is not None
    op.prev_op.location = op.location
    _erase_with_feeders(op, is_pure)


def build_copy(builder: Builder, source: SSAValue, destination: SSAValue) -> None:
    builder.insert(CopyOp.create(operands=[source, destination]))


_ADDRESSING = Kinds(affine.ApplyOp | View)


def is_pure(op: Operation) -> bool:
    """Whether the op only computes its results from its operands."""
    return _ADDRESSING[type(op)] or op.name.startswith(("arith.", "math."))


def erase_unused(value: SSAValue, is_removable: Callable[[Operation], bool] = is_pure) -> None:
    """Erase the ops that computed a value that is no longer used."""
    op = value.owner
    if isinstance(op, Operation) and op.parent and value.first_use is None and is_removable(op):
        _erase_with_feeders(op, is_removable)


def _erase_with_feeders(op: Operation, is_removable: Callable[[Operation], bool]) -> None:
    operands = list(op.operands)
    erase(op)
    for operand in operands:
        erase_unused(operand, is_removable)
