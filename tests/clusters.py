"""A real Ray cluster on this machine, started as an operator starts one."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from iris_ray.serve.child import free_port
from iris_ray.serve.cluster import end_processes, local_environment

ROOT = Path(__file__).parents[1]
RAY = str(Path(sys.executable).with_name("ray"))


class Cluster:
    def __init__(self, folder):
        self.address, self.dashboard, self.nodes = f"127.0.0.1:{free_port()}", free_port(), []
        self.environment = os.environ | local_environment(folder)
        subprocess.run([RAY, "get-auth-token", "--generate"], env=self.environment, check=True, capture_output=True)

    def start_head(self):
        self._start("--head", f"--port={self.address.partition(':')[2]}", f"--dashboard-port={self.dashboard}")
        while self.ray_job("list").wait():
            assert self.nodes[0].poll() is None
            time.sleep(1)

    def add_node(self):
        ports = "--dashboard-agent-listen-port=0", "--min-worker-port=21000", "--max-worker-port=21999"
        self._start(f"--address={self.address}", *ports)

    def _start(self, *flags):
        common = "--block", "--node-ip-address=127.0.0.1", "--num-cpus=2", f"--object-store-memory={2**28}"
        self.nodes.append(
            psutil.Popen([RAY, "start", *common, *flags], env=self.environment, stdout=subprocess.DEVNULL)
        )

    def kill_node(self, node):
        self.nodes.remove(node)
        end_processes([*node.children(recursive=True), node])

    def processes(self, title, nodes=None):
        found = []
        for process in (each for node in nodes or self.nodes for each in node.children(recursive=True)):
            with suppress(psutil.Error):
                found += [process] * (title in " ".join(process.cmdline()))
        return found

    def ray_job(self, verb, *arguments):
        command = [RAY, "job", verb, f"--address=http://127.0.0.1:{self.dashboard}", *map(str, arguments)]
        return subprocess.Popen(
            command, env=self.environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )

    def submit(self, job, *arguments):
        return self.ray_job("submit", "--", sys.executable, ROOT / "jobs" / job, *arguments)


@contextmanager
def running_cluster():
    with tempfile.TemporaryDirectory(prefix="iris-", dir="/tmp", ignore_cleanup_errors=True) as folder:
        cluster = Cluster(Path(folder))
        try:
            cluster.start_head()
            yield cluster
        finally:
            for node in cluster.nodes[::-1]:
                cluster.kill_node(node)


def finished(job):
    output = job.communicate()[0]
    assert job.returncode == 0, output
    return output


def until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result
