"""Ctrl-C ends a command with one word, and never with a traceback."""

import signal

import autosched
from tests.harness import invoke


def test_an_interrupt_that_a_library_wraps_is_still_an_interrupt(monkeypatch):
    def wrapping(*_, **__):
        try:
            signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt:
            raise ImportError("initialization failed") from None

    monkeypatch.setattr(autosched, "explain", wrapping)
    done = invoke("explain", "p.mlir")
    assert (done.exit_code, done.stderr.strip()) == (1, "interrupted")
