"""The ways in which a job's processes are started and find each other."""

import ctypes
import json
import os
import signal
import sys
import time
from pathlib import Path

import mxnet as mx
import pytest
from jobs import EMMEX, error_of, free_port, wait_for

ODD_WORDS = ["two words", "it's", '"$HOME" `id`; *', "", "--json", "-n", "line\nbreak", "\\"]
ECHO = "import json, os, sys; print(json.dumps([sys.argv[1:], dict(os.environ), os.getcwd()]))"
# Stands in for ssh and a login there.
SSH = """#!/bin/sh
echo "$@" >> "$(dirname "$0")/calls"
exec 3<&0
cd / && env -i PATH="$PATH" setsid --fork --wait sh <&3
"""


def summed_ranks():
    store = mx.kv.create("dist_sync")
    x = mx.nd.full(1, store.rank + 1)
    store.init("x", x)
    store.pushpull("x", x)
    return store.rank, x


def lines_of(process):
    assert process.status() == 0, process.err.read_text()
    pairs = [line[1:].split("] ", 1) for line in process.out.read_text().splitlines()]
    return {label: json.loads(rest) for label, rest in pairs}


def assert_ends(pid):
    for _ in range(1000):
        try:
            if Path(f"/proc/{pid}/stat").read_text().split()[2] == "Z":
                return
        except (FileNotFoundError, ProcessLookupError):
            return
        time.sleep(0.01)
    pytest.fail(f"process {pid} lives on")


@pytest.fixture(params=["here", "ssh"])
def launch(request, job, tmp_path):
    if request.param == "here":
        return job.launch
    (tmp_path / "ssh").write_text(SSH)
    (tmp_path / "ssh").chmod(0o755)
    (tmp_path / "hosts").write_text(
        "\ufeff# Two\r\nme@127.0.0.1:2222 slots=2\r\nlocalhost # last\r\n"
    )
    path = f"{tmp_path}:{os.environ['PATH']}"
    return lambda *words: job.launch("-H", "hosts", *words, PATH=path)


@pytest.mark.parametrize("launcher", ["torchrun", "open mpi", "mpich", "slurm"])
def test_other_launchers_variables_are_enough(job, launcher):
    port = free_port()
    rank_name, size_name, others = {
        "torchrun": ("RANK", "WORLD_SIZE", {"MASTER_ADDR": "localhost", "MASTER_PORT": port - 1}),
        "open mpi": (
            "OMPI_COMM_WORLD_RANK",
            "OMPI_COMM_WORLD_SIZE",
            {"OMPI_COMM_WORLD_LOCAL_SIZE": 2},
        ),
        "mpich": ("PMI_RANK", "PMI_SIZE", {"MPI_LOCALNRANKS": 2}),
        "slurm": ("SLURM_PROCID", "SLURM_NTASKS", {"SLURM_STEP_NODELIST": "127.0.0.[1-2,7],x"}),
    }[launcher]
    others |= {} if launcher == "torchrun" else {"DMLC_PS_ROOT_PORT": port}
    job.write(summed_ranks)
    command = [sys.executable, "program.py"]
    workers = [job.spawn(command, {rank_name: rank, size_name: 2} | others) for rank in (1, 0)]
    assert [worker.result() for worker in workers] == [[1, [3]], [0, [3]]]


def test_the_variables_may_come_through_the_c_api(job):
    def program(variables):
        keys, values = (mx.base.c_str_array(list(each)) for each in zip(*variables.items()))
        assert "DMLC_NUM_WORKER" in error_of(mx.kv.create, "dist_sync")
        mx.base.check_call(mx.base._LIB.MXInitPSEnv(ctypes.c_uint(len(variables)), keys, values))
        return mx.kv.create("dist_sync").rank

    job.variables |= {"DMLC_NUM_WORKER": 2, "DMLC_INTERFACE": "lo"}
    job.write(program, {name: str(value) for name, value in job.variables.items()})
    scheduler = job.start("scheduler")
    workers = [job.spawn([sys.executable, "program.py"], {}) for _ in range(2)]
    assert sorted(worker.result() for worker in workers) == [0, 1]
    assert scheduler.status() == 0


def test_only_holders_of_the_token_are_admitted(job):
    job.write(summed_ranks)
    job.variables |= {"DMLC_NUM_WORKER": 1, "EMMEX_JOB_TOKEN": "secret"}
    scheduler = job.start("scheduler")
    for token in ("", "secretsecret"):
        refusal = job.start("worker", EMMEX_JOB_TOKEN=token).last_words()
        assert "it has another token; set EMMEX_JOB_TOKEN" in refusal
    assert "its job has 1 workers" in job.start("worker", DMLC_NUM_WORKER=2).last_words()
    assert job.start("worker").result() == [0, [1]]
    assert scheduler.status() == 0


def test_without_the_variable_only_the_same_home_is_admitted(job):
    job.write(summed_ranks)
    job.variables |= {"DMLC_NUM_WORKER": 1}
    (job.folder / "other").mkdir()
    scheduler = job.start("scheduler")
    assert "it has another token" in job.start("worker", HOME=job.folder / "other").last_words()
    assert job.start("worker").result() == [0, [1]]
    assert scheduler.status() == 0


def test_a_job_that_never_fills_up_ends(job):
    job.write(summed_ranks)
    job.variables |= {"DMLC_NUM_WORKER": 2, "EMMEX_JOB_START_TIMEOUT": 1}
    assert "could not be reached for 1 s" in job.start("worker").last_words()
    assert "only 0 of 2 workers" in job.start("scheduler").last_words()


def test_launch_runs_a_job(launch, job):
    job.write(summed_ranks)
    lines = lines_of(launch("-n", "2", "-s1", sys.executable, "program.py"))
    assert lines == {"worker 0": [0, [3]], "worker 1": [1, [3]]}


def test_launch_passes_words_and_variables_as_they_are(launch, job):
    options = ["--workers=3", "-s", "0", "--env", f"NOTE={ODD_WORDS[2]}"]
    lines = lines_of(launch(*options, sys.executable, "-c", ECHO, *ODD_WORDS))
    assert sorted(lines) == ["worker 0", "worker 1", "worker 2"]
    for words, env, folder in lines.values():
        assert (words, env["NOTE"], folder) == (ODD_WORDS, ODD_WORDS[2], str(job.folder))
        assert (env["MXNET_UPDATE_ON_KVSTORE"], len(env["EMMEX_JOB_TOKEN"])) == ("0", 32)
    if (job.folder / "calls").exists():
        calls = sorted(
            (job.folder / "calls").read_text().replace("-T -o BatchMode=yes ", "").splitlines()
        )
        assert calls == ["-- localhost sh", *["-p 2222 -- me@127.0.0.1 sh"] * 2]


def test_launch_ends_all_when_one_fails(launch, job):
    script = """
        if [ $DMLC_RANK = 1 ]; then
            until [ -s pid ]; do sleep 0.01; done; printf oops >&2; exit 5
        fi
        trap '' TERM; sleep 1000 & echo $! > pid; wait"""
    process = launch("-n", "2", "-s", "0", "sh", "-c", script)
    assert process.status() == 5
    assert process.err.read_text() == "[worker 1] oops\nemmex: worker 1 exited with status 5\n"
    assert_ends(int((job.folder / "pid").read_text()))


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGKILL])
def test_nothing_outlives_the_launcher(launch, job, sent):
    process = launch("-n", "1", "-s", "0", "sh", "-c", "echo $$ > p; mv p pid; exec sleep 1000")
    wait_for(job.folder / "pid")
    process.popen.send_signal(sent)
    assert process.status() == (130 if sent == signal.SIGINT else -9)
    assert_ends(int((job.folder / "pid").read_text()))


@pytest.mark.parametrize(
    ("words", "hosts", "cause"),
    [
        (["true"], "", "-n must give"),
        (["-n", "2"], "", "command to run is missing"),
        (["-n", "2", "no-such-program"], "", "'no-such-program' can't be started"),
        (["-n", "2", "--interface", "none0", "true"], "", "no interface 'none0'"),
        (["-n", "2", "-H", "hosts", "true"], "# Nobody\n", "names no host"),
        (["-n", "2", "-H", "hosts", "true"], "a\n-oOption\n", "line 2: '-oOption' is not"),
        (["-n", "2", "-H", "hosts", "true"], "a b\n", "only slots=N"),
    ],
)
def test_launch_names_a_mistake(job, words, hosts, cause):
    (job.folder / "hosts").write_text(hosts)
    process = job.spawn([EMMEX, "launch", *words], {})
    assert process.status() in (1, 2)
    assert cause in process.err.read_text()
