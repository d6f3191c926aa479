"""The cases whose shapes change from call to call. To add one, add a line to CHANGING."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from tools.bench import inputs
from tools.bench.agreement import require_same_calls, require_same_detections, require_same_updates
from tools.bench.cases import CASES, Case, prepare, save_convnet_of_any_size, seeded, words
from tools.bench.inputs import Maker, Sizes, labelled, shuffled
from tools.bench.job import NEXT_TOKEN, SEEN_SIZES, Job
from tools.bench.networks import recurrent, vision
from tools.bench.networks.onnx_files import onnx_file
from tools.bench.networks.sizes import DISTILGPT2, FIRST_CALL_WIDTH, LLAMA

GENERATED_TOKENS = 100


@dataclass(frozen=True)
class Changing:
    # The key of its set-ups.
    kind: str
    # A case whose checkpoint it runs, or the name of an ONNX file.
    model: Case | str
    make_call: Maker
    sizes: Sizes
    calls_per_step: int = 1
    # For --memory: at least 2,000 sizes that take little time.
    small_sizes: Sizes | None = None

    @property
    def trains(self) -> bool:
        return isinstance(self.model, Case) and self.model.kind == "training"

    def checked_calls(self) -> list[int]:
        if self.kind == "first-call":
            return [0]
        if self.kind == "decoding":
            return [0, *[NEXT_TOKEN] * (SEEN_SIZES + 1)]
        # The last size is new to whatever was learned from the others. Its repeat shows the update.
        return [*range(SEEN_SIZES + 1), *[SEEN_SIZES] * self.trains]

    def turns(self, rounds: int, *, repeats: bool = False) -> list[list[int]]:
        """The calls of each turn. The first is not timed; the rest are a step."""
        if self.kind == "decoding":
            prompts = (1 + turn % (len(self.sizes) - 1) for turn in range(rounds))
            return [[prompt, *[NEXT_TOKEN] * GENERATED_TOKENS] for prompt in prompts]
        count = self.calls_per_step
        starts = range(SEEN_SIZES + 1, len(self.sizes) - count + 1, count)[:rounds]
        return [[first if repeats else first - 1, *range(first, first + count)] for first in starts]

    def comparison(self) -> Callable[..., float]:
        if self.make_call is inputs.scenes:
            return require_same_detections
        return require_same_updates if self.trains else require_same_calls


def prepare_calls(case: Changing, count: int, folder: Path, threads: int) -> Job:
    """Writes the files that all workers read, with the first `count` calls."""
    if isinstance(case.model, Case):
        job = prepare(case.model, folder, threads)
    else:
        (folder / "model.onnx").symlink_to(onnx_file(case.model))
        job = Job(case.model, "", "", "", "", None, [], threads)
    generator = np.random.default_rng(0)
    arrays: dict[str, Any] = {
        f"{number}.{place}": array
        for number, size in enumerate(case.sizes[:count])
        for place, array in enumerate(case.make_call(generator, *size))
    }
    np.savez(folder / "calls.npz", **arrays)
    return replace(job, calls=str(folder / "calls.npz"), checked_batches=case.checked_calls())


def on_images(case: Case, sides: range = range(192, 257)) -> Changing:
    make = labelled(inputs.noise) if case.kind == "training" else inputs.noise
    kind = "archive-sizes" if case.kind == "archive" else "sizes"
    return Changing(kind, case, make, shuffled(case.shape[:1], case.shape[1:2], sides, sides))


def on_text(case: Case, make: Maker = inputs.tokens) -> Changing:
    """Lengths around that of the case."""
    batch, length = case.shape
    return Changing("sizes", case, make, shuffled([batch], range(length // 2, length * 3 // 2)))


def with_small(case: Changing, sizes: Sizes) -> Changing:
    return replace(case, small_sizes=sizes)


BILSTM = Case("training", "bilstm", seeded(recurrent.bilstm_classifier), (16, 20), words, 0.1)
LONG = (1, 8000, FIRST_CALL_WIDTH)
LONG_LSTM = Case("recurrent", "lstm", seeded(recurrent.layer, "lstm", FIRST_CALL_WIDTH), LONG)
VGG = replace(CASES["vgg16-inference"], save=seeded(vision.vgg16_features))
CONVNET = replace(CASES["convnet-training"], save=save_convnet_of_any_size)
LABELLED_TOKENS = labelled(inputs.tokens)
GPT2_INPUTS, LLAMA_INPUTS = (partial(inputs.decoder_inputs, size) for size in (DISTILGPT2, LLAMA))

LENGTHS = range(20, 401)
# The first is checked. From the others in turn, the generations pass through 300 lengths, so a
# cache of the last 256 shapes never has one.
PROMPTS: Sizes = [(length, 0) for length in (4, 8, 108, 208)]
SENTENCES = shuffled([1], range(4, 257))
PHOTOS = shuffled(range(300, 641, 3), range(300, 641, 3))
ONE_TOKEN = shuffled([1], range(8, 309))
SMALL_SIDES = range(32, 77)
SMALL_IMAGES = shuffled([1], [3], SMALL_SIDES, SMALL_SIDES)
SMALL_TEXTS = shuffled(range(1, 41), range(2, 53))

CHANGING = {
    "bilstm-lengths-training": Changing(
        "bilstm", BILSTM, LABELLED_TOKENS, shuffled([16], LENGTHS), 4, SMALL_TEXTS
    ),
    "lstm-first-call": Changing("first-call", LONG_LSTM, inputs.noise, [LONG]),
    "gru-lengths": Changing("onnx", "gru", inputs.frames, shuffled([1], LENGTHS), 18),
    "distilgpt2-decoding": Changing("decoding", "distilgpt2", GPT2_INPUTS, PROMPTS),
    "llama-decoding": Changing("decoding", "llama", LLAMA_INPUTS, PROMPTS),
    "minilm-sentences": Changing("onnx", "minilm", inputs.sentences, SENTENCES, 12),
    "ssdlite-images": Changing("onnx", "ssdlite", inputs.scenes, PHOTOS, 4),
    "retinanet-images": Changing("onnx", "retinanet", inputs.scenes, PHOTOS),
}
NEW_SIZES = {
    "resnet18": with_small(on_images(CASES["resnet18-inference"]), SMALL_IMAGES),
    "resnet50": on_images(CASES["resnet50-inference"]),
    "vgg16": on_images(VGG),
    "mobilenetv2": with_small(on_images(CASES["mobilenetv2-inference"]), SMALL_IMAGES),
    "yolov3": on_images(CASES["yolov3-inference"], range(256, 417, 32)),
    "bert": on_text(CASES["bert-inference"]),
    "lstm": on_text(CASES["lstm-inference"]),
    "convnet-training": with_small(
        on_images(CONVNET, range(20, 37)), shuffled([2], [1], SMALL_SIDES, SMALL_SIDES)
    ),
    "resnet18-training": on_images(CASES["resnet18-training"]),
    "resnet50-training": on_images(CASES["resnet50-training"]),
    "mobilenetv2-training": on_images(CASES["mobilenetv2-training"]),
    "transformer-training": on_text(CASES["transformer-training"], LABELLED_TOKENS),
    "language-model-training": on_text(CASES["language-model-training"], inputs.tokens_and_next),
    "bilstm-training": Changing("sizes", BILSTM, LABELLED_TOKENS, shuffled([16], LENGTHS)),
    "resnet18-archive": with_small(on_images(CASES["resnet18-archive"]), SMALL_IMAGES),
}
ONNX_SIZES: dict[str, tuple[Maker, Sizes, Sizes | None]] = {
    "gru": (inputs.frames, shuffled([1], LENGTHS), SMALL_TEXTS),
    "distilgpt2": (GPT2_INPUTS, ONE_TOKEN, None),
    "llama": (LLAMA_INPUTS, ONE_TOKEN, SMALL_TEXTS),
    "minilm": (inputs.sentences, SENTENCES, SMALL_TEXTS),
    "ssdlite": (inputs.scenes, PHOTOS, shuffled(SMALL_SIDES, SMALL_SIDES)),
    "retinanet": (inputs.scenes, PHOTOS, None),
}
for name, (make, sizes, small) in ONNX_SIZES.items():
    NEW_SIZES[name] = Changing("onnx-sizes", name, make, sizes, small_sizes=small)
CHANGING |= {f"{name}-new-sizes": case for name, case in NEW_SIZES.items()}
