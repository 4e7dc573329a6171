"""The JSON Schema of a config, for editors."""

from collections.abc import Iterable
from typing import Any

from pydantic.json_schema import models_json_schema

from autosched.config.presets import built_in_spaces
from autosched.config.sections import SAMPLERS, Sections
from autosched.ir.dtypes import DTYPE_NAMES
from autosched.machines.registry import built_in_targets, families, family_named
from autosched.space.settings import REWRITES, Space
from autosched.targets.target import Target

Schema = dict[str, Any]

_DESCRIPTIONS = {
    "Sections": {
        "workload": "What to tune: an einsum, an MLIR or ONNX file, or a Python function.",
        "target": "The machine: a built-in name, a YAML file, or a mapping.",
        "space": "What the search may choose from: a built-in name, a YAML file, or a mapping.",
        "objective": "Time measured with numpy, modelled for the device, both, or from a command.",
        "verify": "If false, nothing is executed under a device or command objective.",
        "search": "How long, and how, to search.",
        "compare": "Your own schedules by name, as files, to measure beside the winner.",
        "output": "The run folder. By default, runs/<the config's name>.",
    },
    "WorkloadSection": {
        "einsum": "Subscripts as numpy takes them, such as ik,k->i.",
        "python": "file.py:function, a program that is built with autosched.builder.",
        "file": "An MLIR or ONNX file.",
        "function": "Which of the file's functions.",
        "sizes": "The size of each index of an einsum, or of each named dimension.",
        "shapes": "The shapes of a file's arguments of dynamic size, such as {arg0: [64, 512]}.",
        "inputs": "An .npz file of arg0, arg1…, in place of generated inputs.",
        "operand_bits": "The significant bits of the data, for the device model.",
        "dtype": "The type of the operands.",
        "accumulate": "The type of an einsum's result, at least as wide as dtype.",
        "trips": "The mean trips of data-dependent loops, on the slowest leaf; or one an op.",
        "ranges": "The least and the greatest value of integer arguments, such as {arg0: [0, 49]}.",
        "resident": "Arguments that stay on the device between calls, such as [arg0].",
    },
    "Search": {
        "trials": "Distinct candidates to have measured in all.",
        "seed": "Seeds the sampler and the inputs.",
        "jobs": "Candidates measured at a time.",
        "sampler": "How the next candidate is chosen.",
        "timeout": "Seconds after which no new trial starts.",
        "trial_timeout": "Seconds after which a trial fails.",
        "trial_memory": "What a trial may allocate, such as 2GiB.",
        "start_from": "Folders of earlier runs, whose winners are tried first.",
    },
    "CommandSection": {
        "command": "A program and its arguments. Its last line is the seconds.",
        "folder": "Where it runs. By default, the config's folder.",
    },
    "Space": {
        "base": "The built-in space, or the file, that this one changes.",
        "allow": "The optional rewrites that the search may use.",
        "factors": "Whether a class may be cut by any factor, or by powers of two alone.",
        "units": "How many of a level may be used, such as {tasklet: [8, 16]}.",
        "min_occupancy": "The least occupancy, as a share of the highest in the space.",
        "split_floats": "If false, each float reduction stays on one leaf.",
        "pin": "Ops that must be on the host or on the device, such as {op3: host}.",
    },
    "Target": {
        "base": "The built-in target, or the file, that this one changes.",
        "family": "The kind of machine, which has its own kernels, costs and export.",
        "hierarchy": "The levels, from the outside in.",
        "costs": "The constants of the device model.",
    },
    "CodeLimits": {
        "memory": "The instruction memory, which holds all kernels of one binary.",
        "instruction": "The size of one instruction.",
        "registers": "How many values a loop can keep out of memory.",
        "saved_registers": "How many of those survive a call.",
        "unrolls": "The compiler unrolls a loop by itself if that takes fewer instructions.",
    },
    "Level": {
        "stack": "The most that a leaf's stack may take. It is sized from the kernels.",
        "code": "What limits the compiled kernels of a unit.",
        "name": "The level's name.",
        "count": "How many units of it each unit of the level above has.",
        "usable": "How many of its units work in the whole machine, if some are faulty.",
        "memory": "What the host scatters into. Exactly one level has it.",
        "scratchpad": "All that kernels can compute from.",
        "dma": "Transfers between the memory and the scratchpad.",
        "reserved": "What each unit in use takes from the scratchpad, as for a stack.",
    },
    "Dma": {
        "align": "Each row of a staged tile is a multiple of this many bytes.",
        "max": "The longest single transfer.",
    },
    "Constant": {
        "value": "The constant, in the unit that its name gives.",
        "source": "Where it comes from.",
        "measured": "Whether a measurement on hardware backs it.",
        "counted": "Whether it was counted in the output of the device's compiler.",
        "up_to": "The widest operands that were measured, in bits.",
    },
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
        "Level": dict.fromkeys(("memory", "scratchpad", "reserved", "stack"), size),
        "CodeLimits": dict.fromkeys(("memory", "instruction"), size),
        "Dma": dict.fromkeys(("align", "max"), size),
    }


def schema() -> Schema:
    models = [(model, "validation") for model in (Sections, Space, Target)]
    sections: dict[str, Schema] = models_json_schema(models)[1]["$defs"]  # pyright: ignore[reportArgumentType]
    typed = _as_typed()
    for name, section in sections.items():
        section["additionalProperties"] = False
        properties = section["properties"] | typed.get(name, {})
        for key, value in properties.items():
            default = section["properties"].get(key, {}).get("default")
            is_optional = key not in section.get("required", ()) and "anyOf" not in value
            form = {k: v for k, v in value.items() if k not in ("title", "default")}
            if key in typed.get(name, {}) or is_optional:  # An empty value stands for the default.
                form = _either(*form.get("anyOf", [form]), {"type": "null"})
            described = {"description": _DESCRIPTIONS[name][key], **form}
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
