"""Hosts on one Linux machine, each with its own network, processes and disk. No route leads out of their switch."""

import asyncio
import os
import secrets
import shlex
import subprocess
import sys
import threading
import time
from contextlib import suppress

import httpx
import psutil

from iris_ray.runtime.cluster import local_environment
from tests.clusters import RAY, ROOT, STORE_BYTES, until

OPERATOR, HEAD = "10.77.0.254", "10.77.0.10"
NAMES = {"head": HEAD, **{f"worker-{number}": f"10.77.0.1{number}" for number in (1, 2, 3)}}
_OWN_PROCESSES = ["--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
SANDBOX = ["unshare", *["--map-root-user"] * bool(os.geteuid()), "--net", *_OWN_PROCESSES]
"""Runs a command as the operator. All that it starts ends with it."""
# The host's disk covers the drill's folder, and with it the other hosts' disks. The rest is read-only, as an image is.
_BOOT = """
set -e
hostname {name}
mount --bind {root}/hosts /etc/hosts
mount --bind {root}/{name} {root}
mount -t tmpfs shm /dev/shm
for shared in $(findmnt --noheadings --output TARGET --target {root}/..) /; do mount -o remount,bind,ro $shared; done
echo up
while true; do sleep 1000 & wait || true; done
"""


def ip(*words):
    subprocess.run(["ip", *words], check=True)


class Network:
    def __init__(self, root):
        self.root, self.hosts = root, {}
        ip("link", "set", "lo", "up")
        ip("link", "add", "name", "switch", "type", "bridge")
        ip("address", "add", f"{OPERATOR}/24", "dev", "switch")
        ip("link", "set", "switch", "up")
        (root / "hosts").write_text("127.0.0.1 localhost\n" + "".join(f"{at} {name}\n" for name, at in NAMES.items()))
        private = {name: str(root) for name in ("TMPDIR", "XDG_CACHE_HOME", "XDG_DATA_HOME", "TRITON_HOME")}
        own = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32), "GLOO_SOCKET_IFNAME": "eth0"}
        self.environment = os.environ | local_environment(root) | private | own
        self.environment["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "1"  # At 0, Ray keeps to loopback.

    def start(self, name):
        self.hosts[name] = Host(self, name)

    def ray(self, *words):
        """As an operator runs it, from outside the cluster."""
        command = [RAY, *words[:2], f"--address=http://{HEAD}:8265", *map(str, words[2:])]
        return subprocess.Popen(
            command, env=self.environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )

    def submit(self, job, *arguments):
        return self.ray("job", "submit", "--", sys.executable, ROOT / "jobs" / job, *arguments)

    def wait_for_nodes(self, count):
        def are_there():
            headers = {"Authorization": f"Bearer {self.environment['RAY_AUTH_TOKEN']}"}
            with suppress(httpx.TransportError, KeyError, TypeError, ValueError):
                reply = httpx.get(f"http://{HEAD}:8265/api/v0/nodes", headers=headers, trust_env=False, timeout=30)
                return sum(node["state"] == "ALIVE" for node in reply.json()["data"]["result"]["result"]) >= count

        until(lambda: time.sleep(0.5) or are_there())


class Host:
    def __init__(self, network, name):
        self.name, root = name, network.root
        (root / name).mkdir()
        (root / name / "ray_bootstrap_config.yaml").write_text("{}")
        boot = ["unshare", "--net", "--uts", *_OWN_PROCESSES, "bash", "-c", _BOOT.format(name=name, root=root)]
        self._machine = psutil.Popen(boot, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        said = self._machine.stdout.readline()
        assert said == b"up\n", said
        (self._init,) = self._machine.children()
        ip("link", "add", "name", name, "type", "veth", "peer", "name", "eth0", "netns", str(self._init.pid))
        ip("link", "set", name, "master", "switch", "up")
        enter = ["nsenter", f"--target={self._init.pid}", "--net", "--uts", "--mount", "--pid", f"--wdns={root}"]
        address = f"ip link set lo up; ip address add {NAMES[name]}/24 dev eth0; ip link set eth0 up"
        role = (
            ["--head", "--num-cpus=0", "--dashboard-host=0.0.0.0"]
            if name == "head"
            else [f"--address={HEAD}:6379", "--num-cpus=2"]
        )
        start = [
            RAY,
            "start",
            "--block",
            *role,
            f"--node-ip-address={NAMES[name]}",
            f"--object-store-memory={STORE_BYTES}",
        ]
        # As Kubernetes does for a pod, it starts Ray again if the cluster has given the node up.
        script = f"{address}; while true; do {shlex.join(start)}; sleep 1; done >ray.log 2>&1"
        self._ray = subprocess.Popen([*enter, "bash", "-c", script], env=network.environment)

    def runs(self, title):
        inside = psutil.Process(self._ray.pid).children(recursive=True)
        with suppress(psutil.Error):
            return any(title in " ".join(each.cmdline()) for each in inside)

    def kill(self):
        """As a power cut would: the cable goes first, so that no peer is told."""
        ip("link", "set", self.name, "down")
        self._init.kill()
        self._ray.wait()

    def cut_off(self, seconds):
        ip("link", "set", self.name, "down")
        time.sleep(seconds)
        ip("link", "set", self.name, "up")


class DelayLine:
    """The hosts' only way to the store. It holds each byte that they send for `seconds`, and limits no bandwidth."""

    def __init__(self, endpoint):
        self.seconds, self._target, loop = 0.0, endpoint.split(":"), asyncio.new_event_loop()
        self._server = loop.run_until_complete(asyncio.start_server(self._connect, OPERATOR))
        self.url = f"http://{OPERATOR}:{self._server.sockets[0].getsockname()[1]}"
        threading.Thread(target=loop.run_forever, daemon=True).start()

    async def _connect(self, from_host, to_host):
        from_store, to_store = await asyncio.open_connection(*self._target)
        await asyncio.gather(self._relay(from_host, to_store, True), self._relay(from_store, to_host, False))

    async def _relay(self, source, target, is_delayed):
        async def deliver():
            while (entry := await on_the_way.get())[1]:
                await asyncio.sleep(entry[0] - time.monotonic())
                target.write(entry[1])
            target.close()

        on_the_way, data = asyncio.Queue(), True
        delivering = asyncio.create_task(deliver())
        while data:
            try:
                data = await source.read(2**16)
            except OSError:
                data = b""
            on_the_way.put_nowait((time.monotonic() + self.seconds * is_delayed, data))
        await delivering
