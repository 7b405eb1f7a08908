"""The replicas that hold a model. They import torch only once they run, so the gateway can import this module."""

import asyncio
import contextvars
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import psutil
import ray
from ray.serve.handle import DeploymentHandle

from iris_ray.engine.messages import Delivery, Job, Order, Outcome
from iris_ray.engine.recall import batch_cost
from iris_ray.memory.claims import LEASE_SECONDS
from iris_ray.memory.rows import Rows
from iris_ray.model.spec import ModelCard
from iris_ray.schema.errors import IrisError, ModelError
from iris_ray.schema.settings import ServerSettings
from iris_ray.serve.batching import Batcher
from iris_ray.serve.pin import OtherModelError, check_unchanged

if TYPE_CHECKING:
    from iris_ray.model.loading import Model

_JOBS_PER_BATCH = 16


class _ModelReplica:
    """The model has a thread to itself, which leaves the event loop free to queue work and answer health checks."""

    _batcher: Batcher[Any, Any]

    def __init__(self, settings: ServerSettings, digest: str) -> None:
        self._digest, self._stall_seconds = digest, settings.stall_seconds
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="iris-model")
        self._model = self._thread.submit(_load, settings, settings.threads or _cores()).result()
        check_unchanged(settings.model, digest)  # After loading, so that a change while it ran shows too.
        self._card = self._model.card

    async def ready(self) -> None:
        """Returns once this replica runs."""

    async def card(self, digest: str) -> ModelCard | OtherModelError:
        return self._card if digest == self._digest else OtherModelError()

    async def check_health(self) -> None:
        """Serve replaces a replica whose batch never ends, or whose device has failed."""
        if (since := self._batcher.busy_since) is None:
            # Not on the model's thread, which a batch may take first.
            await asyncio.to_thread(lambda: next(self._model.backbone.module.parameters()).flatten()[0].item())
        elif time.monotonic() - since > self._stall_seconds:
            raise RuntimeError(f"a batch has run for more than {self._stall_seconds:g} s (stall_seconds)")


class EncoderReplica(_ModelReplica):
    def __init__(self, settings: ServerSettings, digest: str, memory: DeploymentHandle) -> None:
        from iris_ray.engine.encoder import Encoder

        super().__init__(settings, digest)
        self._memory: Any = memory
        self._spaces = {*self._card.vector_spaces.values(), self._card.tower_space}
        self._batcher = Batcher(Encoder(self._model, settings, ray.get).encode, batch_cost(self._card), self._thread)
        self._fills: set[asyncio.Task[Delivery]] = set()

    async def __del__(self) -> None:
        """Serve waits for this before it ends a replica, and does not know of the fills that outlived their requests."""
        await asyncio.gather(*getattr(self, "_fills", ()), return_exceptions=True)

    async def fill(self, order: Order, digest: str) -> Delivery | OtherModelError:
        """Outlives a request that is abandoned, so that its retry finds the work done or under way."""
        if digest != self._digest:
            return OtherModelError()
        if not self._spaces.issuperset(order.spaces.values()):
            raise ModelError("this encoder's fingerprint is not the gateway's; give every node the same release")
        # In a context of its own, or Serve would cancel its calls to the memory along with the request.
        task = asyncio.create_task(self._fill(order), context=contextvars.Context())
        self._fills.add(task)
        task.add_done_callback(self._fills.discard)
        return await asyncio.shield(task)

    async def _fill(self, order: Order) -> Delivery:
        owner = uuid.uuid4().hex
        known: Rows = await self._memory.claim.remote(owner, order.space, order.keys)
        if not (missing := known.missing):
            return Delivery(known, [], {})
        mine = order.only(missing)
        work = asyncio.create_task(self._batcher.submit(mine, mine.cost))
        while not (await asyncio.wait([work], timeout=LEASE_SECONDS / 3))[0]:
            await self._memory.renew.remote(owner)
        blocks = {} if work.exception() else work.result().blocks
        rows = await self._memory.deliver.remote(owner, blocks, mine.space, mine.keys)
        return Delivery(known.filled([(missing, rows)]), mine.keys, work.result().errors)


class HeadReplica(_ModelReplica):
    def __init__(self, settings: ServerSettings, digest: str) -> None:
        from iris_ray.engine.reader import make_reader

        super().__init__(settings, digest)
        self._batcher = Batcher(make_reader(self._model, settings, ray.get).read, _JOBS_PER_BATCH, self._thread)

    async def read(self, job: Job, digest: str) -> Outcome | IrisError:
        """Residuals go from the low head to the high one through the object store; the gateway holds a reference."""
        if digest != self._digest:
            return OtherModelError()
        reference: Any = job.residuals
        outcome = await self._batcher.submit(job if reference is None else replace(job, residuals=await reference))
        if isinstance(outcome, Outcome) and outcome.residuals:
            reference = ray.put(outcome.residuals)
            outcome.residuals = reference
        return outcome


def _cores() -> int:
    """The node's physical cores. Encoders and heads mostly take turns, so each may use them all."""
    here = ray.get_runtime_context().get_node_id()
    allowed = next(int(node["Resources"].get("CPU", 1)) for node in ray.nodes() if node["NodeID"] == here)
    return max(1, min(allowed, psutil.cpu_count(logical=False) or allowed))


def _load(settings: ServerSettings, threads: int) -> "Model":
    import torch

    from iris_ray.model.loading import load_model

    torch.set_num_threads(threads)
    return load_model(settings.model, device=settings.device)
