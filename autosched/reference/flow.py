"""What a program does with its arguments' elements: index with them, divide by them, and so on."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from xdsl.dialects import arith, func, memref, scf
from xdsl.dialects.builtin import i8
from xdsl.dialects.linalg.ops import FillOp
from xdsl.ir import Block, Operation, SSAValue

from autosched.ir.analysis.access import Load, Store, accesses_in
from autosched.ir.analysis.expr import Expr
from autosched.ir.analysis.loops import terminator_of, value_of
from autosched.ir.dialect.accumulation import accumulation_of
from autosched.ir.dialect.compute import ComputeOp
from autosched.ir.dialect.effects import origin_of
from autosched.ir.dtypes import INDEX, dtype_of, element_of, is_float, is_shaped, shape_of
from autosched.ir.scalars import constant_of

_LONGEST_RAGGED_LOOP = 16
_DIVISIONS = ("divsi", "divui", "floordivsi", "ceildivsi", "ceildivui", "remsi", "remui", "divf")
_SHIFTS = ("shli", "shrsi", "shrui")
_ROOTS = ("sqrt", "rsqrt", "log", "log2", "log10", "powf")
_CASTS = ("extsi", "extui", "trunci", "extf", "truncf", "sitofp", "uitofp", "index_cast")
_STEEP = ("exp", "exp2", "expm1", "tanh", "erf", "sinh", "cosh", "sin", "cos", "tan")
_UNIFORM = ("constant", "addi", "subi", "muli", "xori", "extsi", "extui", "trunci", "index_cast")
"""Random integers stay random through these ops, so that any wrong term changes the result."""
_SMOOTH = ("addf", "subf", "mulf", "divf", "negf", "fma", "extf", "truncf", "sitofp")
_SMOOTH += (*_ROOTS, *_STEEP)
_EXACT = ("constant", "negf", "absf", "copysign", "select", "bitcast", "extf", "truncf")
_EXACT += ("sitofp", "uitofp", "maximumf", "minimumf", "maxnumf", "minnumf")
_EXACT += ("floor", "ceil", "trunc", "round", "roundeven", "fma")


def _word(owner: Operation | Block) -> str:
    return owner.name.partition(".")[2] if isinstance(owner, Operation) else ""


def _is_arithmetic(owner: Operation | Block) -> bool:
    return isinstance(owner, Operation) and owner.dialect_name() in ("arith", "math")


def divides(op: Operation) -> bool:
    return _word(op) in (*_DIVISIONS, "remf")


def may_round(op: Operation) -> bool:
    """Return whether two right implementations of the op's expression may differ in a last bit."""
    if not _is_arithmetic(op) or _word(op) in _EXACT:
        return False
    return is_float(dtype_of(op.results[0].type))


@dataclass(frozen=True)
class Uses:
    """The facts about a program from which its inputs are chosen."""

    limits: dict[SSAValue, int]
    """The size below which each source of an index, a loop bound or a shift must stay."""
    divisors: set[SSAValue]
    positive: set[SSAValue]
    """What reaches a root or a logarithm with its sign, as a variance does."""
    float_bytes: set[SSAValue]
    """The bytes from which the program puts floats together."""
    shrinks_indices: bool
    """An index is a quotient, as a histogram's bin is, so its sources may be far larger."""
    steep: bool
    """The program has a function that saturates or explodes on large floats."""
    branches: bool
    """It compares, clamps, masks or truncates its data, so that some values hide others."""
    rounds: bool
    """It has float arithmetic."""
    multiplies: bool
    """It reduces floats to their product, which overflows on all but values near 1."""
    thresholds: list[float]
    """The constants that it compares, clamps, masks or divides its data with."""
    constants: list[float]
    """All scalar constants that meet its data."""


def uses_of(function: func.FuncOp) -> Uses:
    ops, sources = list(function.walk()), _sources(function)

    def reached(starts: Iterable[SSAValue], passes: Callable[[str], bool]) -> set[SSAValue]:
        found, pending = set[SSAValue](), list(starts)
        while pending:
            if (value := pending.pop()) not in found:
                found.add(value)
                if not _is_arithmetic(value.owner) or passes(_word(value.owner)):
                    pending += sources[value]
        return found

    bounded = _bounded(function)
    for op in (op for op in ops if _word(op) in _SHIFTS):
        bounded[8 * dtype_of(op.operands[1].type).itemsize].append(op.operands[1])
    limits: dict[SSAValue, int] = {}
    for limit in sorted(bounded, reverse=True):
        limits |= dict.fromkeys(reached(bounded[limit], lambda w: not w.startswith("cmp")), limit)
    divisors = (op.operands[1] for op in ops if _word(op) in _DIVISIONS)
    radicands = (op.operands[0] for op in ops if _word(op) in _ROOTS)
    bitcasts = (op for op in ops if isinstance(op, arith.BitcastOp))
    encodings = (op.input for op in bitcasts if is_float(dtype_of(op.result.type)))
    joined = reached(encodings, lambda word: word in ("extui", "shli", "ori"))
    makers = {_word(value.owner) for value in limits}
    on_data = [op for op in ops if _is_arithmetic(op) and any(t != INDEX for t in op.operand_types)]
    branching = [op for op in on_data if _word(op) not in (*_UNIFORM, *_SMOOTH)]
    deciding = [op for op in branching if _word(op) != "select"]
    sums = filter(None, map(accumulation_of, ops))

    def constants_of(users: Iterable[Operation]) -> list[float]:
        found = reached((x for op in users for x in op.operands), lambda word: word in _CASTS)
        return _numbers(found)

    return Uses(
        limits,
        reached(divisors, lambda word: word in _CASTS),
        reached(radicands, lambda word: word in (*_CASTS, "addf")),
        {x for x in joined if is_shaped(x.type) and element_of(x.type) == i8},
        any(word.startswith("shr") or "div" in word for word in makers),
        steep=any(_word(op) in _STEEP for op in ops),
        branches=bool(branching),
        rounds=any(map(may_round, ops)),
        multiplies=any(found.combiner.op is arith.MulfOp for found in sums),
        thresholds=constants_of(deciding),
        constants=constants_of(on_data),
    )


def _numbers(values: Iterable[SSAValue]) -> list[float]:
    """Return the constants among the values, without the extremes that start a reduction."""
    numbers = set[float]()
    for value in values:
        array = None if is_shaped(value.type) else constant_of(value)
        if array is None or array.dtype.kind == "b":
            continue
        if is_float(array.dtype):
            if abs(float(array)) < 1e30:
                numbers.add(float(array))
        elif np.iinfo(array.dtype).min < array < np.iinfo(array.dtype).max:
            numbers.add(int(array))
    return sorted(numbers)


def _bounded(function: func.FuncOp) -> dict[int, list[SSAValue]]:
    found: dict[int, list[SSAValue]] = defaultdict(list)

    def note(buffer: SSAValue, indices: Sequence[Expr]) -> None:
        for index, extent in zip(indices, shape_of(buffer.type), strict=False):
            if unbounded := [value_of(var) for var in index.vars if not var.bounded]:
                found[extent] += unbounded

    for access in accesses_in(function):
        for place in access.to_check:
            note(*place)
    for op in function.walk():
        if isinstance(op, scf.ForOp):
            found[_LONGEST_RAGGED_LOOP] += (op.lb, op.ub)
        for operand in op.distribution if isinstance(op, ComputeOp) else ():
            note(operand.host, operand.indices)
    return found


def _sources(function: func.FuncOp) -> dict[SSAValue, list[SSAValue]]:
    """For each scalar and memref, those from which it takes its content."""
    sources: dict[SSAValue, list[SSAValue]] = defaultdict(list)

    def flows(source: SSAValue, target: SSAValue) -> None:
        source, target = (origin_of(x) if is_shaped(x.type) else x for x in (source, target))
        sources[target].append(source)

    for op in function.walk():
        if isinstance(op, Load):
            flows(op.memref, op.results[0])
        elif isinstance(op, Store | memref.CopyOp | FillOp):
            flows(op.operands[0], op.operands[1])
        elif isinstance(op, ComputeOp):
            for argument, operand in zip(op.kernel.args, op.distribution, strict=True):
                flows(operand.host, argument)
                if operand.is_output:
                    flows(argument, operand.host)
        elif isinstance(op, scf.IfOp):
            for block in (block for region in op.regions for block in region.blocks):
                for value, result in zip(terminator_of(block).operands, op.results, strict=True):
                    flows(value, result)
        else:
            for result in (result for result in op.results if not is_shaped(result.type)):
                sources[result] += op.operands
    return sources
