# GPT-J's query, key, value or output projection.
workload:
  file: gptj.mlir
  function: fully_connected
  shapes: {arg0: [4096, 4096]}
  resident: [arg0]
