"""Affine expressions, loops, strided views and memory accesses, read from upstream ops."""
