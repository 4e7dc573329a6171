"""A bank runs one nest of loops over integers, with some iterations side by side in lanes."""

from math import prod

from autosched.ir.analysis.expr import divisors
from autosched.ir.analysis.loops import loops_in, perfect_nest, trips, unroll_of
from autosched.ir.dtypes import dtype_of, is_float
from autosched.ir.text.mlir import print_op
from autosched.machines.family import Machine
from autosched.machines.layout import DeviceLayout
from autosched.space.kernel_space import KernelSpace
from autosched.space.tree import DONE, choice
from autosched.targets.constants import SHARED_CONSTANTS, ConstantRule
from autosched.targets.events import HostTransfer, Launch, Spread

MOST_LANES = 8


def launch(times, spread, iterations, lanes):
    """One bus sets up the lanes of all channels, so that takes longer with more of them."""
    return Launch(times, spread, {"step_ns": iterations / lanes, "lane_ns": lanes * spread.groups})


class LaneSpace(KernelSpace):
    """Decides how many iterations of the last class run at once."""

    def tree(self, shape, is_counted):
        last = shape.sizes[-1] if shape.sizes else 1
        return choice("lanes", {n: DONE for n in divisors(last) if n <= MOST_LANES})

    def steps(self, schedule, plan):
        lanes = plan.decisions["lanes"]
        return schedule.unroll(plan.summary.classes[-1].name, lanes) if lanes > 1 else schedule


class BankLayout(DeviceLayout):
    def launch_events(self, op, times):
        loops, spread = loops_in(op), Spread.of(self.target.units_of(op.hierarchy), self.target)
        return [launch(times, spread, prod(map(trips, loops)), prod(map(unroll_of, loops)))]


class Lanes(Machine):
    typical_target = "lanes-4x8"
    constants = SHARED_CONSTANTS | {
        "step_ns": ConstantRule(1, is_required=True),
        "lane_ns": ConstantRule(0),
        "start_us": ConstantRule(0),
        "link_gbps": ConstantRule(1, is_required=True),
    }

    def why_not_offload(self, kernel):
        if any(is_float(dtype_of(operand.type)) for operand in kernel.body.block.args):
            return "a bank has no floats"
        if loops_in(kernel) != perfect_nest(kernel.body.block):
            return "a bank runs one perfect nest"
        return None

    def kernel_space(self, summary, space, budget):
        return LaneSpace(summary, self.target, space, budget)

    def lay_out(self, lowered):
        return BankLayout(lowered, self.target)

    def launch_of(self, plan, cleared, strided):
        return launch(plan.launches, plan.spread, prod(plan.leaf), plan.decisions["lanes"])

    def time_of(self, event, values):
        start = values["start_us"] * 1e-6
        if isinstance(event, HostTransfer):  # Each channel has its own link.
            return start + event.bytes * event.spread.units / values["link_gbps"] * 1e-9
        return start + sum(count * values[name] for name, count in event.counts.items()) * 1e-9

    def least_work(self, summary):
        iterations = prod(model.extent for model in summary.classes)
        return iterations, iterations / MOST_LANES * self.values["step_ns"] * 1e-9

    def export(self, layout, constants):
        launches = [event.origin for event in layout.call if isinstance(event, Launch)]
        return {f"kernels/{n}.mlir": print_op(op).encode() for n, op in enumerate(launches)}


FAMILY = Lanes
