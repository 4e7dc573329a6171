# 128 channels of 28x28 to 256 of 14x14, with a resident filter.
workload:
  file: resnet_conv.mlir
  resident: [arg1]
