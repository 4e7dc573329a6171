"""A lowered function, compiled once and called many times."""

from collections.abc import Mapping, Sequence
from math import inf

import numpy as np
from xdsl.dialects import bufferization, func
from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Operation, SSAValue

from autosched.backend.compiler import DEADLINE, Compiler, StandIns
from autosched.backend.counter import OpCounter, Probe
from autosched.backend.elements import Elements, Memory, Scope
from autosched.backend.lifetimes import Lifetimes
from autosched.backend.values import Action, Frame, Getter, LaneValue
from autosched.ir.analysis.expr import box, exprs
from autosched.ir.analysis.loops import terminator_of
from autosched.ir.analysis.memo import read_only
from autosched.ir.analysis.views import layout_of
from autosched.ir.dialect.cnm import SETUP
from autosched.ir.dialect.counts import Tallies
from autosched.ir.dialect.effects import effects_of
from autosched.ir.dialect.roundings import roundings_in
from autosched.ir.dtypes import Array, caller_dtypes, is_shaped, signless


class Executable:
    """Runs a lowered function.

    Buffers are allocated by `setup` and reused, so a call overwrites the last one's results.
    """

    @read_only()
    def __init__(
        self,
        function: func.FuncOp,
        most_bytes: float = inf,
        probes: Mapping[Operation, Probe] | None = None,
        stand_ins: StandIns | None = None,
    ) -> None:
        """If all buffers would take over `most_bytes`, a call allocates each for its lifetime.

        Each call counts the ops that have `probes`.
        """
        self._parameters = function.args
        self._compiler = Compiler(OpCounter(probes or {}), stand_ins or {})
        scope = Scope({}, {}, {})
        for parameter in function.args:
            if is_shaped(parameter.type):
                scope.memories[parameter] = Memory(parameter)
            else:
                scope.values[parameter] = LaneValue((), lambda frame, key=parameter: frame[key])
        self._setup: list[Action] = []
        self._call: list[Action] = []
        self.bytes_moved = 0
        """What a call scatters, stages, gathers and copies on the host."""
        counted = 0
        compiled: list[tuple[Operation, list[Action]]] = []
        for op, actions in self._compiler.ops(function.body.block, scope):
            compiled.append((op, actions))
            (self._setup if SETUP in op.attributes else self._call).extend(actions)
            if SETUP not in op.attributes:
                self.bytes_moved += self._compiler.bytes_moved - counted
            counted = self._compiler.bytes_moved
        end = terminator_of(function.body.block)
        self._results = [_result(value, scope) for value in end.operands]
        self._dtypes = caller_dtypes(function, results=True)
        self._argument_dtypes = caller_dtypes(function)
        self._frame: Frame = {}
        self._lifetimes: Lifetimes | None = None
        if self.buffer_bytes > most_bytes:
            busy = [(op, actions) for op, actions in compiled if actions]
            ops = [*(op for op, _ in busy), end]
            self._lifetimes = lifetimes = Lifetimes(ops, scope, self._compiler.storages)
            self._call = [lifetimes.around(op, x) for op, x in busy if SETUP not in op.attributes]

    @property
    def buffer_bytes(self) -> int:
        """The memory that `setup` allocates, for the device and on the host, or a call's peak."""
        if self._lifetimes:
            return self._lifetimes.peak_bytes
        return sum(size * dtype.itemsize for size, dtype in self._compiler.storages.values())

    @property
    def has_setup(self) -> bool:
        return bool(self._setup)

    @property
    def tallies(self) -> Tallies:
        """What the last call has counted."""
        return self._compiler.counter.tallies(self._frame)

    def setup(self, arguments: Sequence[Array]) -> None:
        """Allocate the buffers, the first time, and scatter the resident arguments."""
        if not self._frame:
            self._frame = dict(self._compiler.constants)
            for key, (size, dtype) in self._compiler.storages.items():
                if not self._lifetimes or key in self._lifetimes.lasting:
                    # Unlike `zeros`, this maps the pages.
                    self._frame[key] = np.full(size, 0, dtype)
        self._run(self._setup, arguments, inf)

    def __call__(self, arguments: Sequence[Array], deadline: float = inf) -> dict[str, Array]:
        """`result0`… and, for each memref argument, `argN`, which is changed in place.

        The arguments are contiguous. Raises TimeoutError if a loop is running at `deadline`.
        """
        self._run(self._call, arguments, deadline)
        outputs = {
            f"result{n}": get(self._frame).view(self._dtypes[n])
            for n, get in enumerate(self._results)
        }
        for parameter, array in zip(self._parameters, arguments, strict=True):
            if isinstance(parameter.type, MemRefType):
                dtype = self._argument_dtypes[parameter.index]
                outputs[f"arg{parameter.index}"] = array.view(dtype) if dtype.kind == "u" else array
        return outputs

    def _run(self, actions: list[Action], arguments: Sequence[Array], deadline: float) -> None:
        frame = self._frame
        frame[DEADLINE] = deadline
        self._compiler.counter.reset(frame)
        for parameter, array in zip(self._parameters, arguments, strict=True):
            assert array.flags.c_contiguous
            array = signless(array)
            frame[parameter] = array.reshape(-1) if is_shaped(parameter.type) else array
        with np.errstate(all="ignore"):
            for action in actions:
                action(frame)


def copied_if_written(function: func.FuncOp, arguments: Sequence[Array]) -> list[Array]:
    """Return arguments with which a call leaves the given ones as they are."""
    written = effects_of(function)[1]
    pairs = zip(function.args, arguments, strict=True)
    return [array.copy() if parameter in written else array for parameter, array in pairs]


def without_roundings(function: func.FuncOp) -> StandIns:
    """Return the stand-ins with which a schedule rounds no more than its program says."""
    return dict.fromkeys(roundings_in(function))


def _result(value: SSAValue, scope: Scope) -> Getter:
    if isinstance(value.owner, bufferization.ToTensorOp):
        value = value.owner.memref
    if not is_shaped(value.type):
        return scope.value(value).get
    layout = layout_of(value)
    points = box("result", layout.shape)
    scope = scope.with_lanes(points)
    place = scope.place(layout.root, layout.address(exprs(points)))
    get = Elements(scope, place, safe=True).load().broadcast(scope.lanes)
    return lambda frame: get(frame).reshape(layout.shape)
