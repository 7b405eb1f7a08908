"""No benchmark is timed here: a fake clock charges a known cost for each piece of work, so every figure is known."""

import shutil
from contextlib import contextmanager
from types import SimpleNamespace
from unittest import mock

import psutil
import pytest
from transformers import AutoTokenizer, SiglipImageProcessorPil

from iris_ray import Client, Iris
from iris_ray.bench import browser, encoders, measure, peers, pools, reuse, server, workloads
from iris_ray.bench.peers import TransformersSiglip
from iris_ray.models.loading import load_model
from iris_ray.serve.local import ServerProcess
from tests.serve.local import listening


class FakeClock:
    def __init__(self, monkeypatch):
        self._monkeypatch, self.costs = monkeypatch, []
        monkeypatch.setattr(measure, "time", SimpleNamespace(perf_counter=lambda: sum(self.costs)))

    def charge(self, owner, method, cost):
        """The method still runs, and then takes `cost(result, *arguments)` seconds."""
        original = getattr(owner, method)

        def charged(*args, **kwargs):
            self.costs.append(cost(result := original(*args, **kwargs), *args, **kwargs))
            return result

        self._monkeypatch.setattr(owner, method, charged)

    def charge_requests(self, *, request, miss=0.0, candidate=0.0, owners=(Iris, Client)):
        def cost(reply, *_, **__):
            return request + miss * reply.iris.encoded + candidate * (reply.iris.encoded + reply.iris.reused)

        for owner in owners:
            self.charge(owner, "system_one", cost)


@pytest.fixture
def clock(monkeypatch):
    return FakeClock(monkeypatch)


@pytest.fixture(autouse=True)
def _no_wait_for_files(monkeypatch):
    monkeypatch.setattr(workloads, "time", SimpleNamespace(sleep=lambda seconds: None))


@pytest.fixture
def without_ray(monkeypatch):
    """A benchmark's server runs in this process, on a real port. Gives what each one has received."""
    started = []

    @contextmanager
    def local_server(model, *options, environment=None):
        settings = {flag.removeprefix("--"): value for flag, value in zip(options[::2], options[1::2], strict=True)}
        with (
            mock.patch.dict("os.environ", environment or {}),
            listening(load_model(model, device="cpu"), **settings) as running,
            Client(running.url, max_retries=0, always_upload=True) as client,
        ):
            started.append(running)
            yield ServerProcess(running.url, psutil.Process(), client)

    for module in (browser, pools, reuse, server):
        monkeypatch.setattr(module, "local_server", local_server)
    return started


@pytest.fixture(scope="session")
def model(siglip_folder, tmp_path_factory):
    """The small SigLIP, with the processor's files that transformers needs too."""
    folder = shutil.copytree(siglip_folder, tmp_path_factory.mktemp("models") / "siglip")
    SiglipImageProcessorPil(size={"height": 32, "width": 32}).save_pretrained(folder)
    AutoTokenizer.from_pretrained(folder, model_max_length=64, model_input_names=["input_ids"]).save_pretrained(folder)
    return str(folder)


@pytest.fixture
def peer_costs(clock, monkeypatch):
    """In fp32 a text takes 2 s, and so does a picture and a batch. In bf16 all is three times as slow."""

    def cost(plain, seconds):
        return seconds * {"fp32": 1, "bf16": 3}[plain.precision]

    def pictures(_, plain, files, batch_size=8):
        return cost(plain, 2 * len(files) + 2 * len(range(0, len(files), batch_size)))

    monkeypatch.setattr(TransformersSiglip, "batch_sizes", (1, 4))
    monkeypatch.setattr(encoders, "PICTURES", 4)
    monkeypatch.setattr(peers, "TRIAL_PICTURES", 4)
    clock.charge(TransformersSiglip, "texts", lambda _, plain, texts: cost(plain, 2))
    clock.charge(TransformersSiglip, "pictures", pictures)
