hierarchy:
- {name: rank, count: 1}
- name: dpu
  count: 64
  memory: 64MiB
  scratchpad: 64KiB
  dma: {align: 8, max: 2KiB}
- {name: tasklet, count: 16, reserved: 1KiB}
costs:
  clock_mhz: {value: 155.6, source: 'fitted to times.csv, which does not determine it', measured: true}
  issue_interval: {value: 11.0, source: 'Gómez-Luna et al., arXiv 2105.03814', measured: true}
  issue_width: {value: 1.0, source: 'Gómez-Luna et al., arXiv 2105.03814', measured: true}
  integer_cycles: {value: 1.0, source: 'Gómez-Luna et al., arXiv 2105.03814', measured: true}
  dma_byte_cycles: {value: 0.5458, source: 'fitted to times.csv, which does not determine it', measured: true}
  f32_add_cycles: {value: 66.0, source: 'Gómez-Luna et al., arXiv 2105.03814', measured: true}
  f64_add_cycles: {value: 100.0, source: 'Gómez-Luna et al., arXiv 2105.03814', measured: true}
  launch_us: {value: 65.52, source: fitted to times.csv, measured: true}
  loop_cycles: {value: 4.947, source: 'fitted to times.csv, which does not determine it', measured: true}
  access_cycles: {value: 2.047, source: 'fitted to times.csv, which does not determine it', measured: true}
  multiply_cycles: {value: 8.022, source: 'fitted to PrIM kernels timed by the VIA Research Group at KAIST (uPIMulator, HPCA 2024; MIT)', measured: true}
  multiply_bit_cycles: {value: 0.675, source: 'fitted to PrIM kernels timed by the VIA Research Group at KAIST (uPIMulator, HPCA 2024; MIT)', measured: true, up_to: 6}
  dma_exposed: {value: 0.2476, source: 'fitted to times.csv, which does not determine it', measured: true}
  scatter_us: {value: 44.87, source: fitted to times.csv, measured: true}
  scatter_unit_gbps: {value: 0.9284, source: fitted to times.csv, measured: true}
  scatter_contention: {value: 0.3517, source: 'fitted to times.csv, which does not determine it', measured: true}
  gather_us: {value: 97.78, source: fitted to times.csv, measured: true}
  gather_unit_gbps: {value: 0.4814, source: fitted to times.csv, measured: true}
  gather_group_gbps: {value: 5.124, source: fitted to times.csv, measured: true}
  launch_group_us: {value: 6.959, source: 'fitted to a server of 2,048 DPUs timed by the Cinnamon project (tud-ccc/Cinnamon; MIT)', measured: true}
  scatter_group_us: {value: 10.98, source: 'fitted to a server of 2,048 DPUs timed by the Cinnamon project (tud-ccc/Cinnamon; MIT)', measured: true}
  scatter_host_gbps: {value: 13.26, source: 'fitted to times.csv, which does not determine it', measured: true}
  gather_group_us: {value: 14.84, source: 'fitted to a server of 2,048 DPUs timed by the Cinnamon project (tud-ccc/Cinnamon; MIT)', measured: true}
  gather_host_gbps: {value: 16.69, source: 'fitted to times.csv, which does not determine it', measured: true}
  host_op_ns: {value: 0.9277, source: 'fitted to a server of 2,048 DPUs timed by the Cinnamon project (tud-ccc/Cinnamon; MIT)', measured: true}
  dma_read_cycles: {value: 77.63, source: 'fitted to times.csv, which does not determine it', measured: false}
  dma_write_cycles: {value: 61.2, source: 'fitted to times.csv, which does not determine it', measured: false}
  broadcast_group_gbps: {value: 16.88, source: 'unconfirmed: recalled from arXiv 2105.03814', measured: false}
  multiply_i64_cycles: {value: 70.0, source: 'unconfirmed: recalled from arXiv 2105.03814', measured: false}
  divide_cycles: {value: 26.0, source: 'unconfirmed: recalled from arXiv 2105.03814', measured: false}
  divide_i64_cycles: {value: 245.0, source: 'unconfirmed: recalled from arXiv 2105.03814', measured: false}
  f32_multiply_cycles: {value: 178.0, source: 'unconfirmed: recalled from arXiv 2105.03814', measured: false}
  f32_divide_cycles: {value: 1024.0, source: 'unconfirmed: recalled from arXiv 2105.03814', measured: false}
  f64_multiply_cycles: {value: 655.0, source: 'unconfirmed: recalled from arXiv 2105.03814', measured: false}
  f64_divide_cycles: {value: 2183.0, source: 'unconfirmed: recalled from arXiv 2105.03814', measured: false}
  multiply_i8_cycles: {value: 1.0, source: 'assumed: one native instruction', measured: false}
  f32_math_cycles: {value: 2000.0, source: 'assumed: a series of about eight multiplies and adds', measured: false}
  f64_math_cycles: {value: 6000.0, source: 'assumed: a series of about eight multiplies and adds', measured: false}
  dma_issue_cycles: {value: 4.011, source: 'fitted to times.csv, which does not determine it', measured: false}
  barrier_cycles: {value: 12.0, source: 'assumed: a lock, a counter and a resume', measured: false}
  host_copy_gbps: {value: 10.0, source: 'assumed: one core of a server', measured: false}
