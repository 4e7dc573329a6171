"""Thin commands over the public API."""

from autosched.cli.commands import main

__all__ = ["main"]
