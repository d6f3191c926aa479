"""The stock wheel's frontend on both libraries. A test's own process has stock's."""

from contextlib import closing

import pytest
from libraries import Both, Library, assert_same


@pytest.fixture(scope="session")
def stock(tmp_path_factory):
    with closing(Library("stock", tmp_path_factory.mktemp)) as library:
        yield library


@pytest.fixture(scope="session")
def emmex(tmp_path_factory):
    """`emmex(function, *args)` and `emmex.script(text)` give the result on Emmex alone."""
    with closing(Library("emmex", tmp_path_factory.mktemp)) as library:
        yield library


@pytest.fixture(scope="session")
def both(stock, emmex):
    """`both(function, *args)` and `both.script(text)` give the results as (stock, emmex)."""
    return Both(stock, emmex)


@pytest.fixture(scope="session")
def same(both):
    """`same(function, *args)` requires the same result of both, and gives Emmex's."""

    def compare(function, *args, rtol=1e-5, atol=1e-6, **kwargs):
        __tracebackhide__ = True
        results = both(function, *args, **kwargs)
        assert results.stock is not None, "the function returns nothing to compare"
        assert_same(results.emmex, results.stock, rtol, atol)
        return results.emmex

    return compare
