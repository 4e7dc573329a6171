"""The C expression of each `arith` and `math` op. It gives what `ir/scalars.py` gives."""

from collections.abc import Sequence

from xdsl.dialects import arith
from xdsl.ir import Operation

from autosched.machines.upmem.export.element_types import F32, I8, CType, c_type
from autosched.machines.upmem.export.text import grouped

_OPERATORS = {"addf": "+", "subf": "-", "mulf": "*", "divf": "/"}
_BITWISE = {"andi": "&", "ori": "|", "xori": "^"}
_ORDERINGS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_OPPOSITES = {"lt": "ge", "le": "gt", "gt": "le", "ge": "lt"}
_FUNCTIONS = {
    "addi": "add",
    "subi": "sub",
    "muli": "mul",
    "divsi": "div",
    "divui": "udiv",
    "floordivsi": "floordiv",
    "ceildivsi": "ceildiv",
    "ceildivui": "uceildiv",
    "remsi": "rem",
    "remui": "urem",
    "minsi": "min",
    "maxsi": "max",
    "minui": "umin",
    "maxui": "umax",
    "shli": "shl",
    "shrsi": "shr",
    "shrui": "ushr",
    "absi": "abs",
    "ipowi": "ipow",
    "remf": "fmod",
    "maximumf": "maximum",
    "minimumf": "minimum",
    "maxnumf": "maxnum",
    "minnumf": "minnum",
    "absf": "fabs",
    "powf": "pow",
    "roundeven": "rint",
}
"""The library's name for an op, where it is not the op's own."""
_NOT_IN_LIBM = {"maximum", "minimum", "maxnum", "minnum", "rsqrt"}
_SIGNED_CASTS = {"extsi", "trunci", "index_cast", "sitofp", "fptosi", "extf", "truncf"}
_UNSIGNED_CASTS = {"extui", "uitofp", "index_castui", "fptoui"}


def expression_of(op: Operation, operands: Sequence[str], has_libm: bool) -> str:
    """Return the op's result in C, given its operands. The host has `math.h`, and a DPU has not."""
    name = op.name.partition(".")[2]
    types, result = [c_type(type) for type in op.operand_types], c_type(op.results[0].type)
    if name == "select":
        return "{} ? {} : {}".format(*map(grouped, operands))
    if name == "bitcast":
        return _bitcast(operands[0], types[0], result)
    operands = [
        f"{type.suffix}_to_f32({operand})" if type.kind == "half" else operand
        for operand, type in zip(operands, types, strict=True)
    ]
    types = [F32 if type.kind == "half" else type for type in types]
    if isinstance(op, arith.CmpiOp):
        predicate = arith.CMPI_COMPARISON_OPERATIONS[op.predicate.value.data]
        return _compare_integers(predicate, operands, types[0])
    if isinstance(op, arith.CmpfOp):
        predicate = arith.CMPF_COMPARISON_OPERATIONS[op.predicate.value.data]
        return _compare_floats(predicate, operands, types[0])
    if name in _SIGNED_CASTS or name in _UNSIGNED_CASTS:
        return _cast(operands[0], types[0], result, name in _UNSIGNED_CASTS)
    if result.kind in ("bit", "integer"):
        return _on_integers(name, operands, result)
    if name == "fma" and result.kind == "half":
        return f"f32_to_{result.suffix}(fused_f32({', '.join(operands)}, 1))"
    value = _on_floats(name, operands, types, has_libm)
    return f"f32_to_{result.suffix}({value})" if result.kind == "half" else value


def _on_integers(name: str, operands: Sequence[str], type: CType) -> str:
    if name in _BITWISE:
        return f" {_BITWISE[name]} ".join(map(grouped, operands))
    if type.kind == "integer":
        return f"{_FUNCTIONS.get(name, name)}_{type.suffix}({', '.join(operands)})"
    if name in ("ctlz", "cttz"):
        return f"{grouped(operands[0])} ^ 1"
    if name == "ctpop":
        return operands[0]
    return f"{_on_integers(name, [_signed(bit, type) for bit in operands], I8)} & 1"


def _on_floats(name: str, operands: Sequence[str], types: Sequence[CType], has_libm: bool) -> str:
    type = types[0]
    if name in _OPERATORS:
        return f" {_OPERATORS[name]} ".join(map(grouped, operands))
    if name == "negf":
        return f"-{grouped(operands[0])}"
    if name == "fpowi":
        return f"({type.name})whole_power({operands[0]}, {_signed(operands[1], types[1])})"
    function = _FUNCTIONS.get(name, name)
    if has_libm and function not in _NOT_IN_LIBM:
        return f"{function}{'f' if type == F32 else ''}({', '.join(operands)})"
    return f"{function}_{type.suffix}({', '.join(operands)})"


def _signed(operand: str, type: CType) -> str:
    """A bit that is set reads as -1."""
    return f"-{grouped(operand)}" if type.kind == "bit" else operand


def _unsigned(operand: str, type: CType) -> str:
    return operand if type.kind == "bit" else f"(uint{8 * type.size}_t){grouped(operand)}"


def _compare_integers(predicate: str, operands: Sequence[str], type: CType) -> str:
    """These are calls, since a compiler warns of an operator whose result it can foresee."""
    if type.kind == "bit":
        operands, type = [_signed(bit, type) for bit in operands], I8
    function = {"eq": "is_equal", "ne": "is_equal"}.get(predicate)
    function = function or ("is_below" if predicate[0] == "u" else "is_less")
    left, right = operands[::-1] if predicate[-2:] in ("gt", "le") else operands
    negation = "!" if predicate[-2:] in ("ne", "le", "ge") else ""
    return f"{negation}{function}_{type.suffix}({left}, {right})"


def _compare_floats(predicate: str, operands: Sequence[str], type: CType) -> str:
    """C's comparisons are false on a NaN, but for `!=`."""
    if predicate in ("true", "false"):
        return str(int(predicate == "true"))
    if predicate in ("ord", "uno", "one", "ueq"):
        test = "is_unordered" if predicate in ("ord", "uno") else "is_less_or_greater"
        negation = "!" if predicate in ("ord", "ueq") else ""
        return f"{negation}{test}_{type.suffix}({', '.join(operands)})"
    left, right = map(grouped, operands)
    if predicate[0] == "o" or predicate == "une":
        return f"{left} {_ORDERINGS[predicate[1:]]} {right}"
    return f"!({left} {_ORDERINGS[_OPPOSITES[predicate[1:]]]} {right})"


def _cast(operand: str, old: CType, new: CType, is_unsigned: bool) -> str:
    if old.kind != "float":
        operand = (_unsigned if is_unsigned else _signed)(operand, old)
    elif new.kind in ("bit", "integer"):
        fits_i32 = new.kind == "integer" and new.size < (4 if is_unsigned else 8)
        through = "i32" if fits_i32 else "u64" if is_unsigned else "i64"
        operand = f"{old.suffix}_to_{through}({operand})"
    if new.kind == "bit":
        return f"(uint8_t)({grouped(operand)} & 1)"
    if new.kind == "half":
        single = f"round_to_odd({operand})" if old.name == "double" else operand
        return f"f32_to_{new.suffix}({single})"
    return f"({new.name}){grouped(operand)}"


def _bitcast(operand: str, old: CType, new: CType) -> str:
    if old == new:
        return operand
    if old.kind == "float":
        return f"({new.name})bits_of_{old.suffix}({operand})"
    if new.kind == "float":
        return f"from_bits_{new.suffix}({_unsigned(operand, old)})"
    return f"({new.name}){grouped(operand)}"
