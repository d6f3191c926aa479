"""Jobs whose processes each have a machine of their own, as a network namespace."""

import shutil
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import mxnet as mx
import pytest
from jobs import wait_for

TIMEOUT_SECONDS = 4
JUNK = """
import os, socket, time
def connection():
    while True:
        try:
            return socket.create_connection(("10.9.0.1", 9091))
        except ConnectionRefusedError:
            time.sleep(0.05)
silent = [connection() for _ in range(300)]
greeting = (b'{"emmex": 3, "challenge": "", "role": "worker", "workers": 2, "servers": 1, '
            b'"host": ""}\\n{"proof": ""}\\n')
for junk in (os.urandom(100000), b"GET / HTTP/1.1\\r\\n\\r\\n", b"[" * 4000 + b"\\n", b"x" * 10**7,
             b"{}\\n", b'{"emmex": "1"}\\n', b'{"failed": "x", "lost": []}\\n', greeting):
    with connection() as line:
        try:
            line.sendall(junk)
            line.shutdown(socket.SHUT_WR)
            assert b"node" not in line.recv(1000)
        except OSError:
            pass
print("null")
"""


class Network:
    """Machine N has the address 10.9.0.(N + 1) on eth0, and all hang on one bridge."""

    def __init__(self, size):
        if not shutil.which("ip"):
            pytest.skip("iproute2 is not installed")
        self.holders = []
        self.hub = self.new_namespace(["unshare", "--map-root-user", "--net"])
        self.ip(self.hub, "link add hub up type bridge")
        self.machines = []
        for number in range(size):
            machine = self.new_namespace([*self.hub, "unshare", "--net"])
            pid = self.holders[-1].pid
            self.ip(self.hub, f"link add port{number} type veth peer name eth0 netns {pid}")
            self.ip(self.hub, f"link set port{number} master hub up")
            self.ip(machine, f"address add 10.9.0.{number + 1}/24 dev eth0")
            self.ip(machine, "link set eth0 up")
            self.ip(machine, "link set lo up")
            self.machines.append(machine)

    def new_namespace(self, command):
        """Gives the words that run a command inside it."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.holders.append(subprocess.Popen([*command, "sh", "-c", "echo; exec cat"], **pipes))
        if not self.holders[-1].stdout.readline():
            pytest.skip("this system allows no network namespaces")
        return ["nsenter", f"--target={self.holders[-1].pid}", "-U", "-n", "--preserve-credentials"]

    def ip(self, namespace, words):
        subprocess.run([*namespace, "ip", *words.split()], check=True)

    def close(self):
        for holder in self.holders:
            holder.communicate()


@pytest.fixture
def network():
    with closing(Network(5)) as made:
        yield made


def start(job, network, servers, workers=2):
    """The scheduler has machine 0, and the workers and the server the next ones."""
    job.variables = {
        "DMLC_PS_ROOT_URI": "10.9.0.1",
        "DMLC_PS_ROOT_PORT": 9091,
        "DMLC_INTERFACE": "eth0",
        "DMLC_NUM_WORKER": workers,
        "DMLC_NUM_SERVER": servers,
        "EMMEX_JOB_TIMEOUT": TIMEOUT_SECONDS,
        "EMMEX_JOB_TOKEN": "secret",
    }
    roles = [("scheduler", 0), *(("worker", n) for n in range(workers)), *[("server", 0)] * servers]
    return [
        job.start(role, machine, DMLC_RANK=rank)
        for (role, rank), machine in zip(roles, network.machines)
    ]


def work_until_told(idle_seconds=0):
    store, stop = mx.kv.create("dist_sync"), mx.nd.zeros(500000)
    store.init(0, stop)
    while True:
        stop[:] = float(Path("stop").exists())
        store.pushpull(0, stop)
        if stop[-1].asscalar():
            return "stopped"
        Path(f"working-{store.rank}").touch()
        time.sleep(idle_seconds * store.rank)


def working(job, network, servers, *arguments):
    job.write(work_until_told, *arguments)
    processes = start(job, network, servers)
    wait_for(job.folder / "working-0")
    wait_for(job.folder / "working-1")
    return processes


@pytest.mark.parametrize(
    ("servers", "victim", "name"),
    [(0, 2, "worker 1 on"), (1, 2, "worker 1 on"), (1, 3, "server 0 on"), (1, 0, "the scheduler")],
)
def test_survivors_name_the_killed(job, network, servers, victim, name):
    processes = working(job, network, servers)
    processes.pop(victim).popen.kill()
    for process in processes:
        assert f"KVStore: {name}" in process.last_words()


@pytest.mark.parametrize("servers", [0, 1])
def test_survivors_name_a_machine_that_is_cut_off(job, network, servers):
    processes = working(job, network, servers)
    network.ip(network.hub, "link set port2 nomaster")
    assert "KVStore" in processes.pop(2).last_words()
    for process in processes:
        assert "(10.9.0.3)" in process.last_words()


def test_a_cut_that_the_scheduler_cant_see_ends_the_job_too(job, network):
    processes = working(job, network, 1)
    for port in (2, 3):
        network.ip(network.hub, f"link set port{port} type bridge_slave isolated on")
    for process in processes:
        last_words = process.last_words()
        assert all(part in last_words for part in ("lost its connection", "worker 1", "server 0"))


@pytest.mark.parametrize("servers", [0, 1])
def test_an_idle_worker_is_not_dead(job, network, servers):
    processes = working(job, network, servers, 2 * TIMEOUT_SECONDS)
    (job.folder / "stop").touch()
    assert [process.result() for process in processes[1:3]] == ["stopped"] * 2
    assert {process.status() for process in processes} == {0}


def test_junk_at_the_schedulers_port_changes_nothing(job, network):
    processes = working(job, network, 1)
    job.spawn([*network.machines[4], sys.executable, "-c", JUNK], {}).result()
    listening = [
        subprocess.check_output([*machine, "ss", "-Hltn"], text=True).split()[3::5]
        for machine in network.machines[:4]
    ]
    assert listening == [["10.9.0.1:9091"], [], [], []]
    (job.folder / "stop").touch()
    assert {process.status() for process in processes} == {0}


def bytes_sent(size, compression):
    def count():
        line = next(x for x in Path("/proc/net/dev").read_text().splitlines() if "eth0" in x)
        return int(line.split()[9])

    store, gradient = mx.kv.create("dist_sync"), mx.nd.ones(size)
    if compression:
        store.set_gradient_compression({"type": compression})
    store.init(0, gradient)
    mx.nd.waitall()
    store._barrier()
    before = count()
    store.pushpull(0, gradient)
    mx.nd.waitall()
    store._barrier()
    return count() - before


@pytest.mark.parametrize(
    ("workers", "servers", "compression", "share"),
    [(4, 0, "", 1.5), (4, 0, "2bit", 3 / 16), (2, 1, "", 1)],
)
def test_a_worker_sends_no_more_than_it_must(job, network, workers, servers, compression, share):
    job.write(bytes_sent, 4_000_000, compression)
    for worker in start(job, network, servers, workers)[1 : 1 + workers]:
        assert worker.result() == pytest.approx(share * 16_000_000, rel=0.1)
