"""Checking any program against another one's reference."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from xdsl.dialects import func
from xdsl.ir import Attribute

from autosched.api.programs import executable_of, function_override, is_config, name_of_source
from autosched.backend.executable import Executable
from autosched.config.config import Config, ConfigSource, load_config
from autosched.config.workload import Workload, load_source, load_workload, offloaded
from autosched.errors import InputError
from autosched.frontends.load import is_onnx, read_programs
from autosched.frontends.program import Program, Request
from autosched.frontends.torch.sample_check import check_sample
from autosched.ir.dialect.cnm import WorkgroupOp
from autosched.ir.dialect.effects import resident_arguments
from autosched.ir.dtypes import bytes_of, dtype_of, shape_of
from autosched.passes.offload import offload
from autosched.passes.signature import ignored_results
from autosched.reference.comparison import InputSet
from autosched.reference.evaluate import evaluate
from autosched.reference.onnx_reader import check_reader
from autosched.reference.suite import Suite


@dataclass(frozen=True)
class Verdict:
    """The outcome of `verify`. It is true if the two programs agree."""

    difference: str | None
    """The first wrong element, in words."""
    input_sets: int
    """How many sets of inputs were run."""
    weak_checks: list[str]
    """The faults that might have passed."""
    onnx_reader: str | None = None
    """For an ONNX model, whether onnxruntime `agrees` or `differs`, or it is `unchecked`."""
    torch_reader: str | None = None
    """For a PyTorch model, the same of PyTorch."""

    def __bool__(self) -> bool:
        return self.difference is None


def verify(
    program: ConfigSource, other: ConfigSource, *, function: str | None = None, seed: int = 0
) -> Verdict:
    """Run `other` on the numpy backend, and compare it with the reference of `program`.

    Each is an MLIR or ONNX file, or a config. `other` may be scheduled or lowered. `function`
    names the function in each file that has several.
    """
    if seed < 0:
        raise InputError(f"seed: expected 0 or more, not {seed}")
    workload, model = _reference(program, function)
    candidate = _candidate(other, function, workload)
    _check_signature(workload, candidate, name_of_source(program), name_of_source(other))
    operands = sum(bytes_of(argument.type) for argument in workload.function.args)
    executable = executable_of(
        candidate.function, name_of_source(other), 4 * operands, rounds=False
    )
    oracle = workload.oracle(seed)
    reader = check_reader(model, oracle) if model else None
    states: dict[str, Any] = {"onnx_reader": reader and reader.state}
    if workload.sample:
        reader = check_sample(workload.sample, oracle)
        states = {"torch_reader": reader.state}
    if reader and reader.state == "differs":
        return Verdict(reader.detail, 1, [], **states)
    resident = [argument.index for argument in resident_arguments(candidate.function)]
    suite, count = Suite(oracle, resident), 0
    for count, inputs in enumerate(suite, start=1):
        if difference := _difference(executable, candidate, inputs):
            return Verdict(difference, count, [], **states)
    return Verdict(
        None, count, suite.weaknesses() + (reader.weaknesses if reader else []), **states
    )


def _config(source: ConfigSource, function: str | None) -> Config:
    """Load a config. Only a workload in a file has functions to choose from."""
    config = load_config(source)
    has_functions = function and config.workload.file and not is_onnx(Path(config.workload.file))
    return load_config(source, function_override(function)) if has_functions else config


def _reference(source: ConfigSource, function: str | None) -> tuple[Workload, Path | None]:
    """Return the workload, and its file if that is an ONNX model."""
    if is_config(source):
        config = _config(source, function)
        workload, path = load_workload(config), config.folder / (config.workload.file or "")
    else:
        path = Path(str(source))
        (loaded,) = read_programs(path, Request(function))
        chosen = loaded.function
        offload(chosen)
        reference = partial(evaluate, chosen)
        workload = Workload(chosen, chosen, reference, reference, constants=loaded.constants)
    if any(isinstance(op, WorkgroupOp) for op in workload.function.walk()):
        raise InputError(
            f"{name_of_source(source)}: a lowered program has no reference; give the program "
            "that it came from first, and this one second"
        )
    return workload, path if is_onnx(path) else None


def _candidate(source: ConfigSource, function: str | None, workload: Workload) -> Program:
    """Load the other program. Sizes that it leaves open are those of the workload."""
    arguments = workload.function.args[: len(workload.function.args) - len(workload.constants)]
    seen = {f"arg{argument.index}": shape_of(argument.type) for argument in arguments}
    if is_config(source):
        config = _config(source, function)
        loaded = load_source(config, seen)
        return replace(loaded, function=offloaded(loaded.function, config, spread=False))
    path = Path(str(source))
    try:
        (loaded,) = read_programs(path, Request(function, seen=seen))
    except InputError:
        # A run's own files call their only function by a name that the user never chose.
        if function is None or len(read_programs(path, Request(seen=seen, every=True))) != 1:
            raise
        (loaded,) = read_programs(path, Request(seen=seen))
    offload(loaded.function, spread=False)
    return loaded


def _check_signature(workload: Workload, candidate: Program, name: str, other: str) -> None:
    """Each program brings its own constants, unless the other one takes them as arguments."""
    ours = [argument.type for argument in workload.function.args]
    theirs = [argument.type for argument in candidate.function.args]
    theirs = theirs[: len(theirs) - len(candidate.constants)]
    if len(theirs) != len(ours):
        ours = ours[: len(ours) - len(workload.constants)]
    results = _result_types(workload.function), _result_types(candidate.function)
    for noun, key, (wanted, found) in (
        ("arguments", "arg", (ours, theirs)),
        ("results", "result", results),
    ):
        if len(wanted) != len(found):
            raise InputError(
                f"{other}: the number of its {noun} is {len(found)}, and in {name} it is "
                f"{len(wanted)}; the two need the same signature"
            )
        for number, (a, b) in enumerate(zip(wanted, found, strict=True)):
            if (shape_of(a), dtype_of(a)) != (shape_of(b), dtype_of(b)):
                raise InputError(
                    f"{other}: {key}{number} is {b}, and in {name} it is {a}; "
                    "the two need the same signature"
                )


def _result_types(function: func.FuncOp) -> list[Attribute]:
    ignored = ignored_results(function)
    types = enumerate(function.function_type.outputs)
    return [type for number, type in types if f"result{number}" not in ignored]


def _difference(executable: Executable, candidate: Program, inputs: InputSet) -> str | None:
    count = len(candidate.function.args) - len(candidate.constants)
    arguments = [array.copy() for array in (*inputs.inputs[:count], *candidate.constants.values())]
    try:
        if not inputs.is_later_call:
            executable.setup(arguments)
        found = executable(arguments)
    except InputError as error:  # An index left its range, on inputs that the reference takes.
        return str(error)
    # An argument that is a memref in only one of the two must be left as it was.
    given = {f"arg{number}": array for number, array in enumerate(arguments[:count])}
    for name, array in given.items():
        original = inputs.inputs[int(name.removeprefix("arg"))]
        if name in found and name not in inputs.outputs and array.tobytes() != original.tobytes():
            return f"{name} is overwritten, and should be left as it is"
    unobserved = ignored_results(inputs.function)
    outputs = {
        name: expected if name in unobserved else (given | found).get(name, expected)
        for name, expected in inputs.outputs.items()
    }
    return inputs.mismatch(
        {name: x.view(inputs.outputs[name].dtype) for name, x in outputs.items()}
    )
