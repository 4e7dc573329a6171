"""The prices of single ops, against the instructions that their compiled C executes."""

import numpy as np
import pytest

from autosched.ir.dtypes import dtype_of
from autosched.ir.scalars import constant_of
from autosched.ir.text.mlir import parse_module
from autosched.machines.upmem.export.widths import in_32_bits
from autosched.machines.upmem.layout.code import arithmetic, compile_body
from autosched.machines.upmem.layout.instructions import instructions_of
from autosched.machines.upmem.layout.steps import steps_of
from tests.ir.test_scalars import CASTS, ops_on
from tests.spaces import config_of

COUNTED = [
    ("math.exp %a", "f32", None, 2673.9),
    ("math.exp %a", "f64", None, 12648.1),
    ("math.exp %a", "f16", None, 2712),
    ("math.log %a", "f32", None, 3086.4),
    ("math.tanh %a", "f32", None, 3853.6),
    ("math.erf %a", "f32", None, 3791.9),
    ("math.sin %a", "f32", None, 1634.2),
    ("math.sin %a", "f64", None, 7859.2),
    ("math.sqrt %a", "f32", None, 310.6),
    ("math.floor %a", "f32", None, 87.4),
    ("math.powf %a, %b", "f32", None, 782),
    ("math.powf %a, %b", "f64", None, 39700.9),
    ("math.powf %a, %b", "f64", 3.0, 1270.1),
    ("arith.divf %a, %b", "f32", 8.0, 171),
    ("arith.cmpf olt, %a, %b", "f32", None, 14.6),
    ("arith.maximumf %a, %b", "f32", None, 10.2),
    ("arith.maximumf %a, %b", "f32", 0.0, 5.5),
    ("arith.addf %a, %b", "f16", None, 122.8),
    ("arith.maxsi %a, %b", "i32", None, 1.5),
    ("arith.minsi %a, %b", "i64", None, 2.6),
    ("arith.cmpi slt, %a, %b", "i64", None, 2),
    ("arith.divsi %a, %b", "i32", None, 27),
    ("arith.divui %a, %b", "i32", 100, 35),
    ("arith.remsi %a, %b", "i32", 1000, 49),
    ("arith.floordivsi %a, %b", "i32", 4, 4),
    ("arith.floordivsi %a, %b", "i64", None, 67.3),
    ("arith.divsi %a, %b", "i64", 1000, 1140.8),
]
"""An op, its type, the value of `%b` if that is a constant, and the mean that it executed."""


def op_of(text, type, constant=None):
    second = "" if constant is None else f"%b = arith.constant {constant} : {type}\n"
    parameters = f"%a: {type}" if second else f"%a: {type}, %b: {type}"
    module = parse_module(f"func.func @f({parameters}) {{\n{second}%r = {text}\nreturn\n}}")
    return [op for op in module.walk() if op.results][-1]


def machine_with(**costs):
    return config_of(target={"base": "upmem-rank", "costs": costs}).machine


def cycles(op, machine):
    code = compile_body([arithmetic(op, instructions_of(op), frozenset())], machine.target)
    return sum(count * machine.values[name] for name, count in code.counts.items())


@pytest.mark.parametrize(("text", "type", "constant", "executed"), COUNTED)
def test_an_op_costs_what_it_executes(text, type, constant, executed):
    op = op_of(f"{text} : {type}", type, constant)
    assert cycles(op, machine_with()) == pytest.approx(executed, rel=0.1)


@pytest.mark.parametrize("type", CASTS)
def test_every_op_has_a_price(type):
    machine = machine_with()
    for text, _ in ops_on(type):
        op = op_of(text, type)
        assert 0 <= (cycles(op, machine) if instructions_of(op) else 0) < 50_000, text


def test_cheap_float_arithmetic_makes_routines_and_comparisons_cheap():
    machine = machine_with(f32_add_cycles=1, f32_multiply_cycles=1, f32_divide_cycles=1)
    assert cycles(op_of("math.exp %a : f32", "f32"), machine) < 40
    assert cycles(op_of("arith.maximumf %a, %b : f32", "f32"), machine) < 1.5


def test_a_target_that_gives_an_ops_own_constant_pays_that_alone():
    machine = machine_with(f32_math_cycles=9, divide_cycles=4, divide_i64_cycles=0)
    assert cycles(op_of("math.tanh %a : f32", "f32"), machine) == 9
    assert cycles(op_of("arith.floordivsi %a, %b : i32", "i32", 7), machine) == 4
    assert cycles(op_of("arith.remui %a, %b : i64", "i64"), machine) == 0
    stepped = machine_with(divide_cycles=4, divide_bit_cycles=2)
    assert cycles(op_of("arith.divui %a, %b : i32", "i32", 7), stepped) == pytest.approx(4 + 2 * 29)


@pytest.mark.parametrize("name", ["divsi", "remui"])
@pytest.mark.parametrize("type", ["i8", "i32", "i64"])
@pytest.mark.parametrize("constant", [None, 7, -100])
def test_the_modelled_steps_are_the_mean_of_evenly_spread_operands(name, type, constant):
    op = op_of(f"arith.{name} %a, %b : {type}", type, constant)
    dtype, steps = dtype_of(op.results[0].type), steps_of(op)
    a, b = np.frombuffer(np.random.default_rng(0).bytes(1 << 18), dtype).reshape(2, -1)
    counted = steps.count(a, b if constant is None else np.asarray(constant_of(op.rhs), dtype))
    assert counted.mean() == pytest.approx(instructions_of(op)[steps.constant], abs=0.06)


def test_a_multiply_steps_through_its_smaller_operand():
    steps = steps_of(op_of("arith.muli %a, %b : i32", "i32"))
    assert steps.count(np.int32([0, 5, -1, -1]), np.int32([9, 300, 8, -2])).tolist() == [
        1,
        3,
        4,
        32,
    ]
    assert steps_of(op_of("arith.divsi %a, %b : i32", "i32", 8)) is None


@pytest.mark.parametrize(("extend", "name"), [("extsi", "i8"), ("extui", "u8")])
def test_a_computed_byte_is_reloaded_for_the_8_bit_multiply(extend, name):
    module = parse_module(f"""func.func @f(%m: memref<i8>) {{
        %a = memref.load %m[] : memref<i8>
        %b = arith.addi %a, %a : i8
        %x = arith.extsi %a : i8 to i32
        %y = arith.{extend} %b : i8 to i32
        %r = arith.muli %x, %y : i32
        return
    }}""")
    product = [op for op in module.walk() if op.results][-1]
    assert instructions_of(product) == {"multiply_i8_cycles": 1, "access_cycles": 2}
    assert in_32_bits(product, ["x", "y"]) == f"mul_i32(x, reloaded_{name}(y))"
