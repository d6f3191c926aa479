"""Training steps of the default network do what stock MXNet's do in float64."""

from contextlib import closing
from dataclasses import replace

import mxnet as mx
import numpy as np

from tools.bench.agreement import require_agreement
from tools.bench.cases import CASES, prepare
from tools.bench.setups import OURS
from tools.bench.turns import Worker


def outputs_in_float64(job):
    batches, labels = np.load(job.batches), np.load(job.labels)
    executor = mx.sym.load(job.symbol).simple_bind(
        mx.cpu(), type_dict={"data": np.float64}, data=batches.shape[1:]
    )
    momenta = {}
    for name, value in np.load(job.weights).items():
        if name in executor.arg_dict:
            assert executor.arg_dict[name].dtype == np.float64
            executor.arg_dict[name][:] = value
            momenta[name] = 0
    outputs = []
    for index in job.checked_batches:
        executor.forward(is_train=True, data=batches[index], softmax_label=labels[index])
        executor.backward()
        outputs.append(executor.outputs[0].asnumpy())
        for name, momentum in momenta.items():
            weight = executor.arg_dict[name]
            gradient = executor.grad_dict[name] / labels.shape[1] + job.weight_decay * weight
            momenta[name] = job.momentum * momentum - job.learning_rate * gradient
            weight += momenta[name]
    return np.array(outputs)


def test_updates_change_the_outputs_as_stocks_do(tmp_path):
    job = replace(prepare(CASES["convnet-training"], tmp_path, threads=2), checked_batches=[0] * 3)
    job.save(tmp_path / "job.json")
    with closing(Worker(OURS, tmp_path / "job.json", job.threads)) as worker:
        worker.await_reply()
    ours, wanted = worker.outputs(), outputs_in_float64(job)
    require_agreement("the first output", ours[0], wanted[0])
    require_agreement("the change from the updates", ours[1:] - ours[0], wanted[1:] - wanted[0])
