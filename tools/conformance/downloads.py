"""Answers the tests' downloads with generated files. No request reaches the network."""

from __future__ import annotations

import io
import os
import subprocess
import sys
from typing import Any
from urllib.parse import urlsplit

import requests

from tools.conformance import generate
from tools.conformance.libraries import environment_of


def send(_adapter: object, request: Any, **_: object) -> requests.Response:
    name = urlsplit(request.url).path.rpartition("/")[2]
    if not generate.maker_of(name):
        raise requests.ConnectionError(f"the harness has no stand-in for {request.url}")
    file = generate.path_of(name)
    if not file.exists():
        # Always by stock, so that a fault of ours cannot get into both libraries' input.
        command = [sys.executable, "-m", "tools.conformance.generate", name]
        subprocess.run(command, env=environment_of("stock"), check=True)
    response = requests.Response()
    response.status_code, response.url, response.raw = (
        200,
        request.url,
        io.BytesIO(file.read_bytes()),
    )
    return response


def intercept() -> None:
    requests.adapters.HTTPAdapter.send = send
    for name, module in list(sys.modules.items()):
        if name.startswith("mxnet.") and "check_sha1" in vars(module):
            # A generated file cannot have the original's hash.
            vars(module)["check_sha1"] = lambda file, _: os.path.exists(file)
