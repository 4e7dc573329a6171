"""Groups of equal layers, from invented results."""

import pytest

from autosched.store.groups import folded, is_model, layer_groups, task_groups
from autosched.store.remarks import caveats, remarks
from autosched.store.result import Summary
from autosched.store.verdicts import wins_and_losses


def layer(nodes, compute, seconds, runs_on="host"):
    return {
        "name": f"{next(iter(nodes))} ({', '.join(nodes.values())})",
        "nodes": list(nodes),
        "computes": [compute],
        "runs_on": runs_on,
        "device_s": seconds,
        "limited_by": "host",
        "software_floats_s": None,
    }


def task(name, computes, **more):
    times = dict.fromkeys(("baseline_s", "best_s", "share", "gain"), 1)
    return {"name": name, "computes": computes, "count": len(computes), "trials": 1} | times | more


def model(name_of, count=3):
    """Each block has a merged product with a combiner, a second product, and a norm."""
    layers = []
    for n in range(count):
        merged = {name_of(n, x): "MatMul" for x in "vqk"}
        layers += [
            layer({name_of(n, "cast"): "Cast"} | merged, f"a{n}", 4, "device"),
            layer(merged, f"a{n}_sum", 0.5),
            layer({name_of(n, "out"): "MatMul"}, f"b{n}", 2, "device"),
            layer({name_of(n, "norm"): "Mul"}, f"c{n}", 1),
        ]
    extras = {"a": {"host_only_s": 6}, "b": {"host_only_s": 1}, "c": {"too_short": True}}
    tasks = [task(x, [[f"{x}{n}"] for n in range(count)], **more) for x, more in extras.items()]
    return Summary(format=1, objective="device", trials={}, tasks=tasks, layers=layers)


def in_blocks(number, word):
    return f"block.{number}.{word}"


def test_equal_layers_share_a_row_and_a_name():
    summary = model(in_blocks)
    assert is_model(summary) and not is_model(model(in_blocks, count=1))
    assert [(x.name, x.count, x.runs_on, x.seconds) for x in task_groups(summary)] == [
        ("block.*.{k,q,v} (MatMul)", 3, "both", 13.5),
        ("block.*.out (MatMul)", 3, "device", 6),
        ("block.*.norm (Mul)", 3, "host", 3),
    ]
    assert [(x.count, x.seconds) for x in layer_groups(summary)] == [
        (3, seconds) for seconds in (12, 6, 3, 1.5)
    ]


@pytest.mark.parametrize(
    "name_of", [lambda n, word: f"{word}{'x' * n}", lambda n, word: f"n{n}{ord(word[0])}"]
)
def test_names_do_not_decide_the_groups(name_of):
    groups = task_groups(model(name_of))
    assert [(x.count, x.seconds) for x in groups] == [(3, 13.5), (3, 6), (3, 3)]
    assert len({x.name for x in groups}) == 3


def test_folding_loses_no_time():
    first, rest = folded(layer_groups(model(in_blocks)), 2, "layers")
    assert (first.seconds, rest.seconds, rest.name) == (12, 10.5, "3 other layers")


def test_gains_losses_and_unsearched_tasks_are_named():
    saves, loses, keeps, short = wins_and_losses(model(in_blocks))
    assert saves == "The device saves 4.5 s against the host in block.*.{k,q,v} (MatMul)."
    assert loses == "The device loses 3 s against the host in block.*.out (MatMul)."
    assert "1 of 3 tasks" in keeps and "did not try the device for 1 task " in short


def test_remarks_that_repeat_are_said_once():
    summary = model(in_blocks)
    summary.not_resident = {f"arg{n}": "it is written" for n in range(100)}
    summary.weak_checks = [f"rounding may move result{n}" for n in range(100)]
    (weak,), (moved,) = caveats(summary), remarks(summary)
    assert "99 more" in weak and "arg0, arg1, arg2 and 97 more do not stay" in moved
