"""PyTorch's archives on the command line, and as ONNX models in ONNX Runtime."""

import numpy as np
import onnx
import pytest
from running import RefusalError, assert_close, emmex, predict, run_script, sample, session_of

CONVNET = {"Conv", "BatchNormalization", "MaxPool", "Resize", "Gemm"}
# Each with the standard forms that it must keep.
MODELS = {
    "scripted": CONVNET,
    "traced": CONVNET,
    "tagger": {"LSTM"},
    "encoder": {"LayerNormalization", "Softmax"},
}


@pytest.fixture(scope="module")
def archives(tmp_path_factory):
    folder = tmp_path_factory.mktemp("archives")
    run_script("pytorch", "make_archives.py", folder)
    return folder


@pytest.mark.parametrize("name", MODELS)
def test_an_archive_matches_in_onnx_runtime_at_two_batch_sizes(archives, name, tmp_path):
    example, _ = sample(archives, name, 1)
    options = ["--shape", ",".join(map(str, example.shape)), "--dtype", example.dtype]
    path = tmp_path / "model.onnx"
    assert emmex("convert", archives / f"{name}.pt", path, *options)["dynamic_batch"]
    onnx.checker.check_model(path, full_check=True)
    assert MODELS[name] <= {node.op_type for node in onnx.load(path).graph.node}
    session = session_of(path)
    for size in (1, 3):
        batch, wanted = sample(archives, name, size)
        assert_close(session.run(None, {session.get_inputs()[0].name: batch}), wanted)


@pytest.mark.parametrize(
    ("name", "shape", "other"),
    [
        ("tagger", "1,-1", (2, 11)),
        ("encoder", "1,-1,8", (2, 9, 8)),
        ("segmenter", "1,3,-1,-1", (2, 3, 13, 18)),
    ],
)
def test_an_archive_is_exported_for_other_sizes(archives, name, shape, other, tmp_path):
    source = archives / f"{name}.pt"
    dtype = sample(archives, name, 1)[0].dtype
    for copy in ("model.onnx", "model.pt"):
        emmex("convert", source, tmp_path / copy, "--shape", shape, "--dtype", dtype)
    session = session_of(tmp_path / "model.onnx")
    batch = np.random.RandomState(0).uniform(0, 2, other).astype(dtype)
    inputs = {session.get_inputs()[0].name: batch}
    wanted = predict(source, inputs, tmp_path)
    assert_close(session.run(None, inputs), wanted)
    assert_close(predict(tmp_path / "model.pt", inputs, tmp_path), wanted)


def test_predict_feeds_indices_and_names_a_dicts_entries(archives, tmp_path):
    batch, wanted = sample(archives, "tagger", 3)
    np.save(tmp_path / "words.npy", batch)
    emmex("predict", archives / "tagger.pt", tmp_path / "words.npy", "--out", tmp_path / "y.npz")
    outputs = np.load(tmp_path / "y.npz")
    assert_close([outputs["output.steps"], outputs["output.last"]], wanted)


def test_predict_feeds_bytes_to_an_archive_that_was_traced_with_them(archives, tmp_path):
    batch, wanted = sample(archives, "shade", 3)
    assert_close(predict(archives / "shade.pt", {"pixels": batch}, tmp_path), wanted)


def test_a_branch_on_the_data_runs_but_is_not_exported(archives, tmp_path):
    path = archives / "gate.pt"
    batch, wanted = sample(archives, "gate", 3)
    assert_close(predict(path, {"x": batch}, tmp_path), wanted)
    assert emmex("inspect", path, "--shape", "1,4")["flops"] is None
    with pytest.raises(RefusalError, match="elements"):
        emmex("convert", path, tmp_path / "gate.onnx", "--shape", "1,4")
    assert not (tmp_path / "gate.onnx").exists()
