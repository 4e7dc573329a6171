# An invented machine of 32 banks, each with one vector unit for integers and no scratchpad.
family: lanes
hierarchy:
  - {name: channel, count: 4}
  - {name: bank, count: 8, memory: 1MiB}
costs: {step_ns: 40, lane_ns: 900, start_us: 2, link_gbps: 4}
