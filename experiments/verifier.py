"""How many broken winners the verifier catches, and how many right programs it rejects."""

import re
import runpy
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from harness import lowered
from mutants import MUTATIONS, mutants
from report import publish, table
from xdsl.dialects import func

import autosched
from autosched import builder as b
from autosched.backend.executable import Executable
from autosched.computer import one_blas_thread
from autosched.config.config import load_config
from autosched.config.workload import load_source, load_workload
from autosched.errors import InputError
from autosched.ir.dtypes import Array, is_float, shape_of
from autosched.reference.oracle import Oracle
from autosched.reference.suite import Suite

ROOT = Path(__file__).parents[1]
TRIALS, EACH = 4, 3
MAX_ELEMENTS = 1 << 20
JUDGE_SCALES = (1, 30, 1000, 1 / 30, 5, 3000)
JUDGE_ELEMENTS, JUDGE_SPARSE_SETS = 1 << 25, 64
JUDGE_TOLERANCE = 1e-5

Outputs = dict[str, Array]
Run = Callable[[Sequence[Array]], Outputs]


def _squares() -> b.Tensor:
    x = b.tensor([1 << 22])
    return b.sum(x * x)


HARD_CASES: dict[str, Callable[[], b.Tensor]] = {
    "row maximum, i8 64x8192": lambda: b.max(b.tensor([64, 8192], "i8"), 1),
    "row maximum, f32 64x65536": lambda: b.max(b.tensor([64, 65536]), 1),
    "count of x == 1000": lambda: b.sum(b.cast(b.tensor([1 << 18], "i32") == 1000, "i32")),
    "count of x > 5.0": lambda: b.sum(b.cast(b.tensor([1 << 18]) > 5.0, "i32")),
    "truncated sum / 32": lambda: b.cast(b.sum(b.tensor([1024, 256]), 1) / 32, "i32"),
    "sum of 4M squares": _squares,
    "x @ w > 0": lambda: b.cast(b.tensor([512, 512]) @ b.tensor([512, 512]) > 0.0, "i8"),
    "gemv, bf16": lambda: b.tensor([256, 2048], "bf16") @ b.tensor([2048], "bf16"),
}


def workloads(folder: Path) -> Iterator[tuple[str, Any, dict[str, Any]]]:
    """Yield each workload's name, its config, and the overrides that make it small enough."""
    for path in [*sorted(ROOT.glob("examples/*.yaml")), *sorted(ROOT.glob("experiments/*/*.yaml"))]:
        name = f"{path.parent.name}/{path.stem}"
        if path.stem == "transformer_block":
            import onnx

            build = runpy.run_path(str(path.with_suffix(".py")))["transformer_block"]
            onnx.save(build(width=64), folder / "block.onnx")
            yield name, path, {"workload.file": str(folder / "block.onnx")}
        else:
            yield name, path, _shrunk(path)
    for number, (name, program) in enumerate(HARD_CASES.items()):
        (folder / f"{number}.mlir").write_text(b.to_mlir(program))
        yield name, {"workload": {"file": str(folder / f"{number}.mlir")}}, {}


def _shrunk(path: Path) -> dict[str, Any]:
    """Halve the largest size until no argument has more than MAX_ELEMENTS."""
    overrides: dict[str, Any] = {}
    while True:
        config = load_config(path, overrides)
        shapes = [shape_of(argument.type) for argument in load_source(config).function.args]
        if max(map(prod, shapes)) <= MAX_ELEMENTS:
            return overrides
        largest, section = max(map(max, shapes)), config.workload

        def halved(size: int, largest: int = largest) -> int:
            return size // 2 if size == largest else size

        if section.sizes:
            overrides["workload.sizes"] = {key: halved(n) for key, n in section.sizes.items()}
        else:
            given = (section.shapes or {}).items()
            overrides["workload.shapes"] = {key: [*map(halved, shape)] for key, shape in given}


def runner(function: func.FuncOp) -> Run:
    executable = Executable(function)

    def run(inputs: Sequence[Array]) -> Outputs:
        arguments = [array.copy() for array in inputs]
        executable.setup(arguments)
        return {name: np.array(array) for name, array in executable(arguments).items()}

    return run


def judge(winner: Run, oracle: Oracle) -> Callable[[Run], bool]:
    """Return a test of whether a mutant's function is another than the winner's.

    It uses none of the verifier's patterns, reference or tolerances. It takes from it only the
    values of constants and indices, which are not free to choose.
    """
    subject = oracle.subject
    free = [x in subject.arguments and x not in subject.uses.limits for x in subject.function.args]

    literals = [*map(int, re.findall(r"arith.constant (-?\d+) :", str(subject.function))), 0]
    elements = sum(array.size for array in oracle.inputs)
    cases = len(JUDGE_SCALES) + 2 + min(JUDGE_ELEMENTS // elements, JUDGE_SPARSE_SETS)

    def draw(number: int, like: Array, generator: np.random.Generator) -> Array:
        if number < len(JUDGE_SCALES):
            values = generator.standard_t(3, like.shape) * JUDGE_SCALES[number]
            return values if is_float(like.dtype) else (values * 8).astype(np.int64)
        if number == len(JUDGE_SCALES):
            return generator.choice(literals, like.shape)
        if number == len(JUDGE_SCALES) + 1:
            return np.arange(like.size).reshape(like.shape)
        sparse, count = np.zeros_like(like), 2 * prod(like.shape[:-1])
        sparse.flat[generator.integers(0, like.size, count)] = generator.integers(1, 128, count)
        return sparse

    @cache
    def case(number: int) -> tuple[list[Array], Outputs]:
        generator, inputs = np.random.default_rng(number), list(oracle.inputs)
        for position in np.flatnonzero(free):
            like = inputs[position]
            inputs[position] = np.asarray(draw(number, like, generator)).astype(like.dtype)
        return inputs, winner(inputs)

    def differs(found: Array, wanted: Array) -> bool:
        if not is_float(wanted.dtype):
            return not np.array_equal(found, wanted)
        found, wanted = found.astype(np.float64), wanted.astype(np.float64)
        slack = JUDGE_TOLERANCE * np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
        return not np.allclose(found, wanted, 0, slack, equal_nan=True)

    def changes(mutant: Run) -> bool:
        for inputs, wanted in map(case, range(cases)):
            found = mutant(inputs)
            if any(differs(found[name], array) for name, array in wanted.items()):
                return True
        return False

    return changes


def _or_failure(test: Callable[..., object], *arguments: Any) -> bool:
    """An index that a mutant takes out of range is a difference too."""
    try:
        return bool(test(*arguments))
    except InputError:
        return True


def measure(
    source: Any, overrides: dict[str, Any], out: Path, each: int = EACH
) -> tuple[Counter[tuple[str, str]], bool]:
    """Count the outcomes by kind of mutant, and say whether the verifier calls its check weak."""
    overrides = overrides | {"objective": "device", "search.sampler": "random", "verify": False}
    result = autosched.tune(source, out=out, trials=TRIALS, overrides=overrides, report=False)
    workload = load_workload(load_config(source, overrides))
    assert result.schedule is not None
    function = lowered(workload.function, result.schedule)
    oracle, winner = workload.oracle(0), runner(function)
    suite = Suite(oracle)
    sets, changes = list(suite), judge(winner, oracle)

    def first_failure(run: Run) -> int | None:
        for number, inputs in enumerate(sets):
            if _or_failure(lambda x: x.mismatch(run(x.inputs)), inputs):
                return number
        return None

    counts = Counter({("winner", "passed" if first_failure(winner) is None else "alarm"): 1})
    for kind, mutant in mutants(function, each, seed=0):
        run = runner(mutant)
        failure = first_failure(run)
        if _or_failure(changes, run):
            outcome = "missed" if failure is None else "finals" if failure else "trial"
        else:
            outcome = "unchanged" if failure is None else "disputed"
        counts[kind, outcome] += 1
    return counts, bool(suite.weaknesses())


def _figures(counts: Counter[tuple[str, str]], kinds: Sequence[str]) -> list[int]:
    def total(*outcomes: str) -> int:
        return sum(counts[kind, outcome] for kind in kinds for outcome in outcomes)

    columns = [("trial", "finals", "missed"), ("trial",), ("trial", "finals"), ("missed",)]
    return [total(*outcomes) for outcomes in (*columns, ("unchanged",), ("disputed",))]


def main() -> None:
    rows, everything, kinds = [], Counter[tuple[str, str]](), list(MUTATIONS)
    with tempfile.TemporaryDirectory() as folder, one_blas_thread():
        for number, (name, source, overrides) in enumerate(workloads(Path(folder))):
            counts, is_weak = measure(source, overrides, Path(folder, f"run{number}"))
            everything += counts
            alarms = counts["winner", "alarm"]
            rows.append([name, *_figures(counts, kinds), alarms, "yes" if is_weak else ""])
            print(*rows[-1], file=sys.stderr)
    changed, in_trial, caught, _, unchanged, disputed = _figures(everything, kinds)
    titles = ["changed", "caught in a trial", "caught in all", "missed", "unchanged", "disputed"]
    publish(
        __file__,
        "The verifier against mutants",
        f"The verifier caught **{caught} of {changed}** mutants that change the function "
        f"({caught / changed:.1%}), {in_trial} of them on the one input set that a trial gets. "
        f"It raised **{everything['winner', 'alarm']} false alarms** on the {len(rows)} winners. "
        f"Of the {unchanged + disputed} mutants in which the judge found no change, it "
        f"rejected {disputed}.",
        f"Each workload is tuned for the device in {TRIALS} random trials. Its lowered winner is "
        f"broken in up to {EACH} random places for each kind of fault. A dropped leaf delivers "
        "zeros. A tile is the last trip of an outer loop, and a last element that of an innermost "
        "one. A shifted map scatters each leaf its neighbour's part. The examples' sizes are "
        f"halved until no argument has over {MAX_ELEMENTS:,} elements, and the transformer block "
        f"is 64 wide. The last {len(HARD_CASES)} programs are ones in which random inputs hide "
        "faults, or meet thresholds.",
        "An independent judge says whether a mutant changes the function. It runs the mutant "
        f"beside the winner on {len(JUDGE_SCALES)} sets of heavy-tailed random numbers of "
        "different scales, on the program's integer literals, on a ramp, and on up to "
        f"{JUDGE_SPARSE_SETS} sparse sets. "
        "It looks for any other integer, or a float that is off by over "
        f"{JUDGE_TOLERANCE:g} of the largest. It is a test too, so an *unchanged* mutant may "
        "differ on inputs that neither side tried. A *disputed* one is rejected by the verifier "
        "alone: it is a false alarm, or a change that the judge missed. *Weak* marks the "
        "workloads whose result says that its check is weak.",
        table(["fault", *titles], [[kind, *_figures(everything, [kind])] for kind in kinds]),
        table(["workload", *titles, "false alarms", "weak"], rows),
    )


if __name__ == "__main__":
    main()
