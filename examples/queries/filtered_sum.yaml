# A sum under one condition. The row count is that of TPC-H at scale 10, which no machine divides.
workload:
  python: "programs.py:filtered_sum"
  sizes: {n: 59986052}
  resident: [arg0]
target: upmem-server
objective: device
verify: false   # To verify it, set a smaller n and remove this line.
