"""Executors and KVStores through the C API."""

import ctypes

import mxnet as mx
import numpy as np
import pytest
from libraries import raised


def network():
    x = mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=4, name="fc")
    x = mx.sym.BatchNorm(x, fix_gamma=False, name="norm")
    return mx.sym.Activation(x, act_type="tanh", name="act")


def fill(executor):
    draws = np.random.RandomState(0)
    for array in executor.arg_arrays + executor.aux_arrays:
        array[:] = draws.uniform(0.5, 2, array.shape)
    return executor


def step(executor):
    output = executor.forward(is_train=True)[0]
    executor.backward(mx.nd.arange(output.size).reshape(output.shape))
    return output.copy()


@pytest.mark.parametrize(
    "grad_req",
    [
        "write",
        "add",
        {"fc_weight": "add", "data": "write"},
        ["null", "write", "add", "null", "add"],
    ],
)
def test_gradient_requests(same, grad_req):
    def two_steps():
        executor = fill(network().simple_bind(mx.cpu(), grad_req=grad_req, data=(5, 3)))
        return step(executor), step(executor), executor.grad_arrays, executor.aux_arrays

    same(two_steps, rtol=1e-3, atol=1e-4)


def test_bound_arrays_are_read_on_each_pass(same):
    def passes():
        a, b, grad = mx.nd.ones(3), mx.nd.arange(3), mx.nd.zeros(3)
        product = mx.sym.var("a") * mx.sym.var("b")
        executor = product.bind(mx.cpu(), [a, b], {"b": grad})
        first = executor.forward()[0].copy()
        a[:] = 5
        return first, step(executor), grad, raised(product.bind, mx.cpu(), [a, mx.nd.ones(4)]).kind

    same(passes)


def test_groups_decide_the_contexts(same):
    def place():
        with mx.AttrScope(ctx_group="far"):
            x = mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=2, name="fc")
        with mx.AttrScope(ctx_group="near"):
            net = mx.sym.FullyConnected(x, num_hidden=2, name="last")
        groups = {"far": mx.cpu(2), "near": mx.cpu(3)}
        executor = fill(net.simple_bind(mx.cpu(1), group2ctx=groups, data=(1, 2)))
        arrays = executor.arg_arrays + executor.grad_arrays + executor.outputs
        return [str(array.context) for array in arrays], step(executor), executor.grad_arrays

    same(place)


def test_a_shared_executor_lends_its_arrays(same):
    def share():
        pool = {}
        names = ["fc_weight", "fc_bias", "norm_gamma", "norm_beta"]
        options = {"shared_arg_names": names, "shared_buffer": pool}
        large = network().simple_bind(mx.cpu(), data=(4, 3), **options)
        small = network().simple_bind(mx.cpu(), data=(2, 3), shared_exec=large, **options)
        for array in small.arg_arrays + small.grad_arrays + small.aux_arrays:
            array[:] = 7
        return large.arg_arrays, large.grad_arrays, large.aux_arrays, sorted(pool)

    same(share)


def test_reshape_keeps_the_memory(same):
    def reshape():
        old = fill(network().simple_bind(mx.cpu(), data=(4, 3)))
        new = old.reshape(data=(2, 3))
        new.arg_dict["data"][:] = 3
        grown = old.reshape(data=(6, 3), allow_up_sizing=True)
        refusals = [raised(old.reshape, data=shape).kind for shape in [(6, 3), (4, 2)]]
        narrow = old.reshape(data=(4, 2), partial_shaping=True)
        shapes = [grown.outputs[0].shape, narrow.arg_dict["fc_weight"].shape]
        return old.arg_dict["data"], new.forward()[0], shapes, refusals

    same(reshape)


@pytest.mark.parametrize("monitor_all", [False, True])
def test_a_monitor_sees_each_node(same, monitor_all):
    def watch():
        seen = []

        def note(name, handle):
            seen.append((name.decode(), mx.nd.NDArray(mx.base.NDArrayHandle(handle)).copy()))

        x = mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=4, name="fc")
        net = mx.sym.Activation(x, act_type="tanh", name="act")
        executor = fill(net.simple_bind(mx.cpu(), data=(2, 3)))
        executor.set_monitor_callback(note, monitor_all)
        executor.forward()[0].wait_to_read()
        return seen

    same(watch)


@pytest.mark.parametrize("keys", [[3, 1], ["weight", "bias"]])
@pytest.mark.parametrize("kind", ["local", "device"])
def test_the_store_sums_and_updates(same, kind, keys):
    def use():
        def pulled():
            outs = [mx.nd.zeros(2), mx.nd.zeros(2, mx.cpu(1))]
            store.pull(keys, outs)
            return outs

        def update(key, pushed, stored):
            updated.append(key)
            stored += 2 * pushed

        store, updated = mx.kv.create(kind), []
        copies = [[mx.nd.full(2, i + 1, mx.cpu(i)) for i in range(3)], [mx.nd.arange(2)]]
        store.init(keys, [mx.nd.ones(2), mx.nd.zeros(2)])
        results = [pulled()]
        store.push(keys, copies)
        results.append(pulled())
        store._set_updater(update)
        outs = [mx.nd.zeros(2), mx.nd.zeros(2)]
        store.pushpull(keys, copies, outs)
        return results, outs, sorted(updated), store.type, store.rank, store.num_workers

    same(use)


def test_an_updater_for_integers_gets_string_keys_as_numbers(same):
    def push():
        kind = ctypes.CFUNCTYPE(None, ctypes.c_int, *[ctypes.c_void_p] * 3)
        store, keys = mx.kv.create("local"), []
        updater = kind(lambda key, *_: keys.append(key))
        mx.base.check_call(mx.base._LIB.MXKVStoreSetUpdater(store.handle, updater, None))
        store.init(["z", "a"], [mx.nd.ones(1)] * 2)
        store.push("a", mx.nd.ones(1))
        store.push("z", mx.nd.ones(1))
        return keys

    assert same(push) == [1, 0]


def test_the_store_refuses_misuse(same):
    def misuse():
        store, x = mx.kv.create("local"), mx.nd.ones(2)
        store.init(1, x)
        calls = [(store.init, 1), (store.pull, 2), (store.init, "name"), (store.push, "name")]
        return [raised(call, key, x).kind for call, key in calls]

    same(misuse)


def test_a_gradient_may_have_another_dtype_and_need_no_forward_pass(emmex):
    def differentiate():
        gradient = mx.nd.ones(2)
        x = mx.nd.array([1, 2], dtype="float16")
        mx.sym.var("x").square().bind(mx.cpu(), [x], [gradient], "add").backward()
        return gradient

    assert emmex(differentiate).tolist() == [3, 5]
