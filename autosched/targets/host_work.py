"""What the host's own ops cost: those between the transfers and the launches."""

from typing import NamedTuple

from xdsl.dialects import memref
from xdsl.dialects.linalg.ops import FillOp
from xdsl.ir import Operation

from autosched.ir.analysis.access import Load, Store
from autosched.ir.analysis.views import root_of
from autosched.ir.dialect.caches import KEEPS_PURE
from autosched.ir.dtypes import bytes_of, dtype_of
from autosched.ir.scalars import combiner_of
from autosched.targets.batched import Batched
from autosched.targets.constants import Values

_CACHE_BYTES = 8 << 20
"""Folding more partial results than this was measured to slow the host down."""


class HostWork(NamedTuple):
    ops: Batched = 0
    bytes: Batched = 0
    """What it stores."""
    misses: Batched = 0
    """How many of the values that it folds are not in its cache."""

    def plus(self, other: "HostWork", times: float = 1) -> "HostWork":
        return HostWork(*(own + times * added for own, added in zip(self, other, strict=True)))

    def seconds(self, values: Values) -> Batched:
        folding = self.ops * values["host_op_ns"] + self.misses * values["host_miss_ns"]
        return (folding + self.bytes / values["host_copy_gbps"]) * 1e-9


def missed_share(size: Batched) -> Batched:
    """Return the share of an array of so many bytes that is not in the host's cache."""
    return (1 - _CACHE_BYTES / size) * (size > _CACHE_BYTES)


def host_work_of(op: Operation) -> HostWork:
    """Return the work of one execution of an op, without the ops inside it."""
    if isinstance(op, Store):
        return HostWork(bytes=dtype_of(op.memref.type).itemsize)
    if isinstance(op, Load) and any(combiner_of(use.operation) for use in op.results[0].uses):
        return HostWork(misses=missed_share(bytes_of(root_of(op.memref).type)))
    if isinstance(op, FillOp | memref.CopyOp):
        return HostWork(bytes=bytes_of(op.operands[-1].type) * (KEEPS_PURE not in op.attributes))
    return HostWork(ops=op.dialect_name() in ("arith", "math") and bool(op.operands))


NO_WORK = HostWork()
