"""Makes one version of a pool resident."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from iris_ray.memory.blocks import Block
from iris_ray.memory.pools.folder import PoolFolder, PoolModel
from iris_ray.memory.pools.log import Log, as_keys, contents
from iris_ray.memory.pools.shards import Assembly, StoredKeys, places_in
from iris_ray.memory.pools.view import PoolView
from iris_ray.memory.rows import MISSING, Rows
from iris_ray.memory.store import BlockLostError
from iris_ray.schema.errors import IrisError, RequestError, StoreError
from iris_ray.schema.segments import Segment

MOST_LACKING = 256
_TRIES = 4

Share = Callable[[Any], tuple[Any, Any]]
"""Puts a value where readers can reach it. Returns their handle, and a view that shares its bytes."""


class LackingError(IrisError):
    """These candidates were added under another of the pool's models. Whoever can, encodes them and asks again."""

    def __init__(self, candidates: list[Segment]) -> None:
        super().__init__(candidates)
        self.candidates = candidates


@dataclass(frozen=True, eq=False)
class Loaded:
    model: PoolModel
    log: Log
    version: str
    handle: Any
    shards: dict[str, list[tuple[Any, Block]]]
    """By space, each with its handle."""
    stored: dict[str, StoredKeys]
    nbytes: int

    def find(self, space: str, keys_N: np.ndarray) -> Rows:
        handles: dict[str, Any] = {}
        block_N, entry_N = np.full(len(keys_N), MISSING, np.int32), np.zeros(len(keys_N), np.int32)
        for handle, shard in self.shards.get(space, ()):
            found, entries = places_in(as_keys(shard.keys_NB), keys_N)
            if len(found):
                block_N[found], entry_N[found] = len(handles), entries
                handles[shard.id] = handle
        return Rows(handles, block_N, entry_N)


def load(
    folder: PoolFolder, log: Log, model: PoolModel, old: Loaded | None, share: Share, make_room: Callable[[int], None]
) -> Loaded:
    keys_K, starts_K = log.distinct()
    make_room(nbytes := log.items.nbytes + len(keys_K) * len(model.spaces) * (4 * model.width + 52))
    stored = old.stored if old else {space: StoredKeys(folder.blocks, space) for _, space in model.spaces}
    shards = {}
    for space in stored:
        known = {shard.id: (handle, shard) for handle, shard in (old.shards[space] if old else ())}
        for turn in range(_TRIES):  # A block that is gone was merged, or set aside. The next listing tells which.
            assembly = Assembly(keys_K, [shard for _, shard in known.values()], stored[space])
            try:
                if not assembly.missing_K.any():
                    shards[space] = [known.get(each.id) or share(each) for each in assembly.shards(model.width)]
                    break
            except BlockLostError as error:
                stored[space].faults.append(str(error))
            if turn == _TRIES - 1:
                raise _why_not(folder, log, model, space, starts_K[assembly.missing_K], stored[space].faults)
    by_exit = {exit: {shard.id: handle for handle, shard in shards[space]} for exit, space in model.spaces}
    handle, view = share(PoolView(folder.name, log.items, starts_K, by_exit))
    return Loaded(model, replace(log, items=view.items), secrets.token_hex(8), handle, shards, stored, nbytes)


def _why_not(
    folder: PoolFolder, log: Log, model: PoolModel, space: str, lacking: np.ndarray, faults: list[str]
) -> IrisError:
    cure = f"encode what is lost with {folder.rebuilding}"
    if faults := faults or [f"the block {path} is damaged" for path in folder.blocks.damaged(space)]:
        return StoreError(f"the pool {folder.name!r} cannot be loaded, as {faults[0]}; {cure}")
    folder.check_model(model)
    if len(lacking) <= MOST_LACKING:
        return LackingError(contents(log.items.take(lacking)))
    return RequestError(f"{len(lacking):,} items of the pool {folder.name!r} have no vector from {model.name}; {cure}")
