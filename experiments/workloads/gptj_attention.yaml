# GPT-J's attention, after 128 tokens.
workload:
  file: gptj.mlir
  function: attention
  shapes: {arg1: [16, 128, 256]}
