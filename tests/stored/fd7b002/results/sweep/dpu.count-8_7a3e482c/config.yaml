workload:
  file: ../../../quantized.onnx
  resident: []
target:
  hierarchy:
  - name: rank
    count: 1
    reserved: 0
  - name: dpu
    count: 8
    memory: 64MiB
    scratchpad: 64KiB
    dma:
      align: 8
      max: 2KiB
    reserved: 1KiB
    code:
      memory: 32KiB
      instruction: 8
      registers: 22
      saved_registers: 8
      unrolls: 150
  - name: tasklet
    count: 16
    reserved: 0
    stack: 1KiB
  costs:
    clock_mhz:
      value: 350.0
      source: Gómez-Luna et al., arXiv 2105.03814
      measured: true
      counted: false
    issue_interval:
      value: 11.0
      source: Gómez-Luna et al., arXiv 2105.03814
      measured: true
      counted: false
    issue_width:
      value: 1.0
      source: Gómez-Luna et al., arXiv 2105.03814
      measured: true
      counted: false
    integer_cycles:
      value: 1.0
      source: Gómez-Luna et al., arXiv 2105.03814
      measured: true
      counted: false
    multiply_i64_cycles:
      value: 121.0
      source: timings of single operations on DPUs (tud-ccc/cnm-cost-model)
      measured: true
      counted: false
    f32_add_cycles:
      value: 62.0
      source: timings of single operations on DPUs (tud-ccc/cnm-cost-model)
      measured: true
      counted: false
    f32_multiply_cycles:
      value: 176.0
      source: timings of single operations on DPUs (tud-ccc/cnm-cost-model)
      measured: true
      counted: false
    f32_divide_cycles:
      value: 1028.0
      source: timings of single operations on DPUs (tud-ccc/cnm-cost-model)
      measured: true
      counted: false
    f64_add_cycles:
      value: 91.0
      source: timings of single operations on DPUs (tud-ccc/cnm-cost-model)
      measured: true
      counted: false
    f64_multiply_cycles:
      value: 654.0
      source: timings of single operations on DPUs (tud-ccc/cnm-cost-model)
      measured: true
      counted: false
    f64_divide_cycles:
      value: 2139.0
      source: timings of single operations on DPUs (tud-ccc/cnm-cost-model)
      measured: true
      counted: false
    barrier_cycles:
      value: 179.0
      source: timings of single operations on DPUs (tud-ccc/cnm-cost-model)
      measured: true
      counted: false
    dma_read_cycles:
      value: 40.0
      source: timings of single operations on DPUs (tud-ccc/cnm-cost-model)
      measured: true
      counted: false
    dma_write_cycles:
      value: 40.0
      source: timings of single operations on DPUs (tud-ccc/cnm-cost-model)
      measured: true
      counted: false
    dma_latency_cycles:
      value: 41.0
      source: timings of single operations on DPUs (tud-ccc/cnm-cost-model)
      measured: true
      counted: false
    dma_byte_cycles:
      value: 0.52
      source: timings of single operations on DPUs (tud-ccc/cnm-cost-model)
      measured: true
      counted: false
    access_cycles:
      value: 1.0
      source: output of UPMEM's compiler at -O2
      measured: false
      counted: true
    loop_cycles:
      value: 1.0
      source: output of UPMEM's compiler at -O2
      measured: false
      counted: true
    pointer_cycles:
      value: 1.0
      source: output of UPMEM's compiler at -O2
      measured: false
      counted: true
    outer_loop_cycles:
      value: 5.0
      source: output of UPMEM's compiler at -O2
      measured: false
      counted: true
    dma_issue_cycles:
      value: 2.0
      source: output of UPMEM's compiler at -O2
      measured: false
      counted: true
    multiply_i8_cycles:
      value: 1.0
      source: output of UPMEM's compiler at -O2
      measured: false
      counted: true
    multiply_i16_cycles:
      value: 7.0
      source: output of UPMEM's compiler at -O2
      measured: false
      counted: true
    multiply_cycles:
      value: 8.0
      source: output of UPMEM's compiler at -O2
      measured: false
      counted: true
    multiply_bit_cycles:
      value: 1.0
      source: output of UPMEM's compiler at -O2
      measured: false
      counted: true
    launch_us:
      value: 272.9
      source: fitted to PrIM kernels timed by the VIA Research Group at KAIST (uPIMulator,
        HPCA 2024; MIT)
      measured: true
      counted: false
    scatter_us:
      value: 31.23
      source: fitted to PrIM kernels timed by the VIA Research Group at KAIST (uPIMulator,
        HPCA 2024; MIT)
      measured: true
      counted: false
    scatter_unit_gbps:
      value: 0.5899
      source: fitted to PrIM kernels timed by the VIA Research Group at KAIST (uPIMulator,
        HPCA 2024; MIT)
      measured: true
      counted: false
    scatter_contention:
      value: 0.39
      source: fitted to PrIM kernels timed by the VIA Research Group at KAIST (uPIMulator,
        HPCA 2024; MIT)
      measured: true
      counted: false
    gather_us:
      value: 138.9
      source: fitted to PrIM kernels timed by the VIA Research Group at KAIST (uPIMulator,
        HPCA 2024; MIT)
      measured: true
      counted: false
    gather_unit_gbps:
      value: 0.1267
      source: fitted to PrIM kernels timed by the VIA Research Group at KAIST (uPIMulator,
        HPCA 2024; MIT)
      measured: true
      counted: false
    gather_group_gbps:
      value: 2.193
      source: fitted to PrIM kernels timed by the VIA Research Group at KAIST (uPIMulator,
        HPCA 2024; MIT)
      measured: true
      counted: false
    dma_exposed:
      value: 0.26
      source: fitted to those kernels, and to schedules timed by ATiM's authors (arXiv
        2412.19630; Apache-2.0) and by the Cinnamon project
      measured: true
      counted: false
    launch_group_us:
      value: 6.06
      source: fitted to those kernels, and to schedules timed by ATiM's authors (arXiv
        2412.19630; Apache-2.0) and by the Cinnamon project
      measured: true
      counted: false
    host_miss_ns:
      value: 6.0
      source: fitted to those kernels, and to schedules timed by ATiM's authors (arXiv
        2412.19630; Apache-2.0) and by the Cinnamon project
      measured: true
      counted: false
    scatter_group_us:
      value: 10.98
      source: fitted to a server of 2,048 DPUs timed by the Cinnamon project (tud-ccc/Cinnamon;
        MIT)
      measured: true
      counted: false
    scatter_host_gbps:
      value: 13.03
      source: fitted to a server of 2,048 DPUs timed by the Cinnamon project (tud-ccc/Cinnamon;
        MIT)
      measured: true
      counted: false
    gather_group_us:
      value: 14.84
      source: fitted to a server of 2,048 DPUs timed by the Cinnamon project (tud-ccc/Cinnamon;
        MIT)
      measured: true
      counted: false
    gather_host_gbps:
      value: 12.85
      source: fitted to a server of 2,048 DPUs timed by the Cinnamon project (tud-ccc/Cinnamon;
        MIT)
      measured: true
      counted: false
    host_op_ns:
      value: 0.9277
      source: fitted to a server of 2,048 DPUs timed by the Cinnamon project (tud-ccc/Cinnamon;
        MIT)
      measured: true
      counted: false
    broadcast_group_gbps:
      value: 16.88
      source: 'unconfirmed: recalled from arXiv 2105.03814'
      measured: false
      counted: false
    divide_cycles:
      value: 26.0
      source: 'unconfirmed: recalled from arXiv 2105.03814'
      measured: false
      counted: false
    divide_i64_cycles:
      value: 245.0
      source: 'unconfirmed: recalled from arXiv 2105.03814'
      measured: false
      counted: false
    f32_math_cycles:
      value: 2000.0
      source: 'assumed: a series of about eight multiplies and adds'
      measured: false
      counted: false
    f64_math_cycles:
      value: 6000.0
      source: 'assumed: a series of about eight multiplies and adds'
      measured: false
      counted: false
    reload_us:
      value: 40000.0
      source: 'assumed: the default of Cinnamon''s option program-reload-ms'
      measured: false
      counted: false
    host_copy_gbps:
      value: 10.0
      source: 'assumed: one core of a server'
      measured: false
      counted: false
    host_cores:
      value: 8.0
      source: 'assumed: one Xeon Silver 4215, recalled as the host in arXiv 2105.03814'
      measured: false
      counted: false
    host_i8_gops:
      value: 160.0
      source: 'assumed: about two thirds of that core''s peak with AVX-512 at 2.5
        GHz'
      measured: false
      counted: false
    host_i16_gops:
      value: 80.0
      source: 'assumed: about two thirds of that core''s peak with AVX-512 at 2.5
        GHz'
      measured: false
      counted: false
    host_i32_gops:
      value: 20.0
      source: 'assumed: about two thirds of that core''s peak with AVX-512 at 2.5
        GHz'
      measured: false
      counted: false
    host_i64_gops:
      value: 8.0
      source: 'assumed: about two thirds of that core''s peak with AVX-512 at 2.5
        GHz'
      measured: false
      counted: false
    host_f32_gops:
      value: 50.0
      source: 'assumed: about two thirds of that core''s peak with AVX-512 at 2.5
        GHz'
      measured: false
      counted: false
    host_f64_gops:
      value: 25.0
      source: 'assumed: about two thirds of that core''s peak with AVX-512 at 2.5
        GHz'
      measured: false
      counted: false
    host_math_gops:
      value: 1.0
      source: 'assumed: a vectorized exponential'
      measured: false
      counted: false
    host_memory_gbps:
      value: 30.0
      source: 'assumed: 80% of two channels of DDR4-2400, since the others hold DPUs'
      measured: false
      counted: false
    host_cache_gbps:
      value: 150.0
      source: 'assumed: one Xeon Silver 4215, recalled as the host in arXiv 2105.03814'
      measured: false
      counted: false
    host_cache_mib:
      value: 2.0
      source: 'assumed: what stays in the caches from one compute to the next'
      measured: false
      counted: false
    host_start_us:
      value: 1.0
      source: 'assumed: the dispatch of an operator in a runtime'
      measured: false
      counted: false
space: default
objective: device
verify: true
search:
  trials: 2
  seed: 0
  jobs: 1
  sampler: auto
  timeout: null
  trial_timeout: null
  trial_memory: null
  start_from: []
compare: {}
output: .
