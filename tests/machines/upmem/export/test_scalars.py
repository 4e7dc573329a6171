"""Each scalar op in C: on edge values against the backend, and the math routines against numpy."""

import numpy as np
import pytest
import scipy.special

from autosched import Schedule
from autosched.api.programs import target_of
from autosched.ir.dtypes import epsilon_of, is_float
from autosched.schedule.schedule import apply_schedule
from tests.harness import SEEDS, execute, offloaded
from tests.ir.test_scalars import DTYPES, EXACT_MATH, edge_values, ops_on
from tests.machines.upmem.export.exported import QUICK, emulate, exported, needs_compiler

pytestmark = needs_compiler

CHECKED = "CFLAGS=-O0 -Werror -fsanitize=undefined,float-cast-overflow -fno-sanitize-recover=all"
ROOMY = {
    "base": "tiny",
    "dpu": {
        "scratchpad": "16MiB",
        "memory": "16MiB",
        "dma": {"align": 8, "max": 2048},
        "code": {"memory": "1MiB"},
    },
}
ULPS = {"powf": {"f32": 1, "f64": 32}, "tan": {"f32": 6, "f64": 6}}
"""The errors that docs/upmem.md states, where they are not 4 units in the last place."""


def applying(ops, type, count, on_host=False):
    """Return a function that applies each op to the elements of two arrays."""
    types = [f"memref<{count}x{element}>" for element in (type, type, *(r for _, r in ops))]
    names = ["x", "y", *(f"out{n}" for n in range(len(ops)))]
    parameters = ", ".join(f"%{name}: {t}" for name, t in zip(names, types, strict=True))
    inner = "" if on_host else "_leaf"
    body = f"affine.for %i = 0 to {count} {{\n"
    body += f"%a = affine.load %x{inner}[%i] : {types[0]}\n%b = affine.load %y{inner}[%i] : {types[0]}\n"
    for n, (op, _) in enumerate(ops):
        body += f"%r{n} = {op}\naffine.store %r{n}, %out{n}{inner}[%i] : {types[n + 2]}\n"
    body += "}"
    if on_host:
        return offloaded(f"func.func @f({parameters}) {{\n{body}\nreturn\n}}")
    operands = [f"%{name}[() -> ()] : {t}" for name, t in zip(names, types, strict=True)]
    leaves = ", ".join(f"%{name}_leaf: {t}" for name, t in zip(names, types, strict=True))
    compute = (
        f"cnm.compute ins({', '.join(operands[:2])}) outs({', '.join(operands[2:])}) "
        f"on hierarchy<> do ({leaves}) {{\n{body}\n}}"
    )
    function = offloaded(f"func.func @f({parameters}) {{\n{compute}\nreturn\n}}")
    return apply_schedule(function, Schedule().stage(align=8))


def emulated(function, inputs, folder, flags=QUICK):
    layout = exported(function, target_of(ROOMY), folder, flags)
    return emulate(folder, layout.function, inputs).outputs


@pytest.mark.parametrize(
    ("type", "on_host"), [*((t, False) for t in DTYPES if t not in ("index", "i16")), ("f32", True)]
)
def test_ops_give_the_backends_results_on_edge_values(type, on_host, tmp_path):
    values, ops = edge_values(DTYPES[type]), list(ops_on(type))
    a, b = (grid.ravel() for grid in np.meshgrid(values, values))
    inputs = [a, b, *(np.zeros(a.size, DTYPES[result]) for _, result in ops)]
    function = applying(ops, type, a.size, on_host)
    is_sanitized = SEEDS > 48 or (type in ("i32", "f32") and not on_host)
    found = emulated(function, inputs, tmp_path, CHECKED if is_sanitized else QUICK)
    expected = execute(function, inputs)
    wrong = []
    for number, (op, result) in enumerate(ops, 2):
        got, want = found[f"arg{number}"], expected[f"arg{number}"]
        right = got == want
        if is_float(DTYPES[result]):
            is_exact = op.startswith("arith.") or op.split()[0][5:] in EXACT_MATH
            tolerance = 0 if is_exact else (6 if want.itemsize > 2 else 1) * epsilon_of(want.dtype)
            with np.errstate(all="ignore"):
                got, want = got.astype(float), want.astype(float)
                slack = 0 if is_exact else float(values[1])
                right = np.isclose(got, want, tolerance, slack, equal_nan=True)
            right &= (np.signbit(got) == np.signbit(want)) | np.isnan(want)
        if "fptoui" in op or "fptosi" in op:  # Out of range, numpy gives what this CPU gives.
            right |= ~(np.abs(a.astype(float)) < 2**31) | (("ui" in op) & (a.astype(float) < 0))
        wrong += [
            f"{op} of {a[i]}, {b[i]}: {got[i]}, not {want[i]}" for i in np.flatnonzero(~right)[:2]
        ]
    assert not wrong, "\n".join(wrong)


@pytest.mark.parametrize("type", ["f32", "f64"])
def test_math_routines_stay_within_their_stated_errors(type, tmp_path):
    dtype, generator, count = DTYPES[type], np.random.default_rng(0), 2048
    anything = np.frombuffer(generator.bytes(count * dtype.itemsize), dtype)
    spans = [generator.uniform(-span, span, count) for span in (1, 7, 90 if type == "f32" else 720)]
    near_one = 1 + generator.uniform(-1, 1, count) * 10 ** generator.uniform(-7, 0, count)
    a = np.concatenate([anything, *(x.astype(dtype) for x in (*spans, near_one))])
    b = generator.permutation(a)
    in_numpy = (
        *("exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "sqrt", "cbrt"),
        *("sin", "cos", "tan", "asin", "acos", "atan"),
        *("sinh", "cosh", "tanh", "asinh", "acosh", "atanh"),
    )
    references = {
        **{name: getattr(np, name) for name in in_numpy},
        "rsqrt": lambda x: 1 / np.sqrt(x),
        "erf": lambda x: scipy.special.erf(x.astype(float)),
        "atan2": lambda x: np.atan2(x, b.astype(x.dtype)),
        "powf": lambda x: np.power(x, b.astype(x.dtype)),
    }
    ops = [
        (f"math.{name} %a{', %b' * (name in ('atan2', 'powf'))} : {type}", type)
        for name in references
    ]
    inputs = [a, b, *(np.zeros_like(a) for _ in ops)]
    found, errors = emulated(applying(ops, type, a.size), inputs, tmp_path), {}
    for number, (name, reference) in enumerate(references.items(), 2):
        with np.errstate(all="ignore"):
            exact, got = reference(a.astype(np.longdouble)), found[f"arg{number}"]
            near = exact.astype(dtype)
            is_finite = np.isfinite(near)
            np.testing.assert_array_equal(got[~is_finite], near[~is_finite], name)
            errors[name] = float((np.abs(got - exact) / np.spacing(np.abs(near)))[is_finite].max())
    limits = {name: 0.501 if name == "sqrt" else ULPS.get(name, {}).get(type, 4) for name in errors}
    assert {name: error for name, error in errors.items() if not error <= limits[name]} == {}
