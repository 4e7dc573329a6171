from dataclasses import dataclass

from autosched.ir.analysis.loops import name_loop, tile_loop, trips, var_of
from autosched.ir.dialect.compute import ComputeOp
from autosched.schedule.step import Reference, Step, loop_at, outer_name, quotient


@dataclass(frozen=True)
class Tile(Step):
    """Split a loop of the kernel into one over tiles, and one of `size` inside a tile.

    for %k = 0 to 64 { %a[%k] }   ==>   for %kt = 0 to 4 { for %k = 0 to 16 { %a[%kt * 16 + %k] } }
    """

    loop: Reference
    size: int
    outer: str | None = None
    """The name of the loop over the tiles. By default that of `k` is `k.tile`."""

    keeps_locks = True

    def rewrite(self, compute: ComputeOp) -> None:
        loop = loop_at(compute, self.loop)
        quotient(trips(loop), self.size)
        name = outer_name(compute, var_of(loop), "tile", self.outer)
        outer, _ = tile_loop(loop, self.size)
        name_loop(outer, name)
