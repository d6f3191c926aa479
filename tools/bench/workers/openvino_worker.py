"""OpenVINO, set for latency and held to the job's precision."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import numpy as np
import openvino

from tools.bench.job import Job
from tools.bench.workers.serving import Array, Step, serve


def make_step(job: Job, _variant: str, batches: Array) -> Step:
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": "bf16" if job.precision == "bfloat16" else "f32",
        "INFERENCE_NUM_THREADS": job.threads,
    }
    core = openvino.Core()
    model = Path(job.symbol).with_name("model.onnx")
    if job.precision == "int8":
        import nncf  # At the top, it would add to float32's peak memory.

        images = nncf.Dataset(list(np.load(job.calibration)))
        model = nncf.quantize(core.read_model(model), images)
    request = core.compile_model(model, "CPU", settings).create_infer_request()

    def step(index: int) -> Callable[[], Array]:
        outputs = request.infer([batches[index]], share_inputs=True, share_outputs=True)
        return lambda: outputs[0]

    return step


if __name__ == "__main__":
    serve(make_step)
