"""`emmex train` on several workers."""

import gzip
import os
import signal
from pathlib import Path

import mxnet as mx
import numpy as np
import pytest
from jobs import EMMEX, wait_for

from tools.bench.idx import paths_of, read_part


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fashion")
    for part, count in (("train", 300), ("t10k", 50)):
        arrays = read_part(Path(os.environ["EMMEX_FASHION_MNIST"]), part)
        for path, array in zip(paths_of(folder, part), arrays):
            header = np.array([0x800 + array.ndim, count, *array.shape[1:]], ">u4")
            path.write_bytes(gzip.compress(header.tobytes() + array[:count].tobytes(), 1))
    return folder


def train(job, workers, servers, *options):
    command = [EMMEX, "train", "--kvstore", "dist_sync", *options]
    return job.launch("-n", workers, "-s", servers, *command)


def finish(process):
    assert process.status() == 0, process.err.read_text()
    return process.out.read_text()


@pytest.mark.parametrize(("workers", "servers"), [(2, 0), (4, 0), (2, 1), (4, 2)])
def test_workers_reach_the_weights_of_one_on_the_joined_batch(job, data, workers, servers):
    options = ["--data", data, "--model", "lenet", "--optimizer", "sgd", "--epochs", 1]
    alone = finish(job.spawn([EMMEX, "train", *options, "--batch-size", 32, "--out", "one"], {}))
    together = finish(
        train(job, workers, servers, *options, "--batch-size", 32 // workers, "--out", "all")
    )
    assert together.splitlines()[0] == f"[worker 0] {alone.splitlines()[0]}"
    one, many = (mx.nd.load(str(job.folder / f"{name}-0001.params")) for name in ("one", "all"))
    for name, weight in one.items():
        np.testing.assert_allclose(many[name].asnumpy(), weight.asnumpy(), rtol=0, atol=1e-5)


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGKILL])
def test_a_broken_run_resumes_to_the_same_bits(job, data, sent):
    options = ["--data", data, "--batch-size", 16, "--epochs"]
    broken = train(job, 3, 0, *options, 100000, "--out", "broken")
    wait_for(job.folder / "broken-0001.params")
    pid = broken.popen.pid
    last_worker = int(Path(f"/proc/{pid}/task/{pid}/children").read_text().split()[-1])
    os.kill(pid if sent == signal.SIGINT else last_worker, sent)
    assert broken.status() == 128 + sent
    assert sent == signal.SIGINT or "worker 2 on" in broken.err.read_text()

    epochs = len(list(job.folder.glob("broken-0*.params"))) + 1
    assert "3 workers" in train(job, 2, 0, "--out", "broken", "--resume").last_words()
    finish(train(job, 3, 0, "--out", "broken", "--resume", "--epochs", epochs))
    finish(train(job, 3, 0, *options, epochs, "--out", "whole"))
    files = [job.folder / f"{name}-{epochs:04}.params" for name in ("broken", "whole")]
    assert files[0].read_bytes() == files[1].read_bytes()


def test_workers_with_other_options_are_refused(job, data):
    script = f'exec "$0" train --kvstore dist_sync --data "{data}" --seed $DMLC_RANK'
    process = job.launch("-n", 2, "-s", 0, "sh", "-c", script, EMMEX)
    assert "worker 1 has other data or other options" in process.last_words()
