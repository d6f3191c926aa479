"""Activates Emmex in a Python that has this folder on PYTHONPATH, installed there or not."""

import importlib
import importlib.util
import os
import sys

FOLDER = os.path.dirname(os.path.abspath(__file__))


def install_hook() -> None:
    if "emmex" not in sys.modules:
        file = os.path.join(os.path.dirname(FOLDER), "__init__.py")
        spec = importlib.util.spec_from_file_location("emmex", file)
        assert spec and spec.loader
        sys.modules["emmex"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules["emmex"])
    importlib.import_module("emmex.hook").install()


def run_hidden_sitecustomize() -> None:
    """This file takes the place of the installation's own, if it has one."""
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != FOLDER]
    this = sys.modules.pop("sitecustomize")
    try:
        if importlib.util.find_spec("sitecustomize"):
            importlib.import_module("sitecustomize")
    finally:
        sys.modules.setdefault("sitecustomize", this)


install_hook()
run_hidden_sitecustomize()
