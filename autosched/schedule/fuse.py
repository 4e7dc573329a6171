from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.builder import Builder
from xdsl.dialects import memref
from xdsl.dialects.linalg.ops import FillOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint

from autosched.domains.axes import name_unnamed
from autosched.domains.classes import class_name, names_in
from autosched.domains.dataflow import dependents
from autosched.domains.fusion import (
    can_merge,
    in_text_order,
    partner_of,
    why_not_fuse_at,
)
from autosched.domains.inner_loops import drop_stale_bytewise
from autosched.errors import ScheduleError
from autosched.ir.analysis.access import Load, Store, accesses_of
from autosched.ir.analysis.expr import Var, box, exprs
from autosched.ir.analysis.loops import (
    Loop,
    after,
    erase,
    following,
    loops_in,
    move,
    name_of,
    ops_between,
    precedes,
    rebuild_loop,
    remove_loop,
    statements,
    trips,
)
from autosched.ir.analysis.memo import read_only
from autosched.ir.analysis.views import root_of
from autosched.ir.dialect.accumulation import feeds_itself, overwritten
from autosched.ir.dialect.compute import ComputeOp, Operand
from autosched.ir.dialect.effects import users_of
from autosched.ir.dialect.kernel import (
    accesses_to,
    build_local,
    permute_dims,
    redirect_all,
    remove_operand,
)
from autosched.ir.dialect.nodes import nodes_of, set_nodes
from autosched.ir.scalars import constant_of
from autosched.passes.normalize import expand_copy, remove_dead_code, sink
from autosched.schedule.peel_right import PeelRight
from autosched.schedule.step import Step, dim_at, other_compute, refuse, unknown_name


@dataclass(frozen=True)
class Fuse(Step):
    """Compute `producer` in the leaves of this compute, under the classes `at`.

    Those stay the workgroup's dimensions; the other dimensions of both move into the kernel.
    What nothing else reads stays in the leaves, and loops that can run as one are merged.

    outs(%m[(i) -> (i)]) { max over j };  ins(%m[(i, j) -> (i)]) on hierarchy<8x64> { … }
        ==>   on hierarchy<8> { %m = alloca; max over j; for %j = 0 to 64 { … } }
    """

    producer: str
    at: tuple[str, ...]

    compute_fields = ("producer",)

    def rewrite(self, compute: ComputeOp) -> None:
        producer, names = other_compute(compute, self.producer), self._classes(compute)
        refuse(why_not_fuse_at(producer, compute, names))
        dims = [dim_at(compute, name) for name in names]
        with read_only():
            partners = [partner_of(dim, producer, compute) for dim in dims]
        _keep_only(producer, [partner for partner in partners if partner])
        _keep_only(compute, dims)
        _make_way(producer, compute)
        set_nodes(compute, [*nodes_of(producer), *nodes_of(compute)])
        _join(producer, compute)
        for position in reversed(range(len(compute.inputs), len(compute.maps))):
            _keep_in_leaves(compute, position)
        for loop in loops_in(compute):
            if trips(loop) == 1:
                remove_loop(loop)
        _merge_loops(compute.kernel)
        _forward_stores(compute)
        drop_stale_bytewise(compute)
        sink(compute.kernel)
        name_unnamed(compute)

    def _classes(self, compute: ComputeOp) -> list[str]:
        """`d0`, `d1`… also stand for the dimensions by position, where no class has that name."""
        names = {f"d{number}": name for number, name in enumerate(compute.dim_names)}
        names |= {name: class_name(name) for name in names_in(compute).values()}
        if missing := [name for name in self.at if name not in names]:
            raise unknown_name(compute, missing[0], "unknown")
        return list(dict.fromkeys(names[name] for name in self.at))


def _make_way(producer: ComputeOp, consumer: ComputeOp) -> None:
    """Move what depends on the earlier of the two behind the later, where the consumer goes."""
    first, second = in_text_order(producer, consumer)
    move(dependents(first, ops_between(first, second)), after(second))
    if consumer is first:
        move([consumer], after(producer))


def _keep_only(compute: ComputeOp, dims: Sequence[Var]) -> None:
    """Make these the dimensions, in this order. The others keep theirs, as loops."""
    others = [dim for dim in compute.dims if dim not in dims]
    permute_dims(compute, [*dims, *others])
    for _ in others:
        PeelRight().rewrite(compute)


def _join(producer: ComputeOp, consumer: ComputeOp) -> None:
    """Put the producer's kernel before the consumer's, with one buffer for what both use."""
    first = list(zip(producer.distribution, producer.kernel.args, strict=True))
    second = list(zip(consumer.distribution, consumer.kernel.args, strict=True))
    made = [(operand, argument) for operand, argument in first if operand.is_output]
    kept: list[tuple[Operand, SSAValue]] = list(first)
    for operand, argument in second:
        window, tile = operand.window, box("tile", operand.shape)
        sources = [pair for pair in made if pair[0].window.root is window.root]
        if not (sources or operand.is_output):
            sources = [pair for pair in first if pair[0].window == window]
        if same := [a for o, a in sources if o.window == window]:
            # The indices stay as they are, so one from data is still checked on an axis of one.
            redirect_all(accesses_to(argument, consumer), same[0], lambda access: access.indices)
            continue
        found = ((a, o.window.indices_of(window.address(exprs(tile)))) for o, a in sources)
        buffer, at = next(((a, at) for a, at in found if at is not None), (None, None))
        if buffer is None or at is None:
            if sources:
                raise ScheduleError(f"cannot fuse: a leaf's parts of {name_of(window.root)} differ")
            kept.append((operand, argument))
            continue
        redirect_all(
            accesses_to(argument, consumer),
            buffer,
            lambda access, at=at, tile=tile: [
                index.substitute(dict(zip(tile, access.indices, strict=True))) for index in at
            ],
        )
    kept.sort(key=lambda pair: pair[0].is_output)
    kernel = consumer.kernel
    old = kernel.args
    move(statements(producer.kernel), Builder(InsertPoint.at_start(kernel)))
    for _, argument in kept:
        new = kernel.insert_arg(argument.type, len(kernel.args))
        new.name_hint = argument.name_hint
        argument.replace_all_uses_with(new)
    for argument in old:
        kernel.erase_arg(argument)
    consumer.distribute(consumer.hierarchy, [operand for operand, _ in kept])
    erase(producer)


def _keep_in_leaves(compute: ComputeOp, position: int) -> None:
    """Make an output a buffer of the kernel, if the host at most fills it with a constant."""
    roots = [root_of(host) for host in (*compute.inputs, *compute.outputs)]
    root, argument = roots[position], compute.kernel.args[position]
    others = [op for op in users_of(root) if op is not compute]
    fills = [op for op in others if isinstance(op, FillOp) and op.outputs[0] is root]
    fills = [op for op in fills if op.parent is compute.parent and precedes(op, compute)]
    alone = roots.count(root) == 1
    consumed = any(
        not access.writes and not feeds_itself(access.op)
        for access in accesses_to(argument, compute)
    )
    constant = all(constant_of(fill.inputs[0]) is not None for fill in fills)
    if not isinstance(root.owner, memref.AllocOp) or others != fills or len(fills) > 1:
        return
    if not (alone and consumed and constant and root.owner.parent is compute.parent):
        return
    start = Builder(InsertPoint.at_start(compute.kernel))
    local = build_local(start, argument.type, argument.name_hint)
    argument.replace_all_uses_with(local)
    remove_operand(compute, position)
    for fill in fills:
        number = fill.inputs[0].owner
        assert isinstance(number, Operation)
        expand_copy(start.insert(FillOp([start.insert(number.clone()).results[0]], [local], [])))
        erase(fill)


def _merge_loops(block: Block) -> None:
    for first in [op for op in block.ops if isinstance(op, Loop)]:
        second = first.next_op
        if isinstance(second, Loop) and can_merge(first, second):
            first.body.block.args[0].replace_all_uses_with(second.body.block.args[0])
            move(statements(first.body.block), Builder(InsertPoint.at_start(second.body.block)))
            erase(first)
            _merge_loops(rebuild_loop(second, trips(second), parallel=False).body.block)


def _forward_stores(compute: ComputeOp) -> None:
    """A value that is loaded right where it was stored needs no buffer."""
    for store in [op for op in compute.walk() if isinstance(op, Store)]:
        (written,) = accesses_of(store)
        for load in [op for op in following(store) if isinstance(op, Load)]:
            (read,) = accesses_of(load)
            same = read.buffer is written.buffer and read.address == written.address
            if same and not overwritten(store, read.buffer, until=load):
                load.results[0].replace_all_uses_with(store.value)
                erase(load)
    for local in [op.memref for op in compute.walk() if isinstance(op, memref.AllocaOp)]:
        accesses = accesses_to(local, compute)
        if all(access.writes for access in accesses):
            for access in accesses:
                erase(access.op)
    remove_dead_code(compute)
