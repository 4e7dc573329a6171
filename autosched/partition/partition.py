"""From a program to its tasks and their spaces, with as many constants resident as fit."""

from collections.abc import Callable, Collection, Sequence, Set
from dataclasses import dataclass
from math import prod
from typing import NamedTuple

from xdsl.dialects import func
from xdsl.dialects.builtin import UnitAttr

from autosched.cost.host_only import host_only_time
from autosched.formatting import format_bytes
from autosched.ir.analysis.memo import read_only
from autosched.ir.dialect.cnm import RESIDENT
from autosched.ir.dialect.compute import MAX_COMPUTES, computes_in
from autosched.ir.dialect.effects import mark_arguments, origin_of, resident_arguments
from autosched.ir.dtypes import bytes_of
from autosched.objectives.base import Objective
from autosched.partition.cutting import Pieces, cuts_of
from autosched.partition.pieces import EqualPieces, Instance, equal_pieces, pieces_as_cut
from autosched.partition.pins import with_computes_pinned
from autosched.partition.task_spaces import TaskSpaces
from autosched.partition.tasks import Task
from autosched.progress import phase
from autosched.space.fusion import span_name
from autosched.space.lifetimes import lifetime_plan
from autosched.space.memory import (
    bytes_of_copies,
    capacity_of,
    fitting_together,
    shares_of,
    wanted_bytes,
)
from autosched.space.program_space import FEW_COMPUTES, EmptySpace, check_computes
from autosched.space.settings import Space
from autosched.store.checkpoints import NO_CHECKPOINTS, Checkpoints
from autosched.store.trial import Cut
from autosched.targets.constants import Values
from autosched.targets.target import Target


@dataclass(frozen=True)
class Partition:
    function: func.FuncOp
    """With its resident constants marked."""
    tasks: list[Task]
    whole: Task | None = None
    """A small program that is cut is also searched uncut, where that needs no trials."""
    is_as_stored: bool = False
    """Whether it keeps the cuts of a stored run, which differ from today's."""

    @property
    def searched(self) -> list[Task]:
        return [*self.tasks, *([self.whole] if self.whole else [])]

    @property
    def cut(self) -> Cut:
        return _cut_of(self.tasks)

    @property
    def is_counted(self) -> bool:
        """Whether `space_size` is exact, and not an estimate."""
        return all(task.space.is_counted for task in self.tasks)

    @property
    def space_size(self) -> int:
        return prod(task.space.tree.size for task in self.tasks)


class Attempt(NamedTuple):
    """A choice of the constants that become resident, and the cut that follows from it."""

    resident: list[int]
    cut: Cut


def partition(
    function: func.FuncOp,
    constants: int,
    space: Space,
    objective: Objective,
    tried: Set[str] = frozenset(),
    earlier: Attempt | None = None,
    on_cut: Callable[[Attempt], object] = lambda _: None,
    kept: Checkpoints = NO_CHECKPOINTS,
) -> Partition:
    """The last `constants` arguments become resident where they can. Raises EmptySpace.

    A run that resumes goes on from an `earlier` attempt, or has the names of the tasks that it
    has `tried`. `on_cut` is given each new attempt, before its spaces are built or
    are found among those that are `kept`.
    """
    check_computes(len(computes_in(function)), MAX_COMPUTES)
    space = with_computes_pinned(space, function)
    may_cut, is_executed = objective.may_cut(function), objective.timed is not None
    machine, target = objective.machine, objective.machine.target
    if not is_executed:  # A small kernel may well be fastest on a part of the machine.
        space = space.model_copy(update={"min_occupancy": 0})
    given = [function.args.index(argument) for argument in resident_arguments(function)]
    numbers = range(len(function.args) - constants, len(function.args))
    refused = machine.refusals(function)
    others = (n for n in numbers if n not in given)
    wanted, cut = earlier or (fitting_together(function, others, target, refused), None)
    while True:
        marked = function.clone()
        mark_arguments(marked, RESIDENT, dict.fromkeys(wanted, UnitAttr()))
        shares = shares_of(marked, capacity_of(target), refused)
        if cut:
            distinct, stage = pieces_as_cut(marked, cut), -1
        else:
            phase("cutting %d ops into tasks", len(shares))
            is_cut = may_cut and not lifetime_plan(marked, target)  # Else memory is planned whole.
            with read_only():
                cuts = cuts_of(marked, target.leaves) if is_cut else [Pieces()]
                stage = _stored_stage(marked, cuts, tried)
                distinct = equal_pieces(marked, cuts[stage], space.pin)
            on_cut(Attempt(wanted, _cut_of(distinct)))
        spaces = TaskSpaces(marked, distinct, shares, space, objective, kept)
        if not spaces.empty:
            return Partition(marked, spaces.tasks, spaces.whole, stage != -1)
        dropped = set[int]()
        for instances, error in spaces.empty:
            if not (blamed := _to_give_up(marked, instances, error.compute, wanted)):
                raise _with_totals(error, marked, target, refused) from None
            dropped |= blamed
        wanted, cut = [number for number in wanted if number not in dropped], None


def _cut_of(tasks: Sequence[Task | EqualPieces]) -> Cut:
    return [[instance.computes for instance in task.instances] for task in tasks]


def host_only_time_of(found: Partition, constants: int, values: Values) -> float | None:
    """Return the time with every compute on the host, whatever the device and the space are.

    The host has room for all constants. A small program is fused whole, and a large one by pieces.
    """
    function = found.function
    pieces = [EqualPieces(task.function, task.instances) for task in found.tasks if task.name]
    held = range(len(function.args) - constants, len(function.args))
    if not {*held} <= {argument.index for argument in resident_arguments(function)}:
        function, pieces = function.clone(), []
        mark_arguments(function, RESIDENT, dict.fromkeys(held, UnitAttr()))
    if len(computes_in(function)) <= FEW_COMPUTES:
        return host_only_time(function, values)
    if found.is_as_stored or not pieces:
        pieces = equal_pieces(function, cuts_of(function, 1)[-1], {})
    return host_only_time(function, values, [(x.function, len(x.instances)) for x in pieces])


def _stored_stage(function: func.FuncOp, cuts: Sequence[Pieces], stored: Set[str]) -> int:
    """Return the last stage of cutting, counted from the end, that has a stored run's tasks."""
    names = {compute: name for name, compute in computes_in(function).items()}
    for stage, pieces in enumerate(reversed(cuts) if stored else (), 1):
        if stored <= {span_name([names[compute] for compute in piece]) for piece in pieces}:
            return -stage
    return -1


def _to_give_up(
    function: func.FuncOp, instances: Sequence[Instance], name: str | None, wanted: list[int]
) -> set[int]:
    """In each instance, the largest resident constant of the compute that has no schedule;
    or if it has none, the larger half of the program's, to make room."""
    if name is None:
        return set()
    computes, dropped = computes_in(function), set[int]()
    by_size = sorted(wanted, key=lambda n: bytes_of(function.args[n].type))
    position = instances[0].computes.index(name)
    for instance in instances:
        read = {*map(origin_of, computes[instance.computes[position]].inputs)}
        dropped.update([n for n in by_size if function.args[n] in read][-1:])
    return dropped or set(by_size[len(by_size) // 2 :])


def _with_totals(
    error: EmptySpace, function: func.FuncOp, target: Target, refused: Collection[str]
) -> EmptySpace:
    """Add both sizes to a refusal, if the resident data exceeds the whole machine."""
    copies, held = bytes_of_copies(function, refused), capacity_of(target)
    if (needed := sum(copies[x] for x in resident_arguments(function))) <= held:
        if (wanted := wanted_bytes(function)) <= held:
            return error
        return EmptySpace(
            f"the program does not fit one device: its constants and resident operands take "
            f"{format_bytes(wanted)}, and the device holds {format_bytes(held)}; {error}; "
            "with space: hybrid, the host can take over such ops",
            error.compute,
        )
    return EmptySpace(
        f"{error}; with a copy for each op that reads it, the resident data is "
        f"{format_bytes(needed)}, and the target holds {format_bytes(held)}",
        error.compute,
    )
