"""A linalg op on a patched cache, as one op on the cache and one on the new rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from math import inf, nan, prod

from xdsl.builder import Builder
from xdsl.dialects import arith, math
from xdsl.dialects.builtin import AffineMapAttr, TensorType, UnitAttr, i32
from xdsl.dialects.linalg.abstract_ops import LinalgStructuredOperation
from xdsl.dialects.linalg.ops import IndexOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.ir.affine import AffineDimExpr, AffineExpr, AffineMap

from autosched.ir.analysis.expr import Expr
from autosched.ir.analysis.loops import before, build_index, terminator_of
from autosched.ir.dtypes import INDEX, dtype_of, element_of, shape_of
from autosched.ir.scalars import COMBINERS, Combiner, build_constant, build_conversion, combiner_of
from autosched.passes.caches.consumers import (
    axes_along,
    build_like,
    build_rounded,
    builder_for,
    is_bf16_product,
)
from autosched.passes.caches.resident import PREPARED, ResidentTensors
from autosched.passes.caches.updates import Patch, row_shape
from autosched.passes.generic import (
    build_empty_like,
    build_extract,
    build_from_indices,
    build_generic,
    build_pointwise,
    build_resized,
    build_tensor,
    projection,
)

_KeyedAxes = Sequence[int | None]
"""For each of a patch's keys, the axis of an operand that it indexes, if any."""


@dataclass
class PatchedOp:
    op: LinalgStructuredOperation
    number: int
    """The position of the cache among the op's inputs."""
    patch: Patch
    axes: Sequence[_KeyedAxes]
    """Those of each operand."""
    resident: ResidentTensors

    @staticmethod
    def of(
        op: LinalgStructuredOperation, number: int, patch: Patch, resident: ResidentTensors
    ) -> "PatchedOp | None":
        """Return None if the op slides along the tokens, or reduces them in a fixed order."""
        along = [found for axis in patch.axes if (found := axes_along(op, number, axis))]
        if len(along) < len(patch.axes):
            return None
        axes = [[next(iter(x), None) for x in own] for own in zip(*along, strict=True)]
        is_ordered = None in axes[-1] and _combining(op.body.block) is None
        return None if is_ordered else PatchedOp(op, number, patch, axes, resident)

    @cached_property
    def _builder(self) -> Builder:
        return builder_for(self.op)

    def split(self) -> Patch | SSAValue:
        patch, keyed = self.patch, self.axes[-1]
        if None in keyed:
            self._note_cache()
            return self._reduced()
        past = build_like(self._builder, self.op, self._operands(patch.base))
        new = self._on_rows(self._rows_of(self.op.outputs[0], keyed))
        if past in self.resident:
            self.resident.prepare(past)
            return patch._replace(base=past, rows=new, axes=tuple(n or 0 for n in keyed))
        self._note_cache()
        past = build_rounded(self._builder, past) if is_bf16_product(self.op) else past

        def replaced(inner: Builder, row: SSAValue) -> SSAValue:
            zero = build_index(inner, Expr())
            at = [zero if n in keyed else _index(inner, n) for n in range(len(shape_of(past.type)))]
            return build_extract(inner, new, [row, *at])

        return self._where_replaced(past, keyed, replaced)

    def _note_cache(self) -> None:
        """The longest keyed axis counts the tokens."""
        sizes = shape_of(self.patch.slots.type)
        key = sizes.index(tokens := max(sizes))
        added = max(self.patch.row_count * tokens // prod(sizes), 1)
        self.resident.note_cache(self.patch.base, added, tokens, self.axes[-1][key] is None)

    def _operands(self, cache: SSAValue) -> list[SSAValue]:
        return [cache if n == self.number else x for n, x in enumerate(self.op.operands)]

    def _rows_of(self, value: SSAValue, keyed: _KeyedAxes) -> SSAValue:
        """Look up what another operand has at the place of each new row."""
        shape = row_shape(shape_of(value.type), keyed, self.patch.row_count)
        if resized := build_resized(self._builder, value, shape):
            return resized

        def looked_up(inner: Builder, at: list[SSAValue]) -> SSAValue:
            keys = dict(zip(keyed, self.patch.keys_of(inner, at[0]), strict=True))
            return build_extract(inner, value, [keys.get(n, x) for n, x in enumerate(at[1:])])

        type = TensorType(element_of(value.type), shape)
        return build_from_indices(self._builder, type, looked_up)

    def _on_rows(self, initial: SSAValue) -> SSAValue:
        """Run the op with one more loop, over the new rows. The keyed loops have one trip."""
        op, operands, maps = self.op, list[SSAValue](), list[AffineMapAttr]()
        for number, (value, at) in enumerate(zip(op.operands, op.get_indexing_maps(), strict=True)):
            loops, results = at.data.num_dims, at.data.results
            if number == len(op.inputs):
                value = initial
            elif number == self.number:
                value = self.patch.rows
            elif any(axis is not None for axis in self.axes[number]):
                value = self._rows_of(value, self.axes[number])
            first = [AffineExpr.dimension(loops)] * (len(shape_of(value.type)) - len(results))
            operands.append(value)
            maps.append(AffineMapAttr(AffineMap(loops + 1, 0, (*first, *results))))
        return build_generic(self._builder, operands[:-1], operands[-1:], maps, op.body.clone())[0]

    def _where_replaced(
        self, value: SSAValue, keyed: _KeyedAxes, new: Callable[[Builder, SSAValue], SSAValue]
    ) -> SSAValue:
        """Return a tensor that has a `new` element, given the row's number, wherever a row goes."""

        def body(inner: Builder, values: Sequence[SSAValue]) -> SSAValue:
            old, slot, _ = values
            row = inner.insert(arith.MaxSIOp(slot, build_constant(inner, 0, i32))).result
            other = new(inner, build_conversion(inner, row, INDEX))
            return _select(inner, _is_kept(inner, slot), old, other)

        rank, builder = len(shape_of(value.type)), self._builder
        maps = [projection(rank, x) for x in (range(rank), keyed, range(rank))]
        output = build_empty_like(builder, value, element_of(value.type))
        return build_generic(builder, [value, self.patch.slots], [output], maps, body)[0]

    def _reduced(self) -> SSAValue:
        op, keyed = self.op, self.axes[-1]
        combiner, type = combiner_of(_combining(op.body.block)), op.results[0].type
        assert combiner is not None
        shape = row_shape(shape_of(type), keyed, self.patch.row_count)
        neutral = combiner.neutral(dtype_of(type)).item()
        new = self._on_rows(
            build_tensor(self._builder, TensorType(element_of(type), shape), neutral)
        )
        loops = op.get_indexing_maps().data[self.number].data.results
        is_plain = is_bf16_product(op) and all(isinstance(x, AffineDimExpr) for x in loops)
        if is_plain and None not in self.axes[1 - self.number]:
            return self._poisoned(self._folded(self._with_zero_weights(), new, keyed, combiner))
        return self._folded(self._without_replaced(neutral), new, keyed, combiner)

    def _without_replaced(self, neutral: float) -> SSAValue:
        """Reduce the cache, with the neutral element as the term of each row that is replaced."""
        op, body, count = self.op, self.op.body.clone(), len(self.op.inputs)
        slot, step = body.block.insert_arg(i32, count), _combining(body.block)
        assert step is not None
        position, inner = int(step.operands[0] is body.block.args[-1]), before(step)
        term = step.operands[position]
        nothing = build_constant(inner, neutral, term.type)
        step.operands[position] = _select(inner, _is_kept(inner, slot), term, nothing)
        maps = list(op.get_indexing_maps())
        own = maps[self.number].data
        keyed = tuple(own.results[axis] for axis in self.patch.axes)
        maps.insert(count, AffineMapAttr(AffineMap(own.num_dims, 0, keyed)))
        *inputs, output = self._operands(self.patch.base)
        return build_generic(self._builder, [*inputs, self.patch.slots], [output], maps, body)[0]

    def _folded(self, past: SSAValue, new: SSAValue, keyed: _KeyedAxes, by: Combiner) -> SSAValue:
        """Add the result of each new row that no later one replaces."""
        rank, patch = len(shape_of(past.type)), self.patch

        def body(inner: Builder, values: Sequence[SSAValue]) -> SSAValue:
            (term, total), row = values, _index(inner, rank)
            keys = patch.keys_of(inner, row)
            last = build_conversion(inner, build_extract(inner, patch.slots, keys), INDEX)
            pairs = [
                (x, _index(inner, n)) for x, n in zip(keys, keyed, strict=True) if n is not None
            ]
            tests = [inner.insert(arith.CmpiOp(*x, "eq")).result for x in ((last, row), *pairs)]
            counts = reduce(lambda a, b: inner.insert(arith.AndIOp(a, b)).result, tests)
            nothing = build_constant(inner, by.neutral(dtype_of(term.type)).item(), term.type)
            return inner.insert(by.op(total, _select(inner, counts, term, nothing))).results[0]

        own = [rank, *(None if axis in keyed else axis for axis in range(rank))]
        maps = [projection(rank + 1, own), projection(rank + 1, range(rank))]
        return build_generic(self._builder, [new], [past], maps, body)[0]

    # A device of bf16 runs only plain products, so there the replaced rows get the weight 0.
    # That would not hide a NaN in them. So set-up makes all of the cache finite, and counts.

    def _with_zero_weights(self) -> SSAValue:
        builder, base, other = self._builder, self.patch.base, 1 - self.number
        element = element_of(base.type)

        def finite(inner: Builder, values: Sequence[SSAValue]) -> SSAValue:
            zero = build_constant(inner, 0, element)
            return _select(inner, _is_finite(inner, values[0]), values[0], zero)

        (clean,) = build_pointwise(
            builder, [base], build_empty_like(builder, base, element), finite
        )
        self.resident.prepare(clean)
        operands = self._operands(clean)
        operands[other] = self._where_replaced(
            operands[other], self.axes[other], lambda inner, _: build_constant(inner, 0, element)
        )
        return build_rounded(builder, build_like(builder, self.op, operands))

    def _poisoned(self, sums: SSAValue) -> SSAValue:
        """Make NaN of each sum that has a term of the cache which was not finite."""
        patch, builder, maps = self.patch, self._builder, self.op.get_indexing_maps().data
        loops, outputs = maps[self.number].data.results, maps[-1].data.results
        kept = [axis for axis, loop in enumerate(loops) if loop in outputs]
        in_all = _count_not_finite(builder, patch.base, kept, 1)
        assert isinstance(in_all.owner, Operation)
        in_all.owner.attributes[PREPARED] = UnitAttr()
        old = self._rows_of(patch.base, patch.axes)
        in_old = _count_not_finite(builder, old, [0, *(axis + 1 for axis in kept)], -1)
        keyed = [kept.index(axis) if axis in kept else None for axis in patch.axes]
        left = self._folded(in_all, in_old, keyed, COMBINERS[arith.AddiOp])

        def body(inner: Builder, values: Sequence[SSAValue]) -> SSAValue:
            total, count, _ = values
            is_clean = inner.insert(arith.CmpiOp(count, build_constant(inner, 0, i32), "eq"))
            return _select(inner, is_clean.result, total, build_constant(inner, nan, total.type))

        rank, own = len(outputs), [outputs.index(loops[axis]) for axis in kept]
        at = [projection(rank, x) for x in (range(rank), own, range(rank))]
        output = build_empty_like(builder, sums, element_of(sums.type))
        return build_generic(builder, [sums, left], [output], at, body)[0]


def _combining(body: Block) -> Operation | None:
    """Return the op that combines a body's term with its output, if nothing else reads that."""
    total, result = body.args[-1], terminator_of(body).operands[0]
    if not (isinstance(step := result.owner, Operation) and combiner_of(step)):
        return None
    return step if total in step.operands and total.has_one_use() and result.has_one_use() else None


def _count_not_finite(builder: Builder, x: SSAValue, kept: Sequence[int], each: int) -> SSAValue:
    def body(inner: Builder, values: Sequence[SSAValue]) -> SSAValue:
        none, one = (build_constant(inner, n, i32) for n in (0, each))
        found = _select(inner, _is_finite(inner, values[0]), none, one)
        return inner.insert(arith.AddiOp(values[1], found)).result

    shape = shape_of(x.type)
    counts = build_tensor(builder, TensorType(i32, [shape[axis] for axis in kept]), 0)
    maps = [projection(len(shape), range(len(shape))), projection(len(shape), kept)]
    return build_generic(builder, [x], [counts], maps, body)[0]


def _index(builder: Builder, loop: int) -> SSAValue:
    return builder.insert(IndexOp(loop)).result


def _select(builder: Builder, test: SSAValue, yes: SSAValue, no: SSAValue) -> SSAValue:
    return builder.insert(arith.SelectOp(test, yes, no)).result


def _is_kept(builder: Builder, slot: SSAValue) -> SSAValue:
    return builder.insert(arith.CmpiOp(slot, build_constant(builder, 0, i32), "slt")).result


def _is_finite(builder: Builder, x: SSAValue) -> SSAValue:
    size = builder.insert(math.AbsFOp(x))
    return builder.insert(arith.CmpfOp(size, build_constant(builder, inf, x.type), "olt")).result
