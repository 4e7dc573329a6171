"""The JSON Schema of a config, for editors."""

import ast
import inspect
from collections.abc import Iterable
from itertools import pairwise
from typing import Any

from pydantic.json_schema import models_json_schema

from autosched.config.presets import built_in_spaces
from autosched.config.sections import SAMPLERS, Sections
from autosched.documents import Section
from autosched.ir.dtypes import DTYPE_NAMES
from autosched.machines.registry import built_in_targets, families, family_named
from autosched.space.settings import REWRITES, Space
from autosched.targets.target import Target

Schema = dict[str, Any]


def _descriptions(section: type[Section]) -> dict[str, str]:
    """Return the docstring of each key. pydantic could read them too, but at every import."""
    (definition,) = ast.parse(inspect.getsource(section)).body
    return {
        ast.unparse(key.target): ast.literal_eval(text.value)
        for key, text in pairwise(ast.iter_child_nodes(definition))
        if isinstance(key, ast.AnnAssign) and isinstance(text, ast.Expr)
    }


def _either(*schemas: Schema) -> Schema:
    return {"anyOf": list(schemas)}


def _named(name: str) -> Schema:
    return {"$ref": f"#/$defs/{name}"}


def _one_or_more(item: Schema) -> Schema:
    return _either(item, {"type": "array", "items": item})


def _mapping_of(value: Schema) -> Schema:
    return {"type": "object", "additionalProperties": value}


def _preset(built_in: Iterable[str], name: str) -> Schema:
    file = {"type": "string", "pattern": r"[./]"}
    return _either({"enum": list(built_in)}, file, _named(name))


def _as_typed() -> dict[str, dict[str, Schema]]:
    """Describe the keys whose validators take other forms than their annotations show."""
    count, anything = {"type": "integer", "minimum": 1}, {"const": "any"}
    text = {"type": "string", "pattern": r"^\d+(\.\d+)? *(([kKmMgG][iI]?)?[bB])?$"}
    size = _either({"type": "integer", "minimum": 0}, text)
    dtype = {"enum": [*DTYPE_NAMES, *(names[0] for names in DTYPE_NAMES.values())]}
    constant = _either({"type": "number", "minimum": 0}, _named("Constant"))
    trips = {"type": "number", "minimum": 0}
    names = (name for family in families() for name in family_named(family).constants)
    costs = {"properties": dict.fromkeys(names, constant), "additionalProperties": False}
    target, space = _preset(built_in_targets(), "Target"), _preset(built_in_spaces(), "Space")
    return {
        "Sections": {"target": target, "space": space},
        "WorkloadSection": {
            "dtype": dtype,
            "accumulate": dtype,
            "shapes": _mapping_of(_one_or_more(count)),
            "trips": _either(trips, _mapping_of(trips)),
            "ranges": _mapping_of(
                {"type": "array", "items": {"type": "integer"}, "minItems": 2, "maxItems": 2}
            ),
            "resident": _one_or_more({"type": "string"}),
        },
        "Search": {
            "sampler": {"enum": list(SAMPLERS)},
            "trial_memory": size,
            "start_from": _one_or_more({"type": "string"}),
        },
        "CommandSection": {
            "command": {"type": "array", "items": {"type": ["string", "number"]}, "minItems": 1}
        },
        "Space": {
            "base": space,
            "allow": _one_or_more({"enum": list(REWRITES)}),
            "units": _either(anything, _mapping_of(_either(anything, _one_or_more(count)))),
        },
        "Target": {
            "base": target,
            "family": {"enum": list(families())},
            "costs": {"type": "object", **costs},
        },
        "Level": dict.fromkeys(("memory", "scratchpad", "reserved", "stack", "row"), size),
        "CodeLimits": dict.fromkeys(("memory", "instruction"), size),
        "Dma": dict.fromkeys(("align", "max"), size),
    }


def schema() -> Schema:
    models = [(model, "validation") for model in (Sections, Space, Target)]
    sections: dict[str, Schema] = models_json_schema(models)[1]["$defs"]  # pyright: ignore[reportArgumentType]
    typed, classes = _as_typed(), {kind.__name__: kind for kind in Section.__subclasses__()}
    for name, section in sections.items():
        base = f"The built-in {name.lower()}, or the file, that this one changes."
        descriptions = {"base": base} | _descriptions(classes[name])
        section["additionalProperties"] = False
        properties = section["properties"] | typed.get(name, {})
        for key, value in properties.items():
            default = section["properties"].get(key, {}).get("default")
            is_optional = key not in section.get("required", ()) and "anyOf" not in value
            form = {k: v for k, v in value.items() if k not in ("title", "default")}
            if key in typed.get(name, {}) or is_optional:  # An empty value stands for the default.
                form = _either(*form.get("anyOf", [form]), {"type": "null"})
            described = {"description": descriptions[key], **form}
            section["properties"][key] = described | ({"default": default} if default else {})
    # Over a base, any key may be left out, and a level is changed under its own name.
    sections["LevelChange"] = {k: v for k, v in sections["Level"].items() if k != "required"}
    sections["Target"]["additionalProperties"] = _named("LevelChange")
    del sections["Space"]["required"], sections["Target"]["required"]
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        **sections.pop("Sections"),
        "title": "autosched config",
        "$defs": sections,
    }
