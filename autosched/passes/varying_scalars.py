"""Making constants of the scalars by which otherwise equal ops differ, such as a layer's scale.

Those ops are then equal, so they are tuned once and share one kernel.
"""

from collections.abc import Collection, Hashable

from xdsl.dialects import arith, func
from xdsl.dialects.builtin import FloatAttr, TensorType
from xdsl.dialects.linalg.ops import GenericOp
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import Rewriter

from autosched.ir.analysis.loops import before
from autosched.ir.dialect.nodes import nodes_of
from autosched.ir.dtypes import Array
from autosched.ir.scalars import constant_of
from autosched.passes.generic import build_generic, projection
from autosched.passes.lift_constants import add_argument, unused_name

_FEWEST_VALUES = 4
"""A scalar that takes fewer values than this stays in the kernels, where it costs no transfer."""


def lift_varying_scalars(function: func.FuncOp, taken: Collection[str]) -> dict[str, Array]:
    """Return the values of the new last arguments, under names that are not `taken`."""
    alike: dict[Hashable, list[GenericOp]] = {}
    for op in function.body.block.ops:
        if isinstance(op, GenericOp) and any(map(_is_scalar, op.body.ops)):
            alike.setdefault(_structure(op), []).append(op)
    constants, names = dict[str, Array](), set(taken)
    for ops in alike.values():
        columns = zip(*([*filter(_is_scalar, op.body.ops)] for op in ops), strict=True)
        varying = [x for x in columns if len({y.properties["value"] for y in x}) >= _FEWEST_VALUES]
        for op, scalars in zip(ops, zip(*varying, strict=True), strict=False):
            arguments: dict[Operation, SSAValue] = {}
            for scalar in scalars:
                value, (result,) = constant_of(scalar.results[0]), scalar.results
                assert value is not None
                names.add(name := unused_name(f"{nodes_of(op)[0].name}.scalar", names))
                constants[name] = value
                type = TensorType(result.type, [])
                arguments[scalar] = add_argument(function, len(function.args), type)
                arguments[scalar].name_hint = "scalar"
            _read_from(op, arguments)
    return constants


def _is_scalar(op: Operation) -> bool:
    return isinstance(op, arith.ConstantOp) and isinstance(op.value, FloatAttr)


def _structure(op: GenericOp) -> Hashable:
    """Equal for the ops that differ only in their operands' values and in their scalars."""
    body = [(x.name, () if _is_scalar(x) else (*x.properties.values(),)) for x in op.body.ops]
    return (*op.operand_types, op.indexing_maps, *body)


def _read_from(op: GenericOp, arguments: dict[Operation, SSAValue]) -> None:
    """Give an op further inputs, in place of some constants of its body."""
    maps, count = list(op.indexing_maps), len(op.inputs)
    maps[count:count] = [projection(maps[0].data.num_dims, ())] * len(arguments)
    for number, scalar in enumerate(arguments, count):
        element = op.body.block.insert_arg(scalar.results[0].type, number)
        Rewriter.replace_op(scalar, [], [element])
    body = Rewriter.move_region_contents_to_new_regions(op.body)
    results = build_generic(before(op), [*op.inputs, *arguments.values()], op.outputs, maps, body)
    new = results[0].owner
    assert isinstance(new, Operation)
    new.attributes, new.location = op.attributes, op.location
    Rewriter.replace_op(op, [], results)
