# An invented machine of 16 leaves, small enough for tests and for reading the IR.
# It borrows the cost constants of a UPMEM rank.
base: upmem-rank
hierarchy:
  - {name: rank, count: 1}
  - name: dpu
    count: 4
    memory: 1MiB
    scratchpad: 4KiB
    dma: {align: 8, max: 256}
    code: {memory: 32KiB, registers: 22, saved_registers: 8, unrolls: 150}
  - {name: tasklet, count: 4, reserved: 128}
