"""One version's library through ctypes, with the types that Emmex's header for it declares."""

import ctypes
import os
import re
import subprocess
from functools import cache
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[3]
VERSIONS = ("0.9", "1.9", "2.0")
SCALARS = {
    "int": ctypes.c_int,
    "unsigned": ctypes.c_uint,
    "unsigned int": ctypes.c_uint,
    "uint32_t": ctypes.c_uint,
    "mx_uint": ctypes.c_uint,
    "int64_t": ctypes.c_int64,
    "dim_t": ctypes.c_int64,
    "uint64_t": ctypes.c_uint64,
    "size_t": ctypes.c_size_t,
    "float": ctypes.c_float,
    "mx_float": ctypes.c_float,
    "_Bool": ctypes.c_bool,
    "char*": ctypes.c_char_p,
}


def library_of(version):
    return Path(os.environ["EMMEX_BUILD_DIR"], "lib", f"mxnet-{version}", "libmxnet.so")


def header_of(version):
    return f"emmex/c/mxnet_{version.replace('.', '_')}.h"


def output_of(*command, **options):
    result = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, check=False, **options
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def compile_c(*arguments):
    return output_of(os.environ.get("CXX", "c++"), "-x", "c", f"-I{ROOT / 'include'}", *arguments)


def type_of(text):
    """Any other type is a handle, a callback or a struct, which all pass as addresses."""
    if text in SCALARS:
        return SCALARS[text]
    is_list = text.endswith("*") and text != "void*" and not text.startswith("struct ")
    if text.startswith("struct ") and text.endswith("**"):
        is_list = True
    return ctypes.POINTER(type_of(text[:-1])) if is_list else ctypes.c_void_p


@cache
def declarations(version):
    """The parameters' types of each function that returns a status."""
    text = compile_c("-E", "-P", ROOT / "include" / header_of(version))
    found = {}
    for name, listed in re.findall(r"(?m)^int ((?:MX|NN)\w+)\(([^)]*)\)", text):
        words = [" ".join(re.sub(r"\bconst\b|\w+$", "", p).split()) for p in listed.split(",")]
        found[name] = [type_of(word.replace(" *", "*")) for word in words if word]
    return found


@cache
def exports(version):
    return set(output_of("nm", "-Dj", "--defined-only", library_of(version)).split())


class ApiError(Exception):
    pass


def converted(value, kind):
    if isinstance(value, str):
        return value.encode()
    if isinstance(value, (list, tuple)):
        items = [converted(item, kind._type_) for item in value]
        return (kind._type_ * len(items))(*items)
    if isinstance(value, np.ndarray):
        return value.ctypes.data_as(kind)
    if isinstance(value, (ctypes.Structure, ctypes.Union)):
        return ctypes.cast(ctypes.pointer(value), kind)
    return value


def plain(out):
    value = getattr(out, "value", out)
    return value.decode() if isinstance(value, bytes) else value


def texts(count, pointer):
    return [text.decode() for text in pointer[:count]]


class Api:
    """`api.MXName(...)` raises on failure, and gives the results: the arguments that are `...`, and
    those that are left off the end."""

    def __init__(self, version):
        self.version, self.called = version, set()
        self.library = ctypes.CDLL(str(library_of(version)))

    def has(self, name):
        return name in exports(self.version)

    def last_error(self, name="MXGetLastError"):
        self.called.add(name)
        getattr(self.library, name).restype = ctypes.c_char_p
        return getattr(self.library, name)().decode()

    def __getattr__(self, name):
        def call(*given):
            kinds = declarations(self.version)[name]
            assert len(given) <= len(kinds), name
            given = [*given, *[...] * (len(kinds) - len(given))]
            outs = {i: kinds[i]._type_() for i, value in enumerate(given) if value is ...}
            arguments = [
                ctypes.byref(outs[i]) if i in outs else converted(given[i], kind)
                for i, kind in enumerate(kinds)
            ]
            function = getattr(self.library, name)
            function.argtypes = kinds
            self.called.add(name)
            if function(*arguments) != 0:
                raise ApiError(self.last_error())
            results = [plain(out) for out in outs.values()]
            return results[0] if len(results) == 1 else tuple(results)

        return call

    def empty(self, shape, dtype=0, device=1):
        create = self.MXNDArrayCreate if self.version == "2.0" else self.MXNDArrayCreateEx
        return create(shape, len(shape), device, 0, 0, dtype)

    def array(self, values, dtype="float32"):
        values = np.array(values, dtype)
        handle = self.empty(values.shape, DTYPES.index(dtype))
        self.MXNDArraySyncCopyFromCPU(handle, values, values.size)
        return handle

    def shape(self, handle):
        rank, dimensions = self.MXNDArrayGetShape(handle)
        return tuple(dimensions[:rank])

    def numpy(self, handle):
        values = np.empty(self.shape(handle), DTYPES[self.MXNDArrayGetDType(handle)])
        self.MXNDArraySyncCopyToCPU(handle, values, values.size)
        return values

    def values(self, handle):
        return self.numpy(handle).tolist()

    def invoke(self, name, *inputs, **params):
        call = (self.NNGetOpHandle(name), len(inputs), inputs, ..., ..., *pairs(params))
        return self.MXImperativeInvoke(*call)[1][0]

    def node(self, name, *inputs, node_name="node", **params):
        symbol = self.MXSymbolCreateAtomicSymbol(self.NNGetOpHandle(name), *pairs(params))
        self.MXSymbolCompose(symbol, node_name, len(inputs), None, inputs)
        return symbol

    def dense(self):
        """Takes x, fc_weight and fc_bias."""
        x = self.MXSymbolCreateVariable("x")
        return self.node("FullyConnected", x, node_name="fc", num_hidden=2)

    def evaluate(self, symbol, *inputs):
        """Its outputs, for values of its arguments in their order."""
        arrays = [self.array(values) for values in inputs]
        if self.version == "2.0":
            function = self.MXCreateCachedOp(symbol, 0, None, None, ..., False)
            count, outputs, _ = self.MXInvokeCachedOp(function, len(arrays), arrays, 1, 0)
        else:
            unwanted = ([None] * len(arrays), [0] * len(arrays))
            executor = self.MXExecutorBind(symbol, 1, 0, len(arrays), arrays, *unwanted, 0, None)
            self.MXExecutorForward(executor, 0)
            count, outputs = self.MXExecutorOutputs(executor)
        return [self.values(output) for output in outputs[:count]]


DTYPES = ["float32", "float64", "float16", "uint8", "int32", "int8", "int64", "bool"]
# The inputs of Api.dense, and its result for them.
X, WEIGHT, BIAS, DENSE = [[1, 2, 3]], [[1, 0, 1], [0, 2, 0]], [10, 20], [[14, 24]]


def pairs(params):
    return len(params), list(params), [str(value) for value in params.values()]


def callback(*kinds, result=None):
    return ctypes.CFUNCTYPE(result, *kinds)


def only(*versions):
    """Limits a check to the versions that have its functions."""

    def mark(check):
        check.versions = versions
        return check

    return mark


until_1_9, since_1_9 = only("0.9", "1.9"), only("1.9", "2.0")
