"""What a config says of a program's arguments: which are resident, and their ranges."""

import re
from fnmatch import fnmatchcase
from pathlib import Path

from xdsl.dialects import func
from xdsl.dialects.builtin import UnitAttr

from autosched.config.config import Config
from autosched.errors import InputError, suggest
from autosched.formatting import first_few
from autosched.frontends.load import is_onnx
from autosched.ir.dialect.cnm import RESIDENT
from autosched.ir.dialect.constants import NAME, marked, user_arguments
from autosched.ir.dialect.effects import mark_argument, mark_arguments
from autosched.ir.dialect.ranges import RANGE, as_attribute, hull, promise_of, why_not_range
from autosched.ir.dtypes import is_shaped

_MOST_LISTED = 12


def uses_own_names(config: Config) -> bool:
    """Whether the config calls an argument by anything but its number."""
    names = (*config.workload.resident, *(config.workload.ranges or ()))
    return not all(re.fullmatch(r"arg\d+", name) for name in names)


def mark_stated_arguments(function: func.FuncOp, config: Config) -> None:
    numbers = {name: argument.index for argument, name in marked(function, NAME).items()}
    numbers |= {f"arg{argument.index}": argument.index for argument in function.args}
    for pattern in config.workload.resident:
        matched = (
            [pattern] if pattern in numbers else [x for x in numbers if fnmatchcase(x, pattern)]
        )
        if not matched:
            raise _unknown(pattern, function, config, "resident")
        mark_arguments(function, RESIDENT, {numbers[name]: UnitAttr() for name in matched})
    ranged: dict[int, str] = {}
    for name, ends in (config.workload.ranges or {}).items():
        if name not in numbers:
            raise _unknown(name, function, config, "ranges")
        number = numbers[name]
        reason = why_not_range(ends, function, number)
        if ranged.setdefault(number, name) != name:
            reason = f"it is the same argument as {ranged[number]}"
        if function.args[number] not in user_arguments(function):
            reason = "it is a constant, whose values are known"
        known = promise_of(function.args[number])
        is_needed = is_onnx(Path(config.workload.file or ""))
        if known and is_needed and not reason and hull([known, ends]) != known:
            reason = f"the model's nodes allow only {known[0]} to {known[1]}"
        size = None if is_shaped(function.args[number].type) else known
        if size and size[0] == size[1] and ends != size:
            reason = f"it has the size {size[0]}, and takes no other value"
        if reason:
            raise config.document.error(reason, "workload", "ranges", name)
        mark_argument(function, number, RANGE, as_attribute(ends))


def _unknown(name: str, function: func.FuncOp, config: Config, key: str) -> InputError:
    numbered = [f"arg{argument.index}" for argument in function.args]
    if not (own := list(marked(function, NAME).values())):
        hint = suggest(name, numbered)
    else:
        hint = f"the arguments are {first_few(own, _MOST_LISTED)}"
    return config.document.error(f"there is no argument '{name}'; {hint}", "workload", key)
