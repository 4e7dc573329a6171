"""The files that a workload consists of, and where an ONNX model may keep its data."""

import numpy as np
import onnx
import pytest

import autosched
from autosched.errors import InputError
from autosched.frontends.load import files_of
from autosched.frontends.onnx.reader import constructs_in

WEIGHTS = np.float32([3, 5, 7, 11])


def save_model(folder, location="model.onnx_data"):
    """Write a model that multiplies by WEIGHTS, and that looks for them at `location`."""
    model = onnx.parser.parse_model(
        '<ir_version: 9, opset_import: ["": 18]> g (float[4] x) => (float[4] y) { y = Mul(x, w) }'
    )
    weights = onnx.numpy_helper.from_array(WEIGHTS, "w")
    onnx.external_data_helper.set_external_data(weights, location, offset=8, length=16)
    weights.ClearField("raw_data")
    model.graph.initializer.append(weights)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    (folder / "model.onnx_data").write_bytes(bytes(8) + WEIGHTS.tobytes())
    return folder / "model.onnx"


def test_a_model_in_a_cache_of_links_is_read_and_tuned(tmp_path):
    snapshot, blobs = tmp_path / "snapshots" / "main", tmp_path / "blobs"
    model = save_model(snapshot)
    blobs.mkdir()
    for number, file in enumerate(sorted(snapshot.iterdir())):
        file.rename(blobs / f"{number}abc")
        file.symlink_to(f"../../blobs/{number}abc")
    assert files_of(model) == [model, snapshot / "model.onnx_data"]
    assert autosched.run(model, [np.ones(4, np.float32)])["result0"].tolist() == [3, 5, 7, 11]
    config = {"workload": {"file": str(model)}, "target": "tiny", "objective": "device"}
    assert autosched.tune(config, trials=1, out=tmp_path / "run").schedule is not None


@pytest.mark.parametrize(
    "location", ["../model.onnx_data", "a/../../model.onnx_data", "{}", "link"]
)
def test_data_outside_the_folder_of_a_model_is_refused(tmp_path, location):
    outside = save_model(tmp_path).with_suffix(".onnx_data")
    model = save_model(tmp_path / "inner", location.format(outside))
    (tmp_path / "inner" / "link").symlink_to(outside)
    for read in (files_of, lambda path: autosched.run(path, [WEIGHTS])):
        with pytest.raises(InputError, match="outside the model's folder"):
            read(model)


def test_data_that_is_cut_short_is_refused(tmp_path):
    model = save_model(tmp_path)
    model.with_suffix(".onnx_data").write_bytes(bytes(20))
    with pytest.raises(InputError, match=r"'model\.onnx_data': it has 20 bytes"):
        autosched.run(model, [WEIGHTS])


def test_constants_belong_only_to_a_file_that_marks_some(tmp_path):
    file, constants = tmp_path / "f.mlir", tmp_path / "constants.npz"
    constants.touch()
    file.write_text('// cnm.constant = "w"\nfunc.func @f(%w: tensor<4xi8>) { return }')
    assert files_of(file) == [file]
    file.write_text('func.func @f(%w: tensor<4xi8> {cnm.constant = "w"}) { return }')
    assert files_of(file) == [file, constants]


def test_the_dtypes_of_a_model_are_found_wherever_they_stand(tmp_path):
    model = onnx.parser.parse_model("""<ir_version: 9, opset_import: ["": 18]>
        g (int8[1] x) => (float[1] y) <bfloat16[1] w = {16256}> { h = Cast<to=10>(x) y = Mul(h, w) }""")
    onnx.save(model, tmp_path / "m.onnx")
    assert constructs_in(tmp_path / "m.onnx") == {
        "Cast",
        "Mul",
        "INT8",
        "FLOAT",
        "BFLOAT16",
        "FLOAT16",
    }


def test_an_onnx_package_that_would_misread_weights_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(onnx, "__version__", "1.18.0")
    with pytest.raises(InputError, match=r"model\.onnx: onnx 1\.18\.0 is too old.*upgrade"):
        autosched.run(save_model(tmp_path), [WEIGHTS])
