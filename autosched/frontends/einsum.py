"""An einsum, as numpy spells it, as a function of one `linalg.generic` on tensors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from string import ascii_letters
from typing import Any

import numpy as np
from xdsl.builder import Builder
from xdsl.dialects import arith, builtin, func, tensor
from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, StringAttr, TensorType
from xdsl.dialects.linalg.ops import FillOp
from xdsl.ir import SSAValue
from xdsl.rewriter import InsertPoint

from autosched.ir.dialect.cnm import AXES
from autosched.ir.dtypes import Array, computed_in, dtype_of, is_float, rounded, wide_dtype
from autosched.ir.scalars import build_constant, build_conversion
from autosched.passes.generic import build_cast, build_empty_like, build_generic, projection

ELLIPSIS = "..."
MAX_INDICES = 24
MAX_OPERANDS = 16


@dataclass(frozen=True)
class Einsum:
    """An einsum with explicit output, and a letter of its own for each axis of an ellipsis."""

    inputs: tuple[str, ...]
    output: str
    sizes: Mapping[str, int]

    @staticmethod
    def parse(subscripts: str, sizes: Mapping[str, int | Sequence[int]]) -> "Einsum":
        """Raises ValueError with the cause."""
        left, arrow, output = "".join(subscripts.split()).partition("->")
        inputs = left.split(",")
        for term in (*inputs, output):
            if stray := set(term.replace(ELLIPSIS, "", 1)) - set(ascii_letters):
                raise ValueError(f"'{min(stray)}' in '{term}' is not an index letter")
        letters = [letter for letter in left if letter in ascii_letters]
        names = list(dict.fromkeys(letters)) + ([ELLIPSIS] if ELLIPSIS in left else [])
        if not arrow:
            once = sorted(letter for letter in letters if letters.count(letter) == 1)
            output = ELLIPSIS + "".join(once)
        for letter in output.replace(ELLIPSIS, ""):
            if letter not in letters:
                raise ValueError(f"the output index '{letter}' is in no operand")
            if output.count(letter) > 1:
                raise ValueError(f"the output has the index '{letter}' twice")
        if missing := [name for name in names if name not in sizes]:
            raise ValueError(f"sizes has no entry for the index '{missing[0]}'")
        if extra := [name for name in sizes if name not in names]:
            raise ValueError(f"sizes names '{extra[0]}', which is not an index of '{subscripts}'")
        extents = _extents(sizes)
        batch = "".join(letter for letter in extents if letter not in letters)
        if batch and ELLIPSIS not in output:
            raise ValueError("an operand has '...', so the output needs it too")
        if len(extents) > MAX_INDICES or len(inputs) > MAX_OPERANDS:
            raise ValueError(f"the limits are {MAX_INDICES} indices and {MAX_OPERANDS} operands")
        inputs = tuple(term.replace(ELLIPSIS, batch) for term in inputs)
        return Einsum(inputs, output.replace(ELLIPSIS, batch), extents)

    def __str__(self) -> str:
        return f"{','.join(self.inputs)}->{self.output}"

    @property
    def reduced(self) -> str:
        return "".join(dict.fromkeys(i for i in "".join(self.inputs) if i not in self.output))

    def evaluate(self, operands: Sequence[Array], dtype: np.dtype[Any]) -> Array:
        """As plain numpy computes it: with `@` where that is the whole einsum."""
        if wide_dtype(dtype) != dtype:
            return rounded(self.evaluate(operands, wide_dtype(dtype)), dtype)
        operands = [operand.astype(dtype, copy=False) for operand in operands]
        if self._is_matmul():
            return np.asarray(operands[0] @ operands[1])
        result = np.einsum(str(self), *operands, optimize=True)
        return np.array(result, order="C", copy=np.may_share_memory(result, operands[0]) or None)

    def _is_matmul(self) -> bool:
        if len(self.inputs) != 2 or len(k := self.reduced) != 1:
            return False
        a, b = self.inputs
        plain = max(len(a), len(b)) <= 2 and len(set(a + b)) == len(a + b) - 1
        return plain and a.endswith(k) and b.startswith(k) and self.output == a[:-1] + b[1:]


def _extents(sizes: Mapping[str, int | Sequence[int]]) -> dict[str, int]:
    extents: dict[str, int] = {}
    spare = [letter for letter in ascii_letters if letter not in sizes]
    for name, size in sizes.items():
        if name == ELLIPSIS:
            extents.update(zip(spare, [size] if isinstance(size, int) else size, strict=False))
        elif isinstance(size, int):
            extents[name] = size
        else:
            raise ValueError(f"the size of '{name}' must be one number")
    return extents


def build_einsum(einsum: Einsum, dtype: str, accumulate: str) -> func.FuncOp:
    """`@main`, which takes the operands and returns the result. A half is summed in f32."""
    element, returned = getattr(builtin, dtype), getattr(builtin, accumulate)
    wide = computed_in(returned)
    inputs = [TensorType(element, [einsum.sizes[i] for i in term]) for term in einsum.inputs]
    shape = [einsum.sizes[i] for i in einsum.output]
    result = TensorType(wide if einsum.reduced else returned, shape)
    names = [DictionaryAttr({AXES: ArrayAttr(map(StringAttr, term))}) for term in einsum.inputs]
    function = func.FuncOp(
        "main", (inputs, [TensorType(returned, shape)]), arg_attrs=ArrayAttr(names)
    )
    for argument in function.args:
        argument.name_hint = f"arg{argument.index}"
    builder = Builder(InsertPoint.at_end(function.body.block))
    initial: SSAValue = builder.insert(tensor.EmptyOp([], result)).tensor
    initial.name_hint = "result"
    if einsum.reduced:
        initial = builder.insert(FillOp([build_constant(builder, 0, wide)], [initial])).results[0]
    loops = einsum.output + einsum.reduced
    maps = [projection(len(loops), [*map(loops.index, t)]) for t in (*einsum.inputs, einsum.output)]
    on_floats = is_float(dtype_of(wide))
    multiply, add = (arith.MulfOp, arith.AddfOp) if on_floats else (arith.MuliOp, arith.AddiOp)

    def body(inner: Builder, values: Sequence[SSAValue]) -> SSAValue:
        value, *factors = (build_conversion(inner, value, wide) for value in values[:-1])
        for factor in factors:
            value = inner.insert(multiply(value, factor)).result
        if einsum.reduced:
            return inner.insert(add(values[-1], value)).result
        return build_conversion(inner, value, returned)

    (output,) = build_generic(builder, function.args, [initial], maps, body)
    if result.element_type != returned:
        output.name_hint = "total"
        (output,) = build_cast(builder, output, build_empty_like(builder, output, returned))
    output.name_hint = "result"
    builder.insert(func.ReturnOp(output))
    return function
