"""The replicas that hold a model. They import torch only once they run, so the gateway can import this module."""

import asyncio
import gc
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import psutil
import ray
from blake3 import blake3
from ray import serve

from iris_ray.engine.candidates import batch_cost
from iris_ray.engine.messages import EncodeBatch, EncoderOutput, ScoreRequest, ScoreResult
from iris_ray.errors import IrisError, ModelError
from iris_ray.models.source import ModelSource, file_digest, find_model
from iris_ray.models.spec import ModelInfo
from iris_ray.protocol.settings import ServerSettings, Settings
from iris_ray.serve.admission import ModelMismatchError
from iris_ray.serve.ray_internals import keep_replica_on_loopback
from iris_ray.storage.uri import shown

_REQUESTS_PER_BATCH = 16

Item = TypeVar("Item")
Result = TypeVar("Result")


def model_digest(source: ModelSource, settings: Settings) -> str:
    """Of the files, and of the settings that decide what they compute.

    It holds every replica to the model that the application was bound with, however much later the replica starts.
    Files count by content, so that each node may have its own copy.
    """
    spec = source.spec.model_dump_json(exclude={"backbone"})
    return blake3(
        " ".join([spec, settings.precision, settings.device, *map(file_digest, source.files)]).encode()
    ).hexdigest()


def check_unchanged(settings: Settings, digest: str) -> None:
    if model_digest(find_model(name := settings.model), settings) != digest:
        raise ModelError(
            f"the model {shown(name)} has changed since the application started; restore it, or deploy again"
        )


class Batcher(Generic[Item, Result]):
    """First come, first served. Nothing waits for a batch to fill: one is what arrived while the last one ran.

    `serve.batch` fails a whole batch for one exception, and sends an item that does not fit to the back of the queue.
    """

    def __init__(self, work: Callable[[Sequence[Item]], Sequence[Result]], budget: int, thread: Executor) -> None:
        self._work, self._budget, self._thread = work, budget, thread
        self._queue: deque[tuple[Item, int, asyncio.Future[Result]]] = deque()
        self._worker: asyncio.Task[None] | None = None
        self.busy_since: float | None = None
        """The `time.monotonic()` at which the running batch began."""

    async def submit(self, item: Item, cost: int = 1) -> Result:
        future: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._queue.append((item, cost, future))
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._drain())
        return await future

    async def _drain(self) -> None:
        while self._queue:
            batch: list[tuple[Item, asyncio.Future[Result]]] = []
            spent = 0
            while self._queue and (not batch or spent + self._queue[0][1] <= self._budget):
                item, cost, future = self._queue.popleft()
                if not future.cancelled():
                    batch.append((item, future))
                    spent += cost
            if batch:
                self.busy_since = time.monotonic()
                await self._run(batch)
                self.busy_since = None

    async def _run(self, batch: list[tuple[Item, asyncio.Future[Result]]]) -> None:
        try:
            results = await asyncio.wrap_future(self._thread.submit(self._work, [item for item, _ in batch]))
        except Exception as error:
            if len(batch) > 1:  # Find whose fault it was, and serve the others.
                for entry in batch:
                    await self._run([entry])
            elif not batch[0][1].cancelled():
                batch[0][1].set_exception(error)
            return
        for (_, future), result in zip(batch, results, strict=True):
            if not future.cancelled():
                future.set_result(result)


if TYPE_CHECKING:
    from iris_ray.models.loading import Model


@contextmanager
def _gc_frozen() -> Iterator[None]:
    """Keeps the collector off what is made here. A walk over torch's and transformers' objects stalls a request."""
    gc.disable()
    try:
        yield
    finally:
        gc.collect()
        gc.freeze()
        gc.enable()


class _ModelReplica:
    """The model has a thread to itself, which leaves the event loop free to queue work and answer health checks."""

    _batcher: Batcher[Any, Any]

    def __init__(self, settings: ServerSettings, digest: str) -> None:
        keep_replica_on_loopback()
        self._digest, self._stall_seconds = digest, settings.stall_seconds
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="iris-model")
        self._model = self._thread.submit(_load, settings, settings.threads or _cores()).result()
        check_unchanged(settings, digest)  # After loading, so that a change while it ran shows too.
        self._info = self._model.info

    async def ready(self) -> None:
        """Returns once this replica runs."""

    async def info(self, digest: str) -> ModelInfo | ModelMismatchError:
        return self._info if digest == self._digest else ModelMismatchError()

    async def check_health(self) -> None:
        """Serve replaces a replica whose batch never ends, or whose device has failed."""
        if (since := self._batcher.busy_since) is None:
            # Not on the model's thread, which a batch may take first.
            await asyncio.to_thread(lambda: next(self._model.backbone.module.parameters()).flatten()[0].item())
        elif time.monotonic() - since > self._stall_seconds:
            raise RuntimeError(f"a batch has run for more than {self._stall_seconds:g} s (stall_seconds)")


class EncoderReplica(_ModelReplica):
    @_gc_frozen()
    def __init__(self, settings: ServerSettings, digest: str) -> None:
        from iris_ray.engine.encoder import CandidateEncoder

        super().__init__(settings, digest)
        self._spaces = {*self._info.vector_spaces.values(), self._info.image_space}
        self._batcher = Batcher(
            CandidateEncoder(self._model, settings, ray.get).encode, batch_cost(self._info), self._thread
        )

    async def encode(self, batch: EncodeBatch, digest: str) -> EncoderOutput | ModelMismatchError:
        if digest != self._digest:
            return ModelMismatchError()
        if not self._spaces.issuperset(batch.spaces.values()):
            return ModelMismatchError(
                "this encoder's fingerprint is not the gateway's; give every node the same release"
            )
        return await self._batcher.submit(batch, batch.cost)


class HeadReplica(_ModelReplica):
    @_gc_frozen()
    def __init__(self, settings: ServerSettings, digest: str, is_pinned: bool = False) -> None:
        """One that `is_pinned` is behind a `PinningRouter`, and names itself in its results."""
        from iris_ray.engine.runner import ModelRunner

        super().__init__(settings, digest)
        self._runner = ModelRunner(self._model, settings, ray.get)
        self._batcher = Batcher(self._runner.score, _REQUESTS_PER_BATCH, self._thread)
        self._id = serve.get_replica_context().replica_id.unique_id if is_pinned else None

    async def score(self, request: ScoreRequest, digest: str) -> ScoreResult | IrisError:
        result = await self._batcher.submit(request) if digest == self._digest else ModelMismatchError()
        if isinstance(result, ScoreResult):
            result.replica = self._id
        return result

    async def check_health(self) -> None:
        self._runner.free_abandoned()
        await super().check_health()


def _cores() -> int:
    """The node's physical cores. Encoders and heads mostly take turns, so each may use them all."""
    here = ray.get_runtime_context().get_node_id()
    allowed = next(int(node["Resources"].get("CPU", 1)) for node in ray.nodes() if node["NodeID"] == here)
    return max(1, min(allowed, psutil.cpu_count(logical=False) or allowed))


def _load(settings: ServerSettings, threads: int) -> "Model":
    import torch

    from iris_ray.models.loading import load_from_settings

    torch.set_num_threads(1)  # The replicas load side by side, and would wait for each other's threads.
    model = load_from_settings(settings)
    torch.set_num_threads(threads)
    return model
