# autosched sweep examples/sweeps/aim_banks.yaml --jobs 2
# What do more accumulators and more channels give AiM, on a matrix times eight vectors?
base:
  workload:
    einsum: "mk,vk->vm"
    sizes: {m: 4096, k: 1024, v: 8}
    dtype: bf16
    resident: [arg0]
  target: aim
  objective: device
  search: {trials: 2}
grid:
  target.channel.count: [1, 2, 4, 8, 16, 32]
  target.bank.accumulators: [1, 2, 8, 32]
