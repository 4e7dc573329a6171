# autosched sweep examples/sweeps/ranks.yaml --jobs 2
# How the modelled time of a matrix-vector product changes with its size and the number of ranks.
base:
  workload:
    einsum: "ik,k->i"
    sizes: {k: 1024}
    resident: [arg0]
  target: upmem-server
  objective: device
  search: {trials: 12}
grid:
  target.rank.count: [1, 4, 16]
  workload.sizes.i: [2048, 8192]
