"""The ways to start and stop the application."""

import re
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest
import yaml

from iris_ray import IrisError
from iris_ray.serve.child import SERVE, child_server, free_port, local_server
from iris_ray.serve.cluster import local_environment
from tests.support import choice, pictures

pytestmark = pytest.mark.cluster

ROOT = Path(__file__).parents[2]
ASSETS = {f"<{index}>": data for index, data in enumerate(pictures(20))}


def ask(server):
    return server.ask("state", choice(list(ASSETS)), ASSETS)


def alive(processes):
    return [p.cmdline() for p in psutil.wait_procs(processes, timeout=2)[1] if p.status() != psutil.STATUS_ZOMBIE]


@pytest.fixture
def ray_home():
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as folder:
        yield local_environment(Path(folder))


def test_a_restart_encodes_nothing_and_either_signal_leaves_no_process(siglip_folder, tmp_path):
    replies = []
    for stop in (signal.SIGINT, signal.SIGTERM):
        with local_server(str(siglip_folder), "--store", str(tmp_path)) as server:
            replies.append(ask(server))
            processes = server.processes
            server.process.send_signal(stop)
            assert server.process.wait(60) == 0
            assert alive(processes) == []
    assert [reply.iris.encoded for reply in replies] == [20, 0]
    assert replies[0].answers == replies[1].answers


def test_serve_run_starts_the_local_config(siglip_folder, tmp_path, ray_home):
    config = yaml.safe_load((ROOT / "serve_configs/local.yaml").read_text())
    config["http_options"]["port"] = port = free_port()
    config["applications"][0]["args"]["model"] = str(siglip_folder)
    (path := tmp_path / "local.yaml").write_text(yaml.safe_dump(config))
    with child_server([str(Path(sys.executable).with_name("serve")), "run", str(path)], port, ray_home) as server:
        assert ask(server).iris.encoded == 20


CLUSTER = """
import os, subprocess, sys
from iris_ray.serve.cluster import local_cluster

def watch_blocks(replica):
    from iris_ray.engine import sets
    fetch, sets.watched = sets.fetch_blocks, []
    sets.fetch_blocks = lambda *arguments: sets.watched.extend(blocks := fetch(*arguments)) or blocks

def where_blocks_lie(replica):
    from iris_ray.engine import sets
    regions = [(*(int(end, 16) for end in line.split()[0].split("-")), line) for line in open("/proc/self/maps")]
    starts = [block.values_TW.ctypes.data for block in sets.watched]
    return {"plasma" in line for low, high, line in regions for start in starts if low <= start < high}

with local_cluster(2**30, verbose=False):
    import ray
    from ray import serve
    from iris_ray.serve.child import SERVE, child_server, free_port

    os.chdir(sys.argv[1])  # The cluster's processes stay where they started.
    port, address = free_port(), ray.get_runtime_context().gcs_address
    join = [*SERVE, "--model", "model", "--store", "store", "--address", address, "--port", str(port)]
    with child_server(join, port) as server:
        print("second:", subprocess.run(join, capture_output=True, text=True, timeout=300).stderr.splitlines()[-1])
        (name,) = (each for each in ray.util.list_named_actors(True) if "HeadHigh" in each["name"])
        head = ray.get_actor(**name)
        ray.get(head.__ray_call__.remote(watch_blocks))
        server.ask("state", {"q": {"type": "choice", "criteria": {"a": None}}}, {})
        print("in shared memory:", ray.get(head.__ray_call__.remote(where_blocks_lie)))
    print("left", list(serve.status().applications), "alive", ray.nodes()[0]["Alive"])
"""


@pytest.fixture(scope="module")
def joined(siglip_folder, tmp_path_factory):
    """The folder and the output of one visit to a cluster that runs already."""
    shutil.copytree(siglip_folder, (folder := tmp_path_factory.mktemp("joined")) / "model")
    result = subprocess.run([sys.executable, "-c", CLUSTER, folder], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return folder, result.stdout


def test_it_joins_a_cluster_and_leaves_it_running(joined):
    assert "left [] alive True" in joined[1]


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


ISOLATED = """
import fcntl, socket, struct, sys
SET_FLAGS, UP_AND_RUNNING = 0x8914, 0x49
fcntl.ioctl(socket.socket(), SET_FLAGS, struct.pack("16sH22x", b"lo", UP_AND_RUNNING))

from iris_ray.serve.child import local_server
with local_server(sys.argv[1]) as server:
    print(server.ask("state", {"q": {"type": "choice", "criteria": {"a": None}}}, {}).answers["q"].choice)
"""


def test_the_server_contacts_no_other_host(siglip_folder, tmp_path):
    """In a network namespace with loopback alone, so that a failure shows in the trace and reaches nobody."""
    isolate = ["unshare", "--map-root-user", "--net"]
    trace = ["strace", "-f", "--seccomp-bpf", "-e", "trace=connect,sendto", "-o", tmp_path / "trace"]
    if (
        not (shutil.which("unshare") and shutil.which("strace"))
        or subprocess.run([*isolate, *trace, "true"]).returncode
    ):
        pytest.skip("needs strace and network namespaces")
    result = subprocess.run([*isolate, *trace, sys.executable, "-c", ISOLATED, siglip_folder], capture_output=True)
    assert result.stdout == b"a\n", result.stderr
    found = re.findall(r'inet_addr\("(.*?)"\)|inet_pton\(AF_INET6, "(.*?)"', (tmp_path / "trace").read_text())
    addresses = {four or six for four, six in found}
    assert addresses and addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}


@pytest.mark.weights
def test_the_demo_picks_abstains_and_reuses():
    result = subprocess.run([*SERVE[:-1], "demo"], capture_output=True, text=True, check=True)
    for line in ("→ chelsea.png", "→ coffee.png", 'bus" → none of these', "0 encoded, 17 reused", "bit for bit"):
        assert line in result.stdout
