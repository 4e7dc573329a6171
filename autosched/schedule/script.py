"""Steps as a `transform.sequence`, and back."""

from collections.abc import Sequence
from dataclasses import MISSING, dataclass, field, fields
from functools import lru_cache
from operator import index
from typing import Any

from xdsl.dialects import transform
from xdsl.dialects.builtin import (
    ArrayAttr,
    IntegerAttr,
    ModuleOp,
    StringAttr,
    UnitAttr,
    i64,
)
from xdsl.ir import Attribute, Block, Region, SSAValue

from autosched.errors import InputError
from autosched.ir.analysis.loops import statements
from autosched.ir.dense import i64_array
from autosched.ir.dialect.transform import HANDLE, SelectOp, SequenceOp, StepOp
from autosched.ir.text.mlir import error_at, parse_module, place_of, print_op
from autosched.schedule.pad import Pad
from autosched.schedule.step import Step

_SEQUENCE = SequenceOp(1, [], [], Region())


@dataclass(frozen=True)
class Entry:
    """A step, and the name of the compute that it rewrites. None stands for every compute."""

    compute: str | None
    step: Step
    place: str | None = field(default=None, compare=False, repr=False)

    @property
    def name(self) -> str:
        return self.step.op.name.removeprefix("transform.cnm.")

    def __str__(self) -> str:
        arguments = (f"{name}={getattr(self.step, name)}" for name in _arguments(self.step))
        call = f"{self.name}({', '.join(arguments)})"
        return call if self.compute is None else f"{self.compute}.{call}"


def _arguments(step: Step) -> list[str]:
    """The fields that are not at their default."""
    return [
        f.name for f in fields(step) if f.default is MISSING or getattr(step, f.name) != f.default
    ]


def parse(text: str, name: str = "<schedule>") -> tuple[Entry, ...]:
    entries = entries_in(parse_module(text, name))
    if entries is None:
        raise InputError(f"{name}: there is no transform.sequence in it")
    return entries


def entries_in(module: ModuleOp) -> tuple[Entry, ...] | None:
    """The steps of a module's scripts, in order. None if it has no script."""
    sequences = [op for op in module.walk() if isinstance(op, SequenceOp)]
    return tuple(e for sequence in sequences for e in _entries(sequence)) if sequences else None


def _entries(sequence: SequenceOp) -> list[Entry]:
    block, steps = sequence.body.block, {step.op: step for step in Step.__subclasses__()}
    if list(block.arg_types) != [HANDLE]:
        raise error_at(sequence, f"its block must take one {HANDLE}")
    names: dict[SSAValue, str | None] = {block.args[0]: None}
    entries: list[Entry] = []
    for op in statements(block):
        if not isinstance(op, SelectOp | StepOp):
            raise error_at(op, "only transform.cnm ops may stand in a schedule")
        if op.attributes:
            raise error_at(op, f"unknown attribute '{next(iter(op.attributes))}'")
        if isinstance(op, SelectOp):
            names[op.result] = op.compute.data
        else:
            arguments = {name: _value(attribute) for name, attribute in op.properties.items()}
            entries.append(Entry(names[op.target], steps[type(op)](**arguments), place_of(op)))
    return entries


def _value(attribute: Any) -> object:
    match attribute:
        case UnitAttr():
            return True
        case IntegerAttr():
            return attribute.value.data
        case StringAttr():
            return attribute.data
        case ArrayAttr():
            return tuple(map(_value, attribute))
        case _:
            return tuple(attribute.get_values())


@lru_cache(maxsize=4096, typed=True)
def _attribute(value: object) -> Attribute:
    if value is True:
        return UnitAttr()
    if isinstance(value, str):
        return StringAttr(value)
    if isinstance(value, tuple):
        return ArrayAttr(map(_attribute, value))
    return IntegerAttr(index(value), i64)  # pyright: ignore[reportArgumentType]


def _properties(step: Step) -> dict[str, Attribute]:
    properties = {name: _attribute(getattr(step, name)) for name in _arguments(step)}
    if isinstance(step, Pad):
        properties["sizes"] = i64_array(tuple(map(index, step.sizes)))
    return properties


def print_script(entries: Sequence[Entry]) -> str:
    block = Block(arg_types=[HANDLE])
    block.args[0].name_hint = "c"
    handles: dict[str | None, SSAValue] = {None: block.args[0]}
    for entry in entries:
        if entry.compute is not None and entry.compute not in handles:
            name = {"compute": StringAttr(entry.compute)}
            select = SelectOp.create(operands=block.args, result_types=[HANDLE], properties=name)
            if SSAValue.is_valid_name(entry.compute):
                select.result.name_hint = entry.compute
            block.add_op(select)
            handles[entry.compute] = select.result
        properties = _properties(entry.step)
        block.add_op(entry.step.op.create(operands=[handles[entry.compute]], properties=properties))
    block.add_op(transform.YieldOp.create())
    return print_op(SequenceOp.create(properties=_SEQUENCE.properties, regions=[Region(block)]))
