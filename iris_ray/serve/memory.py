"""The Memory deployment and its actor, which holds the candidate memory, the pools and the recording.

Ray objects die with the process that put them, so one process that never scales puts them all.
"""

import asyncio
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from iris_ray.datasets.recording import RecordingStatus, RecordingStore
from iris_ray.engine.messages import Result
from iris_ray.errors import IrisError, StoreError
from iris_ray.memory.blocks import Block, BlockRefs
from iris_ray.memory.claims import EncodingClaims
from iris_ray.memory.memory import CandidateMemory
from iris_ray.memory.store import Store, WriteBehindStore
from iris_ray.pools.manager import PoolManager
from iris_ray.protocol.settings import ServerSettings
from iris_ray.serve.metrics import REPORT_SECONDS, MetricsReport, memory_report
from iris_ray.serve.ray_internals import keep_replica_on_loopback

# Most of them only wait, for a pool or an index that another is loading.
_THREADS = 256
_RECORDING_CALLS = 128


class MemoryDeployment:
    """The Memory deployment. It runs a plain `MemoryActor`, on its own node and for its own lifetime.

    Serve streams a call's result, and Ray can then lose count of a reference inside it and free an object in use.
    So references leave the actor only through plain calls, and no deployment returns one.
    """

    def __init__(self, settings: ServerSettings) -> None:
        keep_replica_on_loopback()
        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
        actor: Any = ray.remote(MemoryActor)
        options = {"num_cpus": 0, "max_restarts": -1, "max_concurrency": 100_000, "scheduling_strategy": here}
        if settings.store:
            Store(settings.store)  # An error here stops the application, where the actor would only start again.
        if settings.record:
            RecordingStore(settings.record).check_writable()
        self._actor = actor.options(**options).remote(settings)
        ray.get(self._actor.ready.remote())

    async def actor(self) -> Any:
        return self._actor

    async def check_health(self) -> None:
        await self._actor.ready.remote()


class MemoryActor:
    """Every method is a coroutine on one event loop, which leaves all I/O and long work to threads."""

    def __init__(self, settings: ServerSettings) -> None:
        self._store = WriteBehindStore(Store(settings.store).files) if settings.store else None
        self._memory = CandidateMemory(settings.memory_bytes, self._store, _put_in_object_store, settings.store_bytes)
        self._claims = EncodingClaims()
        self._pool_manager = PoolManager(settings, _put_in_object_store, ray.get)
        self._memory_threads = ThreadPoolExecutor(_THREADS, thread_name_prefix="iris-memory")
        self._threads = ThreadPoolExecutor(_THREADS, thread_name_prefix="iris-pools")
        self._recording = RecordingStore(settings.record or "", settings.record_bytes)
        self._recording_thread = ThreadPoolExecutor(1, thread_name_prefix="iris-recording")
        if settings.record:
            self._recording_thread.submit(self._recording.check_writable)  # It learns its size.
        self._recording_calls = 0
        self._reports: dict[str, tuple[float, MetricsReport]] = {}

    async def ready(self) -> None:
        """Returns once this replica runs."""

    async def look_up(self, space: str, keys: Sequence[bytes]) -> BlockRefs:
        return await self._off_loop(lambda: self._pool_manager.find(space, keys, self._memory.look_up(space, keys)))

    async def look_up_in_ram(self, wanted: Sequence[tuple[str, Sequence[bytes]]]) -> list[BlockRefs | None]:
        """A call costs several times what a look-up does. One that needs the store gets None, and holds up no other."""

        def look_up(space: str, keys: Sequence[bytes]) -> BlockRefs | None:
            refs = self._memory.look_up_in_ram(space, keys)
            return None if refs is None else self._pool_manager.find(space, keys, refs)

        return await self._off_loop(lambda: [look_up(*each) for each in wanted])

    async def claim(self, claim_id: str, space: str, keys: Sequence[bytes]) -> BlockRefs:
        """Waits for whoever is encoding any of `keys`. Those still missing are then the caller's to encode."""
        await self._claims.wait((space, key) for key in keys)
        self._claims.claim(claim_id, [(space, key) for key in keys])
        try:
            rows = await self.look_up(space, keys)
        except BaseException:
            self._claims.release(claim_id)
            raise
        self._claims.narrow(claim_id, [(space, keys[place]) for place in rows.missing])
        return rows

    async def renew(self, claim_id: str) -> None:
        self._claims.renew(claim_id)

    async def commit(self, claim_id: str, blocks: Mapping[str, Block], space: str, keys: Sequence[bytes]) -> BlockRefs:
        """Ends the claim, with whatever was encoded under it. Returns once that is in the store."""
        try:
            rows = await self._off_loop(lambda: self._memory.put_and_look_up(blocks, space, keys))
        finally:
            self._claims.release(claim_id)
        if self._store:
            await asyncio.wrap_future(self._store.flush())
        return rows

    async def _off_loop(self, work: Callable[[], Result]) -> Result:
        return await asyncio.wrap_future(self._memory_threads.submit(work))

    async def on_pools(self, method: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        return await _result_or_error(self._threads.submit(method, self._pool_manager, *args, **kwargs))

    async def on_recording(self, method: Callable[..., Any], /, *args: Any) -> Any:
        """Gateways stop waiting for a disk that hangs, so their requests would pile up here."""
        if self._recording_calls >= _RECORDING_CALLS:
            return StoreError("the recording's disk does not keep up")
        self._recording_calls += 1
        try:
            return await _result_or_error(self._recording_thread.submit(method, self._recording, *args))
        finally:
            self._recording_calls -= 1

    async def recording_status(self) -> RecordingStatus:
        return self._recording.status

    async def report(self, gateway: str, report: MetricsReport, all_gateways: bool) -> list[MetricsReport]:
        """Gateways leave their metrics here, so that whichever one is scraped can show them all."""
        now = time.monotonic()
        self._reports = {name: each for name, each in self._reports.items() if now - each[0] < 10 * REPORT_SECONDS}
        self._reports[gateway] = now, report
        if not all_gateways:
            return []
        pools = {name: loaded.nbytes for name, loaded in self._pool_manager.resident.items()}
        return [*(each for _, each in self._reports.values()), memory_report(self._memory.resident_bytes, pools)]


async def _result_or_error(work: Future[Any]) -> Any:
    """An IrisError is returned, not raised, which spares Ray the trace."""
    try:
        return await asyncio.wrap_future(work)
    except IrisError as error:
        return error


def _put_in_object_store(value: Any) -> tuple[Any, Any]:
    reference = ray.put(value)
    return reference, ray.get(reference)
