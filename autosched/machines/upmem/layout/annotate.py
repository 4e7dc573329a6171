"""Writing a kernel's layout into the IR that it describes, for `apply --lower=device`."""

from xdsl.ir import Operation

from autosched.ir.analysis.loops import after, before
from autosched.ir.analysis.views import root_of
from autosched.ir.dialect import cnm
from autosched.machines.layout import set_numbers
from autosched.machines.upmem.layout.kernel import KernelLayout
from autosched.targets.target import Target


def annotate_kernel(kernel: KernelLayout, binary: int, stack: int, target: Target) -> None:
    """Add offsets and DMAs as attributes, and barriers as ops. All sizes are in bytes."""
    code = {"binary": binary, "instructions": round(kernel.code.size), "stack": stack}
    set_numbers(kernel.launch, "cnm.kernel", **code, scratchpad=kernel.scratchpad_bytes(target))
    for tile, placed in kernel.tiles.items():
        assert isinstance(tile.owner, Operation)
        is_shared = placed.sharers > 1
        set_numbers(
            tile.owner,
            "cnm.scratchpad",
            offset=placed.offset + (0 if is_shared else kernel.shared_bytes),
            bytes=placed.bytes,
            stride=placed.bytes if is_shared else kernel.own_bytes,
            sharers=placed.sharers,
        )
    for op, moved in kernel.dmas.items():
        for dmas in moved:
            name = "cnm.dma_write" if dmas.writes else "cnm.dma_read"
            set_numbers(op, name, dmas=dmas.count, pieces=dmas.pieces, bytes=dmas.size)
        tiles = (kernel.tiles.get(root_of(value)) for value in op.operands)
        if any(tile and tile.sharers > 1 for tile in tiles):
            before(op).insert(cnm.BarrierOp())
            after(op).insert(cnm.BarrierOp())
