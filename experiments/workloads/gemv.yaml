# A resident matrix times a vector.
workload:
  file: kernels.mlir
  function: gemv
  shapes: {arg0: [2048, 1024]}
  resident: [arg0]
