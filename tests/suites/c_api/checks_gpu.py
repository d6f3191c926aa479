"""What the functions for GPUs say without one. The suite gpu runs them on simulated ones."""

import os

import pytest
from api import ApiError, only, since_1_9

ONE_THREAD = (1,) * 6


def hide_gpus():
    os.environ["CUDA_VISIBLE_DEVICES"] = ""


def assert_refused(cause, *calls):
    for function, *arguments in calls:
        with pytest.raises(ApiError, match=cause):
            function(*arguments)


def check_kernels_from_a_body(api):
    hide_gpus()
    x = api.array([1])
    assert_refused(
        "CUDA is not available", (api.MXRtcCreate, "f", 1, 1, ["x"], ["y"], [x], [x], "")
    )
    assert_refused("'handle' is a null pointer", (api.MXRtcPush, None, 1, 1, [x], [x], *ONE_THREAD))
    assert api.MXRtcFree(None) == ()


@since_1_9
def check_modules(api):
    hide_gpus()
    assert_refused("CUDA is not available", (api.MXRtcCudaModuleCreate, "", 0, None, 0, None))
    assert_refused(
        "'handle' is a null pointer",
        (api.MXRtcCudaKernelCreate, None, "f", 0, None, None, None),
        (api.MXRtcCudaKernelCall, None, 0, None, *ONE_THREAD, 0),
    )
    assert api.MXRtcCudaKernelFree(None) == api.MXRtcCudaModuleFree(None) == ()


@since_1_9
def check_memory(api):
    hide_gpus()
    assert api.MXGetGPUCount() == 0
    assert_refused(
        r"gpu\(0\) is not available",
        (api.MXGetGPUMemoryInformation, 0),
        (api.MXGetGPUMemoryInformation64, 0),
        (api.MXStorageEmptyCache, 2, 0),
    )
    x = api.array([1, 2])
    api.MXStorageEmptyCache(1, 0)
    assert api.values(x) == [1, 2]


@only("2.0")
def check_streams_and_profilers(api):
    hide_gpus()
    assert_refused(
        "is not available",
        (api.MXGetMaxSupportedArch,),
        (api.MXGetCurrentStream, 0),
        (api.MXNVTXRangePush, "range", 0),
        (api.MXNVTXRangePop,),
        (api.MXCUDAProfilerStart,),
        (api.MXCUDAProfilerStop,),
    )
    assert_refused("only an array on a GPU has streams", (api.MXPushStreamDep, api.array([1]), 1))
