"""The tensors that follow from resident arguments alone, and so can be made at set-up."""

from collections.abc import Iterator

from xdsl.dialects import arith, func, memref, tensor
from xdsl.dialects.builtin import TensorType, UnitAttr
from xdsl.dialects.linalg.abstract_ops import LinalgStructuredOperation
from xdsl.dialects.linalg.ops import FillOp
from xdsl.ir import Attribute, BlockArgument, Operation, SSAValue

from autosched.ir.analysis.loops import defined_in, erase
from autosched.ir.analysis.views import root_of
from autosched.ir.dialect.caches import CACHE, KEEPS_PURE, Cache
from autosched.ir.dialect.compute import ComputeOp
from autosched.ir.dialect.effects import (
    mark_arguments,
    mark_of,
    origin_of,
    resident_arguments,
    users_of,
)
from autosched.ir.upstream.cinm import STATIC
from autosched.passes.generic import RESHAPES
from autosched.passes.normalize import expand_structured

PREPARED = "cnm.prepared"
"""On a linalg op: it reads only resident data, so the host runs it once, at set-up."""

_MOVES = RESHAPES | tensor.ExtractSliceOp | tensor.PadOp | tensor.ConcatOp


class ResidentTensors:
    def __init__(self, function: func.FuncOp) -> None:
        self._function = function
        self._known: dict[SSAValue, bool] = {
            x: True for x in resident_arguments(function) if isinstance(x.type, TensorType)
        }
        self._caches: dict[int, Attribute] = {}
        self.is_empty = not self._known

    def __contains__(self, value: SSAValue) -> bool:
        """Whether a tensor is a resident argument, moved or mapped element by element."""
        pending = [value]  # A chain of ops may be too long for recursion.
        while pending:
            if pending[-1] in self._known:
                pending.pop()
                continue
            sources = _sources(pending[-1])
            if unknown := [x for x in sources if x not in self._known]:
                pending += unknown
            else:
                self._known[pending.pop()] = bool(sources) and all(map(self._known.get, sources))
        return self._known[value]

    def prepare(self, value: SSAValue) -> list[BlockArgument]:
        """Have set-up make one of these tensors, and return the arguments behind it."""
        if isinstance(value, BlockArgument):
            return [value]
        if isinstance(value.owner, LinalgStructuredOperation):
            value.owner.attributes[PREPARED] = UnitAttr()
        return [x for source in _sources(value) for x in self.prepare(source)]

    def note_cache(self, value: SSAValue, added: int, tokens: int, is_summed: bool) -> None:
        """Say that a compute reads a tensor as a cache. Static data is none."""
        mark = Cache(min(added, tokens), tokens, is_summed).as_attribute()
        for argument in self.prepare(value):
            if mark_of(argument, STATIC) is None and (
                is_summed or argument.index not in self._caches
            ):
                self._caches[argument.index] = mark

    def finish(self) -> None:
        """Mark the caches, and remove what nothing uses any more."""
        mark_arguments(self._function, CACHE, self._caches)
        for op in reversed(list(self._function.body.block.ops)):
            is_movement = isinstance(op, _MOVES | tensor.InsertSliceOp) or PREPARED in op.attributes
            if is_movement and op.results[0].first_use is None:
                erase(op)


def _sources(value: SSAValue) -> list[SSAValue]:
    """Return all that a tensor is moved or mapped from, or nothing if it is made otherwise."""
    if isinstance(op := value.owner, _MOVES):
        return [*op.operands, *_used_inside(op)]
    if not isinstance(op, LinalgStructuredOperation) or len(op.results) != 1:
        return []
    is_map = all(op.get_indexing_maps().data[-1].data.used_dims_bit_vector())
    if not (
        PREPARED in op.attributes or (is_map and isinstance(op.outputs[0].owner, tensor.EmptyOp))
    ):
        return []
    inputs = (x for x in op.inputs if not isinstance(x.owner, arith.ConstantOp))
    return [*inputs, *_used_inside(op)]


def _used_inside(op: Operation) -> Iterator[SSAValue]:
    used = (x for region in op.regions for inner in region.walk() for x in inner.operands)
    return (x for x in used if not (defined_in(x, op) or isinstance(x.owner, arith.ConstantOp)))


def leave_to_the_host(function: func.FuncOp) -> None:
    """After bufferizing, make loops of the prepared ops, and mark the copies of returned caches."""
    kept = set[SSAValue](x for x in function.args if mark_of(x, CACHE))
    for op in list(function.body.block.ops):
        if isinstance(op, LinalgStructuredOperation) and PREPARED in op.attributes:
            kept.add(root_of(op.outputs[0]))
            expand_structured(op)
        elif isinstance(op, memref.CopyOp) and origin_of(op.source) in kept:
            users = (x for x in users_of(root_of(op.destination)) if not isinstance(x, FillOp))
            if not any(map(_is_in_compute, users)):
                op.attributes[KEEPS_PURE] = UnitAttr()


def _is_in_compute(op: Operation | None) -> bool:
    is_compute = isinstance(op, ComputeOp | LinalgStructuredOperation)
    return op is not None and (is_compute or _is_in_compute(op.parent_op()))
