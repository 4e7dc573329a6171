# One GDDR6-AiM device of 16 GiB, with the two accumulators that each bank of the chip has.
family: aim
hierarchy:
  - {name: channel, count: 32, memory: 512MiB}
  - {name: bank, count: 16, accumulators: 2, lanes: 16, row: 2KiB}

# Nothing here was measured on hardware, so every constant counts as assumed.
costs:
  clock_mhz:
    value: 2000
    source: &simulator "simulated: the GDDR6-AiM presets of the University of Michigan's AiM simulator, at commit 0f28a07 (MIT)"
  column_cycles: {value: 2, source: *simulator}
  precharge_cycles: {value: 32, source: *simulator}
  activate_cycles: {value: 56, source: *simulator}
  mac_to_precharge_cycles: {value: 12, source: *simulator}
  activate_to_precharge_cycles: {value: 54, source: *simulator}
  activate_to_activate_cycles: {value: 89, source: *simulator}
  switch_cycles: {value: 32, source: *simulator}
  buffer_to_read_cycles: {value: 12, source: *simulator}
  bias_to_read_cycles: {value: 14, source: *simulator}
  read_to_write_cycles: {value: 5, source: *simulator}
  read_cycles: {value: 2, source: *simulator}
  write_cycles: {value: 3, source: *simulator}
  activate_to_write_cycles: {value: 28, source: *simulator}
  activate_to_copy_cycles: {value: 48, source: *simulator}
  write_to_precharge_cycles: {value: 41, source: *simulator}
  write_to_read_cycles: {value: 19, source: *simulator}
  all_banks_write_cycles: {value: 40, source: *simulator}
  all_banks_to_activate_cycles: {value: 73, source: *simulator}
  queue_slots: {value: 33, source: *simulator}

  link_gbps: {value: 32, source: "assumed: four lanes of PCIe 6.0"}
  link_us: {value: 1, source: "assumed: one DMA transfer over PCIe or CXL"}
  host_op_ns: {value: 1, source: "assumed: one core of a server"}
  host_copy_gbps: {value: 10, source: "assumed: one core of a server"}
