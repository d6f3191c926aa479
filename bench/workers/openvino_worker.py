"""OpenVINO, set for latency and held to float32."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import openvino

from bench.job import Job
from bench.workers.serving import Array, Step, serve


def make_step(job: Job, _variant: str, batches: Array) -> Step:
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": job.threads,
    }
    model = Path(job.symbol).with_name("model.onnx")
    request = openvino.Core().compile_model(model, "CPU", settings).create_infer_request()

    def step(index: int) -> Callable[[], Array]:
        outputs = request.infer([batches[index]], share_inputs=True, share_outputs=True)
        return lambda: outputs[0]

    return step


if __name__ == "__main__":
    serve(make_step)
