"""A resident pool's vectors: sorted by key, and cut into shards by the keys' first bits.

The layout depends on the set alone, so sums run in one order however the items arrived. A change remakes only the
shards that it touches.
"""

import mmap
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, pairwise

import numpy as np
from blake3 import blake3

from iris_ray.memory.blocks import KEY_BYTES, TAGS, Block, new_block_id, widen
from iris_ray.pools.log import as_keys
from iris_ray.pools.vectors import BlockKeyIndex, BlockSource, KeyMatch, locate_keys

SHARD_ROWS = 8192
NARROW_FROM = 32_768
"""A pool of so many distinct candidates is kept in 16 bits."""
_LARGEST = 127 * 256 + 127
_VALUES_IN_CACHE = 2**16
_MOST_THREADS = 8


@dataclass(frozen=True, eq=False)
class NarrowShard:
    """A vector is (256 × high + low) × step. The high bytes lie apart, so a first pass reads a quarter of fp32."""

    keys_NB: np.ndarray
    tags_NG: np.ndarray
    high_NW: np.ndarray
    low_NW: np.ndarray
    steps_N: np.ndarray
    id: str = field(default_factory=new_block_id)

    def __len__(self) -> int:
        return len(self.keys_NB)

    def widened(self, rows: np.ndarray) -> Block:
        values_MW = (np.float32(256) * self.high_NW[rows] + self.low_NW[rows]) * self.steps_N[rows, None]
        id = f"{self.id}-{blake3(rows.tobytes()).hexdigest(8)}"  # The same each time, for the heads' caches.
        return Block(self.keys_NB[rows], np.arange(len(rows) + 1), values_MW, self.tags_NG[rows], id)


Shard = Block | NarrowShard


def bytes_a_vector(count: int, width: int) -> int:
    """In a pool of `count`, with its key and tags."""
    return 2 * width + 48 if count >= NARROW_FROM else 4 * width + 52


class ShardBuilder:
    """The shards of a set of keys, from the `old` ones where they serve and from the store otherwise."""

    def __init__(self, keys_K: np.ndarray, old: Sequence[Shard], stored: BlockKeyIndex) -> None:
        self._keys_K, self._bounds = keys_K, _shard_bounds(keys_K)
        self._is_narrow = len(keys_K) >= NARROW_FROM
        old = [shard for shard in old if isinstance(shard, NarrowShard) == self._is_narrow]
        by_first = {shard.keys_NB[0].tobytes(): shard for shard in old}
        wanted_K = np.ones(len(keys_K), bool)
        self._kept: dict[int, Shard] = {}
        for start, stop in pairwise(self._bounds):
            shard = by_first.get(keys_K[start : start + 1].tobytes())
            if shard and np.array_equal(as_keys(shard.keys_NB), keys_K[start:stop]):
                self._kept[start], wanted_K[start:stop] = shard, False
        outdated = [shard for shard in old if shard not in self._kept.values()]
        resident = ((as_keys(shard.keys_NB), partial(_itself, shard)) for shard in outdated)
        sources: Iterator[BlockSource[Shard]] = chain(resident, stored.sources())
        self._matches, self.missing_K = locate_keys(keys_K, sources, wanted_K)

    def shards(self, width: int) -> Iterator[Shard]:
        """Lets go of each as it is taken, so a caller that copies them holds the pool once. Raises BlockLostError."""
        shards = [self._kept.get(a) or self._empty(self._keys_K[a:b], width) for a, b in pairwise(self._bounds)]
        with ThreadPoolExecutor(min(_MOST_THREADS, os.cpu_count() or 1)) as threads:
            list(threads.map(partial(self._fill, shards), self._matches))
        while shards:
            yield shards.pop(0)

    def _fill(self, shards: Sequence[Shard], match: KeyMatch[Shard]) -> None:
        read, entries, positions = match
        source, order = read(), np.argsort(positions)
        columns = _columns(source)
        if self._is_narrow and isinstance(source, Block):
            columns = source.tags_NG, *_narrowed(columns[1])
        entries, positions = entries[order], positions[order]
        cuts = np.searchsorted(positions, self._bounds)
        for index in np.flatnonzero(np.diff(cuts)).tolist():
            part = slice(cuts[index], cuts[index + 1])
            rows = positions[part] - self._bounds[index]
            for target, column in zip(_columns(shards[index]), columns, strict=True):
                target[rows] = column[entries[part]]

    def _empty(self, keys_N: np.ndarray, width: int) -> Shard:
        count = len(keys_N)
        keys_NB, tags_NG = keys_N.copy().view(np.uint8).reshape(-1, KEY_BYTES), np.empty((count, TAGS), np.int32)
        # Mapped, so that freeing it returns the pages at once, which malloc might not.
        pages = mmap.mmap(-1, count * width * (2 if self._is_narrow else 4), access=mmap.ACCESS_COPY)
        with suppress(AttributeError, OSError):  # Where there are huge pages, they take a fraction of the faults.
            pages.madvise(mmap.MADV_HUGEPAGE)
        if not self._is_narrow:
            return Block(keys_NB, np.arange(count + 1), np.frombuffer(pages, np.float32).reshape(-1, width), tags_NG)
        high_NW, low_NW = np.frombuffer(pages, np.int8).reshape(2, count, width)
        return NarrowShard(keys_NB, tags_NG, high_NW, low_NW, np.empty(count, np.float32))


def _itself(shard: Shard) -> Shard:
    return shard


def _columns(shard: Shard) -> tuple[np.ndarray, ...]:
    """The arrays that have a row for each vector, apart from the keys."""
    if isinstance(shard, Block):
        return shard.tags_NG, widen(shard.values_TW)
    return shard.tags_NG, shard.high_NW, shard.low_NW, shard.steps_N


def _narrowed(values_NW: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The high bytes, the low bytes and the steps."""
    high_NW, low_NW = np.empty((2, *values_NW.shape), np.int8)
    steps_N, size = np.empty(len(values_NW), np.float32), max(1, _VALUES_IN_CACHE // values_NW.shape[1])
    for start in range(0, len(values_NW), size):
        part = slice(start, start + size)
        scaled_MW = np.abs(values_NW[part])
        steps_N[part] = scaled_MW.max(axis=1).clip(1e-30) / _LARGEST
        np.multiply(values_NW[part], 1 / steps_N[part, None], out=scaled_MW)
        codes_MW = np.rint(scaled_MW, out=scaled_MW).astype(np.int16)
        high_NW[part], low_NW[part] = (codes_MW + 128) >> 8, codes_MW
    return high_NW, low_NW, steps_N


def _shard_bounds(keys_K: np.ndarray) -> np.ndarray:
    """Where each shard starts, and the last one ends."""
    bits = ((max(len(keys_K), 1) - 1) // SHARD_ROWS).bit_length()
    firsts_S = (np.arange(2**bits, dtype=np.uint64) << np.uint64(32 - bits)).astype(">u4").view("S4")
    return np.unique([*np.searchsorted(keys_K, firsts_S.astype(keys_K.dtype)), len(keys_K)])
