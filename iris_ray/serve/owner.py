"""The memory's owner. Ray objects die with the process that put them, so one that never scales puts them all."""

from collections.abc import Mapping, Sequence
from typing import Any

import ray

from iris_ray.memory.blocks import Block
from iris_ray.memory.claims import Claims
from iris_ray.memory.memory import Memory
from iris_ray.memory.rows import Rows
from iris_ray.memory.store import Store
from iris_ray.schema.settings import ServerSettings


class MemoryOwner:
    """Every method is a coroutine, so all of them run on one event loop and need no lock."""

    def __init__(self, settings: ServerSettings) -> None:
        self._memory = Memory(settings.memory_bytes, Store(settings.store) if settings.store else None, _share)
        self._claims = Claims()

    async def ready(self) -> None:
        """Returns once this replica runs."""

    async def look_up(self, space: str, keys: Sequence[bytes]) -> Rows:
        return self._memory.look_up(space, keys)

    async def claim(self, owner: str, space: str, keys: Sequence[bytes]) -> Rows:
        """Waits for whoever is encoding any of `keys`. Those still missing are then the caller's to encode."""
        await self._claims.wait((space, key) for key in keys)
        rows = self._memory.look_up(space, keys)
        self._claims.claim(owner, [(space, keys[place]) for place in rows.missing])
        return rows

    async def renew(self, owner: str) -> None:
        self._claims.renew(owner)

    async def deliver(self, owner: str, blocks: Mapping[str, Block], space: str, keys: Sequence[bytes]) -> Rows:
        """Ends the claim, with whatever was encoded under it."""
        try:
            return self._memory.put_and_look_up(blocks, space, keys)
        finally:
            self._claims.release(owner)


def _share(block: Block) -> tuple[Any, Block]:
    reference = ray.put(block)
    return reference, ray.get(reference)
