"""The text of an MLIR file, made ready to parse. Every line keeps its number.

Locations go, long constants are set aside, and so is whatever the chosen function does not need.
"""

import json
import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np

from autosched.errors import InputError
from autosched.ir.dtypes import Array

MAX_BYTES = 64 << 20
"""Of code: spaces, comments, locations and the data of long constants do not count.
A run's own files take about 1.2 KiB an op, and must open for the most ops that can be tuned."""
ELIDED = "__elided__"
ALIAS = re.compile(r"[#!][\w$.-]+")
ALIAS_DEFINITION = re.compile(r"^[ \t]*+([#!][\w$.-]+)\s*=", re.MULTILINE)

_STRING = r'"(?:[^"\\\n]++|\\.)*+"?'  # One that never ends is matched too, so only once.
_WORDS = re.compile(rf"//[^\n]*|{_STRING}")
_ASIDE = re.compile(
    r'//[^\n]*|dense<\s*"0x(?P<hex>\w*+)"\s*>|dense<(?P<list>\[[^<>"]{2048,}+)>'
    rf"|dense_resource<(?P<resource>[^<>\n]+)>|(?P<metadata>\{{-\#(?s:.*?)(?:\#-\}}|\Z))|{_STRING}"
)
_RESOURCE = re.compile(rf'(?<![\w$.-])([\w$.-]++|{_STRING})\s*:\s*"0x(\w*+)"')
_LOCATION = re.compile(r"(=\s*+)?(?<![\w$.@%#!^])loc\s*\(")
_SYMBOL = re.compile(rf"@([\w$.-]+|{_STRING})")
_NAME = re.compile(rf"\bsym_name\s*=\s*({_STRING})")
_ITEM = re.compile(
    r'(?<![\w$.@%#!])"?(?:((?:func|util)\.func|(?:memref|util)\.global)'
    r"|transform\.\w*sequence|(?:builtin\.)?module)"
    r"(?![\w$.])|^[ \t]*[#!][\w$.-]+\s*=",
    re.MULTILINE,
)
_SIGNATURE = re.compile(r"(?:@[\w$.-]*|\^[\w$.-]+)\s*\(")
_ARGUMENT = re.compile(r"%([\w$.-]+)\s*:")
_BRACKET = re.compile(r"\battributes\s*\{|[(){}]")
_MODULE_END = re.compile(r"(?:[\s})]|\{[^{}]*\}|:\s*\(\)\s*->\s*\(\))*+")


def _blank(text: str) -> str:
    return "\n".join(" " * len(line) for line in text.split("\n"))


@dataclass(frozen=True)
class Symbol:
    """A function or a global, as far as can be told without parsing it."""

    name: str
    start: int
    end: int
    is_function: bool
    """And has a body."""
    private: bool
    uses: frozenset[str]


@dataclass(frozen=True)
class Source:
    name: str
    text: str
    data: dict[str, str | Array] = field(default_factory=dict[str, str | Array])
    """What each `dense<"@key">` stands for: hex digits, or numbers."""

    @staticmethod
    def of(text: str, name: str) -> "Source":
        data: dict[str, str | Array] = {}
        text = _ASIDE.sub(lambda match: _set_aside(match, data), text)
        hopeless = len(text) > 4 * MAX_BYTES
        text = text if hopeless else _without_locations(text)
        if hopeless or sum(map(len, re.sub(r"//.*", "", text).split())) > MAX_BYTES:
            raise InputError(f"{name}: its code is larger than the limit of {MAX_BYTES >> 20} MiB")
        return Source(name, text, data)

    @cached_property
    def code(self) -> str:
        """With no comments, and no strings but the names of ops in generic form."""
        return _code(self.text)

    def place(self, position: int) -> str:
        line = self.text.count("\n", 0, position) + 1
        return f"{self.name}:{line}:{position - self.text.rfind(chr(10), 0, position)}"

    @cached_property
    def symbols(self) -> list[Symbol]:
        starts = list(_ITEM.finditer(self.code))
        ends = [*(item.start() for item in starts[1:]), len(self.code)]
        items = zip(starts, ends, strict=False)
        return [found for item, end in items if item[1] and (found := self._symbol(item, end))]

    def _symbol(self, item: re.Match[str], limit: int) -> Symbol | None:
        start, generic = item.start(), item[0].startswith('"')
        code = self.code[start:limit]
        text = _WORDS.sub(lambda m: m[0] if m[0].startswith('"') else "", self.text[start:limit])
        if (name := (_NAME if generic else _SYMBOL).search(text)) is None:
            return None
        end, has_body = _end_of(code, generic)
        if not _MODULE_END.fullmatch(code, end):
            end = len(code)
        private = 'sym_visibility = "private"' in text or "private" in text[: name.start()].split()
        uses = frozenset(used.strip('"') for used in _SYMBOL.findall(text))
        is_function = item[1].endswith(".func") and has_body
        return Symbol(name[1].strip('"'), start, start + end, is_function, private, uses)

    def argument_names(self, function: str) -> list[str]:
        """Return them as they are written. xDSL's parser drops a suffix such as `_0`."""
        starts = (symbol.start for symbol in self.symbols if symbol.name == function)
        found = _SIGNATURE.search(self.code, next(starts, len(self.code)))
        code = self.code[found.end() :] if found else ""
        depths = accumulate((x == "(") - (x == ")") for x in code)
        end = next((n for n, depth in enumerate(depths) if depth < 0), 0)
        return _ARGUMENT.findall(code, 0, end)

    def only(self, names: Collection[str]) -> "Source":
        """Without the functions and globals that these do not lead to."""
        needed, pending = set[str](), list(names)
        uses = {symbol.name: symbol.uses for symbol in self.symbols}
        while pending:
            if (name := pending.pop()) not in needed:
                needed.add(name)
                pending += uses.get(name, ())
        pieces, position = list[str](), 0
        for symbol in (symbol for symbol in self.symbols if symbol.name not in needed):
            pieces += [
                self.text[position : symbol.start],
                _blank(self.text[symbol.start : symbol.end]),
            ]
            position = symbol.end
        head, tail = "".join(pieces), self.text[position:]
        if pieces and position == self.symbols[-1].end:
            # A function that does not parse may take the end of its module with it.
            code = _code(head + tail)
            head += "}" * (code.count("{") - code.count("}"))
        return replace(self, text=head + tail)


def _code(text: str) -> str:
    def hidden(match: re.Match[str]) -> str:
        is_op = re.fullmatch(r'"\w+\.[\w.]+"', match[0]) and text.startswith("(", match.end())
        return match[0] if is_op else " " * len(match[0])

    return _WORDS.sub(hidden, text)


def _end_of(code: str, generic: bool) -> tuple[int, bool]:
    """Where the symbol that `code` starts with ends, and whether it has a body."""
    depth, in_body = 0, False
    for bracket in _BRACKET.finditer(code):
        if bracket[0][-1] in "({":
            in_body |= depth == 0 and bracket[0] == "{" and not generic
            depth += 1
            continue
        depth -= 1
        if depth < 0 or (depth == 0 and in_body):
            end = bracket.end() if in_body else bracket.start()
            return end, in_body or (generic and ".return" in code[:end])
    return len(code), in_body or ".return" in code


def _set_aside(match: re.Match[str], data: dict[str, Any]) -> str:
    key = str(len(data))
    if (match["metadata"] or "").endswith("#-}"):
        for name, digits in _RESOURCE.findall(match["metadata"]):
            data["resource " + name.strip('"')] = digits[8:]  # They start with an alignment.
        return "\n" * match[0].count("\n")
    if match["resource"]:
        key = "resource " + match["resource"].strip().strip('"')
    elif match["hex"] is not None:
        data[key] = match["hex"]
    elif match["list"]:
        with suppress(ValueError, RecursionError):  # What is not JSON is left to the parser.
            numbers = np.array(json.loads(match["list"]))
            # Numpy makes floats of integers on both sides of 2^63.
            if numbers.dtype.kind in ("bif" if "." in match["list"] else "bi"):
                data[key] = numbers
    if key not in data and not match["resource"]:
        return match[0]
    return f'dense<"@{key}">' + "\n" * match[0].count("\n")


def _without_locations(text: str) -> str:
    if not re.search(r"loc\s*\(", text):
        return text
    code, parenthesis = _code(text), re.compile(r"[()]")
    pieces, position = list[str](), 0
    while found := _LOCATION.search(code, position):
        depth, end = 1, found.end()
        while depth and (bracket := parenthesis.search(code, end)):
            depth, end = depth + (1 if bracket[0] == "(" else -1), bracket.end()
        if depth:
            break
        start = found.end(1) if found[1] else found.start()
        rest = _blank(text[start:end])
        pieces += [text[position:start], "unit" + rest[4:] if found[1] else rest]
        position = end
    return "".join([*pieces, text[position:]])
