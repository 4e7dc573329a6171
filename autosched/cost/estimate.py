"""The profile of a whole candidate, with the transfers that the lowering saves between computes."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from autosched.cost.compute import Held, KernelRun, Movement, cost_of
from autosched.machines.upmem.layout.code import binary_size
from autosched.machines.upmem.layout.layout import binaries_of, widest
from autosched.space.geometry import joined
from autosched.space.host_plan import AnyPlan, HostPlan
from autosched.space.summary import Buffer
from autosched.targets.events import Launch, Profile, Spread, launch_argument
from autosched.targets.host import HostCompute
from autosched.targets.host_work import NO_WORK, HostWork
from autosched.targets.target import Target


class CandidateCost(NamedTuple):
    target: Target
    movements: list[Movement]
    """The transfers of one call."""
    kernels: list[KernelRun]
    host: HostWork
    on_host: list[tuple[float, HostCompute]]

    def profile(self) -> Profile:
        target, kernels = self.target, self.kernels
        transfers = [movement.transfer for movement in self.movements if movement.transfer]
        if len(kernels) > 1:
            allocated = widest([kernel.units for kernel in kernels], target)
            transfers += [launch_argument(k.times, k.units, allocated, target) for k in kernels]
        launches = [Launch.of(k.times, Spread.of(k.units, target), k.code) for k in kernels]
        binaries = binaries_of([kernel.code for kernel in kernels], binary_size, target)
        reloads = len(binaries) if len(binaries) > 1 else 0
        return Profile(transfers, [], launches, reloads, self.host, self.on_host)


def candidate_cost(plans: Sequence[AnyPlan], operand_bits: int | None = None) -> CandidateCost:
    """Count what a candidate does, from the plans of its computes in program order."""
    forwarding, kernels, host = _Forwarding(), list[KernelRun](), NO_WORK
    on_host: list[tuple[float, HostCompute]] = []
    for plan in plans:
        if isinstance(plan, HostPlan):
            summary = plan.summary
            on_host.append((summary.repeats, plan.work))
            host = host.plus(summary.host_work).plus(
                HostWork(bytes=plan.copied_bytes), summary.repeats
            )
            forwarding.on_host([buffer for buffer in summary.buffers if buffer.host])
            continue
        cost = cost_of(plan, operand_bits)
        strided = frozenset(forwarding.add(cost.movements, plan.target))
        kernels += (cost_of(plan, operand_bits, strided) if strided else cost).kernels
        host = host.plus(cost.host)
    return CandidateCost(plans[0].target, forwarding.remaining(), kernels, host, on_host)


class _Forwarding:
    """Follows `lowering.forwarding`: a scatter of what the device holds goes, as does a gather
    that nothing reads then."""

    def __init__(self) -> None:
        self._movements: list[Movement] = []
        self._held: dict[int, list[int]] = {}
        """For each array, the movements whose buffers still hold a part of it."""
        self._producers: set[int] = set()

    def add(self, movements: Sequence[Movement], target: Target) -> Iterator[Buffer]:
        """Take a compute's movements, and yield the inputs that it gets with gaps in them."""
        for movement in movements:
            buffer = movement.buffer
            root = buffer.host.root if buffer.host else -1
            is_input = not (movement.writes_host or buffer.is_output)
            if is_input and (producer := self._producer(root, movement)) is not None:
                self._producers.add(producer)
                lent = self._movements[producer].held
                assert lent is not None and movement.held is not None
                if movement.held.axes and not lent.axes and buffer.itemsize < target.align:
                    yield buffer
                continue
            if movement.writes_host:
                self._held.pop(root, None)
            if movement.held and (is_input or movement.writes_host):
                gathers = (n for n in self._held.get(root, ()) if self._movements[n].writes_host)
                self._held[root] = [*gathers, len(self._movements)]
            self._movements.append(movement)

    def on_host(self, operands: Sequence[Buffer]) -> None:
        """Take a compute on the host, which reads and writes the host's own arrays."""
        self._movements += [Movement(x, False) for x in operands if not x.is_overwritten]
        for output in (buffer for buffer in operands if buffer.is_output):
            assert output.host is not None
            self._held.pop(output.host.root, None)

    def _producer(self, root: int, scatter: Movement) -> int | None:
        for number in self._held.get(root, ()):
            earlier = self._movements[number]
            if (
                earlier.held
                and scatter.held
                and (
                    earlier.held == scatter.held
                    or (earlier.writes_host and _regroups(earlier.held, scatter.held))
                )
            ):
                return number
        return None

    def remaining(self) -> list[Movement]:
        kept, read = list[Movement](), set[int]()
        for number, movement in reversed(list(enumerate(self._movements))):
            host = movement.buffer.host
            if host and not movement.writes_host:
                read.add(host.root)
            is_unread = host is not None and not host.is_needed and host.root not in read
            is_saved = movement.writes_host and number in self._producers and is_unread
            if movement.transfer and not (is_saved or movement.is_setup):
                kept.append(movement)
        return kept[::-1]


def _regroups(have: Held, want: Held) -> bool:
    """Whether each leaf wants just what a group of neighbouring leaves holds."""
    if have.array != want.array or have.level or want.level or have.levels[:-1] != want.levels[:-1]:
        return False
    if not want.axes or want.axes[1:] != have.axes:
        return False
    return joined([*want.levels[-1], want.axes[0]]) == list(have.levels[-1])
