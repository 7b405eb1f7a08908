"""The ways to start and stop the application."""

import json
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from iris_ray import IrisError
from iris_ray.runtime.cluster import local_environment
from iris_ray.serve.local import SERVE, child_server, free_port, local_server
from tests.clusters import http_client
from tests.support import choice, png

pytestmark = pytest.mark.cluster

ROOT = Path(__file__).parents[2]


@pytest.fixture
def ray_home():
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as folder:
        yield local_environment(Path(folder))


RUN_UNTIL_SIGNAL = """
import fcntl, json, socket, struct, sys
from tests.serve.shutdown import run_until_signal

model, store, stop, network, load = sys.argv[1:]
if network == "own":
    SET_FLAGS, UP_AND_RUNNING = 0x8914, 0x49
    fcntl.ioctl(socket.socket(), SET_FLAGS, struct.pack("16sH22x", b"lo", UP_AND_RUNNING))
print(json.dumps(run_until_signal(model, store, int(stop), load == "busy")))
"""


@pytest.fixture(scope="module")
def runs(siglip_folder, tmp_path_factory):
    """Two servers in turn on one store, and the file of the second's system calls.

    That one has a network namespace with loopback alone, so that a failure shows in the trace and reaches nobody.
    """
    store, trace = tmp_path_factory.mktemp("store"), tmp_path_factory.mktemp("calls") / "trace"
    traced = ["unshare", "--map-root-user", "--net", "strace", "-f", "--seccomp-bpf", "-e", "trace=connect,sendto"]
    if not (shutil.which("unshare") and shutil.which("strace")) or subprocess.run([*traced, "true"]).returncode:
        traced = []

    def run(stop, prefix=(), load="idle"):
        arguments = siglip_folder, store, str(stop.value), "own" if prefix else "shared", load
        result = subprocess.run(
            [*prefix, sys.executable, "-c", RUN_UNTIL_SIGNAL, *arguments], capture_output=True, cwd=ROOT
        )
        assert result.returncode == 0, result.stderr.decode()
        return json.loads(result.stdout)

    busy = signal.SIGTERM, traced and [*traced, "-o", trace], "busy"
    return SimpleNamespace(idle=run(signal.SIGINT), busy=run(*busy), trace=trace)


def test_a_restart_encodes_nothing(runs):
    first, second = (each["reply"] for each in (runs.idle, runs.busy))
    assert (first["iris"]["encoded"], second["iris"]["encoded"]) == (20, 0)
    assert first["answers"] == second["answers"]


def test_either_signal_to_every_process_leaves_no_process_and_no_folder(runs):
    assert [(each["status"], each["left"]) for each in (runs.idle, runs.busy)] == [(0, [])] * 2


def test_after_sigterm_to_every_process_each_request_is_answered_or_refused_with_its_cause(runs):
    statuses = {name: status for name, (status, _) in runs.busy["stopping"].items()}
    assert statuses == {"new": 503, "running": 200, "endless": 503}
    assert "drain_seconds" in runs.busy["stopping"]["endless"][1]


def test_serves_proxy_hands_on_the_host_that_a_client_names(runs):
    assert runs.idle["hosts"] == {"localhost": 200, "iris.example": 200, "other.example": 403}


def test_the_server_contacts_no_other_host(runs):
    if not runs.trace.exists():
        pytest.skip("needs strace and network namespaces")
    found = re.findall(r'inet_addr\("(.*?)"\)|inet_pton\(AF_INET6, "(.*?)"', runs.trace.read_text())
    addresses = {four or six for four, six in found}
    assert addresses and addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}


def test_serve_run_starts_the_local_config(siglip_folder, tmp_path, ray_home):
    config = yaml.safe_load((ROOT / "serve_configs/local.yaml").read_text())
    config["http_options"]["port"] = port = free_port()
    config["applications"][0]["args"] |= {"model": str(siglip_folder), "allowed_origins": ["http://localhost:3000"]}
    (path := tmp_path / "local.yaml").write_text(yaml.safe_dump(config))
    with (
        child_server([str(Path(sys.executable).with_name("serve")), "run", str(path)], port, ray_home) as server,
        http_client(server.url) as http,
    ):
        assert server.client.system_one("state", choice([png(0)])).iris.encoded == 1
        preflights = [
            http.options("/v1/systemone", headers={"Origin": origin, "Access-Control-Request-Method": "POST"})
            for origin in ("http://localhost:3000", "http://localhost:3001")
        ]
    assert [each.status_code for each in preflights] == [200, 403]


CLUSTER = """
import os, subprocess, sys
from iris_ray.runtime.cluster import local_cluster

def watch_blocks(replica):
    from iris_ray.memory.blocks import Block
    Block.unpickled = []
    Block.__setstate__ = lambda block, state: vars(block).update(state) or Block.unpickled.append(block)

def where_blocks_lie(replica):
    from iris_ray.memory.blocks import Block
    regions = [(*(int(end, 16) for end in line.split()[0].split("-")), line) for line in open("/proc/self/maps")]
    starts = [block.values_TW.ctypes.data for block in Block.unpickled]
    return {"plasma" in line for low, high, line in regions for start in starts if low <= start < high}

with local_cluster(2**30, verbose=False):
    import ray
    from ray import serve
    from iris_ray.serve.local import SERVE, child_server, free_port

    os.chdir(sys.argv[1])  # The cluster's processes stay where they started.
    port, address = free_port(), ray.get_runtime_context().gcs_address
    join = [*SERVE, "--model", "model", "--store", "store", "--address", address, "--port", str(port)]
    with child_server(join, port, {"IRIS_RAY_DRAIN_SECONDS": "600"}) as server:
        print("second:", subprocess.run(join, capture_output=True, text=True, timeout=300).stderr.splitlines()[-1])
        (name,) = (each for each in ray.util.list_named_actors(True) if "HeadHigh" in each["name"])
        head = ray.get_actor(**name)
        ray.get(head.__ray_call__.remote(watch_blocks))
        server.client.system_one("state", {"q": {"type": "choice", "criteria": {"a": None}}})
        print("in shared memory:", ray.get(head.__ray_call__.remote(where_blocks_lie)))
    print("status", server.process.wait(0))
    print("left", list(serve.status().applications), "alive", ray.nodes()[0]["Alive"])
"""


@pytest.fixture(scope="module")
def joined(siglip_folder, tmp_path_factory):
    """The folder and the output of a server that joins a cluster that runs already."""
    shutil.copytree(siglip_folder, (folder := tmp_path_factory.mktemp("joined")) / "model")
    result = subprocess.run([sys.executable, "-c", CLUSTER, folder], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return folder, result.stdout


def test_it_joins_a_cluster_and_leaves_it_running(joined):
    assert "left [] alive True" in joined[1]


def test_an_idle_server_does_not_wait_out_drain_seconds(joined):
    assert "status 0" in joined[1]  # `child_server` kills one that outlives SIGTERM by a minute.


def test_relative_paths_are_those_of_the_command_and_not_of_the_cluster(joined):
    assert len(list(joined[0].glob("store/blocks/*/*.safetensors"))) == 1


def test_a_second_server_is_refused_and_the_first_goes_on(joined):
    assert re.search("second: error: .* already runs an application named iris-ray", joined[1])


def test_a_head_replica_reads_blocks_from_shared_memory(joined):
    assert "in shared memory: {True}" in joined[1]


def test_a_model_that_fails_to_load_in_a_replica_gives_its_one_line(siglip_folder, tmp_path):
    broken = shutil.copytree(siglip_folder, tmp_path / "broken")
    (broken / "model.safetensors").write_bytes(b"junk")
    with (
        pytest.raises(IrisError, match=r"^the server could not start: .*broken cannot be loaded"),
        local_server(str(broken)),
    ):
        pass


@pytest.mark.weights
@pytest.mark.browser
def test_the_demo_picks_abstains_and_reuses():
    result = subprocess.run([*SERVE[:-1], "demo", "--precision", "auto"], capture_output=True, text=True, check=True)
    for line in ("→ chelsea.png", "→ coffee.png", 'bus" → none of these', "0 encoded, 17 reused", "bit for bit"):
        assert line in result.stdout
    for line in ('out" → link: Sign out', "Edit, in 1042 3 March", "basket, in No. 2", 'password" → none of these'):
        assert line in result.stdout
