# The sum of 2^22 elements.
workload:
  file: kernels.mlir
  function: sum
  shapes: {arg0: [4194304]}
