# An invented UPMEM server whose DPUs multiply integers of up to 32 bits in one cycle.
base: upmem-server
costs:
  multiply_cycles: 1
  multiply_bit_cycles: 0
  multiply_i16_cycles: 1
