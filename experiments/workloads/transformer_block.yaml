# Write the model first: python experiments/workloads/transformer_block.py
workload:
  file: transformer_block.onnx
  sizes: {batch: 1, sequence: 64}
target: upmem-rank
