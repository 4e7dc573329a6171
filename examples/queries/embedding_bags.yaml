# Lookups in a table of 5 GB, whose columns are too long for a DPU's memory.
workload:
  python: "programs.py:embedding_bags"
  sizes: {n: 20000000}
  resident: [arg0]
target: upmem-server
objective: device
verify: false   # To verify it, set a smaller n and remove this line.
