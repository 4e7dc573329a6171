# In the shape of TPC-H's query 1: six aggregates in one pass over their columns.
workload:
  python: "programs.py:summary_query"
  sizes: {n: 59986052}
  resident: [arg0, arg1, arg2, arg3, arg4, arg5]
  ranges: {arg0: [0, 2556], arg1: [0, 10], arg2: [1, 50], arg3: [0, 10500000], arg4: [0, 8], arg5: [0, 5]}
target: upmem-server
objective: device
verify: false   # To verify it, set a smaller n and remove this line.
