from dataclasses import dataclass

from xdsl.dialects.builtin import UnitAttr

from autosched.ir.dialect.compute import ComputeOp
from autosched.ir.dialect.host import HOST
from autosched.schedule.step import Step


@dataclass(frozen=True)
class OnHost(Step):
    """Leave a compute on the host. It is lowered to a loop nest, with no transfer and no launch.

    cnm.compute … on hierarchy<8> { … }   ==>   cnm.compute … on hierarchy<8> { … } {cnm.host}
    """

    def rewrite(self, compute: ComputeOp) -> None:
        compute.attributes[HOST] = UnitAttr()
