"""FOLDER: stock MXNet saves a graph of many operators there, with its inputs and outputs."""

import sys
from pathlib import Path

import mxnet as mx
import numpy as np

S = mx.sym
# The name is no identifier, and would hide the namespace of the operators if cut short.
image = S.var("torch:0")
x = S.slice(image, begin=(None, 0, 0, None), end=(None, 3, 1, 4)).reshape((0, 3, 4))
row = S.mean(x, axis=1, keepdims=True)
whole = S.cast(x * 4, "int32")
indices = S.abs(x * 3).reshape((0, -1))
UNARY = """
negative abs sign square reciprocal exp expm1 sin cos tan arctan sinh cosh arcsinh tanh erf floor
ceil trunc fix relu sigmoid softsign logical_not zeros_like ones_like identity BlockGrad flatten
transpose softmax log_softmax sum mean max min SoftmaxOutput LinearRegressionOutput
LogisticRegressionOutput Dropout BatchNorm LayerNorm InstanceNorm
"""
OF_SMALL_POSITIVES = "sqrt rsqrt log log1p log2 log10 arcsin arccos arctanh erfinv gammaln"
BINARY = """
add sub mul div mod maximum minimum equal not_equal greater greater_equal lesser lesser_equal
logical_and logical_or
"""
POOLINGS = [
    {"pad": (1, 1), "count_include_pad": False},
    {"pooling_convention": "full"},
    {"global_pool": True},
]

outputs = [
    *(getattr(S, name)(x) for name in UNARY.split()),
    *(getattr(S, name)(S.sigmoid(x)) for name in OF_SMALL_POSITIVES.split()),
    *(getattr(S, f"broadcast_{name}")(x, row) for name in BINARY.split()),
    *(S.Activation(x, kind) for kind in ("relu", "sigmoid", "softrelu", "softsign", "tanh")),
    *(S.LeakyReLU(x, act_type=kind) for kind in ("leaky", "elu", "selu", "gelu", "prelu")),
    *(x.reshape(codes) for codes in ((-1, 2), (0, -3), (-2, 1), (0, 0, -4, -1, 2), (-3, -2))),
    *(S.reshape(x, codes, reverse=True) for codes in ((-1, 0), (-2, -3))),
    *(S.Pooling(image, kernel=(3, 3), stride=(2, 2), pool_type=kind, **more)
      for kind in ("max", "avg", "sum") for more in POOLINGS),
    *(S.pad(image, mode, (0, 0, 0, 0, 1, 2, 0, 1), 0.5)
      for mode in ("constant", "edge", "reflect")),
    S.pick(x, S.argmax(x, 1), axis=1, keepdims=True),
    x + 1, 2 - x, x * x, 3 / x, x / 4, x**2, 2**x, x % 0.7, x > 0, S.maximum(x, 0.5),
    S.add_n(x, x, x), whole / 3, whole * whole, S.sum(whole, axis=(0, 2)), S.clip(x, -0.5, 1),
    S.hard_sigmoid(x), S.prod(x, axis=1), S.prod(x, axis=(0, 2), keepdims=True),
    S.cumsum(x, axis=1), S.topk(x, k=2), S.topk(x, axis=1, ret_typ="value", is_ascend=True),
    S.argmax(x, axis=1), S.argmin(x, axis=-1, keepdims=True), S.where(x > 0, x, x * x),
    S.batch_dot(x, x, transpose_b=True), S.dot(x, x, transpose_a=True), S.dot(x, x.transpose()),
    S.expand_dims(x, -1), S.squeeze(row, axis=1), S.swapaxes(x, 0, 2), S.transpose(x, (1, 0, 2)),
    S.broadcast_to(row, (0, 5, 0)), S.broadcast_like(row, x),
    S.broadcast_like(row, x, lhs_axes=(1,), rhs_axes=(-1,)), S.concat(x, row),
    S.stack(x, x, axis=-1), S.tile(x, (2, 1)), S.repeat(x, 2, axis=1), S.reverse(x, 2),
    S.slice(x, begin=(None, 2, -1), end=(None, 0, None), step=(None, -1, -2)),
    S.slice_axis(x, -1, 1, -1), *S.split(x, 2, axis=2), *S.split(x, 3, squeeze_axis=True),
    S.arange(1, 4, 0.5), S.ones((2, 2)), S.take(x, indices, axis=2),
    S.take(x, indices, axis=1, mode="wrap"), S.Embedding(indices, input_dim=5, output_dim=2),
    S.FullyConnected(x, num_hidden=2, name='dense "é"\n'),
    S.FullyConnected(x, num_hidden=2, flatten=False, no_bias=True),
    S.Convolution(image, kernel=(3, 2), num_filter=6, num_group=2,
                  stride=(2, 1), dilate=(1, 2), pad=(1, 0)),
    S.Convolution(x, kernel=(2,), num_filter=2, no_bias=True),
    S.Deconvolution(image, kernel=(3, 3), num_filter=2, stride=(2, 2), pad=(1, 1), adj=(1, 0)),
    S.BatchNorm(x, axis=-1, fix_gamma=False), S.LayerNorm(x, axis=1),
    S.GroupNorm(image, num_groups=2),
    S.LRN(image, nsize=3, alpha=0.1), S.UpSampling(image, scale=2, sample_type="nearest"),
    S.contrib.AdaptiveAvgPooling2D(image, output_size=4), S.SoftmaxActivation(x.flatten()),
    S.SoftmaxActivation(x, mode="channel"), S.SoftmaxOutput(x, multi_output=True),
    S.softmax(x, axis=1, temperature=2), S.SoftmaxActivation(x.reshape(-1)),
    S.norm(x), S.norm(x, ord=1, axis=1, keepdims=True), S.broadcast_hypot(x, row),
    S.contrib.BilinearResize2D(image, height=4, width=9), S.contrib.arange_like(x, axis=2),
    S.contrib.arange_like(x, start=1, step=0.5), S.reshape_like(x, x.transpose()),
    S.reshape_like(x, x.swapaxes(1, 2), lhs_begin=1, rhs_begin=1),
]  # fmt: skip

graph = S.Group(outputs)
draws = np.random.RandomState(0)
executor = graph.simple_bind(mx.cpu(), grad_req="null", **{"torch:0": (2, 4, 6, 6)})
for array in executor.arg_arrays:
    array[:] = draws.uniform(-1.5, 1.5, array.shape)
for array in executor.aux_arrays:
    array[:] = draws.uniform(0.5, 1.5, array.shape)
weights = {
    name: array for name, array in executor.arg_dict.items() if not name.endswith(("_label", ":0"))
}
folder = Path(sys.argv[1])
mx.model.save_checkpoint(str(folder / "graph"), 0, graph, weights, executor.aux_dict)
results = dict(zip(graph.list_outputs(), (y.asnumpy() for y in executor.forward())))
np.savez(folder / "graph.npz", image=executor.arg_dict["torch:0"].asnumpy(), **results)
