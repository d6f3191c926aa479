"""The KVStore. tests/suites/distributed has whole jobs."""

import ctypes
import multiprocessing
import socket

import pytest
from api import ApiError, callback, pairs, since_1_9

ADDRESS = ctypes.c_void_p


def pulled(api, store, key, form=""):
    target = api.array([0, 0])
    getattr(api, f"MXKVStorePull{form}")(store, 1, [key], [target], 0)
    return api.values(target)


def subtracting(api, key_type):
    def update(_key, pushed, stored, _):
        api.MXNDArraySyncCopyFromCPU(stored, api.numpy(stored) - api.numpy(pushed), 2)

    return callback(key_type, ADDRESS, ADDRESS, ADDRESS)(update)


def check_a_local_store(api):
    store = api.MXKVStoreCreate("local")
    assert api.MXKVStoreGetType(store) == "local"
    assert (api.MXKVStoreGetRank(store), api.MXKVStoreGetGroupSize(store)) == (0, 1)
    assert api.MXKVStoreGetNumDeadNode(store, 0, ..., 1) == 0
    api.MXKVStoreInit(store, 1, [3], [api.array([10, 20])])
    updater = subtracting(api, ctypes.c_int)
    api.MXKVStoreSetUpdater(store, updater, None)
    api.MXKVStorePush(store, 2, [3, 3], [api.array([1, 2])] * 2, 0)
    assert pulled(api, store, 3) == [8, 16]
    api.MXKVStoreFree(store)


@since_1_9
def check_later_forms(api):
    for form, key, other in (("", 1, 2), ("Ex", "a", "b")):
        store, x, target = api.MXKVStoreCreate("local"), api.array([1, 2]), api.array([0, 0])

        def call(name, *arguments, form=form, store=store):
            getattr(api, f"MXKVStore{name}{form}")(store, *arguments)

        call("Broadcast", 1, [key], 1, [key], [api.array([10, 20])], [target], 0)
        assert api.values(target) == [10, 20]
        updaters = subtracting(api, ctypes.c_int), subtracting(api, ctypes.c_char_p)
        api.MXKVStoreSetUpdaterEx(store, *updaters, None)
        call("PushPull", 1, [key], 1, [key], [x], [target], 0)
        assert api.values(target) == [9, 18]
        call("Push", 1, [key], [x], 0)
        call("PullWithSparse", 1, [key], [target], 0, False)
        assert api.values(target) == pulled(api, store, key, form) == [8, 16]

        rows, wanted = (
            api.invoke("cast_storage", api.array(values), stype="row_sparse")
            for values in ([[1], [2]], [[0], [0]])
        )
        call("Init", 1, [other], [rows])
        call("PullRowSparse", 1, [other], [wanted], [api.array([1], "int64")], 0)
        assert api.values(api.invoke("cast_storage", wanted, stype="default")) == [[0], [2]]


@since_1_9
def check_compression(api):
    store = api.MXKVStoreCreate("device")
    api.MXKVStoreSetGradientCompression(store, *pairs({"type": "2bit", "threshold": 2}))
    api.MXKVStoreInit(store, 1, [0], [api.array([0, 0])])
    api.MXKVStorePush(store, 1, [0], [api.array([5, 1])], 0)
    assert pulled(api, store, 0) == [2, 0]


def check_a_job(api):
    """A scheduler, a server and a worker, in processes of their own."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        job = {"DMLC_PS_ROOT_URI": "127.0.0.1", "DMLC_PS_ROOT_PORT": free.getsockname()[1]}
    job |= {"DMLC_NUM_WORKER": 1, "DMLC_NUM_SERVER": 1, "EMMEX_JOB_TOKEN": "secret"}
    forking = multiprocessing.get_context("fork")
    reports = forking.SimpleQueue()

    def join(role):
        api.MXInitPSEnv(*pairs(job | {"DMLC_ROLE": role}))
        roles = (
            api.MXKVStoreIsWorkerNode(),
            api.MXKVStoreIsServerNode(),
            api.MXKVStoreIsSchedulerNode(),
        )
        assert roles == tuple(int(role == each) for each in ("worker", "server", "scheduler"))
        return api.MXKVStoreCreate("dist_async")

    def serve(role):
        commands = []
        controller = callback(ctypes.c_int, ctypes.c_char_p, ADDRESS)(
            lambda *a: commands.append(a[:2])
        )
        store, updater = join(role), subtracting(api, ctypes.c_int)
        api.MXKVStoreSetUpdater(store, updater, None)
        api.MXKVStoreRunServer(store, controller, None)
        reports.put((commands, api.called))

    def work():
        store = join("worker")
        api.MXKVStoreSetBarrierBeforeExit(store, 1)
        api.MXKVStoreSendCommmandToServers(store, 0, "hello")
        api.MXKVStoreInit(store, 1, [0], [api.array([10, 20])])
        api.MXKVStorePush(store, 1, [0], [api.array([1, 2])], 0)
        api.MXKVStoreBarrier(store)
        assert pulled(api, store, 0) == [9, 18]
        with pytest.raises(ApiError):
            api.MXKVStoreInit(store, 1, [0], [api.array([1, 2])])
        api.MXKVStoreFree(store)
        reports.put(([], api.called))
        ctypes.CDLL(None).exit(0)  # A worker leaves at its exit, which Python's children skip.

    members = [forking.Process(target=serve, args=[role]) for role in ("server", "scheduler")]
    members.append(forking.Process(target=work))
    for member in members:
        member.start()
    for member in members:
        member.join()
    assert [member.exitcode for member in members] == [0, 0, 0]
    commands, called = zip(*(reports.get() for _ in members), strict=True)
    assert sorted(commands) == [[], [], [(0, b"hello")]]
    api.called.update(*called)
