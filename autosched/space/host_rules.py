"""Where fusing pays on the host. The rules read only the IR, as a compiler's do."""

from collections.abc import Iterable
from math import inf, prod

from xdsl.dialects import arith, memref
from xdsl.ir import Operation, SSAValue

from autosched.domains.classes import names_in
from autosched.domains.fusion import why_not_fuse_at, wide_classes, widest_classes
from autosched.domains.recomputation import constant_inputs, needs_check, why_not_pointwise
from autosched.domains.siblings import are_siblings
from autosched.ir.analysis.access import Load, accesses_of
from autosched.ir.analysis.loops import loops_in, perfect_nest
from autosched.ir.analysis.memo import memoized
from autosched.ir.analysis.views import root_of
from autosched.ir.analysis.walking import Kinds
from autosched.ir.dialect.compute import ComputeOp
from autosched.ir.dialect.effects import effects_of, users_of
from autosched.ir.dialect.executions import LoopContext, placed
from autosched.ir.dialect.kernel import accesses_to
from autosched.ir.dtypes import bytes_of, dtype_of
from autosched.space.fusion import fuses_away
from autosched.targets.host import is_arithmetic, is_slow

_PRODUCTS = Kinds(arith.MulfOp | arith.MuliOp)
_MOST_REPEATED_OPS, _DEEPEST_CHAIN = 8, 8
_CACHED_BYTES = 256 << 10
"""So much of a fused compute's data stays in a core's cache from one inner loop to the next."""


def is_contraction(compute: ComputeOp) -> bool:
    return len({*compute.inputs}) > 1 and bool(loops_in(compute) and _PRODUCTS.within(compute))


@memoized
def readers_of(producer: ComputeOp) -> list[ComputeOp]:
    """Return the computes that read a pointwise producer's result, if nothing else uses it."""
    if why_not_pointwise(producer):
        return []
    root = root_of(producer.outputs[0])
    users = [op for op in users_of(root) if op is not producer]
    readers = [op for op in users if isinstance(op, ComputeOp) and not _writes(op, root)]
    return readers if readers == users and isinstance(root.owner, memref.AllocOp) else []


def _writes(op: Operation, root: SSAValue) -> bool:
    return isinstance(op, ComputeOp) and root in map(root_of, op.outputs)


def evaluations(producer: ComputeOp, readers: Iterable[ComputeOp]) -> float:
    """Return how often each element of a producer is computed if the readers recompute it."""
    root, counts = root_of(producer.outputs[0]), dict[object, float]()
    for reader in readers:
        operands = zip(reader.kernel.args, reader.distribution, strict=True)
        windows: dict[SSAValue, object] = {
            x: o.window for x, o in operands if o.window.root is root
        }
        for op, place in placed(reader.kernel, LoopContext(times=prod(reader.hierarchy))):
            for access in (x for x in accesses_of(op) if x.buffer in windows):
                counts[op.parent, windows[access.buffer], access.indices] = place.times
    return sum(counts.values()) / prod(producer.hierarchy)


def pays_to_recompute(producer: ComputeOp, times: float) -> bool:
    """Whether computing each element of a pointwise producer so many times beats storing it.

    Work is repeated only for a copy, or for a few quick ops that widen or broadcast their inputs.
    """
    if times <= 1:
        return True
    read = _least_read(producer, _MOST_REPEATED_OPS, _DEEPEST_CHAIN)
    written = prod(producer.hierarchy) * dtype_of(producer.outputs[0].type).itemsize
    return read < written or (read == written and not any(map(is_arithmetic, producer.kernel.ops)))


@memoized
def _least_read(producer: ComputeOp, ops: int, depth: int) -> float:
    """Return the fewest bytes from which so many quick ops compute a producer's result."""
    work = list(filter(is_arithmetic, producer.kernel.ops))
    if len(work) > ops or not depth or any(map(is_slow, work)):
        return inf
    loaded = {accesses_of(op)[0].buffer for op in producer.kernel.ops if isinstance(op, Load)}
    loaded -= {producer.kernel.args[position] for position in constant_inputs(producer)}
    inputs = zip(producer.kernel.args, producer.inputs, strict=False)
    total = 0.0
    for root in dict.fromkeys(root_of(host) for argument, host in inputs if argument in loaded):
        size = min(bytes_of(root.type), prod(producer.hierarchy) * dtype_of(root.type).itemsize)
        sources = (x for x in users_of(root) if isinstance(x, ComputeOp) and _writes(x, root))
        further = [_least_read(x, ops - len(work), depth - 1) for x in sources if readers_of(x)]
        total += min([size, *further])
    return total


def classes_to_fuse_at(producer: ComputeOp, consumer: ComputeOp) -> list[str] | None:
    """Return the outer classes under which the consumer finds the producer's data in the cache."""
    if _looks_up_in(producer, consumer):
        return None
    outer = wide_classes(consumer)
    names = outer if fuses_away(producer, consumer) else widest_classes(producer, consumer)
    if names is None or names != outer[: len(names)]:
        return None
    if names == outer and not (loops_in(producer) and loops_in(consumer)):
        return names
    extents = dict(zip(consumer.dim_names, consumer.hierarchy, strict=True))
    roots = {*map(root_of, (*consumer.inputs, *consumer.outputs))}
    size = sum(bytes_of(root.type) for root in roots) / prod(extents[name] for name in names)
    return names if size <= _CACHED_BYTES else None


def share_a_pass(one: ComputeOp, other: ComputeOp) -> bool:
    """Whether two independent computes can read their common data in one loop nest."""
    is_alike = [*names_in(one).values()] == [*names_in(other).values()]
    if not (is_alike and all(perfect_nest(x.kernel) == loops_in(x) for x in (one, other))):
        return False
    if not are_siblings(one, other) or _looks_up_in(one, other):
        return False
    return not why_not_fuse_at(one, other, other.dim_names)


def _looks_up_in(producer: ComputeOp, consumer: ComputeOp) -> bool:
    """Whether data indexes an array of the producer's. A joint buffer has other bounds to check."""
    used = effects_of(producer)[0]
    operands = zip(consumer.kernel.args, consumer.distribution, strict=True)
    shared = (argument for argument, operand in operands if operand.window.root in used)
    return any(needs_check(x) for argument in shared for x in accesses_to(argument, consumer))
