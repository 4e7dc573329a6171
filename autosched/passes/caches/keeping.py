"""The passes that keep caches resident, in the order in which they run."""

from xdsl.dialects import func

from autosched.passes.caches.concats import split_concats
from autosched.passes.caches.patches import split_patches
from autosched.passes.caches.resident import ResidentTensors
from autosched.passes.caches.slices import (
    concatenate_fixed_updates,
    copy_layers,
    skip_overwritten,
    update_layers_apart,
)


def keep_caches_resident(function: func.FuncOp) -> None:
    """Let each op read a resident tensor as it is, and the rows that a call adds to it apart."""
    if (resident := ResidentTensors(function)).is_empty:
        return
    skip_overwritten(function)
    resident.finish()
    for rewrite in (update_layers_apart, concatenate_fixed_updates, split_patches, split_concats):
        rewrite(function, resident)
        resident.finish()
    copy_layers(function, resident)
