# The server of multiplier.yaml, with a one-cycle FPU for f32, f16 and bf16 as well.
base: multiplier.yaml
costs:
  f32_add_cycles: 1
  f32_multiply_cycles: 1
  f16_add_cycles: 1
  f16_multiply_cycles: 1
  f16_conversion_cycles: 1
  bf16_add_cycles: 1
  bf16_multiply_cycles: 1
  bf16_conversion_cycles: 1
