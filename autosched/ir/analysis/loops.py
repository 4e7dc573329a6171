"""Reading loops and index arithmetic as `Expr`, and building them from it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import takewhile
from math import gcd
from typing import cast

from xdsl.builder import Builder
from xdsl.dialects import affine, arith, func, scf
from xdsl.dialects.builtin import AffineMapAttr, IntegerAttr, StringAttr, i32, i64
from xdsl.ir import Attribute, Block, BlockArgument, Operation, Region, SSAValue, Use
from xdsl.rewriter import InsertPoint

from autosched.ir.analysis.expr import Expr, Var, from_map, to_map, variables
from autosched.ir.analysis.memo import memoized
from autosched.ir.analysis.walking import Kinds
from autosched.ir.dtypes import INDEX
from autosched.ir.upstream.syntax import AffineParallelOp

Loop = affine.ForOp | AffineParallelOp
"""After `normalize`, a loop of one variable that counts from 0 to a constant."""

CLASS = "cnm.class"
"""On a loop: the name by which steps address it, which is that of its IterDomain class."""
UNROLL = "cnm.unroll"
"""On a loop: how many of its iterations the device's code runs as one. Inner loops are jammed."""

_LOOPS = Kinds(Loop)
_WIDE = {INDEX, i32, i64}


def before(op: Operation) -> Builder:
    return Builder(InsertPoint.before(op))


def after(op: Operation) -> Builder:
    return Builder(InsertPoint.after(op))


def ancestors(op: Operation) -> Iterator[Operation]:
    """The ops around `op`, from the inside out."""
    parent = op.parent_op()
    while parent is not None:
        yield parent
        parent = parent.parent_op()


def function_around(op: Operation) -> func.FuncOp:
    return next(outer for outer in ancestors(op) if isinstance(outer, func.FuncOp))


def children(op: Operation) -> Iterator[Operation]:
    """Yield the ops that stand directly in the regions of `op`."""
    return (inner for region in op.regions for block in region.blocks for inner in block.ops)


def following(op: Operation) -> Iterator[Operation]:
    """The later ops of the same block."""
    while op.next_op is not None:
        op = op.next_op
        yield op


def ops_between(first: Operation, last: Operation | None) -> list[Operation]:
    """The ops of a block after `first`, and before `last` if that follows."""
    return list(takewhile(lambda op: op is not last, following(first)))


def precedes(first: Operation, second: Operation) -> bool:
    """Whether one op stands before another of its block. Unlike xDSL, this searches outwards."""
    later, earlier = first.next_op, first.prev_op
    while (
        later is not None and earlier is not None and second is not later and second is not earlier
    ):
        later, earlier = later.next_op, earlier.prev_op
    return first is not second and (second is later or (earlier is None and later is not None))


def ancestor_in(block: Block, op: Operation) -> Operation:
    """The op of `block` that is, or holds, `op`."""
    return next(outer for outer in (op, *ancestors(op)) if outer.parent is block)


def block_of(value: SSAValue) -> Block:
    owner = value.owner
    block = owner if isinstance(owner, Block) else owner.parent
    assert block is not None
    return block


def defined_in(value: object, scope: Operation) -> bool:
    return isinstance(value, SSAValue) and scope.is_ancestor(block_of(value))


def terminator_of(block: Block) -> Operation:
    assert block.last_op is not None
    return block.last_op


def statements(block: Block) -> list[Operation]:
    """The ops of a block, without its terminator."""
    return list(block.ops)[:-1]


def name_of(value: SSAValue) -> str:
    """What a message calls a value."""
    if value.name_hint:
        return f"%{value.name_hint}"
    return f"%arg{value.index}" if isinstance(value, BlockArgument) else f"the {value.type}"


def ranges_of(op: Operation | None) -> list[range] | None:
    """The values that each variable of a loop takes. None unless its bounds are constants."""
    match op:
        case AffineParallelOp():
            return op.ranges()
        case affine.ForOp() if not op.operands:
            start = max(op.lowerBoundMap.data.eval([], []))
            stop = min(op.upperBoundMap.data.eval([], []))
            return [range(start, stop, op.step.value.data)]
        case affine.ForOp():
            lower = from_map(op.lowerBoundMap.data, indices_of(op.lowerBoundOperands))
            upper = from_map(op.upperBoundMap.data, indices_of(op.upperBoundOperands))
            if any(bound.terms for bound in (*lower, *upper)):
                return None
            start, stop = max(b.constant for b in lower), min(b.constant for b in upper)
            return [range(start, stop, op.step.value.data)]
        case scf.ForOp():
            bounds = [indices_of((op.lb, op.ub, op.step))]
        case scf.ParallelOp():
            bounds = list(map(indices_of, zip(op.lowerBound, op.upperBound, op.step, strict=True)))
        case _:
            return None
    if any(bound.terms for triple in bounds for bound in triple):
        return None
    return [range(*(bound.constant for bound in triple)) for triple in bounds]


def counter_range(loop: affine.ForOp | scf.ForOp) -> range:
    """Return the values of a loop's variable. It is empty unless the bounds are constants."""
    ranges = ranges_of(loop)
    return ranges[0] if ranges else range(0)


def trips(loop: Loop) -> int:
    return (
        loop.upperBoundMap.data.eval([], [])[0]
        if isinstance(loop, affine.ForOp)
        else len(loop.ranges()[0])
    )


@memoized
def var_of(loop: Loop) -> Var:
    return Var.below(loop.body.block.args[0], trips(loop))


def loop_name(loop: Operation) -> str | None:
    name = loop.attributes.get(CLASS)
    return name.data if isinstance(name, StringAttr) else None


def name_loop(loop: Operation, name: str) -> None:
    loop.attributes[CLASS] = StringAttr(name)


def unroll_of(loop: Operation) -> int:
    factor = loop.attributes.get(UNROLL)
    if isinstance(factor, IntegerAttr) and isinstance(loop, Loop):
        return gcd(factor.value.data, trips(loop))  # A later step may have shortened the loop.
    return 1


def stays_rolled(loop: Operation) -> bool:
    """Whether a loop is marked with the factor 1, so that no compiler may unroll it."""
    factor = loop.attributes.get(UNROLL)
    return isinstance(factor, IntegerAttr) and factor.value.data == 1


def value_of(var: Var) -> SSAValue:
    """The SSA value behind a variable that `index_of` made."""
    return cast(SSAValue, var.key)


def indices_of(values: Sequence[SSAValue]) -> tuple[Expr, ...]:
    return tuple(map(index_of, values))


@memoized
def index_of(value: SSAValue) -> Expr:
    """An integer in terms of loop variables. What is not affine becomes an unbounded variable."""
    owner = value.owner
    if isinstance(value, BlockArgument):
        ranges = ranges_of(value.block.parent_op())
        if ranges is not None and value.index < len(ranges) and (span := ranges[value.index]):
            return Var.below(value, len(span)).expr * span.step + span.start
    elif isinstance(owner, arith.ConstantOp) and isinstance(owner.value, IntegerAttr):
        return Expr.of(owner.value.value.data)
    elif isinstance(owner, affine.ApplyOp):
        return from_map(owner.map.data, indices_of(owner.mapOperands))[0]
    elif isinstance(owner, arith.SignlessIntegerBinaryOperation) and value.type == INDEX:
        folded = _fold(owner, index_of(owner.lhs), index_of(owner.rhs))
        if folded is not None:
            return folded
    elif isinstance(owner, arith.IndexCastOp) and {value.type, owner.input.type} <= _WIDE:
        source = index_of(owner.input)
        if source.low >= 0 and source.high < 1 << 31:
            return source
    return Var(value).expr


def is_folded(value: SSAValue) -> bool:
    """Whether `index_of` sees through the op that computes an integer."""
    return index_of(value).atom != Var(value)


def is_index_arithmetic(op: Operation) -> bool:
    """Whether an op only computes an index that `index_of` knows, and so needs no code."""
    return len(op.results) == 1 and op.results[0].type == INDEX and is_folded(op.results[0])


def _fold(op: Operation, left: Expr, right: Expr) -> Expr | None:
    divides = not right.terms and right.constant > 0 and left.low >= 0
    match op:
        case arith.AddiOp():
            return left + right
        case arith.SubiOp():
            return left - right
        case arith.MuliOp():
            return left.times(right)
        case arith.DivUIOp() | arith.DivSIOp() | arith.FloorDivSIOp() if divides:
            return left // right.constant
        case arith.RemUIOp() | arith.RemSIOp() if divides:
            return left % right.constant
        case _:
            return None


def build_index(builder: Builder, index: Expr) -> SSAValue:
    """The inverse of `index_of`, for normalized loops."""
    if isinstance(index.atom, Var):
        return value_of(index.atom)
    if not index.terms:
        return builder.insert(arith.ConstantOp(IntegerAttr(index.constant, INDEX))).result
    operands, properties = as_map([index])
    apply = affine.ApplyOp.create(operands=operands, result_types=[INDEX], properties=properties)
    return builder.insert(apply).result


def as_map(indices: Sequence[Expr]) -> tuple[list[SSAValue], dict[str, Attribute]]:
    """The operands and the properties with which an affine op computes these indices."""
    used = variables(indices)
    return list(map(value_of, used)), {"map": AffineMapAttr(to_map(indices, used))}


def build_loop(builder: Builder, count: int, parallel: bool, name: str | None) -> Loop:
    """An empty loop from 0 to `count`."""
    body = Region(Block([affine.YieldOp.create()], arg_types=[INDEX]))
    body.block.args[0].name_hint = name
    empty = _empty_loop(count, parallel)
    return builder.insert(empty.create(properties=empty.properties, regions=[body]))


@lru_cache(maxsize=4096)
def _empty_loop(count: int, parallel: bool) -> Loop:
    """Loops share its properties, which take longer to build than the rest of a loop."""
    if parallel:
        return AffineParallelOp.get([0], [count], [1], Region())
    return affine.ForOp.from_region([], [], [], [], 0, count, Region())


def inside(loop: Loop) -> Builder:
    """A builder at the end of the loop's body."""
    return before(terminator_of(loop.body.block))


def build_nest(
    builder: Builder, points: Sequence[Var]
) -> tuple[Builder, Callable[[Sequence[Expr]], list[Expr]]]:
    """Loops over `points`: a builder in their body, and what expressions become there."""
    values: dict[Var, Expr] = {}
    for var in points:
        if var.extent > 1:
            loop = build_loop(builder, var.extent, parallel=False, name="n")
            values[var] = var_of(loop).expr + var.low
            builder = inside(loop)
    return builder, lambda indices: [index.substitute(values) for index in indices]


def tile_loop(loop: Loop, size: int) -> tuple[Loop, Loop]:
    """Replace a loop by one over its tiles and one inside a tile, which keeps its name."""
    parallel, name = isinstance(loop, AffineParallelOp), loop.body.block.args[0].name_hint
    outer = build_loop(before(loop), trips(loop) // size, parallel, name and f"{name}t")
    inner = build_loop(inside(outer), size, parallel, name)
    inner.attributes = dict(loop.attributes)
    replace_variable(loop.body.block.args[0], var_of(outer).expr * size + var_of(inner).expr)
    move(statements(loop.body.block), inside(inner))
    erase(loop)
    return outer, inner


def move(ops: Sequence[Operation], builder: Builder) -> None:
    for op in ops:
        op.detach()
        builder.insert(op)


def wrap_in_loop(
    ops: Sequence[Operation], anchor: Operation, count: int, parallel: bool, name: str | None
) -> Loop:
    """Move ops into a new loop, which stands before `anchor`."""
    loop = build_loop(before(anchor), count, parallel, name)
    move(ops, inside(loop))
    return loop


def rebuild_loop(loop: Loop, count: int, parallel: bool) -> Loop:
    """Replace a loop by one with the same body."""
    new = build_loop(before(loop), count, parallel, loop.body.block.args[0].name_hint)
    new.attributes = dict(loop.attributes)
    loop.body.block.args[0].replace_all_uses_with(new.body.block.args[0])
    move(statements(loop.body.block), inside(new))
    erase(loop)
    return new


def skip_iterations(loop: Loop, count: int) -> Loop:
    """Replace a loop by an unnamed, sequential one that leaves out its first `count` iterations."""
    variable = loop.body.block.args[0]
    new = build_loop(before(loop), trips(loop) - count, False, variable.name_hint)
    replace_variable(variable, var_of(new).expr + count)
    move(statements(loop.body.block), inside(new))
    erase(loop)
    return new


def remove_loop(loop: Loop, iteration: int = 0) -> None:
    """Replace a loop by one of its iterations."""
    replace_variable(loop.body.block.args[0], Expr.of(iteration))
    move(statements(loop.body.block), before(loop))
    erase(loop)


def only_loop(block: Block) -> Loop | None:
    """The loop that is all that a block holds."""
    first = block.first_op
    return first if isinstance(first, Loop) and first.next_op is block.last_op else None


def perfect_nest(block: Block) -> list[Loop]:
    """The loops that hold all of a block, from the outside in."""
    loop = only_loop(block)
    return [] if loop is None else [loop, *perfect_nest(loop.body.block)]


def innermost_body(block: Block) -> Block:
    """Return the body of a block's perfect nest, or the block itself if it is no nest."""
    nest = perfect_nest(block)
    return nest[-1].body.block if nest else block


def loops_in(scope: Operation) -> list[Loop]:
    """The loops inside an op, in the order in which they are printed."""
    return [op for op in _LOOPS.within(scope) if op is not scope]


def loops_between(op: Operation, scope: Operation | None) -> list[Loop] | None:
    """The loops around `op` inside `scope`, outermost first. None if it may be skipped."""
    loops: list[Loop] = []
    for outer in ancestors(op):
        if outer is scope:
            break
        if not isinstance(outer, Loop):
            return None
        loops.insert(0, outer)
    return loops


def replace_variable(variable: SSAValue, index: Expr) -> None:
    """Compute a loop's variable from others, in the body of the perfect nest that it starts."""
    if variable.first_use is None:
        return
    builder = Builder(InsertPoint.at_start(innermost_body(block_of(variable))))
    value = build_index(builder, index)
    if variable.type != INDEX:
        value = builder.insert(arith.IndexCastOp(value, variable.type)).result
    variable.replace_all_uses_with(value)


def replace_uses(uses: Iterable[Use], value: SSAValue) -> None:
    """Let only these uses take another value."""
    for use in uses:
        use.operation.operands[use.index] = value


def erase(op: Operation) -> None:
    op.detach()
    op.erase()
