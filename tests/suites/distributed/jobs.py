"""Starts the processes of a job on Emmex, one by one, as a cluster's scripts would."""

import inspect
import json
import os
import socket
import subprocess
import sys
import textwrap
import time
from pathlib import Path

from tools.conformance.libraries import environment_of

EMMEX = str(Path(os.environ["EMMEX_BUILD_DIR"], "bin", "emmex"))
PATIENCE_SECONDS = 120
PROGRAM = """\
import ctypes, json, os, sys, time
from pathlib import Path
import mxnet as mx
import numpy as np

def wait_for(name):
    while not Path(name).exists():
        time.sleep(0.01)

def error_of(call, *arguments):
    try:
        call(*arguments)
        mx.nd.waitall()
    except mx.MXNetError as error:
        return str(error)

{source}
print(json.dumps({name}(*{arguments!r}), default=lambda array: array.asnumpy().tolist()))
"""


def wait_for(path):
    """Programs have this and `error_of` too."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not Path(path).exists():
        assert time.monotonic() < deadline, f"{path} never came"
        time.sleep(0.01)


def error_of(call, *arguments):
    raise AssertionError(f"only a program can try {call}{arguments}")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def clean_environment():
    return environment_of("emmex") | {"OMP_NUM_THREADS": "1"}


class Process:
    def __init__(self, command, env, folder, name):
        self.out, self.err = folder / f"{name}.out", folder / f"{name}.err"
        with self.out.open("w") as out, self.err.open("w") as err:
            self.popen = subprocess.Popen(command, env=env, cwd=folder, stdout=out, stderr=err)

    def status(self):
        return self.popen.wait(PATIENCE_SECONDS)

    def result(self):
        assert self.status() == 0, self.err.read_text()
        return json.loads(self.out.read_text().splitlines()[-1])

    def last_words(self):
        assert self.status() == 1, self.err.read_text()
        return self.err.read_text()


class Job:
    """A worker runs a function that needs nothing of its module, and prints its result as JSON."""

    def __init__(self, folder):
        self.folder, self.processes = folder, []
        self.variables = {"DMLC_PS_ROOT_URI": "127.0.0.1", "DMLC_PS_ROOT_PORT": free_port()}

    def close(self):
        for process in self.processes:
            process.popen.kill()
            process.popen.wait()

    def write(self, function, *arguments):
        source = textwrap.dedent(inspect.getsource(function))
        text = PROGRAM.format(source=source, name=function.__name__, arguments=arguments)
        (self.folder / "program.py").write_text(text)

    def spawn(self, command, variables):
        env = clean_environment() | {"HOME": str(self.folder)}  # For the job's token.
        env |= {name: str(value) for name, value in variables.items()}
        name = f"process-{len(self.processes)}"
        self.processes.append(Process(list(map(str, command)), env, self.folder, name))
        return self.processes[-1]

    def start(self, role, prefix=(), **variables):
        command = [*prefix, sys.executable, "program.py"]
        return self.spawn(command, self.variables | {"DMLC_ROLE": role} | variables)

    def start_all(self, workers, servers, **variables):
        self.variables |= {"DMLC_NUM_WORKER": workers, "DMLC_NUM_SERVER": servers} | variables
        self.workers = [self.start("worker", DMLC_RANK=rank) for rank in range(workers)]
        self.servers = [self.start("server", DMLC_RANK=rank) for rank in range(servers)]
        self.scheduler = self.start("scheduler")

    def run(self, function, *arguments, workers=2, servers=0, **variables):
        """Gives the workers' results, once every process has ended well."""
        self.write(function, *arguments)
        self.start_all(workers, servers, **variables)
        results = [worker.result() for worker in self.workers]
        for process in (*self.servers, self.scheduler):
            assert process.status() == 0, process.err.read_text()
        return results

    def launch(self, *words, **variables):
        return self.spawn([EMMEX, "launch", *words], variables)
