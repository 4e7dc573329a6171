"""Ctrl-C ends a command with one word, and never with a traceback."""

import signal

from click.testing import CliRunner

import autosched
from autosched.cli.commands import main


def test_an_interrupt_that_a_library_wraps_is_still_an_interrupt(monkeypatch):
    def wrapping(*_, **__):
        try:
            signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt:
            raise ImportError("initialization failed") from None

    monkeypatch.setattr(autosched, "explain", wrapping)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        done = CliRunner().invoke(main, ["explain", "p.mlir"], catch_exceptions=False)
    finally:
        signal.signal(signal.SIGINT, before)
    assert (done.exit_code, done.stderr.strip()) == (1, "interrupted")
