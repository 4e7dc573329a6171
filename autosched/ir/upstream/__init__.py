"""Ops and syntax of MLIR's and Cinnamon's dialects that xDSL lacks."""
