"""The values that flow between nodes, and a node as its translation sees it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from xdsl.dialects.builtin import TensorType
from xdsl.ir import Attribute

from autosched.frontends.builder.program import build_filled, current
from autosched.frontends.builder.tensors import Tensor, tensor_value
from autosched.ir.dialect.nodes import name_hint
from autosched.ir.dtypes import ELEMENT_TYPES, INDEX, Array, Shape, shape_of, signless

DType = np.dtype[Any]
StatedShape = Sequence[int | str | None] | None
"""A shape as a model states it: a size may be symbolic or unknown, and so may the rank."""
BOOL, INT32, INT64, FLOAT = map(np.dtype, (np.bool_, np.int32, np.int64, np.float32))
INT8, UINT8, DOUBLE = map(np.dtype, (np.int8, np.uint8, np.float64))
ELEMENT_OF_DTYPE: dict[DType, Attribute] = {
    row.dtype: row.type for row in ELEMENT_TYPES if row.type != INDEX
}
ELEMENT_OF_DTYPE |= {
    np.dtype(f"u{d.itemsize}"): type for d, type in ELEMENT_OF_DTYPE.items() if d.kind == "i"
}
"""Unsigned integers are signless in the IR: the ops that read them know their sign."""


def element_for(dtype: DType) -> Attribute:
    if dtype not in ELEMENT_OF_DTYPE:
        raise ValueError(f"the dtype {'string' if dtype.kind in 'OUS' else dtype} is not supported")
    return ELEMENT_OF_DTYPE[dtype]


def number_for(number: Any, dtype: DType) -> Any:
    """As the IR spells it."""
    return signless(np.asarray(number).astype(dtype)).item()


@dataclass(frozen=True)
class Encoding:
    """How each element of a value follows from narrow integers, such as quantized weights."""

    parts: tuple[Value, ...]
    """The integers, and then their parameters. Each is one number, or has the value's rank. An
    axis that is shorter than the value's has an element for each of as many equal blocks."""
    term: Callable[..., Any]
    """An element of the value, given one of each part."""
    fold: Callable[[], Array] | None = None
    """Computes all elements of a constant."""
    is_quantized: bool = False
    """Whether the parameters are a scale and a zero point, as those of `DequantizeLinear`."""


@dataclass(eq=False)
class Value:
    """A tensor that the program computes, or one whose `data` is known as the model is read."""

    dtype: DType
    shape: Shape
    data: Array | None = None
    name: str = "constant"
    built: Tensor | None = None
    encoding: Encoding | None = None
    source: Node | None = None
    """The node that computes it."""
    is_input: bool = False
    promise: tuple[int, int] | None = None
    """The least and the greatest integer that its consumers allow. Only an input's is checked."""
    records: dict[int, Value] = field(default_factory=dict, init=False)
    """Its blocks once they are rounded to 8 bits, by their size."""

    @staticmethod
    def constant(data: Any, name: str = "constant") -> Value:
        data = np.asarray(data)
        return Value(data.dtype, data.shape, data, name)

    @staticmethod
    def of(tensor: Tensor, dtype: DType) -> Value:
        return Value(dtype, shape_of(tensor_value(tensor).type), built=tensor)

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def is_encoded(self) -> bool:
        """Whether it exists only as its encoding, which its consumers compute for themselves."""
        return self.encoding is not None and self.data is None and self.built is None

    def elements(self) -> Array:
        """Return the data of a constant. An encoded one is computed, and stays so."""
        if self.data is None and self.encoding and self.encoding.fold:
            self.data, self.encoding = self.encoding.fold(), None
        assert self.data is not None
        return self.data

    @property
    def type(self) -> TensorType:
        if 0 in self.shape:
            raise ValueError(f"a size of 0, as in {list(self.shape)}, is not supported")
        return TensorType(element_for(self.dtype), self.shape)

    @property
    def number(self) -> Any:
        """The one number of a scalar constant, or of one that is broadcast; else None."""
        if self.data is None or not self.data.size:
            return None
        varies = any(n > 1 and step for n, step in zip(self.shape, self.data.strides, strict=True))
        return None if varies else self.data.flat[0]

    @property
    def tensor(self) -> Tensor:
        """A constant becomes an argument when it is first needed."""
        if self.is_encoded:
            self.elements()
        if self.built is None and self.number is not None:
            self.built = Tensor(build_filled(self.type, number_for(self.number, self.dtype)))
        if self.built is None:
            program, type, name = current(), self.type, self.name
            assert self.data is not None
            while name in program.constants:
                name += "'"
            program.constants[name] = signless(np.ascontiguousarray(self.data))
            self.built = Tensor(program.add_argument(type, ())).named(name_hint(self.name))
        return self.built


@dataclass(frozen=True)
class Node:
    op: str
    opset: int
    inputs: Sequence[Value | None]
    attributes: Mapping[str, Any]
    outputs: Sequence[str]
    stated: Sequence[StatedShape] = ()
    """The shapes that the model states for the outputs."""

    def __getitem__(self, position: int) -> Value:
        if (value := self.optional(position)) is None:
            raise ValueError(f"its input {position} is missing")
        return value

    @property
    def operands(self) -> list[Value]:
        return [value for value in self.inputs if value is not None]

    def optional(self, position: int) -> Value | None:
        return self.inputs[position] if position < len(self.inputs) else None

    def get(self, name: str, default: Any = None) -> Any:
        return self.attributes.get(name, default)

    def choice(self, name: str, *known: str) -> str:
        """An attribute that is one of some words, by default the first."""
        if (word := self.get(name) or known[0]) not in known:
            raise ValueError(f"the {name} '{word}' is not supported")
        return word

    def static(self, position: int, name: str = "", default: Any = None) -> Any:
        """The numbers of an input that decides a shape. Older opsets had it as an attribute."""
        if (value := self.optional(position)) is None:
            return self.get(name, default)
        if value.data is None and not value.is_encoded:
            raise ValueError(f"its input '{value.name}' must be a constant")
        return value.elements().reshape(-1).tolist()

    def wants(self, position: int) -> bool:
        return any(self.outputs[position : position + 1])


Translation = Callable[[Node], Value | Sequence[Value]]


def listed(results: Value | Sequence[Value]) -> list[Value]:
    return [results] if isinstance(results, Value) else list(results)
