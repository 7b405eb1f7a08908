"""`make drill`: trains, builds a pool and serves on three hosts that share only SeaweedFS, also under faults.

With --short it only trains a head on them, with no faults.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
import torch
import yaml

from iris_ray import Iris
from iris_ray.models.source import find_model
from iris_ray.storage.uri import locate, upload
from iris_ray.train.checkpoints import CheckpointManager
from tests.clusters import RAY, finished, http_client, until
from tests.commands import run_command
from tests.hosts import pages
from tests.hosts.network import HEAD, SANDBOX, DelayLine, Network
from tests.memory.seaweed import CREDENTIALS, seaweed
from tests.serve.load import Load
from tests.support import TINY, choice, png
from tests.train import colours

DATA, STORE, SERVER = "s3://bucket/data", "s3://bucket/store", f"http://{HEAD}:8000"
FEATURES = "s3://bucket/features"
CUT_SECONDS, STORE_DELAY_SECONDS, ROUNDING = 30, 0.02, 2e-5
SCALING = {"max_replicas": 2, "target_ongoing_requests": 0.01, "upscale_delay_s": 1, "look_back_period_s": 4}
SERVING = {
    "store": STORE,
    "memory_resource": "node:__internal_head__",
    # A share of a CPU keeps the models off the head, which has none.
    "cpus_per_replica": 0.01,
    "encoders": SCALING | {"min_replicas": 0, "metrics_interval_s": 1},
    "high_heads": SCALING | {"min_replicas": 1, "metrics_interval_s": 1},
}


@contextmanager
def step(title):
    started, found = time.monotonic(), []
    yield found.append
    print(f"| {title} | {time.monotonic() - started:.0f} s | {'; '.join(found)} |", flush=True)


class Drill:
    def __init__(self, root, network, is_short):
        self.network, self.rows, self.stages = network, 9 if is_short else 36, ["first", "second"][: 2 - is_short]
        self.model = "s3://bucket/calm/second"
        # The short form finds the reference's features in the store, and so starts no actors for them.
        self.options = ["--model", TINY, *["--set=lora=null", f"--store={FEATURES}"] * is_short]
        pages.write(data := root / "data", self.rows, len(self.stages))
        upload(data, locate(DATA))
        for host in network.hosts:  # As an image or a ConfigMap would bring them.
            for name in ("chain.yaml", "recipe.yaml"):
                (root / host / name).write_bytes((data / name).read_bytes())
        self.chain, self.alone = root / "chain.yaml", root / "alone"
        ran = run_command("chain", data / "chain.yaml", "--data", data, "--out", self.alone, *self.options)
        assert not ran.status, ran

    def train(self, out):
        options = "--data", DATA, "--out", f"s3://bucket/{out}", "--store", FEATURES, "--workers", 2
        return self.network.submit("chain.py", self.chain, *options, *self.options)

    def wait_for_a_save(self, job, out, stage):
        def has_saved():
            assert job.poll() is None, job.communicate()[0]
            runs = locate(f"s3://bucket/{out}/{stage}.run")
            return any(CheckpointManager(runs / name).read("saved").step for name in runs.directory.folders())

        until(lambda: time.sleep(0.5) or has_saved(), 1200)

    def checkpoint(self, out, stage):
        return find_model(f"s3://bucket/{out}/{stage}").checkpoint

    def distance(self, out, expected):
        """The root mean square over the weights. A row that is lost moves many by the learning rate, which is 1e-3."""
        run = colours.manifest(found := self.checkpoint(out, self.stages[-1]))["run"]
        assert (run["workers"], run["rows"]) == (2, self.rows)
        ours, theirs = colours.weights(found), colours.weights(expected)
        return torch.cat([(ours[name] - theirs[name]).flatten() for name in theirs]).square().mean().sqrt().item()

    def restarts(self, out):
        return [colours.manifest(self.checkpoint(out, stage))["run"]["resumed_from"] for stage in self.stages]

    def build_the_pool(self):
        with step("A pool of every control on every page") as note:
            options = "--model", self.model, "--store", STORE, "--workers", 2, "--json"
            output = finished(self.network.submit("pool.py", "build", "pages", f"{DATA}/train.jsonl", *options))
            (built,) = (json.loads(line) for line in output.splitlines() if line.startswith('{"name"'))
            assert built["items"] == built["encoded"] == pages.BUTTONS * self.rows
            on_a_page = choice({"$pool": {"name": "pages", "filter": {"record": "train0"}}})
            reply = Iris.load(self.model, store=STORE).system_one("red", on_a_page, encoder="independent")
            assert (len(reply.answers["q"].probabilities), reply.iris.encoded) == (pages.BUTTONS, 0)
            note(f"{built['items']} items")

    def refuse_a_private_disk(self):
        with step("A checkpoint on the head's own disk") as note:
            options = "--train", f"{DATA}/train.jsonl", "--val", f"{DATA}/val.jsonl", "--model", TINY
            output = self.network.submit("train.py", "head", *options, "--out", self.alone).communicate()[0]
            assert "does not see" in output and "or a URI" in output, output
            note("refused")

    def full(self, store):
        self.refuse_a_private_disk()
        self.train_calmly()
        self.build_the_pool()
        self.measure_reuse()
        with http_client(SERVER) as http:
            self.deploy(http)
            self.faults(store, http)

    def train_calmly(self):
        with step("The chain, with DeepSpeed on two hosts") as note:
            finished(self.train("calm"))
            distance = self.distance("calm", self.alone / self.stages[-1])
            assert distance < ROUNDING, distance
            note(f"{distance:.0e} from one process")

    def measure_reuse(self):
        with step("The reuse experiment") as note:
            output = finished(self.network.submit("reuse.py", "--model", self.model, "--json"))
            (report,) = (json.loads(line) for line in output.splitlines() if line.startswith('{"name"'))
            row = report["tables"][0]["rows"][-1]
            note(f"{row['speed-up']:.1f}× at K = {row['K']} and a reuse of {row['reuse']}")

    def deploy(self, http):
        def is_healthy():
            try:
                return http.get("/health").is_success
            except httpx.TransportError:
                time.sleep(1)

        with step("A deployment that serves the checkpoint and the pool") as note:
            args = SERVING | {"model": self.model, "allow_unauthenticated": True, "allowed_hosts": [HEAD]}
            application = {"name": "iris-ray", "import_path": "iris_ray.serve.app:build", "args": args}
            config = {"proxy_location": "HeadOnly", "http_options": {"host": "0.0.0.0"}, "applications": [application]}
            (file := self.alone / "serve.yaml").write_text(yaml.safe_dump(config))
            for words in ["shutdown", "--yes"], ["deploy", file]:  # The experiment's Serve listens on loopback.
                command = [Path(RAY).with_name("serve"), *words, f"--address=http://{HEAD}:8265"]
                subprocess.run(command, env=self.network.environment, check=True, capture_output=True)
            until(is_healthy)
            body = {"state": "red", "questions": choice({"$pool": {"name": "pages"}}), "encoder": "independent"}
            assert http.post("/v1/systemone", json=body).json()["iris"]["reused"] == pages.BUTTONS * self.rows
            note("the pool answers with no encoder")

    def faults(self, store, http):
        hosts, library = self.network.hosts, Iris.load(self.model, store=STORE)
        library.upsert("shop", {str(n): {"content": png(n), "meta": {"kind": "base"}} for n in range(40)})
        with step("Under load: the chain again, a host killed, one cut off, and a slow store") as note:
            with Load(SERVER, pause_seconds=3, loses_hosts=True).running() as load:
                until(lambda: all(hosts[name].runs("iris-ray:HeadHigh") for name in ("worker-1", "worker-2")))
                store.seconds = STORE_DELAY_SECONDS
                self.wait_for_a_save(job := self.train("faults"), "faults", "first")
                hosts.pop("worker-2").kill()
                self.network.start("worker-3")
                self.wait_for_a_save(job, "faults", "second")
                hosts["worker-1"].cut_off(CUT_SECONDS)
                finished(job)
            load.check({library.model.name: library})
            distance, restarts = self.distance("faults", self.checkpoint("calm", "second")), self.restarts("faults")
            assert distance == 0 and restarts[0], (distance, restarts)
            metrics = (line.split() for line in http.get("/metrics").text.splitlines())
            repeated = sum(float(each[-1]) for each in metrics if each[0].startswith("iris_repeated_states_total"))
            note(f"the same weights to the bit, resumed from {restarts}")
            note(f"{len(load.answers)} answers right, of which {repeated:.0f} read their state twice")
            note(f"{len(load.acknowledged)} writes kept")
            note(f"requests that failed three tries, by status: {dict(load.failures)}")


def main():
    if os.getpid() != 1:
        sys.exit(subprocess.run([*SANDBOX, sys.executable, "-m", "tests.hosts.drill", *sys.argv[1:]]).returncode)
    is_short = "--short" in sys.argv
    with tempfile.TemporaryDirectory(prefix="iris-", dir="/tmp", ignore_cleanup_errors=True) as folder:
        os.environ.update(CREDENTIALS, IRIS_RAY_PRECISION="fp32", IRIS_RAY_THREADS="1", XDG_CACHE_HOME=folder)
        os.environ.update(IRIS_RAY_MEMORY_BYTES="32MiB", IRIS_RAY_POOL_BYTES="32MiB")
        network = Network(root := Path(folder))
        (root / "weed").mkdir()
        with seaweed(root / "weed") as endpoint:
            store = DelayLine(endpoint)
            os.environ["AWS_ENDPOINT_URL"] = network.environment["AWS_ENDPOINT_URL"] = store.url
            with step("Three hosts start, and one process trains the reference"):
                for name in ("head", "worker-1", "worker-2"):
                    network.start(name)
                drill = Drill(root, network, is_short)
                network.wait_for_nodes(3)
            drill.train_calmly() if is_short else drill.full(store)


if __name__ == "__main__":
    main()
