"""What an op on `f16` or `bf16` pays on a target that has instructions for that type.

The op's meaning stays the same: `f32` has over twice a half's digits, so an add, a multiply or a
division that is computed in `f32` and rounded gives what the half's own instruction gives.
"""

from collections.abc import Iterator, Mapping

from xdsl.dialects import arith
from xdsl.dialects.builtin import f32
from xdsl.ir import Attribute, Operation, SSAValue

from autosched.ir.dtypes import is_half
from autosched.machines.upmem.layout.instructions import half_conversions
from autosched.targets.statements import NativeForm

_ARITHMETIC = ("f32_add_cycles", "f32_multiply_cycles", "f32_divide_cycles")


def native_forms(op: Operation, costs: Mapping[str, float]) -> Iterator[NativeForm]:
    """Yield the forms of an op that pays `costs` in software, with the most native one first."""
    if half := _factors_of(op):
        yield NativeForm({product := f"{half}_multiply_cycles"}, {product: 1})
    if not (conversions := half_conversions(op)):
        return
    types = {value.type for value in (*op.operands, *op.results)}
    half = next(filter(is_half, types))
    if isinstance(op, arith.ExtFOp) and all(_factors_of(use.operation) for use in op.result.uses):
        yield NativeForm({f"{half}_multiply_cycles"}, {})  # The multiplier reads the half itself.
    rest = {name: n for name, count in costs.items() if (n := count - conversions.get(name, 0))}
    own = {name: name.replace("f32", str(half)) for name in _ARITHMETIC if name in rest}
    if own and f32 not in types:
        yield NativeForm({*own.values()}, {own.get(name, name): n for name, n in rest.items()})
    conversion = f"{half}_conversion_cycles"
    yield NativeForm({conversion}, rest | {conversion: conversions["half_conversion_cycles"]})


def _factors_of(op: Operation) -> Attribute | None:
    """Return the half type, if an op is the `f32` product of two values of it, as in a sum."""
    if not isinstance(op, arith.MulfOp) or op.result.type != f32:
        return None
    left, right = map(_extended_from, op.operands)
    return left if left == right else None


def _extended_from(value: SSAValue) -> Attribute | None:
    return value.owner.input.type if isinstance(value.owner, arith.ExtFOp) else None
