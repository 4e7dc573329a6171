"""The ops that update a KV cache, against onnxruntime."""

import random
from math import prod

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import autosched
from autosched.errors import InputError
from autosched.frontends.onnx.reader import read_onnx
from autosched.ir.dtypes import shape_of
from tests.harness import seeds
from tests.onnx_models import (
    assert_agrees,
    assert_as_onnxruntime,
    contrib_node,
    one_node,
    real,
    saved,
)

GQA = "GroupQueryAttention"


@pytest.mark.parametrize(
    ("starts", "attributes"),
    [([], {}), ([[3, 0]], {}), ([[4, 11]], {"mode": "circular"}), ([[1, 0]], {"axis": 1})],
)
def test_tensor_scatter(tmp_path, starts, attributes):
    inputs = [real(2, 3, 5, 2), real(2, 2, 5, 2) if "axis" in attributes else real(2, 3, 2, 2)]
    inputs += starts
    for varying in {2, len(inputs)}:
        path = one_node(tmp_path, "TensorScatter", 24, inputs, varying, **attributes)
        assert_as_onnxruntime(path, inputs[:varying])


@pytest.mark.parametrize("start", [-1, 4])
def test_tensor_scatter_stays_within_the_cache(tmp_path, start):
    inputs = [real(1, 5, 2), real(1, 2, 2), np.int64([start])]
    for varying in (2, 3):
        with pytest.raises(InputError, match=f"holds {start}.* 0 to 3"):
            autosched.run(
                one_node(tmp_path, "TensorScatter", 24, inputs, varying), inputs[:varying]
            )


@pytest.mark.parametrize("seed", seeds(1.5))
def test_group_query_attention(tmp_path, seed):
    draw, is_fixed = random.Random(seed), seed % 2
    count, groups, members, size = draw.choice([1, 1, 3]), *draw.choices([1, 2], k=2), 32
    cached = count + draw.randint(0, 4) if is_fixed else draw.choice([0, 2, 5])
    total = draw.randint(count, cached) if is_fixed else cached + count
    batch = draw.randint(1, 2) if count in (1, total) else 1
    lengths = [total, draw.randint(count, total) if is_fixed else total][:batch]
    heads = [groups * members, groups, groups]
    new = [real(batch, count, n * size) for n in heads]
    if draw.random() < 0.4:
        new = [np.concatenate(new, 2), None, None]
    pasts = [real(batch, groups, cached, size) for _ in range(2)]
    inputs = [*new, *(pasts if cached or draw.random() < 0.5 else [None] * 2)]
    inputs += [np.int32(lengths) - 1, np.int32(total), None, None, None, None]
    choices = {"scale": 0.1, "softcap": 1.5, "local_window_size": 2, "do_rotary": 1}
    attributes = {name: value for name, value in choices.items() if draw.random() < 0.5}
    if "do_rotary" in attributes:
        attributes["rotary_interleaved"], pairs = draw.randint(0, 1), draw.choice([8, 16])
        inputs[7:9] = real(9, pairs), real(9, pairs)
        if draw.random() < 0.4:
            inputs[9] = np.int64([draw.choices(range(6), k=count) for _ in range(batch)])
    if draw.random() < 0.3:
        inputs[10] = real(1, draw.choice([1, heads[0]]), count, total)
    varying = [0, 1, 2, 3, 4, 9, 10, *[5][: draw.randint(0, 2)]]
    attributes |= {"num_heads": heads[0], "kv_num_heads": groups}
    assert_agrees(*contrib_node(tmp_path, GQA, inputs, varying, "y k v", **attributes))


def test_standard_attention_reads_a_shared_cache_as_it_is(tmp_path):
    text = """(float[2, 4, 2, 8] q, float[2, 2, 9, 8] old, float[2, 2, 2, 8] new, int64[2] at)
        => (y, cache) { cache = TensorScatter(old, new, at)  lengths = Add(at, two)
        y = Attention<is_causal = 1>(q, cache, cache, , , , lengths) }"""
    path = saved(tmp_path, text, 24, two=np.int64(2))
    assert_as_onnxruntime(path, [real(2, 4, 2, 8), real(2, 2, 9, 8), real(2, 2, 2, 8), [7, 1]])
    function = read_onnx(path, {}, {}).function
    large = [op.name for op in function.body.block.ops if max(sizes_made(op), default=0) >= 288]
    assert large == ["scf.for"]


def sizes_made(scope):
    return [prod(shape_of(x.type)) for op in scope.walk() for x in op.results]


def decoder(folder, inputs, lengths, present="total"):
    """One attention of four query heads and two key heads."""
    model = onnx.parser.parse_model(f"""
        <ir_version: 10, opset_import: ["": 21, "com.microsoft": 1]>
        g (float[1, 1, 8] x, float[1, 2, past, 16] k, float[1, 2, past, 16] v, {inputs})
            => (float[1, 1, 64] y, float[1, 2, {present}, 16] k2, float[1, 2, {present}, 16] v2) {{
            {lengths}  qkv = MatMul(x, w)
            y, k2, v2 = com.microsoft.{GQA}<num_heads = 4, kv_num_heads = 2, do_rotary = 1>
                (qkv, , , k, v, last, length, cos, sin) }}""")
    arrays = {"w": real(8, 128), "cos": real(9, 8), "sin": real(9, 8), "one": np.int64(1)}
    arrays["axes"] = np.int64([1])
    model.graph.initializer.extend(numpy_helper.from_array(x, n) for n, x in arrays.items())
    onnx.save(model, folder / "m.onnx")
    return folder / "m.onnx"


FROM_MASK = (
    "int64[1, total] mask",
    """n = ReduceSum(mask, axes)  m = Sub(n, one)  last = Cast<to = 6>(m)
    s = Shape(mask)  t = Gather(s, one)  length = Cast<to = 6>(t)""",
)
GIVEN = ("int32[1] last, int32 length", "")


@pytest.mark.parametrize(
    ("form", "sizes", "update"),
    [
        (FROM_MASK, {"past": 5, "total": 6}, "tensor.concat"),
        ((*FROM_MASK, "past"), {"past": 7, "total": 6}, "scf.for"),
        (GIVEN, {"past": 5}, "tensor.concat"),
        ((*GIVEN, "past"), {"past": 7}, "scf.for"),
    ],
)
def test_a_cache_is_updated_from_its_argument_and_verified(tmp_path, form, sizes, update):
    function = read_onnx(path := decoder(tmp_path, *form), sizes, {}).function
    for past, present in zip(
        function.args[1:3], function.get_return_op().operands[1:], strict=True
    ):
        assert present.owner.name == update and past in present.owner.operands
    assert update == "scf.for" or function.args[3].first_use is None
    assert max(sizes_made(function)) == prod(shape_of(present.type))
    config = {"workload": {"file": str(path), "sizes": sizes}, "target": "tiny"}
    verdict = autosched.verify(config, config)
    assert verdict.onnx_reader == "agrees" and verdict


def test_a_fixed_cache_takes_a_padded_mask(tmp_path):
    path, pasts = decoder(tmp_path, *FROM_MASK, "past"), real(2, 1, 2, 4, 16)
    assert_agrees(path, [real(1, 1, 8), *pasts, np.int64([[1, 1, 0, 0]])])


def test_a_growing_cache_takes_no_padding(tmp_path):
    path, past = decoder(tmp_path, *FROM_MASK), real(1, 2, 2, 16)
    with pytest.raises(InputError, match=r"arg3 holds 0 at \[0, 2\], outside .* of 1 to 1"):
        autosched.run(path, [real(1, 1, 8), past, past, np.int64([[1, 1, 0]])])
    workload = {"file": str(path), "sizes": {"past": 2, "total": 3}, "ranges": {"arg3": [0, 1]}}
    with pytest.raises(InputError, match="the model's nodes allow only 1 to 1"):
        autosched.apply({"workload": workload, "target": "tiny"})
    with pytest.raises(InputError, match="total_sequence_length is 4; it must be the 2 cached"):
        read_onnx(path, {"past": 2, "total": 4}, {})
    path = decoder(tmp_path, "int32[1] n, int32 length", "last = Abs(n)")
    with pytest.raises(InputError, match="its seqlens_k must be 2, which can be checked only"):
        read_onnx(path, {"past": 2}, {})
