"""One version of a pool as its readers see it, and the items of it that a question selects."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, overload

import numpy as np
import pyarrow as pa

from iris_ray.media.segments import Segment
from iris_ray.models.templates import have_words
from iris_ray.pools.items import ItemTable
from iris_ray.pools.log import contents, has_pictures, with_text
from iris_ray.protocol.filters import Filter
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
    unsplit: int = 0
    """How many of its items have several photos, and one vector for all of them."""


@dataclass(frozen=True, eq=False)
class _Views:
    """A pool's items with the views of them that have vectors. An item with one photo or none is its own only view."""

    items: ItemTable
    rows: pa.Table
    item_V: np.ndarray | None
    """Each one's item, if some have several."""
    starts_K: np.ndarray

    def select(self, view_M: np.ndarray) -> "PoolSelection":
        if len(self.starts_K) == len(self.rows):
            return PoolSelection(self, view_M, None, view_M)
        candidate_M = self._candidate_V[view_M]
        starts_K = np.flatnonzero(np.diff(candidate_M, prepend=-1))
        return PoolSelection(self, view_M, starts_K, candidate_M[starts_K])

    def of_items(self, chosen_N: np.ndarray) -> np.ndarray:
        return chosen_N if self.item_V is None else chosen_N[self.item_V]

    def have_words(self, view_M: np.ndarray | None) -> bool:
        return self._have_words and (view_M is None or _have_words(self._chunks(view_M)))

    def have_pictures(self, view_M: np.ndarray | None) -> bool:
        return self._have_pictures and (view_M is None or any(map(has_pictures, self._chunks(view_M))))

    @cached_property
    def _have_words(self) -> bool:
        return _have_words(self._chunks(None))

    @cached_property
    def _have_pictures(self) -> bool:
        return any(map(has_pictures, self._chunks(None)))

    @cached_property
    def _candidate_V(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.starts_K)), np.diff(self.starts_K, append=len(self.rows)))

    def _chunks(self, view_M: np.ndarray | None) -> Iterator[pa.Table]:
        if view_M is None:
            return (self.rows.slice(start, _ROWS_AT_ONCE) for start in range(0, len(self.rows), _ROWS_AT_ONCE))
        return (self.rows.take(view_M[start : start + _ROWS_AT_ONCE]) for start in range(0, len(view_M), _ROWS_AT_ONCE))


def _have_words(chunks: Iterator[pa.Table]) -> bool:
    return have_words(each for rows in chunks for each in contents(with_text(rows)))


@dataclass(frozen=True, eq=False)
class PoolSelection(Sequence[Segment]):
    """As a sequence, the distinct candidates. Each is unpacked only when it is asked for."""

    views: _Views
    view_M: np.ndarray | None
    """Those that are selected; None for all."""
    starts_K: np.ndarray | None
    """Each distinct candidate's first position among those, unless all are distinct."""
    chosen_K: np.ndarray | None
    """Each one's position among the pool's candidates."""

    def __len__(self) -> int:
        return self._size if self.starts_K is None else len(self.starts_K)

    @overload
    def __getitem__(self, index: int) -> Segment: ...
    @overload
    def __getitem__(self, index: slice) -> list[Segment]: ...
    def __getitem__(self, index: int | slice) -> Segment | list[Segment]:
        places = np.array(range(len(self))[index], np.intp, ndmin=1)
        found = contents(self.views.rows.take(self._views(places if self.starts_K is None else self.starts_K[places])))
        return found if isinstance(index, slice) else found[0]

    def __iter__(self) -> Iterator[Segment]:
        return iter(self[:])

    @property
    def items(self) -> ItemTable:
        return self.views.items

    @cached_property
    def counts_K(self) -> np.ndarray:
        if self.starts_K is None:
            return np.ones(self._size, np.int32)
        return np.diff(self.starts_K, append=self._size).astype(np.int32)

    def item_rows(self, index: int) -> np.ndarray:
        """Of the items that a candidate stands for, in the order of their ids."""
        start = index if self.starts_K is None else self.starts_K[index]
        view_M = self._views(np.arange(start, start + self.counts_K[index]))
        return view_M if self.views.item_V is None else self.views.item_V[view_M]

    @cached_property
    def has_words(self) -> bool:
        return self.views.have_words(self.view_M)

    @cached_property
    def has_pictures(self) -> bool:
        return self.views.have_pictures(self.view_M)

    @cached_property
    def repeats_items(self) -> bool:
        """Whether some item is there by several views."""
        return self.views.item_V is not None and np.bincount(self._item_M, minlength=1).max() > 1

    def among(self, chosen_N: np.ndarray) -> "PoolSelection":
        """`chosen_N` says for each of the pool's items whether it may stay."""
        view_M = self._views(np.arange(self._size))
        return self.views.select(view_M[self.views.of_items(chosen_N)[view_M]])

    def best_views(self, logits_K: np.ndarray) -> "PoolSelection":
        """Each item once, by its view with the largest logit. Of equal ones, the first."""
        logit_M, best_N = np.repeat(logits_K, self.counts_K), np.full(len(self.items.rows), -np.inf, logits_K.dtype)
        np.maximum.at(best_N, self._item_M, logit_M)
        places, first_N = np.flatnonzero(logit_M == best_N[self._item_M]), np.full(len(best_N), self._size)
        np.minimum.at(first_N, self._item_M[places], places)
        return self.views.select(self._views(places[first_N[self._item_M[places]] == places]))

    @property
    def _size(self) -> int:
        return len(self.views.rows if self.view_M is None else self.view_M)

    @cached_property
    def _item_M(self) -> np.ndarray:
        assert self.views.item_V is not None
        return self.views.item_V if self.view_M is None else self.views.item_V[self.view_M]

    def _views(self, places: np.ndarray) -> np.ndarray:
        return places if self.view_M is None else self.view_M[places]


@dataclass(frozen=True, eq=False)
class PoolSnapshot:
    name: str
    items: pa.Table
    views: pa.Table | None
    """As `view_rows` gives them."""
    starts_K: np.ndarray
    """Each distinct candidate's first view."""
    shards: dict[Exit, dict[str, Any]]
    """In the candidates' order: each shard's id, and the shard or a reference to it."""

    def select(self, filter: Filter | None) -> PoolSelection:
        """Threads may share it."""
        with self._lock:
            views = self._whole.views
            if not filter:
                return self._whole
            if (known := self._selections.get(key := repr(filter))) is not None:
                return known
            view_M = np.flatnonzero(views.of_items(views.items.passing(filter)))
            return self._selections.put(key, views.select(view_M), 4 * view_M.nbytes + len(key) + 1024)

    @cached_property
    def _whole(self) -> PoolSelection:
        rows = (self.views or self.items).select(["id", "key", "content"])
        item_V = self.views["row"].to_numpy() if self.views else None
        return PoolSelection(
            _Views(ItemTable(self.name, self.items), rows, item_V, self.starts_K), None, self.starts_K, None
        )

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
