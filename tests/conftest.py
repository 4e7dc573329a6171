"""What holds for every test."""

import signal

import numpy as np
import pytest

from autosched.api import tuning
from tests.onnx_models import GENERATOR

_DRAW = tuning._draw


@pytest.fixture(autouse=True, scope="session")
def _no_pictures():
    """Drawing takes longer than most tests' runs, so `tune` draws only for a test that asks."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tuning, "_draw", lambda *_: None)
        yield


@pytest.fixture
def pictures(monkeypatch):
    monkeypatch.setattr(tuning, "_draw", _DRAW)


@pytest.fixture(autouse=True)
def _same_weights():
    """A test draws the same weights, whichever tests ran before it."""
    GENERATOR.bit_generator.state = np.random.default_rng(0).bit_generator.state


def pytest_configure():
    """A shell's background job ignores Ctrl-C, and so would the commands that tests interrupt."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
