"""What the host does around the computes of a function, which no schedule changes."""

from collections.abc import Mapping
from functools import cached_property, reduce
from math import prod

from xdsl.dialects import func, memref
from xdsl.ir import Operation, SSAValue

from autosched.ir.analysis.loops import Loop, ancestors, trips
from autosched.ir.dialect.compute import ComputeOp, Operand
from autosched.ir.dialect.effects import effects_of, fills_with_zeros, origin_of, users_of, writes
from autosched.ir.dialect.executions import LoopContext, placed
from autosched.ir.dialect.static_data import StaticData
from autosched.ir.dtypes import Shape, bytes_of
from autosched.lowering.hoisting import outermost_left
from autosched.lowering.residency import caches_in, resident_memory, static_data_of
from autosched.space.summary import HostArray
from autosched.targets.host_work import NO_WORK, HostWork, host_work_of


class HostSide:
    """The host's ops of one function, read once for the summaries of all its computes."""

    def __init__(self, function: func.FuncOp, roots: Mapping[SSAValue, int] | None = None) -> None:
        """`roots` numbers the memrefs. A clone is given the numbers of its original."""
        self.function, (self._resident, setup) = function, resident_memory(function)
        self._preparing, self._setup = setup, {inner for op in setup for inner in op.walk()}
        self._caches, body = caches_in(function, setup), function.body.block
        self._ops = list(placed(body, LoopContext()))
        self._position = {op: number for number, (op, _) in enumerate(self._ops)}
        values = (*body.args, *(value for op, _ in self._ops for value in op.results))
        self.roots: Mapping[SSAValue, int] = roots or {v: n for n, v in enumerate(values)}

    def cloned(self) -> tuple[func.FuncOp, dict[SSAValue, int]]:
        """Return a copy of the function, and the numbers of its memrefs."""
        copies: dict[SSAValue, SSAValue] = {}
        function = self.function.clone(copies)
        return function, {copies[value]: number for value, number in self.roots.items()}

    def repeats(self, compute: ComputeOp, untaken: float = 1) -> float:
        """Return how often a compute runs, or `untaken` if it is in a branch's shorter side."""
        return self._ops[self._position[compute]][1].times if compute in self._position else untaken

    @cached_property
    def static(self) -> StaticData:
        return static_data_of(self.function, self._resident, self._preparing)

    @cached_property
    def own_work(self) -> dict[Operation, HostWork]:
        """The work in a call of each op that is no compute."""
        return {
            op: NO_WORK.plus(host_work_of(op), place.times)
            for op, place in self._ops
            if not (isinstance(op, ComputeOp) or op in self._setup)
        }

    @cached_property
    def work(self) -> dict[Operation, HostWork]:
        """For each compute, the host's work before it. The last also gets what follows."""
        found: dict[Operation, HostWork] = {}
        pending = NO_WORK
        for op, _ in self._ops:
            if isinstance(op, ComputeOp):
                found[op], pending = pending, NO_WORK
            elif op in self.own_work:
                pending = pending.plus(self.own_work[op])
        for last in list(found)[-1:]:
            found[last] = found[last].plus(pending)
        return found

    @property
    def total_work(self) -> HostWork:
        return reduce(HostWork.plus, self.work.values(), NO_WORK)

    def array(self, compute: ComputeOp, operand: Operand, strides: Shape) -> HostArray:
        root, here = operand.window.root, self._position.get(compute, 0)
        users = sorted(users_of(root), key=lambda op: self._position.get(op, 0))
        earlier = [op for op in users if self._position.get(op, 0) < here]
        on_host = [op for op in users if not isinstance(op, ComputeOp)]
        is_read_later = any(op not in earlier and root in effects_of(op)[0] for op in on_host)
        left = outermost_left(compute, operand)
        saved = [op for op in ancestors(compute) if isinstance(op, Loop) and left.is_ancestor(op)]
        return HostArray(
            self.roots.get(root, -1),
            sum(op in earlier and writes(op, root) for op in on_host),
            operand.window.offset.constant,
            strides,
            bytes_of(root.type),
            is_read_later or not isinstance(root.owner, memref.AllocOp),
            origin_of(root) in self._resident and left.parent_op() is self.function,
            bool(earlier) and fills_with_zeros(earlier[-1], root),
            self.repeats(compute) / prod(map(trips, saved)),
            self._caches.get(origin_of(root)),
        )
