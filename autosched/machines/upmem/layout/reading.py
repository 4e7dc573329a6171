"""Reading the IR of a kernel as nested loops of statements."""

from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from itertools import accumulate
from math import prod

from xdsl.dialects import scf
from xdsl.dialects.linalg.ops import FillOp
from xdsl.ir import Block, Operation, SSAValue

from autosched.ir.analysis.access import ACCESSING, Load, Store, buffers_of
from autosched.ir.analysis.loops import (
    Loop,
    ancestors,
    loop_name,
    statements,
    stays_rolled,
    unroll_of,
    var_of,
)
from autosched.ir.analysis.views import root_of
from autosched.ir.dialect.compute import ComputeOp
from autosched.ir.dialect.counts import Tallies, marked_steps
from autosched.ir.dialect.executions import trips_of
from autosched.ir.dialect.kernel import (
    Allocation,
    Kernel,
    is_register,
    is_staged,
    is_staging,
    locked_buffers,
)
from autosched.ir.dialect.trips import DataLoop
from autosched.ir.dtypes import INDEX, is_shaped, shape_of
from autosched.machines.upmem.layout.code import arithmetic
from autosched.machines.upmem.layout.instructions import instructions_of
from autosched.machines.upmem.layout.locks import locking
from autosched.machines.upmem.layout.steps import steps_of
from autosched.targets.batched import Batched
from autosched.targets.statements import Body, Nest, Statement, statement_of, statements_in

_NONE: frozenset[Hashable] = frozenset()


class KernelReader:
    """The keys of its nests are the loops' variables, and those of its arrays the buffers."""

    def __init__(
        self,
        kernel: Kernel,
        moves: Callable[[Operation], Sequence[Statement]] = lambda _: (),
        tallies: Tallies | None = None,
        locked: Collection[SSAValue] = (),
    ) -> None:
        """`moves` gives the DMAs and barriers that an op stands for.

        With `tallies`, trips, shares and steps are arrays with the mean of each leaf. The `locked`
        outputs are read as if they were shared already.
        """
        self._locked = {*locked, *locked_buffers(kernel)}
        self._moves, self._tallies = moves, tallies or {}
        self._varies: dict[SSAValue, frozenset[Hashable]] = {}
        self._spread: dict[SSAValue, frozenset[Hashable]] = {}
        if isinstance(kernel, ComputeOp):  # Its dimensions may yet become loops.
            for argument, operand in zip(kernel.kernel.args, kernel.distribution, strict=True):
                moving = (dim for dim in kernel.dims if dim in operand.window.offset.vars)
                self._spread[argument] = frozenset(moving)
        self._writing = _loops_that_write(kernel)
        self.ops: dict[int, Operation] = {}
        """The op of each load and store, by the identity of its statement."""
        dims = kernel.dims if isinstance(kernel, ComputeOp) else ()
        self.body = list(self._block(kernel.body.block, frozenset(dims)))

    def _block(self, block: Block, around: frozenset[Hashable]) -> Iterator[Nest | Statement]:
        for op in statements(block):
            yield from self._moves(op)
            if isinstance(op, Loop | DataLoop):
                yield self._loop(op, around)
            elif isinstance(op, scf.IfOp):
                yield from self._branch(op, around)
            elif isinstance(op, Load | Store):
                yield self._access(op, around)
                if isinstance(op, Store) and root_of(op.memref) in self._locked:
                    yield locking(op, around)
            elif isinstance(op, FillOp):
                count = prod(shape_of(op.outputs[0].type))
                store = statement_of(
                    {"access_cycles": 1}, around | {op}, root_of(op.outputs[0]), True
                )
                yield Nest(op, count, [store])
            elif isinstance(op, Allocation):
                self._varies[op.memref] = around  # Each iteration around it has its own.
            else:
                loops = self.loops_of(op.operands)
                self._varies.update(dict.fromkeys(op.results, loops))
                if costs := instructions_of(op):
                    yield self._arithmetic(op, costs, loops)

    def _arithmetic(
        self, op: Operation, costs: Mapping[str, float], loops: frozenset[Hashable]
    ) -> Statement:
        """Steps that were counted replace those that are assumed."""
        statement, marked = arithmetic(op, costs, loops), marked_steps(op)
        if (op in self._tallies or marked is not None) and (steps := steps_of(op)):
            assumed = costs[steps.constant] if marked is None else marked
            costs = {**costs, steps.constant: self._counted(op, assumed)}
        is_conditional = any(isinstance(outer, scf.IfOp) for outer in ancestors(op))
        return statement._replace(costs=costs, is_conditional=is_conditional)

    def _counted(self, op: Operation, assumed: float) -> Batched:
        """A leaf may never reach the op on the data, though stated trips around it say so."""
        if (tally := self._tallies.get(op)) is None:
            return assumed
        return tally.means(assumed if tally.mean is None else tally.mean)

    def loops_of(self, values: Sequence[SSAValue]) -> frozenset[Hashable]:
        """Return the loops that any of the values varies with."""
        return _NONE.union(*(self._varies.get(value, _NONE) for value in values))

    def _loop(self, op: Loop | DataLoop, around: frozenset[Hashable]) -> Nest:
        key, block = _key_of(op), op.regions[0].block
        self._varies.update(dict.fromkeys(block.args, self.loops_of(op.operands) | {key}))
        body = list(self._block(block, around | {key}))
        count = self._counted(op, trips_of(op)[0])
        nest = Nest(key, count, body, unroll_of(op), isinstance(op, Loop), loop_name(op))
        return nest._replace(stays_rolled=stays_rolled(op))

    def _branch(self, op: scf.IfOp, around: frozenset[Hashable]) -> Iterator[Nest | Statement]:
        """Unless the sides were counted, the longer one runs, and the other only takes space."""
        yield statement_of(instructions_of(op), around)
        sides = [list(self._block(r.block, around)) for r in op.regions if r.blocks]
        self._varies.update(dict.fromkeys(op.results, around))
        if op in self._tallies:
            taken = self._counted(op, 1)
            for side, share in zip(sides, (taken, 1 - taken), strict=False):
                yield from _with_share(side, share)
            return
        *shorter, longer = sorted(sides, key=_length)
        yield from longer
        skipped = [statement for side in shorter for statement in statements_in(side)]
        routines = frozenset[str]().union(*(statement.routines for statement in skipped))
        yield Statement({}, around, size=sum(x.size for x in skipped), routines=routines)

    def _access(self, op: Load | Store, around: frozenset[Hashable]) -> Statement:
        buffer = root_of(op.memref)
        loops = self.loops_of([op.memref, *op.indices]) | self._spread.get(buffer, _NONE)
        if buffer in self._locked:  # No register may stand for what other leaves update.
            loops = around
        if isinstance(op, Load):
            self._varies[op.results[0]] = loops | (around & self._writing.get(buffer, _NONE))
        if is_register(buffer) and not is_staged(buffer):
            return Statement({}, loops, size=0)
        statement = statement_of({"access_cycles": 1}, loops, buffer, isinstance(op, Store))
        self.ops[id(statement)] = op
        return statement


def _key_of(loop: Operation) -> Hashable:
    return var_of(loop) if isinstance(loop, Loop) else loop


def _loops_that_write(kernel: Kernel) -> dict[SSAValue, frozenset[Hashable]]:
    """Return, for each buffer, the loops and dimensions in which its elements change."""
    dims = kernel.dims if isinstance(kernel, ComputeOp) else ()
    found: dict[SSAValue, frozenset[Hashable]] = {}
    for op in (op for op in ACCESSING.within(kernel) if not is_staging(op)):
        for buffer in (buffer for buffer, writes in buffers_of(op) if writes):
            found[buffer] = found.get(buffer, _NONE).union(dims, map(_key_of, ancestors(op)))
    return found


def _with_share(body: Body, share: Batched) -> Iterator[Nest | Statement]:
    for item in body:
        if isinstance(item, Nest):
            item = item._replace(body=list(_with_share(item.body, share)))
        yield item._replace(share=item.share * share)


def _length(body: Body) -> float:
    return sum(x.trips * _length(x.body) if isinstance(x, Nest) else x.size for x in body)


def live_values(kernel: Kernel) -> int:
    """Return the most numbers that a kernel holds at once, without its indices and constants."""
    ops = list(kernel.body.walk())
    position = {op: number for number, op in enumerate(ops)}
    changes = [0] * (len(ops) + 1)
    for number, op in enumerate(ops):
        for value in op.results:
            is_number = not is_shaped(value.type) and (op.operands and value.type != INDEX)
            if is_number or (isinstance(op, Allocation) and is_register(value)):
                changes[number] += 1
                changes[max((position[use.operation] for use in value.uses), default=number)] -= 1
    return max(accumulate(changes))
