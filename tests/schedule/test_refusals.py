"""A step that would change the program's meaning is refused, with its place and the reason."""

import pytest

from autosched import InputError, Schedule, ScheduleError
from autosched.frontends.einsum import Einsum, build_einsum
from autosched.ir.text.mlir import print_op
from autosched.schedule.schedule import apply_schedule
from tests.handwritten import handwritten
from tests.harness import offloaded

S = Schedule()


def program(name):
    if name == "gemv":
        return offloaded(
            print_op(build_einsum(Einsum.parse("ik,k", {"i": 6, "k": 4}), "i32", "i32"))
        )
    return offloaded(handwritten(name).text)


@pytest.mark.parametrize(
    ("name", "schedule", "reason"),
    [
        (
            "gemv",
            S.lift(),
            "cannot spread k: it is a reduction class of %result; use split_reduction",
        ),
        ("gemv", S.expand_dim(0, 4), "4 does not divide 6"),
        ("gemv", S.expand_dim(0, 0), "at least 1"),
        ("gemv", S.swap_dims(0, 1), "there is no dimension 1"),
        (
            "gemv",
            S.peel_right().peel_left(),
            "step 2: peel_left: the workgroup has no dimension left",
        ),
        ("gemv", S.peel_right().split_reduction(0, 2), "parallel class; use lift"),
        ("gemv", S.expand_dim("j", 2), "there is no class 'j'"),
        ("gemv", S.expand_dim("k", 2), "'k' is a loop of the kernel, and no dimension"),
        ("gemv", S.tile("i", 2), "'i' is a dimension of the workgroup, and no loop"),
        ("gemv", S.expand_dim("i", 2, "k"), "needs a name of its own"),
        ("gemv", S.expand_dim("i", 2).arrange(["i"]), "'i.outer' is in no group"),
        ("gemv", S.arrange(["i", 0]), "'i' is given twice"),
        ("gemv", S.pad({"n": 8}), "there is no class 'n'"),
        ("gemv", S.unroll("k", 3), "3 does not divide 4"),
        ("gemv", S.tile("k", 2).stage("k.tile").unroll("k.tile", 2), "it stages data"),
        ("scan", S.tile(0, 4).unroll(0, 2), "both are sequential"),
        ("gemv", S.narrow(2), "it is an output"),
        ("gemv", S.factor_out(), "a zero point or a scale"),
        ("softmax", S.multiply_bytewise(), "no product of two loaded i32"),
        ("gemv", S.share(0, 1), "differs along dimension 0"),
        ("gemv", S.share(2, 0), "it is an output"),
        ("gemv", S.pad([5]), "cannot pad a size of 6 to 5"),
        ("gemv", S.stage(align=3), "power of two"),
        ("gemv", S.absorb(), "does not stand directly in a host loop"),
        ("gemv", S.peel_reduction(0, 2).absorb(), "iterations write the same part"),
        ("gemv", S.select("op1").peel_left(), "no compute 'op1'; did you mean 'op0'"),
        ("scan", S.lift(), "sequential class"),
        ("scan", S.split_reduction(0, 2), "sequential class"),
        ("scan", S.tile(0, 4).reorder([1, 0]), "both are sequential"),
        ("softmax", S.split_reduction(0, 2), "work outside this loop"),
        ("softmax", S.reorder([1, 0]), "not one perfect nest"),
        ("shift", S.peel_left(), "would overwrite the part of %x that others read"),
        ("two_layers", S.select("op0").expand_dim(0, 8).merge_dims(1, 0), "outer dimension first"),
    ],
)
def test_refusal_leaves_the_program_untouched(name, schedule, reason):
    function = program(name)
    before = print_op(function)
    with pytest.raises(ScheduleError, match=reason):
        apply_schedule(function, schedule)
    assert print_op(function) == before


def test_a_failing_step_of_a_script_is_named_by_its_line():
    script = Schedule.parse(str(S.peel_right().tile(1, 3)))
    with pytest.raises(ScheduleError, match=r":4:3: tile: 3 does not divide 4"):
        apply_schedule(program("gemv"), script)


def test_a_misspelt_step_gets_a_suggestion():
    with pytest.raises(
        InputError, match=r":3:3: unknown op.*did you mean 'transform.cnm.peel_right'"
    ):
        Schedule.parse(str(S.peel_right()).replace("right", "rihgt"))


def test_a_schedule_is_a_value():
    first, second = (S.select("a b").stage(0, 8, shared=True).pad([1, 2]) for _ in range(2))
    assert {first, second, Schedule.parse(str(first))} == {first}
    assert len(S) == 0
