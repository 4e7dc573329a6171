"""The contrib ops, by domain and name."""

from autosched.frontends.onnx.contrib import (
    attention,
    block_gather,
    fused,
    group_query,
    normalizations,
    quantized,
    rotary,
)
from autosched.frontends.onnx.contrib.signatures import ContribOp
from autosched.frontends.onnx.nbits import matmul_nbits

CONTRIB_OPS: dict[tuple[str, str], ContribOp] = {
    ("com.microsoft", name): op
    for family in (attention, block_gather, fused, group_query, normalizations, quantized, rotary)
    for name, op in family.OPS.items()
}
CONTRIB_OPS["com.microsoft", "MatMulNBits"] = ContribOp(
    matmul_nbits, 6, ("K", "N", "bits", "block_size", "accuracy_level")
)
# onnxruntime has put this one into the standard domain.
CONTRIB_OPS["", "SimplifiedLayerNormalization"] = normalizations.SIMPLIFIED
