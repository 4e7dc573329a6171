base:
  workload:
    einsum: ik,k->i
    sizes:
      i: '64'
      k: '32'
  objective: device
  search:
    trials: '3'
  target: upmem-rank
  space: default
grid:
  target.dpu.count:
  - '8'
  - '64'
folder: /gone/project
output: .
