"""Setting one key of a config, as `--set` and a sweep's grid do."""

from collections.abc import Mapping
from typing import Any

from autosched.documents import MAX_NESTING, Document, parse_document
from autosched.errors import InputError

_OWN_NAMES = (("workload", "sizes"), ("compare",), ("space", "pin"))
"""Under these keys stand the user's own names, whose letter case counts."""


def parse_override(text: str) -> tuple[str, Any]:
    """Parse `key.path=value`, whose value is YAML."""
    key, equals, value = text.partition("=")
    if not equals or not all(key.strip().split(".")):
        raise InputError(f"--set {text}: expected key.path=value")
    return key.strip(), parse_document(value, f"--set {key}").data


def override(document: Document, dotted: str, value: Any, place: str) -> None:
    """Set a key, which was typed at `place`. The data and places that it had stay as they are."""
    if dotted.count(".") >= MAX_NESTING:
        raise InputError(f"{place}: {dotted[:40]}…: a key has at most {MAX_NESTING} levels")
    document.data = _overridden(document.data, dotted.split("."), value, document, ())
    key = tuple(dotted.lower().split("."))
    kept = {k: v for k, v in document.places.items() if k[: len(key)] != key}
    document.places = {key[: n + 1]: place for n in range(len(key))} | kept


def _overridden(
    data: Any, path: list[str], value: Any, document: Document, key: tuple[str, ...]
) -> Any:
    if not path:
        return value
    if key in (("target",), ("space",)) and not isinstance(data, Mapping):
        from autosched.config.sections import Sections  # It loads the slow libraries.

        data = {"base": data or Sections.model_fields[key[0]].default}
    if data is not None and not isinstance(data, Mapping):
        raise document.error(f"cannot set '{path[0]}' in it, since it is no mapping", *key)
    mapping: dict[Any, Any] = dict(data or {})
    name = path[0]
    if key not in _OWN_NAMES:
        name = next(
            (known for known in mapping if str(known).lower() == name.lower()), name.lower()
        )
    mapping[name] = _overridden(mapping.get(name), path[1:], value, document, (*key, name.lower()))
    return mapping
