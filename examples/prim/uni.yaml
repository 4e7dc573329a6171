# UNI: a vector without its adjacent repeats.
workload:
  file: unique.mlir
  shapes: {arg0: [2097152], arg1: [2097152]}
target: upmem-rank
objective: device
