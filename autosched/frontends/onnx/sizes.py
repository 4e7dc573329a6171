"""Binding a model's symbolic sizes, and with them the shapes of its inputs."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import onnx

from autosched.errors import InputError, suggest
from autosched.frontends.onnx.model import dtype_for, initializers_of
from autosched.frontends.onnx.size_expressions import SizeExpression
from autosched.frontends.onnx.values import StatedShape, Value
from autosched.ir.dtypes import Shape

_HYPHENATED = re.compile(r"[^\W\d]\w*(-[^\W\d]\w*)+")


class Sizes:
    """The sizes that a user has given, by name or in whole shapes, and those that follow."""

    def __init__(
        self,
        path: Path,
        graph: onnx.GraphProto,
        sizes: Mapping[str, int],
        shapes: Mapping[str, Sequence[int]],
    ) -> None:
        constant = initializers_of(graph)
        self._path = path
        self._inputs = [info for info in graph.input if info.name not in constant]
        for info in self._inputs:
            if info.type.tensor_type.elem_type not in onnx.helper.get_all_tensor_dtypes():
                raise self._error(f"the input '{info.name}' is no tensor, which is not supported")
        infos = (*graph.value_info, *graph.output, *self._inputs)
        self._stated = {info.name: _stated_shape(info) for info in infos}
        texts = [n for info in (*self._inputs, *graph.output) for n in self._texts(info.name)]
        self._expressions = {text: _expression(text, [*texts, *sizes]) for text in texts}
        self._bound: dict[str, int] = {}
        """The size of each name, and of each formula whose size is given."""
        self._given: dict[str, Shape] = {}
        self._bind(sizes, shapes)

    def inputs(self) -> list[Value]:
        """Return the inputs that have no initializer. One of size 0 is a constant."""
        texts = (text for info in self._inputs for text in self._texts(info.name))
        open_names = (n for t in texts if t not in self._bound for n in self._expressions[t].names)
        if unbound := [name for name in dict.fromkeys(open_names) if name not in self._bound]:
            example = ", ".join(f"{name}: 1" for name in unbound)
            raise self._error(
                f"no size is given for {', '.join(map(repr, unbound))}; "
                f"set it in a config, as in workload.sizes: {{{example}}}"
            )
        return [self._input(number, info) for number, info in enumerate(self._inputs)]

    def stated(self, name: str) -> StatedShape:
        """Return the shape that the model states for a value, with each size that is known."""
        shape = self._stated.get(name)
        return shape and [self._size(n) if isinstance(n, str) else n for n in shape]

    def why_not_output(self, name: str, shape: Shape) -> str | None:
        """Describe how a computed shape contradicts a formula in the shape of its output."""
        stated = self._stated.get(name) or ()
        for text, size in zip(stated, shape, strict=True) if len(stated) == len(shape) else ():
            is_formula = isinstance(text, str) and not self._expressions[text].is_name
            if is_formula and self._size(str(text)) not in (text, size):
                return f"its shape is {list(shape)}, but {self._explained(str(text))}"
        return None

    def _error(self, message: str) -> InputError:
        return InputError(f"{self._path}: {message}")

    def _texts(self, name: str) -> list[str]:
        return [size for size in self._stated[name] or () if isinstance(size, str)]

    def _size(self, text: str) -> int | str:
        """Return the text itself if its size is open."""
        found = self._expressions[text].value(self._bound) if text in self._expressions else None
        return self._bound.get(text, text) if found is None else found

    def _explained(self, text: str) -> str:
        size = self._size(text)
        known = [f"{n} = {self._bound[n]}" for n in self._names(text) if n in self._bound]
        return f"'{text}' is {size}" + (f", with {' and '.join(known)}" if known else "")

    def _names(self, text: str) -> list[str]:
        return [name for name in self._expressions[text].names if name != text]

    def _bind(self, sizes: Mapping[str, int], shapes: Mapping[str, Sequence[int]]) -> None:
        """A shape that is given also binds the names in it, for the other inputs."""
        names = list(dict.fromkeys(n for x in self._expressions.values() for n in x.names))
        for name in sizes:
            if name not in names and name not in self._expressions:
                hint = suggest(name, names) if names else "it names none"
                raise self._error(f"sizes: the model has no dimension '{name}'; {hint}")
        keys = {f"arg{n}": info.name for n, info in enumerate(self._inputs)}
        keys |= {info.name: info.name for info in self._inputs}
        self._bound.update(sizes)
        for key, shape in shapes.items():
            if key not in keys:
                raise self._error(f"shapes: there is no input '{key}'; {suggest(key, keys)}")
            if len(stated := self._stated[keys[key]] or ()) == len(shape):
                for text, size in zip(stated, shape, strict=True):
                    if isinstance(text, str):
                        self._bound.setdefault(text, size)
        while self._solve_one():
            pass
        for text, size in sizes.items():
            if text in self._expressions and (reason := self._contradiction(text, size)):
                raise self._error(f"sizes: '{text}' cannot be {size}: {reason}")
        for key, shape in shapes.items():
            self._check_shape(key, keys[key], tuple(shape))
            self._given[keys[key]] = tuple(shape)

    def _solve_one(self) -> bool:
        """Bind the one open name of a formula whose size is given. Return whether there was one."""
        for text, expression in self._expressions.items():
            unknown = [name for name in expression.names if name not in self._bound]
            if text in self._bound and len(unknown) == 1:
                found = expression.solution(unknown[0], self._bound[text], self._bound)
                if found is not None and found >= 0 and found.denominator == 1:
                    self._bound[unknown[0]] = int(found)
                    return True
        return False

    def _contradiction(self, text: str, size: int) -> str | None:
        if self._size(text) != size:
            return self._explained(text)
        unknown = [name for name in self._names(text) if name not in self._bound]
        if len(unknown) == 1 and (
            found := self._expressions[text].solution(unknown[0], size, self._bound)
        ):
            return f"for '{text}' to be {size}, {unknown[0]} would be {found}"
        return None

    def _check_shape(self, key: str, name: str, shape: Shape) -> None:
        stated = self._given.get(name, self._stated[name])
        if stated is None:
            return
        fits = len(stated) == len(shape)
        for old, size in zip(stated, shape, strict=True) if fits else ():
            is_formula = isinstance(old, str) and not self._expressions[old].is_name
            if is_formula and (reason := self._contradiction(str(old), size)):
                raise self._error(f"shapes: {key} cannot be {list(shape)}: {reason}")
        known = self._given.get(name, self.stated(name)) or ()
        if not fits or any(a not in (None, b) for a, b in zip(known, shape, strict=True)):
            raise self._error(f"shapes: {key} is {_shown(known)}, and cannot be {list(shape)}")

    def _input(self, number: int, info: onnx.ValueInfoProto) -> Value:
        known = self._given.get(info.name, self.stated(info.name))
        shape = tuple(size for size in known or () if isinstance(size, int))
        if known is None or len(shape) < len(known):
            raise self._error(
                f"the input '{info.name}' has the shape {_shown(self._stated[info.name])}; "
                f"give it in a config, as workload.shapes.arg{number}"
            )
        for text in self._texts(info.name):
            if int(self._size(text)) < 0:
                raise self._error(
                    f"the input '{info.name}' has a negative size: {self._explained(text)}"
                )
        dtype = dtype_for(info.type.tensor_type.elem_type)
        data = np.zeros(shape, dtype) if 0 in shape else None
        return Value(dtype, shape, data, info.name, is_input=True)


def _expression(text: str, others: Sequence[str]) -> SizeExpression:
    """`batch-size` is one name, unless a part of it is a size too."""
    if _HYPHENATED.fullmatch(text) and not set(text.split("-")).intersection(others):
        return SizeExpression.name(text)
    return SizeExpression.parse(text)


def _stated_shape(info: onnx.ValueInfoProto) -> StatedShape:
    type = info.type.tensor_type
    if not type.HasField("shape"):
        return None
    return [
        dim.dim_value
        if dim.HasField("dim_value") and dim.dim_value >= 0
        else str(dim.dim_param).strip("?") or None
        for dim in type.shape.dim
    ]


def _shown(shape: StatedShape) -> str:
    return "[…]" if shape is None else f"[{', '.join('?' if n is None else str(n) for n in shape)}]"
