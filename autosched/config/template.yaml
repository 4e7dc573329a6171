# yaml-language-server: $schema=autosched.schema.json
# Only `workload` is required. Paths are relative to this file.
workload:
  einsum: "ik,k->i"         # or  file: model.mlir,  file: model.onnx,  python: file.py:function
  sizes: {i: 1024, k: 512}
  dtype: i32                # i8, i16, i32, i64, f32 or f64
  # resident: [arg0]        # arguments that stay on the device between calls, as weights do

# `autosched list` shows the built-in targets and spaces. A file, or a mapping, makes your own:
# target: {base: upmem-rank, dpu: {scratchpad: 128KiB}}
target: upmem-rank
space: default              # hybrid also lets each op stay on the host

# simulated: the target's time, from the clock that the backend keeps as it runs each candidate
# device:    the same model, without running anything but the winner
# energy:    that model's joules for a call
# wall:      numpy's time on this computer
# both, or {command: [./simulate, "{lowered}"]} for your own simulator or hardware
# objective: simulated

search:
  trials: 32                # raise it and tune again to extend the run
  seed: 0
  jobs: 1                   # candidates measured at a time

# compare: {mine: mine.mlir}  # your own schedules, measured beside the winner
# output: runs/gemv           # by default, runs/<this file's name>
