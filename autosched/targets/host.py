"""The roofline model of a compute that stays on the host: its work, and the time for that."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from math import inf, prod
from typing import NamedTuple

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import i64
from xdsl.ir import Operation, SSAValue

from autosched.ir.analysis.access import Access, Load, accesses_in, accesses_of
from autosched.ir.analysis.expr import Expr, Var
from autosched.ir.analysis.loops import Loop, defined_in, value_of, var_of
from autosched.ir.analysis.memo import read_only
from autosched.ir.analysis.outline import outline_of
from autosched.ir.analysis.views import Layout
from autosched.ir.dialect.accumulation import accumulation_of
from autosched.ir.dialect.compute import ComputeOp
from autosched.ir.dialect.effects import origin_of
from autosched.ir.dialect.executions import LoopContext, placed
from autosched.ir.dialect.host import HOST, overwritten_inputs
from autosched.ir.dialect.names import LABELS
from autosched.ir.dialect.static_data import StaticData
from autosched.ir.dtypes import INDEX, bytes_of, computed_in, dtype_of, is_float, shape_of
from autosched.targets.constants import Values
from autosched.targets.host_work import missed_share

_FREE = (arith.ConstantOp, arith.ExtSIOp, arith.ExtUIOp, arith.TruncIOp, arith.BitcastOp)
_SLOW = ("divs", "divu", "rem", "pow")
_DIVISION_OPS = 16
"""A vector unit divides floats in about the time of eight multiply-adds."""
_SCALAR_RATE = "host_i64_gops"
"""That of 64-bit integers, and of an access whose index is data. Vectors gain little on either."""
LOOKUP_RATE = "host_lookup_gops"
I8_GEMM_RATE = "host_i8_gemm_gops"
"""That of a tuned library's 8-bit matrix product, if it is above that of plain loops."""
_GEMM_OPS_A_BYTE = 8
"""Only a compute that reuses its data so much gains from such a library."""
_LINE_BYTES, _MOST_MISSED_LINES = 64, 8
"""Once so many cache lines of a row are missed, the prefetcher brings the rest."""
_QUICK_MATH = ("abs", "ceil", "floor", "round", "trunc", "copysign")


class HostCompute(NamedTuple):
    """The work of one execution of a compute on the host. It holds for any host."""

    ops: Mapping[str, float]
    """How many operations run at the rate of each constant, such as `host_f32_gops`."""
    bytes: float
    """What it reads and writes, with each element counted once."""
    static_bytes: float
    """The part of those that is the same in each call, such as weights."""
    all_static_bytes: float
    """The static data of the whole program, which shares one cache from call to call."""

    def arithmetic_s(self, values: Values) -> float:
        rates = {rate: values[rate] for rate in self.ops}
        if self.ops.get("host_i8_gops", 0) > _GEMM_OPS_A_BYTE * self.bytes:
            rates["host_i8_gops"] = max(values["host_i8_gops"], values[I8_GEMM_RATE])
        nanoseconds = sum(count / rates[rate] for rate, count in self.ops.items())
        return nanoseconds / values["host_cores"] * 1e-9

    def memory_s(self, values: Values) -> float:
        cache = values["host_cache_mib"] * (1 << 20)
        evicted = 1 - cache / self.all_static_bytes if self.all_static_bytes > cache else 0
        cached = min(self.bytes - evicted * self.static_bytes, cache)
        rest = (self.bytes - cached) / values["host_memory_gbps"]
        return (cached / values["host_cache_gbps"] + rest) * 1e-9

    def seconds(self, values: Values) -> float:
        roofline = max(self.arithmetic_s(values), self.memory_s(values))
        return values["host_start_us"] * 1e-6 + roofline


@read_only()
def host_compute_of(op: Operation, static: StaticData) -> HostCompute:
    """Return the work of a `ComputeOp` on the host, or that of the loop which it is lowered to.

    `static` is that of the op's function.
    """
    return _in_program(_WorkCounter(op).count(static), op, static)


class HostComputes:
    """`host_compute_of` for the ops of one function, which counts equal ones once."""

    def __init__(self, static: StaticData) -> None:
        self._static, self._counted = static, dict[Hashable, HostCompute]()

    def of(self, op: Operation) -> HostCompute:
        outline = outline_of(op, (*LABELS, HOST))
        key = outline.key, *(origin_of(x) in self._static.origins for x in outline.arrays)
        if key not in self._counted:
            self._counted[key] = _WorkCounter(op).count(self._static)
        return _in_program(self._counted[key], op, self._static)


def _in_program(alone: HostCompute, op: Operation, static: StaticData) -> HostCompute:
    """What no op reads, such as the other rows of a table, takes no room in the cache."""
    if static.is_private_to([op]):
        return alone
    return alone._replace(all_static_bytes=max(alone.static_bytes, static.bytes))


class _HostMemref(NamedTuple):
    root: SSAValue
    is_copy: bool = False
    """Whether it is the copy that lowering makes of an input which the compute overwrites."""


class _WorkCounter:
    """An op counts once for each point of the loops that it varies with, as in a tuned library."""

    def __init__(self, scope: Operation) -> None:
        self._scope, self._dims = scope, tuple[Var, ...]()
        self._operands: dict[SSAValue, tuple[_HostMemref, Layout]] = {}
        if isinstance(scope, ComputeOp):
            self._dims, copied = scope.dims, overwritten_inputs(scope)
            for argument, operand in zip(scope.kernel.args, scope.distribution, strict=True):
                window = operand.window
                is_copy = not operand.is_output and window.root in copied
                self._operands[argument] = _HostMemref(window.root, is_copy), window
        elif isinstance(scope, Loop):
            self._dims = (var_of(scope),)
        self._accesses = accesses_in(scope)
        self._sums = {
            found.load for access in self._accesses if (found := accumulation_of(access.op))
        }
        self._varies: dict[SSAValue, set[Var]] = {}
        self._carried: set[SSAValue] = set()
        """The values that come from what the compute writes, such as a compaction's count."""
        self._bytes: dict[SSAValue, int] = {}
        """For each integer, the width of the widest loaded value that it is computed from."""

    def count(self, static: StaticData) -> HostCompute:
        """Return its work, as if it were the whole program."""
        arrays = [(self._place(access)[0], access.writes) for access in self._accesses]
        written = {array for array, writes in arrays if writes}
        ops, reached = defaultdict[str, float](float), dict[_HostMemref, dict[Expr, float]]()
        lookups: dict[tuple[_HostMemref, Expr], float] = {}
        start = LoopContext(times=prod(dim.extent for dim in self._dims))
        for op, place in placed(self._scope.regions[0].block, start):
            around = {*self._dims, *(var_of(x) for x in place.loops if isinstance(x, Loop))}
            varies = set[Var]().union(*(self._varies.get(x, ()) for x in op.operands))
            for access in accesses_of(op):
                array, address = self._place(access)
                moving = around & ({*address.vars} if address.bounded else {*address.vars, *varies})
                varies = around if array in written else moving
                count = _times(place, around - moving) * prod(v.extent for v in access.points)
                span = _span(address, {*around, *access.points})
                reached.setdefault(array, {})[address] = min(count, span)
                if by := self._looked_up_by(address):
                    times = _times(place, around - set[Var]().union(*(self._varies[x] for x in by)))
                    ops[_SCALAR_RATE] += times
                    if not self._carried.intersection(by):
                        lookups[array, address] = _lines(array.root, times, count)
                if array in written:
                    self._carried.update(op.results)
            if self._carried.intersection(op.operands):
                self._carried.update(op.results)
            if isinstance(op, Loop):
                self._varies[op.body.block.args[0]] = {var_of(op)}
            elif isinstance(op, scf.ForOp):
                self._varies[op.body.block.args[0]] = around
            else:
                self._varies.update(dict.fromkeys(op.results, around if op.regions else varies))
            if rate := self._rate_of(op):
                weight = _DIVISION_OPS if isinstance(op, arith.DivfOp) else 1
                ops[rate] += weight * _times(place, around - varies)
        if missed := sum(lookups.values()):
            ops[LOOKUP_RATE] = missed
        sizes = [
            (root, min(sum(counts.values()) * dtype_of(root.type).itemsize, bytes_of(root.type)))
            for (root, _), counts in reached.items()
            if shape_of(root.type) or not defined_in(root, self._scope)
        ]
        own = sum(size for root, size in sizes if origin_of(root) in static.origins)
        return HostCompute(dict(ops), sum(size for _, size in sizes), own, own)

    def _looked_up_by(self, address: Expr) -> list[SSAValue]:
        """Return the data in an address. The variable of a data-dependent loop runs in order."""
        unknown = (value_of(var) for var in address.vars if not var.bounded)
        return [x for x in unknown if x in self._varies and isinstance(x.owner, Operation)]

    def _place(self, access: Access) -> tuple[_HostMemref, Expr]:
        """Return the host's array that an access reaches, and the address in it."""
        if access.buffer not in self._operands:
            return _HostMemref(access.buffer), access.address
        array, window = self._operands[access.buffer]
        return array, window.address(access.indices)

    def _rate_of(self, op: Operation) -> str | None:
        """Integers of up to 32 bits run at the rate of the widest value that they are loaded from.

        A sum's accumulator is left out.
        """
        if isinstance(op, Load):
            result = op.results[0]
            self._bytes[result] = 0 if op in self._sums else dtype_of(result.type).itemsize
        if op.dialect_name() not in ("arith", "math"):
            return None
        types = [value.type for value in (*op.operands, *op.results)]
        floats = [x.itemsize for x in map(dtype_of, map(computed_in, types)) if is_float(x)]
        width = max((self._bytes.get(value, 4) for value in op.operands), default=0)
        self._bytes[op.results[0]] = min(4 if floats else width, dtype_of(types[-1]).itemsize)
        if not is_arithmetic(op):
            return None
        if _calls_library(op):
            return "host_math_gops"
        if floats:
            return f"host_f{8 * max(floats)}_gops"
        return _SCALAR_RATE if i64 in types else f"host_i{8 * max(width, 1)}_gops"


def is_arithmetic(op: Operation) -> bool:
    """Whether an op takes the host any time. Indices and changes of width take none."""
    types = (value.type for value in (*op.operands, *op.results))
    is_scalar = op.dialect_name() in ("arith", "math")
    return is_scalar and not isinstance(op, _FREE) and INDEX not in types


def is_slow(op: Operation) -> bool:
    """Whether an op is a division, or a function such as `exp`."""
    return isinstance(op, arith.DivfOp) or _calls_library(op)


def _calls_library(op: Operation) -> bool:
    is_function = op.dialect_name() == "math" and not any(x in op.name for x in _QUICK_MATH)
    return is_function or any(word in op.name for word in _SLOW)


def _lines(table: SSAValue, rows: float, elements: float) -> float:
    """Return the cache lines that are missed in looking up so many elements, in so many rows."""
    lines = elements * dtype_of(table.type).itemsize / _LINE_BYTES
    return min(max(lines, rows), _MOST_MISSED_LINES * rows) * missed_share(bytes_of(table.type))


def _times(place: LoopContext, invariant: set[Var]) -> float:
    return place.times / prod(var.extent for var in invariant)


def _span(address: Expr, inner: set[Var]) -> float:
    """Return how far apart the elements lie that an address reaches while `inner` run."""
    if not address.bounded:
        return inf
    moved = address.substitute({var: Expr() for var in address.vars if var not in inner})
    return moved.high - moved.low + 1
