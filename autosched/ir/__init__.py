"""The cnm dialect and its verifiers, affine arithmetic, and reading and printing MLIR."""
