"""The functions of an MLIR file, each made to stand alone, in the few ops that `offload` takes."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from xdsl.builder import Builder
from xdsl.dialects import arith, func, memref
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    ModuleOp,
    StringAttr,
    TensorType,
    UnitAttr,
    UnregisteredOp,
)
from xdsl.dialects.linalg.ops import GenericOp
from xdsl.ir import BlockArgument, Operation, SSAValue
from xdsl.ir.affine import AffineDimExpr
from xdsl.rewriter import InsertPoint, Rewriter

from autosched.errors import InputError, suggest
from autosched.frontends.program import Program, Request
from autosched.ir.analysis.access import build_copy
from autosched.ir.analysis.loops import before, statements, terminator_of
from autosched.ir.dialect.constants import NAME, marked
from autosched.ir.dialect.effects import mark_argument
from autosched.ir.dialect.kernel import build_buffer
from autosched.ir.dialect.ranges import RANGE, as_attribute, limits_of
from autosched.ir.dialect.transform import SequenceOp
from autosched.ir.dtypes import ELEMENTS, Shape, element_of, shape_of
from autosched.ir.text.mlir import blaming, error_at, parse_source, read_parts, verify
from autosched.ir.text.source import Source, Symbol
from autosched.ir.upstream.exported import GlobalOp
from autosched.ir.upstream.frameworks import GlobalLoadOp
from autosched.passes.canonicalize import respell, respell_constants
from autosched.passes.cinm_regions import inline_regions
from autosched.passes.erase_signs import erase_signs
from autosched.passes.infer_shapes import bind_sizes, is_open, suits
from autosched.passes.iter_args import to_buffer
from autosched.passes.signature import (
    return_ignored_results,
    take_empty_inputs,
    zero_accumulators,
)
from autosched.passes.unsupported import unbound_arguments, with_unsupported
from autosched.passes.widen_accumulators import widen_accumulators

MAX_INLINED_OPS = 100_000

Symbols = Mapping[str, func.FuncOp | GlobalOp]


def read_mlir(path: Path, request: Request) -> list[Program]:
    """Only the chosen functions, and what they use, are parsed."""
    parts = read_parts(path)
    with_functions = [part for part in parts if any(s.is_function for s in part.symbols)]
    if len(with_functions) < 2:
        return _read_part((with_functions or parts)[0], request)
    return _read_from_parts(with_functions, request)


def _read_from_parts(parts: list[Source], request: Request) -> list[Program]:
    """Functions of one name in several parts are called `name#1`, `name#2`…"""
    found = [(part, symbol) for part in parts for symbol in part.symbols if symbol.is_function]
    totals, seen = Counter(symbol.name for _, symbol in found), Counter[str]()
    functions: dict[str, tuple[Source, Symbol]] = {}
    for part, symbol in found:
        seen[symbol.name] += 1
        suffix = f"#{seen[symbol.name]}" if totals[symbol.name] > 1 else ""
        functions[symbol.name + suffix] = part, symbol
    wanted = (request.function or "").removeprefix("@")
    if totals[wanted] > 1:
        raise InputError(
            f"{parts[0].name}: {totals[wanted]} parts have a @{wanted}; "
            f"choose one of {wanted}#1 to {wanted}#{totals[wanted]}"
        )
    private = {label: symbol.private for label, (_, symbol) in functions.items()}
    called = {label for label, (part, symbol) in functions.items() if symbol.name in _called(part)}
    programs: list[Program] = []
    for label in _chosen(private, called, parts[0].name, request):
        part, symbol = functions[label]
        (program,) = _read_part(part, replace(request, function=symbol.name))
        program.function.sym_name = StringAttr(label.replace("#", "_"))
        programs.append(program)
    return programs


def _called(source: Source) -> set[str]:
    functions = (symbol for symbol in source.symbols if symbol.is_function)
    return {name for symbol in functions for name in symbol.uses - {symbol.name}}


def _read_part(source: Source, request: Request) -> list[Program]:
    functions = [symbol for symbol in source.symbols if symbol.is_function]
    first = {symbol.name: symbol for symbol in reversed(functions)}
    for symbol in (symbol for symbol in functions if symbol is not first[symbol.name]):
        raise InputError(f"{source.place(symbol.start)}: there is a @{symbol.name} already")
    if functions:
        private = {symbol.name: symbol.private for symbol in functions}
        source = source.only(_chosen(private, _called(source), source.name, request))
    try:
        programs = programs_in(parse_source(source), source.name, request)
    except InputError as error:
        raise InputError(with_unsupported(str(error), source)) from None
    return [replace(x, names=_names_of(x.function, source)) for x in programs]


def _names_of(function: func.FuncOp, source: Source) -> list[str]:
    """A stored program marks its arguments with their names. Any other has them in its text."""
    names = [] if marked(function, NAME) else source.argument_names(function.sym_name.data)
    return names[: len(function.args)]


def programs_in(module: ModuleOp, file: str, request: Request) -> list[Program]:
    symbols = dict(_symbols_in(module))
    private = {
        name: op.sym_visibility is not None and op.sym_visibility.data == "private"
        for name, op in symbols.items()
        if isinstance(op, func.FuncOp)
    }
    called = {call.callee.string_value() for call in _calls(module)}
    functions = (symbols[name] for name in _chosen(private, called, file, request))
    return [_program(f, symbols, module, request) for f in functions if isinstance(f, func.FuncOp)]


def _symbols_in(module: ModuleOp) -> Iterator[tuple[str, func.FuncOp | GlobalOp]]:
    for op in module.ops:
        if isinstance(op, ModuleOp):
            yield from _symbols_in(op)
        elif isinstance(op, GlobalOp):
            with blaming(op):
                name = op.setting("sym_name").data
            yield name, op
        elif isinstance(op, func.FuncOp) and not op.is_declaration:
            yield op.sym_name.data, op
        elif not isinstance(op, func.FuncOp | SequenceOp | UnregisteredOp):
            raise error_at(op, "it must stand inside a func.func")


def _chosen(
    private: Mapping[str, bool], called: Collection[str], file: str, request: Request
) -> list[str]:
    """The named function; or else every one, or the only one that no other calls."""
    if not private:
        raise InputError(f"{file}: the file has no function")
    if request.function is not None:
        name = request.function.removeprefix("@")
        if name not in private:
            raise InputError(f"{file}: there is no function '{name}'; {suggest(name, private)}")
        return [name]
    if request.every:
        return list(private)
    entries = [name for name in private if name not in called] or list(private)
    names = [name for name in entries if not private[name]] or entries
    if len(names) > 1:
        raise InputError(
            f"{file}: choose one of the functions {', '.join(names)}, "
            "with workload.function or --function"
        )
    return names


def _program(written: func.FuncOp, symbols: Symbols, module: ModuleOp, request: Request) -> Program:
    function = _inlined(written, symbols)
    if not isinstance(terminator_of(function.body.block), func.ReturnOp):
        raise error_at(function, "it must end with a return")
    _define_globals(function, symbols)
    _load_globals(function, symbols)
    erase_signs(function)
    workgroups = inline_regions(function)
    respell_constants(function)
    shapes, sizes = _given_shapes(function, request), _given_sizes(function, request)
    for number, size in sizes.items():
        mark_argument(function, number, RANGE, as_attribute((size, size)))
    while more := shapes and _implied_shapes(function, shapes):
        shapes |= more
    bind_sizes(function, shapes, sizes)
    if shapes or sizes:
        verify(function)
    take_empty_inputs(function)
    try:
        respell(function)
    except InputError as error:
        unbound = "" if shapes else unbound_arguments(function)
        raise InputError(unbound or str(error)) from None
    zero_accumulators(function)
    widen_accumulators(function)
    return_ignored_results(function)
    notes = {"workgroup_shape": workgroups[0]} if workgroups else {}
    others = {"other_workgroup_shapes": workgroups[1:]} if workgroups[1:] else {}
    return Program(function, notes={**notes, **others}, module=module)


def _argument_named(function: func.FuncOp, name: str, key: str) -> BlockArgument:
    arguments = {f"arg{argument.index}": argument for argument in function.args}
    named = {a.name_hint: a for a in function.args if a.name_hint} | arguments
    if (argument := named.get(name.removeprefix("%"), named.get(name.lower()))) is None:
        known = suggest(name, arguments) if arguments else "it takes none"
        raise error_at(function, f"workload.{key}: there is no argument '{name}'; {known}")
    return argument


def _given_sizes(function: func.FuncOp, request: Request) -> dict[int, int]:
    sizes: dict[int, int] = {}
    for name, size in request.sizes.items():
        argument = _argument_named(function, name, "sizes")
        is_scalar = argument.type in ELEMENTS
        if not (is_scalar and (limits := limits_of(argument.type))):
            advice = "only an integer has a size" if is_scalar else "give its shape under shapes"
            raise error_at(function, f"workload.sizes: {name} is a {argument.type}; {advice}")
        if size > limits[1]:
            raise error_at(
                function, f"workload.sizes: {name}, an {argument.type}, cannot be {size}"
            )
        sizes[argument.index] = size
    return sizes


def _given_shapes(function: func.FuncOp, request: Request) -> dict[int, Shape]:
    arguments = {f"arg{argument.index}": argument for argument in function.args}
    shapes = {
        argument.index: request.seen[name]
        for name, argument in arguments.items()
        if name in request.seen and is_open(argument.type)
    }
    for name, shape in request.shapes.items():
        shapes[_argument_named(function, name, "shapes").index] = shape
    for number, shape in shapes.items():
        if not suits(shape, type := function.args[number].type):
            raise error_at(
                function, f"arg{number} is a {type}, so its shape cannot be {list(shape)}"
            )
    return shapes


def _implied_shapes(function: func.FuncOp, shapes: Mapping[int, Shape]) -> dict[int, Shape]:
    """More sizes of arguments, from the loops that they share with operands of known size."""
    if all(
        a.index in shapes and min(shapes[a.index], default=0) >= 0
        for a in function.args
        if is_open(a.type)
    ):
        return {}
    trial = function.clone()
    bind_sizes(trial, shapes)
    with suppress(InputError):
        respell(trial)
    implied: dict[int, list[int]] = {}
    for op in trial.walk():
        axes = [
            (operand, axis, index)
            for operand, at in zip(
                op.operands, op.indexing_maps if isinstance(op, GenericOp) else (), strict=False
            )
            for axis, index in enumerate(at.data.results)
            if isinstance(index, AffineDimExpr)
        ]
        sizes = {loop: shape_of(x.type)[n] for x, n, loop in axes if shape_of(x.type)[n] >= 0}
        for operand, axis, loop in axes:
            shape = shape_of(operand.type)
            if operand in trial.args and shape[axis] == DYNAMIC_INDEX and loop in sizes:
                implied.setdefault(trial.args.index(operand), list(shape))[axis] = sizes[loop]
    return {number: tuple(shape) for number, shape in implied.items()}


def _inlined(function: func.FuncOp, symbols: Symbols) -> func.FuncOp:
    copy, budget = function.clone(), MAX_INLINED_OPS
    pending = [(call, (function,)) for call in _calls(copy)]
    while pending:
        call, callers = pending.pop()
        callee = symbols.get(call.callee.string_value())
        if not isinstance(callee, func.FuncOp) or callee in callers:
            raise error_at(
                call, f"{call.callee} {'is recursive' if callee else 'has no body here'}"
            )
        budget -= sum(1 for _ in callee.walk())
        if budget < 0:
            raise error_at(call, f"calls expand past the limit of {MAX_INLINED_OPS} ops")
        block = callee.body.block
        values: dict[SSAValue, SSAValue] = dict(zip(block.args, call.operands, strict=True))
        for op in statements(block):
            inlined = before(call).insert(op.clone(values))
            pending += [(inner, (*callers, callee)) for inner in _calls(inlined)]
        assert block.last_op is not None
        Rewriter.replace_op(call, [], [values[value] for value in block.last_op.operands])
    return copy


def _calls(scope: Operation) -> list[func.CallOp]:
    return [op for op in scope.walk() if isinstance(op, func.CallOp)]


def _load_globals(function: func.FuncOp, symbols: Symbols) -> None:
    """Replace each `util.global.load` by a constant, since no supported op stores to a global."""
    for op in [op for op in function.walk() if isinstance(op, GlobalLoadOp)]:
        with blaming(op):
            name, type = op.setting("global").string_value(), op.results[0].type
            found = symbols.get(name)
            data = found.setting("initial_value") if isinstance(found, GlobalOp) else None
            if (
                not isinstance(found, GlobalOp)
                or data is None
                or getattr(data, "type", None) != type
            ):
                raise ValueError(f"the file gives no value of the type {type} to a global @{name}")
            if found.setting("is_mutable") is not None:
                raise ValueError(f"@{name} is mutable, which is not supported")
            constant = arith.ConstantOp(data, type)
            constant.location = op.location
            Rewriter.replace_op(op, constant)
            constant.verify_()


def _define_globals(function: func.FuncOp, symbols: Symbols) -> None:
    """Each call starts with a global's initial value."""
    builder, buffers = Builder(InsertPoint.at_start(function.body.block)), dict[str, SSAValue]()
    uses = [op for op in function.walk() if isinstance(op, memref.GetGlobalOp)]
    for op in uses:
        name, type = op.name_.string_value(), op.memref.type
        found = symbols.get(name)
        data = found.setting("initial_value") if isinstance(found, GlobalOp) else None
        if not isinstance(found, GlobalOp) or data is None or found.setting("type") != type:
            raise error_at(op, f"the file defines no global @{name} of the type {type}")
        if name in buffers:
            continue
        contents = None
        if not isinstance(data, UnitAttr):
            constant = builder.insert(
                arith.ConstantOp(data, TensorType(element_of(type), shape_of(type)))
            )
            constant.location = found.location
            constant.result.name_hint = name if SSAValue.is_valid_name(name) else None
            contents = buffers[name] = to_buffer(builder, constant.result)
        if contents is None or found.setting("constant") is None:
            buffers[name] = build_buffer(builder, element_of(type), shape_of(type), None)
            if contents is not None:
                build_copy(builder, contents, buffers[name])
    for op in uses:
        Rewriter.replace_op(op, [], [buffers[op.name_.string_value()]])
