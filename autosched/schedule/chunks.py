"""What `split_scan` and `split_compaction` share: cutting a loop into chunks and a remainder."""

from xdsl.builder import Builder

from autosched.errors import ScheduleError
from autosched.ir.analysis.loops import (
    Loop,
    after,
    before,
    rebuild_loop,
    skip_iterations,
    statements,
    trips,
)
from autosched.ir.dialect.compute import ComputeOp
from autosched.schedule.host_parts import HostLeaf, expose_registers, keep_only, run_stores


def isolate_chunks(compute: ComputeOp, loop: Loop, size: int) -> tuple[Loop, Builder]:
    """Leave in the kernel only the loop's whole chunks, and give all else to the host.

    Returns the shortened loop, and a builder between the compute and the host's remainder.
    """
    if not 2 <= size <= trips(loop) // 2:
        raise ScheduleError(f"the size must be from 2 to half of {trips(loop)}, not {size}")
    expose_registers(compute)
    ops, left = statements(compute.kernel), trips(loop) % size
    run_stores(compute, ops[: ops.index(loop)], before(compute))
    later = after(compute)
    if left:
        copy = HostLeaf(compute, later).run(loop)
        assert isinstance(copy, Loop)
        skip_iterations(copy, trips(copy) - left)
    run_stores(compute, ops[ops.index(loop) + 1 :], later)
    keep_only(compute, loop)
    return rebuild_loop(loop, trips(loop) - left, parallel=False), after(compute)
