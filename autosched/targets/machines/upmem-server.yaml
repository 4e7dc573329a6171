# A server of 16 UPMEM DIMMs: 2,048 DPUs.
base: upmem-rank
rank: {count: 32}
