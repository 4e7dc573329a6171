"""Replacing a loop of independent trips, such as one over heads, by ops with one more axis.

    for %h: %y[%h] = generic(%k[:, %h], %q[%h])   ==>   %y = generic(expand(%k), expand(%q))

In a loop, each trip would have its own launches, each too short to gain from the device.
"""

from collections.abc import Sequence
from typing import NamedTuple

from xdsl.builder import Builder
from xdsl.dialects import arith, func, scf, tensor
from xdsl.dialects.builtin import AffineMapAttr, IntegerAttr, MemRefType, TensorType
from xdsl.dialects.linalg.abstract_ops import LinalgStructuredOperation
from xdsl.dialects.linalg.attrs import IteratorTypeAttr
from xdsl.dialects.linalg.ops import FillOp, GenericOp, IndexOp
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.ir.affine import AffineExpr, AffineMap
from xdsl.rewriter import InsertPoint, Rewriter

from autosched.ir.analysis.access import is_pure
from autosched.ir.analysis.expr import Expr, Var
from autosched.ir.analysis.loops import (
    CLASS,
    counter_range,
    defined_in,
    index_of,
    statements,
    terminator_of,
)
from autosched.ir.analysis.views import kept_axes
from autosched.ir.analysis.walking import Kinds
from autosched.ir.dialect.cnm import CLASSES
from autosched.ir.dialect.kernel import is_in_kernel
from autosched.ir.dtypes import INDEX, Shape, element_of, is_shaped, shape_of
from autosched.passes.generic import (
    RESHAPES,
    build_generic,
    build_pointwise,
    build_reshape,
    build_resized,
    build_tensor,
    build_transpose,
    projection,
)
from autosched.passes.infer_shapes import is_open
from autosched.passes.iter_args import CarryingLoop
from autosched.passes.support import check_slice
from autosched.passes.windows import Slice, Window

_MOST_TRIPS = 128
"""Each tensor of the body grows by this factor at most."""
_DIALECTS = {"affine", "arith", "linalg", "math", "scf", "tensor"}
_LOOPS, _STRUCTURED = Kinds(CarryingLoop), Kinds(LinalgStructuredOperation)


def batch_loops(function: func.FuncOp) -> None:
    """Batch each loop that allows it, the inner ones first. The others stay as they are."""
    for loop in reversed(_LOOPS.within(function)):
        if not _is_candidate(loop):
            continue
        block = Block()
        try:
            results = _Batcher(loop, block).results()
        except ValueError:
            block.drop_all_references()
        else:
            Rewriter.inline_block(block, InsertPoint.before(loop))
            Rewriter.replace_op(loop, [], results)


def _is_candidate(loop: CarryingLoop) -> bool:
    """Whether a short loop computes on tensors alone, and each trip only adds a slice to each."""
    block = loop.body.block
    yielded = [value.owner for value in terminator_of(block).operands]
    if not 0 < len(yielded) == len(loop.results) == len(block.args) - 1:
        return False
    for carried, op in zip(block.args[1:], yielded, strict=True):
        if not (isinstance(op, tensor.InsertSliceOp) and op.dest is carried):
            return False
        if not (carried.has_one_use() and op.result.has_one_use()):
            return False
    trips = counter_range(loop)
    return (
        bool(trips[1:] and not trips[_MOST_TRIPS:] and _STRUCTURED.within(loop))
        and not is_in_kernel(loop)
        and all(map(_is_plain, loop.walk()))
    )


def _is_plain(op: Operation) -> bool:
    """An op whose loops have names is left to the schedule that uses them."""
    types = (*op.operand_types, *op.result_types)
    return (
        op.dialect_name() in _DIALECTS
        and not op.attributes.keys() & {CLASS, CLASSES}
        and not any(isinstance(type, MemRefType) or is_open(type) for type in types)
    )


class _Batch(NamedTuple):
    """What a value of the loop's body holds in all trips."""

    value: SSAValue
    axis: int | None
    """The axis of the trips. None if there is no other: each trip has a scalar, or a fill."""

    def read_at(self, at: AffineMap) -> tuple[SSAValue, AffineMapAttr]:
        """Return it as an operand, given the map by which one trip reads its part."""
        results = [] if self.axis is None else _results_after_trips(at)
        results.insert(self.axis or 0, AffineExpr.dimension(0))
        return self.value, _map_after_trips(at, results)


def _results_after_trips(at: AffineMap) -> list[AffineExpr]:
    loops = [AffineExpr.dimension(number + 1) for number in range(at.num_dims)]
    return [x.replace_dims_and_symbols(loops, []) for x in at.results]


def _map_after_trips(at: AffineMap, results: Sequence[AffineExpr]) -> AffineMapAttr:
    return AffineMapAttr(AffineMap(at.num_dims + 1, 0, tuple(results)))


class _Batcher:
    """Builds a loop's replacement in a block. Raises ValueError at what it cannot batch."""

    def __init__(self, loop: CarryingLoop, block: Block) -> None:
        self._loop, self._location = loop, loop.location
        self._builder = Builder(
            InsertPoint.at_end(block), operation_insertion_handler=[self._locate]
        )
        self._trips = len(counter_range(loop))
        variable, *carried = loop.body.block.args
        self._same = dict[SSAValue, SSAValue](
            zip(carried, loop.operands[-len(carried) :], strict=True)
        )
        """The copies of the values that are the same in each trip."""
        self._batches: dict[SSAValue, _Batch] = {}
        self._indices: set[SSAValue] = {variable}
        """The scalars that follow from the loop's variable. They may only place slices."""

    def _locate(self, op: Operation) -> None:
        op.location = self._location

    def results(self) -> list[SSAValue]:
        block = self._loop.body.block
        yielded, results = terminator_of(block).operands, dict[SSAValue, SSAValue]()
        for op in statements(block):
            self._location = op.location
            if isinstance(op, Slice):
                check_slice(op)
            if isinstance(op, tensor.InsertSliceOp) and op.result in yielded:
                results[op.result] = self._gathered(op)
            else:
                self._add(op)
        return [results[value] for value in yielded]

    def _add(self, op: Operation) -> None:
        used = {value for inner in op.walk() for value in inner.operands}
        has_batches = not used.isdisjoint(self._batches)
        if used.isdisjoint(self._indices):
            if has_batches:
                self._batches.update(zip(op.results, self._batched(op), strict=True))
            else:
                self._builder.insert(op.clone(self._same))
        elif isinstance(op, tensor.ExtractSliceOp) and not has_batches:
            self._batches[op.result] = self._tiles_of(op)
        elif is_pure(op) and not has_batches and not any(map(is_shaped, op.result_types)):
            self._indices.update(op.results)
        else:
            raise ValueError("it computes with the loop's variable")

    def _batched(self, op: Operation) -> list[_Batch]:
        if isinstance(op, FillOp) and op.operands[0] in self._batches:
            if op.operands[0].type == element_of(op.results[0].type):
                return [self._batches[op.operands[0]]]
        elif isinstance(op, FillOp):
            shape = (self._trips, *shape_of(op.results[0].type))
            empty = build_tensor(self._builder, TensorType(element_of(op.results[0].type), shape))
            fill = FillOp([self._invariant(op.operands[0])], [empty])
            return [_Batch(self._builder.insert(fill).res[0], 0)]
        elif isinstance(op, LinalgStructuredOperation):
            return [_Batch(result, 0) for result in self._structured(op)]
        elif isinstance(op, RESHAPES):
            shape = (self._trips, *shape_of(op.results[0].type))
            return [_Batch(build_reshape(self._builder, self._stacked(op.operands[0]), shape), 0)]
        elif isinstance(op, Slice):
            return [_Batch(self._sliced(op), 0)]
        elif isinstance(op, tensor.ExtractOp) and not op.indices:
            return [_Batch(self._stacked(op.tensor), None)]
        elif isinstance(op, CarryingLoop):
            return [_Batch(self._masked(op), 0)]
        elif is_pure(op) and len(op.results) == 1 and not any(map(is_shaped, op.operand_types)):
            return [_Batch(self._scalar(op), None)]
        raise ValueError(f"{op.name} has no batched form")

    def _invariant(self, value: SSAValue) -> SSAValue:
        if value in self._batches or value in self._indices:
            raise ValueError("the value differs from trip to trip")
        return self._same.get(value, value)

    def _window(self, op: Slice) -> tuple[Window, int]:
        """Return what all trips take together, and the axis along which they follow each other."""
        window = Window.of(op)
        offsets, sizes, strides = list(window.offsets), list(window.sizes), list(window.strides)
        axes = [axis for axis, offset in enumerate(offsets) if offset in self._indices]
        if len(axes) != 1 or len((start := window.starts[axes[0]]).terms) != 1:
            raise ValueError("the loop's variable alone must place the slice, on one axis")
        (axis,), ((variable, step),) = axes, start.terms.items()
        if not (isinstance(variable, Var) and variable.key is self._loop.body.block.args[0]):
            raise ValueError("the offset is no multiple of the loop's variable")
        if min(step, sizes[axis]) < 1 or (sizes[axis] > 1 and step != sizes[axis] * strides[axis]):
            raise ValueError("the slices overlap, or leave gaps")
        offsets[axis], strides[axis] = start.constant, step // sizes[axis]
        sizes[axis] *= self._trips
        offsets = [x if isinstance(x, int) else self._invariant(x) for x in offsets]
        return Window(offsets, sizes, strides), axis

    def _tiles_of(self, op: tensor.ExtractSliceOp) -> _Batch:
        (window, axis), shape = self._window(op), shape_of(op.result.type)
        kept = kept_axes(op.static_sizes.get_values(), shape)
        axis = sum(n < axis for n in kept)
        tiles = window.build_extract(self._builder, self._invariant(op.source))
        return _Batch(build_reshape(self._builder, tiles, self._with_trips(shape, axis)), axis)

    def _gathered(self, op: tensor.InsertSliceOp) -> SSAValue:
        (window, axis), sizes = self._window(op), tuple(op.static_sizes.get_values())
        tiles = build_reshape(self._builder, self._stacked(op.source), (self._trips, *sizes))
        order = [*range(1, axis + 1), 0, *range(axis + 1, len(sizes) + 1)]
        tiles = build_transpose(self._builder, tiles, order)
        return window.build_insert(self._builder, tiles, self._invariant(op.dest))

    def _sliced(self, op: Slice) -> SSAValue:
        """Take or replace the same slice in each trip."""
        own, builder, source = Window.of(op), self._builder, self._stacked(op.source)
        offsets = [x if isinstance(x, int) else self._invariant(x) for x in own.offsets]
        window = Window([0, *offsets], [self._trips, *own.sizes], [1, *own.strides])
        if isinstance(op, tensor.InsertSliceOp):
            return window.build_insert(builder, source, self._stacked(op.dest))
        shape = (self._trips, *shape_of(op.result.type))
        return build_reshape(builder, window.build_extract(builder, source), shape)

    def _with_trips(self, shape: Shape, axis: int) -> Shape:
        return *shape[:axis], self._trips, *shape[axis:]

    def _operand(self, value: SSAValue, at: AffineMap) -> tuple[SSAValue, AffineMapAttr]:
        """Return an operand and its map, for an op whose first loop runs over the trips."""
        if batch := self._batches.get(value):
            return batch.read_at(at)
        return self._invariant(value), _map_after_trips(at, _results_after_trips(at))

    def _stacked(self, value: SSAValue) -> SSAValue:
        """Return a tensor's values in all trips, along a new first axis."""
        shape, builder = (self._trips, *shape_of(value.type)), self._builder
        if batch := self._batches.get(value):
            if batch.axis is not None:
                order = sorted(range(len(shape)), key=lambda axis: axis != batch.axis)
                return build_transpose(builder, batch.value, order)
        elif resized := build_resized(builder, self._invariant(value), shape):
            return resized
        source, at = self._operand(value, AffineMap.identity(len(shape) - 1))
        output = build_tensor(builder, TensorType(element_of(value.type), shape))
        maps = [at, projection(len(shape), range(len(shape)))]
        return build_generic(builder, [source], [output], maps, lambda _, values: values[0])[0]

    def _in_full(self, value: SSAValue, at: AffineMap) -> tuple[SSAValue, AffineMapAttr]:
        """Return an operand that has all its elements for each trip, and its map."""
        return _Batch(self._stacked(value), 0).read_at(at)

    def _structured(self, op: LinalgStructuredOperation) -> Sequence[SSAValue]:
        """The scalars that the body takes from its trip become further inputs."""
        maps, count = [at.data for at in op.get_indexing_maps()], len(op.inputs)
        used = (x for inner in op.body.walk() for x in inner.operands if not defined_in(x, op))
        scalars = [x for x in dict.fromkeys(used) if x in self._batches]
        if any(is_shaped(x.type) for x in scalars):
            raise ValueError("the body looks up a tensor of its trip")
        nowhere = AffineMap(maps[0].num_dims, 0, ())
        inputs = [*map(self._operand, op.inputs, maps)]
        outputs = [*map(self._in_full, op.outputs, maps[count:])]
        sized = {x for _, at in (*inputs, *outputs) for x in at.data.results}
        if not sized.issuperset(map(AffineExpr.dimension, range(nowhere.num_dims + 1))):
            # Only a fill's shape gives some loop its extent, so a scalar cannot stand for it.
            inputs = [
                self._in_full(x, at) if x in self._batches else self._operand(x, at)
                for x, at in zip(op.inputs, maps, strict=False)
            ]
        inputs += [self._operand(x, nowhere) for x in scalars]
        body = Region()
        op.body.clone_into(body, value_mapper=dict(self._same))
        for number, scalar in enumerate(scalars, count):
            argument = body.block.insert_arg(scalar.type, number)
            scalar.replace_uses_with_if(argument, lambda use: body.is_ancestor(use.operation))
        for index in (inner for inner in body.walk() if isinstance(inner, IndexOp)):
            index.dim = IntegerAttr(index.dim.value.data + 1, index.dim.type)
        new = GenericOp(
            [value for value, _ in inputs],
            [value for value, _ in outputs],
            body,
            [at for _, at in (*inputs, *outputs)],
            [IteratorTypeAttr.parallel(), *op.get_iterator_types()],
            [value.type for value, _ in outputs],
        )
        new.attributes |= op.attributes
        for result, old in zip(new.results, op.results, strict=True):
            result.name_hint = old.name_hint
        return self._builder.insert(new).results

    def _scalar(self, op: Operation) -> SSAValue:
        varying = [x for x in dict.fromkeys(op.operands) if x in self._batches]
        if op.results[0].type == INDEX or is_shaped(op.results[0].type):
            raise ValueError("data chooses an index in each trip")

        def body(inner: Builder, values: Sequence[SSAValue]) -> SSAValue:
            copies = self._same | dict(zip(varying, values, strict=False))
            return inner.insert(op.clone(copies)).results[0]

        output = build_tensor(self._builder, TensorType(op.results[0].type, [self._trips]))
        return build_pointwise(
            self._builder, [self._batches[x].value for x in varying], output, body
        )[0]

    def _masked(self, loop: CarryingLoop) -> SSAValue:
        """Batch a loop that writes one number over a span of a vector, as a causal mask does."""
        variable, carried, *_ = loop.body.block.args
        insert, end = next(iter(loop.body.block.ops)), terminator_of(loop.body.block)
        if not (
            isinstance(loop, scf.ForOp)
            and isinstance(insert, tensor.InsertOp)
            and insert.next_op is end
            and (*insert.operands[1:], *end.operands) == (carried, variable, insert.result)
            and insert.scalar is not variable
            and index_of(loop.step) == Expr.of(1)
        ):
            raise ValueError("the inner loop has no batched form")
        start, stop, filler = map(self._invariant, (loop.lb, loop.ub, insert.scalar))

        def body(inner: Builder, values: Sequence[SSAValue]) -> SSAValue:
            at = inner.insert(IndexOp(1)).result
            is_late = inner.insert(arith.CmpiOp(at, start, "sge"))
            is_early = inner.insert(arith.CmpiOp(at, stop, "slt"))
            is_inside = inner.insert(arith.AndIOp(is_late, is_early))
            return inner.insert(arith.SelectOp(is_inside, filler, values[0])).result

        source = self._stacked(loop.iter_args[0])
        output = build_tensor(self._builder, source.type)
        return build_pointwise(self._builder, [source], output, body)[0]
