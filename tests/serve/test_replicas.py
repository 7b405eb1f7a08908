"""The replicas as plain objects, where a test can stop them at any step."""

import asyncio
import contextvars
import shutil
import threading
import time
from types import SimpleNamespace
from unittest.mock import AsyncMock

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from iris_ray import Iris
from iris_ray.engine.messages import EncodeBatch, ScoreRequest, ScoreTask
from iris_ray.errors import ModelError, RequestError
from iris_ray.media.segments import segment
from iris_ray.models.decoder import backbone
from iris_ray.models.source import find_model
from iris_ray.protocol.settings import ServerSettings
from iris_ray.serve import memory
from iris_ray.serve.admission import UnavailableError
from iris_ray.serve.gateway import RemoteWorkers
from iris_ray.serve.metrics import Metrics
from iris_ray.serve.replicas import EncoderReplica, HeadReplica, model_digest
from tests.support import TINY

REQUEST = contextvars.ContextVar("request", default=None)


def bound(folder, **values):
    settings = ServerSettings(model=str(folder), device="cpu", threads=torch.get_num_threads(), **values)
    return settings, model_digest(find_model(settings.model), settings)


@pytest.fixture
def encoder(siglip_folder):
    return EncoderReplica(*bound(siglip_folder))


def handle(target):
    """Serve cancels a request's calls with it, so this takes none in a request's context."""

    class Handle:
        def __getattr__(self, name):
            def remote(*arguments):
                assert REQUEST.get() is None
                return asyncio.ensure_future(getattr(target, name)(*arguments))

            return SimpleNamespace(remote=remote)

    return Handle()


def actor(target):
    """A plain actor's calls may be made from any thread."""

    class Actor:
        def __getattr__(self, name):
            return SimpleNamespace(remote=getattr(target, name))

    return Actor()


def gateway(encoder, monkeypatch, digest=None, **values):
    monkeypatch.setattr(memory, "_put_in_object_store", lambda block: (block, block))
    settings = ServerSettings(**values)
    deployment = SimpleNamespace(actor=AsyncMock(return_value=actor(memory.MemoryActor(settings))))
    return RemoteWorkers(settings, digest or encoder._digest, Metrics(), handle(deployment), handle(encoder), {})


def batch(encoder, text="a"):
    return EncodeBatch("choice", {"high": encoder._info.vector_spaces["choice", "high"]}, [segment(text)], 1)


@pytest.fixture
def blocked_encoder(encoder, monkeypatch):
    events, encode = SimpleNamespace(entered=threading.Event(), may_end=threading.Event()), encoder._batcher._work

    def work(batches):
        events.entered.set()
        events.may_end.wait(60)
        return encode(batches)

    monkeypatch.setattr(encoder._batcher, "_work", work)
    return events


def test_a_retry_gets_what_its_abandoned_first_try_was_encoding(encoder, blocked_encoder, monkeypatch):
    async def scenario():
        workers = gateway(encoder, monkeypatch)
        REQUEST.set("a request")
        first = asyncio.create_task(workers.encode([batch(encoder)]))
        await asyncio.to_thread(blocked_encoder.entered.wait, 60)
        first.cancel()
        await asyncio.wait([first])
        blocked_encoder.may_end.set()
        return first.cancelled(), *await workers.encode([batch(encoder)])

    was_cancelled, retried = asyncio.run(scenario())
    assert (was_cancelled, retried.refs.missing, retried.encoded) == (True, [], [])


def test_cold_requests_leave_room_for_warm_ones_and_a_stalled_encoder_is_unhealthy(
    encoder, blocked_encoder, monkeypatch
):
    async def scenario():
        workers = gateway(encoder, monkeypatch, max_requests=4)
        await encoder.check_health()
        cold = [asyncio.create_task(workers.encode([batch(encoder, text)])) for text in "abc"]
        await asyncio.to_thread(blocked_encoder.entered.wait, 60)
        with pytest.raises(RequestError, match="3 requests are waiting for encoders") as refusal:
            await workers.encode([batch(encoder, "d")])
        assert refusal.value.status == 429
        await encoder.check_health()
        encoder._stall_seconds = 0
        with pytest.raises(RuntimeError, match="stall_seconds"):
            await encoder.check_health()
        blocked_encoder.may_end.set()
        await asyncio.gather(*cold)

    asyncio.run(scenario())


@pytest.mark.slow
def test_an_encoder_writes_under_no_fingerprint_but_its_own(encoder, monkeypatch):
    with pytest.raises(UnavailableError, match="fingerprint"):
        asyncio.run(
            gateway(encoder, monkeypatch).encode([EncodeBatch("choice", {"high": "f" * 32}, [segment("a")], 1)])
        )
    with pytest.raises(UnavailableError, match="the model is being changed"):
        asyncio.run(gateway(encoder, monkeypatch, digest="another").encode([batch(encoder)]))


@pytest.mark.parametrize("start", [HeadReplica, EncoderReplica])
def test_a_replica_refuses_weights_that_changed_after_the_application_was_bound(siglip_folder, tmp_path, start):
    settings, digest = bound(folder := shutil.copytree(siglip_folder, tmp_path / "model"))
    assert digest == bound(siglip_folder)[1]
    tensors = {name: tensor + 1 for name, tensor in load_file(folder / "model.safetensors").items()}
    save_file(tensors, folder / "model.safetensors")
    with pytest.raises(ModelError, match="has changed since the application started"):
        start(settings, digest)


def test_replicas_of_another_precision_are_another_model(siglip_folder, encoder):
    digests = [bound(siglip_folder, precision=each)[1] for each in ("fp32", "bf16", "int8")]
    assert len(set(digests)) == 3
    # A new gateway that took an old replica's ModelInfo would ask for the old fingerprints for ever.
    assert [asyncio.run(encoder.info(each)) is encoder._info for each in digests] == [True, False, False]


def test_a_head_frees_the_keys_and_values_of_a_cascade_whose_second_stage_never_comes(monkeypatch):
    head, now = HeadReplica(*bound(TINY)), time.monotonic()
    task = ScoreTask("q", "choice", segment("which"), None, counts_K=np.empty(0))
    asyncio.run(head.score(ScoreRequest(segment("state"), [task], kv_cache="keep"), head._digest))
    kept = []
    for seconds in (30, 600):
        monkeypatch.setattr(backbone, "time", SimpleNamespace(monotonic=lambda later=now + seconds: later))
        asyncio.run(head.check_health())
        kept.append(head._runner._state_encoder._kv_cache.size > 0)
    assert kept == [True, False]
    assert asyncio.run(
        head.score(ScoreRequest(segment("state"), [task], kv_cache="reuse"), head._digest)
    ).repeated_state


def test_a_checkpoints_digest_covers_its_heads(siglip_folder, tmp_path):
    iris = Iris.load(siglip_folder)
    iris.save(tmp_path / "first")
    next(iris.model.heads["independent_high"].parameters()).add_(1)
    iris.save(tmp_path / "second")
    assert bound(tmp_path / "first")[1] != bound(tmp_path / "second")[1]
