# a + b, on 2^20 elements.
workload:
  file: kernels.mlir
  function: add
  shapes: {arg0: [1048576]}
