"""Whether the leaves that share an output may update it at the same time, under locks."""

from collections.abc import Sequence

from xdsl.ir import SSAValue

from autosched.domains.dependence import common_combiner
from autosched.domains.staging import other_side, why_no_mirror
from autosched.ir.analysis.access import Access
from autosched.ir.analysis.loops import name_of
from autosched.ir.analysis.memo import read_only
from autosched.ir.dialect.kernel import (
    Kernel,
    accesses_to,
    is_staged,
    is_staging,
    shared_outputs,
    tile_level,
)


@read_only()
def why_not_locked(kernel: Kernel) -> str | None:
    """Return why the result would depend on how the leaves of a shared output interleave.

    It does not if they only accumulate into it, with one op, there or in a tile that they share.
    """
    for output, level in shared_outputs(kernel).items():
        accesses = accesses_to(output, kernel)
        updates = [access for access in accesses if not is_staging(access.op)]
        tiles = dict.fromkeys(other_side(x).buffer for x in accesses if is_staging(x.op))
        for tile in tiles:
            if not _is_common_mirror(kernel, tile, accesses, level):
                return (
                    f"several leaves would write the shared {name_of(output)}, so they must stage "
                    "it together, in a box that no data selects"
                )
            updates += [x for x in accesses_to(tile, kernel) if not is_staging(x.op)]
        if updates and common_combiner(updates) is None:
            return (
                f"several leaves would write the shared {name_of(output)}, so they may only "
                "accumulate into it, with one associative op"
            )
    return None


def _is_common_mirror(
    kernel: Kernel, tile: SSAValue, to_output: Sequence[Access], level: int
) -> bool:
    """Whether all leaves of a shared output load one box of it into a tile, and save that."""
    if not is_staged(tile) or tile_level(kernel, tile) != level:
        return False
    accesses = accesses_to(tile, kernel)
    copies = [access for access in accesses if is_staging(access.op)]
    is_fixed = all(other_side(copy).address.bounded for copy in copies)
    return is_fixed and copies[0].writes and not why_no_mirror(accesses, copies, to_output)
