from dataclasses import dataclass

from autosched.domains.recomputation import dead_initializer
from autosched.ir.analysis.loops import erase
from autosched.ir.dialect.compute import ComputeOp
from autosched.schedule.step import Step


@dataclass(frozen=True)
class DropInit(Step):
    """Erase the copy or the fill, if there is one, that a pointwise compute overwrites unread.

    memref.copy %x, %y;  ins(%x) outs(%y) { … }   ==>   ins(%x) outs(%y) { … }
    """

    def rewrite(self, compute: ComputeOp) -> None:
        if initializer := dead_initializer(compute):
            erase(initializer)
