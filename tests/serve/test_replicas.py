"""The replicas as plain objects, where a test can stop them at any step."""

import asyncio
import contextvars
import os
import shutil
import threading
from types import SimpleNamespace
from unittest.mock import patch

import pytest
import torch
from safetensors.torch import load_file, save_file

from iris_ray import Iris
from iris_ray.engine.messages import Order
from iris_ray.model.source import find_model
from iris_ray.schema.errors import ModelError
from iris_ray.schema.segments import segment
from iris_ray.schema.settings import ServerSettings
from iris_ray.serve.pin import model_digest

# Ray reads these once, on import, and a later test may start a cluster in this process.
with patch.dict(os.environ, RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0", RAY_ENABLE_UV_RUN_RUNTIME_ENV="0"):
    from iris_ray.serve import owner
    from iris_ray.serve.replicas import EncoderReplica, HeadReplica

REQUEST = contextvars.ContextVar("request", default=None)


def bound(folder):
    settings = ServerSettings(model=str(folder), device="cpu", threads=torch.get_num_threads())
    return settings, model_digest(find_model(settings.model))


@pytest.fixture
def encoder(siglip_folder, monkeypatch):
    """Serve cancels a request's calls to other deployments with it, so the memory takes none in a request's context."""

    def method(name):
        def remote(*arguments):
            assert REQUEST.get() is None
            return getattr(memory, name)(*arguments)

        return SimpleNamespace(remote=remote)

    monkeypatch.setattr(owner, "_share", lambda block: (block, block))
    memory = owner.MemoryOwner(ServerSettings())
    handle = SimpleNamespace(**{name: method(name) for name in ("claim", "renew", "deliver")})
    return EncoderReplica(*bound(siglip_folder), handle)


def test_a_retry_gets_what_its_abandoned_first_try_was_encoding(encoder, monkeypatch):
    order = Order("choice", {"high": encoder._card.vector_spaces["choice", "high"]}, [segment("a")], 1)
    entered, may_end, encode = threading.Event(), threading.Event(), encoder._batcher._work

    def held(orders):
        entered.set()
        may_end.wait(60)
        return encode(orders)

    async def scenario():
        REQUEST.set("a request")
        first = asyncio.create_task(encoder.fill(order, encoder._digest))
        await asyncio.to_thread(entered.wait, 60)
        first.cancel()
        await asyncio.wait([first])
        may_end.set()
        return first.cancelled(), await encoder.fill(order, encoder._digest)

    monkeypatch.setattr(encoder._batcher, "_work", held)
    was_cancelled, retried = asyncio.run(scenario())
    assert (was_cancelled, retried.rows.missing, retried.encoded) == (True, [], [])


def test_an_encoder_writes_under_no_fingerprint_but_its_own(encoder):
    with pytest.raises(ModelError, match="fingerprint"):
        asyncio.run(encoder.fill(Order("choice", {"high": "f" * 32}, [segment("a")], 1), encoder._digest))


@pytest.mark.parametrize("start", [HeadReplica, lambda *arguments: EncoderReplica(*arguments, None)])
def test_a_replica_refuses_weights_that_changed_after_the_application_was_bound(siglip_folder, tmp_path, start):
    settings, digest = bound(folder := shutil.copytree(siglip_folder, tmp_path / "model"))
    assert digest == bound(siglip_folder)[1]
    tensors = {name: tensor + 1 for name, tensor in load_file(folder / "model.safetensors").items()}
    save_file(tensors, folder / "model.safetensors")
    with pytest.raises(ModelError, match="has changed since the application started"):
        start(settings, digest)


def test_a_checkpoints_digest_covers_its_heads(siglip_folder, tmp_path):
    iris = Iris.load(siglip_folder)
    iris.save(tmp_path / "first")
    next(iris._model.heads["independent_high"].parameters()).add_(1)
    iris.save(tmp_path / "second")
    assert bound(tmp_path / "first")[1] != bound(tmp_path / "second")[1]
