"""The frontend's AMP module."""

import json

import mxnet as mx
import numpy as np
import pytest
from libraries import raised
from mxnet.contrib import amp


def network():
    x = mx.sym.Convolution(mx.sym.var("data"), kernel=(3, 3), num_filter=8, name="first")
    x = mx.sym.Activation(mx.sym.BatchNorm(x, name="norm"), act_type="softrelu", name="soft")
    y = mx.sym.Convolution(x, kernel=(1, 1), num_filter=8, name="second")
    y = mx.sym.Pooling(mx.sym.elemwise_add(x, y, name="sum"), kernel=(2, 2), name="pool")
    return mx.sym.softmax(mx.sym.FullyConnected(y, num_hidden=5, name="dense"), name="scores")


def output_dtypes(symbol):
    internals = symbol.get_internals()
    dtypes = internals.infer_type(data="float32")[1]
    names = (np.dtype(dtype).names or [np.dtype(dtype).name] for dtype in dtypes)
    return {output: name[0] for output, name in zip(internals.list_outputs(), names)}


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_each_operator_computes_in_the_dtype_of_its_list(same, dtype):
    def run():
        dtypes = output_dtypes(amp.convert_symbol(network(), dtype, data_names=["data"]))
        names = ("first", "soft", "second", "sum", "dense", "scores")
        return [dtypes[f"{name}_output"] for name in names]

    assert same(run) == [dtype, "float32", dtype, "float32", dtype, "float32"]


@pytest.mark.parametrize("casts", [False, True])
def test_parameters_are_cast_only_on_request(same, casts):
    def run():
        symbol = amp.convert_symbol(network(), data_names=["data"], cast_optional_params=casts)
        return [symbol.attr_dict()[name]["__dtype__"] for name in ("first_weight", "norm_gamma")]

    assert same(run) == ["2" if casts else "0", "0"]


def test_an_excluded_layer_stays_in_float32(emmex):
    def run():
        settings = {"data_names": ["data"], "excluded_sym_names": ["norm", "dense"]}
        dtypes = output_dtypes(amp.convert_symbol(network(), "bfloat16", **settings))
        return [dtypes[f"{name}_output"] for name in ("first", "norm", "dense")]

    assert emmex(run) == ["bfloat16", "float32", "float32"]


def test_an_operator_in_no_list_gets_inputs_that_it_takes(emmex):
    def run():
        x = mx.sym.var("data")
        joined = mx.sym.concat(x, mx.sym.FullyConnected(x, num_hidden=2), name="joined")
        return output_dtypes(amp.convert_symbol(joined, "bfloat16", data_names=["data"]))[
            "joined_output"
        ]

    assert emmex(run) == "float32"


@pytest.mark.parametrize(("dtype", "tolerance"), [("float16", 3e-3), ("bfloat16", 2e-2)])
def test_a_converted_model_gives_nearly_the_same_scores(emmex, dtype, tolerance):
    def run():
        module = mx.mod.Module(network(), label_names=[])
        module.bind([("data", (4, 3, 6, 6))], for_training=False)
        mx.random.seed(0)
        module.init_params(mx.init.Xavier())
        arguments, states = module.get_params()
        data = {"data": mx.nd.random.normal(shape=(4, 3, 6, 6))}
        wanted = network().bind(mx.cpu(), arguments | data, aux_states=states).forward()[0]
        symbol, arguments, states = amp.convert_model(
            network(), arguments, states, dtype, cast_optional_params=True
        )
        symbol = mx.sym.load_json(symbol.tojson(remove_amp_cast=False))
        return wanted, symbol.bind(mx.cpu(), arguments | data, aux_states=states).forward()[0]

    wanted, got = emmex(run)
    assert 0 < np.abs(got - wanted).max() < tolerance


def test_training_scales_the_loss_and_skips_an_overflow(emmex):
    printed = emmex.script("""
        import json
        import mxnet as mx
        from mxnet.contrib import amp

        amp.init("bfloat16")
        mx.random.seed(0)
        net = mx.gluon.nn.Dense(1, in_units=4)
        net.initialize()
        net.hybridize()
        trainer = mx.gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.2})
        amp.init_trainer(trainer)
        x = mx.nd.random.normal(shape=(32, 4))
        y = x.sum(axis=1, keepdims=True)

        def step(data):
            with mx.autograd.record():
                loss = mx.nd.square(net(data).astype("float32") - y).mean()
                with amp.scale_loss(loss, trainer) as scaled:
                    mx.autograd.backward(scaled)
            trainer.step(1)
            return float(loss.asscalar())

        losses = [step(x) for _ in range(30)]
        before = net.weight.data().asnumpy().tolist()
        step(x * float("inf"))
        is_kept = before == net.weight.data().asnumpy().tolist()
        step(x)
        print(json.dumps([losses[0], losses[-1], is_kept, trainer._amp_loss_scaler.loss_scale]))
    """)
    first, last, is_kept, scale = json.loads(printed)
    assert last < first / 1000
    assert is_kept
    assert scale == 2**15


def test_only_16_bits_are_a_target(emmex):
    def run():
        handle, dtype = mx.base.SymbolHandle(), mx.base.ctypes.c_int(1)
        pointers = [mx.base.ctypes.byref(each) for each in (handle, dtype)]
        symbol = network()
        words = [symbol.handle, pointers[0], 0, None, 0, None, pointers[1], *[0] * 7, *[None] * 9]
        return raised(mx.base.check_call, mx.base._LIB.MXReducePrecisionSymbol(*words)).message

    assert "must be float16 or bfloat16, not float64" in emmex(run)
