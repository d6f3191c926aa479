# mypy: disallow-subclassing-any=False
"""Language models that take the keys and values of earlier tokens, and return them extended."""

from __future__ import annotations

from typing import Any

import torch
import transformers  # type: ignore[import-not-found]
from torch import nn

from tools.bench.exports.saving import save
from tools.bench.networks.sizes import DISTILGPT2, LLAMA, DecoderSize
from tools.build.paths import DEPS


class Decoder(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, tokens: Any, *past: Any) -> Any:
        seen = past[0].shape[2]
        keys = torch.arange(seen + tokens.shape[1])
        positions = keys[seen:]
        # The library builds its own mask with vmap, which can't be traced.
        mask = torch.where(keys <= positions[:, None], 0, torch.finfo(torch.float32).min)
        result = self.model(
            tokens,
            past_key_values=transformers.DynamicCache(zip(past[::2], past[1::2])),
            attention_mask=mask[None, None],
            position_ids=positions[None],
            cache_position=positions,
        )
        layers = result.past_key_values.layers
        return result.logits, *(each for layer in layers for each in (layer.keys, layer.values))


def save_decoder(model: Any, size: DecoderSize, target: str) -> None:
    parts = [f"{number}.{part}" for number in range(size.layers) for part in ("key", "value")]
    inputs = {"input_ids": (torch.zeros(2, 3, dtype=torch.long), {0: "batch", 1: "tokens"})}
    outputs = {"logits": {0: "batch", 1: "tokens"}}
    for part in parts:
        past = torch.zeros(2, size.key_heads, 5, size.head_width)
        inputs[f"past.{part}"] = past, {0: "batch", 2: "past"}
        outputs[f"present.{part}"] = {0: "batch", 2: "present"}
    save(Decoder(model), inputs, outputs, target)


def save_distilgpt2(target: str) -> None:
    model = transformers.AutoModelForCausalLM.from_pretrained(
        "distilbert/distilgpt2", cache_dir=DEPS / "models" / "transformers"
    )
    save_decoder(model, DISTILGPT2, target)


def save_llama(target: str) -> None:
    config = transformers.LlamaConfig(
        vocab_size=LLAMA.words,
        hidden_size=256,
        intermediate_size=688,
        num_hidden_layers=LLAMA.layers,
        num_attention_heads=256 // LLAMA.head_width,
        num_key_value_heads=LLAMA.key_heads,
        initializer_range=0.06,  # With the default, attention would be all but uniform.
    )
    save_decoder(transformers.LlamaForCausalLM(config), LLAMA, target)
