"""A pool's stored vectors: finding them by key, copying them in, and keeping them from a running compaction."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np
import pyarrow as pa

from iris_ray.memory.blocks import Block, merge, new_block_id
from iris_ray.memory.store import BlockLostError, BlockStore, unless_lost
from iris_ray.pools.folder import PoolFolder, pool_names
from iris_ray.pools.leases import any_compaction
from iris_ray.pools.log import PoolLog, as_keys, key_starts
from iris_ray.pools.views import all_keys, are_missing, view_rows
from iris_ray.storage.files import in_parallel

Rows = TypeVar("Rows")
BlockSource = tuple[np.ndarray, Callable[[], Rows]]
"""Some keys, and how to get the block that holds them."""
KeyMatch = tuple[Callable[[], Rows], np.ndarray, np.ndarray]
"""How to get a block, some of its entries, and their positions among the keys that were looked for."""


def search_keys(
    sorted_K: np.ndarray, keys_N: np.ndarray, starts_K: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Which of `keys_N` are among `sorted_K`, and where. Its `key_starts` make that faster, if no two are the same."""
    if not len(sorted_K):
        return np.empty(0, np.intp), np.empty(0, np.intp)
    among, wanted = (sorted_K, keys_N) if starts_K is None else (starts_K, key_starts(keys_N))
    positions_N = np.searchsorted(among, wanted).clip(max=len(sorted_K) - 1)
    found = np.flatnonzero(sorted_K[positions_N] == keys_N)
    return found, positions_N[found]


class BlockKeyIndex:
    """Which keys each of a space's blocks holds. Blocks never change, so each is opened once."""

    def __init__(self, blocks: BlockStore, space: str) -> None:
        self._blocks, self._space = blocks, space
        self._keys: dict[str, np.ndarray] = {}
        self.errors: list[str] = []

    def sources(self) -> Iterator[BlockSource[Block]]:
        """Oldest first, as the first vector stored for a candidate stays."""
        ids, self.errors = self._blocks.block_ids(self._space), []
        self._keys = {id: self._keys[id] for id in ids if id in self._keys}
        for id in ids:
            try:
                if id not in self._keys:
                    self._keys[id] = as_keys(self._blocks.describe(self._space, id)[0])
                yield self._keys[id], partial(self._blocks.read, self._space, id)
            except BlockLostError as error:
                self.errors.append(str(error))

    def missing(self, keys_K: np.ndarray) -> np.ndarray:
        """Which of these sorted keys no block holds."""
        return locate_keys(keys_K, self.sources())[1]


def locate_keys(
    keys_K: np.ndarray, sources: Iterator[BlockSource[Rows]], wanted_K: np.ndarray | None = None
) -> tuple[list[KeyMatch[Rows]], np.ndarray]:
    """Finds each wanted one of the sorted keys in the first source that has it. Also returns which none has."""
    missing_K = np.ones(len(keys_K), bool) if wanted_K is None else wanted_K.copy()
    wanted_M = np.flatnonzero(missing_K)
    keys_M, left, matches = keys_K[wanted_M], len(wanted_M), []
    are_distinct = np.diff(starts_M := key_starts(keys_M)).all()
    while left and (source := next(sources, None)):
        entries, positions = search_keys(keys_M, source[0], starts_M if are_distinct else None)
        if (fresh := missing_K[positions := wanted_M[positions]]).any():
            matches.append((source[1], entries[fresh], positions[fresh]))
            missing_K[positions] = False
            left -= int(fresh.sum())
    return matches, missing_K


def without_vectors(folder: PoolFolder, space: str, items: pa.Table) -> pa.Table:
    """The items, or views of them, that no block of the pool holds."""
    stored = BlockKeyIndex(folder.blocks, space)
    rows = view_rows(items, find_missing=stored.missing) or items
    return rows.filter(are_missing(rows, stored.missing))


def copy_missing(folder: PoolFolder, space: str, keys_K: np.ndarray) -> np.ndarray:
    """Copies missing vectors from the candidate memory or another pool. Returns which are still missing."""
    missing_K = BlockKeyIndex(folder.blocks, space).missing(keys_K)
    others = (PoolFolder(folder.store, name).blocks for name in pool_names(folder.store) if name != folder.name)
    sources = (
        each for blocks in (BlockStore(folder.store), *others) for each in BlockKeyIndex(blocks, space).sources()
    )
    for read, entries, positions in locate_keys(keys_K, sources, missing_K)[0]:
        with suppress(BlockLostError):
            write_vectors(folder, space, [(read(), entries)])
            missing_K[positions] = False
    return missing_K


def write_vectors(folder: PoolFolder, space: str, picks: Sequence[tuple[Block, np.ndarray]]) -> None:
    """These entries of these blocks, as a block that is younger than all that the pool has."""
    folder.blocks.write(space, replace(merge(picks), id=new_block_id()))


def keys_at_risk(folder: PoolFolder, keys_K: np.ndarray, log: PoolLog) -> np.ndarray:
    """Those of a build's sorted keys that a compaction may be dropping. Call it under the build's lease.

    That an item uses a key proves nothing while a compaction runs: the item can go before that reads the log. The
    unused keys count even with no compaction in sight, as one that runs very long can lose its lease.
    """
    return keys_K if any_compaction(folder) else np.setdiff1d(keys_K, all_keys(log.items), assume_unique=True)


def protect_vectors(folder: PoolFolder, space: str, keys_K: np.ndarray) -> None:
    """Renames the blocks that hold these sorted keys. A running compaction trims only the names that it has listed."""
    ids = folder.blocks.block_ids(space) if len(keys_K) else []
    described = unless_lost(partial(folder.blocks.describe, space), ids)
    holders = (id for id, found in described.items() if found and len(search_keys(keys_K, as_keys(found[0]))[0]))
    in_parallel(lambda id: folder.blocks.rename(space, id, new_block_id(id)), holders)
