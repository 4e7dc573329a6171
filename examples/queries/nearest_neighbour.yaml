# The nearest of ten million vectors of 128 bytes.
workload:
  python: "programs.py:nearest_neighbour"
  sizes: {n: 10000000}
  resident: [arg0]
target: upmem-server
objective: device
verify: false   # To verify it, set a smaller n and remove this line.
