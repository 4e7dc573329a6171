"""Resize, one axis at a time: a gather of each element's neighbours, and their weighted sum."""

from math import ceil, floor
from typing import Any

import numpy as np

from autosched.frontends.onnx.contractions import product
from autosched.frontends.onnx.nests import axes_of, nest, take
from autosched.frontends.onnx.values import Node, Translation, Value
from autosched.ir.dtypes import Array, is_float

_TIE = 1e-6
"""A place that is this near to the middle of two elements counts as a tie, as in onnxruntime."""


def _is_upsample(node: Node) -> bool:
    """Before opset 11, `Resize` had the inputs and the rounding of `Upsample`."""
    return node.op == "Upsample" or node.opset < 11


def _targets(node: Node) -> dict[int, tuple[int, float]]:
    """The new size and the scale of each axis."""
    x, old = node[0], _is_upsample(node)
    axes = axes_of(node.get("axes", range(x.rank)), x.rank)
    extents = [x.shape[axis] for axis in axes]
    if not (sizes := node.static(3)):
        scales = node.static(1 if old else 2, "scales", ())
        # In single precision, as runtimes do: 0.7 x 10 is then 7.
        sizes = [floor(np.float32(s) * np.float32(n)) for s, n in zip(scales, extents, strict=True)]
    else:
        scales = [size / extent for size, extent in zip(sizes, extents, strict=True)]
        policy = node.choice("keep_aspect_ratio_policy", "stretch", "not_larger", "not_smaller")
        if policy != "stretch":
            scales = [(min if policy == "not_larger" else max)(scales)] * len(axes)
            sizes = [floor(scales[0] * extent + 0.5) for extent in extents]
    return dict(zip(axes, zip(sizes, scales, strict=True), strict=True))


def _sources(node: Node, extent: int, size: int, scale: np.floating[Any]) -> Array:
    """Where each new element lies among the old ones, in the precision of `scale`."""
    at = np.arange(size).astype(real := type(scale))
    centred = (at + 0.5) / scale - 0.5
    offset = real(extent / 2) * (1 - size / (scale * extent))
    modes = {
        "half_pixel": centred,
        "half_pixel_symmetric": (offset + (np.arange(size) + 0.5) / scale - 0.5).astype(real),
        "pytorch_half_pixel": centred * (size > 1),
        "align_corners": at * (extent - 1) / max(size - 1, 1),
        "asymmetric": at / scale,
        "tf_half_pixel_for_nn": (at + 0.5) / scale,
    }
    if _is_upsample(node):
        return modes["asymmetric"]
    return modes[node.choice("coordinate_transformation_mode", *modes)]


def _nearest(node: Node, extent: int, size: int, scale: float) -> Array:
    """Runtimes find a place in single precision, in which 4 / 0.8 is 5, and not just below it."""
    sources = _sources(node, extent, size, np.float32(scale)).astype(np.float64)
    modes = {
        "round_prefer_floor": np.ceil(sources - 0.5 - _TIE),
        "round_prefer_ceil": np.floor(sources + 0.5 + _TIE),
        "floor": np.floor(sources),
        "ceil": np.ceil(sources),
    }
    if _is_upsample(node):
        return modes["ceil" if scale < 1 else "floor"]
    return modes[node.choice("nearest_mode", *modes)]


def _cubic(distance: Array, a: float) -> Array:
    near = ((a + 2) * distance - (a + 3)) * distance**2 + 1
    far = a * (distance - 1) * (distance - 2) ** 2
    return np.where(distance < 1, near, np.where(distance < 2, far, 0))


def _resize(node: Node) -> Value:
    x, mode = node[0], node.choice("mode", "nearest", "linear", "cubic")
    if mode != "nearest" and not is_float(x.dtype):
        raise ValueError(f"the mode '{mode}' is not supported on {x.dtype}")
    for axis, (size, scale) in _targets(node).items():
        extent = x.shape[axis]
        if (size, scale) == (extent, 1):
            continue
        if mode == "nearest":
            nearest = _nearest(node, extent, size, scale).clip(0, extent - 1).astype(np.int64)
            x = take(x, Value.constant(nearest, "nearest"), axis)
            continue
        sources = np.round(_sources(node, extent, size, np.float64(scale)), 6)
        squeeze = min(scale, 1) if node.get("antialias") else 1
        reach = ceil((1 if mode == "linear" else 2) / squeeze)
        taps = np.floor(sources).astype(np.int64)[:, None] + np.arange(1 - reach, reach + 1)
        distance = np.abs(taps - sources[:, None]) * squeeze
        a = node.get("cubic_coeff_a", -0.75)
        weights = np.maximum(1 - distance, 0) if mode == "linear" else _cubic(distance, a)
        if node.get("exclude_outside"):
            weights *= (taps >= 0) & (taps < extent)
        weights = (weights / weights.sum(1, keepdims=True)).astype(x.dtype)
        near = take(x, Value.constant(taps.clip(0, extent - 1), "neighbours"), axis)
        reads = [(near, range(near.rank)), (Value.constant(weights, "weights"), [axis, axis + 1])]
        x = nest(reads, near.shape, (n for n in range(near.rank) if n != axis + 1), product)
    return x


OPS: dict[str, Translation] = {"Resize": _resize, "Upsample": _resize}
