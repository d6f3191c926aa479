"""A C program on the predict API."""

import os
import subprocess
from pathlib import Path

import mxnet as mx
import numpy as np
import pytest

ROOT = Path(__file__).parents[3]
LIBRARY = Path(os.environ["EMMEX_BUILD_DIR"]) / "lib" / "mxnet-1.9"
SHAPE = (2, 3, 12, 12)


def output_of(*command):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def save_with_stock(prefix):
    x = mx.sym.Convolution(mx.sym.var("data"), kernel=(3, 3), num_filter=8)
    x = mx.sym.Pooling(mx.sym.relu(mx.sym.BatchNorm(x)), kernel=(2, 2), stride=(2, 2))
    net = mx.sym.SoftmaxOutput(mx.sym.FullyConnected(x, num_hidden=5), name="softmax")
    module = mx.mod.Module(net)
    module.bind([("data", SHAPE)], [("softmax_label", SHAPE[:1])], for_training=False)
    mx.random.seed(0)
    module.init_params(mx.init.Xavier())
    module.save_checkpoint(str(prefix), 0)
    size = np.prod(SHAPE)
    module.forward(mx.io.DataBatch([mx.nd.arange(size).reshape(SHAPE) / size]))
    return module.get_outputs()[0].asnumpy().ravel()


@pytest.mark.parametrize(
    "headers",
    [
        [f"-I{ROOT / 'include'}", "-Wall", "-Wextra", "-Wpedantic", "-Werror"],
        [f"-I{Path(mx.__file__).parent / 'include'}", "-DPREDICT_HEADER=<mxnet/c_predict_api.h>"],
    ],
    ids=["our headers", "stock's headers"],
)
def test_a_c_program_predicts_under_address_sanitizer(tmp_path, headers):
    expected = save_with_stock(tmp_path / "net")
    program = tmp_path / "predict"
    source = ["-x", "c", "-std=c11", ROOT / "examples" / "predict.c", "-fsanitize=address"]
    linking = [f"-L{LIBRARY}", "-lmxnet", f"-Wl,-rpath,{LIBRARY}"]
    output_of(os.environ.get("CXX", "c++"), *source, *headers, *linking, "-o", program)
    files = [tmp_path / "net-symbol.json", tmp_path / "net-0000.params"]
    printed = output_of(program, *files, "data", *SHAPE)
    np.testing.assert_allclose(np.array(printed.split(), "float32"), expected, rtol=1e-4)
