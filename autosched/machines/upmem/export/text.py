"""Building C text: indented lines, identifiers, and comments that no user's text can end."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

WIDTH = 100
IDENTIFIER = re.compile(r"\b[A-Za-z_]\w*")

_SHORT = re.compile(r"[a-z][0-9]*t?[0-9]*")
_TOKEN = re.compile(r'"[^"]*"|\w+|\S')


def plain(text: str | None, fallback: str) -> str:
    """Reduce a user's name to lower-case letters, digits and single underscores.

    >>> plain("*/ Exit(1);", "x"), plain("2", "x")
    ('exit_1', 'x')
    """
    words = "_".join(re.findall(r"[a-z0-9]+", (text or "").lower()))
    return words.lstrip("0123456789_")[:24].rstrip("_") or fallback


def quoted(text: str) -> str:
    """Return a user's name as it may stand in a comment.

    >>> quoted("/layer.0/MatMul (MatMul) */ ??/")
    '/layer.0/MatMul (MatMul) _/ __/'
    """
    return re.sub(r"[^A-Za-z0-9_ .,:/()+-]", "_", text)[:160]


def comment(*paragraphs: str) -> str:
    """Return a block comment. A user's name must have passed `plain` or `quoted`."""
    lines: list[str] = []
    for paragraph in paragraphs:
        indent = "  " if paragraph.startswith("- ") else ""
        lines += textwrap.wrap(paragraph, WIDTH - 6, subsequent_indent=indent) or [""]
    return "/* " + "\n".join(f" * {line}".rstrip() for line in lines)[3:] + " */"


class Identifiers:
    """The identifiers of one C function.

    A name from the program always gets a suffix for its role, unless it is as short as `i` or
    `k2`. So it is never a keyword, a macro, or the name of something that the code uses.
    """

    def __init__(self) -> None:
        self._taken: set[str] = set()
        self._lasting: set[str] = set()
        self._issued: set[str] = set()
        self._counts = Counter[str]()

    def fresh(self, name: str) -> str:
        candidate = name
        while candidate in self._taken or candidate in self._lasting:
            self._counts[name] += 1
            candidate = f"{name}_{self._counts[name] + 1}"
        self._taken.add(candidate)
        self._issued.add(candidate)
        return candidate

    def of(self, hint: str | None, role: str) -> str:
        return self.fresh(f"{plain(hint, 'buffer').removesuffix(f'_{role}')}_{role}")

    def lasting(self, hint: str | None, role: str) -> str:
        """Return a name that no scope frees."""
        name = self.of(hint, role)
        self._lasting.add(name)
        return name

    def counter(self, hint: str | None) -> str:
        name = plain(hint, "n")
        return self.fresh(name if _SHORT.fullmatch(name) else f"{name}_index")

    def temporary(self) -> str:
        self._counts[""] += 1
        return self.fresh(f"v{self._counts['']}")

    def canonical(self, code: str) -> tuple[str | int, ...]:
        """Return a key that is equal for code that differs only in these identifiers.

        >>> names = Identifiers()
        >>> names.canonical(f"{names.fresh('i')} = f({names.fresh('j')}, i);")
        (0, '=', 'f', '(', 1, ',', 0, ')', ';')
        """
        numbers: dict[str, int] = {}
        tokens: list[str] = _TOKEN.findall(code)
        return tuple(
            numbers.setdefault(x, len(numbers)) if x in self._issued else x for x in tokens
        )

    @contextmanager
    def scope(self) -> Iterator[None]:
        """Free the names that are taken inside, as the end of a C block does."""
        taken, counts = set(self._taken), self._counts.copy()
        yield
        self._taken, self._counts = taken, counts


class Line(NamedTuple):
    depth: int
    text: str
    declares: str | None = None
    """The line is dropped if nothing in the rest of its block uses this name."""


class Writer:
    """The lines of a function's body."""

    def __init__(self) -> None:
        self.lines: list[Line] = []
        self.depth = 1
        self.names = Identifiers()

    def line(self, text: str, declares: str | None = None) -> None:
        self.lines.append(Line(self.depth, text, declares))

    def declare(self, type: str, name: str, value: str) -> str:
        """Declare a variable whose value has no side effect, and return its name."""
        self.line(f"{type}{'' if type.endswith('*') else ' '}{name} = {value};", name)
        return name

    def paragraph(self, sentence: str) -> None:
        """Start a group of lines with a comment."""
        if self.lines and not self.lines[-1].text.endswith("{"):
            self.line("")
        self.line(f"/* {sentence} */")

    @contextmanager
    def indented(self) -> Iterator[None]:
        self.depth += 1
        with self.names.scope():
            yield
        self.depth -= 1

    @contextmanager
    def block(self, head: str) -> Iterator[None]:
        self.line(f"{head} {{".lstrip())
        with self.indented():
            yield
        self.line("}")

    def text(self) -> str:
        return "\n".join(wrapped(line.text, line.depth) for line in self._used_lines())

    def _used_lines(self) -> list[Line]:
        kept: list[Line] = []
        mentioned: list[set[str]] = []  # For each open block, what its later lines mention.
        for line in reversed(self.lines):
            while len(mentioned) > line.depth + 1:
                inner = mentioned.pop()
                mentioned[-1] |= inner
            mentioned += [set() for _ in range(line.depth + 1 - len(mentioned))]
            if line.declares is None or line.declares in mentioned[-1]:
                kept.append(line)
                if not line.text.startswith("/*"):
                    mentioned[-1].update(IDENTIFIER.findall(line.text))
                    mentioned[-1].discard(line.declares or "")
        return kept[::-1]


def wrapped(text: str, depth: int = 0) -> str:
    """Indent a line, and break it between arguments or terms if it is too long."""
    indent = "    " * depth
    if len(indent + text) <= WIDTH or '"' in text:
        return (indent + text).rstrip()
    lines = [indent]
    for piece in re.split(r"(?<=[,;=+?]) ", text):
        if lines[-1].strip() and len(lines[-1]) + len(piece) > WIDTH:
            lines.append(indent + "    ")
        lines[-1] += f"{piece} "
    return "\n".join(line.rstrip() for line in lines)


def grouped(expression: str) -> str:
    """Put an expression in parentheses, unless it binds as tightly as a cast already.

    >>> grouped("a[i + 1]"), grouped("a + 1"), grouped("-1")
    ('a[i + 1]', '(a + 1)', '(-1)')
    """
    depth = 0
    for character in expression:
        depth += (character in "([{") - (character in ")]}")
        if character == " " and depth == 0:
            return f"({expression})"
    return f"({expression})" if expression.startswith(("-", "!")) else expression
