"""What the IterDomain analysis finds in a program."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

from xdsl.dialects import func

from autosched.api.programs import function_override, is_config
from autosched.config.config import Config, ConfigSource, load_config
from autosched.config.workload import load_source, offloaded
from autosched.domains.graph import Graph
from autosched.domains.naming import Names
from autosched.domains.report import report
from autosched.errors import InputError
from autosched.frontends.load import read_programs
from autosched.frontends.program import Program, Request
from autosched.ir.dialect.compute import MAX_COMPUTES, computes_in
from autosched.objectives.registry import objective_of
from autosched.partition.partition import partition
from autosched.passes.offload import offload
from autosched.passes.plain_loops import Obstacle, loop_compute_name
from autosched.passes.scan_loops import scan_name
from autosched.schedule.by_class import ClassLoops
from autosched.schedule.schedule import Schedule
from autosched.space.program_space import check_computes


@dataclass(frozen=True)
class Analysis:
    """A program's classes. `split`, `merge` and `reorder` reach every tensor of a class."""

    graph: dict[str, Any] = field(repr=False)
    """`summary` without the size of the space, which takes longer to find."""
    _space: Callable[[], dict[str, Any]] = field(repr=False)
    _loops: ClassLoops = field(repr=False)
    _source: func.FuncOp = field(repr=False)

    def __repr__(self) -> str:
        return f"Analysis(order={self.order})"

    @property
    def summary(self) -> dict[str, Any]:
        """What `autosched explain --json` prints."""
        return self.graph | self._space()

    @property
    def order(self) -> list[str]:
        """The classes, outermost first."""
        return list(self._loops.order)

    @property
    def tensors(self) -> dict[str, list[str]]:
        """For each tensor, the classes that loop over it."""
        return self._loops.of_tensors()

    def split(self, name: str, factor: int) -> "Analysis":
        """Cut a class into `name.outer`, of `factor`, and `name.inner`."""
        return replace(self, _loops=self._loops.split(name, factor))

    def merge(self, outer: str, inner: str) -> "Analysis":
        """Make `outer*inner` of two classes, wherever both are."""
        return replace(self, _loops=self._loops.merge(outer, inner))

    def reorder(self, names: Sequence[str]) -> "Analysis":
        """Put some classes in this order, in the places that they hold."""
        return replace(self, _loops=self._loops.reorder(names))

    def schedule(self) -> Schedule:
        """The steps that carry the transforms out on every compute."""
        function = self._source.clone()
        offload(function)
        return self._loops.schedule(function)


def explain(program: ConfigSource, *, function: str | None = None) -> Analysis:
    """Analyse an MLIR or ONNX file or a config's workload. A config adds the size of its space."""
    if is_config(program):
        config = load_config(program, function_override(function))
        loaded = load_source(config, values=False)
    else:
        config = None
        (loaded,) = read_programs(Path(str(program)), Request(function, values=False))
    source = loaded.function
    rewritable, obstacles = _offloaded(source)
    # The graph reads hand-written kernels and the host's loops in their normal form.
    has_loops = rewritable and {scan_name(0), loop_compute_name(0)} & computes_in(rewritable).keys()
    names = Names(
        Graph(rewritable if rewritable and (computes_in(source) or has_loops) else source)
    )
    graph = report(names, computes_in(rewritable) if rewritable else {})
    graph |= {"loops": [obstacle._asdict() for obstacle in obstacles], **loaded.notes}
    space = cache(lambda: _size_of_space(config, loaded, len(graph["ops"])) if config else {})
    return Analysis(graph, space, ClassLoops.of(names), source)


def _offloaded(source: func.FuncOp) -> tuple[func.FuncOp | None, list[Obstacle]]:
    """Return the program as steps see it. One with unknown sizes or ops is only analysed."""
    function = source.clone()
    try:
        return function, offload(function)
    except InputError:
        if computes_in(source):
            raise
        return None, []


def _size_of_space(config: Config, program: Program, ops: int) -> dict[str, Any]:
    """A program that cannot be tuned, as one with unknown sizes, is still explained."""
    try:
        check_computes(ops, MAX_COMPUTES)
        function = offloaded(program.function, config, constants=program.constants)
        objective = objective_of(config)
        found = partition(function, 0, config.space, objective)
        size = {"space_size": found.space_size, "space_is_counted": found.is_counted}
        return size | ({"refused": x} if (x := config.machine.refusals(function)) else {})
    except InputError as error:
        return {"space_size": 0, "space_problem": str(error)}
