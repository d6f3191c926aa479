"""What each release wrote still opens, whole. The test's own process has stock MXNet."""

import json
import shutil
import subprocess
from pathlib import Path

import mxnet as mx
import numpy as np
import pytest

from tools.build.paths import EMMEX

RELEASES = sorted(Path(__file__).parent.glob("[0-9]*"))


@pytest.fixture(params=RELEASES, ids=lambda release: release.name)
def files(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "files")


def run(folder, arguments):
    return json.loads(subprocess.check_output([EMMEX, *arguments.split(), "--json"], cwd=folder))


def stocks_scores(files, images):
    graph, arguments, states = mx.model.load_checkpoint(str(files / "net"), 1)
    arguments.update(data=mx.nd.array(images), softmax_label=mx.nd.zeros(len(images)))
    return graph.bind(mx.cpu(), arguments, aux_states=states).forward()[0].asnumpy()


def test_this_version_has_its_files(tmp_path):
    assert run(tmp_path, "info")["version"] in [release.name for release in RELEASES]


@pytest.mark.parametrize(
    ("model", "tolerance"),
    [
        ("net", 1e-5),
        ("net-resume.params", 1e-5),
        ("net.onnx", 1e-5),
        ("net.pt", 1e-5),
        ("net --params net.npz", 1e-5),
        ("net --params net.safetensors", 1e-5),
        ("imported", 1e-5),
        ("captured", 1e-5),
        ("net-int8", 0.03),
    ],
)
def test_a_model_predicts(files, model, tolerance):
    images = np.random.RandomState(0).uniform(0, 0.5, (3, 1, 8, 8)).astype("float32")
    np.save(files / "images.npy", images)
    run(files, f"predict {model} images.npy --out scores.npz")
    (scores,) = np.load(files / "scores.npz").values()
    np.testing.assert_allclose(scores, stocks_scores(files, images), atol=tolerance)


@pytest.mark.parametrize(
    ("files", "model"),
    [
        (release, model)
        for release in RELEASES
        for model in ("net", "net.onnx", "net.pt", "imported", "captured")
        if model == "net" or release.name != "0.1.0"  # Its conversions dropped the scaling.
    ],
    indirect=["files"],
    ids=lambda value: Path(value).name,
)
def test_a_model_scales_pixels_as_training_did(files, model):
    pixels = np.random.RandomState(0).randint(0, 128, (3, 1, 8, 8), np.uint8)
    np.save(files / "pixels.npy", pixels)
    run(files, f"predict {model} pixels.npy --out scores.npz")
    (scores,) = np.load(files / "scores.npz").values()
    np.testing.assert_allclose(scores, stocks_scores(files, pixels / 255), atol=1e-5)


def test_a_run_resumes_as_if_it_had_not_stopped(files):
    run(files, "train --out net --resume --data data.rec --epochs 2")
    run(files, "train --out new --symbol net-symbol.json --data data.rec --epochs 2 --batch-size 6")
    resumed, new = (mx.nd.load(str(files / f"{name}-0002.params")) for name in ("net", "new"))
    for name in ("arg:conv_weight", "arg:head_weight", "aux:norm_moving_var"):
        np.testing.assert_allclose(resumed[name].asnumpy(), new[name].asnumpy(), atol=1e-5)


def test_records_keep_their_images_and_labels(files, emmex):
    def read(folder):
        records = mx.recordio.MXIndexedRecordIO(f"{folder}/data.idx", f"{folder}/data.rec", "r")
        unpacked = [mx.recordio.unpack(records.read_idx(key)) for key in records.keys]
        rows = [(head.label, mx.img.imdecode(image, 0)[0].asnumpy()) for head, image in unpacked]
        return sorted((int(label), int(row[0, 0]), int(row[7, 0])) for label, row in rows)

    levels = range(100, 200, 10)
    assert emmex(read, str(files)) == [(0, x, 0) for x in levels] + [(1, 0, x) for x in levels]


def test_arrays_keep_their_dtypes_and_storage(files, emmex):
    def read(folder):
        arrays = mx.nd.load(f"{folder}/arrays.params").items()
        return {name: (x.stype, x.asnumpy().dtype.name, x.asnumpy().tolist()) for name, x in arrays}

    arrays = emmex(read, str(files))
    assert len(arrays) == 9
    for name, (storage, dtype, values) in arrays.items():
        assert name in (storage, dtype)
        assert values == [[0, 1, 2], [3, 4, 5]]


@pytest.mark.parametrize(
    ("graph", "wanted"), [("running-sums", [1, 3, 6]), ("gradient-of-cube", [3, 12, 27])]
)
def test_a_graph_with_a_subgraph_runs(files, emmex, graph, wanted):
    def evaluate(path):
        return mx.sym.load(path).eval(x=mx.nd.array([[1], [2], [3]]))[0].asnumpy().ravel().tolist()

    assert emmex(evaluate, str(files / f"{graph}.json")) == wanted
