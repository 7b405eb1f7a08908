"""The other deployments, as a gateway sees them."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from ray.exceptions import ObjectLostError, RayActorError, RayTaskError
from ray.serve.exceptions import BackPressureError, DeploymentUnavailableError

from iris_ray.engine.messages import Delivery, Job, Order, Outcome
from iris_ray.memory.pools.view import PoolView, Ticket
from iris_ray.memory.rows import Rows
from iris_ray.schema.errors import IrisError
from iris_ray.schema.settings import ServerSettings
from iris_ray.serve.door import InterruptedWorkError, UnavailableError
from iris_ray.serve.metrics import Metrics, Report
from iris_ray.serve.pin import OtherModelError

_SLOW_SECONDS = 2
_ANSWER_SECONDS = 5
_ROLLING_TRIES = 20
_PASSING = (RayActorError, ObjectLostError, BackPressureError, DeploymentUnavailableError)

logger = logging.getLogger(__name__)


class Deployment:
    """With `watched`, a call fails soon while no replica answers. Without, it waits for one to start."""

    def __init__(self, what: str, handle: Any, watched: bool = True) -> None:
        self._what, self.handle, self._watched = what, handle, watched

    async def call(self, method: str, *args: Any, **kwargs: Any) -> Any:
        # While the model is being changed, replicas of both are there.
        for _ in range(_ROLLING_TRIES):
            with reaching(self._what):
                result = await self._wait(getattr(self.handle, method).remote(*args, **kwargs))
            if not isinstance(result, IrisError):
                return result
            if not isinstance(result, OtherModelError):
                raise result
            await asyncio.sleep(0.1)
        raise UnavailableError("the model is being changed; try again")

    async def ping(self) -> None:
        response = self.handle.ready.remote()
        try:
            with reaching(self._what):
                await asyncio.wait_for(_result(response), _ANSWER_SECONDS)
        except TimeoutError:
            response.cancel()
            raise UnavailableError(f"{self._what} has no replica that answers; try again") from None

    async def _wait(self, response: Any) -> Any:
        if not self._watched:
            return await response
        task = asyncio.create_task(_result(response))
        try:
            while not (await asyncio.wait([task], timeout=_SLOW_SECONDS))[0]:
                await self.ping()
            return task.result()
        finally:
            if task.cancel():
                response.cancel()


class RemoteWorkers:
    def __init__(
        self, settings: ServerSettings, digest: str, metrics: Metrics, memory: Any, encoder: Any, heads: dict[str, Any]
    ) -> None:
        self.orders_at_once = settings.batches_in_flight
        self._digest, self._metrics = digest, metrics
        self._memory, self._encoder = Deployment("the memory", memory), Deployment("the encoder", encoder, False)
        self._heads = {exit: Deployment(f"the {exit} head", handle) for exit, handle in heads.items()}
        # A look at encoders that scale would wake them, or queue behind their work.
        self._vital = [self._memory, *self._heads.values(), *([] if settings.encoders else [self._encoder])]
        self._views: dict[str, tuple[str, PoolView]] = {}

    async def look_up(self, space: str, keys: Sequence[bytes]) -> Rows:
        return await self._memory.call("look_up", space, keys)

    async def fill(self, orders: Sequence[Order]) -> Sequence[Delivery]:
        async def fill(order: Order) -> Delivery:
            with self._metrics.queued("candidates", len(order.segments)):
                return await self._encoder.call("fill", order, self._digest)

        return await asyncio.gather(*map(fill, orders))

    async def read(self, job: Job) -> Outcome:
        with self._metrics.queued(f"head_{job.exit}"):
            return await self._heads[job.exit].call("read", job, self._digest)

    async def on_shelf(self, method: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        return await self._memory.call("on_shelf", method, *args, **kwargs)

    async def view(self, ticket: Ticket) -> PoolView:
        version, view = self._views.get(ticket.name, (None, None))
        if view is None or version != ticket.version:
            with reaching("the memory"):
                view = await ticket.handle
        self._views = {name: each for name, each in self._views.items() if name in ticket.resident}
        self._views[ticket.name] = ticket.version, view
        return view

    async def check_health(self) -> None:
        await asyncio.gather(*(each.ping() for each in self._vital))

    async def reports(self, wants_all: bool = True) -> list[Report]:
        own = self._metrics.report()
        with suppress(UnavailableError):
            return await self._memory.call("report", self._metrics.gateway, own, wants_all)
        return [own]


async def _result(response: Awaitable[Any]) -> Any:
    return await response


@contextmanager
def reaching(what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        cause = error.cause if isinstance(error, RayTaskError) else error
        if isinstance(cause, _PASSING):
            logger.warning("A call to %s was interrupted: %s", what, error)
            raise InterruptedWorkError(f"{what} is restarting; try again") from error
        if isinstance(cause, IrisError):
            raise cause from None
        raise
