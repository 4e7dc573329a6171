"""Reading back a function that we have printed, in which each distinct op is parsed once."""

import re
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence

from xdsl.dialects.builtin import FileLineColLoc, IntAttr
from xdsl.ir import Operation, SSAValue
from xdsl.utils.lexer import Span

from autosched.ir.analysis.structure import repetitions
from autosched.ir.analysis.walking import ops_in
from autosched.ir.dialect.host import HOST
from autosched.ir.dialect.names import LABELS, texts_in, with_texts
from autosched.ir.text.parser import LocatingParser
from autosched.ir.text.source import Source

_OP_OF_BODY = re.compile(r"(?<=\n {4})[^\n]*+(?:\n {4}[ }^][^\n]*+)*+")
"""An op of the function's own block, with the lines that continue it."""
_MARKS = (*LABELS, HOST)
_PLAIN_STRING = r'"[^"\\]*+"'
_NAMES = re.compile(
    rf"(?P<value>%[\w$.-]++)|(?<=[{{ ])(?P<key>{'|'.join(map(re.escape, _MARKS))}) = "
    rf"(?P<texts>{_PLAIN_STRING}|\[{_PLAIN_STRING}(?:, {_PLAIN_STRING})*+\])"
    r'|"(?:[^"\\]|\\.)*+"'
)
"""The name of a value, or a mark that holds names. Any other string is matched to pass over it."""

_Mark = tuple[str, tuple[str, ...]]


class OpText:
    """The text of an op, taken apart into its names and the rest."""

    def __init__(self, text: str) -> None:
        self.values, self.marks = list[str](), list[_Mark]()
        self.wording = _NAMES.sub(self._take_out, text)

    def _take_out(self, match: re.Match[str]) -> str:
        if match["value"]:
            self.values.append(match["value"][1:])
            return "%"
        if match["key"]:
            self.marks.append((match["key"], tuple(match["texts"].split('"')[1::2])))
            return f"{match['key']} = {match['texts'][0]}"
        return match[0]


class RepeatingParser(LocatingParser):
    """An op that differs from an earlier one only in its names becomes a copy of that one."""

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self._parsed: dict[Hashable, _ParsedOp] = {}
        self._defined: list[tuple[str, Sequence[SSAValue]]] = []

    def parse_operation(self) -> Operation:
        if not (match := _OP_OF_BODY.match(self.text, self.pos)):
            return super().parse_operation()
        text = OpText(match[0])
        given = {name: self.ssa_values[name] for name in text.values if name in self.ssa_values}
        key = (
            text.wording,
            *repetitions([*text.values, *text.marks]),
            *(name in given and given[name][0].type for name in text.values),
        )
        if known := self._parsed.get(key):
            op = known.copy_for(text, self.ssa_values, self.current_line())
            self.ssa_values.update(zip(text.values, zip(op.results), strict=False))
            self._resume_from(match.end())
            return op
        line, self._defined = self.current_line(), []
        op = super().parse_operation()
        parsed = _ParsedOp(op, text, given, self._defined, line)
        if Counter(mark for *_, mark in parsed.marks) == Counter(text.marks):
            self._parsed[key] = parsed
        return op

    def _register_ssa_definition(self, name: str, values: Sequence[SSAValue], span: Span) -> None:
        super()._register_ssa_definition(name, values, span)
        self._defined.append((name, values))


class _ParsedOp:
    """An op, and where the names of its text have gone."""

    def __init__(
        self,
        op: Operation,
        text: OpText,
        given: Mapping[str, Sequence[SSAValue]],
        defined: Sequence[tuple[str, Sequence[SSAValue]]],
        line: int,
    ) -> None:
        self._op, self._text, self._line = op, text, line
        self._given = [(name, value) for name, (value,) in given.items()]
        self._defined = [(name, value) for name, (value,) in defined]
        self.marks = [
            (number, (key, texts))
            for number, inner in enumerate(ops_in(op))
            for key in inner.attributes.keys() & _MARKS
            if (texts := tuple(texts_in(inner.attributes[key])))
        ]
        """Each with the position of the op that bears it."""

    def copy_for(
        self, text: OpText, values: Mapping[str, Sequence[SSAValue]], line: int
    ) -> Operation:
        """Return what parsing another text of the same wording gives, where `values` are known."""
        names = dict(zip(self._text.values, text.values, strict=True))
        copies = {value: values[names[name]][0] for name, value in self._given}
        copy = self._op.clone(copies, clone_name_hints=False)
        for name, value in self._defined:
            if not names[name].isdigit():
                copies[value].name_hint = names[name]
        ops, marks = ops_in(copy), dict(zip(self._text.marks, text.marks, strict=True))
        for number, mark in self.marks:
            key, texts = marks[mark]
            ops[number].attributes[key] = with_texts(ops[number].attributes[key], texts)
        for op in ops:
            if isinstance(at := op.location, FileLineColLoc):
                moved = IntAttr(at.line.data + line - self._line)
                op.location = FileLineColLoc(at.filename, moved, at.column)
        return copy


def with_value_names(text: str, names: Sequence[str]) -> str:
    """Return a text in which the values have these names, in turn."""
    unused = iter(names)
    return _NAMES.sub(lambda match: f"%{next(unused)}" if match["value"] else match[0], text)
