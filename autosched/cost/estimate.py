"""The events of a whole candidate, found from its plans by arithmetic alone.

The estimate steers the search, and a property test holds it to the price of the lowered IR.
"""

from collections.abc import Iterator, Sequence

from autosched.cost.compute import launches_of, movements_of
from autosched.cost.forwarding import Forwarding
from autosched.machines.family import Machine
from autosched.machines.operands import Movement
from autosched.space.host_plan import AnyPlan, HostPlan
from autosched.space.plan import Plan
from autosched.targets.events import Cost, Event, Launch


def events_of(plans: Sequence[AnyPlan], machine: Machine, has_others: bool = False) -> list[Event]:
    """Count a call, from the plans of its computes in program order.

    If it `has_others`, these are a part of a program with further launches.
    """
    forwarding, launched, launches = Forwarding(), list[Plan](), list[Launch]()
    for plan in plans:
        if isinstance(plan, HostPlan):
            forwarding.add(_on_host(plan))
            continue
        before, after = movements_of(plan, machine)
        own = launches_of(plan, machine, forwarding.add(before, plan))
        forwarding.add([*map(Movement, own), *after], plan)
        launches += own
        launched += filter(None, (plan, plan.combining))
    is_only_launch = len(launches) == 1 and not has_others
    if not launches or is_only_launch:
        return forwarding.remaining()
    dispatch, events = iter(machine.dispatch(launched, launches)), list[Event]()
    for event in forwarding.remaining():
        events += [*next(dispatch), event] if isinstance(event, Launch) else [event]
    return events


def estimated_cost(plans: Sequence[AnyPlan], machine: Machine) -> Cost:
    return machine.total(events_of(plans, machine))


def estimated_price(plans: Sequence[AnyPlan], machine: Machine) -> float:
    return machine.price(events_of(plans, machine))


def _on_host(plan: HostPlan) -> Iterator[Movement]:
    """Computes on the host read and write the host's own arrays."""
    yield from (Movement(None, buffer) for buffer in plan.buffers if not buffer.is_overwritten)
    yield from map(Movement, plan.events)
    yield from (Movement(None, buffer, True) for buffer in plan.buffers if buffer.is_output)
