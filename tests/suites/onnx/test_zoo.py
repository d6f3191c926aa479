"""Gluon's and GluonCV's models in ONNX Runtime, against stock MXNet's outputs."""

import numpy as np
import onnx
import pytest
from running import RefusalError, assert_close, emmex, predict, run_script, sample, session_of

LAYERS = {"Conv", "BatchNormalization"}
# Each with the standard forms that it must keep.
MODELS = {
    "alexnet": {"Conv", "Gemm", "MaxPool"},
    "densenet121": LAYERS | {"AveragePool"},
    "inceptionv3": LAYERS | {"AveragePool"},
    "mobilenet0.25": LAYERS | {"GlobalAveragePool"},
    "mobilenetv2_0.25": LAYERS | {"Clip"},
    "resnet18_v1": LAYERS | {"Gemm"},
    "resnet18_v2": LAYERS | {"Gemm"},
    "squeezenet1.1": {"Conv", "MaxPool"},
    "vgg11_bn": LAYERS | {"Gemm"},
    "ssd_300_mobilenet0.25_voc": LAYERS | {"NonMaxSuppression"},
    "yolo3_mobilenet0.25_voc": LAYERS | {"NonMaxSuppression"},
    "LSTM": {"LSTM", "Gather"},
    "GRU": {"GRU"},
    "RNN": {"RNN"},
    "flow": {"Loop", "If"},
}


@pytest.fixture(scope="module")
def zoo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("zoo")
    run_script("toolkits", "make_models.py", folder, *MODELS)
    return folder


def assert_same_detections(got, wanted):
    """Of classes, scores and boxes. Rounding may swap two of nearly one score, also at the end."""
    assert [y.shape for y in got] == [y.shape for y in wanted]
    assert_close(got[1:2], wanted[1:2])
    limits = 1e-4 * np.repeat([np.abs(y).max() for y in wanted], [1, 1, 4])
    for ours, theirs in zip(np.concatenate(got, axis=2), np.concatenate(wanted, axis=2)):
        is_found = (np.abs(theirs[:, None] - ours) <= limits).all(axis=2).any(axis=1)
        is_safely_in = theirs[:, 1] > theirs[-1, 1] + limits[1]
        assert is_safely_in.sum() > 90
        assert is_found[is_safely_in].all()


def exported(zoo, name, folder):
    shape = ",".join(map(str, sample(zoo, name, 1)[0].shape))
    report = emmex("convert", zoo / f"{name}-symbol.json", folder / "model.onnx", "--shape", shape)
    assert report["dynamic_batch"]
    return folder / "model.onnx", report


@pytest.mark.parametrize("name", MODELS)
def test_a_model_matches_in_onnx_runtime_at_two_batch_sizes(zoo, name, tmp_path):
    path, report = exported(zoo, name, tmp_path)
    # The command compares row by row, and detections of nearly one score may swap.
    assert name.endswith("_voc") or report["largest_difference"] <= 1e-4 * report["largest_value"]
    onnx.checker.check_model(path, full_check=True)
    assert MODELS[name] <= {node.op_type for node in onnx.load(path).graph.node}
    session = session_of(path)
    for size in (1, 3):
        batch, wanted = sample(zoo, name, size)
        assert all(0.01 < np.abs(y).max() < 1e4 for y in wanted)
        compare = assert_same_detections if name.endswith("_voc") else assert_close
        compare(session.run(None, {"data": batch}), wanted)


@pytest.mark.parametrize("name", ["resnet18_v2", "mobilenetv2_0.25"])
def test_stock_runs_what_came_back_from_onnx(zoo, name, tmp_path, predict_on_stock):
    path, _ = exported(zoo, name, tmp_path)
    assert emmex("convert", path, tmp_path / "back")["dynamic_batch"]
    batch, wanted = sample(zoo, name, 3)
    assert_close(predict_on_stock(tmp_path / "back", {"data": batch}), wanted)


def test_an_imported_detector_follows_each_image(zoo, tmp_path):
    path, _ = exported(zoo, "yolo3_mobilenet0.25_voc", tmp_path)
    batch, wanted = sample(zoo, "yolo3_mobilenet0.25_voc", 3)
    np.save(tmp_path / "batch.npy", batch)
    emmex("predict", path, tmp_path / "batch.npy", "--batch-size", 1, "--out", tmp_path / "y.npz")
    assert_same_detections(list(np.load(tmp_path / "y.npz").values()), wanted)


def test_inspect_and_bench_agree_on_both_forms(zoo, tmp_path):
    path, _ = exported(zoo, "resnet18_v1", tmp_path)
    original = emmex("inspect", zoo / "resnet18_v1-symbol.json", "--shape", "1,3,64,64")
    converted = emmex("inspect", path)
    for key in ("inputs", "outputs", "parameters", "auxiliary", "flops"):
        assert converted[key] == original[key]
    layers = emmex("bench", path, "--seconds", 0)["layers"]
    assert any("Conv '" in layer["nodes"] for layer in layers)
    batch, wanted = sample(zoo, "resnet18_v1", 3)
    assert_close(predict(path, {"data": batch}, tmp_path), wanted)


@pytest.mark.parametrize(
    ("name", "shape", "other"),
    [
        ("resnet18_v1", "1,3,-1,-1", (2, 3, 45, 70)),
        ("LSTM", "1,-1", (2, 19)),
        ("flow", "1,-1,4", (2, 9, 4)),
    ],
)
def test_an_export_takes_other_sizes(zoo, name, shape, other, tmp_path, predict_on_stock):
    path = tmp_path / "model.onnx"
    emmex("convert", zoo / f"{name}-symbol.json", path, "--shape", shape)
    onnx.checker.check_model(path, full_check=True)
    inputs = {"data": np.random.RandomState(0).uniform(0, 2, other).astype("f4")}
    wanted = predict_on_stock(zoo / name, inputs)
    assert_close(session_of(path).run(None, inputs), wanted)
    assert_close(predict(path, inputs, tmp_path), wanted)


def test_an_export_names_the_node_that_needs_a_fixed_size(zoo, tmp_path):
    with pytest.raises(RefusalError, match=r"FullyConnected '.*dense0_fwd'"):
        emmex("convert", zoo / "alexnet-symbol.json", tmp_path / "m.onnx", "--shape", "1,3,-1,-1")
