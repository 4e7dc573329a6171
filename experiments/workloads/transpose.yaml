# 2^20 elements of 8 bytes.
workload:
  file: transpose.mlir
  shapes: {arg0: [2048, 512]}
