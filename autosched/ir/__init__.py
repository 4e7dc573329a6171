"""The IR: upstream ops, analyses of them, the cnm dialect, and MLIR text."""
