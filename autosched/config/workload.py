"""From a config's workload to the program that is tuned."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from math import prod
from pathlib import Path

import numpy as np
from xdsl.dialects import func

from autosched.backend.marking import mark_control_flow
from autosched.config.arguments import mark_stated_arguments, uses_own_names
from autosched.config.config import Config
from autosched.errors import InputError, suggest
from autosched.frontends.arrays import read_arguments, shapes_in
from autosched.frontends.constants import require_values
from autosched.frontends.einsum import Einsum, build_einsum
from autosched.frontends.load import read_programs
from autosched.frontends.program import Program, Request
from autosched.frontends.python import load_python
from autosched.frontends.sample import Sample
from autosched.frontends.torch.reader import read_torch
from autosched.frontends.torch.sources import IN_MEMORY, DecodeStep
from autosched.ir.dialect.compute import computes_in
from autosched.ir.dialect.constants import absent_constants, mark_names
from autosched.ir.dialect.ranges import mark_constant_ranges
from autosched.ir.dialect.trips import ends_by_data, mark_trips
from autosched.ir.dtypes import Array, Shape, dtype_of
from autosched.passes.offload import offload
from autosched.passes.plain_loops import Obstacle
from autosched.progress import phase
from autosched.reference.evaluate import Evaluation, evaluate
from autosched.reference.oracle import LARGE_PROGRAM, Oracle, ReferenceFunction


@dataclass(frozen=True)
class Workload:
    source: func.FuncOp
    """The program as the front end gave it."""
    function: func.FuncOp
    """The program after offloading."""
    reference: ReferenceFunction
    plain: Callable[[Sequence[Array]], object] | None
    """The same computation in plain numpy, to be timed. Only an einsum has one."""
    warnings: list[str] = field(default_factory=list[str])
    constants: Mapping[str, Array] = field(default_factory=dict[str, Array])
    """The values of the function's last arguments, in order."""
    inputs: Sequence[Array] | None = None
    """The user's own values of the other arguments."""
    obstacles: Sequence[Obstacle] = ()
    """What keeps the program's plain loops in order."""
    sample: Sample | None = None
    """A call of the model in PyTorch."""

    def oracle(self, seed: int) -> Oracle:
        """Return all its arguments, and the outputs that it must give."""
        require_values(self.function, "the workload")
        # The layers of a language model amplify rounding on a cache of random numbers.
        is_deep = len(computes_in(self.function)) > LARGE_PROGRAM
        real = self.sample.inputs if is_deep and self.sample and self.sample.has_logits else ()
        known = [*(self.inputs or real), *self.constants.values()]
        return Oracle.of(self.function, self.reference, seed, known)


def load_source(
    config: Config,
    seen: Mapping[str, Shape] | None = None,
    values: bool = True,
    export: Path | None = None,
) -> Program:
    """Load the workload through its front end. `seen` and `values` are as in a `Request`.

    `export` is a folder that holds what PyTorch has exported of it.
    """
    section = config.workload
    if section.einsum is not None:
        einsum = Einsum.parse(section.einsum, section.sizes or {})
        return Program(build_einsum(einsum, section.dtype or "", section.accumulate or ""))
    if section.python is not None:
        path, name = config.folder / (section.source_file or ""), section.function_name
        return Program(load_python(path, name, section.sizes or {}, section.dtype or ""))
    if section.torch == IN_MEMORY:
        message = "only the run's own folder holds this program; pass the object to tune again"
        raise config.document.error(message, "workload", "torch")
    if (source := config.torch_source or section.torch) is not None:
        if isinstance(source, DecodeStep) and not values:
            source = replace(source, wants_weights=False)
        return read_torch(source, export)
    if seen is None:
        seen = shapes_in(config.folder / section.inputs) if section.inputs else {}
    request = Request(
        section.function, section.sizes or {}, section.shapes or {}, seen, values=values
    )
    program = read_programs(config.folder / (section.file or ""), request)[0]
    if uses_own_names(config):  # Otherwise the program stays the one that stored runs have.
        mark_names(program.function, program.names)
    return program


def load_workload(
    config: Config, program: Program | None = None, is_offloaded: bool = False
) -> Workload:
    """`program` stands in for the config's own: it is read already, or it is a run's."""
    section, program = config.workload, program or load_source(config)
    source = program.function
    if section.einsum is not None:
        einsum = Einsum.parse(section.einsum, section.sizes or {})
        workload = _einsum_workload(config, einsum, source)
    elif is_offloaded:
        workload = Workload(source, source, partial(evaluate, source), None)
    else:
        phase("offloading the program's ops")
        function, obstacles = _offloaded(source, config, True, program.constants)
        workload = Workload(
            source, function, partial(evaluate, function), None, obstacles=obstacles
        )
    if section.inputs is not None:
        inputs = read_arguments(config.folder / section.inputs, workload.function)
        if not absent_constants(workload.function):
            mark_control_flow(workload.function, [*inputs, *program.constants.values()])
        workload = replace(workload, inputs=inputs)
    return replace(workload, constants=program.constants, sample=program.sample)


def _einsum_workload(config: Config, einsum: Einsum, source: func.FuncOp) -> Workload:
    accumulate = config.workload.accumulate or ""
    try:
        function = offloaded(source, config)
    except InputError as error:
        if not str(error).startswith("the program: "):
            raise
        raise config.document.error(str(error).splitlines()[0][13:], "workload", "sizes") from None
    result = dtype_of(source.function_type.outputs.data[0])
    length = prod(einsum.sizes[index] for index in einsum.reduced)

    def reference(inputs: Sequence[Array]) -> Evaluation:
        exact = einsum.evaluate(inputs, np.dtype(np.float64) if result.kind == "f" else result)
        with np.errstate(over="ignore"):  # The program's own result is infinite there too.
            return Evaluation({"result0": exact.astype(result, copy=False)}, length)

    warnings: list[str] = []
    if einsum.reduced and accumulate in ("i8", "i16"):
        warnings.append(
            f"{config.document.place('workload', 'dtype')}: sums in {accumulate} overflow "
            "quickly, and wrap; set workload.accumulate to i32"
        )
    return Workload(source, function, reference, lambda x: einsum.evaluate(x, result), warnings)


def offloaded(
    source: func.FuncOp,
    config: Config,
    spread: bool = True,
    constants: Mapping[str, Array] | None = None,
) -> func.FuncOp:
    """Return the source as computes, with what is known of its arguments marked on them."""
    return _offloaded(source, config, spread, constants)[0]


def _offloaded(
    source: func.FuncOp, config: Config, spread: bool, constants: Mapping[str, Array] | None
) -> tuple[func.FuncOp, list[Obstacle]]:
    function = source.clone()
    mark_stated_arguments(function, config)
    mark_constant_ranges(function, constants or {})
    obstacles = offload(function, spread)
    if config.workload.trips is not None:
        _mark_stated_trips(function, config.workload.trips, config)
    return function, obstacles


def _mark_stated_trips(
    function: func.FuncOp, trips: float | Mapping[str, float], config: Config
) -> None:
    computes = computes_in(function)
    for name, count in trips.items() if isinstance(trips, Mapping) else [(None, trips)]:
        if name is not None and name not in computes:
            message = f"there is no op '{name}'; {suggest(name, computes)}"
            raise config.document.error(message, "workload", "trips")
        scope = function if name is None else computes[name]
        if not (loops := list(filter(ends_by_data, scope.walk()))):
            message = f"{name or 'the program'} has no loop whose trips depend on data"
            raise config.document.error(message, "workload", "trips")
        for loop in loops:
            mark_trips(loop, count)
