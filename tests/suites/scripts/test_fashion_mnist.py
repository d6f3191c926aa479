"""The download that stands in for Debian's package, from a server on loopback."""

import gzip
import os
import shutil
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from tools.build.fashion_mnist import FILES, fill, from_debian, from_url
from tools.build.process import RunError


@pytest.fixture
def served(tmp_path):
    return shutil.copytree(os.environ["EMMEX_FASHION_MNIST"], tmp_path / "served")


@pytest.fixture
def sources(served, monkeypatch):
    """The usual two, on a machine without apt."""
    monkeypatch.setenv("PATH", "")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = partial(SimpleHTTPRequestHandler, directory=served)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield [from_debian, partial(from_url, url=f"http://127.0.0.1:{server.server_port}")]
        server.shutdown()


def test_the_download_follows_when_there_is_no_apt(served, sources, tmp_path):
    fill(tmp_path / "data", sources)
    kept = {path.name: path.read_bytes() for path in (tmp_path / "data").iterdir()}
    assert kept == {name: (served / name).read_bytes() for name in FILES}


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: path.write_bytes(gzip.compress(b"other")), "has the wrong checksum"),
        (lambda path: os.truncate(path, 100), "cannot read"),
        (os.remove, "404"),
    ],
    ids=["altered", "truncated", "missing"],
)
def test_a_bad_download_is_refused_and_not_kept(served, sources, tmp_path, damage, message):
    damage(served / FILES[1])
    with pytest.raises(RunError, match=message) as failure:
        fill(tmp_path / "data", sources)
    assert FILES[1] in str(failure.value).splitlines()[2]
    assert list((tmp_path / "data").iterdir()) == []


def test_files_put_there_by_hand_need_no_source(served):
    fill(served, [lambda _: pytest.fail("nothing should be fetched")])
    assert all((served / name).is_file() for name in FILES)
