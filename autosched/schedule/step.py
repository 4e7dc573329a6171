"""What all steps have in common."""

import re
from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from xdsl.ir import SSAValue

from autosched.domains.classes import class_name, fresh_name, names_in
from autosched.errors import ScheduleError, suggest
from autosched.ir.analysis.expr import Var
from autosched.ir.analysis.loops import Loop, ancestors, loop_name, loops_in
from autosched.ir.dialect.compute import ComputeOp, Operand, computes_beside, pin_names
from autosched.ir.dialect.host import is_on_host
from autosched.ir.dialect.kernel import shared_outputs
from autosched.ir.dialect.transform import STEP_OPS, StepOp

Reference = int | str
"""A dimension or a loop, by its position or by its name."""


@dataclass(frozen=True)
class Step(ABC):
    """One rewrite with its arguments. The fields are the properties of its transform op."""

    op: ClassVar[type[StepOp]]
    keeps_locks: ClassVar[bool] = False
    """Whether it takes a compute whose leaves share an output."""
    compute_fields: ClassVar[tuple[str, ...]] = ()
    """The arguments that name other computes."""
    keyword_fields: ClassVar[tuple[str, ...]] = ()
    """Those that hold one of a few fixed words. Any other text in an argument names a class."""

    def __init_subclass__(cls) -> None:
        """The op of `PeelRight` is `transform.cnm.peel_right`."""
        cls.op = STEP_OPS[re.sub(r"\B([A-Z])", r"_\1", cls.__name__).lower()]

    @property
    def others(self) -> tuple[str, ...]:
        """The computes that it names, beside the one that it rewrites. It may erase them."""
        named = (getattr(self, field) for field in self.compute_fields)
        return tuple(name for x in named for name in ((x,) if isinstance(x, str) else x))

    def premises(self, arrays: Sequence[SSAValue]) -> Hashable:
        """What it relies on of the values in its computes' arrays.

        Its result is copied to an equal layer only if that has equal premises.
        """
        return None

    @abstractmethod
    def rewrite(self, compute: ComputeOp) -> None:
        """Change the compute, and the function around it, or raise ScheduleError."""


def refuse(reason: str | None) -> None:
    if reason is not None:
        raise ScheduleError(reason)


def dim_at(compute: ComputeOp, reference: Reference) -> Var:
    dims, names = compute.dims, compute.dim_names
    if not dims:
        raise ScheduleError("the workgroup has no dimension left")
    if isinstance(reference, str):
        if reference not in names:
            raise unknown_name(compute, reference, "a loop of the kernel, and no dimension")
        return dims[names.index(reference)]
    if not 0 <= reference < len(dims):
        raise ScheduleError(f"there is no dimension {reference}: the workgroup has {len(dims)}")
    return dims[reference]


def operand_at(compute: ComputeOp, number: int) -> Operand:
    """Return an operand by its position, which counts the inputs and then the outputs."""
    operands = compute.distribution
    if not 0 <= number < len(operands):
        raise ScheduleError(f"there is no operand {number}: there are {len(operands)}")
    return operands[number]


def loop_at(compute: ComputeOp, reference: Reference) -> Loop:
    """Loops are numbered from 0, in the order in which they are printed."""
    loops = loops_in(compute)
    if isinstance(reference, str):
        for loop in loops:
            if loop_name(loop) == reference:
                return loop
        raise unknown_name(compute, reference, "a dimension of the workgroup, and no loop")
    if not 0 <= reference < len(loops):
        raise ScheduleError(f"there is no loop {reference}: the kernel has {len(loops)}")
    return loops[reference]


def unknown_name(compute: ComputeOp, name: str, otherwise: str) -> ScheduleError:
    """`otherwise` says what the name stands for if the compute has it after all."""
    known = list(names_in(compute).values())
    if name in known:
        return ScheduleError(f"'{name}' is {otherwise}")
    return ScheduleError(f"there is no class '{name}'; {suggest(name, known)}")


def outer_name(compute: ComputeOp, whole: Var, suffix: str, given: str | None = None) -> str:
    """Name the outer part that a step cuts from a class. The inner part keeps the class's name."""
    names = names_in(compute)
    if given is None:
        return fresh_name(f"{names[whole]}.{suffix}", names.values())
    if not given or class_name(given) in names.values():
        raise ScheduleError(f"the new part needs a name of its own, not '{given}'")
    return given


def other_compute(compute: ComputeOp, name: str) -> ComputeOp:
    """Return the compute that a step may remove. The others keep their names all the same."""
    computes = computes_beside(compute)
    if computes.get(name, compute) is compute:
        others = [key for key, other in computes.items() if other is not compute]
        hint = suggest(name, others) if others else "the program has only the selected one"
        if name in computes:
            hint = "it is the selected one, so select its consumer or its sibling"
        raise ScheduleError(f"there is no other compute '{name}'; {hint}")
    if is_on_host(computes[name]):
        raise ScheduleError(f"'{name}' stays on the host, and takes no further step")
    if shared_outputs(computes[name]):
        raise ScheduleError(f"the leaves of '{name}' share an output, so it stays by itself")
    pin_names(list(ancestors(compute))[-1])
    return computes[name]


def quotient(extent: int, divisor: int) -> int:
    if divisor < 1:
        raise ScheduleError(f"a factor or size must be at least 1, not {divisor}")
    if extent % divisor:
        raise ScheduleError(f"{divisor} does not divide {extent}; pad first")
    return extent // divisor
