"""Keeping a resident cache where it lies, although the program adds rows to it."""
