"""The data that is the same in each call of a program, and which ops read it."""

from collections.abc import Collection, Iterator, Sequence, Set
from typing import NamedTuple

from xdsl.dialects import bufferization, func
from xdsl.ir import BlockArgument, Operation, SSAValue

from autosched.ir.analysis.loops import Loop, ancestors
from autosched.ir.analysis.views import View
from autosched.ir.dialect.cnm import RESIDENT
from autosched.ir.dialect.constants import CONSTANT
from autosched.ir.dialect.trips import DataLoop

STATIC = "cnm.static"
"""On an argument of a piece of a program: it is a constant, though it is not resident."""
STATIC_BYTES = "cnm.static_bytes"
"""On a piece of a program: the size of the whole program's static arguments."""
OTHER_READERS = "cnm.other_readers"
"""On a piece of a program: the rest of the program reads static data too."""


class StaticData(NamedTuple):
    """A function's resident arguments and constants, and the copies that set-up makes of them."""

    origins: Set[SSAValue]
    """Those that a call reads."""
    bytes: int
    """The size of the whole program's static arguments. No schedule changes it."""
    setup: Set[Operation]
    has_other_readers: bool
    """Whether the function is a piece of a program whose rest reads static data too."""

    def is_private_to(self, scopes: Collection[Operation]) -> bool:
        """Whether a call reads none of it outside these ops. The first other reader decides.

        An op in a loop of the host has its other trips as further readers.
        """
        if any(isinstance(x, Loop | DataLoop) for scope in scopes for x in ancestors(scope)):
            return False
        readers = (op for origin in self.origins for op in uses_in_a_call(origin, self.setup))
        return not self.has_other_readers and all(
            any(scope.is_ancestor(op) for scope in scopes) for op in readers
        )


def static_arguments(function: func.FuncOp) -> Sequence[BlockArgument]:
    pairs = zip(function.args, function.arg_attrs or (), strict=False)
    return [x for x, marks in pairs if marks.data.keys() & {RESIDENT, CONSTANT, STATIC}]


def uses_in_a_call(value: SSAValue, setup: Set[Operation]) -> Iterator[Operation]:
    """Yield the ops outside set-up that use an array, a view of it or a cast of it."""
    for user in (use.operation for use in value.uses):
        if isinstance(user, View | bufferization.ToBufferOp | bufferization.ToTensorOp):
            yield from uses_in_a_call(user.results[0], setup)
        elif user not in setup:
            yield user
