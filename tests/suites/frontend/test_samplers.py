"""The samplers that run on the host follow their distributions, tails included."""

import mxnet as mx
import numpy as np
import pytest
from mxnet import nd
from scipy import stats

COUNT = 400_000
LEAST_P_VALUE = 1e-4


def fit(counts, chances):
    return stats.chisquare(counts, chances / chances.sum() * counts.sum()).pvalue


def fit_of_quantiles(name, parameter):
    """The bins are narrow in both tails."""
    mx.random.seed(0)
    drawn = getattr(nd.random, name)(parameter, shape=COUNT, dtype="float64").asnumpy()
    law = getattr(stats, name)(parameter)
    tail = np.array([5e-5, 2e-4, 1e-3, 1e-2])
    edges = np.unique(law.ppf(np.r_[tail, np.linspace(0.05, 0.95, 19), 1 - tail]))
    counts = np.bincount(np.searchsorted(edges, drawn), minlength=len(edges) + 1)
    return fit(counts, np.diff(np.r_[0, law.cdf(edges), 1]))


# A gamma distribution of a large shape shows the normal numbers that it is made from.
@pytest.mark.parametrize(
    ("name", "parameter"),
    [("gamma", 0.3), ("gamma", 2.5), ("gamma", 1e6), ("poisson", 0.5), ("poisson", 9.9)],
)
def test_quantiles(emmex, name, parameter):
    assert emmex(fit_of_quantiles, name, parameter) > LEAST_P_VALUE


def test_neighbouring_integers_are_independent(emmex):
    def fit_of_pairs():
        mx.random.seed(0)
        first, second = (nd.random.randint(-3, 28, COUNT).asnumpy() + 3).reshape(-1, 2).T
        return fit(np.bincount(31 * first + second), np.ones(31 * 31))

    assert emmex(fit_of_pairs) > LEAST_P_VALUE


@pytest.mark.parametrize("draws", [1, 1000])
def test_categories_without_weight_never_come(emmex, draws):
    def counts_and_fit(draws):
        mx.random.seed(0)
        places, weights = [0, 127, 128, 200, 298], np.zeros(300)
        weights[places] = [0.1, 0.2, 0.3, 0.15, 0.25]
        rows = nd.array(np.tile(weights, (10_000 // draws, 1)))
        counts = np.bincount(nd.random.multinomial(rows, draws).asnumpy().ravel())
        return int(counts[places].sum()), fit(counts[places], weights[places])

    total, p_value = emmex(counts_and_fit, draws)
    assert total == 10_000
    assert p_value > LEAST_P_VALUE


@pytest.mark.parametrize("limit", [20, 50, 2000])
def test_choices_without_replacement(emmex, limit):
    def check(limit):
        mx.random.seed(0)
        rows = np.array([mx.np.random.choice(limit, 20, False).asnumpy() for _ in range(500)])
        assert all(len(set(row)) == 20 for row in rows)
        return min(fit(np.bincount(rows[:, i] * 10 // limit), np.ones(10)) for i in (0, 19))

    assert emmex(check, limit) > LEAST_P_VALUE
