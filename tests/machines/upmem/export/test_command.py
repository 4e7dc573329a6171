"""`autosched export`, `apply --lower=device` and `{export}`, as a user meets them."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import autosched
from autosched.machines.upmem.export import emulation, folder, scalars
from tests.harness import EXAMPLES, invoke, offloaded
from tests.machines.upmem.export.exported import QUICK, emulate, needs_compiler

GEMV = {"einsum": "ik,k->i", "sizes": {"i": 21, "k": 13}, "dtype": "i8", "accumulate": "i32"}
WEIGHTS = np.arange(1, 71, dtype=np.float32) / 4
WEIGHTED = f"""
func.func @f(%int: tensor<70xf32>) -> tensor<70xf32> {{
  %NULL = arith.constant dense<{WEIGHTS.tolist()}> : tensor<70xf32>
  %empty = tensor.empty() : tensor<70xf32>
  %r = linalg.mul ins(%int, %NULL : tensor<70xf32>, tensor<70xf32>) outs(%empty : tensor<70xf32>) -> tensor<70xf32>
  return %r : tensor<70xf32>
}}"""


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CFLAGS", QUICK.removeprefix("CFLAGS="))
    Path("c.yaml").write_text(f"workload: {GEMV}\ntarget: tiny\nobjective: device")
    Path("p.mlir").write_text(WEIGHTED)
    return lambda line: invoke(*line.split())


@needs_compiler
def test_a_moved_run_exports_with_its_constants_and_runs_on_raw_files(command):
    config = {"workload": {"file": "p.mlir"}, "target": "tiny", "objective": "device"}
    autosched.tune(config, out="run", trials=2, jobs=1, report=False)
    Path("p.mlir").unlink()
    Path("run").rename("moved")
    done = command("export moved -o c --check")
    assert (done.exit_code, "agrees with the reference" in done.output) == (0, True)
    Path("in").mkdir()
    x = np.arange(70, dtype=np.float32)
    x.tofile("in/arg0.bin")
    subprocess.run(["c/emulated", "in", "out"], check=True, capture_output=True)
    np.testing.assert_array_equal(np.fromfile("out/result0.bin", np.float32), x * WEIGHTS)
    Path("link").symlink_to("c/emulated")
    subprocess.run(["./link", "in", "out"], check=True, capture_output=True)
    x[:5].tofile("in/arg0.bin")
    short = subprocess.run(["c/emulated", "in", "out"], capture_output=True, text=True)
    assert (short.returncode, short.stderr) == (
        2,
        "error: in/arg0.bin: expected exactly 280 bytes\n",
    )


@needs_compiler
@pytest.mark.skipif(shutil.which("dpu-pkg-config") is not None, reason="the SDK is installed")
def test_without_the_sdk_make_points_to_the_emulator(command):
    command("export p.mlir -o c --target tiny")
    done = subprocess.run(["make", "-C", "c"], capture_output=True, text=True)
    assert done.returncode and re.match("error: there is no UPMEM SDK.*make emulated", done.stderr)


@needs_compiler
def test_the_check_finds_a_wrong_result(command, monkeypatch):
    monkeypatch.setitem(scalars._FUNCTIONS, "muli", "add")
    done = command("export c.yaml -o c --check")
    assert done.exit_code == 1 and "the emulated result is wrong: result0[" in done.output


@needs_compiler
def test_a_lowered_program_exports_but_has_no_reference(command):
    assert command(f"apply c.yaml {_winner()} --lower=device -o device.mlir").exit_code == 0
    done = command("export device.mlir -o c --target tiny --check")
    assert done.exit_code == 2 and "no reference" in done.output
    emulation.build(Path("c"), QUICK)
    a, x = np.arange(21 * 13).reshape(21, 13).astype(np.int8), np.arange(13, dtype=np.int8)
    function = offloaded(Path("device.mlir").read_text())
    outputs = emulate(Path("c"), function, [a, x]).outputs
    np.testing.assert_array_equal(outputs["result0"], a.astype(np.int32) @ x)


def test_without_a_compiler_the_check_says_so_and_the_folder_stays(command, monkeypatch):
    monkeypatch.setenv("CC", "no-such-compiler")
    done = command("export c.yaml -o c --check")
    assert done.exit_code == 1 and "there is no C compiler" in done.output
    assert Path("c/dpu.c").exists()


def test_only_files_of_an_earlier_export_are_replaced(command):
    Path("c").mkdir()
    Path("c/notes.txt").write_text("mine")
    assert command("export p.mlir -o c --target tiny").exit_code == 0
    assert Path("c/constants/arg1.bin").exists()
    assert command("export c.yaml -o c").exit_code == 0
    assert Path("c/notes.txt").exists() and not Path("c/constants/arg1.bin").exists()
    before = Path("c/host.c").read_text()
    Path("c/dpu.c").write_text("edited")
    done = command("export p.mlir -o c")
    assert done.exit_code == 2 and "c/dpu.c: export would overwrite" in done.output
    assert (Path("c/dpu.c").read_text(), Path("c/host.c").read_text()) == ("edited", before)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (
            "export c.yaml -o c --target banks.yaml",
            "banks.yaml: the target is not shaped like UPMEM",
        ),
        ("export c.yaml -o c --target tyni", "neither built in nor a file"),
        ("export c.yaml -o c --schedule unstaged.mlir", "c.yaml: it does not fit the target"),
        ("export . -o c", "expected the folder of a run"),
        ("export gone.mlir -o c", "gone.mlir"),
        ("export c.yaml -o p.mlir", "p.mlir: this is not a folder"),
        ("apply c.yaml unstaged.mlir --lower=device", "c.yaml: it does not fit the target"),
        ("apply c.yaml --target tiny", "only by --lower=device"),
        ("tune c.yaml --set target=banks.yaml --set objective.command=[echo,'{export}']", "UPMEM"),
    ],
)
def test_wrong_input_gets_one_message(command, line, message):
    Path("banks.yaml").write_text("hierarchy: [{name: bank, count: 4, memory: 1MiB}]")
    Path("unstaged.mlir").write_text(str(autosched.Schedule()))
    Path("c.yaml").write_text(f"workload: {GEMV}\ntarget: tiny")
    done = command(line)
    assert done.exit_code == 2 and message in done.output
    assert not Path("c").exists()


@needs_compiler
def test_names_stay_text(command):
    name = "*/ #error x \\\\ ??/ %n"
    text = autosched.apply({"workload": GEMV, "target": "tiny"}, _winner())
    text = text.replace('cnm.class = "k"', f'cnm.class = "{name}"')
    assert name in text
    Path("named.mlir").write_text(re.sub(r"%i\b", "%for", text))
    autosched.export("named.mlir", "c", target="tiny", check=True)
    assert "#error x" not in Path("c/dpu.c").read_text()


def _winner():
    config = {"workload": GEMV, "target": "tiny", "objective": "device"}
    return (
        autosched.tune(config, out="run", trials=1, jobs=1, report=False).folder / "schedule.mlir"
    )


def test_the_device_layout_is_printed_and_still_runs(command):
    steps = autosched.Schedule().expand_dim(0, 3).share(1, 1).stage(align=8, shared=True)
    Path("s.mlir").write_text(str(steps))
    done = command("apply c.yaml s.mlir --lower device --target upmem-rank -o device.mlir")
    text = Path("device.mlir").read_text()
    assert done.exit_code == 0 and all(
        x in text for x in ("cnm.memory", "cnm.dma_read", "cnm.barrier")
    )
    a, x = np.arange(21 * 13).reshape(21, 13).astype(np.int8), np.arange(13, dtype=np.int8)
    assert (autosched.run("device.mlir", [a, x])["result0"] == a.astype(np.int32) @ x).all()


def test_a_candidate_is_exported_only_on_demand(command):
    seen = []

    def timer(files):
        assert not files["lowered"].with_name("export").exists()
        seen.append(np.fromfile(files["export"] / "constants/arg1.bin", np.float32)[0])
        return 1.0

    config = {"workload": {"file": "p.mlir"}, "target": "tiny"}
    result = autosched.tune(config, trials=2, jobs=1, objective=timer, report=False)
    assert result.summary["trials"]["failed"] == 0 and set(seen) == {WEIGHTS[0]}


@needs_compiler
def test_the_hardware_script_tunes_with_a_stand_in_for_the_sdk(command, monkeypatch):
    """The stand-in is the emulator as a library, with no last line of its own."""
    shutil.copy(EXAMPLES / "hardware/time_on_upmem.sh", ".")
    sdk = Path("sdk").absolute()
    sdk.mkdir()
    tools = {
        "dpu-upmem-dpurte-clang": 'cc -Iemulator -c $(echo "$@" | sed "s/-O2//; s/ dpu.c/ emulator\\/binary.c/")',
        "dpu-pkg-config": 'make -s dpu-0 && cp dpu-0 dpu-0.o && echo "-Iemulator -pthread dpu-0.o '
        f"emulator/library.c emulator/tasklets.c -O0 {sdk}/quiet.c -DMRAM_BYTES=1048576 "
        '-DWRAM_BYTES=65536 -DTILE_BYTES=4096 -DLONGEST_DMA=256 -DRUNTIME_BYTES=0"',
    }
    (sdk / "quiet.c").write_text("int atexit(void (*last)(void)) { return !last; }")
    for name, line in tools.items():
        (sdk / name).write_text(f"#!/bin/sh\n{line}\n")
        (sdk / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{sdk}{os.pathsep}{os.environ['PATH']}")
    Path("inputs").mkdir()
    np.ones((21, 13), np.int8).tofile("inputs/arg0.bin")
    np.ones(13, np.int8).tofile("inputs/arg1.bin")
    objective = {"command": ["./time_on_upmem.sh", "{export}", "inputs"]}
    config = {"workload": GEMV, "target": "tiny", "objective": objective}
    result = autosched.tune(config, trials=1, jobs=1, report=False)
    assert result.summary["trials"]["failed"] == 0 and result.summary["best"]["command_s"] > 0


@needs_compiler
@pytest.mark.parametrize(("argument", "value"), [(0, 50), (0, -1), (1, -101), (1, 2**31 - 1)])
def test_a_narrowed_winner_is_exact_and_refuses_inputs_that_break_the_promise(
    command, argument, value
):
    ranges = {"arg0": [0, 49], "arg1": [-100, 100]}
    workload = {"einsum": "ik,k->i", "sizes": {"i": 21, "k": 13}, "resident": "arg0"}
    schedule = autosched.Schedule().narrow(0).narrow(1).expand_dim(0, 3).peel_right()
    config = {"workload": workload | {"ranges": ranges}, "target": "tiny"}
    autosched.export(
        config, "c", schedule=schedule.arrange([[], [], [0]]).stage(align=8), check=True
    )
    arrays = [np.full((21, 13), 49, "i4"), np.full(13, -100, "i4")]
    arrays[argument].flat[7] = value
    Path("in").mkdir()
    for number, array in enumerate(arrays):
        array.tofile(f"in/arg{number}.bin")
    done = subprocess.run(["c/emulated", "in", "out"], capture_output=True, text=True)
    assert done.returncode and f"arg{argument} holds {value} at element 7, outside" in done.stderr


@needs_compiler
def test_the_check_finds_an_argument_that_later_calls_do_not_read(command, monkeypatch):
    def reading_once(layout, host_file=folder.host_file):
        head, brace, body = host_file(layout).rpartition("int32_t *result0) {\n")
        kept = "static int8_t x[13], has_x; if (!has_x++) memcpy(x, arg1, 13); arg1 = x;\n"
        return head + brace + kept + body

    monkeypatch.setattr(folder, "host_file", reading_once)
    done = command("export c.yaml -o c --check")
    assert done.exit_code == 1 and "wrong in call 2 after one set-up: result0[" in done.output


@needs_compiler
def test_each_pair_of_folders_is_a_call_with_the_first_ones_resident_arguments(command):
    config = {"workload": GEMV | {"resident": "arg0"}, "target": "tiny"}
    emulation.build(autosched.export(config, "c"), QUICK)
    a, xs = np.arange(21 * 13).reshape(21, 13).astype(np.int8), np.eye(3, 13, dtype=np.int8)
    for number, x in enumerate(xs):
        Path(f"in{number}").mkdir()
        x.tofile(f"in{number}/arg1.bin")
    a.tofile("in0/arg0.bin")
    line = "c/emulated in0 out0 in1 out1 in2 out2 2"
    done = subprocess.run(line.split(), check=True, capture_output=True, text=True)
    assert "loads=1 launches=6 " in done.stdout
    for number in range(3):
        found = np.fromfile(f"out{number}/result0.bin", np.int32)
        np.testing.assert_array_equal(found, a[:, number])


@needs_compiler
@pytest.mark.parametrize(
    ("working", "message"),
    [(3, "needs 4 DPUs, and only 3 are working.*target.dpu.usable=3"), (0, "another program")],
)
def test_too_few_working_dpus_point_to_usable(command, monkeypatch, working, message):
    monkeypatch.setenv("EMULATED_DPUS", str(working))
    done = command("export p.mlir -o c --target tiny --check")
    assert done.exit_code == 1 and re.search(message, " ".join(done.output.split()))


@needs_compiler
def test_the_advice_to_set_usable_works(command, monkeypatch):
    monkeypatch.setenv("EMULATED_DPUS", "3")
    assert command("tune c.yaml --set target.dpu.usable=3 --trials 1 --out run").exit_code == 0
    assert command("export run -o c --check").exit_code == 0


@needs_compiler
@pytest.mark.parametrize(
    ("target", "chip"), [("upmem-rank", "v1A"), ("upmem-v1a", "v1A"), ("upmem-v1b", "v1B")]
)
def test_the_makefile_tells_the_dpu_compiler_the_chip(command, target, chip):
    assert command(f"export c.yaml -o c --target {target}").exit_code == 0
    line = ["make", "-sC", "c", "dpu-0", "DPU_CC=printenv DPU_ARCH_VERSION; true"]
    assert subprocess.run(line, capture_output=True, text=True).stdout == f"{chip}\n"
