"""Creation, layout, indexing, reductions and ordering."""

import numpy as np
from cases import (
    FLAG,
    NUMBERS,
    SINGLE,
    dimension,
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

ANY = "a b c"
AXIS = one_of(0, 1, -1)
AXES = one_of(None, (1,), (0, 2), (-1,))
DTYPE = one_of("float32", "float64", "int32")
OFFSET = one_of(-1, 0, 1)
PLACES = given([[0, 1, 1], [1, 0, 1]])
WITH_NAN = given([[1, np.nan, 3], [np.nan, 2, 5]])
RANGE = {"begin": (None, 1), "end": (None, 4), "step": (-1, 2)}
REPEATING = indices("a b", 3)
MASK = given([[1, 0, 1], [0, 0, 1]], "bool")

CREATION = [
    *forward("_zeros _ones _npi_zeros _npi_ones", shape=shape("a b"), dtype=DTYPE),
    *forward("_zeros_without_dtype", shape=shape("a b"), dtype=one_of(0, 4)),
    *forward("_full", shape=shape("a b"), value=3, dtype=DTYPE),
    *forward("_set_value", "a b", src=3, _into=(0,), _oracle=lambda x, src: x * 0 + src),
    *forward("_npi_full_like", "a b", fill_value=3, dtype=one_of(None, "int32")),
    *forward(
        "_arange",
        start=one_of(-2, 1),
        stop=one_of(7, 9),
        step=one_of(1, 2),
        repeat=one_of(1, 2),
        dtype=DTYPE,
    ),
    *forward("_npi_arange", start=5, stop=one_of(None, 2, 9), step=0.75),
    *forward(
        "_contrib_arange_like", ANY, start=2, step=0.5, repeat=one_of(1, 2), axis=one_of(None, 1)
    ),
    *forward("_linspace _npi_logspace", start=-1, stop=2, num=dimension("a"), endpoint=FLAG),
    *forward("_eye _npi_eye", N=dimension("a"), M=dimension("b"), k=OFFSET, dtype=DTYPE),
    *forward("_npi_identity", shape=shape("a a")),
    *forward("_npi_blackman _npi_hamming _npi_hanning", M=one_of(1, 4, 7)),
    *forward("_npi_indices", dimensions=shape("a b")),
    *forward("shape_array size_array", ANY),
    *forward("_npi_diag_indices_from", "a a a"),
    *forward("_contrib_index_array", ANY, axes=one_of(None, (2, 0), (-1,))),
]

LAYOUT = [
    *rows("Reshape", "a b 4", shape=one_of((0, -1), (-3, -2), (-2,), (0, 0, -4, 2, -1))),
    *rows("_np_reshape", ANY, newshape=shape("c -1")),
    *rows("_npx_reshape", "a 1 4", newshape=one_of((-2, -3, -4), (-5, -6, 2, -1), (-1,))),
    *rows("reshape_like", "a*b c", "d a b", lhs_begin=0, lhs_end=1, rhs_begin=1),
    *rows("Flatten transpose _np_transpose", ANY),
    *forward("_np_atleast_1d _np_atleast_2d _np_atleast_3d", "", "a", "a b"),
    *rows("transpose _np_transpose", ANY, axes=(1, 2, 0)),
    *rows("expand_dims", ANY, axis=AXIS),
    *rows("squeeze _np_squeeze", "1 a 1", axis=one_of(None, (0,), (0, -1))),
    *rows("SwapAxis", ANY, dim1=AXIS, dim2=1),
    *rows("_np_moveaxis", ANY, source=(0, 1), destination=(-1, 0)),
    *rows("_np_roll", ANY, shift=one_of((-7,), (1,)), axis=one_of(None, (1,), (0, 2))),
    *rows("reverse _npi_flip", ANY, axis=one_of((0,), (1, 2))),
    *own_gradient("_npi_rot90", ANY, k=one_of(-1, 1, 2, 4), axes=one_of((0, 1), (2, 0))),
    *rows("broadcast_to", "a 1", shape=(0, 3)),
    *rows("_npi_broadcast_to", "a 1", shape=shape("c a b")),
    *rows("broadcast_axis", "1 a 1", axis=(0, 2), size=(2, 3)),
    *rows("broadcast_like", "a 1", "b c", lhs_axes=(1,), rhs_axes=(0,)),
    *rows("tile", "a b", reps=one_of((2,), (2, 1, 3))),
    *rows("repeat", ANY, repeats=2, axis=one_of(None, 0, -1)),
    *rows("depth_to_space space_to_depth", "a 8 4 2*b", block_size=2),
    *rows("Concat _rnn_param_concat", "a b", "a c", dim=1),
    *rows("_npi_concatenate", "a b", "a c", axis=one_of(None, 1, -1)),
    *rows("stack _npi_stack", "a b", "a b", axis=AXIS),
    *rows("_npi_vstack _npi_hstack _npi_dstack _npi_column_stack", "a b", "a b"),
    *rows("_npi_vstack _npi_hstack _npi_dstack _npi_column_stack", "a", "a"),
    *rows("SliceChannel", "a 3 b", num_outputs=3, squeeze_axis=FLAG),
    *rows("_split_v2 _npi_hsplit", "a 6 b", indices=(0, 1, 4), axis=1, sections=one_of(0, 3)),
    *rows("_npi_dsplit", "a b 6", indices=(0, 1, 4), axis=2, sections=one_of(0, 3)),
    *rows(
        "Pad",
        "a b 4 5",
        mode=one_of("constant", "edge", "reflect"),
        pad_width=(0, 0, 0, 0, 1, 2, 3, 0),
        constant_value=2,
    ),
    *own_gradient(
        "_npi_pad",
        "4 5",
        mode=one_of("constant", "edge", "reflect", "symmetric", "maximum", "minimum"),
        pad_width=((1, 2), (3, 0)),
    ),
    *rows("diag _np_diag _np_diagflat _npi_tril", "a b", k=OFFSET),
    *rows("diag _np_diag", "a", k=OFFSET),
    *rows("_np_diagonal _np_trace", ANY, offset=OFFSET, axis1=one_of(0, 2), axis2=1),
]

INDEXING = [
    *rows("slice", "a 5", **RANGE),
    *rows("slice", "a 5", begin=(0, -3), end=(2, 4), step=None),
    *own_gradient("_slice_assign", "a 5", "a 2", **RANGE),
    *forward("_slice_assign_scalar", "a 5", scalar=7, **RANGE),
    *rows("slice_axis", ANY, axis=AXIS, begin=1, end=one_of(None, 2)),
    *rows("slice_like", "6 6", "a b", axes=one_of((), (-1,))),
    *rows("Crop", "a b 5 6", offset=(1, 2), h_w=(3, 3), center_crop=FLAG, _dtypes=SINGLE),
    *rows("take", ANY, indices("d 2", 7, low=-3), axis=one_of(1, -1), mode=one_of("clip", "wrap")),
    *rows(
        "pick", ANY, indices("a c", 7, low=-3), axis=1, keepdims=FLAG, mode=one_of("clip", "wrap")
    ),
    *own_gradient("batch_take", "a 3", indices("a", 3, "int32")),
    *forward("fill_element_0index", "a 3", "a", indices("a", 3), _dtypes=SINGLE),
    *forward("one_hot", indices("a b", 5, low=-1), depth=4, on_value=3, off_value=-1, dtype=DTYPE),
    *forward(
        "_onehot_encode", indices("a", 3), "a 3", _oracle=lambda at, like: np.eye(3)[at.astype(int)]
    ),
    *rows("gather_nd", ANY, PLACES),
    *rows("scatter_nd", "3 c", PLACES, shape=shape(ANY)),
    *forward(
        "_scatter_set_nd",
        "2 2",
        "3",
        PLACES,
        shape=(2, 2),
        _oracle=lambda base, new, *_, **__: [[base[0, 0], new[0]], new[1:]],
    ),
    *forward("_ravel_multi_index", PLACES, shape=shape("a b")),
    *forward("_unravel_index", indices("c", 12), shape=(3, 4)),
    *rows("_contrib_index_copy", "4 a", given([3, 0], "int64"), "2 a"),
    *rows("_contrib_boolean_mask", "4 a", given([1, 0, 0, 1])),
    *forward("_npx_nonzero", REPEATING, _dtypes=NUMBERS),
    *forward(
        "_npi_unique",
        REPEATING,
        return_index=FLAG,
        return_inverse=FLAG,
        return_counts=FLAG,
        axis=one_of(None, 0),
    ),
    *forward(
        "_npi_bincount", indices("9", 5, "int32"), "9", has_weights=True, minlength=one_of(0, 8)
    ),
    *forward("_npi_delete", ANY, int_ind=one_of(0, -1), axis=one_of(None, 1)),
    *forward("_npi_delete", "a 5", start=1, stop=None, step=2, axis=1),
    *forward("_npi_delete", "a 5", given([3, 0], "int64"), axis=1),
    *forward("_npi_insert_scalar", "a b", "a", int_ind=one_of(0, -1), axis=1),
    *forward(
        "_npi_insert_slice",
        "a 5",
        val=7,
        start=1,
        stop=None,
        step=2,
        axis=one_of(None, 1),
        _oracle=lambda x, axis, **_: np.insert(x, slice(1, None, 2), 7, axis),
    ),
    *forward("_npi_insert_tensor", "a 5", "a 3", given([4, 0, 4], "int64"), axis=1),
    *forward(
        "_npi_boolean_mask_assign_scalar",
        "2 3 a",
        MASK,
        value=7,
        start_axis=0,
        _oracle=lambda x, mask, **_: np.where(mask[..., None], 7, x),
    ),
    *forward(
        "_npi_boolean_mask_assign_tensor",
        "2 3",
        MASK,
        "3",
        start_axis=0,
        _oracle=lambda x, mask, new, **_: np.where(mask, new[[[0, 0, 1], [0, 0, 2]]], x),
    ),
    *forward("_npi_share_memory", "a", "a"),
]

REDUCTIONS = [
    *rows("sum mean prod max min", ANY, axis=AXES, keepdims=FLAG, exclude=FLAG),
    *forward("nansum nanprod", WITH_NAN, axis=one_of(None, 0, 1)),
    *forward("_square_sum", "a b", axis=1, _oracle=lambda x, axis: (x * x).sum(axis)),
    *rows("_np_sum _np_prod _np_max _np_min _npi_mean", ANY, axis=AXES, keepdims=FLAG),
    *forward(
        "_np_sum _npi_mean _np_all _np_any", indices(ANY, 2), axis=AXES, _dtypes=(*NUMBERS, "bool")
    ),
    *forward("_npi_mean", given([100, 100, 7], "int8"), dtype="int8"),
    *own_gradient("_npi_std _npi_var", ANY, axis=AXES, ddof=one_of(0, 1), keepdims=FLAG),
    *rows("_npi_average", ANY, positive("b"), axis=(1,)),
    *rows("norm", ANY, ord=one_of(1, 2), axis=one_of((1,), (0, 2)), keepdims=FLAG),
    *rows("moments", ANY, axes=one_of((1,), (0, 2)), keepdims=FLAG),
    *rows("_np_cumsum", ANY, axis=one_of(None, 0, -1)),
    *rows("_npi_diff", "a 5", n=one_of(1, 2), axis=-1),
    *rows("_npi_ediff1d", "a b", "c", to_end_arr_given=True, to_begin_scalar=one_of(None, 3)),
    *forward("argmax argmin _npi_argmax _npi_argmin", ANY, axis=AXIS, keepdims=FLAG),
    *forward("argmax_channel", "a b"),
    *forward("_npx_constraint_check", given([True, True], "bool")),
    *rows("sort", ANY, axis=AXIS, is_ascend=FLAG),
    *forward("argsort", ANY, axis=one_of(None, 0, -1), is_ascend=FLAG, dtype=DTYPE),
    *rows("topk", ANY, axis=AXIS, k=2, ret_typ=one_of("value", "both"), is_ascend=FLAG),
    *forward("topk", ANY, axis=one_of(None, 1), k=2, ret_typ=one_of("indices", "mask")),
    *forward("_histogram", ANY, bin_cnt=4, range=(-1, 2)),
    *forward("_histogram", ANY, fixed(given([-1.5, 0, 0.25, 1]))),
    *forward(
        "_npi_percentile",
        ANY,
        given([0, 37, 100]),
        axis=AXES,
        keepdims=FLAG,
        interpolation=one_of("linear", "lower", "higher", "midpoint", "nearest"),
    ),
]

CASES = CREATION + LAYOUT + INDEXING + REDUCTIONS
