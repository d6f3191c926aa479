"""Emmex shares a process with other numerical libraries, whichever is imported first."""

import pytest

PROGRAM = """
    import importlib, sys
    import numpy as np

    x = np.random.RandomState(0).rand(256, 256).astype("float32")
    square = x.astype("float64") @ x

    def with_mxnet(mx):
        try:
            mx.nd.dot(mx.nd.ones((2, 3)), mx.nd.ones((2, 3)))
        except mx.MXNetError:  # A C++ exception has been thrown and caught.
            return mx.nd.dot(mx.nd.array(x), mx.nd.array(x)).asnumpy()

    def with_torch(torch):
        try:
            torch.ones(2, 3) @ torch.ones(2, 3)
        except RuntimeError:  # As a convolution, which PyTorch gives to a oneDNN of its own.
            t = torch.from_numpy(x)
            return torch.conv2d(t[:, :, None, None], t.T[:, :, None, None])[:, :, 0, 0].numpy()

    WORK = {
        "mxnet": with_mxnet,
        "torch": with_torch,
        "scipy.linalg": lambda linalg: linalg.blas.sgemm(1, x, x),
        "cv2": lambda cv2: cv2.gemm(x, x, 1, None, 0),
    }
    for name in sys.argv[1:] * 2:
        np.testing.assert_allclose(WORK[name](importlib.import_module(name)), square, rtol=1e-4)
        print(name)
"""
# The frontend itself imports NumPy, SciPy and OpenCV early, so this is the only way to be first.
LIBRARY_FIRST = "import ctypes, emmex.native; ctypes.CDLL(str(emmex.native.library('1.9')))"


@pytest.fixture(scope="module")
def with_torch(new_venv, wheel):
    venv = new_venv("pytorch", "--system-site-packages")
    venv.install(wheel)
    venv.install_frontend()
    return venv


@pytest.mark.parametrize(
    ("start", "order"),
    [("", ["cv2", "scipy.linalg", "mxnet"]), (LIBRARY_FIRST, ["mxnet", "scipy.linalg", "cv2"])],
    ids=["after", "before"],
)
def test_with_scipy_and_opencv(newest, start, order):
    assert newest.on_emmex(f"    {start}{PROGRAM}", *order).split() == order * 2


@pytest.mark.parametrize("order", [["torch", "mxnet"], ["mxnet", "torch"]], ids=["after", "before"])
def test_with_pytorch(with_torch, order):
    assert with_torch.on_emmex(PROGRAM, *order).split() == order * 2


def test_arrays_cross_to_pytorch_and_back_without_a_copy(with_torch):
    code = """
        import mxnet as mx, torch
        ours, theirs = mx.nd.zeros(2), torch.zeros(2)
        torch.from_dlpack(ours.to_dlpack_for_write())[0] = 3
        shared = mx.nd.from_dlpack(torch.utils.dlpack.to_dlpack(theirs))
        shared += ours
        shared.wait_to_read()
        print(theirs.tolist())
    """
    assert with_torch.on_emmex(code) == "[3.0, 0.0]"
