"""Splitting a file at its `// -----` lines, as `mlir-opt --split-input-file` does."""

import re
from itertools import pairwise

from autosched.errors import InputError
from autosched.ir.text.source import ALIAS, ALIAS_DEFINITION, Source

MAX_PARTS = 1000

_MARKER = re.compile(r"^[ \t]*// -----", re.MULTILINE)
_RESOURCE_USE = re.compile(r'dense<"@(resource [^"]*)">')
_SCHEDULE = re.compile(r"\btransform\.\w*sequence")


def parts_of(text: str, name: str) -> list[Source]:
    """Return the independent parts of a file, in which each line keeps its number.

    Where the parts need each other, the markers are only comments, and the file is one part.
    """
    starts = [marker.start() for marker in _MARKER.finditer(text)]
    if len(starts) >= MAX_PARTS:
        raise InputError(f"{name}: a file is limited to {MAX_PARTS} parts")
    parts: list[Source] = []
    line = 0
    for start, end in pairwise([0, *starts, len(text)] if starts else []):
        parts.append(Source.of("\n" * line + text[start:end], name))
        line += text.count("\n", start, end)
    parts = [part for part in parts if part.code.strip()]
    everywhere = set[str]().union(*map(_defined_in, parts))
    if parts and all(_stands_alone(part, everywhere) for part in parts):
        return parts
    return [Source.of(text, name)]


def _defined_in(part: Source) -> set[str]:
    symbols = (symbol.name for symbol in part.symbols)
    resources = (key for key in part.data if key.startswith("resource "))
    return {*ALIAS_DEFINITION.findall(part.code), *symbols, *resources}


def _stands_alone(part: Source, everywhere: set[str]) -> bool:
    used = {*ALIAS.findall(part.code), *_RESOURCE_USE.findall(part.text)}
    used.update(*(symbol.uses for symbol in part.symbols))
    borrows = (used & everywhere) - _defined_in(part)
    closes_outer_module = part.code.count("}") > part.code.count("{")
    return not (borrows or closes_outer_module or _SCHEDULE.search(part.code))
