"""Symbols through the C API: names, orders, attributes, JSON and inference."""

import copy
import json
import pickle

import mxnet as mx
import numpy as np
from libraries import raised


def network():
    with mx.AttrScope(ctx_group="front"):
        x = mx.sym.Convolution(mx.sym.var("data", lr_mult=2), kernel=(3, 3), num_filter=4)
    x = mx.sym.BatchNorm(x, name="norm", attr={"__mood__": "calm"}, wd_mult=0.5)
    a, b = mx.sym.split(mx.sym.Activation(x, act_type="relu"), num_outputs=2)
    x = mx.sym.Dropout(mx.sym.concat(a * b, a + 1))
    return mx.sym.SoftmaxOutput(mx.sym.FullyConnected(x, num_hidden=3), name="softmax")


def described(symbol):
    return {
        "name": symbol.name,
        "inputs": symbol.list_inputs(),
        "arguments": symbol.list_arguments(),
        "states": symbol.list_auxiliary_states(),
        "outputs": symbol.list_outputs(),
        "attrs": sorted(
            (node, sorted(attrs.items())) for node, attrs in symbol.attr_dict().items()
        ),
    }


def test_names_orders_and_attributes(same):
    def views():
        net = network()
        internals = net.get_internals()
        parts = [net, internals, net.get_children(), internals["norm_output"], internals[0]]
        parts += [
            mx.sym.Group([net, internals[3]]),
            copy.copy(net),
            pickle.loads(pickle.dumps(net)),
        ]
        norm = internals["norm_output"]
        attrs = [
            norm.attr(key)
            for key in ["wd_mult", "__wd_mult__", "__mood__", "absent", "op_name", "_value_index"]
        ]
        return [described(part) for part in parts], attrs, internals[0].get_children()

    same(views)


def test_json_is_stocks(same):
    same(lambda: json.dumps(json.loads(network().tojson()), sort_keys=True))


def test_each_library_reads_the_others_json(both):
    texts = both(lambda: network().tojson())
    read = [
        library(lambda t: described(mx.sym.load_json(t)), text)
        for library, text in zip(both, texts[::-1])
    ]
    assert read[0] == read[1]


def test_debug_text_is_stocks(same):
    same(lambda a, b: (mx.sym.var(a) + mx.sym.relu(mx.sym.var(b))).debug_str(), "a", "b")


def test_a_graph_is_composed_with_others(same):
    def compose():
        tail = mx.sym.FullyConnected(mx.sym.var("hidden"), num_hidden=2, name="tail")
        head = mx.sym.relu(mx.sym.var("data"))
        wrong = raised(tail, nothing=head).kind
        return [
            described(s)
            for s in [tail(hidden=head, name="whole"), tail.get_internals()(hidden=head), tail]
        ], wrong

    same(compose)


def test_shapes_are_inferred_in_both_directions(same):
    def infer():
        net = network()
        a, b = mx.sym.var("a", shape=(2, 0)), mx.sym.var("b", shape=(0, 3))
        with mx.np_shape():
            unknown = mx.sym.relu(mx.sym.var("x", shape=(-1, 0))) + mx.sym.var("y")
            in_numpy_mode = unknown.infer_shape_partial(), mx.sym.var("z").infer_shape_partial()
        return [
            net.infer_shape(data=(2, 3, 8, 8)),
            net.infer_shape_partial(data=(0, 3, 8, 8))[0][:7],
            net.infer_shape(),
            mx.sym.elemwise_add(a, b).infer_shape(),
            in_numpy_mode,
            raised(net.infer_shape, nothing=(1,)).kind,
        ]

    same(infer)


def test_types_are_inferred(same):
    def infer():
        net = network()
        cast = mx.sym.cast(mx.sym.var("a"), dtype="float16") + mx.sym.var("b")
        found = [
            net.infer_type(data="float16"),
            cast.infer_type_partial(),
        ]
        return repr([*found, cast.infer_type()])

    same(infer)


def test_inputs_may_go_by_position(emmex):
    def by_position():
        net = mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=2, no_bias=True, name="fc")
        composed = net(mx.sym.var("other")).list_arguments()
        return net.infer_shape((5, 3))[:2], net.infer_type(np.float64)[1], composed

    assert emmex(by_position) == (
        ([(5, 3), (2, 3)], [(5, 2)]),
        [np.float64],
        ["other", "fc_weight"],
    )


def test_a_shape_error_names_the_operator_the_node_and_the_shapes(emmex):
    def conflict():
        net = mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=128, name="fc1")
        return raised(net.infer_shape, data=(32, 784), fc1_weight=(128, 100))

    kind, message = emmex(conflict)
    assert kind == "MXNetError"
    for part in ["FullyConnected", "fc1", "(128, 100)", "(128, 784)"]:
        assert part in message


def test_a_subgraph_is_cut_from_its_surroundings(same):
    def cut():
        outside = mx.sym.exp(mx.sym.var("a"), name="outside")
        with mx.AttrScope(__subgraph_name__="loop"):
            inside = mx.sym.elemwise_add(outside, mx.sym.var("b"), name="inside")
        removed = mx.sym.contrib._cut_subgraph(inside)
        inputs = mx.sym.contrib._get_graph_inputs(inside)
        return [s.list_outputs() for s in removed], [s.name for s in inputs]

    same(cut)


def test_a_zero_dimension_keeps_its_meaning_in_a_file(same):
    def reload():
        found = []
        for mode in (False, True):
            with mx.np_shape(mode):
                text = mx.sym.var("x", shape=(2, 0)).tojson()
            with mx.np_shape(True):
                found.append(mx.sym.load_json(text).infer_shape_partial()[0])
        return found

    assert same(reload) == [[(2, -1)], [(2, 0)]]
