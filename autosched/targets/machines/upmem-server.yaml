# A server of 16 UPMEM DIMMs: 2,048 DPUs.
base: upmem-rank
rank: {count: 32}

# It is another machine than the one behind upmem-rank, and has other fixed costs.
costs:
  launch_us:
    value: 49.39
    measured: true
    source: &server fitted to a server of 2,048 DPUs timed by the Cinnamon project (tud-ccc/Cinnamon; MIT)
  scatter_us: {value: 143.9, measured: true, source: *server}
  gather_us: {value: 170.7, measured: true, source: *server}
