"""ONNX Runtime, with all its graph optimizations and its outputs bound once."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from tools.bench.job import Job
from tools.bench.workers.serving import Array, Step, serve


class Calibration:
    def __init__(self, job: Job) -> None:
        self.batches = iter(np.load(job.calibration))

    def get_next(self) -> dict[str, Array] | None:
        return next(({"data": batch} for batch in self.batches), None)


def quantized(job: Job, model: Path) -> Path:
    from onnxruntime import quantization  # At the top, it would add to float32's peak memory.

    prepared, result = model.with_name("prepared.onnx"), model.with_name("int8.onnx")
    quantization.quant_pre_process(model, prepared, skip_symbolic_shape=True)
    unsigned = quantization.QuantType.QUInt8
    quantization.quantize_static(
        prepared, result, Calibration(job), per_channel=True, activation_type=unsigned
    )
    return result


def open_session(job: Job, model: Path) -> Any:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = job.threads
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def make_step(job: Job, _variant: str, batches: Array) -> Step:
    model = Path(job.symbol).with_name("model.onnx")
    session = open_session(job, quantized(job, model) if job.precision == "int8" else model)
    binding = session.io_binding()
    binding.bind_output(session.get_outputs()[0].name)

    def step(index: int) -> Callable[[], Array]:
        binding.bind_cpu_input("data", batches[index])
        session.run_with_iobinding(binding)
        return lambda: binding.copy_outputs_to_cpu()[0]

    return step


if __name__ == "__main__":
    serve(make_step)
