# A server of 16 UPMEM DIMMs: 2,048 DPUs.
base: upmem-rank
rank: {count: 32}

# It is another machine than the one behind upmem-rank, and has other fixed costs.
costs:
  launch_us:
    value: 126.2
    measured: true
    source: fitted to schedules timed by ATiM's authors (arXiv 2412.19630; Apache-2.0) and by the Cinnamon project
  scatter_us:
    value: 143.9
    measured: true
    source: &server fitted to a server of 2,048 DPUs timed by the Cinnamon project (tud-ccc/Cinnamon; MIT)
  gather_us: {value: 170.7, measured: true, source: *server}
