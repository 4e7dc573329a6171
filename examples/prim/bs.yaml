# BS: the places of queries in a sorted table.
workload:
  python: "kernels.py:search"
  sizes: {n: 262144, q: 32768}
  dtype: i64
target: upmem-rank
objective: device
