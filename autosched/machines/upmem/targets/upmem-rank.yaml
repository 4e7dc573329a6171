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

# A constant was measured on hardware, or counted in compiler output, or else it is assumed.
# `experiments/device_model.py` and `measured_schedules.py` make the fitted values.
costs:
  clock_mhz: {value: 350, measured: true, source: &prim "Gómez-Luna et al., arXiv 2105.03814"}
  issue_interval: {value: 11, measured: true, source: *prim}
  issue_width: {value: 1, measured: true, source: *prim}
  integer_cycles: {value: 1, measured: true, source: *prim}

  multiply_i64_cycles:
    value: 121  # With the call, 129.
    measured: true
    source: &timed timings of single operations on DPUs (tud-ccc/cnm-cost-model)
  f32_add_cycles: {value: 62, measured: true, source: *timed}
  f32_multiply_cycles: {value: 176, measured: true, source: *timed}
  f32_divide_cycles: {value: 1028, measured: true, source: *timed}
  f64_add_cycles: {value: 91, measured: true, source: *timed}
  f64_multiply_cycles: {value: 654, measured: true, source: *timed}
  f64_divide_cycles: {value: 2139, measured: true, source: *timed}
  barrier_cycles: {value: 179, measured: true, source: *timed}  # 2,861 for 16 tasklets.
  dma_read_cycles: {value: 40, measured: true, source: *timed}
  dma_write_cycles: {value: 40, measured: true, source: *timed}
  dma_latency_cycles: {value: 41, measured: true, source: *timed}
  dma_byte_cycles: {value: 0.52, measured: true, source: *timed}

  access_cycles: {value: 1, counted: true, source: &compiler "output of UPMEM's compiler at -O2"}
  loop_cycles: {value: 1, counted: true, source: *compiler}
  pointer_cycles: {value: 1, counted: true, source: *compiler}
  outer_loop_cycles: {value: 5, counted: true, source: *compiler}
  dma_issue_cycles: {value: 2, counted: true, source: *compiler}
  multiply_i8_cycles: {value: 1, counted: true, source: *compiler}
  multiply_i16_cycles: {value: 7, counted: true, source: *compiler}
  multiply_cycles: {value: 8, counted: true, source: *compiler}  # The routine's 7, and one move.
  multiply_bit_cycles: {value: 1, counted: true, source: *compiler}
  # Integer divisions and math routines have no constants here, so each pays for its instructions.

  launch_us:
    value: 272.9
    measured: true
    source: &kaist fitted to PrIM kernels timed by the VIA Research Group at KAIST (uPIMulator, HPCA 2024; MIT)
  scatter_us: {value: 31.23, measured: true, source: *kaist}
  scatter_unit_gbps: {value: 0.5899, measured: true, source: *kaist}
  scatter_contention: {value: 0.39, measured: true, source: *kaist}
  gather_us: {value: 138.9, measured: true, source: *kaist}
  gather_unit_gbps: {value: 0.1267, measured: true, source: *kaist}
  gather_group_gbps: {value: 2.193, measured: true, source: *kaist}

  dma_exposed:
    value: 0.26
    measured: true
    source: &schedules fitted to those kernels, and to schedules timed by ATiM's authors (arXiv 2412.19630; Apache-2.0) and by the Cinnamon project
  launch_group_us: {value: 6.06, measured: true, source: *schedules}
  host_miss_ns: {value: 6, measured: true, source: *schedules}

  scatter_group_us:
    value: 10.98
    measured: true
    source: &server fitted to a server of 2,048 DPUs timed by the Cinnamon project (tud-ccc/Cinnamon; MIT)
  scatter_host_gbps: {value: 13.03, measured: true, source: *server}
  gather_group_us: {value: 14.84, measured: true, source: *server}
  gather_host_gbps: {value: 12.85, measured: true, source: *server}
  host_op_ns: {value: 0.9277, measured: true, source: *server}

  broadcast_group_gbps: {value: 16.88, source: "unconfirmed: recalled from arXiv 2105.03814"}
  reload_us: {value: 40000, source: "assumed: the default of Cinnamon's option program-reload-ms"}
  lock_cycles: {value: 4, source: "assumed: two instructions find a lock of the SDK's pool, one takes it and one frees it"}
  lock_conflicts: {value: 0.03125, source: "assumed: indices are spread evenly over 32 locks; equal ones make it 1"}
  host_copy_gbps: {value: 10, source: "assumed: one core of a server"}

  # The host, for the computes that stay there. `autosched calibrate --host` measures yours.
  host_cores: {value: 8, source: &xeon "assumed: one Xeon Silver 4215, recalled as the host in arXiv 2105.03814"}
  host_i8_gops: {value: 160, source: &vectors "assumed: about two thirds of that core's peak with AVX-512 at 2.5 GHz"}
  host_i16_gops: {value: 80, source: *vectors}
  host_i32_gops: {value: 20, source: *vectors}
  host_i64_gops: {value: 8, source: *vectors}
  host_f32_gops: {value: 50, source: *vectors}
  host_f64_gops: {value: 25, source: *vectors}
  host_math_gops: {value: 1, source: "assumed: a vectorized exponential"}
  host_lookup_gops: {value: 0.1, source: "assumed: ten misses of 100 ns in flight"}
  host_memory_gbps: {value: 30, source: "assumed: 80% of two channels of DDR4-2400, since the others hold DPUs"}
  host_cache_gbps: {value: 150, source: *xeon}
  host_cache_mib: {value: 2, source: "assumed: what stays in the caches from one compute to the next"}
  host_start_us: {value: 1, source: "assumed: the dispatch of an operator in a runtime"}

  # No energy of a DPU has been published, so a rank draws the same power whatever it does.
  group_watts: {value: 9.25, source: "assumed: 370 W for the DIMMs of 2,560 DPUs (PIM-STM, ASPLOS 2024)"}
  host_busy_watts: {value: 93, source: "assumed: the 85 W TDP of a Xeon Silver 4215, and 4 W for each of two streaming DIMMs (J. McCalpin, TACC/HPCPerfStats issue 9)"}
  host_waiting_watts: {value: 32, source: "assumed: 30 W for that processor while one core polls, and 1 W for each idle DIMM"}
