"""xDSL's own dialects, completed so that its tools read what autosched prints.

Only ops and spellings that xDSL refuses are added. Text that it read before means the same.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from xdsl.ir import Dialect, Operation
from xdsl.universe import Universe

from autosched.ir.upstream import syntax


def complete_dialects(universe: Universe) -> None:
    """Change the universe in place, since a plugin may not define a dialect that xDSL has."""
    for name in {op.dialect_name() for op in syntax.OPERATIONS}:
        universe.all_dialects[name] = partial(_completed, universe.all_dialects[name])


def _completed(load: Callable[[], Dialect]) -> Dialect:
    dialect = load()
    operations = {op.name: op for op in dialect.operations}
    for ours in (op for op in syntax.OPERATIONS if op.dialect_name() == dialect.name):
        if (theirs := operations.get(ours.name)) is None:
            operations[ours.name] = ours
        elif not _has_syntax(theirs):
            operations[ours.name] = type(theirs.__name__, (theirs,), {"parse": ours.parse})
    return Dialect(dialect.name, [*operations.values()], [*dialect.attributes])


def _has_syntax(kind: Any) -> bool:
    return any("parse" in vars(base) for base in kind.__mro__ if base is not Operation)
