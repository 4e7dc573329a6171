"""The functions of an MLIR module, each made to stand alone."""

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import Rewriter

from autosched.errors import InputError, suggest
from autosched.frontends.spellings import respell
from autosched.ir.loops import before, statements
from autosched.ir.text import error_at
from autosched.ir.transform import SequenceOp

MAX_INLINED_OPS = 100_000


def functions_in(module: ModuleOp, file: str) -> dict[str, func.FuncOp]:
    """The functions that have a body."""
    found: dict[str, func.FuncOp] = {}
    for op in module.ops:
        if isinstance(op, ModuleOp):
            found |= functions_in(op, file)
        elif isinstance(op, func.FuncOp) and not op.is_declaration:
            found[op.sym_name.data] = op
        elif not isinstance(op, func.FuncOp | SequenceOp):
            raise error_at(op, "it must stand inside a func.func")
    return found


def choose_functions(
    module: ModuleOp, file: str, name: str | None, every: bool
) -> list[func.FuncOp]:
    """The named function; or else every one, or the only one that no other calls."""
    functions = functions_in(module, file)
    if not functions:
        raise InputError(f"{file}: the file has no function")
    if name is not None:
        name = name.removeprefix("@")
        if name not in functions:
            raise InputError(f"{file}: there is no function '{name}'; {suggest(name, functions)}")
        names = [name]
    elif every:
        names = list(functions)
    else:
        called = {op.callee.string_value() for op in module.walk() if isinstance(op, func.CallOp)}
        entries = [name for name in functions if name not in called] or list(functions)
        public = [name for name in entries if not _is_private(functions[name])]
        names = public or entries
        if len(names) > 1:
            raise InputError(f"{file}: choose one of the functions {', '.join(names)}")
    return [_inlined(functions[name], functions) for name in names]


def _is_private(function: func.FuncOp) -> bool:
    return function.sym_visibility is not None and function.sym_visibility.data == "private"


def _inlined(function: func.FuncOp, functions: dict[str, func.FuncOp]) -> func.FuncOp:
    copy, budget = function.clone(), MAX_INLINED_OPS
    pending = [(call, (function,)) for call in _calls(copy)]
    while pending:
        call, callers = pending.pop()
        callee = functions.get(call.callee.string_value())
        if callee is None or callee in callers:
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
    respell(copy)
    return copy


def _calls(scope: Operation) -> list[func.CallOp]:
    return [op for op in scope.walk() if isinstance(op, func.CallOp)]
