"""The comparison of the libraries can fail, and for the right reasons."""

import signal
from pathlib import Path

import mxnet as mx
import numpy as np
import pytest
from libraries import assert_same


def test_each_side_has_its_own_library(both):
    folders = both(lambda: Path(mx.base._LIB._name).parent.name)
    assert folders == ("mxnet", "mxnet-1.9")


def test_arguments_and_captured_values_arrive_and_arrays_return(stock):
    factor = 3
    result = stock(lambda values, offset=1: {"y": [mx.nd.array(values) * factor + offset]}, [1, 2])
    assert_same(result, {"y": [np.array([4, 7], np.float32)]})


@pytest.mark.parametrize(
    ("function", "message"),
    [(lambda: 1 / 0, "ZeroDivisionError"), (lambda: signal.raise_signal(6), "exit status -6")],
)
def test_an_error_or_a_crash_fails_that_call_alone(stock, function, message):
    with pytest.raises(pytest.fail.Exception, match=message):
        stock(function)
    assert stock(lambda: 1) == 1


@pytest.mark.parametrize(
    ("ours", "stocks"),
    [
        (np.ones(2, np.float32), np.ones(2, np.float64)),
        (np.ones(1), np.ones(2)),
        (np.array([1.001]), np.array([1.0])),
        (np.array([10**9 + 1]), np.array([10**9])),
        ([1], [1, 2]),
        ([1], (1,)),
        ({"a": 1, "b": 2}, {"b": 2, "a": 1}),
        ({"a": ["x"]}, {"a": ["y"]}),
    ],
)
def test_a_difference_is_found(ours, stocks):
    with pytest.raises(AssertionError):
        assert_same(ours, stocks)
