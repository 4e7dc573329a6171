# One rank of UPMEM DPUs. A DPU can run 24 tasklets; 11 or more fill its pipeline.
hierarchy:
  - {name: rank, count: 1}
  - name: dpu
    count: 64
    memory: 64MiB
    scratchpad: 64KiB
    dma: {align: 8, max: 2048}
    reserved: 1KiB  # The runtime's tables, the barriers and a block of zeros.
    code: {memory: 32KiB, registers: 22, saved_registers: 8, unrolls: 150}
  - {name: tasklet, count: 16, stack: 1KiB}

# `experiments/device_model.py` makes the fitted values.
costs:
  clock_mhz: {value: 350, measured: true, source: &prim "Gómez-Luna et al., arXiv 2105.03814"}
  issue_interval: {value: 11, measured: true, source: *prim}
  issue_width: {value: 1, measured: true, source: *prim}
  integer_cycles: {value: 1, measured: true, source: *prim}
  dma_byte_cycles: {value: 0.5, measured: true, source: *prim}
  # Streaming rates, less the 5 cycles of the loop, the load and the store.
  f32_add_cycles: {value: 66, measured: true, source: *prim}
  f64_add_cycles: {value: 100, measured: true, source: *prim}

  launch_us:
    value: 254.2
    measured: true
    source: &kaist fitted to PrIM kernels timed by the VIA Research Group at KAIST (uPIMulator, HPCA 2024; MIT)
  loop_cycles: {value: 3.675, measured: true, source: *kaist}
  access_cycles: {value: 1.437, measured: true, source: *kaist}
  multiply_cycles: {value: 8.022, measured: true, source: *kaist}
  multiply_bit_cycles: {value: 0.675, measured: true, up_to: 6, source: *kaist}
  dma_exposed: {value: 0.2243, measured: true, source: *kaist}
  scatter_us: {value: 31.23, measured: true, source: *kaist}
  scatter_unit_gbps: {value: 0.5899, measured: true, source: *kaist}
  scatter_contention: {value: 0.39, measured: true, source: *kaist}
  gather_us: {value: 138.9, measured: true, source: *kaist}
  gather_unit_gbps: {value: 0.1267, measured: true, source: *kaist}
  gather_group_gbps: {value: 2.193, measured: true, source: *kaist}

  launch_group_us:
    value: 6.959
    measured: true
    source: &server fitted to a server of 2,048 DPUs timed by the Cinnamon project (tud-ccc/Cinnamon; MIT)
  scatter_group_us: {value: 10.98, measured: true, source: *server}
  scatter_host_gbps: {value: 13.03, measured: true, source: *server}
  gather_group_us: {value: 14.84, measured: true, source: *server}
  gather_host_gbps: {value: 12.85, measured: true, source: *server}
  host_op_ns: {value: 0.9277, measured: true, source: *server}

  dma_read_cycles: {value: 77, source: &recalled "unconfirmed: recalled from arXiv 2105.03814"}
  dma_write_cycles: {value: 61, source: *recalled}
  broadcast_group_gbps: {value: 16.88, source: *recalled}
  multiply_i64_cycles: {value: 70, source: *recalled}
  divide_cycles: {value: 26, source: *recalled}
  divide_i64_cycles: {value: 245, source: *recalled}
  f32_multiply_cycles: {value: 178, source: *recalled}
  f32_divide_cycles: {value: 1024, source: *recalled}
  f64_multiply_cycles: {value: 655, source: *recalled}
  f64_divide_cycles: {value: 2183, source: *recalled}

  multiply_i8_cycles: {value: 1, source: "assumed: one native instruction"}
  f32_math_cycles: {value: 2000, source: &series "assumed: a series of about eight multiplies and adds"}
  f64_math_cycles: {value: 6000, source: *series}
  dma_issue_cycles: {value: 4, source: "assumed: two addresses, a size and the instruction"}
  barrier_cycles: {value: 12, source: "assumed: a lock, a counter and a resume"}
  reload_us: {value: 40000, source: "assumed: the default of Cinnamon's option program-reload-ms"}
  host_copy_gbps: {value: 10, source: "assumed: one core of a server"}
