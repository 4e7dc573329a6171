"""A run that has neither a winner nor a compared schedule does not exit with 0."""

import yaml

from tests.harness import invoke


def test_no_trials_is_a_success_only_with_a_schedule_to_compare(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    workload = {"einsum": "ik,k->i", "sizes": {"i": 16, "k": 8}}
    config = {"workload": workload, "target": "tiny", "objective": "device"}
    (tmp_path / "c.yaml").write_text(yaml.safe_dump(config))

    def tune(options):
        return invoke("tune", "c.yaml", *options.split())

    empty = tune("--trials 0 --out a")
    assert empty.exit_code == 1 and "there is no winner" in empty.stderr
    assert tune("--trials 1 --out a").exit_code == 0
    assert tune("--trials 0 --out b --set compare.mine=a/schedule.mlir").exit_code == 0
