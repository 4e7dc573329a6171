from dataclasses import dataclass

from xdsl.dialects.builtin import UnitAttr

from autosched.domains.inner_loops import wide_products
from autosched.errors import ScheduleError
from autosched.ir.dialect.cnm import BYTEWISE
from autosched.ir.dialect.compute import ComputeOp
from autosched.schedule.step import Step


@dataclass(frozen=True)
class MultiplyBytewise(Step):
    """Have the device compute each summed product of two loaded `i32` values from their bytes.

    Ten products of 8 bits give the low 32 bits exactly, and take the same time for any values.

    %p = arith.muli %a, %b : i32   ==>   %p = arith.muli %a, %b {cnm.bytewise} : i32
    """

    keeps_locks = True

    def rewrite(self, compute: ComputeOp) -> None:
        if not (products := wide_products(compute)):
            raise ScheduleError("the kernel sums no product of two loaded i32 values")
        for product in products:
            product.attributes[BYTEWISE] = UnitAttr()
