# GPT-J's widening layer.
workload:
  file: gptj.mlir
  function: fully_connected
  shapes: {arg0: [16384, 4096]}
  resident: [arg0]
