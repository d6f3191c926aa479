import numpy as np
from cases import (
    FLAG,
    INTEGERS,
    NUMBERS,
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
    within_one,
)

ANY = "a b c"
SCALAR = one_of(-1.5, 0.75, 2.0)
HALVES = given([-2.5, -1.5, -0.5, 0, 0.5, 1.5, 2.5, 2.7])
SPECIAL = given([np.nan, np.inf, -np.inf, 0, 1.5])
FEW = indices("a b", 2, low=-1)
LARGE = indices("a b", 12, low=-12)
COMPARISONS = (
    "equal not_equal greater greater_equal lesser lesser_equal logical_and logical_or logical_xor"
)
NUMPY_COMPARISONS = "equal not_equal greater greater_equal less less_equal"


def spelt(pattern, names):
    return " ".join(pattern.format(name) for name in names.split())


def with_numpy(names):
    return f"{names} {spelt('_npi_{}', names)}"


CASES = [
    *rows(
        with_numpy(
            "negative abs sign square exp expm1 sin cos "
            "arctan sinh cosh tanh arcsinh degrees radians cbrt"
        ),
        ANY,
    ),
    *rows(
        with_numpy("sqrt log log1p log2 log10 reciprocal") + " rsqrt rcbrt gamma gammaln",
        positive(ANY),
    ),
    *rows(with_numpy("tan arcsin arccos arctanh") + " erfinv", within_one(ANY)),
    *rows(with_numpy("arccosh"), Array(ANY, 1.2, 4)),
    *rows(
        "erf relu sigmoid softsign _npx_relu _npx_sigmoid "
        "_copy _np_copy BlockGrad zeros_like ones_like make_loss",
        ANY,
    ),
    *rows("_contrib_round_ste _contrib_sign_ste _contrib_div_sqrt_dim", ANY),
    *forward(with_numpy("floor ceil trunc fix rint logical_not") + "  round", HALVES),
    *forward("_copyto", ANY, _into=(0,)),
    *forward(with_numpy("negative abs sign square"), LARGE, _dtypes=NUMBERS),
    *forward(spelt("_npi_is{}", "nan inf posinf neginf finite"), SPECIAL),
    *forward("_npi_nan_to_num", SPECIAL, nan=2, posinf=one_of(None, 9)),
    *forward("_npi_bitwise_not", LARGE, _dtypes=(*INTEGERS, "bool")),
    *forward("_npi_around", Array(ANY, -90, 90), decimals=one_of(-1, 0, 1)),
    *rows(
        spelt("elemwise_{}", "add sub mul div")
        + " _scatter_elemwise_div "
        + spelt("_{}", "maximum minimum hypot mod"),
        ANY,
        positive(ANY),
    ),
    *forward("_grad_add _identity_with_attr_like_rhs", ANY, ANY),
    *rows("_power", positive(ANY), ANY),
    *rows(
        spelt("broadcast_{}", "add sub mul div maximum minimum hypot mod"), "a 1 c", positive("b 1")
    ),
    *rows(
        spelt("_npi_{}", "add subtract multiply true_divide mod hypot arctan2 ldexp"),
        "a 1 c",
        positive("b 1"),
    ),
    *rows("_npi_copysign", "a 1 c", "b 1"),
    *rows("broadcast_power _npi_power", positive("a 1 c"), "b 1"),
    *forward(
        "broadcast_div broadcast_mod _npi_mod _npi_true_divide",
        LARGE,
        indices("b", 5, low=1),
        _dtypes=INTEGERS,
    ),
    *forward(
        spelt("_npi_{}", "add subtract multiply true_divide"),
        positive("a b"),
        indices("b", 5, "int32", 1),
    ),
    *forward(
        spelt("_npi_{}", "lcm bitwise_and bitwise_or bitwise_xor"), LARGE, LARGE, _dtypes=INTEGERS
    ),
    *forward(
        spelt("_npi_{}_scalar", "lcm bitwise_and bitwise_or bitwise_xor"),
        LARGE,
        scalar=6,
        _dtypes=INTEGERS,
    ),
    *forward(spelt("_{}", COMPARISONS), FEW, FEW, _dtypes=NUMBERS),
    *forward(
        spelt("broadcast_{}", COMPARISONS) + " " + spelt("_npi_{}", NUMPY_COMPARISONS),
        FEW,
        indices("b", 2),
        _dtypes=NUMBERS,
    ),
    *forward(
        spelt("_{}_scalar", COMPARISONS) + " " + spelt("_npi_{}_scalar", NUMPY_COMPARISONS),
        FEW,
        scalar=one_of(0, 1),
        _dtypes=NUMBERS,
    ),
    *rows(
        spelt(
            "_{}_scalar",
            "plus minus rminus mul div rdiv maximum "
            "minimum hypot mod rmod power scatter_plus scatter_minus",
        ),
        positive(ANY),
        scalar=SCALAR,
    ),
    *rows(
        spelt(
            "_npi_{}_scalar",
            "add subtract rsubtract multiply true_divide rtrue_divide "
            "mod rmod power arctan2 ldexp rldexp",
        ),
        positive(ANY),
        scalar=SCALAR,
    ),
    *own_gradient(spelt("_npi_{}_scalar", "rarctan2 copysign rcopysign"), ANY, scalar=SCALAR),
    *rows(
        "_rpower_scalar _npi_rpower_scalar _contrib_gradientmultiplier smooth_l1",
        ANY,
        scalar=one_of(0.75, 2.0),
    ),
    *forward("_plus_scalar", LARGE, scalar=2.5, is_int=FLAG, _dtypes=INTEGERS),
    *forward("_npi_multiply_scalar", LARGE, scalar=3, is_int=FLAG, _dtypes=INTEGERS),
    *rows("hard_sigmoid", ANY, alpha=0.4, beta=0.3),
    *rows("_contrib_quadratic", ANY, a=2, b=-1, c=3),
    *rows("clip", ANY, a_min=-0.5, a_max=1),
    *rows("add_n", ANY, ANY, ANY),
    *rows("Cast", ANY, dtype=one_of("float16", "float32", "float64", "int32")),
    *rows("amp_cast", ANY, dtype="float32", _dtypes=SINGLE),
    *forward("Cast", LARGE, dtype=one_of("int8", "int32", "int64")),
    *forward("amp_multicast", ANY, "a", num_outputs=2, cast_narrow=FLAG, _dtypes=SINGLE),
    *rows("cast_storage", ANY, stype="default"),
    *rows("where", indices("a", 2), "a b", "a b"),
    *rows("_npi_where", indices("a 1", 2, "bool"), "b", "c a b"),
    *own_gradient(
        "_npi_where_lscalar _npi_where_rscalar", indices("a 1", 2, "bool"), "a b", scalar=3
    ),
    *forward("_npi_where_scalar2", FEW, x=2, y=3),
    *rows("_npi_polyval", "a", "b c"),
    *forward(
        "_contrib_allclose",
        given([1, np.nan, 2]),
        fixed(given([1.001, np.nan, 2])),
        rtol=one_of(1e-2, 1e-5),
        equal_nan=FLAG,
    ),
]
