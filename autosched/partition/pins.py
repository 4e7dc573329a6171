"""The computes that a space's `pin` speaks of."""

from xdsl.dialects import func

from autosched.ir.dialect.compute import computes_in
from autosched.ir.dialect.nodes import nodes_of
from autosched.space.settings import Space


def names_to_pin(function: func.FuncOp) -> dict[str, list[str]]:
    """Return what each compute can be called: its name, its model's nodes, and their op types."""
    return {
        name: [name, *(x.name for x in nodes_of(op)), *(x.op_type for x in nodes_of(op))]
        for name, op in computes_in(function).items()
    }


def with_computes_pinned(space: Space, function: func.FuncOp) -> Space:
    """Return the space with its pins under the computes' own names. The most specific one holds."""
    pins = {
        name: sides[0]
        for name, words in (names_to_pin(function) if space.pin else {}).items()
        if (sides := [space.pin[word] for word in words if word in space.pin])
    }
    return space.model_copy(update={"pin": pins})
