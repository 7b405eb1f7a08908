"""Loads a pool into RAM: its vectors are sorted by key, and cut into shards by the keys' first bits.

The layout depends on the set alone, so sums run in one order however the items arrived. A change remakes only the
shards that it touches.
"""

import mmap
import secrets
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, pairwise
from typing import Any

import numpy as np

from iris_ray.errors import IrisError, RequestError, StoreError
from iris_ray.media.segments import Segment
from iris_ray.memory.blocks import KEY_BYTES, MISSING, TAGS, Block, BlockRefs, widen
from iris_ray.memory.store import BlockLostError
from iris_ray.pools.folder import PoolFolder, PoolModel
from iris_ray.pools.log import PoolLog, as_keys, contents
from iris_ray.pools.snapshot import PoolSnapshot
from iris_ray.pools.vectors import BlockKeyIndex, locate_keys, search_keys

SHARD_ROWS = 8192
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
    shards: dict[str, list[tuple[Any, Block]]]
    """By space, each with its handle."""
    stored: dict[str, BlockKeyIndex]
    nbytes: int

    def find(self, space: str, keys_N: np.ndarray) -> BlockRefs:
        handles: dict[str, Any] = {}
        block_N, entry_N = np.full(len(keys_N), MISSING, np.int32), np.zeros(len(keys_N), np.int32)
        for handle, shard in self.shards.get(space, ()):
            found, entries = search_keys(as_keys(shard.keys_NB), keys_N)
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
    keys_K, starts_K = log.distinct()
    make_room(
        nbytes := log.items.nbytes + len(keys_K) * len({space for _, space in model.spaces}) * (4 * model.width + 52)
    )
    stored = old.stored if old else {space: BlockKeyIndex(folder.blocks, space) for _, space in model.spaces}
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
                raise _load_error(folder, log, model, space, starts_K[builder.missing_K], stored[space].errors)
    by_exit = {exit: {shard.id: handle for handle, shard in shards[space]} for exit, space in model.spaces}
    handle, view = share(PoolSnapshot(folder.name, log.items, starts_K, by_exit))
    return ResidentPool(model, replace(log, items=view.items), secrets.token_hex(8), handle, shards, stored, nbytes)


def _load_error(
    folder: PoolFolder, log: PoolLog, model: PoolModel, space: str, missing: np.ndarray, errors: list[str]
) -> IrisError:
    remedy = f"encode what is lost with {folder.rebuild_command}"
    if errors := errors or [f"the block {path} is damaged" for path in folder.blocks.damaged(space)]:
        return StoreError(f"the pool {folder.name!r} cannot be loaded, as {errors[0]}; {remedy}")
    folder.check_model(model)
    if len(missing) <= MAX_MISSING_VECTORS:
        return MissingVectorsError(contents(log.items.take(missing)), model)
    return RequestError(
        f"{len(missing):,} items of the pool {folder.name!r} have no vector from {model.name}; {remedy}"
    )


class ShardBuilder:
    """The shards of a set of keys, from the `old` ones where they serve and from the store otherwise."""

    def __init__(self, keys_K: np.ndarray, old: Sequence[Block], stored: BlockKeyIndex) -> None:
        self._keys_K, self._bounds = keys_K, _shard_bounds(keys_K)
        by_first = {shard.keys_NB[0].tobytes(): shard for shard in old}
        wanted_K = np.ones(len(keys_K), bool)
        self._kept: dict[int, Block] = {}
        for start, stop in pairwise(self._bounds):
            shard = by_first.get(keys_K[start : start + 1].tobytes())
            if shard and np.array_equal(as_keys(shard.keys_NB), keys_K[start:stop]):
                self._kept[start], wanted_K[start:stop] = shard, False
        outdated = [shard for shard in old if shard not in self._kept.values()]
        resident = ((as_keys(shard.keys_NB), partial(_itself, shard)) for shard in outdated)
        self._matches, self.missing_K = locate_keys(keys_K, chain(resident, stored.sources()), wanted_K)

    def shards(self, width: int) -> Iterator[Block]:
        """Lets go of each as it is taken, so a caller that copies them holds the pool once. Raises BlockLostError."""
        shards = [self._kept.get(a) or _empty_shard(self._keys_K[a:b], width) for a, b in pairwise(self._bounds)]
        for read, entries, positions in self._matches:
            block, order = read(), np.argsort(positions)
            values_NW, entries, positions = widen(block.values_TW), entries[order], positions[order]
            cuts = np.searchsorted(positions, self._bounds)
            for index in np.flatnonzero(np.diff(cuts)):
                part = slice(cuts[index], cuts[index + 1])
                rows = positions[part] - self._bounds[index]
                shards[index].values_TW[rows] = values_NW[entries[part]]
                shards[index].tags_NG[rows] = block.tags_NG[entries[part]]
        while shards:
            yield shards.pop(0)


def _itself(block: Block) -> Block:
    return block


def _empty_shard(keys_N: np.ndarray, width: int) -> Block:
    # Mapped, so that freeing it returns the pages at once, which malloc might not.
    values_NW = np.frombuffer(mmap.mmap(-1, 4 * width * len(keys_N)), np.float32).reshape(-1, width)
    keys_NB = keys_N.copy().view(np.uint8).reshape(-1, KEY_BYTES)
    return Block(keys_NB, np.arange(len(keys_N) + 1), values_NW, np.empty((len(keys_N), TAGS), np.int32))


def _shard_bounds(keys_K: np.ndarray) -> np.ndarray:
    """Where each shard starts, and the last one ends."""
    bits = ((max(len(keys_K), 1) - 1) // SHARD_ROWS).bit_length()
    firsts_S = (np.arange(2**bits, dtype=np.uint64) << np.uint64(32 - bits)).astype(">u4").view("S4")
    return np.unique([*np.searchsorted(keys_K, firsts_S.astype(keys_K.dtype)), len(keys_K)])
