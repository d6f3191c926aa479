"""The wheel's gen_*.py files, whose functions return (0,), hide no operator that Emmex lacks."""

import mxnet as mx
import pytest
from libraries import raised


@pytest.mark.parametrize("package", ["ndarray", "symbol"])
def test_an_operator_that_emmex_lacks_raises(emmex, package):
    # Stock lists its gradient kernels as operators, and Emmex has no such kernels.
    outcome = emmex(lambda: raised(getattr(mx, package)._internal._backward_FullyConnected))
    name = f"mxnet.{package}._internal._backward_FullyConnected"
    assert outcome == ("MXNetError", f"the operator {name} is not implemented in Emmex")


def test_a_stub_that_the_frontend_has_kept_reaches_the_operator(emmex):
    assert emmex(lambda: mx.nd.gen_op.relu(mx.nd.array([-1, 2]))).tolist() == [0, 2]
