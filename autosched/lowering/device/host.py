"""What the host's own ops cost: those between the transfers and the launches."""

from typing import NamedTuple

from xdsl.dialects import memref
from xdsl.dialects.linalg.ops import FillOp
from xdsl.ir import Operation

from autosched.ir.analysis.access import Store
from autosched.ir.dtypes import bytes_of, dtype_of


class HostWork(NamedTuple):
    ops: float = 0
    bytes: float = 0
    """What it stores."""

    def plus(self, other: "HostWork", times: float = 1) -> "HostWork":
        return HostWork(self.ops + times * other.ops, self.bytes + times * other.bytes)


def host_work_of(op: Operation) -> HostWork:
    """Return the work of one execution of an op, without the ops inside it."""
    if isinstance(op, Store):
        return HostWork(bytes=dtype_of(op.memref.type).itemsize)
    if isinstance(op, FillOp | memref.CopyOp):
        return HostWork(bytes=bytes_of(op.operands[-1].type))
    return HostWork(ops=op.dialect_name() in ("arith", "math") and bool(op.operands))


NO_WORK = HostWork()
