"""Emmex lists stock's operators, with their aliases, arguments and defaults."""

import re

import pytest
from tables import RUNS, RUNS_2

LEFT_OUT = {
    r".*[bB]ackward.*|_NoGradient": "gradients come from the primitives",
    r".*intgemm.*": "1.9.1's wheel was built without them",
    r"_gradient": "it is Emmex's own",
    r"_CustomFunction|_CrossDeviceCopy": "only stock's own executor makes these nodes",
    r"_Native|_NDArray": "their parameter is a pointer into a frontend that predates Custom",
    r"_contrib_dgl_(csr_neighbor_.*|graph_compact|subgraph)": "DGL samples graphs itself now",
    r"_imdecode": "only the deprecated mx.nd.imdecode calls it; mx.image.imdecode replaces that",
}

# In tests/suites/frontend, with autograd, the data iterators, control flow, sparse arrays and int8.
TESTED_ELSEWHERE = (
    r"Custom|_cvim(decode|read)|(_npx)?_foreach|_while_loop|_cond|_gradient|"
    r"_sparse_retain|_contrib_(getnnz|edge_id|dgl_.*)|"
    r".*quantize.*|.*intgemm.*|_contrib_calibrate_entropy|_sg_(mkldnn|onednn)_.*|_CachedOp.*"
)

# Stock lists other arguments than those that the operator takes.
MISLISTED = {
    "BatchNorm_v1": "the moving statistics are missing",
    "IdentityAttachKLSparseReg": "the moving average is missing",
    "_linspace": "it lists those of _arange",
    "_npi_concatenate": "it lists dim, but takes axis",
    "_npi_norm": "it lists no parameters",
    "_contrib_quantized_concat": "its counter of inputs would count the ranges too",
    "_sg_mkldnn_conv": "it lists a counter of inputs, but neither that nor any input",
    "_sg_mkldnn_fully_connected": "it lists a counter of inputs, but neither that nor any input",
    "Convolution_v1": "it lacks the layouts of one axis, which Emmex takes",
}


def is_left_out(name):
    return any(re.fullmatch(pattern, name) for pattern in LEFT_OUT)


def default_in(type_text):
    """The default as numbers or words, or None if there is none."""
    if not (found := re.search(r"default=(.*)", type_text)):
        return None
    words = re.findall(r"[^\s\[\](),']+", found[1])
    return [
        pytest.approx(float(w), rel=1e-6) if re.fullmatch(r"-?[\d.]+(e.*)?", w) else w
        for w in words
    ]


def is_input(type_text):
    return type_text.startswith(("NDArray", "Symbol"))


def test_the_names_are_stocks(stock, emmex):
    ours = {name: own for name, (own, *_) in emmex["listing"].items() if not is_left_out(name)}
    stocks = {name: own for name, (own, *_) in stock["listing"].items() if not is_left_out(name)}
    assert ours == stocks


def test_the_arguments_are_stocks(stock, emmex):
    faults = []
    for name, (own, counter, ours) in emmex["listing"].items():
        if name != own or name in MISLISTED or name not in stock["listing"]:
            continue
        _, stocks_counter, stocks = stock["listing"][name]
        # Frontends put the inputs first, wherever they are listed.
        orders = [
            sorted(listed, key=lambda key: not is_input(listed[key])) for listed in (ours, stocks)
        ]
        if orders[0] != orders[1] or counter != stocks_counter:
            faults.append(
                f"{name}: {orders[0]} {counter}, but on stock {orders[1]} {stocks_counter}"
            )
            continue
        for key, text in stocks.items():
            says_which = "required" in text or "default=" in text
            if says_which and default_in(ours[key]) != default_in(text):
                faults.append(f"{name}: {key} is {ours[key]}, but on stock {text}")
    assert not faults, "\n".join(faults)


def test_every_operator_has_a_case(emmex):
    operators = {own for own, *_ in emmex["listing"].values()}
    covered = {emmex["listing"][case.operator][0] for case in RUNS.values()}
    assert {
        name for name in operators - covered if not re.fullmatch(TESTED_ELSEWHERE, name)
    } == set()


def test_2_has_stocks_names(stock_2, emmex_2):
    """Emmex also keeps the operators that 2.0 dropped, so that older models load."""
    assert {name for name in stock_2["listing"] if not is_left_out(name)} <= set(emmex_2["listing"])
    assert {name for name in emmex_2["listing"] if name.startswith("_np_")} <= set(
        stock_2["listing"]
    )


def test_every_operator_of_2_has_a_case(emmex, emmex_2):
    listing = emmex_2["listing"]
    older = {listing[name][0] for name in emmex["listing"] if name in listing}
    renamed = {name.replace("_np_", "_npi_") for name in emmex["listing"]}
    covered = {listing[case.operator][0] for case in RUNS_2.values()}
    others = {own for own, *_ in listing.values()} - older - renamed - covered
    assert {
        n for n in others if not is_left_out(n) and not re.fullmatch(TESTED_ELSEWHERE, n)
    } == set()
