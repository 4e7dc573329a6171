# One UPMEM DIMM: 128 DPUs.
base: upmem-rank
rank: {count: 2}
