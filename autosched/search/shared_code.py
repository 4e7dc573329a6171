"""Choosing the tasks' points together, under the instruction memory that they share.

A task that is searched by itself sees no reason to keep its code small. Where the winners overflow
one binary, their code is cut greedily: each move is the one that loses the least time for each
instruction that it saves. Of all states on that way, the one with the lowest estimate is kept.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cache, partial
from typing import NamedTuple

from xdsl.dialects import func

from autosched.cost.estimate import events_of
from autosched.ir.dialect.compute import computes_in
from autosched.machines.family import KernelCall, Machine
from autosched.partition.tasks import Assembly, Task
from autosched.space.grouping import Part
from autosched.space.kernel_space import COMPACT, without_compaction
from autosched.space.tree import decisions_of, nearest
from autosched.store.trial import Measure, Parameters
from autosched.targets.events import Event, Launch, Reload, groups_of

_MOST_PRICED = 40_000
"""The search ends once it has priced points of so many launches in all."""
_MOST_MODELS = 4
"""A kernel is tried with the decisions of so many others of its kind."""


class _Kernel(NamedTuple):
    """A compute on the device."""

    identity: Hashable
    """Equal for those that share their code."""
    part: Part
    decisions: Parameters

    @property
    def level(self) -> int:
        return int(self.decisions.get(COMPACT, 0))


class _Priced(NamedTuple):
    """A point of one task."""

    point: Parameters
    price: float
    seconds: float
    """These two are of all instances by themselves, with no reloads."""
    groups: int
    events: list[Event]
    """Of one instance."""
    calls: list[KernelCall]
    kernels: list[_Kernel]


_State = dict[int, _Priced]
"""By the number of the task. A move holds only the tasks that it changes."""
_Change = Callable[[_Kernel], Parameters]
"""Gives a compute's new decisions."""


def with_fewer_reloads(
    assemblies: Sequence[Assembly],
    others: Callable[[Task], Sequence[Parameters]],
    function: func.FuncOp,
    machine: Machine,
) -> list[Assembly]:
    """Return an assembly that beats all of these by giving up speed for code, if one is found.

    If it needs no reload, one with still less code follows it, in case the layout shares fewer
    kernels than the estimate foresaw. `others` gives more points of a task to try.
    """
    starts: list[tuple[_Search, _State]] = []
    for assembly in assemblies:
        search = _Search([task for task, _ in assembly], others, function, machine)
        starts.append((search, {n: search.priced(n, x) for n, (_, x) in enumerate(assembly)}))
    best, found = min((search.total(state) for search, state in starts), default=0), []
    for search, start in sorted(starts, key=lambda pair: pair[0].price(pair[1])):
        states = search.shrunk(start, best)
        totals = list(map(search.total, states))
        if min(totals) < best:
            number = totals.index(best := min(totals))
            kept = states[number : number + (1 if search.reloads(states[number]) else 2)]
            found = [[(search.tasks[n], x.point) for n, x in state.items()] for state in kept]
    return found


def estimate_of(
    function: func.FuncOp, machine: Machine, assembly: Assembly
) -> dict[Measure, float] | None:
    """Return the figures of all tasks with their reloads, unless a point has left its space."""
    if any(decisions_of(task.space.tree, without_compaction(x)) is None for task, x in assembly):
        return None
    search = _Search([task for task, _ in assembly], lambda _: (), function, machine)
    state = {n: search.priced(n, x) for n, (_, x) in enumerate(assembly)}
    events: list[Event] = [Reload(reloads)] if (reloads := search.reloads(state)) else []
    for number, priced in state.items():
        events += priced.events * len(search.tasks[number].instances)
    found: dict[Measure, float] = {"device_s": machine.total(events).seconds}
    if machine.has_energy:
        found["energy_j"] = machine.energy(events).joules
    return found


class _Search:
    def __init__(
        self,
        tasks: Sequence[Task],
        others: Callable[[Task], Sequence[Parameters]],
        function: func.FuncOp,
        machine: Machine,
    ) -> None:
        self.tasks, self._others, self._machine = tasks, cache(others), machine
        positions = {name: n for n, name in enumerate(computes_in(function))}
        ends = (
            (max(positions[name] for name in instance.computes), number)
            for number, task in enumerate(tasks)
            for instance in task.instances
        )
        self._order = [number for _, number in sorted(ends)]
        """The task of each instance, in the program's order."""
        self._known: dict[Hashable, _Priced] = {}
        self._carried: dict[Hashable, Parameters] = {}
        self._work = 0

    def shrunk(self, state: _State, best: float) -> list[_State]:
        """Return the states on the way, until none with less code can be below the `best` price."""
        states = [state]
        while (
            self.price(state) < best and self._work < _MOST_PRICED and (move := self._best(state))
        ):
            states.append(state := state | move)
            best = min(best, self.total(state))
        if len(states) > 1 and not self.reloads(state) and (move := self._best(state)):
            states.append(state | move)
        return states

    def total(self, state: _State) -> float:
        reloads, groups = self.reloads(state), max(x.groups for x in state.values())
        return self.price(state) + (reloads and self._machine.price([Reload(reloads)], groups))

    def price(self, state: _State) -> float:
        """Leave out the reloads. The groups that one task uses draw power during the others too."""
        of_second, tasks = self._machine.price_of_second, state.values()
        widest = of_second(max(x.groups for x in tasks))
        return sum(x.price + x.seconds * (widest - of_second(x.groups)) for x in tasks)

    def reloads(self, state: _State) -> int:
        return len(self._machine.reloads([x for n in self._order for x in state[n].calls]))

    def _size(self, state: _State) -> float:
        """Two instances of a task show all that the instances share."""
        calls = (state[n].calls * min(len(x.instances), 2) for n, x in enumerate(self.tasks))
        return self._machine.code_size([call for own in calls for call in own])

    def _best(self, state: _State) -> _State | None:
        price, size, best, found = self.price(state), self._size(state), None, None
        for move in filter(None, self._moves(state)):
            moved = state | move
            if (saved := size - self._size(moved)) >= 1:
                rank = max(self.price(moved) - price, 0) / saved, -saved
                if best is None or rank < best:
                    best, found = rank, move
        return found

    def _moves(self, state: _State) -> Iterator[_State]:
        """Yield other points of each task, and other forms of each kernel for all who share it."""
        for number, task in enumerate(self.tasks):
            for point in self._others(task):
                yield {number: self.priced(number, point)}
                yield {number: self.priced(number, _all_compact(task, point))}
        users: dict[Hashable, list[tuple[int, _Kernel]]] = {}
        for number, priced in state.items():
            for kernel in priced.kernels:
                users.setdefault(kernel.identity, []).append((number, kernel))
        kinds: dict[Hashable, list[_Kernel]] = {}
        for (_, kernel), *_ in users.values():
            kinds.setdefault(_kind(kernel.part), []).append(kernel)
        for own in users.values():
            _, first = own[0]
            levels = range(first.level + 1, first.part.space.kernel.compactions + 1)
            models = [x for x in kinds[_kind(first.part)] if x is not first][:_MOST_MODELS]
            changes: list[_Change] = [partial(_compact, level) for level in levels]
            changes += [_baseline, *(partial(self._like, model) for model in models)]
            yield from (self._changed(state, own, change) for change in changes)

    def _changed(
        self, state: _State, users: Sequence[tuple[int, _Kernel]], change: _Change
    ) -> _State:
        points: dict[int, Parameters] = {}
        for number, kernel in users:
            if (decisions := change(kernel)) != kernel.decisions:
                point = points.setdefault(number, dict(state[number].point))
                for name in kernel.part.prefixed(kernel.decisions):
                    point.pop(name, None)
                point |= kernel.part.prefixed(decisions)
        return {number: self.priced(number, point) for number, point in points.items()}

    def _like(self, model: _Kernel, kernel: _Kernel) -> Parameters:
        if (key := (model.identity, kernel.part.space)) not in self._carried:
            self._carried[key] = _carried(model, kernel.part)
        return self._carried[key]

    def priced(self, number: int, point: Parameters) -> _Priced:
        if (key := (number, frozenset(point.items()))) not in self._known:
            self._known[key] = self._price(self.tasks[number], point)
        return self._known[key]

    def _price(self, task: Task, point: Parameters) -> _Priced:
        machine, parts = self._machine, task.space.parts(point)
        events = events_of(task.space.plans(point), machine, has_others=True)
        events = [event for event in events if not isinstance(event, Reload)]
        launches = iter([event for event in events if isinstance(event, Launch)])
        calls, kernels = list[KernelCall](), list[_Kernel]()
        for part in parts:
            plan = part.plan(point)
            own = [machine.kernel_call(x, next(launches)) for x in (plan, plan.combining) if x]
            calls += own
            kernels.append(_Kernel(own[0].kernel, part, part.space.point_of(plan)))
        self._work += len(calls) + 1
        count, price, seconds = (
            len(task.instances),
            machine.price(events),
            machine.total(events).seconds,
        )
        return _Priced(
            point, count * price, count * seconds, groups_of(events), events, calls, kernels
        )


def _kind(part: Part) -> Hashable:
    """Computes of one kind can take each other's decisions, and may then be one kernel."""
    summary = part.space.summary
    classes = tuple(model.kind for model in summary.classes)
    return classes, tuple((buffer.itemsize, buffer.is_output) for buffer in summary.buffers)


def _at_level(decisions: Parameters, level: int) -> Parameters:
    return decisions | {COMPACT: level} if level else decisions


def _compact(level: int, kernel: _Kernel) -> Parameters:
    return _at_level(kernel.decisions, level)


def _baseline(kernel: _Kernel) -> Parameters:
    return _at_level(kernel.part.space.baseline, kernel.level)


def _all_compact(task: Task, point: Parameters) -> Parameters:
    for part in task.space.parts(point):
        point = point | part.prefixed(_at_level({}, part.space.kernel.compactions))
    return point


def _carried(model: _Kernel, part: Part) -> Parameters:
    """Carry a kernel's decisions over to another compute. Their classes correspond by position."""
    pairs = zip(model.part.space.summary.classes, part.space.summary.classes, strict=True)
    names, wanted = {theirs.name: ours.name for theirs, ours in pairs}, Parameters()
    for name, option in model.decisions.items():
        owner, dot, role = name.rpartition(".")
        wanted[names.get(owner, owner) + dot + role] = (
            names.get(option, option) if isinstance(option, str) else option
        )
    return _at_level(nearest(part.space.tree, wanted), model.level)
