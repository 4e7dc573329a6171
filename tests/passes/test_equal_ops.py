"""An op that equals an earlier one gets just the compute that it would get alone."""

import re

import pytest

from autosched.frontends.mlir import programs_in
from autosched.frontends.program import Request
from autosched.ir.analysis.loops import before, statements, terminator_of
from autosched.ir.analysis.structure import values_of
from autosched.ir.analysis.views import View
from autosched.ir.dialect.compute import computes_in
from autosched.ir.text.mlir import parse_module, print_op
from autosched.passes import offload
from autosched.passes.lift_constants import add_argument
from tests.handwritten import NUMPY, handwritten
from tests.harness import seeds
from tests.random_programs import random_program


def twice(function):
    """Return a function that does it all again, on further arguments."""
    function = function.clone()
    block, end = function.body.block, terminator_of(function.body.block)
    copies = {x: add_argument(function, len(block.args), x.type) for x in block.args}
    for op in statements(block):
        before(end).insert(op.clone(copies))
    end.operands = [*end.operands, *map(copies.get, end.operands)]
    function.res_attrs = None
    function.update_function_type()
    return function


def offloaded_text(function):
    """Return the sorted lines without names, and the part of an array that each operand is."""
    offload.offload(function := twice(function))
    ops = [op for op in function.walk() if not isinstance(op, View)]
    arrays = [value for op in ops for value in values_of(op)]
    windows = [x.window for op in computes_in(function).values() for x in op.distribution]
    places = [(arrays.index(x.root), x.offset.constant, x.shape, x.strides) for x in windows]
    return sorted(re.sub(r"%\w+", "%", print_op(function)).splitlines()), places


def assert_copied_alike(function, monkeypatch):
    copied = offloaded_text(function)
    with monkeypatch.context() as patch:
        patch.setattr(offload, "equal_ops", lambda ops: [])
        assert copied == offloaded_text(function)


@pytest.mark.parametrize("case", [*NUMPY, *seeds()])
def test_a_copied_compute_is_the_one_that_offloading_gives(case, monkeypatch):
    text = (handwritten(case) if case in NUMPY else random_program(case)).text
    (program,) = programs_in(parse_module(text, "test.mlir"), "test.mlir", Request())
    assert_copied_alike(program.function, monkeypatch)
