"""The benchmark's own workings, against the one peer that this environment has."""

import json
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from tools.bench.agreement import (
    require_agreement,
    require_same_detections,
    require_same_training,
    require_same_updates,
)
from tools.bench.cases import CASES, prepare
from tools.bench.changing import CHANGING
from tools.bench.job import NEXT_TOKEN
from tools.bench.main import choose
from tools.bench.memory import LATE, resident_bytes
from tools.bench.report import Measurement, Result, speedups
from tools.bench.setups import OURS, Setup
from tools.bench.turns import Worker
from tools.build.process import RunError


def test_training_agrees_with_stock_and_gives_a_ratio():
    options = ["--case", "convnet-training", "--peer", "stock", "--rounds=1", "--seconds=0.01"]
    printed = subprocess.check_output(
        [sys.executable, "-m", "tools.bench.main", *options, "--json"]
    )
    (row,) = json.loads(printed)
    assert row.pop("speedup") > 0
    assert row == {"case": "convnet-training", "peer": "stock"}


def test_a_new_size_agrees_with_stock_and_is_held_against_its_repeat():
    options = ["--case", "convnet-training-new-sizes", "--rounds=1", "--json"]
    rows = json.loads(subprocess.check_output([sys.executable, "-m", "tools.bench.main", *options]))
    assert [row["peer"] for row in rows if row["speedup"] > 0] == ["emmex", "stock"]


@pytest.mark.parametrize(
    "name", [name for name, case in CHANGING.items() if case.kind not in ("decoding", "first-call")]
)
def test_every_timed_size_is_new(name):
    case = CHANGING[name]
    turns = case.turns(rounds=1000)
    seen = {case.sizes[call] for call in case.checked_calls()}
    assert len(seen) > 3
    assert len(turns) >= 20
    for untimed, *timed in turns:
        assert case.sizes[untimed] in seen
        for call in timed:
            assert case.sizes[call] not in seen
            seen.add(case.sizes[call])
    assert not case.small_sizes or len(set(case.small_sizes[:LATE])) == LATE


def test_a_repeat_is_timed_right_after_the_same_call():
    case = CHANGING["bert-new-sizes"]
    assert case.turns(2) == [[3, 4], [4, 5]]
    assert case.turns(2, repeats=True) == [[4, 4], [5, 5]]


def test_decoding_meets_no_length_among_the_last_256():
    case = CHANGING["llama-decoding"]
    lengths = []
    for prompt, *tokens in [case.checked_calls(), *case.turns(7)]:
        assert set(tokens) == {NEXT_TOKEN}
        lengths += [case.sizes[prompt][0] + count for count in range(len(tokens))]
    assert len(lengths) > 700
    assert not any(length in lengths[:place][-256:] for place, length in enumerate(lengths))


def test_resident_memory_is_read_after_each_count_of_sizes():
    early, late = resident_bytes(CHANGING["convnet-training-new-sizes"], 1, [4, 6])
    assert 2**24 < early < 2 * late < 2**33


def test_a_worker_is_suspended_outside_its_turn(tmp_path):
    prepare(CASES["convnet-training"], tmp_path, threads=2).save(tmp_path / "job.json")
    with closing(Worker(OURS, tmp_path / "job.json", threads=2)) as worker:
        worker.await_reply()
        assert worker.take_turn(0.01)
        assert "T (stopped)" in Path(f"/proc/{worker.process.pid}/status").read_text()


def test_a_worker_that_fails_is_reported_with_its_message(tmp_path):
    (tmp_path / "job.json").write_text("{}")
    worker = Worker(OURS, tmp_path / "job.json", threads=1)
    with closing(worker), pytest.raises(RunError, match=r"(?s)status 1.*missing.*'threads'"):
        worker.await_reply()


def test_a_speedup_is_the_fastest_setups_median_over_ours():
    def measured(setup, *seconds):
        return Measurement(setup, seconds, peak_bytes=0, difference=0)

    peers = [measured(Setup("a", "slow"), 9, 9, 1), measured(Setup("a", "fast"), 5, 6, 70)]
    assert speedups(Result("case", "inference", measured(OURS, 2, 2, 50), peers)) == [
        {"case": "case", "peer": "a", "speedup": 3}
    ]


@pytest.mark.parametrize(
    ("got", "wanted", "message"),
    [
        ([10, 1.002], [10, 1], "differ by 2.0e-04"),
        ([10, np.nan], [10, 1], "differ by nan"),
        ([[10, 1]], [10, 1], "shapes"),
        ([0, 0], [0, 0], "proves nothing"),
    ],
)
def test_disagreement_is_an_error(got, wanted, message):
    with pytest.raises(RunError, match=message):
        require_agreement("logits", np.array(got), np.array(wanted))


def test_an_update_of_the_wrong_size_is_an_error():
    with pytest.raises(RunError, match="as the updates change them"):
        require_same_training("outputs", np.array([[1], [1.0022]]), np.array([[1], [1.002]]))


def test_a_wrong_update_after_other_sizes_is_an_error():
    wanted = [np.ones(2), np.ones(3), np.full(3, 1.002)]
    assert require_same_updates("outputs", wanted, wanted) == 0
    with pytest.raises(RunError, match="as the updates change them"):
        require_same_updates("outputs", [*wanted[:2], np.full(3, 1.0022)], wanted)


def test_only_boxes_of_nearly_the_same_score_may_swap():
    boxes, labels = np.array([[0, 0, 5, 5], [1, 1, 9, 9]]), np.array([3, 3])

    def swapped(*scores):
        scores = np.array(scores)
        got, wanted = [boxes[::-1], scores, labels], [boxes, scores, labels]
        return require_same_detections("boxes", got, wanted)

    assert swapped(0.500001, 0.5) < 1e-5
    with pytest.raises(RunError, match="differ by"):
        swapped(0.6, 0.5)


def test_a_peer_alone_selects_the_cases_that_it_can_run():
    chosen = choose(["resnet18-*"], ["onnxruntime"])
    assert set(chosen) == {"resnet18-inference", "resnet18-inference-32"}


@pytest.mark.parametrize("peers", [["onnxruntime"], ["stock", "onnxruntime"]])
def test_a_named_peer_is_never_left_out_silently(peers):
    with pytest.raises(RunError, match="convnet-training"):
        choose(["convnet-training"], peers)


@pytest.mark.parametrize(
    ("suite", "case"), [("--breadth", "index/pick"), ("--sweep", "int32/elemwise_add-1")]
)
def test_a_case_of_the_wide_suites_agrees_with_stock_and_gives_a_ratio(suite, case):
    command = [sys.executable, "-m", "tools.bench.main", suite, "--case", case]
    name, ours, stocks, ratio, *_ = (
        subprocess.check_output(command, text=True).splitlines()[1].split()
    )
    assert name == case
    assert float(ratio) == pytest.approx(float(ours) / float(stocks), rel=0.2)
