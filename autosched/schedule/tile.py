from dataclasses import dataclass

from autosched.ir.analysis.loops import tile_loop, trips
from autosched.ir.dialect.compute import ComputeOp
from autosched.ir.dialect.transform import TileOp
from autosched.schedule.step import Step, loop_at, quotient


@dataclass(frozen=True)
class Tile(Step):
    """Split a loop of the kernel into one over tiles, and one of `size` inside a tile.

    for %k = 0 to 64 { %a[%k] }   ==>   for %kt = 0 to 4 { for %k = 0 to 16 { %a[%kt * 16 + %k] } }
    """

    op = TileOp
    loop: int
    size: int

    def rewrite(self, compute: ComputeOp) -> None:
        loop = loop_at(compute, self.loop)
        quotient(trips(loop), self.size)
        tile_loop(loop, self.size)
