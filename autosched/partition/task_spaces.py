"""Giving each distinct piece of a program its space. Spaces that were slow to build are kept."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pickle import UnpicklingError
from time import perf_counter

from xdsl.dialects import func

from autosched.computer import total_memory
from autosched.cost.host_only import takes_less_on_host
from autosched.formatting import plural
from autosched.ir.dialect.compute import computes_in
from autosched.ir.text.mlir import print_function
from autosched.machines.family import Machine
from autosched.objectives.base import Objective
from autosched.partition.pieces import EqualPieces, Instance
from autosched.partition.tasks import Task
from autosched.progress import phase
from autosched.space.fusion import span_name
from autosched.space.program_space import FEW_COMPUTES, EmptySpace, ProgramSpace
from autosched.space.serialization import as_bytes, from_bytes
from autosched.space.settings import Space
from autosched.store.checkpoints import Checkpoints, is_slow_since
from autosched.store.kept import KeptBytes
from autosched.targets.events import HostTransfer, Launch, Spread

_MODEL_COMPUTES = 64
"""The tasks of a program with more computes than this get spaces that are quicker to build."""


class TaskSpaces:
    def __init__(
        self,
        function: func.FuncOp,
        pieces: Sequence[EqualPieces],
        shares: Mapping[str, float],
        space: Space,
        objective: Objective,
        checkpoints: Checkpoints,
    ) -> None:
        """`shares` divides the memory among the function's computes."""
        self._function, self._shares = function, shares
        self._space, self._objective = space, objective
        is_cut = not self._is_whole(pieces[0])
        self._in_model = is_cut and len(shares) > _MODEL_COMPUTES
        self.empty: list[tuple[Sequence[Instance], EmptySpace]] = []
        """The pieces that have no schedule. If there are any, there are no tasks."""
        self.tasks: list[Task] = []
        self.whole: Task | None = None
        """As that of a `Partition`."""
        is_small = is_cut and objective.is_exact and len(shares) <= FEW_COMPUTES
        uncut = [EqualPieces.whole(function)] if is_small else []
        spaces = self._kept_or_built(pieces, uncut, checkpoints)
        if not self.empty:
            self.tasks = list(map(self._task, pieces, spaces))
            if len(spaces) > len(pieces):
                self.whole = self._task(uncut[0], spaces[-1])

    def _kept_or_built(
        self, pieces: Sequence[EqualPieces], uncut: Sequence[EqualPieces], checkpoints: Checkpoints
    ) -> list[ProgramSpace]:
        """Return the space of each piece, and then that of the `uncut` program, if it has one."""
        machine, everything = self._objective.machine, [*pieces, *uncut]
        outside = [*(piece.function for piece in everything), machine, machine.target]
        kept = KeptBytes(checkpoints, "spaces", self._key_of(everything))
        if content := kept.find():
            with suppress(UnpicklingError):
                return from_bytes(content, outside)
        phase("building the spaces of %s", plural(len(pieces), "task"))
        start, spaces = perf_counter(), list[ProgramSpace]()
        for piece in pieces:
            try:
                spaces.append(self._space_of(piece))
            except EmptySpace as error:
                self.empty.append((piece.instances, error))
        if not self.empty:
            with suppress(EmptySpace):
                spaces += map(self._space_of, uncut)
            if is_slow_since(start):
                kept.keep(as_bytes(spaces, outside))
        return spaces

    def _key_of(self, pieces: Sequence[EqualPieces]) -> str:
        """Return all that the spaces of these pieces follow from."""
        objective, machine = self._objective, self._objective.machine
        own = [(print_function(piece.function), self._share_of(piece)) for piece in pieces]
        settings = [x.model_dump_json() for x in (self._space, machine.target)]
        limits = [self._in_model, machine.operand_bits, objective.timed and total_memory()]
        return json.dumps([own, settings, objective.name, limits])

    def _space_of(self, piece: EqualPieces) -> ProgramSpace:
        objective, function, space = self._objective, piece.function, self._space
        machine, in_model, is_executed = objective.machine, self._in_model, bool(objective.timed)
        stays = in_model and objective.is_exact and _cannot_pay(function, space, machine)
        share = self._share_of(piece)
        return ProgramSpace(function, machine, space, share, is_executed, in_model, stays)

    def _is_whole(self, piece: EqualPieces) -> bool:
        return piece.function is self._function

    def _share_of(self, piece: EqualPieces) -> float:
        if self._is_whole(piece):
            return 1
        return min(sum(self._shares[name] for name in x.computes) for x in piece.instances)

    def _task(self, piece: EqualPieces, space: ProgramSpace) -> Task:
        name = "" if self._is_whole(piece) else span_name(piece.instances[0].computes)
        return Task(name, *piece, space)


def _cannot_pay(piece: func.FuncOp, space: Space, machine: Machine) -> bool:
    """Whether a piece may stay on the host, and is done there before a kernel could answer."""
    if "host" not in space.allow or "device" in map(space.pin.get, computes_in(piece)):
        return False
    one = Spread(1, 1, 1)
    least = machine.price([Launch(1, one), HostTransfer(1, 0, one, is_gather=True)])
    return takes_less_on_host(piece, machine.values, least / machine.price_of_second(1, True))
