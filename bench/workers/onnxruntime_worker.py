"""ONNX Runtime, with all its graph optimizations."""

from __future__ import annotations

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import onnxruntime

from bench.job import Job
from bench.workers.serving import Array, Step, serve
from bench.workers.to_onnx import save_onnx


def make_step(job: Job, _variant: str, batches: Array) -> Step:
    model = str(Path(job.symbol).with_suffix(".onnx"))
    # In a process of its own, the conversion adds nothing to the peak memory.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as converter:
        converter.submit(save_onnx, job, batches.shape[1:], model).result()
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = job.threads
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    return lambda index: session.run(None, {"data": batches[index]})[0]


if __name__ == "__main__":
    serve(make_step)
