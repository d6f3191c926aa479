"""ONNX Runtime, with all its graph optimizations and its outputs bound once."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import onnxruntime

from bench.job import Job
from bench.workers.serving import Array, Step, serve


def make_step(job: Job, _variant: str, batches: Array) -> Step:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = job.threads
    model = Path(job.symbol).with_name("model.onnx")
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    binding = session.io_binding()
    binding.bind_output(session.get_outputs()[0].name)

    def step(index: int) -> Callable[[], Array]:
        binding.bind_cpu_input("data", batches[index])
        session.run_with_iobinding(binding)
        return lambda: binding.copy_outputs_to_cpu()[0]

    return step


if __name__ == "__main__":
    serve(make_step)
