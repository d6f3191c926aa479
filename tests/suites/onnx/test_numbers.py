"""Imported operators where rounding and range decide the result."""

import numpy as np
import onnx
import pytest
from running import emmex, predict, session_of


def saved(folder, x, nodes, opset=19):
    """Each node is an operator, its constant inputs after the first, and its attributes."""
    made, constants = [], []
    for i, (operator, inputs, attributes) in enumerate(nodes):
        names = ["x"]
        for value in inputs:
            names.append("" if value is None else f"c{len(constants)}")
            if value is not None:
                constants.append(onnx.numpy_helper.from_array(value, names[-1]))
        made.append(onnx.helper.make_node(operator, names, [f"y{i}"], **attributes))
    code = onnx.helper.np_dtype_to_tensor_dtype(x.dtype)
    ports = [onnx.helper.make_tensor_value_info(node.output[0], code, None) for node in made]
    data = onnx.helper.make_tensor_value_info("x", code, x.shape)
    graph = onnx.helper.make_graph(made, "graph", [data], ports, constants)
    imports = [onnx.helper.make_opsetid("", opset)]
    onnx.save(onnx.helper.make_model(graph, opset_imports=imports, ir_version=9), folder / "m.onnx")
    return folder / "m.onnx"


def assert_resizes_as_the_runtime(folder, size, nodes, opset=19):
    x = np.random.default_rng(0).standard_normal((1, 1, 2, size), "f4")
    path = saved(folder, x, nodes, opset)
    results = predict(path, {"x": x}, folder), session_of(path).run(None, {"x": x})
    for node, ours, theirs in zip(nodes, *results, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=2e-5, err_msg=str(node), strict=True)


SCALES = [np.array([1, 1, 1, s], "f4") for s in (0.3, 0.6, 0.7, 0.9, 1.05, 1.3, 2.2, 7 / 3)]
METHODS = [
    {"mode": "linear"},
    {"mode": "cubic"},
    *({"nearest_mode": m} for m in ("floor", "ceil", "round_prefer_floor", "round_prefer_ceil")),
]
COORDINATES = "half_pixel half_pixel_symmetric pytorch_half_pixel align_corners asymmetric"


@pytest.mark.parametrize("coordinates", COORDINATES.split())
@pytest.mark.parametrize("size", [10, 20, 50, 640])
def test_resize_rounds_as_onnx_runtime_does(tmp_path, size, coordinates):
    sizes = [np.array([1, 1, 2, n]) for n in (1, 6, 14, 44, 110)]
    targets = [*([None, s] for s in SCALES), *([None, None, n] for n in sizes)]
    nodes = [
        ("Resize", target, method | {"coordinate_transformation_mode": coordinates})
        for target in targets
        for method in METHODS
    ]
    assert_resizes_as_the_runtime(tmp_path, size, nodes)


@pytest.mark.parametrize("size", [10, 50])
def test_resize_of_opset_10_rounds_up_where_it_shrinks(tmp_path, size):
    nodes = [("Resize", [s], {"mode": mode}) for s in SCALES for mode in ("nearest", "linear")]
    assert_resizes_as_the_runtime(tmp_path, size, nodes, 10)


@pytest.mark.parametrize(("dtype", "scale"), [("f4", 2.0**100), ("f4", 2.0**-100), ("f2", 2.0**12)])
def test_norms_stay_in_range_there_and_back(tmp_path, dtype, scale):
    x = (np.array([[[3, -4]]]) * scale).astype(dtype)
    cases = [
        (("ReduceL2", [], {}), [5 * scale]),
        (("GlobalLpPool", [], {}), [5 * scale]),
        (("LpPool", [], {"kernel_shape": [2], "p": 3}), [91 ** (1 / 3) * scale]),
        (("LpNormalization", [], {}), [0.6, -0.8]),
    ]
    path = saved(tmp_path, x, [node for node, _ in cases])
    emmex("convert", path, tmp_path / "again.onnx", "--fixed-batch")
    again = session_of(tmp_path / "again.onnx").run(None, {"x": x})
    for results in (predict(path, {"x": x}, tmp_path), again):
        for got, (node, want) in zip(results, cases, strict=True):
            np.testing.assert_allclose(got.ravel(), want, 8 * np.finfo(dtype).eps, err_msg=node[0])


def test_normalization_layers_stay_in_range(tmp_path):
    x = np.array([[[3e30, -3e30]]], "f4")
    ones, zeros = np.ones(2, "f4"), np.zeros(2, "f4")
    nodes = [
        ("LayerNormalization", [ones], {}),
        ("RMSNormalization", [ones], {}),
        ("InstanceNormalization", [ones[:1], zeros[:1]], {}),
        ("GroupNormalization", [ones[:1], zeros[:1]], {"num_groups": 1}),
        ("LRN", [], {"size": 2, "alpha": 2.0, "beta": 0.5}),
    ]
    results = predict(saved(tmp_path, x, nodes, 23), {"x": x}, tmp_path)
    np.testing.assert_allclose(results, [[[[1, -1]]]] * len(nodes), 1e-6)


def test_float16_does_not_overflow_between_steps(tmp_path):
    x = np.array([[60000]], "f2")
    nodes = [("Mean", [x], {}), ("Sum", [x, -x], {}), ("Gemm", [x / 15000], {"alpha": 0.25})]
    assert predict(saved(tmp_path, x, nodes), {"x": x}, tmp_path) == [x] * 3
