"""The profiler's trace and totals."""

import json
from pathlib import Path

import mxnet as mx
import pytest
from libraries import raised
from mxnet import profiler


def totals():
    mx.nd.waitall()
    return json.loads(profiler.dumps(format="json"))


def trace(name="profile.json"):
    return json.loads(Path(name).read_text())["traceEvents"]


def test_operators_count_while_it_runs(same):
    def count():
        profiler.set_config(aggregate_stats=True)
        x = mx.nd.ones(4)
        for switch in (lambda: profiler.set_state("run"), profiler.pause, profiler.resume):
            mx.nd.waitall()
            switch()
            x.sqrt().exp().sqrt()
        found = totals()
        counts = [found["Time"]["operator"][name]["Count"] for name in ("sqrt", "exp")]
        return counts, found["Unit"], list(found["Memory"]["Device Storage"])

    assert same(count)[0] == [4, 2]


def test_sparse_and_data_dependent_operators_count_once(emmex):
    def count():
        matrix, x = mx.nd.ones((4, 6)).tostype("csr"), mx.nd.ones((6, 2))
        flags = mx.nd.ones(6)
        x.attach_grad()
        profiler.set_config(aggregate_stats=True)
        mx.nd.waitall()
        profiler.set_state("run")
        mx.nd.elemwise_add(matrix, matrix)
        mx.nd.contrib.boolean_mask(x, flags)
        forward = {name: row["Count"] for name, row in totals()["Time"]["operator"].items()}
        with mx.autograd.record():
            y = mx.nd.dot(matrix, x)
        y.backward()
        rows = totals()["Time"]["operator"]
        products = [rows[name] for name in ("dot", "_backward_dot")]
        return forward, [(row["Count"], row["Total"] > 0) for row in products]

    forward, products = emmex(count)
    assert forward == {"elemwise_add": 1, "_contrib_boolean_mask": 1}
    assert products == [(1, True)] * 2


def test_a_fused_step_names_its_nodes(emmex):
    def run():
        x = mx.sym.Convolution(mx.sym.var("x"), kernel=(1, 1), num_filter=2, name='"conv"')
        executor = mx.sym.relu(x, name="act").simple_bind(mx.cpu(), "null", x=(1, 2, 4, 4))
        profiler.set_config(profile_api=False, profile_memory=False, profile_imperative=False)
        profiler.set_state("run")
        executor.forward()[0].wait_to_read()
        profiler.dump()
        return {event["name"]: event["args"]["nodes"] for event in trace()}

    assert emmex(run)["Convolution+relu"] == """Convolution '"conv"' + relu 'act'"""


def test_a_programs_own_events(emmex):
    def run():
        profiler.set_config(filename="own.json", aggregate_stats=True)
        profiler.set_state("run")
        domain = profiler.Domain("mine")
        task, counter = domain.new_task("task"), domain.new_counter("counter", 5000)
        task.start()
        counter -= 2000
        domain.new_marker("marker").mark("process")
        task.stop()
        table, found = profiler.dumps(), totals()["Time"]["mine"]
        profiler.dump()
        events = [(e["name"], e["ph"]) for e in trace("own.json") if e["cat"] == "mine"]
        return events, found["counter"], "task" in table, raised(task.stop).message

    events, counter, is_in_table, error = emmex(run)
    assert events == [("counter", "C"), ("counter", "C"), ("marker", "i"), ("task", "X")]
    assert (counter["Min"], counter["Max"], counter["Avg"]) == (3, 5, 4)
    assert is_in_table
    assert "'task' was not started" in error


def test_the_trace_is_written_at_exit(emmex, tmp_path):
    script = "import os, sys, mxnet as mx; os.chdir(sys.argv[1]); mx.nd.ones(2).exp()"
    emmex.script(script, tmp_path, MXNET_PROFILER_AUTOSTART="1", MXNET_PROFILER_MODE="1")
    assert "exp" in {event["name"] for event in trace(tmp_path / "profile.json")}


@pytest.mark.parametrize("setting", [{"colour": 1}, {"dump_period": 0}, {"profile_api": "maybe"}])
def test_a_bad_setting_is_named(emmex, setting):
    assert f"'{next(iter(setting))}'" in emmex(
        lambda: raised(profiler.set_config, **setting).message
    )


def test_adding_to_a_slice_copies_no_table(emmex):
    def run():
        table = mx.nd.arange(1000 * 1000).reshape(1000, 1000)
        table.wait_to_read()
        profiler.set_config(aggregate_stats=True, profile_memory=True)
        profiler.set_state("run")
        table[2, 3:6] += 1
        table[2, 4:7] = table[2, 3:6]
        (memory,) = totals()["Memory"]["Device Storage"].values()
        return table[2, 2:8].asnumpy().tolist(), memory["Max"] - memory["Min"]

    row, growth_kb = emmex(run)
    assert row == [2002, 2004, 2004, 2005, 2006, 2007]
    assert growth_kb < 100
