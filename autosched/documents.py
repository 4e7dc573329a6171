"""YAML files that users type, read within limits, with errors that name the line."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, TypeVar, cast

import yaml
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationError,
    model_validator,
)
from pydantic_core import PydanticCustomError
from yaml.reader import Reader, ReaderError

from autosched.errors import InputError, suggest
from autosched.files import read_bytes

MAX_BYTES = 1 << 20
MAX_NESTING = 32
MAX_NODES = 20_000

Key = tuple[str | int, ...]
SectionT = TypeVar("SectionT", bound=BaseModel)

_TAB_OUTSIDE_QUOTES = re.compile(r"""("(?:[^"\\\n]|\\.)*"|'[^'\n]*')|\t""")
_NULL = "tag:yaml.org,2002:null"


def _lowered(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


AnyCase = BeforeValidator(_lowered)
Word = Annotated[str, AnyCase]


def problem(message: str, *key: str | int) -> PydanticCustomError:
    """Return a validator's error: what is wrong, and under which of the value's keys."""
    return PydanticCustomError("problem", "{message}", {"message": message, "key": key})


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise problem("a path cannot hold a NUL character")
    return text


PathText = Annotated[str, AfterValidator(_without_nul)]


def lower_keys(mapping: Mapping[Any, Any]) -> dict[str, Any]:
    lowered: dict[str, Any] = {}
    for key, value in mapping.items():
        if str(key).lower() in lowered:
            raise problem("this key is given twice", str(key))
        lowered[str(key).lower()] = value
    return lowered


class Section(BaseModel):
    """A mapping with known keys, in any letter case. An empty value stands for the default."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, data: object) -> object:
        if isinstance(data, cls):
            return data
        if not isinstance(data, Mapping):
            raise problem(
                f"expected a mapping with keys such as {', '.join([*cls.model_fields][:3])}"
            )
        lowered = lower_keys(cast(Mapping[Any, Any], data))
        for key in lowered:
            if key not in cls.model_fields:
                raise problem(f"unknown key; {suggest(key, cls.model_fields)}", key)
        return {key: value for key, value in lowered.items() if value is not None}


@dataclass
class Document:
    """Plain data, and where each part of it was typed. Scalars are text until validated."""

    data: Any
    name: str
    places: dict[Key, str] = field(default_factory=dict[Key, str])

    def place(self, *key: str | int) -> str:
        """Return `file:line: dotted.key`, for the longest part of the key that was typed."""
        lowered = tuple(str(part).lower() for part in key)
        known = (self.places.get(lowered[:n]) for n in range(len(key), 0, -1))
        where = next(filter(None, known), self.name)
        return f"{where}: {'.'.join(map(str, key))}" if key else where

    def error(self, message: str, *key: str | int) -> InputError:
        return InputError(f"{self.place(*key)}: {message}")

    def lowered(self, mapping: Mapping[Any, Any], *key: str | int) -> dict[str, Any]:
        """Return a mapping that stands under `key`, with its own keys in lower case."""
        try:
            return lower_keys(mapping)
        except PydanticCustomError as error:
            raise self.error(error.message(), *key, *(error.context or {})["key"]) from None

    def validate(self, section: type[SectionT], data: object, *key: str | int) -> SectionT:
        """Read `data`, which stands under `key`, as a section."""
        try:
            return section.model_validate(data)
        except ValidationError as errors:
            error = errors.errors()[0]
            path = [*key, *error["loc"], *error.get("ctx", {}).get("key", ())]
            message = error["msg"].replace("Input should be", "expected").split(", unable")[0]
            if error["type"] == "missing":
                message = "this key is required"
            elif error["type"] != "problem":
                message = f"{message}, not {str(error['input'])[:60]!r}"
            raise self.error(message, *path) from None


def read_document(path: Path) -> Document:
    data = read_bytes(path, MAX_BYTES)
    try:
        text = Reader(data).prefix(len(data) + 1).removesuffix("\0")
    except ReaderError as error:
        line = data.count(b"\n", 0, error.position) + 1
        raise InputError(
            f"{path}:{line}: this is not UTF-8 text ({error.reason}); save it as UTF-8"
        ) from None
    return parse_document(text.replace("\xa0", " "), str(path))


def parse_document(text: str, name: str) -> Document:
    hint = "; a tab counts as four spaces" if "\n\t" in text else ""
    text = _TAB_OUTSIDE_QUOTES.sub(lambda match: match[1] or "    ", text)
    document = Document(None, name)
    try:
        _check_size(text, name)
        root = yaml.compose(text, yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        line = min(mark.line + 1, text.rstrip().count("\n") + 1) if mark else 1
        cause = ", ".join(filter(None, (error.context, error.problem)))
        raise InputError(f"{name}:{line}: this is not valid YAML: {cause}{hint}") from None
    except yaml.YAMLError as error:
        raise InputError(f"{name}: this is not valid YAML: {str(error).splitlines()[0]}") from None
    if root is not None:
        document.data = _Converter(document).convert(root, ())
    return document


def _check_size(text: str, name: str) -> None:
    depth = 0
    for count, event in enumerate(yaml.parse(text, yaml.SafeLoader)):
        if isinstance(event, yaml.CollectionStartEvent):
            depth += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            depth -= 1
        if depth > MAX_NESTING or count > MAX_NODES:
            raise _too_large(f"{name}:{event.start_mark.line + 1 if event.start_mark else 1}")


def _too_large(place: str) -> InputError:
    return InputError(
        f"{place}: past the limits of {MAX_NESTING} levels of nesting "
        f"and {MAX_NODES:,} values, with aliases expanded"
    )


@dataclass
class _Converter:
    document: Document
    nodes: int = 0

    def convert(self, node: yaml.Node, key: Key, depth: int = 0) -> Any:
        self.nodes += 1
        if self.nodes > MAX_NODES or depth > MAX_NESTING:
            raise _too_large(self._place(node))
        if isinstance(node, yaml.SequenceNode):
            for number, item in enumerate(node.value):
                self.document.places[*key, str(number)] = self._place(item)
            return [self.convert(x, (*key, str(n)), depth + 1) for n, x in enumerate(node.value)]
        if not isinstance(node, yaml.MappingNode):
            return None if node.tag == _NULL else node.value
        inherited: dict[str, Any] = {}
        mapping: dict[str, Any] = {}
        for name, value in node.value:
            if not isinstance(name, yaml.ScalarNode):
                raise InputError(f"{self._place(name)}: a key must be a plain word")
            if name.value == "<<" and isinstance(value, yaml.MappingNode):
                inherited |= self.convert(value, key, depth + 1)
                continue
            if name.value in mapping:
                raise InputError(f"{self._place(name)}: the key '{name.value}' is given twice")
            self.document.places[*key, name.value.lower()] = self._place(name)
            mapping[name.value] = self.convert(value, (*key, name.value.lower()), depth + 1)
        return inherited | mapping

    def _place(self, node: yaml.Node) -> str:
        return f"{self.document.name}:{node.start_mark.line + 1}"


def known_word(value: object, words: tuple[str, ...]) -> str:
    if (word := str(value).strip().lower()) not in words:
        raise problem(f"unknown value '{value}'; {suggest(word, words)}")
    return word


def one_of(*words: str) -> BeforeValidator:
    return BeforeValidator(lambda value: known_word(value, words))


def listed(value: object) -> object:
    return [value] if isinstance(value, str | int) else value
