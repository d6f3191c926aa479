"""Settings of the process, the profiler, and the caller's functions on the engine."""

import ctypes
import json
import os
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from api import ApiError, callback, only, pairs, since_1_9

ADDRESS = ctypes.c_void_p


def check_errors(api):
    with pytest.raises(ApiError, match="MXNetError: Emmex has no operator 'absent'"):
        api.NNGetOpHandle("absent")
    assert api.last_error("NNGetLastError") == api.last_error()


def check_seeds(api):
    def draws(seed, *arguments):
        seed(*arguments)
        return api.values(api.invoke("uniform", shape=(4,)))

    assert draws(api.MXRandomSeed, 1) == draws(api.MXRandomSeed, 1) != draws(api.MXRandomSeed, 2)
    if api.version != "0.9":
        seed = api.MXRandomSeedContext
        assert draws(seed, 1, 1, 0) == draws(seed, 1, 1, 0) != draws(seed, 2, 1, 0)


def check_shutdown_waits(api):
    api.invoke("_random_normal", scale=-1, shape=(2,))
    with pytest.raises(ApiError, match="must not be negative"):
        api.MXNotifyShutdown()


@since_1_9
def check_identity(api):
    class Feature(ctypes.Structure):
        _fields_ = (("name", ctypes.c_char_p), ("enabled", ctypes.c_bool))

    assert api.MXGetVersion() == {"1.9": 10901, "2.0": 20000}[api.version]
    address, count = api.MXLibInfoFeatures()
    features = {f.name: f.enabled for f in ctypes.cast(address, ctypes.POINTER(Feature))[:count]}
    assert len(features) == {"1.9": 32, "2.0": 29}[api.version]
    assert (features[b"INT64_TENSOR_SIZE"], features[b"TVM_OP"]) == (True, False)
    if api.version == "2.0":
        assert (api.MXGetBranch(), api.MXLibInfoCompiledWithCXX11ABI()) == ("emmex", 1)
        assert api.MXGetCommitHash().count(".") == 2


@since_1_9
def check_settings(api):
    assert (api.MXEngineSetBulkSize(8), api.MXEngineSetBulkSize(0)) == (0, 8)
    assert api.shape(api.invoke("_ones", shape=(1,))) == (1,)
    assert (api.MXSetIsNumpyShape(1), api.MXIsNumpyShape()) == (0, 1)
    assert api.shape(api.invoke("_ones", shape=())) == ()
    api.MXSetEnv("EMMEX_TRIAL", "yes")
    assert api.MXGetEnv("EMMEX_TRIAL") == "yes"
    api.MXSetEnv("EMMEX_TRIAL", None)
    assert api.MXGetEnv("EMMEX_TRIAL") is None
    api.MXSetNumOMPThreads(7)
    api.MXNDArrayWaitToRead(api.invoke("exp", api.invoke("_ones", shape=(1 << 22,))))
    assert len(os.listdir("/proc/self/task")) >= 7


@since_1_9
def check_tvm_is_refused(api):
    for call in (lambda: api.MXLoadTVMOp("ops.so"), lambda: api.MXLoadTVMConfig(None)):
        with pytest.raises(ApiError, match=r"NotImplementedError: .*TVM"):
            call()


@only("2.0")
def check_the_default_dtype(api):
    whole = api.array([1], "int32")
    for is_wide, dtype in ((True, "float64"), (False, "float32")):
        assert api.MXSetIsNumpyDefaultDtype(is_wide) != api.MXIsNumpyDefaultDtype() == is_wide
        assert api.numpy(api.invoke("_npi_true_divide", whole, whole)).dtype == dtype
        assert api.numpy(api.invoke("_npi_ones", shape=(1,), dtype=None)).dtype == dtype


@only("2.0")
def check_denormals_are_flushed_on_every_thread(api):
    tiny = api.array(np.full(1 << 22, 1e-20))
    for flushes in (True, False):
        assert api.MXSetFlushDenorms(flushes) != flushes
        bits = api.numpy(api.invoke("square", tiny)).view("int32")
        assert np.count_nonzero(bits) == (0 if flushes else bits.size)


def events(file="trace.json"):
    return json.loads(Path(file).read_text())["traceEvents"]


def work(api, name):
    api.MXNDArrayWaitToRead(api.invoke(name, api.array([1])))


@only("0.9")
def check_the_early_profiler(api):
    for mode in (0, 1):
        api.MXSetProfilerConfig(mode, "trace.json")
        api.MXSetProfilerState(1)
        work(api, "cos")
        api.MXDumpProfile()
        assert ("cos" in {event["name"] for event in events()}) == (mode == 1)


@since_1_9
def check_the_profiler(api):
    settings = pairs({"filename": "trace.json", "aggregate_stats": True})
    for process, where, store in (("", (), ()), ("Process", (0, None), (None,))):
        getattr(api, f"MXSet{process}ProfilerConfig")(*settings, *store)
        getattr(api, f"MXSet{process}ProfilerState")(1, *where)
        for paused, name in ((1, "sin"), (0, "cos")):
            getattr(api, f"MX{process}ProfilePause")(paused, *where)
            work(api, name)
        getattr(api, f"MXDump{process}Profile")(1, *where)
        assert {"sin", "cos"} & {event["name"] for event in events()} == {"cos"}
    summary = api.MXAggregateProfileStatsPrint
    if api.version == "1.9":
        assert "cos" in summary(..., 0)
        summary = api.MXAggregateProfileStatsPrintEx
    assert json.loads(summary(..., 0, 1, 0, 0))["Time"]["operator"]["cos"]["Count"] == 2


@since_1_9
def check_the_callers_own_events(api):
    api.MXSetProfilerConfig(*pairs({"filename": "trace.json"}))
    api.MXSetProfilerState(1)
    domain = api.MXProfileCreateDomain("mine")
    spans = [api.MXProfileCreateTask(domain, "task"), api.MXProfileCreateFrame(domain, "frame")]
    for span in (*spans, api.MXProfileCreateEvent("event")):
        api.MXProfileDurationStart(span)
        api.MXProfileDurationStop(span)
        api.MXProfileDestroyHandle(span)
    counter = api.MXProfileCreateCounter(domain, "counter")
    api.MXProfileSetCounter(counter, 5)
    api.MXProfileAdjustCounter(counter, -2)
    api.MXProfileSetMarker(domain, "marker", "thread")
    wanted = {"task", "frame", "event", "marker"}
    if api.version == "2.0":
        api.MXSetProfilerScope("block:")
        api.MXSetProfilerScope("<unk>:")
        wanted.add("block:")
    api.MXDumpProfile(1)
    assert wanted <= {event["name"] for event in events()}
    assert [e["args"]["counter"] for e in events() if e["name"] == "counter"] == [5, 3]


class Completion(ctypes.Structure):
    _fields_ = (
        ("callback", callback(ADDRESS, ADDRESS, ADDRESS)),
        ("engine", ADDRESS),
        ("param", ADDRESS),
    )


CPU = (ctypes.c_int32 * 2)(1, 0)


def add_slowly(api, source, target):
    time.sleep(0.05)
    floats = [ctypes.c_float.from_address(api.MXNDArrayGetData(x)) for x in (source, target)]
    floats[1].value += floats[0].value


@since_1_9
def check_pushed_functions_keep_their_order(api):
    """Each form adds x to y, between operators that write x and read y."""
    x, y, deleted, kept = api.array([1]), api.array([0]), [], []
    deleter = callback(ADDRESS)(deleted.append)

    @callback(ctypes.POINTER(ctypes.c_int32), ADDRESS)
    def synchronous(context, _):
        kept.append(context[:2])
        add_slowly(api, x, y)

    @callback(ADDRESS, *[ctypes.POINTER(Completion)] * (2 if api.version == "2.0" else 1), ADDRESS)
    def asynchronous(*arguments):
        done = Completion.from_buffer_copy(arguments[-2].contents)

        def finish():
            add_slowly(api, x, y)
            done.callback(done.engine, done.param, None)

        threading.Thread(target=finish).start()

    results = []
    for number, form in enumerate(("Sync", "SyncND", "Async", "AsyncND"), start=1):
        function, wait = (synchronous, ()) if "Sync" in form else (asynchronous, (False,))
        variables = ((ADDRESS * 1)(x), 1, (ADDRESS * 1)(y), 1)
        push = getattr(api, f"MXEnginePush{form}")
        push(function, number, deleter, CPU, *variables, None, 0, "add", *wait)
        results.append(api.invoke("_copy", y))
        tenfold = (api.NNGetOpHandle("_mul_scalar"), 1, [x], [1], [(ADDRESS * 1)(x)])
        api.MXImperativeInvoke(*tenfold, *pairs({"scalar": 10}))
    assert [api.values(result) for result in results] == [[1], [11], [111], [1111]]
    assert kept == [[1, 0], [1, 0]]
    deadline = time.monotonic() + 10
    while len(deleted) < 4 and time.monotonic() < deadline:
        api.MXNDArrayWaitAll()
    assert sorted(deleted) == [1, 2, 3, 4]


@since_1_9
def check_a_pushed_function_inherits_an_error(api):
    bad, target, runs = api.invoke("_random_normal", scale=-1, shape=(1,)), api.array([0]), []
    function = callback(ADDRESS, ADDRESS)(lambda *_: runs.append(1))
    api.MXEnginePushSyncND(function, None, None, CPU, [bad], 1, [target], 1, None, 0, None)
    with pytest.raises(ApiError, match="must not be negative"):
        api.values(target)
    assert runs == []
