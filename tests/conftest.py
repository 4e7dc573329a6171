"""Drawing takes longer than most tests' runs, so `tune` draws only for a test that asks."""

import signal

import pytest

from autosched.api import tuning

_DRAW = tuning._draw


@pytest.fixture(autouse=True, scope="session")
def _no_pictures():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tuning, "_draw", lambda *_: None)
        yield


@pytest.fixture
def pictures(monkeypatch):
    monkeypatch.setattr(tuning, "_draw", _DRAW)


def pytest_configure():
    """A shell's background job ignores Ctrl-C, and so would the commands that tests interrupt."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
