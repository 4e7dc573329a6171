"""PyTorch takes seconds to load, so most of these tests export in their own process."""

import pytest

from autosched.frontends.torch import child, reader


@pytest.fixture
def torch():
    pytest.importorskip("onnxscript")
    module = pytest.importorskip("torch")
    module.set_num_threads(1)  # Later tests fork this process.
    return module


@pytest.fixture
def exports(torch, monkeypatch):
    """Return the list of what has been exported."""
    done = []

    def export(subject, *arguments):
        done.append(subject)
        return child.in_this_process(subject, *arguments)

    monkeypatch.setattr(reader, "in_child", export)
    return done
