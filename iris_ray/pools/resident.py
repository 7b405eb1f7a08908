"""Loads a pool into RAM."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from iris_ray.errors import IrisError, RequestError, StoreError
from iris_ray.media.segments import Segment
from iris_ray.memory.blocks import MISSING, BlockRefs
from iris_ray.memory.store import BlockLostError
from iris_ray.pools.folder import PoolFolder, PoolModel
from iris_ray.pools.log import PoolLog, as_keys, contents, distinct_keys
from iris_ray.pools.shards import NarrowShard, Shard, ShardBuilder, bytes_a_vector
from iris_ray.pools.snapshot import PoolSnapshot
from iris_ray.pools.vectors import BlockKeyIndex, search_keys
from iris_ray.pools.views import count_unsplit, view_rows

MAX_MISSING_VECTORS = 256
"""So many are encoded when a question finds them missing. More call for a rebuild."""
_ATTEMPTS = 4

ShareFunction = Callable[[Any], tuple[Any, Any]]
"""Puts a value where readers can reach it. Returns their handle, and a view that shares its bytes."""


class MissingVectorsError(IrisError):
    """These candidates were added under another of the pool's models. Whoever can, encodes them and asks again."""

    def __init__(self, candidates: list[Segment], model: PoolModel) -> None:
        super().__init__(candidates, model)
        self.candidates, self.model = candidates, model


@dataclass(frozen=True, eq=False)
class ResidentPool:
    """What the pool manager keeps of the version that it loaded last."""

    model: PoolModel
    log: PoolLog
    version: str
    handle: Any
    shards: dict[str, list[tuple[Any, Shard]]]
    """By space, each with its handle."""
    stored: dict[str, BlockKeyIndex]
    nbytes: int
    views: pa.Table | None
    unsplit: int

    def find(self, space: str, keys_N: np.ndarray, share: ShareFunction) -> BlockRefs:
        handles: dict[str, Any] = {}
        block_N, entry_N = np.full(len(keys_N), MISSING, np.int32), np.zeros(len(keys_N), np.int32)
        for handle, shard in self.shards.get(space, ()):
            found, entries = search_keys(as_keys(shard.keys_NB), keys_N)
            if len(found) and isinstance(shard, NarrowShard):
                (handle, shard), entries = share(shard.widened(entries)), np.arange(len(found))
            if len(found):
                block_N[found], entry_N[found] = len(handles), entries
                handles[shard.id] = handle
        return BlockRefs(handles, block_N, entry_N)


def load_pool(
    folder: PoolFolder,
    log: PoolLog,
    model: PoolModel,
    old: ResidentPool | None,
    share: ShareFunction,
    make_room: Callable[[int], None],
) -> ResidentPool:
    """Reuses the unchanged shards of the `old` version. `make_room` is told the size before anything is read."""
    stored = old.stored if old else {space: BlockKeyIndex(folder.blocks, space) for _, space in model.spaces}

    def find_missing(keys_K: np.ndarray) -> np.ndarray:
        return np.logical_or.reduce([each.missing(keys_K) for each in stored.values()])

    views = view_rows(log.items, old and old.views, find_missing) if model.has_views else None
    keys_K, starts_K = distinct_keys(rows := views or log.items)
    nbytes = log.items.nbytes + (views.nbytes if views else 0)
    make_room(nbytes := nbytes + len(keys_K) * len(stored) * bytes_a_vector(len(keys_K), model.width))
    shards = {}
    for space in stored:
        known = {shard.id: (handle, shard) for handle, shard in (old.shards[space] if old else ())}
        for attempt in range(_ATTEMPTS):  # A block that is gone was merged, or set aside. The next listing tells which.
            builder = ShardBuilder(keys_K, [shard for _, shard in known.values()], stored[space])
            try:
                if not builder.missing_K.any():
                    shards[space] = [known.get(each.id) or share(each) for each in builder.shards(model.width)]
                    break
            except BlockLostError as error:
                stored[space].errors.append(str(error))
            if attempt == _ATTEMPTS - 1:
                raise _load_error(folder, model, space, rows.take(starts_K[builder.missing_K]), stored[space].errors)
    by_exit = {exit: {shard.id: handle for handle, shard in shards[space]} for exit, space in model.spaces}
    handle, view = share(PoolSnapshot(folder.name, log.items, views, starts_K, by_exit))
    log, unsplit = replace(log, items=view.items), count_unsplit(views) if views else 0
    return ResidentPool(model, log, secrets.token_hex(8), handle, shards, stored, nbytes, view.views, unsplit)


def _load_error(folder: PoolFolder, model: PoolModel, space: str, missing: pa.Table, errors: list[str]) -> IrisError:
    remedy = f"encode what is lost with {folder.rebuild_command}"
    if errors := errors or [f"the block {path} is damaged" for path in folder.blocks.damaged(space)]:
        return StoreError(f"the pool {folder.name!r} cannot be loaded, as {errors[0]}; {remedy}")
    folder.check_model(model)
    if len(missing) <= MAX_MISSING_VECTORS:
        return MissingVectorsError(contents(missing), model)
    return RequestError(
        f"{len(missing):,} items of the pool {folder.name!r} have no vector from {model.name}; {remedy}"
    )
