# Three layers of 1,024 neurons, with resident weights.
workload:
  file: mlp.mlir
  shapes: {arg0: [1024], arg1: [1024, 1024], arg2: [1024, 1024], arg3: [1024, 1024]}
  resident: [arg1, arg2, arg3]
