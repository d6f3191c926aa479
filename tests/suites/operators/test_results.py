"""Each operator gives stock's outputs, gradients, changes in place and names."""

import numpy as np
import pytest
from comparing import assert_close
from tables import RESIZED_RUNS, RUNS, RUNS_2


def assert_same_distribution(ours, wanted):
    """The distribution functions agree within 6 standard errors, at stock's deciles."""
    assert (ours.shape, ours.dtype) == (wanted.shape, wanted.dtype)
    for point in np.quantile(wanted.astype(float), np.linspace(0.1, 0.9, 9)):
        shares = [np.mean(sample <= point) for sample in (ours, wanted)]
        assert abs(shares[0] - shares[1]) <= 6 * np.sqrt(0.5 / wanted.size), point


def results_in(library, run):
    results = library["runs"][run]
    assert not isinstance(results, str), results
    return results


@pytest.mark.parametrize("run", RESIZED_RUNS)
def test_results(run, stock, emmex):
    compare(RESIZED_RUNS[run], run, stock, emmex)


@pytest.mark.parametrize("run", [run for run, case in RUNS.items() if not case.oracle])
def test_shapes_without_a_batch(run, stock, emmex):
    """Whatever we infer is right, and we infer whatever stock gets right."""
    ours, stocks = results_in(emmex, run), results_in(stock, run)
    for index, (output, inferred) in enumerate(zip(ours["outputs"], ours.get("partial", ()))):
        if inferred:
            assert [size or real for size, real in zip(inferred, output.shape)] == [*output.shape]
        theirs = stocks["partial"][index] if stocks.get("partial") else []
        for axis, size in enumerate(theirs if len(theirs) == output.ndim else ()):
            assert size != output.shape[axis] or inferred[axis : axis + 1] == [size], inferred


@pytest.mark.parametrize("run", RUNS_2)
def test_results_of_2(run, stock_2, emmex_2):
    compare(RUNS_2[run], run, stock_2, emmex_2)


def compare(case, run, stock, emmex):
    ours = results_in(emmex, run)
    for by_gradient, by_differences in ours.get("slopes", ()):
        assert by_gradient == pytest.approx(by_differences, rel=1e-5, abs=1e-6)
    if case.oracle:
        values, params = case.draw(run)
        wanted = np.asarray(case.oracle(*values, **params))
        assert_close(ours["outputs"][0], wanted.astype(ours["outputs"][0].dtype), "the output")
        return
    stocks = results_in(stock, run)
    if case.summary:
        ours, stocks = ({**r, "outputs": case.summary(*r["outputs"])} for r in (ours, stocks))
    for kind in ("outputs", "gradients", "inputs"):
        assert len(ours.get(kind, ())) == len(stocks.get(kind, ())), kind
        pairs = zip(ours.get(kind, ()), stocks.get(kind, ()))
        for index, (mine, wanted) in enumerate(pairs):
            if case.is_random and kind == "outputs":
                assert_same_distribution(mine, wanted)
            else:
                assert_close(mine, wanted, f"{kind}[{index}] with {case.draw(run)[1]}")
    if "symbol" in stocks:
        assert ours["symbol"] == stocks["symbol"]
