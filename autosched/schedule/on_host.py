from dataclasses import dataclass

from xdsl.dialects.builtin import UnitAttr

from autosched.ir.dialect.compute import ComputeOp
from autosched.ir.dialect.host import HOST
from autosched.ir.dialect.kernel import shared_outputs
from autosched.schedule.locking import rewrite_locked
from autosched.schedule.peel_right import PeelRight
from autosched.schedule.step import Step


@dataclass(frozen=True)
class OnHost(Step):
    """Leave a compute on the host. It is lowered to a loop nest, with no transfer and no launch.

    cnm.compute … on hierarchy<8> { … }   ==>   cnm.compute … on hierarchy<8> { … } {cnm.host}
    """

    keeps_locks = True

    def rewrite(self, compute: ComputeOp) -> None:
        while shared_outputs(compute):  # The host has no locks, so those leaves take turns.
            rewrite_locked(PeelRight(), compute)
        compute.attributes[HOST] = UnitAttr()
