"""Tensor programs written in Python. `autosched.builder` is its public face."""
