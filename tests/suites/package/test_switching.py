"""The ways to put `import mxnet` on Emmex, and the `emmex` command of the pip package."""

import json
import re

import pytest

WHOSE = "import mxnet; print('emmex' if '/emmex/' in mxnet.base._LIB._name else 'stock')"
IN_CHILD = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {WHOSE!r}], check=True)"


@pytest.fixture
def enabled(venv):
    venv.run("emmex", "enable")
    yield venv
    venv.run("emmex", "disable")


def test_installing_the_package_switches_nothing(oldest):
    assert oldest.run("python", "-c", WHOSE) == "stock"


@pytest.mark.parametrize("words", [["whose.py"], ["-m", "whose"], ["-uWignore", "whose.py"]])
def test_a_program_gets_its_arguments_and_keeps_its_status(oldest, words):
    program = f"{WHOSE}\nimport sys; print(__name__, sys.argv[1:]); sys.exit(7)"
    (oldest.folder / "whose.py").write_text(program)
    result = oldest.attempt("emmex", "python", *words, "-I", "a b")
    assert (result.returncode, result.stdout) == (7, "emmex\n__main__ ['-I', 'a b']\n")


@pytest.mark.parametrize("words", [["-I"], ["-uE"], ["-X", "dev", "-S"]])
def test_an_option_that_would_bring_stock_back_is_refused(oldest, words):
    assert "would keep Emmex from starting" in oldest.failure("emmex", "python", *words, "-c", "")


def test_children_inherit_it(venv):
    assert venv.on_emmex(IN_CHILD) == "emmex"


def test_activate_serves_the_process_and_its_children(venv):
    code = f"import emmex; emmex.activate(); {IN_CHILD}; {WHOSE}"
    assert venv.run("python", "-c", code).split() == ["emmex", "emmex"]


def test_it_is_too_late_to_activate_after_the_import(oldest):
    code = "import mxnet, emmex; emmex.activate()"
    assert "mxnet is already imported" in oldest.failure("python", "-c", code)


def test_the_users_path_and_sitecustomize_are_kept(oldest, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.note = 'customized'")
    code = f"import sys; print(sys.note); {WHOSE}"
    assert oldest.on_emmex(code, PYTHONPATH=str(tmp_path)).split() == ["customized", "emmex"]


def test_an_importer_of_the_old_kind_does_no_harm(oldest):
    finder = "type('Finder', (), {'find_module': lambda *_: None})()"
    assert oldest.on_emmex(f"import sys; sys.meta_path.insert(1, {finder}); {WHOSE}") == "emmex"


def test_enable_serves_every_program(enabled):
    assert enabled.run("python", "-I", "-c", WHOSE) == "emmex"
    assert json.loads(enabled.run("emmex", "doctor", "--json"))["enabled"]


def test_enable_loads_next_to_nothing_until_mxnet_is_imported(enabled):
    code = "import sys; print(*sys.modules)"
    with_it = set(enabled.run("python", "-c", code).split())
    enabled.run("emmex", "disable")
    added = with_it - set(enabled.run("python", "-c", code).split())
    # Newer Pythons load that codec to read any .pth file.
    assert added - {"__future__", "encodings.utf_8_sig"} == {"emmex", "emmex.hook"}


def test_disable_brings_stock_back(oldest):
    oldest.run("emmex", "enable")
    assert "no longer enabled" in oldest.run("emmex", "disable")
    assert oldest.run("python", "-c", WHOSE) == "stock"
    assert "was not enabled" in oldest.run("emmex", "disable")


def test_python_starts_cleanly_if_the_package_goes_while_enabled(enabled):
    package = enabled.site_packages() / "emmex"
    away = package.rename(package.with_name("away"))
    try:
        assert enabled.attempt("python", "-c", "").stderr == ""
    finally:
        away.rename(package)


@pytest.mark.parametrize(
    ("libinfo", "message"),
    [
        ('__version__ = "1.6.0"', r"version 1\.6\.0\. Replace it with:\n.* mxnet==1\.9\.1"),
        ("", "which is not MXNet"),
    ],
)
@pytest.mark.parametrize("command", [["python", "-c", "import mxnet"], ["enable"], ["doctor"]])
def test_an_unsupported_frontend_is_named(oldest, tmp_path, libinfo, message, command):
    (tmp_path / "mxnet").mkdir()
    (tmp_path / "mxnet" / "__init__.py").touch()
    (tmp_path / "mxnet" / "libinfo.py").write_text(libinfo)
    result = oldest.attempt("emmex", *command, PYTHONPATH=str(tmp_path))
    assert result.returncode == 1
    assert re.search(message, result.stdout + result.stderr)


def test_mxnet_stays_optional_where_it_is_missing(new_venv, wheel):
    venv = new_venv("test")
    venv.install("--no-deps", wheel)
    assert venv.on_emmex("import importlib.util as u; print(u.find_spec('mxnet'))") == "None"
    assert "ModuleNotFoundError" in venv.failure("emmex", "python", "-c", "import mxnet")
    assert "pip install --no-deps mxnet==1.9.1" in venv.failure("emmex", "enable")


def test_doctor_shows_what_is_in_use(venv):
    findings = json.loads(venv.run("emmex", "doctor", "--json", OMP_NUM_THREADS="3"))
    site = venv.site_packages()
    assert findings["frontend"] == f"mxnet 1.9.1 ({site}/mxnet)"
    assert findings["library"] == f"{site}/emmex/native/lib/mxnet-1.9/libmxnet.so"
    assert "libemmex.so" in findings["loaded"]
    assert (findings["threads"], findings["enabled"], findings["problem"]) == (3, False, None)
    assert re.search(r"^CPU features +\S", venv.run("emmex", "doctor"), re.MULTILINE)


def test_other_words_go_to_the_native_program(oldest, settings):
    assert settings["CMAKE_PROJECT_VERSION"] in oldest.run("emmex", "--version")
    assert "nowhere" in oldest.failure("emmex", "inspect", "nowhere")
    assert {"train", "predict", "python", "doctor"} <= set(oldest.run("emmex", "--help").split())
