"""What is read of a contrib op. The onnx package has no schemas to check these nodes against."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from autosched.frontends.onnx.values import Node, Value, element_for


@dataclass(frozen=True)
class ContribOp:
    translation: Callable[[Node], Value | Sequence[Value | None]]
    """Its results have None for an output that it cannot compute."""
    inputs: int | None
    """How many inputs the translation reads, or None for any number."""
    attributes: Sequence[str] = ()
    fixed: Mapping[str, Any] = field(default_factory=dict[str, Any])
    """The attributes of which only this value is supported."""
    further: Sequence[str] = ()
    """The names of the inputs after those that are read."""
    reads_nibbles: bool = False
    """Whether it takes constants of int4, which no other operand may be."""

    def __call__(self, node: Node) -> list[Value | None]:
        """Translate a node. Raises ValueError for any part of it that would be passed over."""
        self._check(node)
        found = self.translation(node)
        results: list[Value | None] = [found] if isinstance(found, Value) else list(found)
        for number, name in enumerate(node.outputs):
            if name and (number >= len(results) or results[number] is None):
                raise ValueError(f"its output {number}, '{name}', is not supported")
        return results

    def _check(self, node: Node) -> None:
        for name, value in node.attributes.items():
            if name in self.fixed and value != self.fixed[name]:
                raise ValueError(f"the attribute '{name}' is supported only as {self.fixed[name]}")
            if name not in (*self.attributes, *self.fixed):
                raise ValueError(f"the attribute '{name}' is not supported")
        for number, value in enumerate(() if self.inputs is None else node.inputs[self.inputs :]):
            if value is not None:
                name = self.further[number] if number < len(self.further) else f"'{value.name}'"
                raise ValueError(f"its input {name} is not supported")
        for value in node.operands:
            if not (self.reads_nibbles and value.data is not None):
                element_for(value.dtype)
