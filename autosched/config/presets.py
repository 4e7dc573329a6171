"""Targets and spaces: a built-in name, a YAML file, or a mapping that may change a `base`."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, NoReturn

from autosched.documents import Document, Key, read_document
from autosched.errors import suggest
from autosched.machines.registry import built_in_targets, families, family_named
from autosched.space.settings import Space
from autosched.targets.constants import is_of_energy, is_rate
from autosched.targets.target import DEFAULT_FAMILY, Level, Target

_PACKAGE = Path(__file__).parents[1]
# A wheel holds the spaces inside the package, and a checkout beside it.
SPACES = next(filter(Path.is_dir, (_PACKAGE / "search_spaces", _PACKAGE.parent / "search_spaces")))
_MAX_BASES = 8

Presets = dict[str, dict[str, Any]]
"""The data of the built-in targets and spaces: under `target` and `space`, by name."""


def built_in_spaces() -> dict[str, Path]:
    return {path.stem: path for path in sorted(SPACES.glob("*.yaml"))}


@cache
def present_presets() -> Presets:
    return {
        kind: {name: read_document(path).data for name, path in files.items()}
        for kind, files in (("target", built_in_targets()), ("space", built_in_spaces()))
    }


@cache
def first_presets() -> Presets:
    """Return those of release 0.1.0, whose runs do not record them."""
    return read_document(Path(__file__).with_name("presets-0.1.0.yaml")).data


@dataclass(frozen=True)
class _Overlay:
    """A mapping that changes those before it, and where it was typed."""

    data: dict[str, Any]
    document: Document
    key: Key


def _overlays(
    value: object, origin: _Overlay, folder: Path, known: Mapping[str, Any], depth: int = 0
) -> Iterator[_Overlay]:
    """Yield the overlays from the innermost base outwards. `known` holds the built-in ones."""
    document, key = origin.document, origin.key
    if depth > _MAX_BASES:
        raise document.error(f"bases are nested more than {_MAX_BASES} deep, or in a circle", *key)
    if isinstance(value, str | Path):
        name, path = str(value).strip().lower(), folder / value
        if name in known:
            inner = Document(known[name], f"the built-in {name}")
        elif path.suffix or os.path.isfile(path):
            inner = read_document(path)
        else:
            raise document.error(
                f"'{value}' is neither built in nor a file; {suggest(str(value), known)}", *key
            )
        yield from _overlays(
            inner.data or {}, _Overlay({}, inner, ()), path.parent, known, depth + 1
        )
    elif isinstance(value, Mapping):
        data = document.lowered(value, *key)
        if (base := data.pop("base", None)) is not None:
            yield from _overlays(
                base, replace(origin, key=(*key, "base")), folder, known, depth + 1
            )
        yield replace(origin, data=data)
    else:
        raise document.error("expected a name, a file or a mapping", *key)


def resolve_space(
    value: object, document: Document, folder: Path, presets: Presets | None = None
) -> Space:
    origin, data, space = _Overlay({}, document, ("space",)), dict[str, Any](), None
    for source in ("default", value):
        for overlay in _overlays(source, origin, folder, (presets or present_presets())["space"]):
            data |= {key: entry for key, entry in overlay.data.items() if entry is not None}
            space = overlay.document.validate(Space, data, *overlay.key)
    assert space is not None
    return space


def resolve_target(
    value: object, document: Document, folder: Path, presets: Presets | None = None
) -> Target:
    target, known = None, (presets or present_presets())["target"]
    for overlay in _overlays(value, _Overlay({}, document, ("target",)), folder, known):
        changes, costs = dict(overlay.data), target and target.costs
        family = target.family if target else DEFAULT_FAMILY
        if not isinstance(changes.get("family", {}), Mapping):  # A mapping changes a level.
            family = changes.pop("family") or family
        if "costs" in changes:
            costs = _changed_costs(costs, changes.pop("costs"), overlay)
        if "hierarchy" in changes:
            hierarchy = {"hierarchy": changes.pop("hierarchy")}
            target = overlay.document.validate(Target, hierarchy, *overlay.key)
        elif target is None:
            overlay.document.validate(Target, changes, *overlay.key)
        assert target is not None
        levels = _changed_levels(target, changes, overlay)
        data = {"family": family, "hierarchy": levels, "costs": costs}
        _check_family(target := overlay.document.validate(Target, data, *overlay.key), overlay)
    assert target is not None
    return target


def _check_family(target: Target, overlay: _Overlay) -> None:
    """Raise InputError unless the target's family exists, and takes its constants."""

    def refuse(message: str, *key: str) -> NoReturn:
        raise overlay.document.error(message, *overlay.key, *key)

    if target.family not in families():
        refuse(f"unknown family '{target.family}'; {suggest(target.family, families())}", "family")
    if reason := family_named(target.family).why_not_target(target):
        refuse(reason)
    if target.costs is None:
        return
    rules = family_named(target.family).constants
    for name, constant in target.costs.items():
        if name not in rules:
            refuse(f"unknown constant; {suggest(name, rules)}", "costs", name)
        if is_rate(name) and constant.value < 1e-9:
            refuse("expected a value above 0", "costs", name)
    if missing := [name for name in rules if rules[name].is_required and name not in target.costs]:
        refuse(f"these constants are required: {', '.join(missing)}", "costs")
    of_energy = [name for name in rules if is_of_energy(name)]
    if 0 < len(missing := [x for x in of_energy if x not in target.costs]) < len(of_energy):
        refuse(f"energy needs these constants too: {', '.join(missing)}", "costs")
    if not missing:
        busy, waiting = (target.costs[f"host_{x}_watts"].value for x in ("busy", "waiting"))
        if not busy or waiting > busy:
            message = (
                f"host_busy_watts must be above 0, and at least host_waiting_watts ({waiting:g})"
            )
            refuse(message, "costs")


def _changed_costs(costs: Any, changes: Any, overlay: _Overlay) -> Any:
    """A constant that is given replaces the base's, with its source. An empty key drops all."""
    if not isinstance(changes, Mapping):
        return changes
    return {**(costs or {}), **overlay.document.lowered(changes, *overlay.key, "costs")}


def _changed_levels(
    target: Target, changes: dict[str, Any], overlay: _Overlay
) -> tuple[Level, ...]:
    """Each change stands under its level's name."""
    document, levels = overlay.document, {level.name: level for level in target.hierarchy}
    for name, change in changes.items():
        key = (*overlay.key, name)
        if name not in levels:
            raise document.error(
                f"unknown key; {suggest(name, [*levels, 'base', *Target.model_fields])}", *key
            )
        if not isinstance(change, Mapping):
            raise document.error("expected a mapping, such as {count: 2}", *key)
        old, new = levels[name].model_dump(), document.lowered(change, *key)
        if old["dma"] and isinstance(new.get("dma"), Mapping):
            new["dma"] = old["dma"] | document.lowered(new["dma"], *key, "dma")
        levels[name] = document.validate(Level, old | new, *key)
    return tuple(levels.values())
