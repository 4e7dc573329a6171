# One rank of v1A chips, with all 24 tasklets that they can run.
base: upmem-rank
tasklet: {count: 24}
