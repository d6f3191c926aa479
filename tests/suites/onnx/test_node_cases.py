"""The node tests of the onnx package. Each must pass or be refused."""

import collections
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from onnx.backend.test.case.node import collect_testcases
from running import DTYPES, RefusalError, emmex, predict, session_of


@pytest.fixture(scope="module")
def cases():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return collect_testcases()


def as_array(value):
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def is_plain(value):
    return isinstance(value, np.ndarray | np.generic) and value.dtype in map(
        np.dtype, DTYPES.values()
    )


def data_of(case):
    ((inputs, outputs),) = case.data_sets
    named = {port.name: as_array(x) for port, x in zip(case.model.graph.input, inputs)}
    return named, [as_array(y) for y in outputs]


def mismatch(case, got, wanted, least_atol=0):
    """What is wrong with the outputs by the case's own tolerances, or None."""
    if [(y.shape, y.dtype) for y in got] != [(y.shape, y.dtype) for y in wanted]:
        return f"types {[(y.shape, y.dtype) for y in got]}"
    for ours, theirs in zip(got, wanted):
        if theirs.dtype.kind in "biu":
            agrees = np.array_equal(ours, theirs)
        else:
            # ONNX's runner allows bfloat16 two units in the last place.
            rtol = max(case.rtol, 2**-6) if theirs.dtype.name == "bfloat16" else case.rtol
            atol = max(case.atol, least_atol)
            agrees = np.allclose(ours.astype("f8"), theirs.astype("f8"), rtol, atol, equal_nan=True)
        if not agrees:
            return f"{ours.ravel()[:8]} in place of {theirs.ravel()[:8]}"
    return None


def tally(cases, check, folder):
    """Gives the cases' messages by their verdicts."""

    def verdict(case):
        (folder / case.name).mkdir()
        path = folder / case.name / "model.onnx"
        onnx.save(case.model, path)
        try:
            fault = check(case, path)
        except RefusalError as refusal:
            return "refused", str(refusal).replace(str(path.parent), "")
        return ("wrong", fault) if fault else ("passed", "")

    verdicts = collections.defaultdict(dict)
    with ThreadPoolExecutor(2) as pool:
        for case, (kind, message) in zip(cases, pool.map(verdict, cases)):
            verdicts[kind][case.name] = message
    for kind in ("refused", "wrong"):
        print(*(f"{kind} {name}: {text}" for name, text in verdicts[kind].items()), sep="\n")
    print({kind: len(names) for kind, names in verdicts.items()})
    return verdicts


def check_import(case, path):
    inputs, wanted = data_of(case)
    if not all(map(is_plain, [*inputs.values(), *wanted])):
        # No file of arrays holds such values, so the model must be refused before it runs.
        emmex("inspect", path)
        return "it was accepted"
    return mismatch(case, predict(path, inputs, path.parent), wanted)


def test_each_case_passes_or_is_refused(cases, tmp_path):
    verdicts = tally(cases, check_import, tmp_path)
    assert verdicts["wrong"] == {}
    assert len(verdicts["passed"]) >= 1600


def is_convertible(case):
    """One operator on float32, where its other inputs can become initializers."""
    inputs, wanted = data_of(case)
    arrays = [*inputs.values(), *wanted]
    return (
        len(case.model.graph.node) == 1
        and inputs
        and all(
            is_plain(x) and x.size > 0 and x.dtype.name in ("float32", "int64", "bool")
            for x in arrays
        )
        and all(np.isfinite(x).all() for x in arrays)
        and arrays[0].ndim > 0
    )


def check_round_trip(case, path):
    inputs, wanted = data_of(case)
    (_, data), *others = inputs.items()
    model = onnx.load(path)
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(np.asarray(x), n) for n, x in others
    )
    onnx.save(model, path)
    again = path.with_name("again.onnx")
    emmex("convert", path, again, "--fixed-batch")
    onnx.checker.check_model(again, full_check=True)
    session = session_of(again)
    got = session.run(None, {port.name: data for port in session.get_inputs()})
    # ONNX Runtime's Tanh is off by that much near -1, where a few cases allow no absolute error.
    return mismatch(case, got, [np.atleast_1d(y) for y in wanted], least_atol=1e-6)


def test_cases_survive_mxnets_operators_and_the_export(cases, tmp_path):
    verdicts = tally([case for case in cases if is_convertible(case)], check_round_trip, tmp_path)
    assert verdicts["wrong"] == {}
    assert len(verdicts["passed"]) >= 690
