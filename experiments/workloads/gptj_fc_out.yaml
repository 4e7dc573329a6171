# GPT-J's narrowing layer.
workload:
  file: gptj.mlir
  function: fully_connected
  shapes: {arg0: [4096, 16384]}
  resident: [arg0]
