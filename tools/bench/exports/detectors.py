# mypy: disallow-subclassing-any=False
"""torchvision's detectors, with their transform and NMS, and seeded weights that find things."""

from __future__ import annotations

import math
from typing import Any

import torch
from torch import nn
from torchvision.models import detection  # type: ignore[import-not-found]

from tools.bench.exports.saving import save
from tools.bench.exports.scenes import scene

CLASSES = 91
THRESHOLD = 0.3
# Scores above the threshold in an average image, before NMS.
CANDIDATES = 100
UNTRAINED = {"weights_backbone": None, "num_classes": CLASSES, "score_thresh": THRESHOLD}


class Detector(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, image: Any) -> Any:
        (found,) = self.model([image])
        return found["boxes"], found["scores"], found["labels"]


def class_logits(model: Any) -> Any:
    """Returns (images, anchors, classes) for some scenes."""
    images, _ = model.transform([torch.from_numpy(scene(360, 480, seed)) for seed in range(16)])
    return model.head(list(model.backbone(images.tensors).values()))["cls_logits"]


def standardize(model: Any, last_layers: list[Any]) -> None:
    """An untrained model scores every box alike. This makes its logits follow the image."""
    model.eval()
    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm2d):
            # With half of its ReLUs off, a deep network would magnify rounding a thousandfold.
            layer.weight.fill_(0.5)
            layer.bias.fill_(1)
            layer.momentum = 1
            layer.train()
        elif isinstance(layer, nn.Conv2d):
            nn.init.kaiming_normal_(layer.weight, nonlinearity="linear")

    def rescale(layer: Any, _inputs: Any, output: Any) -> None:
        hooks[layer].remove()  # RetinaNet's levels share the layer; the first is the largest.
        scale = 1 / output.std(dim=(0, 2, 3))
        layer.weight *= scale.reshape(-1, 1, 1, 1)
        layer.bias.copy_((layer.bias - output.mean(dim=(0, 2, 3))) * scale)

    hooks = {layer: layer.register_forward_hook(rescale) for layer in last_layers}
    class_logits(model)
    model.eval()


def excess(odds: Any) -> Any:
    """By how much to lower the log-odds of some images' scores, so that CANDIDATES each pass."""
    last = odds.flatten().topk(CANDIDATES * len(odds)).values[-1]
    return last - math.log(THRESHOLD / (1 - THRESHOLD))


def save_detector(model: Any, target: str) -> None:
    image = torch.from_numpy(scene(360, 480, 0)), {1: "height", 2: "width"}
    outputs = {name: {0: "found"} for name in ("boxes", "scores", "labels")}
    save(Detector(model), {"image": image}, outputs, target)


def save_ssdlite(target: str) -> None:
    model = detection.ssdlite320_mobilenet_v3_large(**UNTRAINED)
    classifiers = [level[-1] for level in model.head.classification_head.module_list]
    standardize(
        model, classifiers + [level[-1] for level in model.head.regression_head.module_list]
    )
    # Class 0 is the background, which a softmax weighs against the others.
    for layer in classifiers:
        layer.weight *= 2
        layer.bias *= 2
        layer.weight[::CLASSES] = 0
        layer.bias[::CLASSES] = 0
    shift = excess(class_logits(model)[:, :, 1:])
    for layer in classifiers:
        layer.bias[::CLASSES] = shift
    save_detector(model, target)


def save_retinanet(target: str) -> None:
    model = detection.retinanet_resnet50_fpn(min_size=320, max_size=640, **UNTRAINED)
    classifier = model.head.classification_head.cls_logits
    regressor = model.head.regression_head.bbox_reg
    standardize(model, [classifier, regressor])
    # SSD's box coder divides its offsets by 5 or 10, and this one's doesn't.
    regressor.weight /= 10
    regressor.bias /= 10
    classifier.bias -= excess(class_logits(model))
    save_detector(model, target)
