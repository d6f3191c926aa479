import numpy as np
from cases import (
    FLAG,
    SINGLE,
    Array,
    fixed,
    forward,
    given,
    indices,
    one_of,
    own_gradient,
    positive,
    rows,
    shape,
)

MAPS = "2 8 9 10"
PHOTO = Array("8 10 3", 0, 256)
BYTES = ("uint8",)
REGIONS = given([[0, 1.2, 0.7, 12.4, 9.1], [1, 4.4, 6.2, 21.3, 15.8], [1, 3.1, 3.3, 4.2, 3.9]])
TURNED = given([[0, 8.2, 7.7, 6.4, 9.1, 30], [1, 9.4, 6.2, 11.3, 5.8, -100]])
FORMAT = one_of("corner", "center")
BENDING = {
    "kernel": (2, 2),
    "num_filter": 4,
    "num_group": 2,
    "num_deformable_group": 2,
    "pad": (1, 0),
    "dilate": (1, 2),
}


def as_corners(x):
    """Makes the last two of the last four columns a corner beyond the first two."""
    x[..., -2:] = x[..., -4:-2] + 0.2 + x[..., -2:] / 2
    return x


def with_class(x):
    x[..., 0] = np.floor(x[..., 0] * 2)
    return as_corners(x)


def boxes(text):
    return Array(f"{text} 4", 0, 0.6, transform=as_corners, differentiated=False)


def modulated_convolution(data, offsets, mask, weight, bias, **_):
    """For BENDING. A tap weighs each pixel by a tent around the place that it reads."""
    result = np.zeros((2, 4, 6, 4)) + bias[:, None, None]
    for item, channel, i, j, row, column in np.ndindex(2, 4, 2, 2, 6, 4):
        group = channel // 2
        tap = 4 * group + 2 * i + j
        down, right = offsets[item, 2 * tap : 2 * tap + 2, row, column]
        rows_share = np.maximum(1 - np.abs(np.arange(5) - (row - 1 + i + down)), 0)
        columns_share = np.maximum(1 - np.abs(np.arange(6) - (column + 2 * j + right)), 0)
        value = rows_share @ data[item, channel] @ columns_share * mask[item, tap, row, column]
        filters = slice(2 * group, 2 * group + 2)
        result[item, filters, row, column] += value * weight[filters, channel % 2, i, j]
    return result


def kept_rows(detections):
    return [detections[detections[..., 0] >= 0]]


CASES = [
    *rows("UpSampling", "a b 4 6", "a c 2 3", scale=2, sample_type="nearest"),
    *rows("UpSampling", "a 3 4 6", "3 1 4 4", scale=2, sample_type="bilinear", num_filter=3),
    *rows(
        "_contrib_BilinearResize2D",
        MAPS,
        height=one_of(4, 13),
        width=one_of(7, 21),
        align_corners=FLAG,
    ),
    *rows(
        "_contrib_BilinearResize2D",
        MAPS,
        scale_height=2,
        scale_width=0.5,
        mode=one_of("size", "odd_scale", "to_even_up", "to_odd_down"),
    ),
    *rows("_contrib_AdaptiveAvgPooling2D", MAPS, output_size=one_of((), (4,), (2, 7))),
    *rows(
        "GridGenerator", "a 6", transform_type="affine", target_shape=shape("b c"), _dtypes=SINGLE
    ),
    *rows("GridGenerator", "a 2 b c", transform_type="warp", _dtypes=SINGLE),
    *rows("BilinearSampler", MAPS, Array("2 2 b c", -1.3, 1.3)),
    *rows(
        "SpatialTransformer",
        MAPS,
        Array("2 6", -0.3, 0.3),
        target_shape=(4, 5),
        transform_type="affine",
        sampler_type="bilinear",
    ),
    *rows(
        "Correlation",
        MAPS,
        MAPS,
        kernel_size=one_of(1, 3),
        max_displacement=2,
        stride1=one_of(1, 2),
        stride2=one_of(1, 2),
        pad_size=2,
    ),
    *own_gradient(
        "_contrib_DeformableConvolution", "a 4 5 6", "a 16 6 4", "4 2 2 2", "4", **BENDING
    ),
    *own_gradient(
        "_contrib_ModulatedDeformableConvolution",
        "2 4 5 6",
        "2 16 6 4",
        "2 8 6 4",
        "4 2 2 2",
        "4",
        _oracle=modulated_convolution,
        **BENDING,
    ),
    *rows("ROIPooling", MAPS, REGIONS, pooled_size=shape("a b"), spatial_scale=0.5),
    *rows(
        "_contrib_PSROIPooling",
        MAPS,
        REGIONS,
        spatial_scale=0.5,
        output_dim=2,
        pooled_size=one_of(2, 4),
        group_size=2,
    ),
    *rows(
        "_contrib_DeformablePSROIPooling",
        MAPS,
        REGIONS,
        fixed("3 2 2 2"),
        spatial_scale=0.5,
        output_dim=2,
        pooled_size=2,
        group_size=2,
        sample_per_part=2,
        trans_std=0.1,
    ),
    *rows(
        "_contrib_ROIAlign",
        MAPS,
        REGIONS,
        pooled_size=(2, 2),
        spatial_scale=0.5,
        sample_ratio=one_of(-1, 2),
        position_sensitive=FLAG,
        aligned=FLAG,
    ),
    *forward(
        "_contrib_RROIAlign",
        MAPS,
        TURNED,
        pooled_size=(2, 3),
        spatial_scale=0.5,
        sampling_ratio=one_of(-1, 2),
    ),
    *forward("_contrib_box_iou", boxes("a b"), boxes("c"), format=FORMAT),
    *rows(
        "_contrib_box_nms",
        Array("a 20 6", 0, 1, transform=with_class),
        overlap_thresh=0.2,
        valid_thresh=0.1,
        topk=one_of(-1, 9),
        id_index=0,
        background_id=one_of(-1, 1),
        force_suppress=FLAG,
    ),
    *forward("_contrib_box_nms", Array("20 6", 0.6, 1), in_format="center", out_format=FORMAT),
    *forward("_contrib_bipartite_matching", "a b c", threshold=0.1, is_ascend=FLAG),
    *forward(
        "_contrib_box_encode",
        indices("a 6", 2, low=-1),
        indices("a 6", 3),
        boxes("a 6"),
        boxes("a 3"),
        "4",
        positive("4"),
    ),
    *forward(
        "_contrib_box_decode",
        "a b 4",
        boxes("1 b"),
        std0=0.1,
        std3=0.2,
        clip=one_of(-1, 0.5),
        format=FORMAT,
    ),
    *forward(
        "_contrib_MultiBoxPrior",
        "1 a b c",
        sizes=(0.3, 0.6),
        ratios=(2, 0.5, 1),
        clip=FLAG,
        steps=one_of((-1, -1), (0.1, 0.2)),
        offsets=(0.5, 0.25),
        _dtypes=SINGLE,
    ),
    *forward(
        "_contrib_MultiBoxTarget",
        boxes("1 40"),
        Array("a 3 5", 0, 0.6, transform=with_class),
        "a 3 40",
        negative_mining_ratio=one_of(-1, 2),
        _dtypes=SINGLE,
    ),
    *forward(
        "_contrib_MultiBoxDetection",
        Array("a 3 30", 0, 1),
        "a 120",
        boxes("1 30"),
        threshold=0.3,
        nms_threshold=0.3,
        force_suppress=FLAG,
        nms_topk=one_of(-1, 12),
        _summary=kept_rows,
        _dtypes=SINGLE,
    ),
    *forward(
        "_contrib_Proposal _contrib_MultiProposal",
        Array("1 12 6 7", 0, 1),
        Array("1 24 6 7", -0.3, 0.3),
        given([[96, 112, 1]]),
        scales=(2, 4),
        rpn_pre_nms_top_n=60,
        rpn_post_nms_top_n=50,
        output_score=FLAG,
        _dtypes=SINGLE,
    ),
    *forward(
        "_image_to_tensor _image_flip_left_right _image_flip_top_bottom",
        PHOTO,
        _dtypes=("uint8", "float32"),
    ),
    *forward("_image_flip_left_right", "3 5 3", _oracle=np.fliplr),
    *rows("_image_normalize", "a 3 b c", mean=one_of((1, 2, 3), 1), std=(2, 3, 4)),
    *rows("_image_crop", PHOTO, x=1, y=2, width=4, height=3),
    *forward(
        "_image_resize",
        PHOTO,
        size=one_of((4, 5), (13, 11), 5),
        keep_ratio=FLAG,
        interp=one_of(0, 1, 2, 4),
        _dtypes=SINGLE,
    ),
    *forward("_cvimresize", PHOTO, w=4, h=5, interp=3, _dtypes=SINGLE),
    *forward(
        "_cvcopyMakeBorder",
        PHOTO,
        top=1,
        bot=2,
        left=3,
        right=0,
        type=one_of(0, 1, 2, 3, 4),
        values=(1, 2, 3),
        _dtypes=BYTES,
    ),
    *forward("_image_adjust_lighting", PHOTO, alpha=(0.1, -0.2, 0.3), _dtypes=SINGLE),
    # The ranges leave the random operators no choice.
    *forward(
        "_image_random_brightness _image_random_contrast _image_random_hue",
        PHOTO,
        min_factor=0.3,
        max_factor=0.3,
        _dtypes=SINGLE,
    ),
    *forward(
        "_image_random_saturation",
        PHOTO,
        min_factor=0.25,
        max_factor=0.25,
        _oracle=lambda x, **_: x / 4 + 0.75 * (x @ [0.299, 0.587, 0.114])[..., None],
    ),
    *forward(
        "_image_random_color_jitter",
        PHOTO,
        brightness=1e-7,
        contrast=1e-7,
        saturation=1e-7,
        hue=1e-7,
        _dtypes=SINGLE,
    ),
    *forward("_image_random_lighting", PHOTO, alpha_std=1e-7, _dtypes=SINGLE),
    *forward(
        "_image_random_flip_left_right",
        PHOTO,
        _summary=lambda y: [np.sort([y, y[:, ::-1]], axis=0)],
    ),
    *forward(
        "_image_random_flip_top_bottom", PHOTO, _summary=lambda y: [np.sort([y, y[::-1]], axis=0)]
    ),
]
