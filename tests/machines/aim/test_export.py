"""The exported trace is checked as it is written, by an emulator that forgives nothing."""

import json
import re

import numpy as np
import pytest

import autosched
from autosched import builder as b
from autosched.config.config import load_config
from autosched.config.workload import load_workload
from autosched.machines.aim.export.emulation import emulate
from autosched.machines.aim.family import Aim
from autosched.schedule.schedule import apply_schedule
from tests.harness import lowered
from tests.machines.aim.test_properties import BF16

WORKLOAD = {"einsum": "mk,k->m", "sizes": {"m": 62, "k": 600}, "dtype": "bf16"}
CONFIG = {"workload": WORKLOAD | {"resident": ["arg0"]}, "target": "aim"}
PLACED = (
    autosched.Schedule().select("op1").on_host().select("op0")
    .pad({"m": 64}).split_reduction("k", 2, joined=True)
    .expand_dim("m", 16, "bank").peel_right("m").arrange([["k.split"], ["bank"]]).share(1, 1)
)  # fmt: skip
SCHEDULE = PLACED.pack_rows(0, 128, outputs=4).accumulate(2, "buffer").round_sums()


def export_with(tmp_path, monkeypatch, name, change):
    export = Aim.export

    def changed(*args):
        files = export(*args)
        text = change(files[name].decode())
        assert text != files[name].decode()
        return files | {name: text.encode()}

    monkeypatch.setattr(Aim, "export", changed)
    autosched.export(CONFIG, tmp_path, schedule=SCHEDULE, check=True)


@pytest.mark.parametrize(
    ("pattern", "replacement", "message"),
    [
        (r"# col=24 acc=1", "# col=57 acc=1", "MAC_ABK: 8 columns from column 57 on do not lie in"),
        (r"# acc=1", "# acc=2", r"line \d+: WR_BIAS: there is no accumulator 2: a bank has 2"),
        (r"AiM WR_BIAS 0 .*\n", "", "it reads an accumulator that was never written"),
        (r"AiM WR_GB .*\n", "", "it reads a column of a buffer that was never written"),
        (r"(MAC_ABK 8 \w+) 0", r"\1 99", "it reads a column of row 99 that was never written"),
        (r"(MAC_ABK 8 \w+) 0", r"\1 16384", "there is no row 16384"),
        (r"AiM RD_MAC .*\n", "", "it reads a register that was never written"),
        (r"0xc0000000", "0x0", "its mask must name some"),
        (r"AiM EOC\n", "", "must be EOC"),
        (r"AiM EOC", "AiM SYNC\nAiM EOC", "it has 2 stretches"),
        (r"AiM EOC", "W GPR 0\nAiM EOC", "'W GPR 0' is no instruction"),
        (r"AiM EWADD .*\n", "", "the emulated result is wrong"),
        (r"MAC_ABK 3 ", "MAC_ABK 2 ", "the emulated result is wrong"),
    ],
)
def test_a_faulty_trace_fails(tmp_path, monkeypatch, pattern, replacement, message):
    with pytest.raises(autosched.VerificationError, match=message):
        export_with(
            tmp_path, monkeypatch, "call.trace", lambda x: re.sub(pattern, replacement, x, count=1)
        )


def test_a_layout_that_loses_one_term_of_one_chunk_fails(tmp_path, monkeypatch):
    def shortened(text):
        layout = json.loads(text)
        layout["kernels"][0]["matrix"]["chunks"][0]["terms"] -= 1
        return json.dumps(layout)

    with pytest.raises(autosched.VerificationError, match="the emulated result is wrong"):
        export_with(tmp_path, monkeypatch, "layout.json", shortened)


def test_the_ir_and_the_device_round_just_where_numpy_is_told_to(tmp_path):
    generator = np.random.default_rng(0)
    w, x = (generator.integers(-9, 10, n).astype(np.float32) for n in ((62, 600), 600))

    def rounded(sums):
        return sums.astype(BF16).astype(np.float32)

    ways = np.zeros((2, 62), np.float32)
    for way, first in ((way, first) for way in range(2) for first in (0, 128, 256)):
        terms = slice(300 * way + first, 300 * way + min(first + 128, 300))
        ways[way] = rounded(ways[way] + w[:, terms] @ x[terms])
    expected, inputs = rounded(ways[0] + ways[1]), [w.astype(BF16), x.astype(BF16)]
    assert (expected != rounded(w @ x)).any()

    autosched.export(CONFIG, tmp_path, schedule=SCHEDULE)
    config = load_config(CONFIG)
    layout = config.machine.fit(lowered(apply_schedule(load_workload(config).function, SCHEDULE)))
    (on_device,) = emulate(tmp_path, layout, True, [inputs])
    for found in (on_device, autosched.run(CONFIG, inputs, schedule=SCHEDULE)):
        np.testing.assert_array_equal(found["result0"].astype(np.float32), expected)
    described = json.loads((tmp_path / "layout.json").read_text())
    padded = described["arrays"][described["kernels"][0]["matrix"]["array"]]
    assert (padded["shape"], padded["real_shape"]) == ([64, 600], [62, 600])
    assert padded["copy_of"]["array"] == "arg0"


def test_the_verifier_allows_for_the_roundings_and_for_nothing_else(tmp_path):
    text, path = autosched.apply(CONFIG, SCHEDULE), tmp_path / "scheduled.mlir"
    path.write_text(text)
    assert autosched.verify(CONFIG, path)
    path.write_text(text.replace("to 44 {", "to 43 {"))
    assert not autosched.verify(CONFIG, path)


@pytest.mark.parametrize(
    ("schedule", "message"),
    [
        (PLACED, "needs round_sums as its last step"),
        (PLACED.share(1, 0).round_sums(), "the vector needs `share`"),
        (PLACED.accumulate(3, "accumulators").round_sums(), "3 of a bank's 2 accumulators"),
        (PLACED.pack_rows(0, 100).round_sums(), "100 is no whole number of columns of 16"),
        (PLACED.peel_reduction("k", 2).round_sums(), "grow over the trips of a host loop"),
        (PLACED.pack_rows(0, 16, batches=2), "the loops that index both inputs have 1"),
        (PLACED.pack_rows(0, 16, outputs=5), "the loops of the matrix alone have 4"),
        (PLACED.pack_rows(2, 16), "there is no input 2"),
        (PLACED.write_buffer(0), "must be from 1 to"),
        (PLACED.accumulate(1, "bank"), "'bank' cannot stay in place; choose from buffer"),
        (PLACED.accumulate(1, "buffer").round_sums(), "use pack_rows first"),
        (SCHEDULE.accumulate(1, "row"), "round_sums must be its last step"),
        (autosched.Schedule().select("op1").round_sums(), "no sum of products of two inputs"),
    ],
)
def test_a_schedule_that_the_device_cannot_run_is_refused(tmp_path, schedule, message):
    with pytest.raises(autosched.InputError, match=message):
        autosched.export(CONFIG, tmp_path, schedule=schedule)


def test_marks_that_disagree_with_the_roundings_are_refused(tmp_path):
    path = tmp_path / "scheduled.mlir"
    path.write_text(autosched.apply(CONFIG, SCHEDULE).replace("chunk = 128", "chunk = 64"))
    with pytest.raises(autosched.InputError, match="the banks round a sum after 64 terms"):
        autosched.export(path, tmp_path / "out", target="aim")


def greedy():
    return b.argmax(b.tensor([64, 600], "bf16") @ b.tensor([600], "bf16"), 0)


def test_a_rounding_may_change_which_sum_is_largest(tmp_path):
    config = {"workload": {"python": f"{__file__}:greedy"}, "target": "aim"}
    steps = autosched.Schedule()
    for name in ("op1", "op2", "op3"):
        steps = steps.select(name).on_host()
    steps = steps.select("op0").expand_dim(0, 16).peel_right().share(1, 1)
    steps = steps.pack_rows(0, 64).accumulate(2, "buffer").round_sums()
    autosched.export(config, tmp_path, schedule=steps, check=True)
    assert "MAC_ABK" in (tmp_path / "call.trace").read_text()


def test_the_host_joins_and_pays_for_what_the_device_does_not(tmp_path):
    config = load_config(CONFIG)

    def host_s(steps):
        steps = steps.peel_right("m").arrange([[0, 1], []]).round_sums()
        autosched.export(CONFIG, tmp_path, schedule=steps, check=True)
        layout = config.machine.fit(lowered(apply_schedule(load_workload(config).function, steps)))
        return config.machine.total(layout.call).host_s

    start = autosched.Schedule().select("op1").on_host().select("op0")
    twice = start.split_reduction("k", 2, joined=True).split_reduction("k", 3, joined=True)
    assert host_s(twice) > host_s(start.split_reduction("k", 6, joined=True).expand_dim(1, 2))
