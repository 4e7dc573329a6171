# MLP: three layers, on values of one bit.
workload:
  python: "kernels.py:mlp"
  sizes: {n: 1024}
  dtype: i32
  operand_bits: 1
target: upmem-rank
objective: device
