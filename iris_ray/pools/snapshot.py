"""One version of a pool as its readers see it, and the items of it that a question selects."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, overload

import numpy as np
import pyarrow as pa

from iris_ray.errors import RequestError
from iris_ray.media.segments import Segment
from iris_ray.models.templates import have_words
from iris_ray.pools.filters import FilterIndex
from iris_ray.pools.log import contents, has_pictures, with_text
from iris_ray.protocol.wire import Exit
from iris_ray.storage.lru import LRUCache

_SELECTION_BYTES = 2**26
_ROWS_AT_ONCE = 1024


@dataclass(frozen=True)
class SnapshotRef:
    """Small, whatever the pool's size. Holding it keeps its version alive."""

    name: str
    version: str
    handle: Any
    """The `PoolSnapshot`, or a reference to it in the object store."""
    resident: frozenset[str]
    """The pools that are resident now. A reader lets go of the others."""
    is_inherited: bool = False
    """Whether its vectors are those of a part of the model."""


@dataclass(frozen=True, eq=False)
class PoolSelection(Sequence[Segment]):
    """As a sequence, the distinct candidates. Each is unpacked only when it is asked for."""

    items: pa.Table
    item_N: np.ndarray | None
    """The rows that pass the filter; None for all."""
    starts_K: np.ndarray
    """Each distinct candidate's first position among those rows."""
    counts_K: np.ndarray
    chosen_K: np.ndarray | None
    """Each one's position among the pool's candidates."""

    def __len__(self) -> int:
        return len(self.starts_K)

    @overload
    def __getitem__(self, index: int) -> Segment: ...
    @overload
    def __getitem__(self, index: slice) -> list[Segment]: ...
    def __getitem__(self, index: int | slice) -> Segment | list[Segment]:
        found = contents(self.items.take(self._rows(np.atleast_1d(self.starts_K[index]))))
        return found if isinstance(index, slice) else found[0]

    def __iter__(self) -> Iterator[Segment]:
        return iter(self[:])

    def ids(self, index: int, most: int | None = None) -> list[str]:
        """Of the items that a candidate stands for, sorted."""
        start, count = self.starts_K[index], self.counts_K[index]
        return self.items["id"].take(self._rows(np.arange(start, start + min(count, most or count)))).to_pylist()

    @cached_property
    def has_words(self) -> bool:
        return have_words(each for rows in self._chunks() for each in contents(with_text(rows)))

    @cached_property
    def has_pictures(self) -> bool:
        return any(map(has_pictures, self._chunks()))

    def _chunks(self) -> Iterator[pa.Table]:
        items, size = self.items.select(["id", "key", "content"]), _ROWS_AT_ONCE
        if self.item_N is None:
            return (items.slice(start, size) for start in range(0, len(items), size))
        return (items.take(self.item_N[start : start + size]) for start in range(0, len(self.item_N), size))

    def _rows(self, indices: np.ndarray) -> np.ndarray:
        return indices if self.item_N is None else self.item_N[indices]


@dataclass(frozen=True, eq=False)
class PoolSnapshot:
    name: str
    items: pa.Table
    starts_K: np.ndarray
    shards: dict[Exit, dict[str, Any]]
    """In the candidates' order: each shard's id, and the shard or a reference to it."""

    def select(self, filter: Mapping[str, Any] | None) -> PoolSelection:
        """An item passes if, in every column of the filter, it has one of the values. Threads may share it."""
        if not len(self.items):
            raise RequestError(f"the pool {self.name!r} has no items", ["name"])
        if not filter:
            return self._whole
        with self._lock:
            if known := self._selections.get(key := repr(sorted(filter.items()))):
                return known
            if not len(item_N := self._filters.passing(filter)):
                raise RequestError(f"no item of the pool {self.name!r} matches this filter", ["filter"])
            candidate_N = np.searchsorted(self.starts_K, item_N, "right") - 1
            starts_K = np.flatnonzero(np.diff(candidate_N, prepend=-1))
            selection = PoolSelection(
                self.items, item_N, starts_K, _counts(starts_K, len(item_N)), candidate_N[starts_K]
            )
            return self._selections.put(key, selection, 4 * item_N.nbytes + len(key) + 1024)

    @cached_property
    def _whole(self) -> PoolSelection:
        return PoolSelection(self.items, None, self.starts_K, _counts(self.starts_K, len(self.items)), None)

    @cached_property
    def _filters(self) -> FilterIndex:
        return FilterIndex(self.name, self.items)

    @property
    def _lock(self) -> threading.Lock:
        """Not a field, as a snapshot travels between processes. Two threads' `cached_property` could make two."""
        return self.__dict__.setdefault("_mutex", threading.Lock())

    @cached_property
    def _selections(self) -> LRUCache[PoolSelection]:
        return LRUCache(_SELECTION_BYTES)


def count_distinct(selections: Sequence[PoolSelection]) -> int:
    """The distinct candidates of several selections from one pool."""
    chosen = [each.chosen_K for each in selections if each.chosen_K is not None]
    if len(chosen) == 1 or len(chosen) < len(selections):
        return max(map(len, selections))
    return len(np.unique(np.concatenate(chosen)))


def _counts(starts_K: np.ndarray, total: int) -> np.ndarray:
    return np.diff(starts_K, append=total).astype(np.int32)
