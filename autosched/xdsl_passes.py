"""Offloading, scheduling and lowering as xDSL passes, for pipelines of your own."""

from dataclasses import dataclass
from pathlib import Path

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp, TensorType
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter
from xdsl.universe import XDSL_UNIVERSE, Universe

from autosched.errors import InputError
from autosched.frontends.mlir import programs_in
from autosched.frontends.program import Request
from autosched.ir.dialect.compute import computes_in
from autosched.ir.dialect.transform import SequenceOp
from autosched.ir.text.mlir import parse_module, print_op, verify
from autosched.ir.text.parser import dialects
from autosched.ir.upstream.completion import complete_dialects
from autosched.lowering.lower import lower
from autosched.lowering.to_loops import lower_to_loops
from autosched.passes.offload import offload
from autosched.passes.signature import drop_ignored_results
from autosched.schedule.schedule import addresses, apply_schedule, read_schedule, schedule_of
from autosched.schedule.script import entries_in

__all__ = [
    "DIALECTS",
    "UNIVERSE",
    "LowerPass",
    "OffloadPass",
    "SchedulePass",
    "context",
    "parse",
    "to_text",
]

DIALECTS = {dialect.name: dialect for dialect in dialects()}
"""The dialects that autosched reads. The upstream ones have ops and syntax that xDSL lacks."""


def context() -> Context:
    """Return a new context that holds all of `DIALECTS`."""
    fresh = Context()
    for dialect in DIALECTS.values():
        fresh.load_dialect(dialect)
    return fresh


def parse(text: str, name: str = "the module") -> ModuleOp:
    """Parse MLIR as autosched does, with the forms that xDSL's own `Parser` refuses."""
    return parse_module(text, name)


def to_text(module: ModuleOp) -> str:
    """Print a module as autosched does. xDSL's printer takes [0.0, -0.0] for a splat."""
    return print_op(module)


def _functions(module: ModuleOp) -> list[func.FuncOp]:
    return [op for op in module.walk() if isinstance(op, func.FuncOp) and op.body.blocks]


def _reread(module: ModuleOp) -> ModuleOp:
    """Return a copy in our classes of the upstream ops. Another context builds xDSL's own."""
    return parse_module(print_op(module), "the module")


def _replace_functions(module: ModuleOp, functions: list[func.FuncOp]) -> None:
    for original, function in zip(_functions(module), functions, strict=True):
        if function.parent is not None:
            function.detach()
        Rewriter.replace_op(original, function)


@dataclass(frozen=True)
class OffloadPass(ModulePass):
    """Turn each function's linalg and cinm ops into `cnm.compute` ops on memrefs."""

    name = "autosched-offload"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        ours = _reread(op)
        requests = [Request(function.sym_name.data) for function in _functions(op)]
        programs = [programs_in(ours, "the module", request)[0] for request in requests]
        for program in programs:
            offload(program.function)
            drop_ignored_results(program.function)
        _replace_functions(op, [program.function for program in programs])


@dataclass(frozen=True)
class SchedulePass(ModulePass):
    """Apply a transform script to each offloaded function."""

    name = "autosched-schedule"

    script: str | None = None
    """The script's file. With none, the script inside the module is used and removed."""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if self.script is not None:
            schedule = read_schedule(Path(self.script))
        elif (entries := entries_in(op)) is not None:
            schedule = schedule_of(entries)
        else:
            raise InputError(f"{self.name}: the module holds no script; name one with script=FILE")
        functions = _functions(_reread(op))
        if not any(map(computes_in, functions)):
            raise InputError(f"{self.name}: there is no cnm.compute; run {OffloadPass.name} first")
        scheduled = [
            apply_schedule(f, schedule) if addresses(schedule, f) else f for f in functions
        ]
        _replace_functions(op, scheduled)
        if self.script is None:
            for sequence in [inner for inner in op.walk() if isinstance(inner, SequenceOp)]:
                Rewriter.erase_op(sequence)


@dataclass(frozen=True)
class LowerPass(ModulePass):
    """Lower each compute to a workgroup, buffers, scatters, a launch and gathers."""

    name = "autosched-lower"

    loops: bool = False
    """Whether to go on to plain loops in upstream dialects."""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for inner in op.walk():
            on_tensors = any(isinstance(type, TensorType) for type in inner.operand_types)
            if on_tensors and inner.dialect_name() in ("linalg", "cinm"):
                raise InputError(
                    f"{self.name}: {inner.name} is not offloaded; run {OffloadPass.name} first"
                )
        functions = _functions(_reread(op))
        for function in functions:
            lower(function)
            if self.loops:
                lower_to_loops(function)
            verify(function)
        _replace_functions(op, functions)


UNIVERSE = Universe(
    all_dialects={"cnm": lambda: DIALECTS["cnm"], "cinm": lambda: DIALECTS["cinm"]},
    all_passes={
        OffloadPass.name: lambda: OffloadPass,
        SchedulePass.name: lambda: SchedulePass,
        LowerPass.name: lambda: LowerPass,
    },
)
"""What `xdsl-opt` finds through the entry point `xdsl.universe`."""

complete_dialects(XDSL_UNIVERSE)
