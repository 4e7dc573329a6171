# autosched sweep examples/sweeps/context.yaml --jobs 2
# How a decode step slows as its context grows, on each machine in the type that suits it.
# The model has one layer of the shape of Llama 2 13B, and no weights. It needs autosched[torch].
base:
  workload: {transformers: decoder, dtype: bf16}
  space: hybrid
  objective: device
  search: {trials: 22}   # Each task gets its baseline and its optimum.
grid:
  target: [aim, aim-cent]
  workload.sizes.context: [1024, 4096, 16384]
cases:
  - {target: upmem-server, workload.dtype: i8, workload.sizes.context: 1024}
  - {target: upmem-server, workload.dtype: i8, workload.sizes.context: 16384}
