"""Ways to break a lowered program, as a bug in a rewrite or in the lowering would."""

import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from xdsl.builder import Builder
from xdsl.dialects import affine, func, memref
from xdsl.dialects.builtin import AffineMapAttr
from xdsl.ir import Block, Operation, Region
from xdsl.ir.affine import AffineMap
from xdsl.rewriter import InsertPoint

from autosched.ir.analysis.loops import Loop, after, erase, trips
from autosched.ir.dialect import cnm
from autosched.ir.dtypes import INDEX, element_of, shape_of
from autosched.ir.scalars import build_constant


@dataclass(frozen=True)
class Mutation:
    applies: Callable[[Operation], bool]
    rewrite: Callable[..., None]
    """Takes the op, and a source of random numbers."""


def _is_loop(op: Operation, innermost: bool) -> bool:
    if not isinstance(op, Loop) or trips(op) < 2:
        return False
    return innermost != any(isinstance(inner, Loop) for inner in op.body.walk())


def _drop_last_trip(loop: Loop, _: random.Random) -> None:
    bound = "upperBoundMap" if isinstance(loop, affine.ForOp) else "upperBoundsMap"
    loop.properties[bound] = AffineMapAttr(AffineMap.constant_map(trips(loop) - 1))


def _drop_leaf(gather: cnm.GatherOp, generator: random.Random) -> None:
    """Overwrite with zeros what one leaf has delivered."""
    builder, shape, placement = after(gather), shape_of(gather.host.type), gather.map.data
    leaf = [build_constant(builder, generator.randrange(dim.extent), INDEX) for dim in gather.dims]
    indices = []
    for result in placement.results:
        one_index = AffineMapAttr(AffineMap(placement.num_dims, placement.num_symbols, (result,)))
        indices.append(builder.insert(affine.ApplyOp([*leaf, *gather.symbols], one_index)).result)
    zero = build_constant(builder, 0, element_of(gather.host.type))
    for extent in shape[len(indices) :]:
        body = Block([affine.YieldOp.get()], arg_types=[INDEX])
        builder.insert(affine.ForOp.from_region([], [], [], [], 0, extent, Region(body)))
        builder = Builder(InsertPoint.at_start(body))
        indices.append(body.args[0])
    builder.insert(memref.StoreOp.get(zero, gather.host, indices))


def _shiftable(op: Operation) -> list[int]:
    if not isinstance(op, cnm.ScatterOp):
        return []
    mapped = shape_of(op.host.type)[: len(op.map.data.results)]
    return [axis for axis, extent in enumerate(mapped) if extent > 1]


def _shift_map(scatter: cnm.ScatterOp, generator: random.Random) -> None:
    """Give each leaf the next part along one axis, and the last leaf the first."""
    axis, placement = generator.choice(_shiftable(scatter)), scatter.map.data
    results = list(placement.results)
    results[axis] = (results[axis] + 1) % shape_of(scatter.host.type)[axis]
    shifted = AffineMap(placement.num_dims, placement.num_symbols, tuple(results))
    scatter.properties["map"] = AffineMapAttr(shifted)


MUTATIONS = {
    "drop a leaf": Mutation(lambda op: isinstance(op, cnm.GatherOp), _drop_leaf),
    "drop a tile": Mutation(lambda op: _is_loop(op, innermost=False), _drop_last_trip),
    "drop a last element": Mutation(lambda op: _is_loop(op, innermost=True), _drop_last_trip),
    "shift a map": Mutation(lambda op: bool(_shiftable(op)), _shift_map),
    "skip a gather": Mutation(lambda op: isinstance(op, cnm.GatherOp), lambda op, _: erase(op)),
}


def mutants(lowered: func.FuncOp, each: int, seed: int) -> Iterator[tuple[str, func.FuncOp]]:
    """Yield up to `each` mutants of every kind, at places chosen at random."""
    generator = random.Random(seed)
    for kind, mutation in MUTATIONS.items():
        places = [number for number, op in enumerate(lowered.walk()) if mutation.applies(op)]
        if mutation.rewrite is _drop_leaf:
            places *= each  # One gather has many leaves.
        for place in generator.sample(places, min(each, len(places))):
            mutant = lowered.clone()
            mutation.rewrite(list(mutant.walk())[place], generator)
            yield kind, mutant
