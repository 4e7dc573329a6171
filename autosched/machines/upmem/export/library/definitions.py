"""Reading the templates beside this file, and picking the definitions that some C text uses."""

import re
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from string import Template

from autosched.machines.upmem.export.element_types import C_TYPES
from autosched.machines.upmem.export.library.constants import float_constants
from autosched.machines.upmem.export.text import IDENTIFIER

_FOLDER = Path(__file__).parent
_BOUNDARY = re.compile(r"\n\n(?=\S)")
_COMMENT = re.compile(r"/\*.*?\*/", re.DOTALL)
_DEFINED = re.compile(r"#define (\w+)|typedef .*?(\w+);$|.*?\b(?!__)(\w+)\((?!\()", re.MULTILINE)
_ALONE = re.compile(r"^( +)\$(\w+)$", re.MULTILINE)


def definitions_for(code: str, on_host: bool) -> str:
    """Return the definitions that `code` needs, each after those that it needs itself."""
    library, found = _library(on_host), dict[str, str]()
    seen: set[str] = set()

    def visit(text: str) -> None:
        for name in IDENTIFIER.findall(_COMMENT.sub("", text)):
            if name in library and name not in seen:
                seen.add(name)
                visit(library[name])
                found[name] = library[name]

    visit(code)
    return "\n\n".join(found.values())


@cache
def _library(on_host: bool) -> dict[str, str]:
    definitions: dict[str, str] = {}
    for file, values in _instances(on_host):
        for text in _BOUNDARY.split(_filled(file, values).strip()):
            match = _DEFINED.match(_COMMENT.sub("", text).strip())
            assert match is not None, text
            definitions[match[1] or match[2] or match[3]] = text
    return definitions


def _instances(on_host: bool) -> Iterator[tuple[str, Mapping[str, str]]]:
    """Yield each template with the values of its placeholders, once for each of its types."""
    for type in C_TYPES.values():
        bits = 8 * type.size
        values = {"T": type.name, "N": type.suffix, "U": f"uint{bits}_t", "BITS": str(bits)}
        if type.kind == "integer":
            wide = {"W": f"uint{max(bits, 32)}_t", "LONG": "ll" if bits == 64 else ""}
            yield "integers", values | wide
        elif type.kind == "float":
            values |= float_constants(bits)
            yield "floats", values
            yield "elementary", values
            yield "fma", values
            if bits == 64:
                yield "common", values
        if not on_host:
            yield "elements", values | {"WORD": str(8 // type.size)}
    for file in ("host",) if on_host else ("dma", "guard"):
        yield file, {}


def _filled(file: str, values: Mapping[str, str]) -> str:
    """A placeholder that stands alone on its line may take several lines, at its indentation."""

    def indented(match: re.Match[str]) -> str:
        return "\n".join(match[1] + line for line in values[match[2]].splitlines())

    text = (_FOLDER / f"{file}.c.in").read_text(encoding="utf-8")
    return Template(_ALONE.sub(indented, text)).substitute(values)
