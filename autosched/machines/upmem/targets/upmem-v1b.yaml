# One rank of v1B chips, which have 2 KiB less scratchpad and 1 KiB less instruction memory.
base: upmem-rank
dpu:
  scratchpad: 62KiB
  code: {memory: 31KiB, registers: 22, saved_registers: 8, unrolls: 150}
