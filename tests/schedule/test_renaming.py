"""A schedule that is carried over to an equal function changes only its names."""

from autosched.schedule.renaming import renamed
from autosched.schedule.schedule import Schedule


def test_a_class_may_share_its_name_with_what_is_stationary():
    def steps(compute, name):
        return Schedule().select(compute).expand_dim(name, 2).accumulate(4, "row")

    assert renamed(steps("op0", "row"), {"op0": "op1"}, {"row": "col"}) == steps("op1", "col")
