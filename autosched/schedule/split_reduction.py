from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, replace

from xdsl.builder import Builder
from xdsl.dialects import arith
from xdsl.dialects.builtin import StringAttr, UnitAttr
from xdsl.ir import Attribute, Operation, SSAValue

from autosched.domains.classes import fresh_name, make_names_unique
from autosched.domains.contractions import why_not_contraction, why_not_round
from autosched.domains.dependence import dependence_of
from autosched.domains.halves import half_of
from autosched.domains.legality import why_not_split
from autosched.errors import ScheduleError
from autosched.ir.analysis.access import build_load, build_store
from autosched.ir.analysis.expr import Expr, Var, box, dot, exprs
from autosched.ir.analysis.loops import (
    after,
    before,
    build_nest,
    loop_name,
    loops_in,
    name_loop,
    tile_loop,
    trips,
    var_of,
)
from autosched.ir.analysis.views import Layout
from autosched.ir.dialect.buffers import dims_of
from autosched.ir.dialect.compute import ComputeOp, Operand, computes_beside, name_of_compute
from autosched.ir.dialect.kernel import (
    core_of,
    hoist_loop,
    pass_variable,
    with_window,
)
from autosched.ir.dialect.nodes import nodes_of, set_nodes
from autosched.ir.dialect.roundings import HALF, JOINED, build_rounding, joining_rounds
from autosched.ir.dtypes import dtype_of, element_of, row_major, shape_of
from autosched.ir.scalars import COMBINERS, Combiner
from autosched.schedule.host_parts import as_one_op, build_filled_buffer
from autosched.schedule.step import Reference, Step, loop_at, outer_name, quotient, refuse


def combiner_name(compute: str, taken: Collection[str]) -> str:
    """The name of the compute that combines another's partial results."""
    return fresh_name(f"{compute}_combine", taken, mark="_")


def element_loop(number: int) -> str:
    """Name a loop of the combining compute, over an axis of the partial results."""
    return f"element{number}"


@dataclass(frozen=True)
class SplitReduction(Step):
    """Spread a reduction over a new last dimension of `factor` leaves.

    Each leaf starts from the identity and writes its own partial result, and the host folds
    these into the output. With `combine`, the new dimensions are `factor / combine` and
    `combine`, and a second compute folds the latter on the device. If it is `locked`, there is no
    second compute: those leaves share one partial result, and update it under locks.
    If it is `joined`, the device adds the partial sums in pairs, and rounds each total to the
    program's half type. The host then folds only the last one.

    outs(%y[(i) -> (i)]) on hierarchy<8> { for %k = 0 to 64 }
        ==>   outs(%p[(i, s) -> (s, i)]) on hierarchy<8x4> { for %k = 0 to 16 };  %y[i] += %p[s, i]
    """

    loop: Reference
    factor: int
    combine: int = 1
    outer: str | None = None
    """The name of the new dimension: by default `k.split`. That of `combine` is `k.combine`."""
    locked: bool = False
    joined: bool = False

    def premises(self, arrays: Sequence[SSAValue]) -> Hashable:
        return tuple(map(half_of, arrays))

    def rewrite(self, compute: ComputeOp) -> None:
        loop = loop_at(compute, self.loop)
        if self.locked and self.combine == 1:
            raise ScheduleError("`locked` needs `combine`: how many leaves share a partial result")
        if self.joined and self.combine > 1:
            raise ScheduleError("`joined` adds up all partial sums, so it takes no `combine`")
        refuse(why_not_split(compute, loop, combine=self.combine > 1 or self.joined))
        if self.joined:
            refuse(why_not_contraction(compute) or why_not_round(compute))
        half = None if why_not_round(compute) else half_of(compute.outputs[0])
        size, groups = quotient(trips(loop), self.factor), quotient(self.factor, self.combine)
        names = [*compute.dim_names, outer_name(compute, var_of(loop), "split", self.outer)]
        if self.combine > 1:
            names.append(fresh_name(outer_name(compute, var_of(loop), "combine"), names))
        pass_variable(compute, loop)
        reduced = dependence_of(loop, compute).reduced
        combiners = {n: reduced[a] for n, a in enumerate(compute.kernel.args) if a in reduced}
        kept, added = len(compute.dims), (groups, self.combine) if self.combine > 1 else (groups,)
        dims = dims_of(hierarchy := (*compute.hierarchy, *added))
        outer, _ = tile_loop(loop, size)
        hoist_loop(compute, outer, dot(exprs(dims[kept:]), (self.combine, 1)), hierarchy)
        compute.name_dims(names)

        operands, epilogue = compute.distribution, after(compute)
        outputs = {position: operands[position] for position in combiners}
        dims = dims[:-1] if self.locked else dims
        partials = {n: _partial(compute, outputs[n], kept, dims, combiners[n]) for n in combiners}
        results = partials
        if self.locked:
            partials = {n: replace(partial, level=1) for n, partial in partials.items()}
        elif self.combine > 1:
            dims = dims[:-1]
            results = {
                n: _partial(compute, outputs[n], kept, dims, combiners[n]) for n in combiners
            }
            _combine_on_device(compute, epilogue, partials, results, combiners)
        for position, combiner in combiners.items():
            output, result = outputs[position], results[position]
            tile = box("tile", output.shape)
            host, folded = epilogue, dims[kept:]
            if half and isinstance(allocation := result.window.root.owner, Operation):
                allocation.attributes[HALF] = half
            if half and self.joined:
                _join(epilogue, result.window.root, half)
                first = (index.substitute({dims[-1]: Expr()}) for index in result.indices)
                host, folded = as_one_op(epilogue), ()
                result = replace(result, indices=tuple(first))
            builder, at = build_nest(host, (*folded, *dims[:kept], *tile))
            source, target = (at([*o.indices, *exprs(tile)]) for o in (result, output))
            _accumulate(builder, combiner, result.host, source, output.host, target)
        compute.distribute(hierarchy, [partials.get(n, old) for n, old in enumerate(operands)])


def _partial(
    compute: ComputeOp, output: Operand, kept: int, dims: Sequence[Var], combiner: Combiner
) -> Operand:
    """A host memref of identities: one like the output for each point of `dims[kept:]`."""
    builder, element = before(compute), element_of(output.host.type)
    tile = box("tile", output.shape)
    address = output.window.address(exprs(tile))
    like_output = sorted((*dims[:kept], *tile), key=lambda var: -abs(address.stride(var) or 0))
    axes = [*dims[kept:], *like_output]
    shape = tuple(axis.extent for axis in axes)
    partial = build_filled_buffer(
        builder, element, shape, "partial", combiner.identity(dtype_of(element))
    )
    strides = dict(zip(axes, row_major(shape), strict=True))
    offset = dot(exprs(dims), map(strides.__getitem__, dims))
    window = Layout(partial, offset, output.shape, tuple(strides[var] for var in tile))
    return with_window(compute, replace(output, host=partial), window)


def _accumulate(
    builder: Builder,
    combiner: Combiner,
    source: SSAValue,
    source_at: list[Expr],
    target: SSAValue,
    target_at: list[Expr],
) -> None:
    terms = build_load(builder, target, target_at), build_load(builder, source, source_at)
    build_store(builder, builder.insert(combiner.op(*terms)).results[0], target, target_at)


def _join(host: Builder, partials: SSAValue, half: Attribute) -> None:
    """Add the later half of the planes to the earlier, until only the first is left."""
    assert isinstance(partials.owner, Operation)
    partials.owner.attributes[JOINED] = UnitAttr()
    ways, *shape = shape_of(partials.type)
    for added, left in joining_rounds(ways):
        points = box("partial", (added, *shape))
        builder, at = build_nest(as_one_op(host), points)
        plane, *rest = at(exprs(points))
        adding = COMBINERS[arith.AddfOp]
        _accumulate(builder, adding, partials, [plane + left, *rest], partials, [plane, *rest])
        build_rounding(builder, partials, [plane, *rest], half)


def _combine_on_device(
    compute: ComputeOp,
    builder: Builder,
    partials: dict[int, Operand],
    results: dict[int, Operand],
    combiners: dict[int, Combiner],
) -> None:
    """A compute without the last dimension, each of whose leaves folds the partials along it."""
    group, inputs = compute.dims[-1], list[Operand]()
    for partial in partials.values():
        window = partial.window
        stride = window.offset.terms[group]
        window = replace(
            window,
            offset=window.offset.substitute({group: Expr()}),
            shape=(group.extent, *window.shape),
            strides=(stride, *window.strides),
        )
        inputs.append(with_window(compute, replace(partial, is_output=False), window))
    second = ComputeOp.get(compute.hierarchy[:-1], [*inputs, *results.values()])
    name = combiner_name(name_of_compute(compute), computes_beside(compute))
    second.label, second.location = StringAttr(name), compute.location
    set_nodes(second, nodes_of(compute))
    second.name_dims(compute.dim_names[:-1])
    builder.insert(second)
    start, arguments = core_of(second), second.kernel.args
    for number, (position, combiner) in enumerate(combiners.items()):
        source, target = arguments[number], arguments[number + len(inputs)]
        source.name_hint, target.name_hint = "partials", "total"
        tile = box("tile", results[position].shape)
        body, at = build_nest(start, (*tile, group))
        _accumulate(body, combiner, source, at(exprs((group, *tile))), target, at(exprs(tile)))
        *elements, innermost = [op for op in loops_in(second) if loop_name(op) is None]
        name_loop(innermost, compute.dim_names[-1])
        for axis, loop in enumerate(elements):
            name_loop(loop, element_loop(axis))
    make_names_unique(second)
