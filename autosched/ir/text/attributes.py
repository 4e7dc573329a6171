"""Refusing the attributes that autosched does not know, since any of them may change a result."""

from collections.abc import Collection, Mapping

from xdsl.dialects.builtin import UnitAttr, UnregisteredOp
from xdsl.ir import Attribute, Operation
from xdsl.irdl import IRDLOperation

from autosched.errors import suggest
from autosched.ir.upstream.named import ReadOp

HINTS = {
    *("alignment", "fastmath", "isExact", "nonNeg", "nontemporal", "no_inline", "overflowFlags"),
    *("inlining_policy", "memory_space", "arg_attrs", "res_attrs"),
}
"""What some versions of MLIR and IREE put on ops, and what changes no defined result."""

_OPEN_DIALECTS = ("cinm", "cnm", "transform")
"""Their ops gain attributes that we cannot list, so even a bare name may change a result."""
_UNHEEDED_FLAGS = {"unsignedCmp"}
"""The bare attributes that MLIR defines on the ops that we read, and that change a result."""


def attribute_names(kind: type[Operation]) -> Collection[str]:
    """Return the names of the attributes and properties that are heeded on an op."""
    if issubclass(kind, ReadOp):
        return kind.settings
    if not issubclass(kind, IRDLOperation):
        return ()
    definition = kind.get_irdl_definition()
    return [*definition.properties, *definition.attributes]


def is_marker(op: Operation, name: str, value: Attribute) -> bool:
    """Return whether this is a bare name, such as `{root_op}`, that MLIR ignores on the op."""
    if not isinstance(value, UnitAttr) or "." in name or name in (*HINTS, *_UNHEEDED_FLAGS):
        return False
    is_open = isinstance(op, UnregisteredOp) or op.name.partition(".")[0] in _OPEN_DIALECTS
    return not is_open and name not in attribute_names(type(op))


def drop_hints(op: Operation) -> None:
    """Remove the markers of other tools, and the hints for which xDSL's op has no place."""
    for name in [name for name, value in op.attributes.items() if is_marker(op, name, value)]:
        del op.attributes[name]
    if isinstance(op, IRDLOperation) and op.dialect_name() not in ("cnm", "transform"):
        for name in (op.properties.keys() - op.get_irdl_definition().properties.keys()) & HINTS:
            del op.properties[name]


def unknown_attribute(op: Operation, written: Mapping[str, Attribute]) -> str | None:
    """Return what is wrong with the op's attributes, or None.

    `written` holds those in its text, which its syntax may have dropped. A name with a dialect's
    prefix belongs to another tool, and MLIR lets any pass discard it.
    """
    if isinstance(op, UnregisteredOp):
        return None
    known, kept = attribute_names(type(op)), [*op.properties, *op.attributes]
    for name in (*kept, *(n for n, value in written.items() if not is_marker(op, n, value))):
        if "." in name or name in HINTS:
            continue
        if name not in known:
            others = sorted(set(known) - {"operandSegmentSizes"})
            hint = suggest(name, others) if others else "it takes none"
            return f"the attribute '{name}' is unknown, and may change the result; {hint}"
        if name not in kept:
            return f"the attribute '{name}' cannot stand in this place"
    return None
