"""The modelled time of a program, layer by layer."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from xdsl.dialects import arith
from xdsl.dialects.builtin import i8, i16
from xdsl.ir import Block, Operation, SSAValue

from autosched.ir.analysis.access import Load
from autosched.ir.analysis.loops import statements
from autosched.ir.analysis.memo import read_only
from autosched.ir.dialect import cnm
from autosched.ir.dialect.accumulation import accumulation_of
from autosched.ir.dialect.effects import effects_of
from autosched.ir.dialect.host import is_on_host
from autosched.ir.dialect.nodes import SourceNode, nodes_of, title_of
from autosched.machines.family import Machine
from autosched.machines.layout import DeviceLayout
from autosched.targets.events import Event, Launch, Reload


@dataclass
class Layer:
    """Neighbouring computes that come from the same nodes, or one that comes from none."""

    nodes: list[SourceNode]
    computes: list[str] = field(default_factory=list[str])
    ops: list[Operation] = field(default_factory=list[Operation])
    """Their launches, or their loop nests on the host."""
    events: list[Event] = field(default_factory=list[Event])

    @property
    def name(self) -> str:
        return title_of(self.ops) or self.computes[0]


@read_only()
def layers_of(layout: DeviceLayout, names: Sequence[str]) -> list[Layer]:
    """Divide a call's events among its layers. `names` are its computes' before lowering.

    A reload belongs to none: where it falls is an accident of the sizes of all kernels.
    """
    ops = [op for op in layout.function.walk() if _is_compute(op)]
    if len(ops) != len(names):  # The user wrote launches of their own.
        names = [f"launch {number}" for number in range(len(ops))]
    layers, layer_of = list[Layer](), dict[Operation, Layer]()
    for op, name in zip(ops, names, strict=True):
        if not (layers and nodes_of(op) and nodes_of(op) == layers[-1].nodes):
            layers.append(Layer(nodes_of(op)))
        layers[-1].computes.append(name)
        layers[-1].ops.append(op)
        layer_of[op] = layers[-1]
    if not layers:
        return []
    owners = _Owners(ops)
    owners.assign(layout.function.body.block)
    for event in (event for event in layout.call if not isinstance(event, Reload)):
        assert event.origin is not None
        layer_of[owners.of[event.origin]].events.append(event)
    return layers


def _is_compute(op: Operation) -> bool:
    return isinstance(op, cnm.LaunchOp) or is_on_host(op)


class _Owners:
    """An op serves the last compute if it takes that one's results further, and else the next."""

    def __init__(self, computes: Sequence[Operation]) -> None:
        self._computes, self._done = computes, 0
        self._gathered: set[SSAValue] = set()
        self.of: dict[Operation, Operation] = {}

    def assign(self, block: Block) -> None:
        for op in statements(block):
            following = self._computes[min(self._done, len(self._computes) - 1)]
            if _is_compute(op):
                self.of[op], self._done, self._gathered = op, self._done + 1, set()
            elif op.is_ancestor(following):
                self.of[op] = following
                for inner in (inner for region in op.regions for inner in region.blocks):
                    self.assign(inner)
            else:
                reads, writes = effects_of(op)
                is_gather = isinstance(op, cnm.GatherOp)
                is_after = is_gather or (
                    reads & self._gathered and not isinstance(op, cnm.ScatterOp)
                )
                self._gathered |= writes if is_gather else set()
                owner = self._computes[self._done - 1] if is_after else following
                self.of.update(dict.fromkeys(op.walk(), owner))


def saved_by_integers(layer: Layer, machine: Machine) -> float:
    """Return what a layer's kernels would save if their activations were 8-bit integers.

    That is 0 unless a kernel converts narrow weights to floats in order to multiply them. The
    saving is that of an integer instruction for each float one, under the same schedule.
    """
    cheap = machine.values_with_integer_products
    return sum(
        max(machine.total([x]).seconds - machine.total([x], cheap).seconds, 0)
        for x in layer.events
        if isinstance(x, Launch) and x.origin
        if any(map(_multiplies_weights_as_floats, x.origin.walk()))
    )


def _multiplies_weights_as_floats(store: Operation) -> bool:
    """Whether an op adds a float product that has a factor from narrow integers to a sum."""
    found = accumulation_of(store)
    products = [x for x in found.terms if isinstance(x.owner, arith.MulfOp)] if found else []
    return any(map(_reads_narrow, products))


def _reads_narrow(value: SSAValue, depth: int = 12) -> bool:
    owner = value.owner
    if isinstance(owner, Load):
        return value.type in (i8, i16)
    if isinstance(owner, arith.MuliOp):  # They are multiplied as integers already.
        return False
    if isinstance(owner, arith.BitcastOp):  # They are the bytes of a float.
        return False
    if not (depth and isinstance(owner, Operation) and owner.dialect_name() == "arith"):
        return False
    return any(_reads_narrow(operand, depth - 1) for operand in owner.operands)
