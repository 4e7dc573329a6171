"""The types of `Result.summary` say what `result.json` holds."""

import json
from functools import reduce
from operator import or_
from types import UnionType
from typing import Union, get_args, get_origin, get_type_hints

import pytest
from pydantic import BaseModel
from typing_extensions import is_typeddict

import autosched
from autosched.store.result import Summary
from autosched.store.result_types import SummaryDict


def shape(kind):
    """Describe a model or a TypedDict by its JSON, in which a tuple is a list."""
    origin, arguments = get_origin(kind), get_args(kind)
    if is_typeddict(kind) or (isinstance(kind, type) and issubclass(kind, BaseModel)):
        hints = get_type_hints(kind)
        return {key: shape(hints[key]) for key in getattr(kind, "model_fields", hints)}
    if origin in (Union, UnionType, dict):
        return [origin is dict, *map(shape, arguments)]
    return ["list", shape(reduce(or_, arguments))] if origin in (list, tuple) else kind


def missing_keys(kind, value):
    if is_typeddict(kind) and isinstance(value, dict):
        yield from kind.__required_keys__ - value.keys()
        for key, inner in value.items():
            yield from missing_keys(get_type_hints(kind)[key], inner)
    elif get_origin(kind) in (list, dict) and value:
        for inner in value.values() if isinstance(value, dict) else value:
            yield from missing_keys(get_args(kind)[-1], inner)
    elif get_origin(kind) in (Union, UnionType):
        yield from missing_keys(get_args(kind)[0], value)


def test_the_types_are_those_of_the_schema():
    assert shape(SummaryDict) == shape(Summary)


@pytest.mark.parametrize(("objective", "trials"), [("both", 2), ("device", 2), ("wall", 0)])
def test_a_summary_is_a_dict_with_every_required_key(tmp_path, objective, trials):
    config = {"workload": {"einsum": "ik,k->i", "sizes": {"i": 8, "k": 8}}, "target": "tiny"}
    summary = autosched.tune(config, out=tmp_path, trials=trials, objective=objective).summary
    assert type(summary) is dict and summary == json.loads((tmp_path / "result.json").read_text())
    assert list(missing_keys(SummaryDict, summary)) == []
