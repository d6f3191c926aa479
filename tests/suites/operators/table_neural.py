from cases import (
    FLAG,
    SINGLE,
    Array,
    dimension,
    fixed,
    forward,
    given,
    indices,
    one_of,
    positive,
    rows,
)

IMAGES = "a 4 6 7"
WINDOW = {"kernel": (3, 2), "stride": one_of((1, 1), (2, 1)), "pad": one_of((0, 0), (1, 1))}
STATISTICS = ("b", "b", fixed("b"), fixed(positive("b")))
LENGTHS = indices("b", 5, low=1)
GATES = {"rnn_relu": 1, "rnn_tanh": 1, "gru": 3, "lstm": 4}


def recurrent(mode, layers, directions):
    """With 3 inputs and states of 4."""
    widths = [3] + [4 * directions] * (layers - 1)
    size = sum(directions * GATES[mode] * 4 * (width + 4 + 2) for width in widths)
    states = [f"{layers * directions} b 4"] * (2 if mode == "lstm" else 1)
    options = {"mode": mode, "num_layers": layers, "bidirectional": directions == 2}
    return rows(
        "RNN",
        "a b 3",
        Array(str(size), -0.5, 0.5),
        *states,
        state_size=4,
        state_outputs=FLAG,
        _dtypes=SINGLE,
        **options,
    )


CASES = [
    *rows("FullyConnected", "a b c", "d b*c", "d", num_hidden=dimension("d")),
    *rows(
        "Convolution Convolution_v1", IMAGES, "6 2 3 2", "6", num_filter=6, num_group=2, **WINDOW
    ),
    *rows("Deconvolution", IMAGES, "4 3 3 2", num_filter=6, num_group=2, **WINDOW),
    *rows(
        "Pooling Pooling_v1",
        IMAGES,
        pool_type=one_of("max", "avg", "sum"),
        pooling_convention=one_of("valid", "full"),
        **WINDOW,
    ),
    *rows("im2col", IMAGES, dilate=(1, 2), **WINDOW),
    *rows("col2im", "a 12 12", output_size=(4, 5), kernel=(2, 2)),
    *rows("Activation", "a b", act_type=one_of("relu", "sigmoid", "softrelu", "softsign", "tanh")),
    *rows("LeakyReLU", "a b", act_type=one_of("elu", "gelu", "leaky", "selu"), slope=0.3),
    *rows("LeakyReLU", "a b c", "b", act_type="prelu"),
    *rows("LeakyReLU", "a b c 3", "a b", act_type="prelu"),
    *rows(
        "softmax log_softmax softmin", "a b c", axis=one_of(0, 1, -1), temperature=one_of(None, 2.0)
    ),
    *rows("softmax", "b 4", indices("b", 5, "int32", 1), use_length=True),
    *rows("SoftmaxActivation", "a b c", mode="channel", _dtypes=SINGLE),
    *rows("SoftmaxActivation", "a b", _dtypes=SINGLE),
    *rows("BatchNorm", "a b c 3", *STATISTICS, fix_gamma=False, use_global_stats=FLAG),
    *rows("BatchNorm", "a b c 3", indices("b", 2, low=1), *STATISTICS[1:]),
    *rows("BatchNorm_v1", "a b c 3", *STATISTICS, fix_gamma=False, _dtypes=SINGLE),
    *rows(
        "_contrib_SyncBatchNorm",
        "a b c 3",
        *STATISTICS,
        fix_gamma=False,
        key=dimension("b"),
        _dtypes=SINGLE,
    ),
    *forward(
        "_contrib_BatchNormWithReLU",
        "a b",
        *STATISTICS,
        fix_gamma=False,
        use_global_stats=True,
        _oracle=lambda x, gamma, beta, mean, variance, **_: (
            (x - mean) / (variance + 1e-3) ** 0.5 * gamma + beta
        ).clip(0),
    ),
    *rows("InstanceNorm", "a b c 3", "b", "b", _dtypes=SINGLE),
    *rows("LayerNorm", "a 5 c", "5", "5", axis=1),
    *rows("GroupNorm", IMAGES, "2", "2", num_groups=2),
    *rows("L2Normalization", IMAGES, mode=one_of("channel", "instance", "spatial")),
    *rows("LRN", IMAGES, nsize=3, alpha=0.5, _dtypes=SINGLE),
    *rows("Embedding", indices("a b", 6), "6 3", input_dim=6, output_dim=3, _dtypes=SINGLE),
    *forward(
        "_contrib_SparseEmbedding",
        indices("a b", 6),
        "6 3",
        input_dim=6,
        output_dim=3,
        _dtypes=SINGLE,
    ),
    *rows(
        "SoftmaxOutput",
        "a 4",
        indices("a", 4),
        grad_scale=2,
        use_ignore=FLAG,
        ignore_label=1,
        normalization=one_of("null", "batch", "valid"),
    ),
    *rows(
        "SVMOutput",
        "a 4",
        indices("a", 4),
        margin=0.5,
        regularization_coefficient=2,
        use_linear=FLAG,
    ),
    *rows(
        "LinearRegressionOutput LogisticRegressionOutput MAERegressionOutput",
        "a b",
        fixed("a b"),
        grad_scale=2,
    ),
    *rows("MakeLoss", "a b", grad_scale=2, normalization=one_of("null", "batch", "valid")),
    *rows("softmax_cross_entropy", "a 4", indices("a", 4)),
    *rows(
        "IdentityAttachKLSparseReg",
        Array("a b", 0.1, 0.9),
        fixed(Array("b", 0.1, 0.9)),
        penalty=0.1,
        _dtypes=SINGLE,
    ),
    *rows("SequenceLast SequenceMask SequenceReverse", "4 b c", LENGTHS, use_sequence_length=True),
    *rows("SequenceLast SequenceMask", "b 4 c", LENGTHS, use_sequence_length=True, axis=1),
    *(case for mode in GATES for case in recurrent(mode, 1, 1) + recurrent(mode, 2, 2)),
    *rows("CTCLoss", "7 2 4", given([[1, 1, 3], [2, 0, 0]]), _dtypes=SINGLE),
    *rows(
        "CTCLoss",
        "7 2 4",
        given([[0, 0, 2], [2, 1, 1]]),
        given([6, 7]),
        given([3, 2]),
        use_data_lengths=True,
        use_label_lengths=True,
        blank_label="last",
        _dtypes=SINGLE,
    ),
    *rows("_contrib_interleaved_matmul_selfatt_qk", "a b 18", heads=2, _dtypes=SINGLE),
    *rows(
        "_contrib_interleaved_matmul_selfatt_valatt", "a b 18", "2*b a a", heads=2, _dtypes=SINGLE
    ),
    *rows("_contrib_interleaved_matmul_encdec_qk", "a b 6", "c b 12", heads=2, _dtypes=SINGLE),
    *rows(
        "_contrib_interleaved_matmul_encdec_valatt", "c b 12", "2*b a c", heads=2, _dtypes=SINGLE
    ),
    *rows(
        "_contrib_hawkesll",
        positive("b 3"),
        Array("3", 0.1, 0.9),
        positive("3"),
        fixed(positive("b 3")),
        fixed(positive("b 4")),
        indices("b 4", 3, "int32"),
        LENGTHS,
        fixed(Array("b", 13, 15)),
    ),
]
