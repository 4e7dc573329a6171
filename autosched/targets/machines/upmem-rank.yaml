# One rank of UPMEM DPUs. A DPU can run 24 tasklets; 11 or more fill its pipeline.
hierarchy:
  - {name: rank, count: 1}
  - {name: dpu, count: 64, memory: 64MiB, scratchpad: 64KiB, dma: {align: 8, max: 2048}}
  - {name: tasklet, count: 16, reserved: 1KiB}
