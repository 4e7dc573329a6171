"""The checks that the verifiers of the cnm ops share."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from xdsl.dialects.builtin import TensorType
from xdsl.dialects.linalg.abstract_ops import LinalgStructuredOperation
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.ir.affine import AffineMap
from xdsl.utils.exceptions import VerifyException

from autosched.ir.analysis.access import Store
from autosched.ir.analysis.expr import Expr, Var, box, exprs
from autosched.ir.analysis.loops import defined_in, name_of
from autosched.ir.analysis.proofs import escape, injective, listable, tabulate
from autosched.ir.analysis.views import Layout, root_of
from autosched.ir.dtypes import ELEMENTS, Shape, memref_type, shape_of
from autosched.ir.upstream.syntax import CopyOp


def check_hierarchy(hierarchy: Shape) -> None:
    if any(extent < 1 for extent in hierarchy):
        raise VerifyException("each dimension of a workgroup needs a size of at least 1")


def check_level(level: int, hierarchy: Shape) -> None:
    if not 0 <= level <= len(hierarchy):
        raise VerifyException(f"level {level} is not between 0 and {len(hierarchy)}")


def check_map(operand: SSAValue, affine_map: AffineMap, dims: int, symbols: int) -> None:
    name = name_of(operand)
    if affine_map.num_dims != dims:
        raise VerifyException(
            f"the map of {name} takes {affine_map.num_dims} dimensions; the workgroup has {dims}"
        )
    if affine_map.num_symbols > symbols:
        raise VerifyException(
            f"the map of {name} takes {affine_map.num_symbols} symbols; {symbols} are bound"
        )
    if len(affine_map.results) > len(shape_of(operand.type)):
        raise VerifyException(f"the map of {name} gives more indices than {operand.type} has")


def check_bounds(operand: SSAValue, indices: Sequence[Expr]) -> None:
    for axis, (index, extent) in enumerate(zip(indices, shape_of(operand.type), strict=False)):
        if (value := escape(index, extent)) is not None:
            raise VerifyException(
                f"{name_of(operand)} is indexed out of bounds: "
                f"axis {axis} has size {extent}, and the index reaches {value}"
            )


def check_sharing(operand: SSAValue, window: Layout, dims: Sequence[Var], level: int) -> None:
    for dim in dims[len(dims) - level :]:
        if dim in window.offset.vars:
            raise VerifyException(
                f"{name_of(operand)} cannot be shared at level {level}: "
                f"its map depends on dimension {dim.key}"
            )


def check_results(outputs: Sequence[SSAValue], results: Sequence[Attribute]) -> None:
    if list(results) != [out.type for out in outputs if isinstance(out.type, TensorType)]:
        raise VerifyException("there must be one result for each tensor output, of its type")


def check_disjoint(windows: Sequence[Layout], dims: Sequence[Var]) -> None:
    """No element of one memref lies in the windows of two leaves, or twice in one leaf's."""
    tiles = [box("tile", window.shape) for window in windows]
    addresses = [w.address(exprs(tile)) for w, tile in zip(windows, tiles, strict=True)]
    points = [(*dims, *tile) for tile in tiles]
    ordered = sorted(addresses, key=lambda address: address.low)
    apart = all(a.high < b.low for a, b in pairwise(ordered))
    if apart and all(injective([a], p) for a, p in zip(addresses, points, strict=True)):
        return
    name = name_of(windows[0].root)
    if not all(map(listable, points)):
        raise VerifyException(f"two leaves may write one element of {name}: the strides overlap")
    written = [tabulate(a, p).ravel() for a, p in zip(addresses, points, strict=True)]
    elements, writers = np.unique(np.concatenate(written), return_counts=True)
    if writers.max() > 1:
        twice = elements[writers.argmax()] % np.prod(shape := shape_of(windows[0].root.type))
        element = [int(index) for index in np.unravel_index(int(twice), shape)]
        raise VerifyException(f"two leaves write one element: {name}{element}")


def check_kernel(op: Operation, tiles: Sequence[tuple[Attribute, Shape]], inputs: int) -> None:
    """The kernel takes one memref for each buffer, uses no other, and leaves inputs alone."""
    arguments = op.regions[0].block.args
    if len(arguments) != len(tiles):
        raise VerifyException(
            f"the kernel takes {len(arguments)} block arguments for {len(tiles)} operands"
        )
    for argument, (element, shape) in zip(arguments, tiles, strict=True):
        if argument.type != (expected := memref_type(element, shape)):
            raise VerifyException(
                f"block argument {name_of(argument)} has type {argument.type}, "
                f"but each leaf holds {expected}"
            )
    for inner in op.regions[0].walk():
        for operand in inner.operands:
            if operand.type not in ELEMENTS and not defined_in(operand, op):
                raise VerifyException(
                    f"the kernel uses {name_of(operand)}, which is on the host; pass it in ins"
                )
        for written in map(root_of, written_by(inner)):
            if written in arguments[:inputs]:
                raise VerifyException(
                    f"the kernel writes its input {name_of(written)}; pass it in outs"
                )


def written_by(op: Operation) -> Sequence[SSAValue]:
    """The memrefs that an upstream op writes."""
    if isinstance(op, Store):
        return [op.memref]
    if isinstance(op, CopyOp):
        return [op.destination]
    return op.outputs if isinstance(op, LinalgStructuredOperation) else []
