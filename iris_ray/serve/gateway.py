"""The ingress. It parses requests and runs decisions over the other deployments, and never imports torch."""

import asyncio
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from fastapi import FastAPI
from ray import serve
from ray.exceptions import ObjectLostError, RayActorError, RayTaskError
from ray.serve.exceptions import BackPressureError, DeploymentUnavailableError

from iris_ray.engine.messages import Delivery, Job, Order, Outcome
from iris_ray.memory.rows import Rows
from iris_ray.schema.errors import RequestError
from iris_ray.schema.settings import ServerSettings
from iris_ray.serve.api import UnavailableError, make_api

_HEALTH_SECONDS = 5
_PASSING = (RayActorError, ObjectLostError, BackPressureError, DeploymentUnavailableError)

logger = logging.getLogger(__name__)


class RemoteWorkers:
    def __init__(self, memory: Any, encoder: Any, heads: dict[str, Any], orders_at_once: int) -> None:
        self.orders_at_once = orders_at_once
        self._memory, self._encoder, self._heads = memory, encoder, heads

    async def look_up(self, space: str, keys: Sequence[bytes]) -> Rows:
        with _reaching("the memory"):
            return await self._memory.look_up.remote(space, keys)

    async def fill(self, orders: Sequence[Order]) -> Sequence[Delivery]:
        with _reaching("an encoder"):
            return await asyncio.gather(*(self._encoder.fill.remote(order) for order in orders))

    async def read(self, job: Job) -> Outcome:
        with _reaching("a head"):
            outcome = await self._heads[job.exit].read.remote(job)
        if isinstance(outcome, RequestError):
            raise outcome
        return outcome

    async def ready(self) -> list[Any]:
        """Waits for a replica of each deployment. The last result is the model's card."""
        with _reaching("a replica"):
            handles = (self._memory, self._encoder, *self._heads.values())
            return await asyncio.gather(*(handle.ready.remote() for handle in handles))

    async def check_health(self) -> None:
        try:
            await asyncio.wait_for(self.ready(), _HEALTH_SECONDS)
        except TimeoutError:
            raise UnavailableError("a deployment has no replica that answers") from None


@serve.ingress()
class Gateway:
    async def __init__(self, settings: ServerSettings, memory: Any, encoder: Any, **heads: Any) -> None:  # type: ignore[misc]
        workers = RemoteWorkers(memory, encoder, heads, settings.batches_in_flight)
        self._api = make_api((await workers.ready())[-1], workers, settings, workers.check_health)

    def __serve_build_asgi_app__(self) -> FastAPI:
        return self._api


@contextmanager
def _reaching(what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if isinstance(error.cause if isinstance(error, RayTaskError) else error, _PASSING):
            logger.warning("A call to %s failed, and the client gets 503: %s", what, error)
            raise UnavailableError(f"{what} is restarting; try again") from error
        raise
