"""Writing a device layout into the IR that it describes, for `apply --lower=device`."""

from collections.abc import Mapping

from xdsl.dialects.builtin import DictionaryAttr, IntegerAttr, i64
from xdsl.ir import Operation

from autosched.ir.analysis.loops import after, before
from autosched.ir.analysis.views import root_of
from autosched.ir.dialect import cnm
from autosched.machines.upmem.layout.kernel import KernelLayout
from autosched.machines.upmem.layout.layout import DeviceLayout


def annotate(layout: DeviceLayout) -> None:
    """Add offsets and DMAs as attributes, and barriers as ops. All sizes are in bytes."""
    for value, placed in layout.buffers.items():
        assert isinstance(value.owner, Operation)
        place = {"offset": placed.offset, "slot": placed.slot_bytes, "slots": placed.copies}
        value.owner.attributes["cnm.memory"] = _numbers(
            place | {"row": placed.pitch * placed.itemsize}
        )
    for number, launches in enumerate(layout.binaries):
        for launch in launches:
            kernel = layout.kernels[launch]
            sizes = {"stack": layout.stack, "scratchpad": kernel.scratchpad_bytes(layout.target)}
            code = {"binary": number, "instructions": round(kernel.code.size)}
            launch.attributes["cnm.kernel"] = _numbers(code | sizes)
            _annotate_kernel(kernel)


def _annotate_kernel(kernel: KernelLayout) -> None:
    for tile, placed in kernel.tiles.items():
        assert isinstance(tile.owner, Operation)
        is_shared = placed.sharers > 1
        tile.owner.attributes["cnm.scratchpad"] = _numbers(
            {
                "offset": placed.offset + (0 if is_shared else kernel.shared_bytes),
                "bytes": placed.bytes,
                "stride": placed.bytes if is_shared else kernel.own_bytes,
                "sharers": placed.sharers,
            }
        )
    for op, moved in kernel.dmas.items():
        for dmas in moved:
            counts = {"dmas": dmas.count, "pieces": dmas.pieces, "bytes": dmas.size}
            op.attributes["cnm.dma_write" if dmas.writes else "cnm.dma_read"] = _numbers(counts)
        tiles = (kernel.tiles.get(root_of(value)) for value in op.operands)
        if any(tile and tile.sharers > 1 for tile in tiles):
            before(op).insert(cnm.BarrierOp())
            after(op).insert(cnm.BarrierOp())


def _numbers(numbers: Mapping[str, int]) -> DictionaryAttr:
    return DictionaryAttr({name: IntegerAttr(number, i64) for name, number in numbers.items()})
