"""A sentence encoder that PyTorch exported, with the shape arithmetic that this entails."""

import numpy as np
import pytest
from huggingface_hub import hf_hub_download
from running import assert_close, emmex, predict, session_of

from tools.build.paths import DEPS

NAME = "Xenova/all-MiniLM-L6-v2"


@pytest.fixture(scope="module")
def model():
    folder = DEPS / "models" / NAME
    if not (folder / "onnx" / "model.onnx").is_file():
        hf_hub_download(NAME, "onnx/model.onnx", local_dir=folder)
    return folder / "onnx" / "model.onnx"


def sentences(count, length):
    draws = np.random.default_rng(length)
    return {
        "input_ids": draws.integers(1000, 30000, (count, length)),
        "attention_mask": (np.arange(length) < length - 2 * np.arange(count)[:, None]).astype("i8"),
        "token_type_ids": draws.integers(0, 2, (count, length)),
    }


@pytest.mark.parametrize(("count", "length"), [(1, 9), (3, 40)])
def test_it_matches_onnx_runtime(model, count, length, tmp_path):
    inputs = sentences(count, length)
    got, wanted = predict(model, inputs, tmp_path), session_of(model).run(None, inputs)
    print(np.abs(got[0] - wanted[0]).max() / np.abs(wanted[0]).max())
    assert_close(got, wanted)


def test_stock_runs_it_as_a_checkpoint_at_another_batch_size(model, tmp_path, predict_on_stock):
    inputs = sentences(3, 12)
    shapes = [f"--shape={name}=1,12" for name in inputs]
    assert emmex("convert", model, tmp_path / "encoder", *shapes)["dynamic_batch"]
    assert_close(
        predict_on_stock(tmp_path / "encoder", inputs), session_of(model).run(None, inputs)
    )
