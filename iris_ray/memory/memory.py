"""The candidate memory: an index from content keys to blocks, with a byte budget, over an optional store."""

import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count, repeat
from typing import Any

import numpy as np

from iris_ray.memory.blocks import Block, merge, split_keys
from iris_ray.memory.resident import Resident
from iris_ray.memory.rows import MISSING, Rows
from iris_ray.memory.store import BlockLostError, Blocks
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
    unreadable: set[str] = field(default_factory=set)
    """Ids that are not tried again, as a damaged file cannot always be renamed."""


class Memory:
    """The first entry put under a key stays. Not thread-safe.

    Past the budget, the least recently used blocks leave RAM. Those in the store come back when next asked for.
    """

    def __init__(
        self, budget_bytes: int, store: Blocks | None = None, share: Share = lambda block: (block, block)
    ) -> None:
        self._full_bytes = min(_FULL_BLOCK_BYTES, budget_bytes // 8)
        self._store = store
        self._share = share
        self._spaces: dict[str, _Space] = {}
        self._slots: dict[int, _Slot] = {}
        self._serials = count()
        self._resident: Resident[_Slot] = Resident(budget_bytes)

    @property
    def resident_bytes(self) -> int:
        return self._resident.nbytes

    def look_up(self, space: str, keys: Sequence[bytes]) -> Rows:
        rows = self._find(space, keys)
        for slot in self._resident.excess():
            (self._resident.remove if slot.saved else self._forget)(slot)
        return rows

    def put_and_look_up(self, blocks: Mapping[str, Block], space: str, keys: Sequence[bytes]) -> Rows:
        """Puts each block in its space. One step, so that the caller holds its keys before any can be evicted."""
        for name, block in blocks.items():
            if fresh := self._find(name, block.keys).missing:
                self._admit(name, block if len(fresh) == len(block) else merge([(block, np.array(fresh))]))
                self._compact(name)
        return self.look_up(space, keys)

    def refresh(self, space: str) -> None:
        """Learns what other processes have written, merged or deleted. If nothing, it costs one folder listing."""
        known = self._spaces.setdefault(space, _Space())
        if not self._store:
            return
        while True:
            ids = set(self._store.block_ids(space)) - known.unreadable
            try:
                for id in sorted(ids - known.slots.keys()):
                    keys_NB, nbytes = self._store.describe(space, id)
                    self._index(space, id, split_keys(keys_NB), nbytes, saved=True)
                break
            except BlockLostError:  # If it was merged just now, the next listing has its heir.
                known.unreadable.add(id)
        if gone := [slot for slot in known.slots.values() if slot.saved and slot.id not in ids]:
            self._drop(space, gone)

    def _find(self, space: str, keys: Sequence[bytes]) -> Rows:
        if space not in self._spaces:
            self.refresh(space)
        addresses = self._spaces[space].addresses
        while True:
            address_K = np.fromiter(map(addresses.get, keys, repeat(MISSING)), np.int64, len(keys))
            serials, block_K = np.unique(address_K >> _ENTRY_BITS, return_inverse=True)
            if len(serials) and serials[0] == MISSING:
                serials, block_K = serials[1:], block_K - 1
            slots = [self._slots[serial] for serial in serials.tolist()]
            with suppress(BlockLostError):  # Each loss puts an id out of use for good, so the loop ends.
                handles = {slot.id: self._fetch(slot)[0] for slot in slots}
                return Rows(handles, block_K.astype(np.int32), (address_K % 2**_ENTRY_BITS).astype(np.int32))

    def _index(self, space: str, id: str, keys: list[bytes], nbytes: int, saved: bool) -> _Slot:
        slot = _Slot(space, id, next(self._serials), keys, nbytes, saved)
        self._slots[slot.serial] = self._spaces[space].slots[id] = slot
        self._address(slot)
        return slot

    def _address(self, slot: _Slot) -> None:
        addresses = self._spaces[slot.space].addresses
        for address, key in enumerate(slot.keys, slot.serial << _ENTRY_BITS):
            addresses.setdefault(key, address)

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
        self._resident.put(self._index(space, block.id, block.keys, block.nbytes, saved), *self._share(block))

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
        if held := self._resident.get(slot):
            return held
        # Ctrl-C can leave a slot that is neither resident nor saved.
        if slot.saved and self._store:
            with suppress(BlockLostError):
                return self._resident.put(slot, *self._share(self._store.read(slot.space, slot.id)))
        self._spaces[slot.space].unreadable.add(slot.id)
        if not slot.saved:
            self._drop(slot.space, [slot])
        self.refresh(slot.space)
        raise BlockLostError

    def _drop(self, space: str, lost: Sequence[_Slot]) -> None:
        """Each key of the lost slots passes to the oldest other block that holds it."""
        for slot in lost:
            self._forget(slot)
        for _, slot in sorted(self._spaces[space].slots.items()):
            self._address(slot)

    def _forget(self, slot: _Slot) -> None:
        self._resident.remove(slot)
        space = self._spaces[slot.space]
        for entry in self._live(slot):
            del space.addresses[slot.keys[entry]]
        del space.slots[slot.id], self._slots[slot.serial]
