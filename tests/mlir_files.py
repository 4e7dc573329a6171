"""Running the text of an MLIR file in every way that must give one result."""

import numpy as np

import autosched
from autosched.frontends.load import read_programs
from autosched.frontends.program import Request
from autosched.ir.dtypes import signless
from autosched.machines.upmem.export.emulation import why_not_buildable
from autosched.passes.offload import offload
from autosched.reference.evaluate import evaluate
from tests.harness import execute, reparsed


def written(folder, text):
    (path := folder / "f.mlir").write_text(text)
    return path


def saved_inputs(folder, inputs):
    """Write the arrays for `workload.inputs`, and return its value."""
    np.savez(path := folder / "in.npz", **{f"arg{n}": x for n, x in enumerate(inputs)})
    return str(path)


def assert_gives(folder, text, inputs, expected, function=None, tolerance=0):
    """On one leaf, spread over many, and in the reference. Without a tolerance, bit for bit."""
    path = written(folder, text)
    seen = {f"arg{n}": np.shape(x) for n, x in enumerate(inputs)}
    (program,) = read_programs(path, Request(function, seen=seen))
    offload(program.function)
    spread = reparsed(program.function)
    arguments = [*(signless(np.array(x)) for x in inputs), *program.constants.values()]
    if not isinstance(expected, dict):
        expected = {f"result{n}": x for n, x in enumerate(expected)}
    for outputs in (
        autosched.run(path, inputs, function=function),
        execute(spread, arguments),
        evaluate(spread, arguments).outputs,
    ):
        for name, wanted in expected.items():
            found, wanted = outputs[name], np.asarray(wanted).astype(outputs[name].dtype)
            assert found.shape == wanted.shape, name
            if tolerance:
                wide = (x.astype(float) for x in (found, wanted))
                np.testing.assert_allclose(*wide, tolerance, tolerance, err_msg=name)
            else:
                assert found.tobytes() == wanted.tobytes(), (name, found, wanted)
    return spread


def assert_holds_when_tuned(path, inputs, expected, tolerance=0):
    """Tune an MLIR or ONNX file, and run the winner: lowered, compiled, and as exported C."""
    folder = path.parent
    workload = {"file": str(path), "inputs": saved_inputs(folder, inputs)}
    config = {"workload": workload, "target": "tiny", "objective": "device"}
    autosched.tune(config, trials=2, out=folder / "run")
    lowered = autosched.run(folder / "run" / "lowered.mlir", inputs)
    compiled = autosched.compile(folder / "run")(*inputs)
    for results in (lowered, compiled):
        for found, wanted in zip(results.values(), expected, strict=True):
            np.testing.assert_allclose(found, wanted, tolerance, tolerance, strict=True)
    autosched.export(folder / "run", folder / "c", check=why_not_buildable() is None)
