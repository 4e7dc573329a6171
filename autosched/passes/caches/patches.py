"""Splitting the consumers of a cache of fixed size, whose new rows go where data says.

    %k = scatter(%past, %new, %position);  %s = generic(%q, %k)
        ==>   %s = scatter(generic(%q, %past), generic(%q, %new), %position)

A reduction over the tokens leaves out the rows that are replaced, and then takes the new ones.
"""

from math import prod

from xdsl.builder import Builder
from xdsl.dialects import func, tensor
from xdsl.dialects.builtin import DYNAMIC_INDEX, TensorType
from xdsl.dialects.linalg.abstract_ops import LinalgStructuredOperation
from xdsl.ir import Operation, SSAValue

from autosched.ir.analysis.loops import erase
from autosched.ir.analysis.tensor_nests import tensor_nest
from autosched.ir.dtypes import Shape, element_of, shape_of
from autosched.passes.caches.consumers import builder_for
from autosched.passes.caches.patched_op import PatchedOp
from autosched.passes.caches.resident import ResidentTensors
from autosched.passes.caches.updates import Patch, build_whole, nest_for, patch_of, row_shape
from autosched.passes.generic import RESHAPES, build_reshape


def split_patches(function: func.FuncOp, resident: ResidentTensors) -> None:
    """Split each consumer of such a cache. One that cannot be split gets an updated copy of it."""
    patches, originals = dict[SSAValue, Patch](), dict.fromkeys(function.body.block.ops)
    for op in originals:
        if len(op.results) != 1:
            continue
        number = next((n for n, x in enumerate(op.operands) if x in patches), None)
        if number is None:
            found = _updated(op, resident)
        else:
            found = _consumed(op, number, patches[op.operands[number]], resident)
        if isinstance(found, Patch):
            patches[op.results[0]] = found
        elif found is not None:
            found.name_hint = op.results[0].name_hint
            op.results[0].replace_all_uses_with(found)
            erase(op)
    for value, patch in reversed(patches.items()):
        op = value.owner
        assert isinstance(op, Operation)
        if value.first_use is not None and not isinstance(op, tensor.InsertSliceOp):
            resident.prepare(patch.base)
            value.replace_all_uses_with(build_whole(builder_for(op), patch))
        if value.first_use is None:
            erase(op)
    for op in reversed(list(function.body.block.ops)):
        is_ours = op not in originals and [*map(type, op.result_types)] == [TensorType]
        if is_ours and op.results[0].first_use is None:
            erase(op)


def _updated(op: Operation, resident: ResidentTensors) -> Patch | None:
    """Describe an op that overwrites some rows of a resident tensor."""
    if isinstance(op, tensor.InsertSliceOp) and op.offsets and op.dest in resident:
        loops = nest_for(builder_for(op), op)
        found = _updated(loops, resident)
        erase(loops)
        return found
    nest = tensor_nest(op)
    return patch_of(builder_for(op), nest) if nest and nest.initial in resident else None


def _consumed(
    op: Operation, number: int, patch: Patch, resident: ResidentTensors
) -> Patch | SSAValue | None:
    """Return an op's result as a patch, or as a tensor that needs no updated cache."""
    if isinstance(op, LinalgStructuredOperation) and number < len(op.inputs):
        patched = PatchedOp.of(op, number, patch, resident)
        return patched and patched.split()
    if isinstance(op, RESHAPES):
        return _reshaped(patch, shape_of(op.results[0].type), builder_for(op))
    return _sliced(patch, op) if isinstance(op, tensor.ExtractSliceOp) else None


def _reshaped(patch: Patch, shape: Shape, builder: Builder) -> Patch | None:
    """Each keyed axis must remain an axis."""
    old = shape_of(patch.base.type)
    places = {(prod(shape[:axis]), size): axis for axis, size in enumerate(shape)}
    wanted = [(prod(old[:axis]), old[axis]) for axis in patch.axes]
    if not places.keys() >= {*wanted}:
        return None
    axes = tuple(places[place] for place in wanted)
    rows = build_reshape(builder, patch.rows, row_shape(shape, axes, patch.row_count))
    return patch._replace(base=build_reshape(builder, patch.base, shape), rows=rows, axes=axes)


def _sliced(patch: Patch, op: tensor.ExtractSliceOp) -> Patch | None:
    """A slice must take the keyed axes whole."""
    offsets, sizes = op.static_offsets.get_values(), tuple(op.static_sizes.get_values())
    steps, old, builder = op.static_strides.get_values(), shape_of(op.source.type), builder_for(op)
    if DYNAMIC_INDEX in offsets or any(sizes[axis] != old[axis] for axis in patch.axes):
        return None

    def cut(value: SSAValue, shape: Shape) -> SSAValue:
        more, type = len(shape) - len(sizes), TensorType(element_of(value.type), shape)
        starts, strides = [0] * more + [*offsets], [1] * more + [*steps]
        return builder.insert(tensor.ExtractSliceOp(value, starts, shape, strides, type)).result

    rows = cut(patch.rows, row_shape(sizes, patch.axes, patch.row_count))
    part = patch._replace(base=cut(patch.base, sizes), rows=rows)
    return _reshaped(part, shape_of(op.result.type), builder)
