"""Cutting a run off, and seeing which phases a run goes through."""

import autosched
from tests.onnx_models import real, saved


def small_model(folder):
    """It is quick to tune, and has two tasks, of which one has equal pieces."""
    weights = {"a": real(8, 8), "b": real(8, 8), "c": real(8, 4)}
    nodes = "p = MatMul(x, a) q = MatMul(p, b) y = MatMul(q, c)"
    path = saved(folder, f"(float[1,8] x) => (float y) {{ {nodes} }}", **weights)
    config = {"workload": {"file": str(path)}, "target": "tiny", "space": "hybrid"}
    return config | {"objective": "device", "verify": False}


def phases_in(caplog):
    return [x.message.split()[0] for x in caplog.records if x.name == "autosched.phases"]


def phases_of(caplog, config, **options):
    """Tune, and return the first word of each phase, with the result."""
    caplog.clear()
    with caplog.at_level("INFO", "autosched.phases"):
        result = autosched.tune(config, **options)
    return phases_in(caplog), result


class Killed(BaseException):
    """Unlike Ctrl-C, nothing handles it."""


def kill(*_):
    raise Killed
