# autosched sweep examples/sweeps/upmem_arithmetic.yaml --jobs 2
# From which size does a UPMEM server beat the host, as it is and with more arithmetic in hardware?
base:
  workload:
    einsum: "mk,k->m"
    sizes: {k: 4096}
    resident: [arg0]
  objective: device
  verify: false   # The largest matrix takes 2 GiB, so nothing is executed.
  search: {trials: 2}
grid:
  target: [upmem-server, multiplier.yaml, fpu.yaml]
  workload.dtype: [i32, f32]
  workload.sizes.m: [512, 2048, 8192, 32768, 131072]
