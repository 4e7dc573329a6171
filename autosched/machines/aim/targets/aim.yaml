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

  # These are for a row of 2 KiB, a column of 32 bytes and 256 products, divided by those sizes.
  activate_byte_pj:
    value: 1.44043
    source: &cent "estimated: the power model of CENT (Gu et al., ASPLOS 2025; MIT)"
  product_pj: {value: 5.13477, source: *cent}
  read_byte_pj: {value: 17.1156, source: *cent}
  write_byte_pj: {value: 21.6063, source: *cent}
  pin_byte_pj: {value: 44, source: *cent}
  row_command_pj: {value: 95.3, source: *cent}
  column_command_pj: {value: 162.2, source: *cent}
  link_byte_pj: {value: 35.2, source: *cent}
  channel_watts: {value: 0.18315, source: *cent}
  open_row_watts: {value: 0.0806, source: *cent}
  host_busy_watts: {value: 93, source: "assumed: the 85 W TDP of a Xeon Silver 4215, and 4 W for each of two streaming DIMMs (J. McCalpin, TACC/HPCPerfStats issue 9)"}
  host_waiting_watts: {value: 32, source: "assumed: 30 W for that processor while one core polls, and 1 W for each idle DIMM"}
