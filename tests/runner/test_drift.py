from autosched.runner.drift import Drift


def test_one_slow_control_is_no_drift():
    drift = Drift(None, 1.0, is_resumed=False)
    factors = []
    for seconds in (1.5, 1.02, 1.4, 1.4):
        drift.note(seconds, 0)
        factors.append(drift.factor)
    assert factors == [1, 1, 1.4, 1.4]
