"""`host.c` and `host.h`: the functions that set a program up, call it, and free it."""

from collections.abc import Iterator, Sequence
from math import prod

import numpy as np
from xdsl.dialects import bufferization
from xdsl.ir import Operation, SSAValue

from autosched.ir.analysis.loops import ancestors, statements
from autosched.ir.dialect import cnm
from autosched.ir.dialect.constants import CONSTANT, marked
from autosched.ir.dialect.effects import effects_of, origin_of
from autosched.ir.dialect.kernel import Allocation
from autosched.ir.dtypes import bytes_of, is_shaped, shape_of
from autosched.machines.upmem.export import chips
from autosched.machines.upmem.export.element_types import c_type
from autosched.machines.upmem.export.signature import Parameter, parameters_of
from autosched.machines.upmem.export.templates import filled
from autosched.machines.upmem.export.text import IDENTIFIER, comment, wrapped
from autosched.machines.upmem.export.transfers import HostWriter
from autosched.machines.upmem.layout.layout import DpuLayout, launch_argument_bytes


def host_header(layout: DpuLayout) -> str:
    parameters = parameters_of(layout.function)
    return filled(
        "host.h",
        dpus=chips.dpus_of(layout.units, layout.target),
        chip=chips.chip_of(layout.target).name,
        setup=_setup_head(parameters),
        call=_call_head(parameters),
        call_comment=comment(
            "Runs the program once. Arrays are in C order, and none that is written may overlap "
            "another. A resident argument must hold what it held at set-up. After a failure, the "
            "outputs are undefined, and the program can only be freed.",
            *(f"- {parameter.name}: {parameter.description}" for parameter in parameters),
        ),
    )


def host_file(layout: DpuLayout) -> str:
    return _HostFile(layout).text()


def _head(name: str, first: Sequence[str], parameters: Sequence[Parameter]) -> str:
    declarations = [*first, *(parameter.declaration for parameter in parameters)]
    return wrapped(f"{name}({', '.join(declarations)})")


def _resident(parameters: Sequence[Parameter]) -> list[Parameter]:
    return [parameter for parameter in parameters if parameter.is_resident]


def _setup_head(parameters: Sequence[Parameter]) -> str:
    first = ["struct program **created", "const char *folder"]
    return _head("int program_setup", first, _resident(parameters))


def _call_head(parameters: Sequence[Parameter]) -> str:
    return _head("int program_call", ["struct program *program"], parameters)


class _HostFile:
    def __init__(self, layout: DpuLayout) -> None:
        self._layout, function = layout, layout.function
        self._parameters = parameters_of(function)
        self._ops = statements(function.body.block)
        self._constants = list(marked(function, CONSTANT))
        self._in_place = dict(self._results_in_place())
        allocated = (x for x in self._allocations() if x not in self._in_place)
        self._arrays: list[SSAValue] = [*self._constants, *allocated]
        self._pointers = {x: f"program->arrays[{n}]" for n, x in enumerate(self._arrays, 1)}
        for parameter in self._parameters:
            if not parameter.is_result and parameter.is_pointer:
                self._pointers[parameter.value] = _as_signless(parameter)
        self._pointers |= {x: _as_signless(result) for x, result in self._in_place.items()}

    def _allocations(self) -> Iterator[SSAValue]:
        """Yield the host's arrays. A single element inside a loop is a local variable."""
        for op in self._layout.function.walk():
            if isinstance(op, Allocation):
                is_local = (
                    not shape_of(op.memref.type) and op.parent_op() is not self._layout.function
                )
                if not (is_local or any(isinstance(x, cnm.LaunchOp) for x in ancestors(op))):
                    yield op.memref

    def _results_in_place(self) -> Iterator[tuple[SSAValue, Parameter]]:
        """Yield the allocations that are computed straight in the caller's memory for a result."""
        setup = [op for op in self._ops if cnm.SETUP in op.attributes]
        taken = {origin_of(root) for op in setup for roots in effects_of(op) for root in roots}
        for result in (parameter for parameter in self._parameters if parameter.is_result):
            owner = result.value.owner
            array = owner.memref if isinstance(owner, bufferization.ToTensorOp) else result.value
            if isinstance(array.owner, Allocation) and array not in taken:
                taken.add(array)
                yield array, result

    def text(self) -> str:
        setup, call = self._setup(), self._call()
        resident = _resident(self._parameters)
        sizes = [max(setup.staging_bytes, call.staging_bytes)]
        sizes += [bytes_of(array.type) for array in self._arrays]
        first = ["struct program *program"]
        return filled(
            "host.c",
            prepare=_function(_head("static int prepare", first, resident), setup, resident),
            resident="".join(f", {parameter.name}" for parameter in resident),
            setup=_setup_head(self._parameters),
            call="\n\n".join(
                [
                    *(x.text for x in call.functions.values()),
                    _function(_call_head(self._parameters), call, self._parameters),
                ]
            ),
            arrays=len(sizes),
            launch_entries=launch_argument_bytes(self._layout.target) // 2,
            array_bytes=wrapped(", ".join(map(str, sizes)), 1),
        )

    def _writer(self, parameters: Sequence[Parameter]) -> HostWriter:
        """Return a writer that has named these arguments, and the constants."""
        writer = HostWriter(self._layout, self._pointers)
        for argument in (parameter for parameter in parameters if not parameter.is_result):
            if argument.is_pointer:
                hint = argument.value.name_hint or argument.name
                writer.name_array(argument.value, hint, argument.is_output)
            else:
                writer.iteration.values[argument.value] = _as_signless(argument)
        for constant in self._constants:
            writer.name_array(constant, constant.name_hint or "constant", is_written=False)
        return writer

    def _setup(self) -> HostWriter:
        writer, layout = self._writer(_resident(self._parameters)), self._layout
        _check_ranges(writer, _resident(self._parameters))
        for constant in self._constants:
            place = f"{constant.index}, {self._pointers[constant]}, {bytes_of(constant.type)}"
            writer.out.line(f"TRY(read_constant(program, {place}));")
        if len(layout.kernels) == 1 and chips.takes_launch_argument(layout):
            writer.out.paragraph("Tell the only kernel's DPUs to run it. The others stay idle.")
            writer.select(next(iter(layout.kernels)))
        for op in self._ops:
            if cnm.SETUP in op.attributes or self._declares_array(op):
                writer.statement(op)
        return writer

    def _declares_array(self, op: Operation) -> bool:
        if isinstance(op, Allocation):
            return op.memref not in self._in_place
        return op.name == "arith.constant" and is_shaped(op.results[0].type)

    def _call(self) -> HostWriter:
        writer = self._writer(self._parameters)
        _check_ranges(writer, [x for x in self._parameters if not x.is_resident])
        for op in self._ops:
            if cnm.SETUP not in op.attributes:
                writer.statement(op)
        for result in self._parameters:
            if result.is_result and result not in self._in_place.values():
                writer.out.paragraph(f"Return {result.name}.")
                writer.return_into(result.name, result.value)
        return writer


def _check_ranges(writer: HostWriter, parameters: Sequence[Parameter]) -> None:
    """Refuse an argument that breaks its promise, since narrowing it would lose bits."""
    out = writer.out
    for parameter in parameters:
        if (ends := parameter.promised_range) is None:
            continue
        name, (low, high) = parameter.name, ends
        # With an end that no value of the type can pass, the comparison would draw a warning.
        limits, tests = np.iinfo(np.int64), list[str]()
        if low > limits.min:
            tests.append(f"held < {low}")
        if high < limits.max:
            tests.append(f"held > {high}")
        out.paragraph(f"{name} must keep its promised range.")
        with out.block(f"for (size_t n = 0; n < {prod(shape_of(parameter.type))}; n++)"):
            out.line(f"long long held = {f'{name}[n]' if parameter.is_pointer else name};")
            message = f"{name} holds %lld at element %zu, outside its range of {low} to {high}"
            with out.block(f"if ({' || '.join(tests) or 0})"):
                out.line(f'return fail("{message}", held, n);')


def _as_signless(parameter: Parameter) -> str:
    """The program's integers are signed, also where the caller's are not."""
    if parameter.dtype.kind != "u":
        return parameter.name
    type = c_type(parameter.type).name
    if parameter.is_pointer:
        type = f"{'' if parameter.is_output else 'const '}{type} *"
    return f"({type}){parameter.name}"


def _function(head: str, writer: HostWriter, parameters: Sequence[Parameter]) -> str:
    writer.out.line("return 0;")
    body = writer.out.text()
    code = "\n".join(line for line in body.splitlines() if not line.lstrip().startswith("/*"))
    used = set(IDENTIFIER.findall(code))
    names = ["program", *(parameter.name for parameter in parameters)]
    unused = "".join(f"    (void){name};\n" for name in names if name not in used)
    return f"{head} {{\n{unused}{body}\n}}"
