"""The ingress. It runs decisions over the other deployments, and never imports torch."""

import asyncio
import contextvars
import logging
import uuid
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import ray
from fastapi import FastAPI
from ray import serve
from ray.exceptions import ObjectLostError, RayActorError, RayTaskError
from ray.serve.exceptions import BackPressureError, DeploymentUnavailableError

from iris_ray.datasets.recording import RecordingStatus
from iris_ray.engine.messages import EncodeBatch, EncodeResult, EncoderOutput, ScoreRequest, ScoreResult
from iris_ray.errors import IrisError, RequestError
from iris_ray.memory.blocks import BlockRefs
from iris_ray.memory.claims import LEASE_SECONDS
from iris_ray.models.spec import ModelInfo
from iris_ray.pools.snapshot import PoolSnapshot, SnapshotRef
from iris_ray.protocol.settings import ServerSettings
from iris_ray.serve.admission import AdmissionControl, InterruptedWorkError, ModelMismatchError, UnavailableError
from iris_ray.serve.api import make_api
from iris_ray.serve.batching import CallBatcher
from iris_ray.serve.metrics import REPORT_SECONDS, Metrics, MetricsReport
from iris_ray.serve.ray_internals import keep_replica_on_loopback, shutdown_flag

_PING_INTERVAL_SECONDS = 2
_PING_TIMEOUT_SECONDS = 5
_ROLLOUT_TRIES = 20
_TRANSIENT_ERRORS = (RayActorError, ObjectLostError, BackPressureError, DeploymentUnavailableError)

logger = logging.getLogger(__name__)


class RetryingHandle:
    """A handle to a deployment that turns the loss of a replica into an error worth retrying.

    With `fail_fast`, a call fails soon while no replica answers. Without, it waits for one.
    """

    def __init__(self, name: str, handle: Any, fail_fast: bool = True) -> None:
        self._name, self._handle, self._fail_fast = name, handle, fail_fast

    async def call(self, method: str, /, *args: Any, **kwargs: Any) -> Any:
        # While the model is being changed, replicas of both are there.
        for _ in range(_ROLLOUT_TRIES):
            with translate_errors(self._name):
                result = await self._wait_while_reachable(self._send(method, *args, **kwargs))
            if not isinstance(result, IrisError):
                return result
            if not isinstance(result, ModelMismatchError):
                raise result
            await asyncio.sleep(0.1)
        raise UnavailableError(f"{result}; try again")

    def pinned_to(self, replica: str) -> "RetryingHandle":
        """For a deployment behind a `PinningRouter`. If that replica is gone, another gets the call."""
        return RetryingHandle(self._name, self._handle.options(session_id=replica), self._fail_fast)

    async def ping(self) -> None:
        try:
            with translate_errors(self._name):
                await asyncio.wait_for(self._send("ready"), _PING_TIMEOUT_SECONDS)
        except TimeoutError:
            raise UnavailableError(f"{self._name} has no replica that answers; try again") from None

    async def _send(self, method: str, /, *args: Any, **kwargs: Any) -> Any:
        response = getattr(self._handle, method).remote(*args, **kwargs)
        try:
            return await response
        except asyncio.CancelledError:
            response.cancel()
            raise

    async def _wait_while_reachable(self, work: Awaitable[Any]) -> Any:
        if not self._fail_fast:
            return await work
        task = asyncio.ensure_future(work)
        try:
            while not (await asyncio.wait([task], timeout=_PING_INTERVAL_SECONDS))[0]:
                await self.ping()
            return task.result()
        finally:
            task.cancel()


class MemoryActorHandle(RetryingHandle):
    """A handle to the actor behind the Memory deployment."""

    _actor: "ray.actor.ActorHandle | None" = None

    async def _send(self, method: str, /, *args: Any, **kwargs: Any) -> Any:
        self._actor = self._actor or await super()._send("actor")
        try:
            send = partial(getattr(self._actor, method).remote, *args, **kwargs)
            # Unlike a Serve handle, this pickles the arguments on the spot, and may wait for room in the object store.
            return await (await asyncio.to_thread(send) if args else send())
        except RayActorError:
            self._actor = None
            raise


@contextmanager
def translate_errors(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        cause = error.cause if isinstance(error, RayTaskError) else error
        if isinstance(cause, _TRANSIENT_ERRORS):
            logger.warning("A call to %s was interrupted: %s", name, error)
            raise InterruptedWorkError(f"{name} is restarting; try again") from error
        if isinstance(cause, IrisError):
            raise cause from None
        raise


class RemoteWorkers:
    def __init__(
        self, settings: ServerSettings, digest: str, metrics: Metrics, memory: Any, encoder: Any, heads: dict[str, Any]
    ) -> None:
        self.batches_in_flight = settings.batches_in_flight
        self._digest, self._metrics = digest, metrics
        self._memory, self._encoder = (
            MemoryActorHandle("the memory", memory),
            RetryingHandle("the encoder", encoder, fail_fast=False),
        )
        self._look_up_in_ram: CallBatcher[tuple[str, Sequence[bytes]], BlockRefs | None] = CallBatcher(
            partial(self._memory.call, "look_up_in_ram")
        )
        self._heads = {exit: RetryingHandle(f"the {exit} head", handle) for exit, handle in heads.items()}
        # A health check of encoders that scale would wake them, or queue behind their work.
        self._health_checked = [self._memory, *self._heads.values(), *([] if settings.encoders else [self._encoder])]
        self._views: dict[str, tuple[str, PoolSnapshot]] = {}
        self.encodings: set[asyncio.Task[Any]] = set()
        self._max_encodings = settings.max_requests - settings.max_requests // 4  # The rest is for warm requests.

    async def look_up(self, space: str, keys: Sequence[bytes]) -> BlockRefs:
        refs = await self._look_up_in_ram((space, keys))
        return await self._memory.call("look_up", space, keys) if refs is None else refs

    async def encode(self, batches: Sequence[EncodeBatch]) -> Sequence[EncodeResult]:
        """Outlives a request that is abandoned, so that its retry finds the work done or under way."""
        if len(self.encodings) >= self._max_encodings:
            raise RequestError(
                f"{len(self.encodings)} requests are waiting for encoders already (max_requests)", status=429
            )

        async def encode_all() -> list[Any]:
            return await asyncio.gather(*map(self._encode_once, batches), return_exceptions=True)

        # In a context of its own, or Serve would cancel its calls along with the request.
        self.encodings.add(task := asyncio.create_task(encode_all(), context=contextvars.Context()))
        task.add_done_callback(self.encodings.discard)
        results = await asyncio.shield(task)
        if error := next((each for each in results if isinstance(each, BaseException)), None):
            raise error
        return results

    async def _encode_once(self, batch: EncodeBatch) -> EncodeResult:
        claim_id = uuid.uuid4().hex
        known: BlockRefs = await self._memory.call("claim", claim_id, batch.space, batch.keys)
        if not (missing := known.missing):
            return EncodeResult(known, [], {})
        claimed = batch.only(missing)
        with self._metrics.queued("candidates", len(missing)):
            work: asyncio.Task[EncoderOutput] = asyncio.create_task(self._encoder.call("encode", claimed, self._digest))
            while not (await asyncio.wait([work], timeout=LEASE_SECONDS / 3))[0]:
                with suppress(UnavailableError):
                    await self._memory.call("renew", claim_id)
        blocks = {} if work.exception() else work.result().blocks
        rows = await self._memory.call("commit", claim_id, blocks, claimed.space, claimed.keys)
        return EncodeResult(known.filled([(missing, rows)]), claimed.keys, work.result().errors)

    async def score(self, request: ScoreRequest) -> ScoreResult:
        # A low pass that may be escalated leaves its keys and values where the high pass will run.
        exit = "high" if request.kv_cache == "keep_to_escalate" else request.exit
        heads = self._heads.get(exit, self._heads["high"])
        with self._metrics.queued(f"head_{exit}"):
            heads = heads.pinned_to(request.replica) if request.replica else heads
            result: ScoreResult = await heads.call("score", request, self._digest)
        self._metrics.repeated_states.inc(result.repeated_state)
        return result

    async def on_pools(self, method: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        return await self._memory.call("on_pools", method, *args, **kwargs)

    async def on_recording(self, method: Callable[..., Any], /, *args: Any) -> Any:
        return await self._memory.call("on_recording", method, *args)

    async def snapshot(self, snapshot_ref: SnapshotRef) -> PoolSnapshot:
        version, view = self._views.get(snapshot_ref.name, ("", None))
        if view is None or version != snapshot_ref.version:
            with translate_errors("the memory"):
                view = await snapshot_ref.handle
        self._views = {name: each for name, each in self._views.items() if name in snapshot_ref.resident}
        self._views[snapshot_ref.name] = snapshot_ref.version, view
        return view

    async def check_health(self) -> None:
        await asyncio.gather(*(each.ping() for each in self._health_checked))

    async def recording_status(self) -> RecordingStatus:
        return await self._memory.call("recording_status")

    async def reports(self, all_gateways: bool = True) -> list[MetricsReport]:
        own = self._metrics.report()
        with suppress(UnavailableError):
            return await self._memory.call("report", self._metrics.gateway, own, all_gateways)
        return [own]


@serve.ingress()
class Gateway:
    async def __init__(self, settings: ServerSettings, digest: str, memory: Any, encoder: Any, **heads: Any) -> None:  # type: ignore[misc]
        keep_replica_on_loopback()
        self._admission = AdmissionControl(settings, metrics := Metrics())
        self._workers = workers = RemoteWorkers(settings, digest, metrics, memory, encoder, heads)
        info = await _info(heads["high"], digest)
        self._api = make_api(info, workers, settings, self._admission, workers, workers.on_recording)
        self._reporting = asyncio.create_task(_report(workers), context=contextvars.Context())
        self._stopping = asyncio.create_task(_drain_once_stopped(self._admission, shutdown_flag()))

    def __serve_build_asgi_app__(self) -> FastAPI:
        return self._api

    async def __del__(self) -> None:
        """Serve waits for this before it ends a replica, and knows nothing of encodings that outlive a request."""
        await asyncio.gather(*self._workers.encodings)

    async def drain(self) -> None:
        await self._admission.close()


async def _info(head: Any, digest: str) -> ModelInfo:
    while True:
        with suppress(UnavailableError):
            return await RetryingHandle("the high head", head, fail_fast=False).call("info", digest)


async def _drain_once_stopped(admission: AdmissionControl, is_stopping: Callable[[], bool]) -> None:
    while not is_stopping():
        await asyncio.sleep(0.25)
    admission.start_draining()


async def _report(workers: RemoteWorkers) -> None:
    while True:
        await asyncio.sleep(REPORT_SECONDS)
        await workers.reports(all_gateways=False)
