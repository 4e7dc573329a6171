# In the shape of TPC-H's query 6. The ranges let its 64-bit product take 32 bits.
workload:
  python: "programs.py:revenue_query"
  sizes: {n: 59986052}
  resident: [arg0, arg1, arg2, arg3]
  ranges: {arg0: [0, 2556], arg1: [0, 10], arg2: [1, 50], arg3: [0, 10500000]}
target: upmem-server
objective: device
verify: false   # To verify it, set a smaller n and remove this line.
