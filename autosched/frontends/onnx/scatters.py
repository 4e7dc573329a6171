"""The ops that put elements where indices say."""

from collections.abc import Callable

from xdsl.builder import Builder
from xdsl.ir import SSAValue

from autosched.frontends.builder.program import current
from autosched.frontends.builder.shapes import axis_of
from autosched.frontends.builder.tensors import Tensor, tensor_value
from autosched.frontends.onnx.nests import checked_indices, nest, take
from autosched.frontends.onnx.scalars import Scalar
from autosched.frontends.onnx.values import INT64, Node, Translation, Value
from autosched.passes.generic import Insertion, build_extract, build_updates

Locator = Callable[[Builder, list[SSAValue]], list[SSAValue]]
_COMBINERS = {"none": None, "add": "+", "mul": "*", "max": "max", "min": "min"}


def reader(x: Value) -> Callable[[Builder, list[SSAValue]], Scalar]:
    source = tensor_value(x.tensor)
    return lambda builder, at: Scalar(builder, build_extract(builder, source, at), x.dtype)


def scatter(x: Value, updates: Value, place: Locator, combiner: str | None = None) -> Value:
    """Return `x` with each update at the place that follows from the update's own."""
    read = reader(updates)

    def update(builder: Builder, carried: SSAValue, at: list[SSAValue]) -> Insertion:
        target, new = place(builder, at), read(builder, at)
        if combiner:
            new = Scalar(builder, build_extract(builder, carried, target), x.dtype).binary(
                combiner, new
            )
        return new.value, target

    result = build_updates(current().builder, tensor_value(x.tensor), updates.shape, update)
    return Value.of(Tensor(result), x.dtype)


def _scatter(node: Node, place: Locator) -> Value:
    return scatter(node[0], node[2], place, _COMBINERS[node.choice("reduction", *_COMBINERS)])


def _scatter_elements(node: Node) -> Value:
    x, axis = node[0], axis_of(node.get("axis", 0), node[0].rank)
    if node[1].shape != node[2].shape:
        raise ValueError(f"the updates must have the shape {list(node[1].shape)}")
    key, size = reader(checked_indices(node[1], x.shape[axis])), x.shape[axis]
    return _scatter(node, lambda b, at: [*at[:axis], key(b, at).as_index(size), *at[axis + 1 :]])


def _scatter_nd(node: Node) -> Value:
    x, (*outer, depth) = node[0], node[1].shape
    if node[2].shape != (*outer, *x.shape[depth:]):
        raise ValueError(f"the updates must have the shape {[*outer, *x.shape[depth:]]}")
    columns = (take(node[1], Value.constant(n), len(outer)) for n in range(depth))
    keys = [(reader(checked_indices(c, n)), n) for c, n in zip(columns, x.shape, strict=False)]

    def place(builder: Builder, at: list[SSAValue]) -> list[SSAValue]:
        return [key(builder, at[: len(outer)]).as_index(n) for key, n in keys] + at[len(outer) :]

    return _scatter(node, place)


def _one_hot(node: Node) -> Value:
    indices, depth = node[0], int(node.static(1)[0])
    axis = axis_of(node.get("axis", -1), indices.rank + 1)

    def term(index: Scalar, off: Scalar, on: Scalar) -> Scalar:
        distance = index.counter(axis) - index.to(INT64)
        return (distance.equals(0) | distance.equals(depth)).select(on, off)

    shape = (*indices.shape[:axis], depth, *indices.shape[axis:])
    values = [(take(node[2], Value.constant(n), 0), ()) for n in range(2)]
    loops = [n for n in range(len(shape)) if n != axis]
    return nest([(indices, loops), *values], shape, range(len(shape)), term)


OPS: dict[str, Translation] = {
    "OneHot": _one_hot,
    "Scatter": _scatter_elements,
    "ScatterElements": _scatter_elements,
    "ScatterND": _scatter_nd,
}
