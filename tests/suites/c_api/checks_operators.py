"""Operators, legacy functions, packed functions and operators of the caller's."""

import ctypes
import io
import struct

import numpy as np
import pytest
from api import ApiError, callback, only, pairs, since_1_9, texts
from PIL import Image

ADDRESS, INT, BOOL = ctypes.c_void_p, ctypes.c_int, ctypes.c_bool


def check_listing(api):
    names = texts(*api.MXListAllOpNames())
    assert {"Convolution", "concat"} <= set(names)
    assert ("_npi_kron" in names) == ("_np_sum" not in names) == (api.version == "2.0")
    if api.version != "0.9":
        assert texts(*api.NNListAllOpNames()) == names
    count, creators = api.MXSymbolListAtomicSymbolCreators()
    own = [api.MXSymbolGetAtomicSymbolName(creator) for creator in creators[:count]]
    assert len(set(own)) == count
    assert set(own) < set(names)
    name, _, count, arguments, types, _, counter, _ = api.MXSymbolGetAtomicSymbolInfo(
        api.NNGetOpHandle("concat")
    )
    assert (name, counter) == ("Concat", "num_args")
    assert texts(count, arguments) == ["data", "num_args", "dim"]
    assert texts(count, types)[0] == "NDArray-or-Symbol[]"
    assert api.NNGetOpInfo(api.NNGetOpHandle("concat"))[0] == "Concat"


def check_calls(api):
    x, target = api.array([1, 2]), api.array([0, 0])
    call = (api.NNGetOpHandle("_mul_scalar"), 1, [x])
    api.MXImperativeInvoke(*call, [1], [(ADDRESS * 1)(target)], *pairs({"scalar": 3}))
    assert api.values(target) == [3, 6]
    if api.version != "0.9":
        invoke = api.MXImperativeInvokeEx if api.version == "1.9" else api.MXImperativeInvoke
        count, outputs, storages = invoke(*call, ..., ..., *pairs({"scalar": 2}))
        assert (count, api.values(outputs[0]), storages[0]) == (1, [2, 4], 0)


@only("0.9")
def check_early_names_and_parameters(api):
    assert api.values(api.invoke("argmax", api.array([[1, 5], [7, 2]]), axis=-1)) == [2]
    assert 4 <= api.values(api.invoke("_sample_uniform", low=4, high=5, shape=(1,)))[0] < 5
    assert api.values(api.invoke("_sample_normal", loc=3, scale=0, shape=(1,))) == [3]
    assert api.NNGetOpHandle("CuDNNBatchNorm") == api.NNGetOpHandle("BatchNorm")
    total = api.MXSymbolCreateAtomicSymbol(api.NNGetOpHandle("norm"), 0, None, None)
    api.MXSymbolCompose(total, "total", 1, ["src"], [api.MXSymbolCreateVariable("x")])
    assert api.evaluate(total, [3, 4]) == [[5]]


def call_legacy(api, name, arrays, scalars, target=None, **params):
    function, target = api.MXGetFunction(name), target or api.MXNDArrayCreateNone()
    assert api.MXFuncDescribe(function)[:3] == (len(arrays), len(scalars), 1)
    if api.version != "2.0" and not params:
        api.MXFuncInvoke(function, arrays, scalars, [target])
    else:
        invoke = api.MXFuncInvoke if api.version == "2.0" else api.MXFuncInvokeEx
        invoke(function, arrays, scalars, [target], len(params), [*params], [*params.values()])
    return api.values(target)


def check_legacy_functions(api):
    count, functions = api.MXListFunctions()
    names = {api.MXFuncGetInfo(function)[0] for function in functions[:count]}
    early = {"choose_element_0index", "_copyto", "_broadcast"} if api.version == "0.9" else set()
    assert names == {"_set_value", "_onehot_encode", "fill_element_0index", "_imdecode"} | early
    assert api.MXGetFunction("absent") is None
    matrix, columns = api.array([[1, 2], [3, 4]]), api.array([1, 0])
    assert call_legacy(api, "_set_value", [], [7], api.empty([2])) == [7, 7]
    assert call_legacy(api, "_onehot_encode", [columns, matrix], []) == [[0, 1], [1, 0]]
    filling = [matrix, api.array([8, 9]), columns]
    assert call_legacy(api, "fill_element_0index", filling, []) == [[1, 8], [9, 4]]
    if early:
        assert call_legacy(api, "choose_element_0index", [matrix, columns], []) == [2, 3]
        assert call_legacy(api, "_copyto", [columns], [], api.empty([2])) == [1, 0]
        assert call_legacy(api, "_broadcast", [api.array([[1, 2]])], [0, 2]) == [[1, 2], [1, 2]]
    with pytest.raises(ApiError, match="_set_value: it has no parameter 'speed'"):
        call_legacy(api, "_set_value", [], [7], api.empty([2]), speed="high")


def check_legacy_decoding(api):
    pixels, file = np.arange(36, dtype="uint8").reshape(3, 4, 3), io.BytesIO()
    Image.fromarray(pixels).save(file, "png")
    numbers = [0, 1, 0, 3, 2, 3, file.tell()]
    mean = api.array(np.ones((3, 2, 2)))
    planes = call_legacy(api, "_imdecode", [mean], numbers, str_img=file.getvalue())
    assert planes == (pixels[:2, 1:3, ::-1].transpose(2, 0, 1) - 1.0).tolist()


def call_packed(api, name, *arguments):
    """Each argument is a word and its type code."""
    function = api.MXNetFuncGetGlobal(name)
    words, codes = [word for word, _ in arguments], [code for _, code in arguments]
    result = api.MXNetFuncCall(function, words, codes, len(words))
    api.MXNetFuncFree(function)
    return result


@since_1_9
def check_packed_functions(api):
    object_code, array_code = (7, 11) if api.version == "2.0" else (8, 14)
    assert {"_ADT", "_npi.zeros"} <= set(texts(*api.MXNetFuncListGlobalNames()))
    assert api.MXNetFuncGetGlobal("absent") is None
    shape = call_packed(api, "_ADT", (2, 0), call_packed(api, "_Integer", (1, 0)))
    assert shape[1] == object_code
    zeros, code = call_packed(api, "_npi.zeros", shape, (None, 4), (None, 4))
    assert (api.values(zeros), code) == ([[0], [0]], array_code)
    if api.version == "2.0":
        assert api.MXNetObjectGetTypeIndex(shape[0]) == api.MXNetObjectTypeKey2Index("MXNet.ADT")
        assert api.MXNetObjectTypeKey2Index("MXNet.Map") != api.MXNetObjectGetTypeIndex(shape[0])
        (half,) = struct.unpack("Q", struct.pack("d", 0.5))
        assert call_packed(api, "_npi.add", (half, 2), (zeros, 11), (zeros, 11)) == (2, 10)
        assert api.values(zeros) == [[0.5], [0.5]]
    with pytest.raises(ApiError, match="can't be called with these arguments: a tuple"):
        call_packed(api, "_npi.zeros", shape)
    api.MXNetObjectFree(shape[0])


class CallbackList(ctypes.Structure):
    _fields_ = (("count", INT), ("callbacks", ADDRESS), ("contexts", ADDRESS))


KEPT = []


def table_of(functions):
    KEPT.append(functions)
    KEPT.append((ADDRESS * (2 * len(functions)))(*(ctypes.cast(f, ADDRESS) for f in functions)))
    return KEPT[-1]


def callback_list(*functions):
    table = ctypes.addressof(table_of(functions))
    return CallbackList(len(functions), table, table + 8 * len(functions))


def check_a_custom_operator(api):
    """It doubles its input. In 0.9 the callbacks stand in structs, in another order."""
    is_early = api.version == "0.9"
    status = BOOL if is_early else INT
    pointer = ctypes.POINTER

    def fill(address, later, early_order):
        filled = table_of([later[i] for i in early_order]) if is_early else callback_list(*later)
        ctypes.memmove(address, ctypes.addressof(filled), ctypes.sizeof(filled))
        return True

    def lister(*names):
        KEPT.append(listed := (ctypes.c_char_p * (len(names) + 1))(*names))

        def give(out, _):
            out[0] = ctypes.addressof(listed)
            return True

        return callback(pointer(ADDRESS), ADDRESS, result=status)(give)

    @callback(INT, pointer(INT), pointer(ADDRESS), ADDRESS, result=status)
    def infer_shape(_count, ranks, dimensions, _):
        ranks[1], dimensions[1] = ranks[0], dimensions[0]
        return True

    @callback(INT, pointer(ADDRESS), ADDRESS, ADDRESS, status, ADDRESS, result=status)
    def forward(_count, arrays, *_):
        api.MXNDArraySyncCopyFromCPU(arrays[1], 2 * api.numpy(arrays[0]), 2)
        return True

    delete = callback(ADDRESS, result=status)(lambda _: True)

    @callback(ADDRESS, INT, *[ADDRESS] * 5, result=status)
    def create(*arguments):
        return fill(arguments[5], [delete, forward, forward], [1, 2, 0])

    @callback(ADDRESS, INT, ADDRESS, ADDRESS, ADDRESS, result=status)
    def describe(*arguments):
        listers = [lister(b"data"), lister(b"output"), lister()]
        return fill(
            arguments[4], [delete, *listers, infer_shape, None, create], [1, 2, 4, 5, 6, 3, 0]
        )

    api.MXCustomOpRegister("double", describe)
    assert api.values(api.invoke("Custom", api.array([1, 2]), op_type="double")) == [2, 4]
