# TS: the subsequence of a time series that is nearest to a query.
workload:
  file: time_series.mlir
  shapes: {arg0: [65791], arg1: [256], arg2: [65536], arg3: [65536]}
  ranges: {arg3: [1, 100], arg5: [1, 100]}
target: upmem-rank
objective: device
