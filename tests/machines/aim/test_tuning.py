"""What goes to the banks, what stays on the host and why, and how good the winners are."""

import pytest

import autosched
from autosched import builder as b
from autosched.config.config import load_config
from autosched.machines.aim.export.trace import clock_after
from tests.machines.aim.test_timing import TIMING

TWO_CHANNELS = {"base": "aim", "channel": {"count": 2}}
SMALL = {"base": "aim", "channel": {"count": 2, "memory": "64KiB"}}
PRICED = {"objective": "device", "verify": False}


def gemv(m, k, **workload):
    return {"einsum": "mk,k->m", "sizes": {"m": m, "k": k}, "dtype": "bf16", **workload}


def tuned(tmp_path, workload, **config):
    config = {"workload": workload, "target": "aim", **config}
    return autosched.tune(config, out=tmp_path / "run", report=False)


def cycles(result):
    return round(result.summary["best"]["device_breakdown"]["kernel_s"] * 2e9)


def checked_trace(result, tmp_path):
    text = (
        autosched.export(result.folder, tmp_path / "out", check=True) / "call.trace"
    ).read_text()
    assert result.summary["best"]["verified"] and clock_after(text, TIMING).cycles == cycles(result)
    return text


@pytest.mark.parametrize(
    ("sizes", "target", "simulated"),
    [((1, 1, 512, 4096), "aim", 1173), ((32, 1, 512, 128), "aim-cent", 1250)],
)
def test_a_winner_is_as_fast_as_the_best_simulated_mapping(tmp_path, sizes, target, simulated):
    sizes = dict(zip("bvmk", sizes, strict=True))
    workload = {"einsum": "bmk,bvk->bvm", "sizes": sizes, "dtype": "bf16", "resident": ["arg0"]}
    result = tuned(tmp_path, workload, target=target, **PRICED)
    assert result.summary["optimal"] and 904 < cycles(result) <= simulated
    assert "the row bound of 904" in result.summary["device_remarks"][0]


def attention():
    q, k, v = (b.tensor(shape, "bf16") for shape in ([2, 2, 32], [2, 50, 32], [2, 50, 32]))
    return b.einsum("hgt,htd->hgd", b.tanh(b.einsum("hgd,htd->hgt", q, k)), v)


def test_the_host_acts_between_two_stretches_of_the_trace(tmp_path, pictures):
    workload = {"python": f"{__file__}:attention", "resident": ["arg1", "arg2"]}
    result = autosched.tune({"workload": workload, "target": TWO_CHANNELS}, out=tmp_path / "run")
    text = checked_trace(result, tmp_path)
    assert text.count("AiM SYNC\n# host reads the sums of kernel 0\n") == 1 and "GPR" not in text
    assert "the banks run only contractions" in (result.folder / "report.html").read_text()


def projections():
    x = b.tensor([64], "bf16")
    return [b.tensor([rows, 64], "bf16") @ x for rows in (64, 16, 16)]


def test_siblings_share_a_launch(tmp_path):
    workload = {"python": f"{__file__}:projections", "resident": ["arg1", "arg2", "arg3"]}
    assert "SYNC" not in checked_trace(tuned(tmp_path, workload, target=TWO_CHANNELS), tmp_path)


MATVEC = """
func.func @f(%w: tensor<40x2100xbf16> {cnm.resident}, %x: tensor<2100xbf16>, %c: tensor<40xT>)
    -> tensor<40xbf16> {
  %y = linalg.matvec ins(%w, %x : tensor<40x2100xbf16>, tensor<2100xbf16>)
      outs(%c : tensor<40xT>) -> tensor<40xT>
  RESULT
  return %r : tensor<40xbf16>
}"""


def test_it_starts_from_a_bias_and_can_be_told_to_round_only_once(tmp_path):
    path = tmp_path / "f.mlir"
    path.write_text(MATVEC.replace("  RESULT\n", "").replace("%r", "%y").replace("xT", "xbf16"))
    result = tuned(tmp_path, {"file": str(path)}, space={"split_floats": False})
    text = checked_trace(result, tmp_path)
    assert "EWADD" not in text and "WR_BIAS 0 " not in text and "writes the sums" in text
    assert text.count("WR_BIAS") == text.count("RD_MAC") == 1
    assert result.summary["rounding_error"] == 0


def test_a_bias_in_f32_is_not_rounded(tmp_path):
    path, rounding = tmp_path / "f.mlir", "%r = arith.truncf %y : tensor<40xT> to tensor<40xbf16>"
    path.write_text(MATVEC.replace("RESULT", rounding).replace("xT", "xf32"))
    assert (
        "wider than a half"
        in autosched.explain({"workload": {"file": str(path)}, "target": "aim"}).summary["refused"][
            "op0"
        ]
    )


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"dtype": "f16"}, "not multiply f16; the same contraction in bf16 would run"),
        ({"dtype": "f32"}, "not multiply f32; the same contraction in bf16 would run"),
        ({"accumulate": "f32"}, "start or end in a type that is wider"),
    ],
)
def test_no_precision_changes(tmp_path, change, reason):
    result = tuned(tmp_path, gemv(64, 64) | change, **PRICED)
    assert not result.description["computes"] and reason in result.summary["refused"]["op0"]


def test_no_step_rounds_a_result_in_f32():
    with pytest.raises(autosched.ScheduleError, match="wider than a half"):
        autosched.apply(
            {"workload": gemv(8, 8, accumulate="f32")}, autosched.Schedule().round_sums()
        )


def test_a_matrix_that_exceeds_the_banks_is_streamed_or_refused(tmp_path):
    result = tuned(tmp_path, gemv(256, 1024), target=SMALL)
    assert checked_trace(result, tmp_path).count("writes the matrix") == 4
    assert result.summary["best"]["device_breakdown"]["scatter_s"] > 256 * 1024 * 2 / 32e9
    with pytest.raises(autosched.InputError, match="data is 512 KiB, and the target holds 128 KiB"):
        tuned(tmp_path / "resident", gemv(256, 1024, resident=["arg0"]), target=SMALL)


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ({"base": "aim", "bank": {"count": 17}}, "a lane for each of the 17 banks"),
        ({"base": "aim", "bank": {"row": 100}}, "no whole number of columns"),
        ({"base": "aim", "bank": {"lanes": None}}, "bank needs these keys"),
        ({"base": "aim", "channel": {"memory": "1KiB"}}, "the memory holds no row"),
        ({"base": "aim", "channel": {"scratchpad": "1KiB"}}, "no use for the key scratchpad"),
        ({"base": "tiny", "family": "aim"}, "aim has two levels"),
        ({"base": "tiny", "dpu": {"accumulators": 2}}, "upmem has no use for the key accumulators"),
    ],
)
def test_a_target_that_is_no_such_machine_is_refused(target, message):
    with pytest.raises(autosched.InputError, match=message):
        load_config({"workload": gemv(8, 8), "target": target})


def test_resident_data_may_fill_the_banks(tmp_path):
    result = tuned(tmp_path, gemv(64, 1024, resident=["arg0"]), target=SMALL, **PRICED)
    assert result.summary["best"]["occupancy"] == 1


SUM_IN_F32 = """
func.func @f(%w: tensor<8x32xbf16>, %x: tensor<32xbf16>) -> tensor<bf16> {
  %empty = tensor.empty() : tensor<8xf32>
  %zero = arith.constant 0.0 : f32
  %start = linalg.fill ins(%zero : f32) outs(%empty : tensor<8xf32>) -> tensor<8xf32>
  %y = linalg.matvec ins(%w, %x : tensor<8x32xbf16>, tensor<32xbf16>)
      outs(%start : tensor<8xf32>) -> tensor<8xf32>
  %scalar = tensor.empty() : tensor<f32>
  %first = linalg.fill ins(%zero : f32) outs(%scalar : tensor<f32>) -> tensor<f32>
  %sum = linalg.reduce { arith.addf } ins(%y : tensor<8xf32>) outs(%first : tensor<f32>)
      dimensions = [0]
  %r = arith.truncf %sum : tensor<f32> to tensor<bf16>
  return %r : tensor<bf16>
}"""


def test_sums_that_the_program_adds_further_in_f32_are_not_rounded(tmp_path):
    (tmp_path / "f.mlir").write_text(SUM_IN_F32)
    result = tuned(tmp_path, {"file": str(tmp_path / "f.mlir")}, **PRICED)
    assert "wider than a half" in result.summary["refused"]["op0"]


def test_a_sum_of_one_term_runs_on_the_banks(tmp_path):
    assert "MAC_ABK 1 " in checked_trace(tuned(tmp_path, gemv(40, 1), target=SMALL), tmp_path)


def test_the_search_ends_where_the_host_must_transpose_the_matrix(tmp_path):
    workload = gemv(4096, 4096) | {"einsum": "k,km->m"}
    assert tuned(tmp_path, workload, **PRICED).summary["optimal"]
