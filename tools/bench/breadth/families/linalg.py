"""Factorizations, solves and Fourier transforms."""

from __future__ import annotations

from collections.abc import Iterator

from tools.bench.breadth.cases import Case, both, op
from tools.bench.breadth.inputs import definite
from tools.bench.breadth.libraries import contrib, mx, nd, torch


def cases() -> Iterator[Case]:
    for label, a in (
        ("2000x4", definite(2000, 4)),
        ("64x32", definite(64, 32)),
        ("512", definite(1, 512)),
    ):
        yield from both(
            f"linalg/potrf-{label}",
            [a],
            lambda x: nd.linalg.potrf(x),
            lambda x: torch.linalg.cholesky(x),
        )
        yield op(
            f"linalg/inverse-{label}",
            [a],
            lambda x: nd.linalg.inverse(x),
            lambda x: torch.linalg.inv(x),
        )
        yield op(
            f"linalg/det-{label}", [a], lambda x: nd.linalg.det(x), lambda x: torch.linalg.det(x)
        )
    for label, a in (
        ("2000x4", definite(2000, 4)),
        ("64x32", definite(64, 32)),
        ("256", definite(1, 256)),
    ):
        yield op(
            f"linalg/syevd-{label}",
            [a],
            lambda x: nd.linalg.syevd(x)[1],
            lambda x: torch.linalg.eigh(x),
        )
        yield op(
            f"linalg/svd-{label}",
            [a],
            lambda x: mx.np.linalg.svd(x.as_np_ndarray())[1],
            lambda x: torch.linalg.svd(x),
        )
    yield op(
        "linalg/trsm-512",
        [definite(1, 512), (1, 512, 512)],
        lambda a, b: nd.linalg.trsm(a, b),
        lambda a, b: torch.linalg.solve_triangular(a, b, upper=False),
    )
    yield op(
        "linalg/gelqf-256",
        [(256, 512)],
        lambda x: nd.linalg.gelqf(x)[1].abs(),
        lambda x: torch.linalg.qr(x.T),
    )
    yield op("linalg/syrk-512", [(512, 512)], lambda x: nd.linalg.syrk(x), lambda x: x @ x.T)
    for size in (256, 4096):  # Stock has these on GPUs only.
        yield op(
            f"linalg/fft-{size}", [(32, size)], lambda x: contrib.fft(x), lambda x: torch.fft.fft(x)
        )
