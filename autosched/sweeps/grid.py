"""A sweep file: a base config, and the cells that change it."""

import itertools
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import prod
from pathlib import Path
from typing import Any

import yaml

from autosched.config.config import Config, ConfigSource, config_of
from autosched.config.overrides import override
from autosched.config.sections import Sections
from autosched.digests import text_digest
from autosched.documents import Document, PathText, Section, read_document
from autosched.errors import InputError, suggest
from autosched.files import relative_path
from autosched.store.manifest import as_text
from autosched.sweeps.paths import anchored, with_paths

MAX_CELLS = 10_000
_NAME_LENGTH = 72


class _SweepSections(Section):
    base: Any = None
    grid: Any = None
    cases: Any = None
    folder: PathText = "."
    output: PathText | None = None


@dataclass(frozen=True)
class _Setting:
    key: str
    value: Any
    place: str


@dataclass(frozen=True)
class Cell:
    name: str
    keys: dict[str, str]
    """The values that it sets, as they were typed."""
    config: Config
    place: str

    def error(self, problem: object) -> InputError:
        return _cell_error(problem, self.keys, self.place)

    def value_of(self, key: str) -> str | None:
        """Return the cell's own value, or the one that it has from the base."""
        if key in self.keys:
            return self.keys[key]
        config, parts = self.config, key.split(".")
        found: Any = config.sections.model_dump(mode="json", exclude_none=True)
        found["workload"] = config.workload.model_dump(mode="json", exclude_defaults=True)
        if len(parts) > 1:
            target = config.target
            costs = {name: f"{x.value:.12g}" for name, x in (target.costs or {}).items()}
            levels = {level.name: level.model_dump(mode="json") for level in target.hierarchy}
            found["target"] = levels | {"costs": costs}
            found["space"] = config.space.model_dump(mode="json")
        for part in parts:
            found = found.get(part) if isinstance(found, dict) else None
        return None if found is None else as_text(_plain(found))


@dataclass(frozen=True)
class Grid:
    cells: list[Cell]
    keys: list[str]
    folder: Path
    """What the paths in `grid` and `cases` are relative to."""
    output: Path
    data: dict[str, Any]
    """The sweep with its base filled in, whose paths are absolute."""

    def filled_in(self, sweep_folder: Path) -> str:
        """Return YAML that stands in `sweep_folder` and resumes the sweep, with relative paths."""
        home = self.folder.resolve()

        def relative(text: str, is_word: bool) -> str:
            is_own = os.path.isfile(text) and Path(text).is_relative_to(home)
            if not Path(text).is_absolute() or (is_word and not is_own):
                return text
            return f"./{relative_path(Path(text), home)}"

        data = self.data | {
            "base": with_paths(self.data["base"], (), relative),
            "folder": relative_path(home, sweep_folder),
            "output": ".",
        }
        return yaml.safe_dump(data, sort_keys=False, allow_unicode=True)


def read_grid(source: ConfigSource) -> Grid:
    """Every cell's config is validated."""
    if isinstance(source, Mapping):
        document, beside, name = Document(_plain(source), "sweep"), Path(), "sweep"
    else:
        document, beside, name = read_document(Path(source)), Path(source).parent, Path(source).stem
    if isinstance(document.data, Mapping) and "workload" in document.lowered(document.data):
        raise document.error("this is a config; a sweep names one as its `base`", "workload")
    sections = document.validate(_SweepSections, document.data or {})
    folder = beside / sections.folder
    base, base_folder = _base(sections.base, document, folder)
    cells: dict[str, Cell] = {}
    for settings in _combinations(sections, document):
        cell = _cell(settings, base, base_folder, folder)
        cells.setdefault(cell.name, cell)
    defaults = {key: Sections.model_fields[key].default for key in ("target", "space")}
    data = {
        "base": base.data | {k: v for k, v in defaults.items() if base.data.get(k) is None},
        **sections.model_dump(include={"grid", "cases"}, exclude_none=True),
    }
    return Grid(
        list(cells.values()),
        list(dict.fromkeys(key for cell in cells.values() for key in cell.keys)),
        folder,
        beside / os.path.expanduser(sections.output or f"runs/{name}"),
        data,
    )


def _base(value: Any, sweep: Document, folder: Path) -> tuple[Document, Path]:
    if isinstance(value, str):
        if not os.path.isfile(path := folder / value):
            raise sweep.error(f"there is no file {path}", "base")
        base, folder = read_document(path), path.parent
    else:
        places = {key[1:]: place for key, place in sweep.places.items() if key[0] == "base"}
        base = Document(value, places.get((), sweep.name), places)
    if not isinstance(base.data or {}, Mapping):
        raise sweep.error("expected a config, as a file or a mapping", "base")
    data = {key: part for key, part in base.lowered(base.data or {}).items() if key != "output"}
    return replace(base, data=anchored(data, (), folder)), folder


def _combinations(sections: _SweepSections, document: Document) -> Iterator[Sequence[_Setting]]:
    """Yield the grid's product, and then the cases."""
    grid, cases = sections.grid or {}, sections.cases or []
    if not isinstance(grid, Mapping):
        raise document.error("expected a mapping, such as {search.seed: [0, 1]}", "grid")
    if not isinstance(cases, list):
        raise document.error("expected a list, such as [{search.seed: 1}]", "cases")
    if not (grid or cases):
        raise document.error("it has no cells; give it a `grid`, or `cases`")
    axes = [_axis(key, values, document) for key, values in grid.items()]
    count = len(cases) + (prod(map(len, axes)) if axes else 0)
    if count > MAX_CELLS:
        raise document.error(f"it has {count:,} cells, and the limit is {MAX_CELLS:,}", "grid")
    if axes:
        yield from itertools.product(*axes)
    for number, case in enumerate(cases):
        if not isinstance(case, Mapping):
            raise document.error("expected a mapping, such as {search.seed: 1}", "cases", number)
        own = [_setting(k, v, document, "cases", number, k) for k, v in case.items()]
        yield own or [_Setting("", None, _line(document, "cases", number))]


def _axis(key: str, values: Any, document: Document) -> list[_Setting]:
    if isinstance(values, Mapping) or values in (None, []):
        hint = "expected a list of values under a dotted key, such as search.seed: [0, 1]"
        raise document.error(hint, "grid", key)
    values = values if isinstance(values, list) else [values]
    return [_setting(key, value, document, "grid", key, n) for n, value in enumerate(values)]


def _setting(key: str, value: Any, document: Document, *where: str | int) -> _Setting:
    place, parts = _line(document, *where), key.strip().split(".")
    known = [name for name in Sections.model_fields if name != "output"]
    if not all(parts) or parts[0].lower() not in known:
        raise InputError(f"{place}: {key}: a cell has no such key; {suggest(parts[0], known)}")
    # Index letters and the names of schedules are the user's own, in their own letter case.
    lowered = [part.lower() for part in parts]
    fixed = 1 if lowered[0] == "compare" else 2 if lowered[0] == "workload" else len(parts)
    return _Setting(".".join(lowered[:fixed] + parts[fixed:]), value, place)


def _line(document: Document, *key: str | int) -> str:
    return document.place(*key).removesuffix(f": {'.'.join(map(str, key))}")


def _cell(settings: Sequence[_Setting], base: Document, base_folder: Path, folder: Path) -> Cell:
    place, settings = settings[0].place, [setting for setting in settings if setting.key]
    keys, document = {setting.key: as_text(setting.value) for setting in settings}, replace(base)
    try:
        if len(keys) < len(settings):
            raise InputError("a key is given twice")
        for setting in sorted(settings, key=lambda setting: setting.key.count(".")):
            value = anchored(setting.value, tuple(setting.key.lower().split(".")), folder)
            override(document, setting.key, value, setting.place)
        return Cell(_name(keys), keys, config_of(document, base_folder, "cell"), place)
    except InputError as error:
        is_placed = str(error).startswith(tuple(f"{setting.place}: " for setting in settings))
        raise (error if is_placed else _cell_error(error, keys, place)) from None


def _cell_error(problem: object, keys: Mapping[str, str], place: str) -> InputError:
    cell = ", ".join(f"{key}={value}" for key, value in keys.items()) or "that changes nothing"
    return InputError(f"{place}: in the cell {cell}: {problem}")


def _name(keys: Mapping[str, str]) -> str:
    """It does not depend on the other cells, or on the order of the keys."""
    pairs = sorted(keys.items())
    words = "_".join(f"{key.split('.', 1)[-1]}-{value}" for key, value in pairs) or "base"
    safe = re.sub(r"[^A-Za-z0-9._]+", "-", words)[:_NAME_LENGTH].strip("-._")
    return f"{safe}_{text_digest(json.dumps(pairs))[:8]}"


def _plain(value: Any) -> Any:
    """Return Python's data as a YAML file gives it, with its scalars as text."""
    if isinstance(value, Mapping):
        return {str(key): _plain(part) for key, part in value.items()}
    if isinstance(value, Iterable) and not isinstance(value, str):
        return list(map(_plain, value))
    return None if value is None else str(value).lower() if isinstance(value, bool) else str(value)
