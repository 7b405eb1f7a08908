"""The candidate memory: an index from content keys to blocks, with a byte budget, over an optional store."""

import logging
from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count, repeat
from typing import Any

import numpy as np

from iris_ray.memory.blocks import Block, merge
from iris_ray.memory.rows import MISSING, Rows
from iris_ray.memory.store import BlockLostError, Store
from iris_ray.schema.errors import StoreError

_ENTRY_BITS = 32
_FULL_BLOCK_BYTES = 2**22
_MERGE_AT = 16

logger = logging.getLogger(__name__)

Share = Callable[[Block], tuple[Any, Block]]
"""Puts a block where readers can reach it. Returns their handle, and a view that shares its bytes."""


@dataclass(eq=False)
class _Slot:
    space: str
    id: str
    serial: int
    keys: list[bytes]
    nbytes: int
    saved: bool


@dataclass
class _Space:
    """The entries of one fingerprint."""

    addresses: dict[bytes, int] = field(default_factory=dict)
    slots: dict[str, _Slot] = field(default_factory=dict)


class Memory:
    """The first entry put under a key stays. Not thread-safe.

    Past the budget, the least recently used blocks leave RAM. Those in the store come back when next asked for.
    """

    def __init__(
        self, budget_bytes: int, store: Store | None = None, share: Share = lambda block: (block, block)
    ) -> None:
        self._budget_bytes = budget_bytes
        self._full_bytes = min(_FULL_BLOCK_BYTES, budget_bytes // 8)
        self._store = store
        self._share = share
        self._spaces: dict[str, _Space] = {}
        self._slots: dict[int, _Slot] = {}
        self._serials = count()
        self._resident: OrderedDict[_Slot, tuple[Any, Block]] = OrderedDict()
        self.resident_bytes = 0

    def look_up(self, space: str, keys: Sequence[bytes]) -> Rows:
        addresses = self._space(space).addresses
        address_K = np.fromiter(map(addresses.get, keys, repeat(MISSING)), np.int64, len(keys))
        serials, block_K = np.unique(address_K >> _ENTRY_BITS, return_inverse=True)
        if len(serials) and serials[0] == MISSING:
            serials, block_K = serials[1:], block_K - 1
        slots = [self._slots[serial] for serial in serials.tolist()]
        try:
            handles = {slot.id: self._fetch(slot)[0] for slot in slots}
        except BlockLostError:
            return self.look_up(space, keys)
        finally:
            self._evict()
        return Rows(handles, block_K.astype(np.int32), (address_K % 2**_ENTRY_BITS).astype(np.int32))

    def put_and_look_up(self, blocks: Mapping[str, Block], space: str, keys: Sequence[bytes]) -> Rows:
        """Puts each block in its space. One step, so that the caller holds its keys before any can be evicted."""
        for name, block in blocks.items():
            addresses = self._space(name).addresses
            fresh = np.flatnonzero([key not in addresses for key in block.keys])
            if len(fresh):
                self._admit(name, block if len(fresh) == len(block) else merge([(block, fresh)]))
                self._compact(name)
        return self.look_up(space, keys)

    def _space(self, name: str) -> _Space:
        if name not in self._spaces:
            self._spaces[name] = _Space()
            self._scan(name)
        return self._spaces[name]

    def _scan(self, space: str) -> None:
        if self._store:
            for id in self._store.block_ids(space):
                if id not in self._spaces[space].slots:
                    with suppress(BlockLostError):
                        self._index(space, id, *self._store.describe(space, id), saved=True)

    def _index(self, space: str, id: str, keys: list[bytes], nbytes: int, saved: bool) -> _Slot:
        slot = _Slot(space, id, next(self._serials), keys, nbytes, saved)
        self._slots[slot.serial] = self._spaces[space].slots[id] = slot
        addresses = self._spaces[space].addresses
        for address, key in enumerate(keys, slot.serial << _ENTRY_BITS):
            addresses.setdefault(key, address)
        return slot

    def _admit(self, space: str, block: Block, replacing: Sequence[_Slot] = ()) -> None:
        saved = False
        if self._store:
            try:
                self._store.write(space, block)
                saved = True
            except StoreError as error:
                logger.warning("%s. New candidates are kept in RAM alone.", error)
                if replacing:
                    return
        for slot in replacing:
            self._forget(slot)
            if self._store:
                self._store.remove(space, slot.id)
        self._hold(self._index(space, block.id, block.keys, block.nbytes, saved), block)

    def _compact(self, space: str) -> None:
        """Merges small blocks, so that a reader needs few of them however the entries arrived."""
        small = [slot for slot in self._spaces[space].slots.values() if slot.nbytes < self._full_bytes // 2]
        if len(small) < _MERGE_AT:
            return
        total = np.cumsum([slot.nbytes for slot in small])
        small = small[: np.searchsorted(total, self._full_bytes, "right")]
        with suppress(BlockLostError):
            self._admit(space, merge([(self._fetch(slot)[1], self._live(slot)) for slot in small]), replacing=small)

    def _live(self, slot: _Slot) -> np.ndarray:
        """The entries that the index points to. Two processes can each have stored one key."""
        addresses = self._spaces[slot.space].addresses
        first = slot.serial << _ENTRY_BITS
        return np.flatnonzero([addresses.get(key) == address for address, key in enumerate(slot.keys, first)])

    def _fetch(self, slot: _Slot) -> tuple[Any, Block]:
        if slot not in self._resident:
            assert self._store
            try:
                self._hold(slot, self._store.read(slot.space, slot.id))
            except BlockLostError:
                self._forget(slot)
                self._scan(slot.space)
                if unreadable := self._spaces[slot.space].slots.get(slot.id):
                    self._forget(unreadable)
                raise
        self._resident.move_to_end(slot)
        return self._resident[slot]

    def _hold(self, slot: _Slot, block: Block) -> None:
        self._resident[slot] = self._share(block)
        self.resident_bytes += slot.nbytes

    def _release(self, slot: _Slot) -> None:
        if self._resident.pop(slot, None):
            self.resident_bytes -= slot.nbytes

    def _forget(self, slot: _Slot) -> None:
        self._release(slot)
        space = self._spaces[slot.space]
        for entry in self._live(slot):
            del space.addresses[slot.keys[entry]]
        del space.slots[slot.id], self._slots[slot.serial]

    def _evict(self) -> None:
        while self.resident_bytes > self._budget_bytes:
            oldest = next(iter(self._resident))
            (self._release if oldest.saved else self._forget)(oldest)
