from dataclasses import dataclass

from xdsl.ir import Operation

from autosched.domains.recomputation import constant_inputs
from autosched.errors import ScheduleError
from autosched.ir.analysis.loops import before, erase
from autosched.ir.dialect.compute import ComputeOp
from autosched.ir.dialect.effects import users_of
from autosched.ir.dialect.kernel import accesses_to, remove_operand
from autosched.passes.normalize import remove_dead_code
from autosched.schedule.step import Step


@dataclass(frozen=True)
class FoldFills(Step):
    """Replace each input that is only filled with a constant by that constant.

    The fill goes once nothing reads its array.

    linalg.fill ins(%one) outs(%a);  ins(%a, %x) { … %a[] + %x[] … }
        ==>   ins(%x) { … 1 + %x[] … }
    """

    def rewrite(self, compute: ComputeOp) -> None:
        if not (fills := constant_inputs(compute)):
            raise ScheduleError("no input is an array that is only filled with a constant")
        for position, fill in reversed(fills.items()):
            number = fill.inputs[0].owner
            assert isinstance(number, Operation)
            for access in reversed(accesses_to(compute.kernel.args[position], compute)):
                constant = before(access.op).insert(number.clone())
                access.op.results[0].replace_all_uses_with(constant.results[0])
                erase(access.op)
            remove_dead_code(compute)
            remove_operand(compute, position)
        for fill in dict.fromkeys(fills.values()):
            if users_of(fill.outputs[0]) == [fill]:
                erase(fill)
