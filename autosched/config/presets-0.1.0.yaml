# The built-in targets and spaces of release 0.1.0, whose runs do not record them. With these, a
# change of ours is told from a change of the user's when such a run resumes. Never edit this file.
target:
  tiny:
    base: upmem-rank
    hierarchy:
    - {name: rank, count: 1}
    - name: dpu
      count: 4
      memory: 1MiB
      scratchpad: 4KiB
      dma: {align: 8, max: 256}
    - {name: tasklet, count: 4, reserved: 128}
  upmem-dimm:
    base: upmem-rank
    rank: {count: 2}
  upmem-rank:
    hierarchy:
    - {name: rank, count: 1}
    - name: dpu
      count: 64
      memory: 64MiB
      scratchpad: 64KiB
      dma: {align: 8, max: 2048}
    - {name: tasklet, count: 16, reserved: 1KiB}
    costs: {clock_mhz: 350, issue_interval: 11, issue_width: 1, integer_cycles: 1, dma_byte_cycles: 0.5,
      f32_add_cycles: 66, f64_add_cycles: 100, launch_us: 254.2, loop_cycles: 3.675, access_cycles: 1.437,
      multiply_cycles: 8.022, multiply_bit_cycles: 0.675, dma_exposed: 0.2243, scatter_us: 31.23, scatter_unit_gbps: 0.5899,
      scatter_contention: 0.39, gather_us: 138.9, gather_unit_gbps: 0.1267, gather_group_gbps: 2.193,
      launch_group_us: 6.959, scatter_group_us: 10.98, scatter_host_gbps: 13.03, gather_group_us: 14.84,
      gather_host_gbps: 12.85, host_op_ns: 0.9277, dma_read_cycles: 77, dma_write_cycles: 61, broadcast_group_gbps: 16.88,
      multiply_i64_cycles: 70, divide_cycles: 26, divide_i64_cycles: 245, f32_multiply_cycles: 178, f32_divide_cycles: 1024,
      f64_multiply_cycles: 655, f64_divide_cycles: 2183, multiply_i8_cycles: 1, f32_math_cycles: 2000,
      f64_math_cycles: 6000, dma_issue_cycles: 4, barrier_cycles: 12, host_copy_gbps: 10}
  upmem-server:
    base: upmem-rank
    rank: {count: 32}
    costs: {launch_us: 49.39, scatter_us: 143.9, gather_us: 170.7}
space:
  cinnamon:
    allow: []
  default:
    allow: [split_reduction, pad, share, fuse]
    factors: any
    units: {}
    min_occupancy: 0.75
    split_floats: true
  pow2: {factors: pow2}
