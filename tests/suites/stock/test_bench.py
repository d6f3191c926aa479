"""The benchmark's own workings, against the one peer that this environment has."""

import json
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from tools.bench.agreement import require_agreement, require_same_training
from tools.bench.cases import CASES, prepare
from tools.bench.main import choose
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


def test_a_peer_alone_selects_the_cases_that_it_can_run():
    chosen = choose(["resnet18-*"], ["onnxruntime"])
    assert set(chosen) == {"resnet18-inference", "resnet18-inference-32"}


@pytest.mark.parametrize("peers", [["onnxruntime"], ["stock", "onnxruntime"]])
def test_a_named_peer_is_never_left_out_silently(peers):
    with pytest.raises(RunError, match="convnet-training"):
        choose(["convnet-training"], peers)
