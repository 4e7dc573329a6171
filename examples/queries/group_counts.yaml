# A histogram whose bins are too large for each tasklet to have its own.
workload:
  python: "programs.py:group_counts"
  sizes: {n: 59986052}
  resident: [arg0]
target: upmem-server
objective: device
verify: false   # To verify it, set a smaller n and remove this line.
