"""Arrays: creation, views, files, sparse parts and memory that others share."""

import ctypes
import os
from pathlib import Path

import numpy as np
import pytest
from api import ApiError, callback, only, since_1_9, texts


def check_creation(api):
    x = api.array([[1, 2, 3], [4, 5, 6]], "int32")
    assert (api.shape(x), api.MXNDArrayGetDType(x)) == ((2, 3), 4)
    assert api.MXNDArrayGetContext(x) == (1, 0)
    assert api.MXNDArrayGetDType(api.MXNDArrayCreateNone()) == -1
    if api.version != "2.0":
        assert api.numpy(api.MXNDArrayCreate([3], 1, 1, 0, 0)).dtype == "float32"
    y = api.invoke("negative", x)
    api.MXNDArrayFree(x)
    assert api.values(y) == [[-1, -2, -3], [-4, -5, -6]]


@since_1_9
def check_wide_shapes(api):
    ex = "Ex" if api.version == "1.9" else ""
    x = getattr(api, f"MXNDArrayCreate{ex}64")([2**32, 2], 2, 1, 0, 1, 3)
    rank, dimensions = getattr(api, f"MXNDArrayGetShape{ex}64")(x)
    assert dimensions[:rank] == [2**32, 2]
    with pytest.raises(ApiError, match="64-bit"):
        getattr(api, f"MXNDArrayGetShape{ex}")(x)


def check_views(api):
    x = api.array([[1, 2], [3, 4], [5, 6]])
    for width in ("", "64") if api.version != "0.9" else ("",):
        assert api.values(getattr(api, f"MXNDArrayAt{width}")(x, 1)) == [3, 4]
        assert api.values(getattr(api, f"MXNDArraySlice{width}")(x, 2, 3)) == [[5, 6]]
    view = api.MXNDArrayReshape(x, 1, [6])
    api.MXNDArraySyncCopyFromCPU(view, np.arange(6, dtype="float32"), 6)
    assert api.values(x) == [[0, 1], [2, 3], [4, 5]]
    if api.version != "0.9":
        assert api.shape(api.MXNDArrayReshape64(x, 3, [1, -1, 0], True)) == (1, 3, 2)
        assert api.values(api.MXShallowCopyNDArray(x)) == api.values(x)


def check_waits_raise_the_errors_of_values(api):
    for wait in (api.MXNDArrayWaitToRead, api.MXNDArrayWaitToWrite, None):
        bad = api.invoke("_random_normal", scale=-1, shape=(2,))
        with pytest.raises(ApiError, match="must not be negative"):
            wait(bad) if wait else api.MXNDArrayWaitAll()
        api.MXNDArrayWaitAll()


def check_the_address(api):
    address = api.MXNDArrayGetData(api.invoke("square", api.array([2, 3])))
    assert ctypes.cast(address, ctypes.POINTER(ctypes.c_float))[:2] == [4, 9]
    if api.version == "0.9":
        with pytest.raises(ApiError, match="not float32"):
            api.MXNDArrayGetData(api.array([1], "int32"))


def loaded(api, count, arrays, name_count, names):
    return [api.values(array) for array in arrays[:count]], texts(name_count, names)


def check_files(api):
    api.MXNDArraySave("file", 2, [api.array([1, 2]), api.array([[3]])], ["a", "b"])
    wanted = [[1, 2], [[3]]], ["a", "b"]
    assert loaded(api, *api.MXNDArrayLoad("file")) == wanted
    contents = Path("file").read_bytes()
    assert contents.startswith(b"PK" if api.version == "2.0" else b"\x12\x01")
    if api.version != "0.9":
        assert loaded(api, *api.MXNDArrayLoadFromBuffer(contents, len(contents))) == wanted
    address = ctypes.c_char_p()
    size = api.MXNDArraySaveRawBytes(api.array([7, 8]), ..., ctypes.byref(address))
    assert api.values(api.MXNDArrayLoadFromRawBytes(address, size)) == [7, 8]


@only("2.0")
def check_numpy_reads_what_is_saved(api):
    x = api.array([1, 2], "int64")
    api.MXNDArraySave("one", 1, [x], None)
    api.MXNDArraySave("two", 2, [x, x], None)
    api.MXNDArrayLegacySave("old", 1, [x], ["x"])
    assert np.load("one").tolist() == np.load("two")["arr_1"].tolist() == [1, 2]
    assert Path("old").read_bytes().startswith(b"\x12\x01")
    assert loaded(api, *api.MXNDArrayLoad("old")) == ([[1, 2]], ["x"])


@since_1_9
def check_sparse_parts(api):
    for width in ("", "64"):
        create = getattr(api, f"MXNDArrayCreateSparseEx{width}")
        rows = create(1, [3, 2], 2, 1, 0, 0, 0, 1, [6], [1], [0])
        api.MXNDArraySyncCopyFromNDArray(rows, api.array([[1, 2]]), -1)
        api.MXNDArraySyncCopyFromNDArray(rows, api.array([2], "int64"), 0)
        api.MXNDArraySyncCheckFormat(rows, True)
        assert api.MXNDArrayGetStorageType(rows) == 1
        assert api.values(api.MXNDArrayGetDataNDArray(rows)) == [[1, 2]]
        assert api.values(getattr(api, f"MXNDArrayGetAuxNDArray{width}")(rows, 0)) == [2]
        assert getattr(api, f"MXNDArrayGetAuxType{width}")(rows, 0) == 6
        assert api.values(api.invoke("cast_storage", rows, stype="default"))[2] == [1, 2]
        api.MXNDArraySyncCopyFromNDArray(rows, api.array([3], "int64"), 0)
        with pytest.raises(ApiError):
            api.MXNDArraySyncCheckFormat(rows, True)


@since_1_9
def check_dlpack(api):
    x = api.array([1, 2])
    if api.version == "1.9":
        assert api.values(api.MXNDArrayFromDLPack(api.MXNDArrayToDLPack(x))) == [1, 2]
    take = api.MXNDArrayFromDLPackEx if api.version == "1.9" else api.MXNDArrayFromDLPack
    alias = take(api.MXNDArrayToDLPack(x), False)
    api.MXNDArraySyncCopyFromCPU(alias, np.array([3, 4], "float32"), 2)
    assert api.values(x) == [3, 4]

    deleted = []
    deleter = callback(ctypes.c_void_p)(deleted.append)
    # The deleter follows a DLTensor of six words, and its context.
    tensor = (ctypes.c_void_p * 8)(*[None] * 7, ctypes.cast(deleter, ctypes.c_void_p))
    api.MXNDArrayCallDLPackDeleter(tensor)
    assert deleted == [ctypes.addressof(tensor)]


@since_1_9
def check_shared_memory(api):
    x = api.empty([2], device=5)
    api.MXNDArraySyncCopyFromCPU(x, np.array([3, 4], "float32"), 2)
    process, descriptor = api.MXNDArrayGetSharedMemHandle(x)
    assert process == os.getpid()
    for ex in ("", "Ex") if api.version == "1.9" else ("",):
        create = getattr(api, f"MXNDArrayCreateFromSharedMem{ex}")
        assert api.values(create(process, os.dup(descriptor), [2], 1, 0)) == [3, 4]
