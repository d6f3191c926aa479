"""What stock MXNet computes."""

import mxnet as mx

from tools.bench.agreement import require_agreement


def stock_outputs(checkpoint, batch):
    """Takes what mx.model.load_checkpoint gives, and gives the outputs by name."""
    symbol, weights, states = checkpoint
    needed = {name for name in symbol.list_inputs() if not name.endswith("label")} - {"data"}
    assert needed <= {*weights, *states}
    executor = symbol.simple_bind(mx.cpu(), grad_req="null", data=batch.shape)
    executor.copy_params_from(weights, states, allow_extra_params=True)
    outputs = executor.forward(is_train=False, data=batch)
    return {name: output.asnumpy() for name, output in zip(symbol.list_outputs(), outputs)}


def assert_same_outputs(ours, stocks):
    """The same names, shapes and types, and values within 1e-4 of each output's largest."""
    assert list(ours) == list(stocks)
    for name, wanted in stocks.items():
        assert ours[name].dtype == wanted.dtype, name
        require_agreement(name, ours[name], wanted)
