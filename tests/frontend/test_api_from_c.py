"""The library as C sees it: a program on the predict API, its exports, and null pointers."""

import ctypes
import os
import re
import subprocess
from pathlib import Path

import mxnet as mx
import numpy as np
import pytest

ROOT = Path(__file__).parents[2]
LIBRARY = Path(os.environ["EMMEX_BUILD_DIR"]) / "lib" / "mxnet-1.9"
HEADERS = ROOT / "include" / "emmex" / "c" / "v1_9"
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


def test_the_library_exports_what_its_headers_and_stocks_frontend_name():
    def names_in(files, pattern):
        return {name for file in files for name in re.findall(pattern, file.read_text())}

    exported = set(output_of("nm", "-Dj", "--defined-only", LIBRARY / "libmxnet.so").split())
    headers = HEADERS.glob("*.h")
    assert exported == names_in(headers, r"(?m)^(?:int|const char\*) ((?:MX|NN)\w+)\(")
    frontend = Path(mx.__file__).parent
    called = names_in(frontend.rglob("*.py"), r"_LIB\.((?:MX|NN)\w+)")
    assert {name for name in called - exported if hasattr(mx.base._LIB, name)} == set()
    stocks = (frontend / "include" / "mxnet").glob("c_*api*.h")
    assert names_in(stocks, r"MXNET_DLL[\w\s*]*?\b(MX\w+)\(") - exported == set()


@pytest.mark.parametrize("number", [0, 1, -1])
def test_no_function_crashes_on_null_pointers(emmex, number):
    def call_all(declarations):
        for name, parameters in declarations:
            is_pointer = [
                re.search(r"\*|Handle|Creator|Callback|Func|Updater|Controller", p)
                for p in parameters
            ]
            print(name, flush=True)
            getattr(mx.base._LIB, name)(
                *(ctypes.c_int64(0 if flag else number) for flag in is_pointer)
            )
        return mx.nd.ones(1).asscalar()

    text = "".join(file.read_text() for file in sorted(HEADERS.glob("*.h")))
    declared = re.findall(r"(?m)^int ((?:MX|NN)\w+)\(([^)]*)\)", text)
    assert len(declared) > 250
    assert emmex(call_all, [(name, listed.split(",")) for name, listed in declared]) == 1
