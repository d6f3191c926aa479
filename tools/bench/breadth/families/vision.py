"""The operators of detectors and segmenters, and losses."""

from __future__ import annotations

from collections.abc import Iterator

from tools.bench.breadth.cases import Case, both, op
from tools.bench.breadth.inputs import Spec, boxes, index, real, whole
from tools.bench.breadth.libraries import contrib, nd, tf


def cases() -> Iterator[Case]:
    small = (2, 64, 32, 32)
    yield from both(
        "vision/upsample-nearest",
        [small],
        lambda x: nd.UpSampling(x, scale=2, sample_type="nearest"),
        lambda x: tf.interpolate(x, scale_factor=2),
    )
    yield from both(
        "vision/bilinear-resize",
        [(2, 21, 60, 60)],
        lambda x: contrib.BilinearResize2D(x, height=240, width=240),
        lambda x: tf.interpolate(x, (240, 240), mode="bilinear", align_corners=True),
    )
    yield from both(
        "vision/bilinear-sampler",
        [small, (2, 2, 32, 32)],
        lambda x, g: nd.BilinearSampler(x, g),
        lambda x, g: tf.grid_sample(x, g.permute(0, 2, 3, 1), align_corners=True),
    )
    regions: list[Spec] = [(1, 256, 38, 38), boxes(64, side=600, lead=[whole(1, 64, 1)])]
    yield from both(
        "vision/roi-align", regions, lambda x, r: contrib.ROIAlign(x, r, (7, 7), 1 / 16, 2)
    )
    yield from both("vision/roi-pooling", regions, lambda x, r: nd.ROIPooling(x, r, (7, 7), 1 / 16))
    yield op(
        "vision/correlation",
        [(1, 32, 32, 32)] * 2,
        lambda a, b: nd.Correlation(a, b, max_displacement=4, pad_size=4),
    )
    yield op(
        "vision/spatial-transformer",
        [(8, 3, 64, 64), (8, 6)],
        lambda x, t: nd.SpatialTransformer(x, t, (64, 64), "affine", "bilinear"),
        backward=True,
        tolerance=0.02,
    )
    yield op("vision/im2col", [small], lambda x: nd.im2col(x, (3, 3)), lambda x: tf.unfold(x, 3))
    for count, best in ((3000, -1), (100_000, 400)):
        yield op(
            f"vision/box_nms-{count}",
            [boxes(1, count, lead=[whole(20, 1, count, 1), real(1, count, 1, low=0)])],
            lambda x, k=best: contrib.box_nms(x, 0.45, 0.01, topk=k, id_index=0),
        )
    yield op("vision/box_iou", [boxes(8732), boxes(50)], lambda a, b: contrib.box_iou(a, b))
    yield op(
        "vision/multibox-prior",
        [(1, 8, 64, 64)],
        lambda x: contrib.MultiBoxPrior(x, (0.1, 0.2), (1, 2, 0.5)),
    )
    yield op(
        "vision/multibox-target",
        [boxes(1, 8732), boxes(4, 10, lead=[whole(20, 4, 10, 1)]), (4, 21, 8732)],
        lambda a, t, p: contrib.MultiBoxTarget(a, t, p, negative_mining_ratio=3),
    )
    yield op(
        "vision/multibox-detection",
        [real(2, 21, 8732, low=0), (2, 8732 * 4), boxes(1, 8732)],
        lambda p, d, a: contrib.MultiBoxDetection(p, d, a, nms_topk=400)[:, :20],
    )

    yield from both(
        "loss/ctc",
        [(200, 16, 30), whole(28, 16, 40)],
        lambda x, y: nd.ctc_loss(x, y + 1),
        lambda x, y: tf.ctc_loss(
            x.log_softmax(2), y.long() + 1, [200] * 16, [40] * 16, reduction="none"
        ),
    )
    yield op(
        "loss/ctc-5000-classes",
        [(40, 16, 5000), whole(4998, 16, 10)],
        lambda x, y: nd.ctc_loss(x, y + 1),
        lambda x, y: tf.ctc_loss(
            x.log_softmax(2), y.long() + 1, [40] * 16, [10] * 16, reduction="none"
        ),
        True,
    )
    yield op(
        "loss/cross-entropy",
        [(256, 10_000), index(10_000, 256)],
        lambda x, y: -nd.pick(nd.log_softmax(x), y),
        lambda x, y: tf.cross_entropy(x, y, reduction="none"),
        True,
    )
    yield op(
        "loss/softmax-output-pixels",
        [(2, 21, 128, 128), index(21, 2, 128, 128)],
        lambda x, y: nd.SoftmaxOutput(x, y, multi_output=True),
        lambda x, y: tf.cross_entropy(x, y),
        True,
    )
