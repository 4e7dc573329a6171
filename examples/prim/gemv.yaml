# GEMV: a matrix times a vector, on values below 50.
workload:
  einsum: "ik,k->i"
  sizes: {i: 8192, k: 64}
  dtype: i32
  operand_bits: 6
target: upmem-rank
objective: device
