"""Parsing and printing MLIR."""
