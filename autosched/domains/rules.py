"""One rule for each kind of op: which axes it ties together, and how."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from math import prod
from typing import Any, NamedTuple

from xdsl.dialects import bufferization, memref, tensor
from xdsl.dialects.builtin import DYNAMIC_INDEX
from xdsl.dialects.linalg.abstract_ops import LinalgStructuredOperation
from xdsl.dialects.linalg.attrs import IteratorType
from xdsl.dialects.linalg.ops import IndexOp
from xdsl.ir import BlockArgument, Operation, SSAValue
from xdsl.ir.affine import AffineDimExpr

from autosched.domains.axes import Axis, whole_axes
from autosched.domains.classes import classes_of
from autosched.domains.dependence import Kind
from autosched.ir.analysis.access import accesses_in
from autosched.ir.analysis.loops import counter_range, index_of, terminator_of
from autosched.ir.analysis.tensor_nests import TensorNest, tensor_nest
from autosched.ir.analysis.views import kept_axes
from autosched.ir.dialect.compute import ComputeOp
from autosched.ir.dtypes import row_major, shape_of
from autosched.ir.scalars import combiner_of
from autosched.ir.upstream.syntax import TransposeOp


class Relation(StrEnum):
    """The type of an edge between classes."""

    BROADCAST = "broadcast"
    REDUCE = "reduce"
    SPLIT = "split"
    MERGE = "merge"
    RESIZE = "resize"
    INDEX = "index"


class Index(NamedTuple):
    """How an op's loops reach one axis of an operand."""

    loops: tuple[int, ...]
    relation: Relation | None = None
    """None where one loop runs over the whole axis, in order."""


class Use(NamedTuple):
    value: SSAValue
    indices: tuple[Index, ...]
    writes: bool = False


@dataclass(frozen=True)
class LoopRule:
    """An op that is a loop nest. It becomes a compute."""

    kinds: list[Kind]
    reduces: list[bool]
    extents: list[int | None]
    uses: list[Use]
    """Outputs first."""
    dims: list[int]
    """The loops that are the dimensions of its compute."""


class End(NamedTuple):
    value: SSAValue
    axis: int


@dataclass(frozen=True)
class AxisRule:
    """An op that only moves elements."""

    same: list[tuple[End, End]] = field(default_factory=list[tuple[End, End]])
    edges: list[tuple[Relation, list[End], list[End]]] = field(default_factory=list)
    is_view: bool = True
    """Whether its result needs no copy, so that fusion sees through it."""


def rule_of(op: Operation) -> LoopRule | AxisRule | None:
    """Return how an op ties its axes together. An op that has no rule is a barrier."""
    match op:
        case LinalgStructuredOperation():
            return _structured(op)
        case ComputeOp():
            return _compute(op)
        case tensor.ExpandShapeOp() | memref.ExpandShapeOp():
            return _regrouped(op.src, op.result, _groups(op), Relation.SPLIT)
        case tensor.CollapseShapeOp() | memref.CollapseShapeOp():
            return _regrouped(op.result, op.src, _groups(op), Relation.MERGE)
        case tensor.ExtractSliceOp() | memref.SubviewOp():
            return _sliced(op, op.source, op.result, AxisRule())
        case tensor.InsertSliceOp():
            return _sliced(op, op.result, op.source, _resized([op.dest], op.result, []))
        case tensor.PadOp():
            widths = zip(op.static_low.get_values(), op.static_high.get_values(), strict=True)
            return _resized([op.source], op.result, [n for n, w in enumerate(widths) if any(w)])
        case tensor.ConcatOp():
            return _resized(op.inputs, op.result, [op.dim.value.data] if len(op.inputs) > 1 else [])
        case memref.CopyOp():
            return _resized([op.source], op.destination, [])
        case TransposeOp():
            return AxisRule(
                [(End(op.source, a), End(op.result, n)) for n, a in enumerate(op.order)]
            )
        case (
            tensor.CastOp()
            | memref.CastOp()
            | bufferization.ToBufferOp()
            | bufferization.ToTensorOp()
        ):
            return AxisRule(_resized(op.operands, op.results[0], []).same)
        case _:
            nest = tensor_nest(op)
            return nest and _updates(nest)


def _groups(op: Operation) -> list[list[int]]:
    return [[axis.value.data for axis in group] for group in getattr(op, "reassociation")]  # noqa: B009


def _regrouped(
    coarse: SSAValue, fine: SSAValue, groups: list[list[int]], relation: Relation
) -> AxisRule:
    """Unit axes take no part, so a reshape that only adds or drops them maps the rest exactly."""
    rule, shape = AxisRule(), shape_of(fine.type)
    for axis, group in enumerate(groups):
        whole, parts = End(coarse, axis), [End(fine, n) for n in group if shape[n] != 1]
        if len(parts) < 2:
            rule.same.append((whole, parts[0] if parts else End(fine, group[0])))
        elif relation == Relation.SPLIT:
            rule.edges.append((relation, [whole], parts))
        else:
            rule.edges.append((relation, parts, [whole]))
    return rule


def _resized(sources: Sequence[SSAValue], result: SSAValue, changed: Sequence[int]) -> AxisRule:
    rule = AxisRule(is_view=False)
    for axis in range(len(shape_of(result.type))):
        ends = [End(source, axis) for source in sources]
        if axis in changed:
            rule.edges.append((Relation.RESIZE, ends, [End(result, axis)]))
        else:
            rule.same.extend((end, End(result, axis)) for end in ends)
    return rule


def _sliced(
    op: tensor.ExtractSliceOp | tensor.InsertSliceOp | memref.SubviewOp,
    whole: SSAValue,
    part: SSAValue,
    rule: AxisRule,
) -> AxisRule:
    offsets, sizes = op.static_offsets.get_values(), op.static_sizes.get_values()
    steps, dynamic = op.static_strides.get_values(), iter(op.sizes)
    given = [next(dynamic).owner if size == DYNAMIC_INDEX else None for size in sizes]
    for position, axis in enumerate(kept_axes(sizes, shape_of(part.type))):
        ends = End(whole, axis), End(part, position)
        all_of_it = sizes[axis] == shape_of(whole.type)[axis] != DYNAMIC_INDEX
        is_in_order = (offsets[axis], steps[axis]) == (0, 1)
        if (all_of_it or measured(given[axis]) == ends[0]) and is_in_order:
            rule.same.append(ends)
        else:
            source, target = ends[::-1] if isinstance(op, tensor.InsertSliceOp) else ends
            rule.edges.append((Relation.RESIZE, [source], [target]))
    return rule


def measured(op: object) -> End | None:
    """The axis whose size a `dim` op gives."""
    if not isinstance(op, tensor.DimOp | memref.DimOp):
        return None
    axis, rank = index_of(op.index), len(shape_of(op.source.type))
    return End(op.source, axis.constant) if not axis.terms and 0 <= axis.constant < rank else None


def _structured(op: LinalgStructuredOperation) -> LoopRule:
    maps, inputs, block = [m.data for m in op.get_indexing_maps()], len(op.inputs), op.body.block
    reduces = [kind.data != IteratorType.PARALLEL for kind in op.get_iterator_types()]
    extents: list[int | None] = [None] * len(reduces)
    uses: list[Use] = []
    for operand, affine_map in zip(op.operands, maps, strict=True):
        indices: list[Index] = []
        for axis, (result, size) in enumerate(
            zip(affine_map.results, shape_of(operand.type), strict=True)
        ):
            if isinstance(result, AffineDimExpr):
                indices.append(Index((result.position,)))
                if size != DYNAMIC_INDEX:
                    extents[result.position] = size
            elif size == 1 and not result.used_dims():
                # As in numpy, a unit axis stands for the loop that is as far from the last.
                aligned = maps[-1].results[axis - len(affine_map.results) :][:1]
                fits = len(affine_map.results) - axis <= len(maps[-1].results)
                loops = {d for e in aligned for d in e.used_dims() if fits} - affine_map.used_dims()
                indices.append(Index(tuple(loops), Relation.BROADCAST))
            else:
                indices.append(Index(tuple(sorted(result.used_dims())), Relation.INDEX))
        uses.append(Use(operand, tuple(indices)))
    moves = {
        argument: tuple(sorted(m.used_dims())) for argument, m in zip(block.args, maps, strict=True)
    }
    counters = {i.result: i.dim.value.data for i in block.ops if isinstance(i, IndexOp)}
    gathered = [
        _element_use(read.operands[0], read.operands[1:], counters, moves, extents)
        for read in op.body.walk()
        if isinstance(read, tensor.ExtractOp | memref.LoadOp)
    ]
    results = op.results or op.outputs
    written = [Use(r, use.indices, True) for r, use in zip(results, uses[inputs:], strict=True)]
    yielded = zip(terminator_of(block).operands, block.args[inputs:], strict=True)
    folds = any(reduces) and all(_folds(value, total) for value, total in yielded)
    kinds = [
        Kind.PARALLEL if not r else Kind.REDUCTION if folds else Kind.SEQUENTIAL for r in reduces
    ]
    # An initial value that the body never reads has no part in the result.
    pairs = zip(uses, block.args, strict=True)
    read = [use for n, (use, argument) in enumerate(pairs) if n < inputs or argument.first_use]
    dims = [loop for loop, reduced in enumerate(reduces) if not reduced]
    return LoopRule(kinds, reduces, extents, [*written, *read, *gathered], dims)


def _folds(value: SSAValue, total: SSAValue) -> bool:
    """Whether `value` is `total` combined with other terms by one op that takes any order."""
    step, kind = total, type(value.owner)
    while step is not value:
        user = step.get_user_of_unique_use()
        if user is None or type(user) is not kind or combiner_of(user) is None:
            return False
        step = user.results[0]
    return value is not total and value.has_one_use()


def _element_use(
    value: SSAValue,
    at: Sequence[SSAValue],
    counters: Mapping[Any, int],
    moves: Mapping[Any, tuple[int, ...]],
    extents: Sequence[int | None],
) -> Use:
    """An axis is mapped only if a loop's own counter indexes all of it."""
    indices: list[Index] = []
    for index, size in zip(at, shape_of(value.type), strict=True):
        if index in counters:
            whole = size == extents[counters[index]]
            indices.append(Index((counters[index],), None if whole else Relation.RESIZE))
            continue
        loops: set[int] = set()
        pending, seen = [index], {index}
        while pending:
            source = pending.pop()
            loops.update(moves.get(source, ()), [counters[source]] if source in counters else [])
            inner = () if isinstance(source, BlockArgument) else source.owner.operands  # pyright: ignore[reportAttributeAccessIssue]
            pending += [x for x in inner if x not in seen and not shape_of(x.type)]
            seen.update(inner)
        indices.append(Index(tuple(sorted(loops)), Relation.INDEX))
    return Use(value, tuple(indices))


def _updates(nest: TensorNest) -> LoopRule:
    """A scatter. A loop is parallel where it has an axis of the result to itself."""
    spans = [counter_range(loop) for loop in nest.loops]
    variables = [loop.body.block.args[0] for loop in nest.loops]
    counters = {v: n for n, v in enumerate(variables) if spans[n] == range(len(spans[n]))}
    moves = {variable: (n,) for n, variable in enumerate(variables)}
    extents, insert = [len(span) for span in spans], nest.insert
    own = [read for read in nest.reads if read.tensor is insert.dest]
    same_place = all(list(read.indices) == list(insert.indices) for read in own)
    folds = same_place and len(own) == 1 and _folds(insert.scalar, own[0].result)
    kinds: list[Kind] = []
    for variable, extent in zip(variables, extents, strict=True):
        axes = [axis for axis, index in enumerate(insert.indices) if index is variable]
        apart = extent == 1 or any(all(r.indices[a] is variable for r in own) for a in axes)
        kinds.append(Kind.PARALLEL if apart else Kind.REDUCTION if folds else Kind.SEQUENTIAL)
    result = _element_use(nest.loops[0].results[0], insert.indices, counters, moves, extents)
    reads = [r for r in nest.reads if r not in own]
    uses = [_element_use(r.tensor, r.indices, counters, moves, extents) for r in reads]
    uses = [result._replace(writes=True), Use(nest.initial, result.indices), *uses]
    dims = [loop for loop, kind in enumerate(kinds) if kind == Kind.PARALLEL]
    return LoopRule(kinds, [kind == Kind.REDUCTION for kind in kinds], list(extents), uses, dims)


def _compute(op: ComputeOp) -> LoopRule:
    """Its loops are its own classes. One that covers part of an axis splits that axis."""
    classes, operands = classes_of(op), op.distribution
    number = {var: n for n, found in enumerate(classes) for var in found.loops}
    accesses, uses = accesses_in(op), list[Use]()
    over = {axis: number[var] for var, axis in reversed(whole_axes(op))}
    for position, (operand, argument) in enumerate(zip(operands, op.kernel.args, strict=True)):
        window = operand.window
        shape = shape_of(window.root.type)
        addresses = [window.address(a.indices) for a in accesses if a.buffer is argument]
        indices: list[Index] = []
        for axis, (unit, size) in enumerate(zip(row_major(shape), shape, strict=True)):
            whole = over.get(Axis(window.root, axis, position))
            moving = [var for address in addresses for var in (address // unit % size).vars]
            loops = tuple(dict.fromkeys(number[var] for var in moving if var in number))
            covers = prod(classes[n].extent for n in loops) <= size and all(
                v.bounded for v in moving
            )
            relation = Relation.SPLIT if covers and len(loops) > 1 else Relation.INDEX
            indices.append(Index(loops, relation) if whole is None else Index((whole,)))
        uses.append(Use(window.root, tuple(indices), operand.is_output))
    uses.sort(key=lambda use: not use.writes)
    kinds = [found.kind for found in classes]
    reduces, extents = [kind == Kind.REDUCTION for kind in kinds], [c.extent for c in classes]
    return LoopRule(kinds, reduces, list(extents), uses, list(range(len(op.dims))))
