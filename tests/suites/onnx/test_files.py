"""Files as the onnx and safetensors packages write them, good and bad."""

import numpy as np
import onnx
import onnx.parser
import pytest
from running import DTYPES, RefusalError, emmex, load_arrays, predict, save_inputs

X = np.array([[1, 2, 3]], "f4")


def parsed(graph, opset=18):
    return onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : {opset}]> main {graph}')


def with_weights_in(location, **where):
    model = parsed("(float[N, 3] x) => (float[N, 3] y) { y = Mul(x, w) }")
    weights = model.graph.initializer.add(name="w", dims=[3], data_type=onnx.TensorProto.FLOAT)
    weights.data_location = onnx.TensorProto.EXTERNAL
    for key, value in {"location": location, **where}.items():
        weights.external_data.add(key=key, value=str(value))
    return model


def saved(model, folder):
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    return folder / "model.onnx"


@pytest.fixture
def folder(tmp_path):
    """For a model, with weights below it and others beside it."""
    (tmp_path / "model" / "parts").mkdir(parents=True)
    np.array([0, 10, 20, 30], "f4").tofile(tmp_path / "model" / "parts" / "w.bin")
    np.ones(3, "f4").tofile(tmp_path / "outside.bin")
    (tmp_path / "model" / "link.bin").symlink_to(tmp_path / "outside.bin")
    return tmp_path / "model"


def test_external_data_is_read_from_its_offset(folder):
    path = saved(with_weights_in("parts/w.bin", offset=4, length=12), folder)
    assert predict(path, {"x": X}, folder)[0].tolist() == [[10, 40, 90]]


@pytest.mark.parametrize(
    "location", ["../outside.bin", "parts/../../outside.bin", "link.bin", "{}/outside.bin"]
)
def test_external_data_stays_inside_the_models_folder(folder, location):
    path = saved(with_weights_in(location.format(folder.parent)), folder)
    with pytest.raises(RefusalError, match=r"tensor 'w'.*outside the model's folder"):
        emmex("inspect", path)


@pytest.mark.parametrize(
    ("location", "where", "cause"),
    [
        ("absent.bin", {}, "absent.bin"),
        ("parts", {}, "parts"),
        ("parts/w.bin\0x", {"length": 12}, "zero byte"),
        ("parts/w.bin", {"offset": 8}, "tensor 'w'"),
        ("parts/w.bin", {"offset": -4}, "the offset"),
        ("parts/w.bin", {"length": 2**40}, "the elements"),
    ],
)
def test_external_data_must_be_what_the_model_says(folder, location, where, cause):
    with pytest.raises(RefusalError, match=cause):
        emmex("inspect", saved(with_weights_in(location, **where), folder))


@pytest.mark.parametrize(
    ("nodes", "opset", "cause"),
    [
        ("a = Foo(x) y = com.acme.Bar(a)", 18, "lacks: Foo, com.acme.Bar"),
        ("y = Relu <slope = 2> (x)", 18, "Relu 'y': its attribute 'slope' is not supported"),
        ("y = Relu(x, x)", 18, "Relu 'y': its input 1 is not supported"),
        ("a = Relu(y) y = Relu(a)", 18, "'y' is defined twice, or read before it is defined"),
        ("y = Softmax <axis = 2> (x)", 18, "Softmax 'y'.*axis 2"),
        ("i = Constant <value_int = 3> () y = Gather <axis = 1> (x, i)", 18, "out of range"),
        ("y = Relu(x)", 99, "opset 99"),
    ],
)
def test_a_refusal_names_its_cause(tmp_path, nodes, opset, cause):
    model = parsed(f"(float[N, 3] x) => (float[N, 3] y) {{ {nodes} }}", opset)
    with pytest.raises(RefusalError, match=cause):
        predict(saved(model, tmp_path), {"x": X}, tmp_path)
    assert not (tmp_path / "outputs.safetensors").exists()


def test_inspect_needs_no_shapes_and_keeps_names_as_text(tmp_path):
    model = parsed("(float[N, T] x) => (float[N, T] y) <float[1] w = {2}> { y = Mul(x, w) }")
    model.graph.node[0].op_type = 'a"\x1b'
    body = [onnx.helper.make_node("Mul", ["p", "q"], ["r"])]
    model.functions.append(onnx.helper.make_function("", 'a"\x1b', ["p", "q"], ["r"], body, []))
    report = emmex("inspect", saved(model, tmp_path), "--dot")
    assert (report["parameters"], report["flops"]) == (1, None)
    assert 'a\\"' in report["dot"]
    assert "\x1b" not in report["dot"]


def test_safetensors_keep_every_dtype_through_the_other_formats(tmp_path):
    arrays = {name: np.arange(6).reshape(2, 3).astype(dtype) for name, dtype in DTYPES.items()}
    arrays |= {"scalar": np.float32(7), "empty": np.zeros((0, 2), "f4")}
    path = save_inputs(tmp_path, arrays)
    for name in ("w.params", "back.safetensors"):
        assert emmex("convert", path, tmp_path / name)["largest_difference"] == 0
        path = tmp_path / name
    back = load_arrays(path)
    assert back.keys() == arrays.keys()
    for name, array in arrays.items():
        np.testing.assert_array_equal(back[name], array, strict=True)
