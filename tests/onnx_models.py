"""Small ONNX models, their random inputs, and comparisons with onnxruntime."""

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

import autosched
from autosched.reference.onnx_nodes import ModelFacts
from autosched.reference.onnx_session import Session

GENERATOR = np.random.default_rng(0)


def real(*shape):
    return GENERATOR.normal(size=shape).astype(np.float32)


def whole(dtype, *shape):
    return GENERATOR.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, True)


def saved(folder, text, opset=17, **initializers):
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": {opset}]> g {text}')
    model.graph.initializer.extend(numpy_helper.from_array(x, n) for n, x in initializers.items())
    onnx.save(model, folder / "m.onnx")
    return folder / "m.onnx"


def _saved_node(folder, op, inputs, varying, results, opsets, ir_version, **attributes):
    """The inputs at the positions `varying` are the model's, and the others initializers."""
    names = ["" if x is None else f"x{n}" for n, x in enumerate(inputs)]
    tensors = {
        n: numpy_helper.from_array(np.asarray(x), names[n])
        for n, x in enumerate(inputs)
        if names[n]
    }
    given = [tensors.pop(n) for n in varying if n in tensors]
    graph = helper.make_graph(
        [helper.make_node(op, names, results, **attributes)],
        "g",
        [helper.make_tensor_value_info(t.name, t.data_type, t.dims) for t in given],
        [helper.make_empty_tensor_value_info(name) for name in results if name],
        list(tensors.values()),
    )
    imports = [helper.make_opsetid(*opset) for opset in opsets.items()]
    model = helper.make_model(graph, ir_version=ir_version, opset_imports=imports)
    onnx.save(model, folder / "m.onnx")
    return folder / "m.onnx"


def one_node(folder, op, opset, inputs, varying, outputs=1, **attributes):
    """The first `varying` inputs are the model's."""
    results = [f"y{n}" for n in range(outputs)]
    return _saved_node(folder, op, inputs, range(varying), results, {"": opset}, 9, **attributes)


def contrib_node(folder, op, inputs, varying, outputs="y", **attributes):
    """Return a model of one of onnxruntime's ops, and its inputs. A dash skips an output."""
    results, opsets = [name.strip("-") for name in outputs.split()], {"": 21, "com.microsoft": 1}
    domain = "" if op == "SimplifiedLayerNormalization" else "com.microsoft"
    path = _saved_node(
        folder, op, inputs, varying, results, opsets, 10, domain=domain, **attributes
    )
    return path, [np.asarray(inputs[n]) for n in varying if inputs[n] is not None]


def assert_as_onnxruntime(path, inputs):
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(path, options)
    feeds = {info.name: np.asarray(x) for info, x in zip(session.get_inputs(), inputs, strict=True)}
    found = autosched.run(path, inputs).values()
    for got, wanted in zip(found, session.run(None, feeds), strict=True):
        tolerance = 2e-5 * (wanted.dtype.kind == "f")
        np.testing.assert_allclose(got, wanted, tolerance, tolerance, strict=True)
        assert tolerance or (got == wanted).all()


def assert_agrees(path, inputs):
    """An 8-bit result may round the other way at a near tie."""
    found = autosched.run(path, inputs).values()
    for got, wanted in zip(found, Session(ModelFacts.of(path)).run(inputs), strict=True):
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
        if wanted.dtype.kind == "f":
            tolerance = 1e-2 if wanted.dtype == np.float16 else 5e-5
            np.testing.assert_allclose(got, wanted, tolerance, tolerance)
        else:
            steps = abs(got.astype(int) - wanted)
            assert steps.max() <= (wanted.itemsize == 1) and steps.mean() < 0.02


def layered(folder, layers):
    """A model whose layers differ in their weights and scales, and quantize each input twice."""
    nodes, weights, width = [], {}, 8
    for n in range(layers):
        weights |= {f"{x}{n}": (60 * real(width, width)).clip(-63, 63).astype("i1") for x in "ab"}
        weights[f"scale{n}"] = np.float32((1 + n / layers) / 60 / width)
        nodes += [
            f"""q{x}{n}, s{x}{n}, z{x}{n} = DynamicQuantizeLinear(x{n})
            i{x}{n} = MatMulInteger(q{x}{n}, {x}{n}, z{x}{n}) f{x}{n} = Cast<to=1>(i{x}{n})
            t{x}{n} = Mul(s{x}{n}, scale{n}) y{x}{n} = Mul(f{x}{n}, t{x}{n})"""
            for x in "ab"
        ]
        nodes.append(f"y{n} = Add(ya{n}, yb{n}) x{n + 1} = Add(x{n}, y{n})")
    text = f"(float[1,{width}] x0) => (float x{layers}) {{ {' '.join(nodes)} }}"
    workload = {"file": str(saved(folder, text, **weights))}
    return {"workload": workload, "target": "upmem-rank", "space": "hybrid"}
