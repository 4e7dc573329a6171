# The two projections of a language model's feed-forward layer, which share their input.
workload:
  python: "programs.py:gate_and_up"
  sizes: {n: 11008}
  resident: [arg0, arg1]
target: upmem-server
objective: device
verify: false   # To verify it, set a smaller n and remove this line.
