"""What the distributed stores compute, through MXNet's frontend."""

import ctypes
import json
import os
import time
from pathlib import Path

import mxnet as mx
import numpy as np
import pytest
from jobs import error_of, wait_for


def sums_in_own_order():
    store = mx.kv.create("dist_sync")
    shapes = [(1,), (2, 3), (7, 5), (600, 600), (1, 40)]
    dtypes = ["float32", "float64", "float16", "int32", "int64", "uint8"]
    cases = {f"{shape} {dtype}": (shape, dtype) for shape in shapes for dtype in dtypes}

    def pattern(key, factor):
        shape, dtype = cases[key]
        return ((np.arange(np.prod(shape)).reshape(shape) % 7 + 1) * factor).astype(dtype)

    arrays = {key: mx.nd.array(pattern(key, store.rank + 1), dtype=cases[key][1]) for key in cases}
    for key, array in arrays.items():
        store.broadcast(key, array, out=array)
    wrong = [key for key in cases if (arrays[key].asnumpy() != pattern(key, 1)).any()]
    for step in range(3):
        for key in np.random.RandomState(10 * store.rank + step).permutation(list(cases)):
            arrays[key][:] = pattern(key, store.rank + step)
            store.pushpull(str(key), [arrays[key]] * 2, out=arrays[key], priority=len(key))
        factor = 2 * sum(rank + step for rank in range(store.num_workers))
        wrong += [key for key in cases if (arrays[key].asnumpy() != pattern(key, factor)).any()]
    return store.rank, store.num_workers, wrong


@pytest.mark.parametrize(("workers", "servers"), [(1, 0), (3, 0), (2, 1), (2, 3)])
def test_every_worker_gets_the_sum_in_whatever_order_it_pushes(job, workers, servers):
    results = job.run(sums_in_own_order, workers=workers, servers=servers)
    assert results == [[rank, workers, []] for rank in range(workers)]


def test_opposite_orders_of_more_keys_than_the_engine_queues(job):
    def program():
        store, keys = mx.kv.create("dist_sync"), list(range(1200))
        arrays = [mx.nd.full(2, key) for key in keys]
        store.init(keys, arrays)
        for key in keys[:: 1 - 2 * store.rank]:
            store.pushpull(key, arrays[key])
        return mx.nd.stack(*arrays)[:, 1]

    assert job.run(program) == [list(range(0, 2400, 2))] * 2


def test_a_sum_in_place_changes_no_other_array(job):
    def program():
        store, x = mx.kv.create("dist_sync"), mx.nd.ones(100000)
        first, second, shared = x.copy(), mx.nd.empty(x.shape), x.copy()
        store.init([0, 1, 2], [x] * 3)
        store.pushpull(0, x)
        store.pull(0, out=second)
        store.pushpull(0, x)
        store.pushpull([1, 2], [shared, shared])
        store.pushpull(1, first, out=mx.nd.empty(x.shape))
        return [array.mean() for array in (first, second, x, shared)]

    assert job.run(program) == [[[1], [2], [4], [2]]] * 2


def test_the_bits_of_a_sum_dont_depend_on_its_bucket(job):
    def program():
        store, draws = (
            mx.kv.create("dist_sync"),
            np.random.RandomState(int(os.environ["DMLC_RANK"])),
        )
        keys = list(range(20))
        arrays = [mx.nd.array(draws.randn(10 + 7 * key)) for key in keys]
        store.init(keys, arrays)
        alone, together = ([array.copy() for array in arrays] for _ in range(2))
        for key in keys:
            store.pushpull(key, alone[key])
            alone[key].wait_to_read()
        store.pushpull(keys, together)
        return mx.nd.concat(*alone, dim=0), mx.nd.concat(*together, dim=0)

    results = job.run(program, workers=3)
    assert all(sums == results[0][0] for result in results for sums in result)


def trained_weights(style, shares):
    store = mx.kv.create("dist_sync" if shares else "local")
    draws, size = np.random.RandomState(0), 16 // store.num_workers
    net = mx.gluon.nn.HybridSequential(prefix="")
    net.add(mx.gluon.nn.Conv2D(4, 3, activation="tanh"), mx.gluon.nn.Dense(5))
    net.initialize()
    net(mx.nd.zeros((1, 2, 6, 6)))
    for parameter in net.collect_params().values():
        parameter.set_data(draws.randn(*parameter.shape) / 4 + store.rank)
    share = slice(store.rank * size, (store.rank + 1) * size)
    batches = [
        (
            mx.nd.array(draws.randn(16, 2, 6, 6)[share]),
            mx.nd.array(draws.randint(5, size=16)[share]),
        )
        for _ in range(10)
    ]
    settings = {"learning_rate": 0.1, "momentum": 0.9, "wd": 0.01, "rescale_grad": 1 / 16}
    if style == "module":
        module = mx.mod.Module(mx.sym.SoftmaxOutput(net(mx.sym.var("data")), name="softmax"))
        module.bind([("data", (size, 2, 6, 6))], [("softmax_label", (size,))])
        module.set_params({name: each.data() for name, each in net.collect_params().items()}, {})
        module.init_optimizer(store, "sgd", settings)
        for images, labels in batches:
            module.forward_backward(mx.io.DataBatch([images], [labels]))
            module.update()
        weights = [module.get_params()[0][name] for name in net.collect_params()]
    else:
        net.hybridize()
        trainer = mx.gluon.Trainer(net.collect_params(), "sgd", settings, kvstore=store)
        trainer._init_kvstore()
        trainer._init_params()
        for images, labels in batches:
            with mx.autograd.record():
                loss = mx.gluon.loss.SoftmaxCrossEntropyLoss()(net(images), labels)
            loss.backward()
            trainer.step(1)
        weights = [parameter.data() for parameter in net.collect_params().values()]
    return mx.nd.concat(*[weight.reshape(-1) for weight in weights], dim=0)


@pytest.mark.parametrize(
    ("style", "workers", "servers"),
    [("gluon", 2, 0), ("gluon", 4, 0), ("gluon", 2, 1), ("gluon", 4, 2), ("module", 2, 2)],
)
def test_workers_reach_the_weights_of_one_on_the_joined_batch(job, style, workers, servers):
    variables = {"MXNET_UPDATE_ON_KVSTORE": int(servers > 0)}
    results = job.run(trained_weights, style, True, workers=workers, servers=servers, **variables)
    on_stock = trained_weights(style, False).asnumpy()
    np.testing.assert_allclose(results[0], on_stock, rtol=0, atol=1e-5)
    assert all(result == results[0] for result in results)


def updated_by_norms(kind):
    store, rows = mx.kv.create(kind), mx.nd.arange(1200).reshape(-1, 1)
    weight = rows / 100 + mx.nd.ones((1, 1000))
    results = []
    for key, optimizer in enumerate([mx.optimizer.LAMB(), mx.optimizer.LARS(learning_rate=100)]):
        store.init(key, weight)
        store.set_optimizer(optimizer)
        store.pushpull(key, 1 / weight, out=(result := mx.nd.empty(weight.shape)))
        results.append((result - weight)[::100, 0])
    return mx.nd.stack(*results)


def test_an_optimizer_that_takes_norms_sees_a_large_array_whole(job):
    [result] = job.run(updated_by_norms, "dist_sync", workers=1, servers=3)
    np.testing.assert_allclose(result, updated_by_norms("local").asnumpy(), rtol=1e-3)


def updated_by_two_optimizers(kind):
    store, weight = mx.kv.create(kind), mx.nd.zeros(3)
    store.init(0, weight)
    for learning_rate in (1, 100):
        store.set_optimizer(mx.optimizer.SGD(learning_rate=learning_rate))
        # The push waits for its gradient on the worker, and for later workers on the server.
        time.sleep(0.5 * store.rank)
        ones = mx.nd.ones((1024, 1024))
        for _ in range(4):
            ones = mx.nd.dot(ones, ones) / 1024
        store.push(0, ones[0, :3])
    store.pull(0, out=weight)
    return weight


@pytest.mark.parametrize(
    ("kind", "workers"), [("dist_sync", 1), ("dist_sync", 2), ("dist_async", 1)]
)
def test_a_new_optimizer_leaves_earlier_pushes_to_the_old_one(job, kind, workers):
    results = job.run(updated_by_two_optimizers, kind, workers=workers, servers=2)
    assert results == [[-101 * workers] * 3] * workers


def test_an_asynchronous_push_waits_for_no_other_worker(job):
    def program():
        store, value = mx.kv.create("dist_async"), mx.nd.zeros(1)
        store.init(0, value)
        store.set_optimizer(mx.optimizer.SGD(learning_rate=1))
        store._barrier()
        if store.rank == 1:
            wait_for("done")
        seen = []
        for _ in range(3):
            store.pushpull(0, mx.nd.full(1, -(10**store.rank)), out=value)
            seen.append(value.asscalar().item())
        Path("done").touch()
        store.push(0, mx.nd.full(1, -100 * store.rank))
        store._barrier()
        store.pull(0, out=value)
        return [*seen, value.asscalar().item()]

    assert job.run(program, servers=1) == [[1, 2, 3, 133], [13, 23, 33, 133]]


@pytest.mark.parametrize("servers", [0, 2])
def test_compression_carries_its_error_to_the_next_push(job, servers):
    def program():
        store, totals = mx.kv.create("dist_device_sync"), {}
        for kind, threshold in (("2bit", 0.5), ("1bit", 0)):
            store.set_gradient_compression({"type": kind, "threshold": threshold})
            store.init(kind, mx.nd.zeros((11, 3)))
            gradient = mx.nd.array([0.375, -0.25, 0]).tile((11, 1)) * (store.rank + 1)
            totals[kind] = [mx.nd.empty((11, 3)) for _ in range(2)]
            for total in totals[kind]:
                store.pushpull(kind, gradient, out=total)
        return totals

    wanted = {"2bit": [[0.5, -0.5, 0], [1, -1, 0]], "1bit": [[2, -2, -2], [0, 0, 2]]}
    for totals in job.run(program, servers=servers):
        assert totals == {kind: [[row] * 11 for row in rows] for kind, rows in wanted.items()}


@pytest.mark.parametrize("servers", [0, 3])
def test_rows_are_pushed_and_pulled(job, servers):
    def program():
        store = mx.kv.create("dist_sync")
        store.init("table", mx.nd.arange(1, 21).reshape((10, 2)).tostype("row_sparse"))
        first, later, none = (mx.nd.sparse.zeros("row_sparse", (10, 2)) for _ in range(3))
        store.row_sparse_pull("table", first, row_ids=mx.nd.array([9, 0, 9, 4]))
        rows = [4, 8 + store.rank]
        store.push("table", mx.nd.sparse.row_sparse_array((np.ones((2, 2)), rows), shape=(10, 2)))
        store.row_sparse_pull("table", later, row_ids=mx.nd.array([0, 4, 9]))
        store.row_sparse_pull("table", none, row_ids=mx.nd.array([]))
        refusal = error_of(store.row_sparse_pull, "table", none, 0, mx.nd.array([10]))
        return first.indices, first.data, later.data, none.indices.size, refusal

    for *arrays, refusal in job.run(program, servers=servers):
        assert arrays == [[0, 4, 9], [[1, 2], [9, 10], [19, 20]], [[0, 0], [2, 2], [1, 1]], 0]
        assert "row 10 is out of range" in refusal


def test_servers_keep_float32_copies_on_request(job):
    def program():
        store, weight = mx.kv.create("dist_sync"), mx.nd.ones(1, dtype="float16")
        store.init(0, weight)
        store.set_optimizer(mx.optimizer.SGD(learning_rate=2**-14, multi_precision=True))
        for _ in range(16):  # Each step alone is lost in float16.
            store.pushpull(0, mx.nd.ones(1, dtype="float16"), out=weight)
        return weight

    assert job.run(program, servers=1) == [[1 - 2**-9]] * 2


@pytest.mark.parametrize("servers", [0, 1])
def test_misuse_is_an_error_and_the_job_goes_on(job, servers):
    def program():
        store, x = mx.kv.create("dist_sync"), mx.nd.ones(2)
        errors = [error_of(store.init, 0, mx.nd.ones(2 + store.rank))]
        errors.append(error_of(store._barrier) if store.rank else error_of(store.init, 0, x))
        store.init(0, x)
        errors.append(error_of(store.push, 0, mx.nd.ones(3)))
        errors.append(error_of(store.set_gradient_compression, {"type": "3bit"}))
        if os.environ["DMLC_NUM_SERVER"] == "0":
            errors.append(error_of(store.set_optimizer, mx.optimizer.SGD()))
            errors.append(error_of(mx.kv.create, "dist_async"))
        else:
            errors.append(error_of(store._send_command_to_servers, 2, ""))
            errors.append(error_of(mx.kv.create("dist_sync").init, 0, x))
        if (child := os.fork()) == 0:
            os._exit(7 if "forked child" in error_of(store.push, 0, x) else 1)
        store.pushpull(0, x)
        return errors, os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), x

    for errors, status, total in job.run(program, servers=servers):
        assert all(part in errors[0] for part in ("worker 0", "worker 1", "key 0", "(2,)", "(3,)"))
        own = ["reserved", "another store"] if servers else ["MXNET_UPDATE_ON_KVSTORE=0", "none"]
        causes = ["waits at a barrier", "holds shape (2,)", "'1bit' or '2bit'", *own]
        assert all(cause in error for cause, error in zip(causes, errors[1:])), errors
        assert (status, total) == (7, [2, 2])


@pytest.mark.parametrize("servers", [0, 1])
def test_waiting_for_a_worker_that_has_ended_is_an_error(job, servers):
    def program():
        store, x = mx.kv.create("dist_sync"), mx.nd.ones(2)
        store.init(0, x)
        return error_of(store.pushpull, 0, x) if store.rank == 0 else None

    job.write(program)
    job.start_all(2, servers)
    assert "worker 1 on" in job.workers[0].result()
    assert "has ended, but" in job.scheduler.last_words()


def test_a_worker_may_exit_without_the_barrier(job):
    def program():
        store, x = mx.kv.create("dist_sync"), mx.nd.ones(2)
        store.init(0, x)
        mx.base.check_call(mx.base._LIB.MXKVStoreSetBarrierBeforeExit(store.handle, 0))
        store.pushpull(0, x)
        if store.rank == 0:
            wait_for("gone")
        return x

    job.write(program)
    job.start_all(2, 1)
    assert job.workers[1].result() == [2, 2]
    (job.folder / "gone").touch()
    assert job.workers[0].result() == [2, 2]
    assert (job.servers[0].status(), job.scheduler.status()) == (0, 0)


def test_silent_nodes_are_counted(job):
    def program():
        store, count = mx.kv.create("dist_sync"), ctypes.c_int()

        def dead(nodes, seconds=1):
            mx.base._LIB.MXKVStoreGetNumDeadNode(store.handle, nodes, ctypes.byref(count), seconds)
            return count.value

        if store.rank == 1:
            Path("pid").write_text(str(os.getpid()))
            return os.kill(os.getpid(), 19)
        while not dead(11):
            time.sleep(0.1)
        counts = [dead(4), dead(9), dead(2), dead(4, 50)]
        os.kill(int(Path("pid").read_text()), 18)
        return counts

    assert job.run(program)[0] == [1, 0, 0, 0]


def test_an_exception_in_a_servers_optimizer_ends_the_job(job):
    def program():
        store, x = mx.kv.create("dist_sync"), mx.nd.ones(2)
        store.init(0, x)
        optimizer = mx.optimizer.SGD()
        optimizer.lr = "fast"
        store.set_optimizer(optimizer)
        store.pushpull(0, x)
        return x

    job.write(program)
    job.start_all(1, 1)
    assert "server 0 on" in job.workers[0].last_words()
    assert "multi_sgd_update" in job.servers[0].last_words()


def test_servers_are_profiled_and_take_commands(job):
    def program():
        store = mx.kv.create("dist_sync")
        store.init([0, 1], [mx.nd.ones(40)] * 2)
        store.set_optimizer(mx.optimizer.SGD())
        store._send_command_to_servers(9, "hello")
        mx.profiler.set_config(filename="trace.json", profile_process="server")
        mx.profiler.set_state("run", profile_process="server")
        store.pushpull([0, 1], [mx.nd.ones(40), mx.nd.ones(40)])
        mx.nd.waitall()
        mx.profiler.dump(profile_process="server")

    job.run(program, workers=1, servers=2)
    for rank, server in enumerate(job.servers):
        events = json.loads((job.folder / f"rank{rank}_trace.json").read_text())["traceEvents"]
        assert "multi_sgd_update" in {event["name"] for event in events}
        assert f"server {rank}, unknown command (9, b'hello')" in server.out.read_text()
