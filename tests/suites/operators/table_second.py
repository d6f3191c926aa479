"""The operators that MXNet 2.0 adds or changes. These run against its beta."""

import numpy as np
from cases import (
    FLAG,
    INTEGERS,
    NUMBERS,
    SINGLE,
    Array,
    dimension,
    draws_of,
    fixed,
    forward,
    given,
    indices,
    one_of,
    own_gradient,
    positive,
    rows,
)
from table_linalg import DEFINITE, OFFSET
from table_random import MANY
from table_updates import (
    COPIED,
    GRADIENT,
    LAMB,
    LISTED,
    MOMENTS,
    ONE,
    SQUARES,
    STEP,
    WEIGHT,
    update,
)

WHOLE = Array("a b", -20, 20)
DIVISOR = Array("b", 1, 7, transform=lambda x: x * (-1) ** np.arange(len(x)))
DISTANCE = Array("b", 0, 3)
MASK = Array(
    "a 1 c", 0, 2, dtype="bool", transform=lambda x: np.floor(x) + (np.arange(x.shape[-1]) == 0)
)
HEADS, DILATION = "a 7 2 b", given([1, 2], "int32")
PICTURE = Array("9 12 3", 0, 255, dtype="uint8")


def scalar_forms(names):
    return " ".join(f"_npi_{name}_scalar" for name in names.split())


ELEMENTWISE = [
    *rows("digamma", positive("a b")),
    *rows("log_sigmoid mish", "a b"),
    *rows("Activation", "a b", act_type=one_of("log_sigmoid", "mish")),
    *forward("_npi_sqrt _npi_exp _npi_log _npi_tanh", Array("a", 1, 9), _dtypes=INTEGERS),
    *forward("_npi_add", Array("a", 0, 99, dtype="uint8"), Array("a", dtype="int8")),
    *forward("_npi_floor_divide", WHOLE, DIVISOR, _dtypes=NUMBERS),
    *forward("_npi_fmod", WHOLE, DIVISOR, _dtypes=NUMBERS),
    *own_gradient("_npi_fmod", WHOLE, DIVISOR),
    *rows("_npi_fmax _npi_fmin _npi_logaddexp", "a b", "b"),
    *rows(scalar_forms("fmax fmin logaddexp"), "a b", scalar=0.5, is_int=False),
    *forward(scalar_forms("floor_divide fmod"), WHOLE, _dtypes=NUMBERS, scalar=3),
    *forward(scalar_forms("rfloor_divide rfmod"), DIVISOR, _dtypes=NUMBERS, scalar=17),
    *forward("_npi_logical_and _npi_logical_or _npi_logical_xor", "a b", "b", _dtypes=INTEGERS),
    *forward(scalar_forms("logical_and logical_or logical_xor"), "a b", _dtypes=INTEGERS, scalar=2),
    *forward("_npi_gcd", WHOLE, DIVISOR, _dtypes=INTEGERS),
    *forward("_npi_bitwise_left_shift _npi_bitwise_right_shift", WHOLE, DISTANCE, _dtypes=INTEGERS),
    *forward(
        scalar_forms("gcd bitwise_left_shift bitwise_right_shift"),
        WHOLE,
        _dtypes=INTEGERS,
        scalar=2,
    ),
    *forward(
        scalar_forms("rbitwise_left_shift rbitwise_right_shift"),
        DISTANCE,
        _dtypes=INTEGERS,
        scalar=9,
    ),
]

ARRAYS = [
    *forward("broadcast_to", "a 1 1", shape=(0, 3, 0)),
    *rows("_npi_triu", "a b c", k=OFFSET),
    *forward("_npi_tri", N=dimension("a"), M=dimension("b"), k=OFFSET, dtype="int32"),
    *forward("_npi_tril_indices", n=dimension("a"), m=dimension("b"), k=OFFSET),
    *forward("_npi_fill_diagonal", "9 3", val=(7, 8), wrap=FLAG, _into=(0,)),
    *rows("_npi_rollaxis", "a b c", axis=one_of(0, 2, -1), start=one_of(0, 1, 3)),
    *forward("_npi_repeats", "3 b", repeats=(2, 0, 3), axis=0),
    *own_gradient("_npi_repeats", "a 3", repeats=(2, 0, 3), axis=1, _oracle=np.repeat),
    *rows("_npi_cross", "a 3", "a 3"),
    *own_gradient("_npi_cross", "a 3", "3", _oracle=np.cross),
    *own_gradient("_npi_cross", "2 a", "a 3", axisa=0, axisc=0, _oracle=np.cross),
    *rows("_npi_cross", "a 2", "a 2"),
    *rows("_npi_kron", "a b", "c d e"),
    *forward(
        "_npi_interp",
        Array("9", transform=np.sort),
        "9",
        "a b",
        _dtypes=("float64",),
        left=one_of(None, 5),
    ),
    *forward(
        "_npi_interp", "9", "9", _dtypes=("float64",), period=1.5, x_scalar=4, x_is_scalar=True
    ),
    *rows("_npx_index_add", "3 4 b", indices("2 5", 3, "int32"), "5 b"),
    *rows("_npx_index_update", "3 4 b", given([[0, 2], [1, 3]], "int32"), "2 b"),
    *rows("_npi_advanced_indexing", "5 b", given([4, 0, 3], "int64")),
    *forward("_contrib_dynamic_reshape", "a b c", given([0, -1])),
    *rows("_npi_cholesky", DEFINITE, lower=True),
    *forward("_npi_cholesky", DEFINITE, lower=False),
    *rows("_npi_qr", "a b c"),
    *forward("_npi_matrix_rank", "3 b c", positive("3")),
    *forward(
        "_npi_matrix_rank_none_tol",
        Array("3 4", whole=True, transform=lambda x: np.concatenate([x, x])),
        finfoEps32=2**-23,
        finfoEps64=2**-52,
    ),
    *forward("_npi_lstsq", "a b", "a c"),
]

LAYERS = [
    *rows("masked_softmax", "a b c", MASK, temperature=one_of(None, 2)),
    *forward("masked_log_softmax", "a b c", MASK),
    *rows(
        "_contrib_sldwin_atten_score", HEADS, HEADS, DILATION, _dtypes=SINGLE, w=2, symmetric=FLAG
    ),
    *rows(
        "_contrib_sldwin_atten_context",
        "a 7 2 5",
        HEADS,
        DILATION,
        _dtypes=SINGLE,
        w=2,
        symmetric=True,
    ),
    *forward(
        "_contrib_sldwin_atten_mask_like",
        *("2 7 2 3", DILATION, given([7, 4], "int32")),
        _dtypes=SINGLE,
        w=2,
        symmetric=False,
    ),
    *forward(
        "_image_random_flip_left_right", Array("4 6 3", 0, 255, dtype="uint8"), p=one_of(0, 1)
    ),
    *forward("_image_random_crop", PICTURE, xrange=(0.5, 0.5), yrange=(1, 1), width=5, height=4),
    *forward(
        "_image_random_resized_crop",
        PICTURE,
        width=12,
        height=9,
        area=(1, 1),
        ratio=(4 / 3, 4 / 3),
        _oracle=lambda picture, **_: picture,
    ),
]

RANDOM = [
    *draws_of("_npi_laplace", loc=1, scale=2, size=MANY),
    # Stock's draws are biased for many trials, which frontend_2 checks against the formula.
    *draws_of("_random_binomial", n=one_of(5, 30), p=0.3, shape=MANY),
    *draws_of("_sample_binomial", given([40]), given([0.8]), shape=MANY),
    *draws_of("_sample_categorical", given([0.1, 0.2, 0.7]), shape=MANY),
    *draws_of("_sample_multinomial", given([30]), given([[0.1, 0.2, 0.7]]), shape=MANY),
]

UPDATES = [
    *update("adam_update", MOMENTS, **STEP),
    *update("ftml_update", (SQUARES, SQUARES, WEIGHT), lr=0.1, wd=0.05, t=3, clip_grad=0.3),
    *update("rmsprop_update", (SQUARES,), rho=0.8, epsilon=0.1, **STEP),
    *update(
        "rmspropalex_update", (Array(WEIGHT, -0.5, 0.5), SQUARES, WEIGHT), momentum=0.5, **STEP
    ),
    # Stock adds the decay to the gradient in place, which Emmex leaves alone.
    *update(
        "_adabelief_update", MOMENTS, mixed="_mp_adabelief_update", last=(ONE,), lr=0.1, eta=0.7
    ),
    *update(
        "_multi_adabelief_update",
        MOMENTS,
        mixed="_multi_mp_adabelief_update",
        count=2,
        last=(ONE,),
        etas=(0.5, 1),
        **LISTED,
    ),
    *update("_multi_lans_update", MOMENTS, count=2, **LAMB, **GRADIENT),
    *forward("_multi_mp_lans_update", *COPIED * 2, _into=(0, 5), _dtypes=SINGLE, **LAMB),
    *forward("multi_sum_sq", fixed("a"), fixed("b c"), _dtypes=SINGLE, num_arrays=2, scale=0.5),
]

CASES = ELEMENTWISE + ARRAYS + LAYERS + RANDOM + UPDATES
