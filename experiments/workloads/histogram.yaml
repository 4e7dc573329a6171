# An image of 1024x512 pixels.
workload:
  file: histogram.mlir
  shapes: {arg0: [524288]}
