"""Every row of the operator tables as a graph of one operator: its export is right or refused."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnxruntime.capi.onnxruntime_pybind11_state import NotImplemented as MissingKernel
from running import RefusalError, emmex, predict, session_of

sys.path.append(str(Path(__file__).parents[1] / "operators"))
from tables import RUNS


def save_graph(folder, operator, params, arrays):
    """The first array is the input, and the others are weights."""
    names = ["data", *(f"weight{i}" for i in range(1, len(arrays)))]
    nodes = [
        {"op": "null", "name": name, "inputs": [], "attrs": {"__dtype__": x.dtype.name}}
        for name, x in zip(names, arrays)
    ]
    attrs = {key: str(value) for key, value in params.items()}
    inputs = [[i, 0, 0] for i in range(len(arrays))]
    nodes.append({"op": operator, "name": "node", "attrs": attrs, "inputs": inputs})
    graph = {"nodes": nodes, "heads": [[len(arrays), 0, 0]], "arg_nodes": list(range(len(arrays)))}
    graph["attrs"] = {"mxnet_version": ["int", 10901]}
    (folder / "m-symbol.json").write_text(json.dumps(graph))
    with open(folder / "m-0000.params", "wb") as file:
        np.savez(file, **dict(zip(names[1:], arrays[1:])))


def other_sizes(x, is_open):
    """Longer and shorter on the open axes, with the same numbers."""
    for change in (3, -1):
        shape = [max(size + change * flag, 1) for size, flag in zip(x.shape, is_open)]
        yield np.resize(x, shape)


def verdict(name, folder, leaves_all_open):
    case = RUNS[name]
    arrays, params = case.draw(name)
    arrays = [x.astype("f4") if x.dtype == "f8" else x for x in arrays]
    if not arrays or arrays[0].size == 0 or arrays[0].ndim == 0:
        return "no input"
    folder.mkdir()
    save_graph(folder, case.operator, params, arrays)
    data = arrays[0]
    shape = (-1,) * data.ndim if leaves_all_open else data.shape
    try:
        report = emmex("convert", folder / "m", folder / "m.onnx", "--shape", f"data={shape}")
    except RefusalError as refusal:
        return f"refused: {refusal}"
    onnx.checker.check_model(folder / "m.onnx", full_check=True)
    try:
        session = session_of(folder / "m.onnx")
    except MissingKernel as error:
        return f"no kernel: {error}"
    is_open = [report["dynamic_batch"]] + [False] * (data.ndim - 1)
    for batch in [data, *other_sizes(data, [leaves_all_open or flag for flag in is_open])]:
        try:
            (wanted,) = predict(folder / "m", {"data": batch}, folder)
        except RefusalError:
            assert batch is not data
            continue
        (got,) = session.run(None, {port.name: batch for port in session.get_inputs()})
        same_type = (got.shape, got.dtype) == (wanted.shape, wanted.dtype)
        if not same_type or not np.allclose(got, wanted, 1e-4, 1e-4, equal_nan=True):
            return f"wrong for {batch.shape}: {got.ravel()[:6]}, not {wanted.ravel()[:6]}"
    return "right"


@pytest.mark.parametrize(("leaves_all_open", "least"), [(False, 473), (True, 254)])
def test_each_export_is_right_or_refused(tmp_path, leaves_all_open, least):
    names = [name for name in RUNS if name.endswith("-0") and not RUNS[name].is_random]
    with ThreadPoolExecutor(2) as pool:
        found = pool.map(lambda name: verdict(name, tmp_path / name, leaves_all_open), names)
        verdicts = dict(zip(names, found))
    print(*(f"{name} {text}" for name, text in verdicts.items() if text != "right"), sep="\n")
    right = sum(text == "right" for text in verdicts.values())
    print(right, "of", len(verdicts), "are right")
    assert {name: text for name, text in verdicts.items() if text.startswith("wrong")} == {}
    assert right >= least
