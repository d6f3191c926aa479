"""The wheel and the git URL give an Emmex that trains as stock does, away from the checkout."""

import base64
import csv
import hashlib
import json
import shutil
import subprocess
import zipfile

import pytest

from tests.suites.frontend.training import SCRIPT, STYLES, arguments_for, assert_follows
from tools.build.environments import python_of
from tools.build.paths import DEPS, ROOT


@pytest.fixture(scope="session")
def stocks_losses():
    command = [*python_of("stock"), SCRIPT, *arguments_for(*STYLES)]
    return json.loads(subprocess.check_output(command))


def losses_in(venv):
    script = shutil.copy(SCRIPT, venv.folder)
    return json.loads(venv.run("emmex", "python", script, *arguments_for(*STYLES)))


def test_networks_follow_stocks_loss(venv, stocks_losses):
    assert_follows(losses_in(venv), stocks_losses)


def test_each_keeps_its_numpy(oldest, newest):
    code = "import mxnet, numpy; print(numpy.__version__)"
    assert oldest.on_emmex(code) == "1.23.5"
    assert int(newest.on_emmex(code).split(".")[0]) >= 2


def test_only_the_packages_own_libraries_are_loaded(venv, build):
    maps = venv.on_emmex("import mxnet; print(open('/proc/self/maps').read())")
    files = {line.split(maxsplit=5)[-1] for line in maps.splitlines()}
    site = venv.site_packages()
    assert f"{site}/emmex/native/lib/mxnet-1.9/libmxnet.so" in files
    foreign = (f"{site}/mxnet/", f"{build}/", f"{DEPS}/envs/build/")
    assert [file for file in files if file.startswith(foreign)] == []


def test_no_file_of_the_frontend_changes(venv):
    venv.on_emmex("import mxnet")
    site = venv.site_packages()
    rows = list(csv.reader((site / "mxnet-1.9.1.dist-info" / "RECORD").read_text().splitlines()))
    files = {str(file.relative_to(site)) for file in site.glob("mxnet/**/*") if file.is_file()}
    assert files <= {name for name, _, _ in rows}
    for name, recorded, _ in rows:
        if recorded:
            digest = base64.urlsafe_b64encode(hashlib.sha256((site / name).read_bytes()).digest())
            assert recorded == f"sha256={digest.decode().rstrip('=')}", name


def test_it_names_the_licences_of_what_it_carries(wheel):
    with zipfile.ZipFile(wheel) as archive:
        listed = archive.read("emmex/native/share/doc/Emmex/third-party/packages.txt").decode()
    assert {"onednn", "libhwy", "libstdcxx"} <= {line.split()[0] for line in listed.splitlines()}


@pytest.fixture
def git_url(tmp_path):
    """A repository of the working tree as it is now."""
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = subprocess.check_output(listing, cwd=ROOT, text=True).split("\0")[:-1]
    for name in names:
        if (ROOT / name).exists():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, tmp_path / name)
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@localhost"]
    for command in (["init", "--quiet"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Add"]):
        subprocess.run([*git, *command], cwd=tmp_path, check=True, stdout=subprocess.DEVNULL)
    return f"git+{tmp_path.as_uri()}"


@pytest.mark.slow
@pytest.mark.parametrize(("base", "numpy"), [("stock", "numpy==1.23.5"), ("newest", "numpy")])
def test_the_git_url_installs_and_trains(new_venv, git_url, stocks_losses, base, numpy):
    venv = new_venv(base)
    venv.install(git_url, numpy)
    venv.install_frontend()
    assert_follows(losses_in(venv), stocks_losses)
