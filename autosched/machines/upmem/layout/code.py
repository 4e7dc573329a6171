"""The instructions that the DPU's compiler makes of a kernel's loops of statements.

The device model reads such nests from lowered IR, and the estimate builds them from a plan, so
both count by the same rules. `docs/upmem.md` gives the rules and their source.
"""

from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from math import ceil, inf, prod
from typing import NamedTuple

import numpy as np
from xdsl.dialects.arith import MuliOp
from xdsl.ir import Operation

from autosched.machines.upmem.layout.executed import in_software
from autosched.machines.upmem.layout.halves import native_forms
from autosched.machines.upmem.layout.instructions import SIGN_OPS
from autosched.machines.upmem.layout.routines import call_depth, inline_code, linked_instructions
from autosched.targets.alignment import round_up
from autosched.targets.batched import Batched, smaller
from autosched.targets.events import Launch, Spread, split_by_leaf
from autosched.targets.statements import Body, Nest, Statement, nests_in, statements_in
from autosched.targets.target import Target

Counts = defaultdict[str, float]
"""How often each cost constant is paid, by its name."""

RUNTIME_INSTRUCTIONS = 256
"""What any binary may hold: the start-up code, the dispatch, the stack guard, the barrier, and the
routines for copies and for the arithmetic of addresses."""

CODE_MARGIN = 1.2
"""A kernel is given so many times its counted size, for what a compiler peels, unrolls and adds."""

_KERNEL_INSTRUCTIONS = 14
"""Its frame, the test of that frame, and its case in `main`."""
_LOOP_INSTRUCTIONS = 8
"""Its branch, and setting up its counter or its end."""
_UNROLLING_INSTRUCTIONS = 32
"""A kernel with any unrolled loop takes more registers, which it must save and restore."""
_CALL_INSTRUCTIONS = 3
_CALLS = frozenset(
    [
        *(f"{op}{width}_cycles" for op in ("multiply", "divide") for width in ("", "_i64")),
        *(f"f{n}_{op}_cycles" for n in (32, 64) for op in ("add", "multiply", "divide", "math")),
    ]
)
"""The cost constants of the ops that are calls."""
_WHOLE_OPS = frozenset(["divide_cycles", "divide_i64_cycles", "f32_math_cycles", "f64_math_cycles"])
"""A target that leaves one of these out pays for the instructions of each such op."""
_EXTREMA = {"arith.minsi", "arith.maxsi", "arith.minui", "arith.maxui"}
"""Each has a move that may not run."""

_KERNEL_FRAMES = 320
"""The stack for `main`, the guard and a kernel's saved registers, with a margin of about half."""
_ROUTINE_FRAME = 64


def no_counts() -> Counts:
    return defaultdict(float)


def arithmetic(
    op: Operation, costs: Mapping[str, float], loops: frozenset[Hashable] | None
) -> Statement:
    """Return the statement of an op that pays `costs`, with its code and its routines."""
    size = ceil(sum(costs.values())) + 6 * ("multiply_i16_cycles" in costs)
    if is_call(costs) and isinstance(op, MuliOp):
        multiply = "__muldi3" if "multiply_i64_cycles" in costs else "__mulsi3"
        return Statement(costs, loops, size=_CALL_INSTRUCTIONS, routines=frozenset([multiply]))
    if is_call(costs) or "half_conversion_cycles" in costs or op.name in SIGN_OPS:
        code = inline_code(op)
        software = None if _WHOLE_OPS.isdisjoint(costs) else in_software(op)
        statement = Statement(costs, loops, size=code.instructions, routines=code.callees)
        return statement._replace(software=software, native=tuple(native_forms(op, costs)))
    return Statement(costs, loops, size=max(size, 2) if op.name in _EXTREMA else size)


def paid_on(target: Target, statement: Statement) -> Mapping[str, float]:
    """Return the constants that one execution of a statement pays on a target."""
    costs, given = statement.costs, target.costs or {}
    if statement.native:
        costs = next((x.costs for x in statement.native if x.needs <= given.keys()), costs)
    if statement.software is None:
        return costs
    (whole,) = _WHOLE_OPS.intersection(costs := dict(costs))
    if whole not in given:
        times = costs.pop(whole)
        for name, amount in statement.software.items():
            costs[name] = costs.get(name, 0) + times * amount
    return costs


def is_call(costs: Mapping[str, float]) -> bool:
    return not _CALLS.isdisjoint(costs)


@dataclass
class Code:
    """What one leaf executes of a kernel, and what the kernel takes of the binary."""

    counts: Counts = field(default_factory=no_counts)
    size: float = _KERNEL_INSTRUCTIONS
    spills: int = 0
    """The most values that a loop keeps on the stack."""
    multiplied_bits: int = 0
    """The widest operands of a multiply by shift and add."""
    routines: frozenset[str] = frozenset()
    """Those that it calls itself."""

    def launch(self, times: float, spread: Spread, body: Body = ()) -> Launch:
        """Return the event of launching it. `body` is what it was compiled from."""
        counts, by_leaf = self.counts, split_by_leaf(self.counts, spread)
        if by_leaf:
            counts = {name: float(np.mean(count)) for name, count in counts.items()}
        staged = counts.get("dma_byte_cycles", 0), counts.get("dma_issue_cycles", 0)
        return Launch(times, spread, counts, *staged, self.multiplied_bits, body, self, by_leaf)


def binary_size(kernels: Collection[Code]) -> float:
    """Return the instructions of a binary with these kernels. It holds each routine once."""
    routines = frozenset[str]().union(*(kernel.routines for kernel in kernels))
    own = CODE_MARGIN * sum(kernel.size for kernel in kernels)
    return RUNTIME_INSTRUCTIONS + own + linked_instructions(routines)


def compile_body(body: Body, target: Target, operand_bits: int | None = None) -> Code:
    """`operand_bits` is the hint that bounds the steps of a multiply by shift and add."""
    counter = _InstructionCounter(target, operand_bits or 64)
    counter.count(compiled := _as_compiled(body, target.code.unrolls), [])
    counter.code.size += _UNROLLING_INSTRUCTIONS * any(x.unroll > 1 for x in nests_in(compiled))
    return counter.code


def unrolled_whole(body: Body, target: Target) -> set[Hashable]:
    """Return the keys of the loops that count as unrolled whole, though no step asks for that."""
    nests = nests_in(_as_compiled(body, target.code.unrolls))
    return {nest.key for nest in nests if nest.asked is not None}


def multiply_steps(bits: Batched, operand_bits: int | None) -> Batched:
    """Return the mean steps of a multiply: one for each bit of the smaller operand.

    Of two values that are spread evenly over `operand_bits`, the smaller has 5/3 bits fewer.
    """
    return smaller(bits, max((operand_bits or 64) - 5 / 3, 1))


def _as_compiled(body: Body, budget: int) -> list[Nest | Statement]:
    """Drop the loops of one trip, and unroll those that the compiler unrolls by itself."""
    compiled: list[Nest | Statement] = []
    for item in body:
        if not isinstance(item, Nest):
            compiled.append(item)
            continue
        inner = _as_compiled(item.body, budget)
        may_unroll = item.is_constant and not item.stays_rolled
        if item.is_constant and item.trips == 1:
            compiled += inner
        elif may_unroll and item.trips * (_straight_length(inner, item.key) + 1) < budget:
            compiled.append(item._replace(body=inner, unroll=int(item.trips), asked=item.unroll))
        else:
            compiled.append(item._replace(body=inner))
    return compiled


def _straight_length(body: Body, key: Hashable) -> float:
    """Return the ops that each iteration of a loop repeats, or infinity if it holds a loop."""
    length = 0.0
    for item in body:
        if isinstance(item, Nest):
            is_gone = _is_unrolled(item)
            length += item.trips * _straight_length(item.body, item.key) if is_gone else inf
        elif item.loops is None:
            return inf
        elif key in item.loops:  # A call is one op. The code that is inlined around it is more.
            length += ceil(item.size / _CALL_INSTRUCTIONS) if item.routines else item.size > 0
    return length


def _is_unrolled(nest: Nest) -> bool:
    return nest.is_constant and nest.unroll >= nest.trips


class _Around(NamedTuple):
    nest: Nest
    is_opaque: bool
    """Whether it holds a DMA, across which nothing is hoisted."""


class _InstructionCounter:
    def __init__(self, target: Target, operand_bits: int) -> None:
        self.code, self._target, self._operand_bits = Code(), target, operand_bits

    def count(self, body: Body, around: list[_Around]) -> None:
        for item in body:
            if isinstance(item, Statement):
                self._statement(item, around)
                continue
            statements = list(statements_in(item.body))
            inside = [*around, _Around(item, any(s.loops is None for s in statements))]
            if not _is_unrolled(item):
                self._loop(statements, inside)
            if not any(isinstance(inner, Nest) for inner in item.body):
                self._spill(statements, inside)
            self.count(item.body, inside)

    def _statement(self, statement: Statement, around: Sequence[_Around]) -> None:
        code, (runs, copies) = self.code, _runs(statement.loops, around)
        code.size += copies * statement.size
        if statement.routines:
            code.routines |= statement.routines
        for name, amount in paid_on(self._target, statement).items():
            if name == "multiply_bit_cycles":
                widest = min(int(np.max(amount)), self._operand_bits)
                code.multiplied_bits = max(code.multiplied_bits, widest)
                amount = multiply_steps(amount, self._operand_bits)
            code.counts[name] += statement.share * runs * amount

    def _loop(self, statements: Sequence[Statement], around: Sequence[_Around]) -> None:
        """Count the branch and the pointers of the last loop of `around`."""
        code, (nest, is_opaque) = self.code, around[-1]
        passes = nest.share * prod(outer.trips / outer.unroll for outer, _ in around)
        code.size += _LOOP_INSTRUCTIONS
        code.counts["loop_cycles"] += passes
        if is_opaque or _holds_loop(nest.body):
            code.counts["outer_loop_cycles"] += passes
            return
        pointers = _pointers(statements, nest.key)
        # A plain rolled loop with a constant bound also keeps a counter.
        is_plain = nest.is_constant and all(x.jam == 1 for x, _ in around)
        code.counts["pointer_cycles"] += passes * (pointers + is_plain)
        code.size += pointers

    def _spill(self, statements: Sequence[Statement], around: Sequence[_Around]) -> None:
        """A value that finds no register is stored and loaded in each step of a register tile."""
        code, nest = self.code, around[-1].nest
        if spilled := _spilled(statements, around, self._target):
            steps = nest.trips * prod(outer.trips / outer.jam for outer, _ in around[:-1])
            code.spills = max(code.spills, spilled)
            code.counts["access_cycles"] += nest.share * steps * 2 * spilled
            code.size += nest.unroll * 2 * spilled


def _runs(loops: frozenset[Hashable] | None, around: Sequence[_Around]) -> tuple[float, int]:
    """Return how often a statement runs, and how many copies of it unrolling makes.

    It is hoisted out of the innermost loops that it does not vary with. The jammed copies of an
    outer loop that it does not vary with share one execution.
    """
    runs, copies, skipped, repeated = 1.0, 1, 1.0, 1
    for nest, is_opaque in around:
        if is_opaque or loops is None or nest.key in loops:
            runs, copies = runs * skipped * nest.trips, copies * repeated * nest.unroll
            skipped = repeated = 1
        else:
            skipped *= nest.trips / nest.jam
            repeated *= nest.unroll // nest.jam
    return runs, copies


def _pointers(statements: Sequence[Statement], key: Hashable) -> int:
    """Count the arrays that a loop moves through."""
    return len({s.array for s in statements if s.array is not None and key in (s.loops or ())})


def _holds_loop(body: Body) -> bool:
    return any(isinstance(x, Nest) and (not _is_unrolled(x) or _holds_loop(x.body)) for x in body)


def _spilled(statements: Sequence[Statement], around: Sequence[_Around], target: Target) -> int:
    """Return how many accumulators and shared loads of a register tile find no register."""
    calls = any(is_call(statement.costs) for statement in statements)
    registers = (calls and target.code.saved_registers) or target.code.registers
    jammed = [nest for nest, _ in around[:-1] if nest.jam > 1]
    if not (registers and jammed):
        return 0
    key, tile = around[-1].nest.key, prod(nest.jam for nest in jammed)
    live = 1 + _pointers(statements, key)
    for statement in (s for s in statements if s.array is not None and s.loops is not None):
        loops = statement.loops or ()
        copies = prod(nest.jam for nest in jammed if nest.key in loops)
        is_accumulator = statement.writes and key not in loops
        is_shared_load = not statement.writes and key in loops and copies < tile
        live += copies * (is_accumulator or is_shared_load)
    # The inline sequences of 16-bit products overlap, and more than eight of them spill.
    halves = sum("multiply_i16_cycles" in statement.costs for statement in statements)
    products = halves * tile * around[-1].nest.unroll
    return max(live - registers, products // 8 if products > 8 else 0)


def stack_bytes(values: int, code: Code) -> int:
    """Estimate a leaf's stack from the values, pointers and counters that it holds at once.

    It takes the frames of `main` and the kernel, a slot for each value, and a frame for each
    routine in the deepest chain of calls. That is about twice what a compiler was seen to need.
    """
    routines = _ROUTINE_FRAME * call_depth(code.routines)
    return round_up(_KERNEL_FRAMES + routines + 8 * (values + code.spills), 64)
