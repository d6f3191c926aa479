"""ONNX Runtime on a model with open dimensions."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from tools.bench.job import NEXT_TOKEN, Job
from tools.bench.workers.onnxruntime_worker import open_session
from tools.bench.workers.serving import Array, Call, serve_calls


def make_call(job: Job, calls: list[list[Array]]) -> Call:
    session = open_session(job, Path(job.calls).with_name("model.onnx"))
    names = [each.name for each in session.get_inputs()]
    outputs: list[Array] = []

    def call(index: int) -> Callable[[], list[Array]]:
        if index == NEXT_TOKEN:
            inputs = [outputs[0][:, -1:].argmax(axis=2), *outputs[1:]]
        else:
            inputs = calls[index]
        outputs[:] = session.run(None, dict(zip(names, inputs)))
        return outputs.copy

    return call


if __name__ == "__main__":
    serve_calls(make_call)
