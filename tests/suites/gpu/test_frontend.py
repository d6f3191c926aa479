"""MXNet's frontend and C functions on the simulated GPUs, and without any."""

import ctypes
import os

import mxnet as mx
import numpy as np
import pytest

from tools.gpu_check.places import NATIVE

AXPY = """
extern "C" __global__ void axpy(const float* x, float* y, float a) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  y[i] += a * x[i] + OFFSET;
}
template <class T> __global__ void reverse(T* x) {
  __shared__ T copy[4];
  copy[threadIdx.x] = x[threadIdx.x];
  __syncthreads();
  x[threadIdx.x] = copy[3 - threadIdx.x];
}
"""


def error_of(call):
    try:
        call()
        mx.nd.waitall()
    except mx.MXNetError as error:
        return str(error)
    return None


def calls_of(function):
    return ctypes.CDLL(os.environ["EMMEX_CUDA_LIBRARY"]).emmex_simulator_calls(function.encode())


def call_c(name, *arguments):
    """Of the 2.0 library, which has all the functions and shares its arrays with the 1.9 one."""
    library = ctypes.CDLL(str(NATIVE / "lib" / "mxnet-2.0" / "libmxnet.so"))
    library.MXGetLastError.restype = ctypes.c_char_p
    if getattr(library, name)(*arguments) != 0:
        raise mx.MXNetError(library.MXGetLastError().decode())


def attempts_without_a_gpu():
    number = ctypes.byref(ctypes.c_int())
    calls = [
        lambda: mx.nd.ones(2, mx.gpu()),
        lambda: mx.context.gpu_memory_info(0),
        lambda: mx.gpu().empty_cache(),
        lambda: mx.kv.create("nccl"),
        lambda: mx.rtc.CudaModule(AXPY),
        lambda: call_c("MXGetCurrentStream", 0, number),
        lambda: call_c("MXGetMaxSupportedArch", number),
        lambda: call_c("MXNVTXRangePush", b"range", 0),
        lambda: call_c("MXCUDAProfilerStart"),
    ]
    pinned = (mx.nd.ones(2, mx.cpu_pinned()) + 1).asnumpy().tolist()
    return mx.context.num_gpus(), pinned, [error_of(call) for call in calls]


@pytest.mark.parametrize(
    ("variables", "causes"),
    [
        ({"CUDA_VISIBLE_DEVICES": ""}, ("without the CUDA toolkit", "no NVIDIA driver", "no GPU")),
        ({"EMMEX_CUDA_LIBRARY": "/absent.so"}, ("can't be loaded (/absent.so",)),
    ],
)
def test_without_a_gpu_each_use_says_what_is_missing(on_emmex, variables, causes):
    count, pinned, errors = on_emmex(attempts_without_a_gpu, **variables)
    assert (count, pinned) == (0, [2, 2])
    for error in errors:
        assert "is not available" in error
        assert any(cause in error for cause in causes)


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"CUDA_VISIBLE_DEVICES": ""}, "the NVIDIA driver finds no GPU"),
        ({"MXNET_ENABLE_CUDA_GRAPHS": "maybe"}, "MXNET_ENABLE_CUDA_GRAPHS must be 0 or 1"),
    ],
)
def test_a_back_end_that_cannot_start_says_why(simulated, on_emmex, variables, cause):
    count, _, errors = on_emmex(attempts_without_a_gpu, **variables)
    assert count == 0
    assert all(cause in error for error in errors)


def memory_figures():
    before, total = mx.context.gpu_memory_info(1)
    mx.nd.empty(1 << 28, mx.gpu(1))[:1].asnumpy()
    kept = before - mx.context.gpu_memory_info(1)[0]
    mx.gpu(1).empty_cache()
    small = [ctypes.c_int(), ctypes.c_int()]
    call_c("MXGetGPUMemoryInformation", 1, *map(ctypes.byref, small))
    freed = mx.context.gpu_memory_info(1)[0] == before
    features = [mx.runtime.Features().is_enabled(name) for name in ("CUDA", "CUDNN", "NCCL")]
    return mx.context.num_gpus(), total >> 30, kept >> 30, freed, small[1].value, features


def test_memory_is_counted_and_given_back(simulated, on_emmex):
    assert on_emmex(memory_figures) == [2, 8, 1, True, 2**31 - 1, [True] * 3]


def own_kernels():
    module = mx.rtc.CudaModule(AXPY, ["-DOFFSET=100"], ["reverse<double>"])
    axpy = module.get_kernel("axpy", "const float* x, float* y, float a")
    reverse = module.get_kernel("reverse<double>", "double* x")
    absent = module.get_kernel("absent", "double* x")
    del module
    one = (1, 1, 1)
    y = mx.nd.ones(4, mx.gpu(1))
    axpy.launch([mx.nd.arange(4, ctx=mx.gpu(1)), y, 3], mx.gpu(1), (2, 1, 1), (2, 1, 1))
    z = y.astype("float64").as_in_context(mx.gpu(0))
    reverse.launch([z], mx.gpu(0), one, (4, 1, 1))
    result = z.asnumpy().tolist()
    return result, [
        error_of(lambda: reverse.launch([y], mx.gpu(1), one, one)),
        error_of(lambda: reverse.launch([z], mx.gpu(0), one, (2000, 1, 1))),
        error_of(lambda: absent.launch([z], mx.gpu(0), one, one)),
    ]


def test_a_programs_own_kernels_run_in_order(simulated, on_emmex):
    result, errors = on_emmex(own_kernels)
    assert result == [110, 107, 104, 101]
    for error, part in zip(errors, ("must be float64", "launching", "no kernel 'absent'")):
        assert part in error


def kernel_from_a_body():
    x, y = mx.nd.arange(3, ctx=mx.gpu()), mx.nd.zeros(3, mx.gpu())
    names = [(ctypes.c_char_p * 1)(name) for name in (b"x", b"y")]
    arrays = [(ctypes.c_void_p * 1)(array.handle) for array in (x, y)]
    body = b"y[threadIdx.x] = x[x_dims[0] - 1 - threadIdx.x] + y_ndim;"
    handle = ctypes.c_void_p()
    call_c("MXRtcCreate", b"flip", 1, 1, *names, *arrays, body, ctypes.byref(handle))
    call_c("MXRtcPush", handle, 1, 1, *arrays, 1, 1, 1, 3, 1, 1)
    refusal = error_of(lambda: call_c("MXRtcPush", handle, 0, 1, *arrays, 1, 1, 1, 3, 1, 1))
    call_c("MXRtcFree", handle)
    return y.asnumpy().tolist(), refusal


def test_the_oldest_form_of_kernel_sees_its_shapes(simulated, on_emmex):
    result, refusal = on_emmex(kernel_from_a_body)
    assert result == [3, 2, 1]
    assert "takes 2 arguments" in refusal


def streams_and_profilers():
    stream, architecture = ctypes.c_int(), ctypes.c_uint()
    call_c("MXGetCurrentStream", 1, ctypes.byref(stream))
    call_c("MXGetMaxSupportedArch", ctypes.byref(architecture))
    x = mx.nd.arange(3, ctx=mx.gpu(1)) * 2
    waits = calls_of("cuEventSynchronize")
    call_c("MXPushStreamDep", x.handle, stream)
    has_waited = calls_of("cuEventSynchronize") > waits
    alias = mx.nd.from_dlpack(x.to_dlpack_for_write())
    del x
    call_c("MXCUDAProfilerStart")
    call_c("MXNVTXRangePush", b"range", 0xFF0000)
    call_c("MXNVTXRangePop")
    call_c("MXCUDAProfilerStop")
    on_cpu = mx.nd.ones(1)
    return {
        "numbers": [stream.value, architecture.value, has_waited],
        "alias": [str(alias.context), (alias + 1).asnumpy().tolist()],
        "profiler": [calls_of("cuProfilerStart"), calls_of("cuProfilerStop")],
        "no NVTX range": error_of(lambda: call_c("MXNVTXRangePop")),
        "is on cpu(0)": error_of(lambda: call_c("MXPushStreamDep", on_cpu.handle, 1)),
    }


def test_streams_dlpack_and_the_profilers(simulated, on_emmex):
    found = on_emmex(streams_and_profilers)
    assert found.pop("numbers") == [1, 90, True]
    assert found.pop("alias") == ["gpu(1)", [1, 3, 5]]
    assert found.pop("profiler") == [1, 1]
    assert all(part in error for part, error in found.items())


def trained_weights(contexts, store):
    """Of a network with a sparse gradient, fed by a loader that pins its batches."""
    generator = np.random.default_rng(0)
    network = mx.gluon.nn.HybridSequential()
    network.add(mx.gluon.nn.Embedding(9, 4, sparse_grad=True), mx.gluon.nn.Dense(8, in_units=12))
    network.add(mx.gluon.nn.LayerNorm(in_channels=8), mx.gluon.nn.Dense(3, in_units=8))
    network.initialize(ctx=contexts)
    parameters = network.collect_params()
    for parameter in parameters.values():
        parameter.set_data(mx.nd.array(generator.normal(size=parameter.shape)))
    network.hybridize()
    trainer = mx.gluon.Trainer(parameters, "sgd", {"momentum": 0.9}, kvstore=store)
    samples = [generator.integers(n, size=s).astype("f") for n, s in ((9, (40, 3)), (3, 40))]
    for batch in mx.gluon.data.DataLoader(mx.gluon.data.ArrayDataset(*samples), 8, pin_memory=True):
        parts = zip(*(mx.gluon.utils.split_and_load(array, contexts) for array in batch))
        with mx.autograd.record():
            losses = [mx.gluon.loss.SoftmaxCELoss()(network(x), label) for x, label in parts]
        mx.autograd.backward(losses)
        trainer.step(8)
    return [x for each in parameters.values() for x in each.data(contexts[-1]).asnumpy().flat]


def training_in_both_places():
    on_cpu = trained_weights([mx.cpu(0), mx.cpu(1)], "device")
    on_gpu = trained_weights([mx.gpu(0), mx.gpu(1)], "device")
    error = float(np.abs(np.subtract(on_gpu, on_cpu)).max())
    return error, calls_of("ncclReduce"), calls_of("cuGraphLaunch")


@pytest.mark.parametrize("switch", ["1", "0"])
def test_gluon_trains_on_two_gpus_as_on_the_cpu(simulated, on_emmex, switch):
    variables = {"MXNET_ENABLE_CUDA_GRAPHS": switch, "MXNET_ENFORCE_DETERMINISM": switch}
    error, sums, replays = on_emmex(training_in_both_places, **variables)
    assert error < 1e-5
    assert sums > 0
    assert (replays > 0) == (switch == "1")


def rounding_of_a_large_product():
    x = mx.nd.full((256, 256), 1 + 2**-12, mx.gpu())
    y = mx.nd.FullyConnected(x, mx.nd.ones_like(x), num_hidden=256, no_bias=True)
    return float(y[0, 0].asscalar()) / 256


def test_mxnets_switch_turns_tf32_off(simulated, on_emmex):
    assert on_emmex(rounding_of_a_large_product) == 1
    assert on_emmex(rounding_of_a_large_product, MXNET_CUDA_ALLOW_TENSOR_CORE="0") == 1 + 2**-12


def names_that_are_code():
    name = '*/ "\n#error a name reached a kernel\n'
    graph = mx.sym.sum(mx.sym.erf(mx.sym.var(name) * 0, name=name) + 3, name=name)
    return graph.eval(mx.gpu(), **{name: mx.nd.ones(7, mx.gpu())})[0].asscalar().item()


def test_names_stay_out_of_generated_kernels(simulated, on_emmex, tmp_path):
    assert on_emmex(names_that_are_code, EMMEX_SIMULATED_KERNELS=str(tmp_path)) == 21
    kernels = [file.read_bytes() for file in tmp_path.iterdir()]
    assert kernels
    assert not any(b"a name reached" in kernel for kernel in kernels)
