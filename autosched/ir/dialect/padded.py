"""Reading the padded copies that `pad` makes of the host's arrays, in lowered IR."""

from typing import NamedTuple

from xdsl.dialects import func, memref
from xdsl.dialects.builtin import DenseArrayBase
from xdsl.ir import Operation, SSAValue

from autosched.ir.analysis.access import Load, Store, accesses_in
from autosched.ir.analysis.expr import Var
from autosched.ir.analysis.loops import ancestor_in, ops_between
from autosched.ir.analysis.views import Layout
from autosched.ir.dialect.cnm import UNPADDED, ZEROED, GatherOp, ScatterOp, Transfer
from autosched.ir.dialect.effects import mark_of, touches, users_of, writes
from autosched.ir.dtypes import Shape, shape_of


class PaddedCopy(NamedTuple):
    """An array that serves only to move another with its padding, outside all host loops."""

    source: Layout
    """The real elements."""
    shape: Shape
    zeroed: Shape
    """The axes that are padded with zeros. The others repeat their last real element."""
    transfers: list[Transfer]
    copy_in: Operation | None
    copy_out: Operation | None
    """These two loop nests copy the real elements."""
    tails: list[Operation]
    """The ops that write the padding."""

    @property
    def content(self) -> object:
        """This is equal for two copies that hold the same, if their source has not changed."""
        source = self.source
        axes = enumerate(zip(source.shape, source.strides, self.shape, strict=True))
        wide = [(*axis, n in self.zeroed) for n, axis in axes if axis[-1] > 1]
        return source.root, source.offset, wide


def real_shape(array: SSAValue) -> Shape | None:
    """Return the shape of a padded copy's real part."""
    return _numbers(array, UNPADDED)


def _numbers(array: SSAValue, name: str) -> Shape | None:
    mark = mark_of(array, name)
    return tuple(map(int, mark.get_values())) if isinstance(mark, DenseArrayBase) else None


def padded_copies(function: func.FuncOp) -> dict[SSAValue, PaddedCopy]:
    allocations = (op for op in function.body.block.ops if isinstance(op, memref.AllocOp))
    return {op.memref: x for op in allocations if ZEROED in op.attributes and (x := _read(op))}


def _read(allocation: memref.AllocOp) -> PaddedCopy | None:
    padded, block = allocation.memref, allocation.parent
    real, zeroed = real_shape(padded), _numbers(padded, ZEROED)
    if real is None or zeroed is None or block is None:
        return None
    transfers, tails = list[Transfer](), list[Operation]()
    nests: dict[bool, Operation] = {}
    sources: list[Layout] = []
    for op in dict.fromkeys(ancestor_in(block, user) for user in users_of(padded)):
        if isinstance(op, ScatterOp | GatherOp):
            transfers.append(op)
        elif (found := copy_of_real_part(op, padded, real)) and found[0] not in nests:
            nests[found[0]] = op
            sources.append(found[1])
        elif _writes_tail(op, padded, real):
            tails.append(op)
        else:
            return None
    if not (transfers and sources) or sources[0] != sources[-1]:
        return None
    ends = nests.get(True), nests.get(False)
    copy = PaddedCopy(sources[0], shape_of(padded.type), zeroed, transfers, *ends, tails)
    return copy if all(_stands_for_source(copy, x) for x in transfers) else None


def _stands_for_source(copy: PaddedCopy, transfer: Transfer) -> bool:
    """Whether a transfer may as well reach the source. `fuse` can move it away from its copy."""
    if isinstance(transfer, GatherOp):
        first, last, interferes = transfer, copy.copy_out, touches
    else:
        first, last, interferes = copy.copy_in, transfer, writes
    if first is None or last is None:
        return True
    return not any(interferes(op, copy.source.root) for op in ops_between(first, last))


def copy_of_real_part(op: Operation, padded: SSAValue, real: Shape) -> tuple[bool, Layout] | None:
    """If an op copies all real elements, return whether it does so inwards, and where they lie."""
    match accesses_in(op):
        case [load, store] if isinstance(store.op, Store) and isinstance(load.op, Load):
            own, other = (store, load) if store.buffer is padded else (load, store)
            is_plain = store.op.value.owner is load.op and other.buffer is not padded
        case _:
            return None
    if not is_plain or own.buffer is not padded or len(own.indices) != len(real):
        return None
    if any((x.low, x.high + 1) != (0, n) for x, n in zip(own.indices, real, strict=True)):
        return None
    points = [x.atom for x in own.indices]
    strides = [other.address.stride(x) if isinstance(x, Var) else 0 for x in points]
    rest = other.address.partition(lambda var: var in points)
    if None in strides or rest is None or rest[1].terms:
        return None
    return own is store, Layout(other.buffer, rest[1], real, tuple(x or 0 for x in strides))


def _writes_tail(op: Operation, padded: SSAValue, real: Shape) -> bool:
    own = [access for access in accesses_in(op) if access.buffer is padded]
    return bool(own) and all(
        access.writes and any(x.low >= n for x, n in zip(access.indices, real, strict=False))
        for access in own
    )
