from dataclasses import dataclass

from xdsl.dialects import memref
from xdsl.ir import SSAValue

from autosched.domains.recomputation import Digit, recomputed_windows, why_not_recompute
from autosched.ir.analysis.access import LOADS, Access, accesses_of, build_load
from autosched.ir.analysis.expr import variables
from autosched.ir.analysis.loops import before, erase, index_of, statements, value_of
from autosched.ir.analysis.views import View, root_of
from autosched.ir.dialect.compute import ComputeOp, Operand
from autosched.ir.dialect.effects import users_of
from autosched.ir.dialect.kernel import accesses_to, remove_operand, with_window
from autosched.ir.dialect.nodes import nodes_of, set_nodes
from autosched.ir.dtypes import element_of, memref_type
from autosched.passes.normalize import remove_dead_code
from autosched.schedule.step import Step, other_compute, refuse


@dataclass(frozen=True)
class Recompute(Step):
    """Duplicate a pointwise `producer` wherever this kernel reads its result.

    The compute takes the producer's inputs instead. The producer goes once nothing reads it.

    %d = %x - %m;  ins(%d) { … %d[%j] … }   ==>   ins(%x, %m) { … %x[%j] - %m[] … }
    """

    producer: str

    compute_fields = ("producer",)

    def rewrite(self, compute: ComputeOp) -> None:
        producer = other_compute(compute, self.producer)
        refuse(why_not_recompute(producer, compute))
        set_nodes(compute, [*nodes_of(producer), *nodes_of(compute)])
        root = producer.distribution[-1].window.root
        _merge_loads(compute, root)
        for position in reversed(range(len(compute.inputs))):
            if root_of(compute.inputs[position]) is root:
                _inline(producer, compute, position)
        remove_dead_code(compute)
        if isinstance(root.owner, memref.AllocOp) and users_of(root) == [producer]:
            erase(producer)


def _merge_loads(consumer: ComputeOp, root: SSAValue) -> None:
    """An element that a block loads several times, as in `d * d`, is recomputed once."""
    operands = zip(consumer.kernel.args, consumer.distribution, strict=True)
    windows: dict[SSAValue, object] = {x: o.window for x, o in operands if o.window.root is root}
    first: dict[object, SSAValue] = {}
    for load in LOADS.within(consumer):
        (access,) = accesses_of(load)
        if access.buffer in windows and access.in_view is None:
            key, value = (load.parent, windows[access.buffer], access.indices), load.results[0]
            if first.setdefault(key, value) is not value:
                value.replace_all_uses_with(first[key])
                erase(load)


def _inline(producer: ComputeOp, consumer: ComputeOp, position: int) -> None:
    operands, kernel = consumer.distribution, consumer.kernel
    windows, end = recomputed_windows(producer, operands[position]), len(consumer.inputs)
    assert windows is not None
    sources: dict[SSAValue, tuple[SSAValue, list[Digit]]] = {}
    for old, (window, digits) in zip(producer.kernel.args, windows, strict=False):
        held = [n for n in range(end) if operands[n].window == window]
        if not held:
            operands.insert(end, with_window(consumer, Operand(window.root, (), False), window))
            type = memref_type(element_of(old.type), window.shape)
            kernel.insert_arg(type, end).name_hint = old.name_hint
            held, end = [end], end + 1
        sources[old] = kernel.args[held[0]], digits
    consumer.distribute(consumer.hierarchy, operands)
    for access in reversed(accesses_to(kernel.args[position], consumer)):
        access.op.results[0].replace_all_uses_with(
            _evaluate(producer, access, operands[position], sources)
        )
        erase(access.op)
    remove_dead_code(consumer)
    remove_operand(consumer, position)


def _evaluate(
    producer: ComputeOp,
    read: Access,
    operand: Operand,
    sources: dict[SSAValue, tuple[SSAValue, list[Digit]]],
) -> SSAValue:
    """The producer's kernel, for the element that the consumer reads."""
    builder, values = before(read.op), dict[SSAValue, SSAValue]()
    *work, store = statements(producer.kernel)
    for op in work:
        for access in accesses_of(op):
            buffer, digits = sources[access.buffer]
            renamed = {v: index_of(values[value_of(v)]) for v in variables(access.indices)}
            own = [index.substitute(renamed) for index in access.indices]
            at = [*(digit.of(read.indices, operand) for digit in digits), *own]
            values[op.results[0]] = build_load(builder, buffer, at)
        if op.results[0] not in values and not isinstance(op, View):
            builder.insert(op.clone(values))
    return values[store.operands[0]]
