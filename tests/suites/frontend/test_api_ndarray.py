"""Arrays through the C API: views, copies, files, DLPack and shared memory."""

import ctypes
import gc
import os
import pickle
import weakref
from pathlib import Path

import mxnet as mx
import numpy as np
import pytest
from libraries import raised

DTYPES = ["float32", "float64", "float16", "uint8", "int32", "int8", "int64"]


def counting(*shape, dtype="float32"):
    return mx.nd.array(np.arange(np.prod(shape)).reshape(shape), dtype=dtype)


@pytest.mark.parametrize("dtype", DTYPES)
def test_values_survive_every_way_out_and_back(same, dtype):
    def round_trips():
        x = counting(2, 3, dtype=dtype)
        mx.nd.save("list", [x, x[1]])
        mx.nd.save(f"file://{Path.cwd()}/dict.npz", {"a": x})
        return {
            "copy": x.copyto(mx.cpu(1)),
            "list": mx.nd.load("list"),
            "dict": mx.nd.load_frombuffer(Path("dict.npz").read_bytes()),
            "file": Path("list").read_bytes(),
            "pickle": pickle.loads(pickle.dumps(x)),
            "raw": bytes(x.__getstate__()["handle"]),
        }

    same(round_trips)


def test_views_share_storage(same):
    def write_through_views():
        x = counting(4, 3)
        x[1][:] = -1
        x[2:4].reshape((-1,))[5] = -2
        x.reshape((2, 0, -1), reverse=False)[0][0][:] = -3
        x.detach()[3][0] = -4
        return x, x[0][1].shape, x.reshape((-3,)).shape, x.reshape((-1, 0), reverse=True).shape

    same(write_through_views)


def test_out_takes_the_result(same):
    def into():
        x, out = counting(2, 2), mx.nd.zeros((3, 2, 2))
        returned = mx.nd.elemwise_add(x, x, out=out[1])
        return out, returned

    same(into)


def test_out_may_be_an_input(emmex):
    def in_place():
        x = counting(2, 2)
        return mx.nd.dot(x, x, out=x)

    assert emmex(in_place).tolist() == [[2, 3], [6, 11]]


def test_numpy_shapes_allow_scalars_and_empty_arrays(same):
    def shapes():
        with mx.np_shape():
            arrays = [mx.nd.array(np.ones(shape)) for shape in [(), (0,), (2, 0, 3)]]
            mx.nd.save("arrays", arrays)
            inside = mx.is_np_shape(), mx.nd.load("arrays"), Path("arrays").read_bytes()
        return inside, mx.is_np_shape()

    same(shapes)


def test_packed_functions(same):
    def calls():
        mx.npx.set_np()
        a = mx.np.array(np.arange(24).reshape(2, 3, 4), "float32")
        return [
            mx.np.zeros((2, 3)),
            mx.np.zeros(4, "int32", ctx=mx.cpu(1)),
            mx.np.zeros(()),
            mx.np.tensordot(a, a, ([1, 2], [1, 2])),
            mx.np.tensordot(a, a.reshape(4, 6), 1),
        ]

    same(calls)


def test_dlpack_shares_memory_both_ways(same):
    def share():
        x = counting(2, 3)
        y = mx.nd.from_dlpack(x.to_dlpack_for_write())
        y += 1
        y.wait_to_read()
        source = np.zeros(3, "int32")
        view = mx.nd.from_numpy(source)
        view += 7
        view.wait_to_read()
        x.to_dlpack_for_read()  # Nobody takes it.
        return x, source.copy()

    same(share)


def test_a_change_from_outside_leaves_the_gradient_alone(emmex):
    def gradients():
        data = np.full(3, 5, "float32")
        address = data.ctypes.data
        x, w, bound = mx.nd.from_numpy(data), mx.nd.ones(3), mx.nd.zeros(3)
        w.attach_grad()
        with mx.autograd.record():
            y = w * x
        net = mx.sym.var("w") * mx.sym.var("x")
        executor = net.bind(mx.cpu(), {"w": w, "x": x}, {"w": bound})
        executor.forward(is_train=True)
        mx.nd.waitall()
        ctypes.memset(address, 0, data.nbytes)
        y.backward()
        executor.backward(mx.nd.ones(3))
        return [array.asnumpy().tolist() for array in (w.grad, bound, x)]

    assert emmex(gradients) == [[5] * 3, [5] * 3, [0] * 3]


def test_a_change_from_outside_reaches_weights_that_were_packed(emmex):
    def predict_twice():
        weight = np.ones((8, 8, 3, 3), "float32")
        address = weight.ctypes.data
        net = mx.sym.Convolution(
            mx.sym.var("x"), kernel=(3, 3), num_filter=8, no_bias=True, name="c"
        )
        arrays = {"x": mx.nd.ones((1, 8, 3, 3)), "c_weight": mx.nd.from_numpy(weight)}
        executor = net.bind(mx.cpu(), arrays)
        first = executor.forward()[0].asnumpy()
        ctypes.memset(address, 0, weight.nbytes)
        return first.max(), executor.forward()[0].asnumpy().max()

    assert emmex(predict_twice) == (72, 0)


def test_a_dlpack_owner_is_released(emmex):
    def lifetime():
        source = np.zeros(1 << 20, "float32")
        owner = weakref.ref(source)
        view = mx.nd.from_numpy(source)
        del source
        total = (view + 1).sum()
        was_alive = owner() is not None
        del view
        total.wait_to_read()
        mx.nd.waitall()
        gc.collect()
        return was_alive, owner() is None

    assert emmex(lifetime) == (True, True)


def test_shared_memory_is_seen_by_a_child(same):
    def across_fork():
        x = counting(3).as_in_context(mx.Context("cpu_shared", 0))
        pid, descriptor, shape, dtype = x._to_shared_mem()
        if (child := os.fork()) == 0:
            handle = mx.nd.ndarray._new_from_shared_mem(pid, os.dup(descriptor), shape, dtype)
            mx.nd.NDArray(handle)[:] += 10
            mx.nd.waitall()
            os._exit(0)
        return os.waitpid(child, 0)[1], x, str(x.context)

    assert same(across_fork)[1].tolist() == [10, 11, 12]


def test_each_context_has_its_own_seed(emmex):
    def equal_draws():
        def draws():
            return [mx.nd.random.uniform(shape=8, ctx=mx.cpu(i)).asnumpy() for i in (0, 1)]

        mx.random.seed(5)
        first = draws()
        mx.random.seed(5)
        again = draws()
        mx.random.seed(9, mx.cpu(0))
        mx.random.seed(9, mx.cpu(1))
        alike = draws()
        return [np.array_equal(*pair) for pair in [(first, again), first, alike]]

    assert emmex(equal_draws) == [True, False, True]


def test_errors_have_stocks_classes(same):
    def kinds():
        x = counting(2, 3)
        calls = [
            lambda: mx.nd.dot(x, x),
            lambda: mx.nd.sum(x, no_such_parameter=1),
            lambda: x.reshape((7, -1)),
            lambda: mx.nd.load("missing"),
            lambda: mx.nd.load_frombuffer(b"not arrays at all, only text"),
            lambda: x.copyto(mx.nd.zeros((4,))).wait_to_read(),
            lambda: mx.nd.zeros((1,), mx.gpu(99)).wait_to_read(),
        ]
        return [raised(call).kind for call in calls]

    same(kinds)


@pytest.mark.parametrize("scheme", ["s3", "hdfs"])
def test_remote_paths_are_refused(emmex, scheme):
    def attempts():
        path = f"{scheme}://bucket/model"
        calls = [(mx.nd.load,), (mx.sym.load,), (mx.nd.save, []), (mx.sym.var("x").save,)]
        return [raised(call, path, *rest).message for call, *rest in calls], os.listdir()

    messages, files = emmex(attempts)
    assert all(f"local files only, not {scheme}://" in message for message in messages)
    assert files == []


def test_the_features_are_stocks(same):
    same(lambda: list(mx.runtime.Features()))


def test_the_library_of_2_0_in_the_process_changes_nothing(same):
    def clipped_mean_of_adam():
        if (second := Path(mx.base._LIB._name).parents[1] / "mxnet-2.0/libmxnet.so").exists():
            earlier = ctypes.c_int()
            assert ctypes.CDLL(str(second)).MXSetIsNumpyShape(2, ctypes.byref(earlier)) == 0
        weight, gradient, mean, variance = (mx.nd.full(3, value) for value in (10, 1, 0, 0))
        options = {"lr": 0.1, "wd": 0.5, "clip_gradient": 1}
        mx.nd.adam_update(weight, gradient, mean, variance, out=weight, **options)
        return mean, mx.is_np_shape()

    same(clipped_mean_of_adam)
