import numpy as np
from cases import FLAG, Array, fixed, forward, given, one_of, own_gradient, rows

OFFSET = one_of(-1, 0, 1)


def dominant(x):
    return x + 6 * np.eye(x.shape[-1])


def definite(x):
    return dominant(x @ np.swapaxes(x, -1, -2))


def as_tensor(x):
    return dominant(x).reshape(2, 3, 6)


REGULAR = Array("a b b", -1, 1, transform=dominant)
DEFINITE = Array("a b b", transform=definite)
LOWER = Array("a b b", -1, 1, transform=lambda x: np.tril(dominant(x)))
# Matrices of over 8 rows go to LAPACK, in their own dtype.
LARGE_REGULAR = Array("2 11 11", -1, 1, transform=dominant)
LARGE_DEFINITE = Array("2 11 11", -1, 1, transform=definite)
LARGE_LOWER = Array("2 11 11", -1, 1, transform=lambda x: np.tril(dominant(x)))
TENSOR = Array("6 6", -1, 1, transform=as_tensor)


def in_order(values, vectors=None):
    order = np.argsort(values)
    ordered = [np.take_along_axis(values, order, -1)]
    if vectors is not None:
        ordered.append(np.abs(np.take_along_axis(vectors, order[..., None, :], -1)))
    return ordered


def fourier_pairs(x):
    return np.fft.fft(x).astype(complex).view(float)


def sketch(x, places, signs, out_dim):
    return (x * signs) @ np.eye(out_dim)[places[0].astype(int)]


CASES = [
    *rows("dot", "a b c", "c d"),
    *rows("dot", "c a", "d c", transpose_a=True, transpose_b=True),
    *rows("batch_dot _linalg_gemm2", "a b b", "a b b", transpose_a=FLAG, transpose_b=FLAG),
    *rows("_linalg_gemm", "b a c", "c a d", "b a d", alpha=2, beta=-3, axis=0),
    *rows("_np_dot", "a b c", "d c e"),
    *rows("_np_dot _npi_matmul", "a b c", "c"),
    *own_gradient("_npi_matmul", "a 1 b c", "d c e"),
    *rows("_npi_tensordot", "a b c", "c d a", a_axes_summed=(0, 2), b_axes_summed=(2, 0)),
    *rows("_npi_tensordot_int_axes", "a b c", "b c d", axes=2),
    *rows(
        "_npi_einsum", "a b c", "a c d", subscripts=one_of("...jk,...kl", "ijk,ikl", "ijk,ikl->lji")
    ),
    *rows("_npi_einsum", "a b b", subscripts=one_of("ijj", "...ii->...i", "i...")),
    *own_gradient("khatri_rao", "a c", "b c", "d c"),
    *rows("_linalg_syrk", "a b c", transpose=FLAG, alpha=2),
    *rows("_linalg_trmm _linalg_trsm", LOWER, "a b b", transpose=FLAG, rightside=FLAG, alpha=2),
    *rows("_linalg_potrf _npi_cholesky _linalg_syevd", DEFINITE),
    *rows("_linalg_potri _linalg_sumlogdiag", LOWER),
    *rows("_linalg_inverse _linalg_det _linalg_slogdet", REGULAR),
    *rows("_linalg_gelqf", "a 3 5"),
    *rows("_linalg_trsm _linalg_trmm", LARGE_LOWER, "2 11 11", transpose=FLAG, rightside=FLAG),
    *rows("_linalg_potrf", LARGE_DEFINITE),
    *rows("_linalg_potri", LARGE_LOWER),
    *rows("_linalg_inverse _linalg_slogdet _linalg_gelqf", LARGE_REGULAR),
    *rows("_npi_solve", LARGE_REGULAR, "2 11 c"),
    *forward("_npi_eigvalsh", LARGE_DEFINITE),
    *own_gradient("_npi_svd", "a 3 5", _summary=lambda *factors: [np.abs(x) for x in factors]),
    *rows("_linalg_extractdiag _linalg_makediag", "a b b", offset=OFFSET),
    *rows("_linalg_extracttrian", "a b b", offset=OFFSET, lower=FLAG),
    *rows("_linalg_maketrian", "a 6", offset=OFFSET, lower=FLAG),
    *rows("_npi_solve", REGULAR, "a b c"),
    *forward("_npi_solve", REGULAR, "a b c", _dtypes=("int32", "int64")),
    *rows("_npi_tensorinv", TENSOR, ind=2),
    *rows("_npi_tensorsolve", TENSOR, "2 3"),
    *forward("_npi_eig _npi_eigvals", DEFINITE, _summary=in_order),
    *forward("_npi_eigvals", LOWER, _summary=in_order),
    *forward("_npi_eigh _npi_eigvalsh", "a b b", UPLO=one_of("L", "U"), _summary=in_order),
    *forward("_npi_pinv", "a b c", fixed(Array("a", 0.1, 0.5))),
    *own_gradient("_npi_pinv_scalar_rcond", "a b c", rcond=one_of(1e-6, 0.4)),
    *rows("_npi_norm", "a b c", ord=one_of(2, 3, -1.5), axis=(1,), keepdims=FLAG, flag=-1),
    *own_gradient("_npi_norm", "a 3 4", ord=2, axis=(1, 2), flag=one_of(0, 1, 2)),
    *forward("_contrib_fft", "a b", _oracle=fourier_pairs),
    *forward(
        "_contrib_ifft",
        "a 6",
        _oracle=lambda x: 3 * np.fft.ifft(x.astype(float).view(complex)).real,
    ),
    *forward(
        "_contrib_count_sketch",
        "a 3",
        given([[1, 0, 1]]),
        given([[1, -1, -1]]),
        out_dim=2,
        _oracle=sketch,
    ),
]
