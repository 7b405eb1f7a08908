"""The candidate memory: an index from content keys to blocks, with a byte budget, over an optional store."""

import logging
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import count, repeat

import numpy as np

from iris_ray.errors import StoreError
from iris_ray.memory.blocks import MISSING, Block, BlockRefs, merge, split_keys
from iris_ray.memory.budget import ResidentBlocks, SharedBlock, StoreBudget
from iris_ray.memory.store import BlockLostError, BlockStore, unless_lost

_ENTRY_BITS = 32
_FULL_BLOCK_BYTES = 2**22
_MERGE_AT = 16

logger = logging.getLogger(__name__)


@dataclass(eq=False)
class _IndexedBlock:
    """A block in the index, whether or not it is in RAM."""

    space: str
    id: str
    serial: int
    keys: list[bytes]
    nbytes: int
    saved: bool
    loading: threading.Lock = field(default_factory=threading.Lock)


@dataclass
class _SpaceIndex:
    """The entries of one fingerprint."""

    addresses: dict[bytes, int] = field(default_factory=dict)
    """By key: its slot's serial number, and in the low bits its entry there."""
    slots: dict[str, _IndexedBlock] = field(default_factory=dict)
    unreadable: set[str] = field(default_factory=set)
    """Ids that are not tried again, as a damaged file cannot always be renamed."""
    is_listed: bool = False
    listing: threading.RLock = field(default_factory=threading.RLock)


class CandidateMemory:
    """The first entry put under a key stays.

    Past the budget, the least recently used blocks leave RAM. Those in the store come back when next asked for.
    Threads may share it. The store is read outside the index's lock, so a slow read holds up only those who need it.
    """

    def __init__(
        self,
        budget_bytes: int,
        store: BlockStore | None = None,
        share: Callable[[Block], SharedBlock] = lambda block: (block, block),
        store_bytes: int | None = None,
    ) -> None:
        self._full_bytes = min(_FULL_BLOCK_BYTES, budget_bytes // 8)
        self._store, self._share = store, share
        self._store_budget = StoreBudget(store.files, store_bytes) if store and store_bytes is not None else None
        self._lock = threading.Lock()
        self._spaces: dict[str, _SpaceIndex] = {}
        self._slots: dict[int, _IndexedBlock] = {}
        self._serials = count()
        self._resident: ResidentBlocks[_IndexedBlock] = ResidentBlocks(budget_bytes)

    @property
    def resident_bytes(self) -> int:
        return self._resident.nbytes

    def look_up(self, space: str, keys: Sequence[bytes]) -> BlockRefs:
        return self.put_and_look_up({}, space, keys)

    def look_up_in_ram(self, space: str, keys: Sequence[bytes]) -> BlockRefs | None:
        """As `look_up`, or None where that would read the store."""
        if not self._space(space).is_listed:
            return None
        with self._lock:
            slots, block_K, entry_K = self._locate(space, keys)
            handles = {slot.id: shared[0] for slot in slots if (shared := self._resident.get(slot))}
        return BlockRefs(handles, block_K, entry_K) if len(handles) == len(slots) else None

    def put_and_look_up(self, blocks: Mapping[str, Block], space: str, keys: Sequence[bytes]) -> BlockRefs:
        """Puts each block in its space. One step, so that the caller holds its keys before any can be evicted."""
        for name in {space, *blocks}:
            self._list_once(name)
        while True:  # Each loss puts an id out of use for good, so the loop ends.
            with self._lock:
                for name, block in blocks.items():
                    self._insert_new_keys(name, block)
                slots, block_K, entry_K = self._locate(space, keys)
                resident = list(map(self._resident.get, slots))
            if (shared := self._load(slots, resident)) is not None:
                break
        for name in blocks:
            self._compact(name)
        with self._lock:
            for slot in self._resident.excess():
                (self._resident.remove if slot.saved else self._forget)(slot)
        if blocks:
            self._trim_store(sum(block.nbytes for block in blocks.values()))
        return BlockRefs({slot.id: handle for slot, (handle, _) in zip(slots, shared, strict=True)}, block_K, entry_K)

    def refresh(self, space: str) -> None:
        """Learns what other processes have written, merged or deleted. If nothing, it costs one folder listing."""
        with (known := self._space(space)).listing:
            while self._store and not self._index_new_blocks(self._store, space, known):
                pass  # If a lost block was merged just now, the next listing has the merged one.
            known.is_listed = True

    def _space(self, space: str) -> _SpaceIndex:
        return self._spaces.get(space) or self._spaces.setdefault(space, _SpaceIndex())

    def _list_once(self, space: str) -> None:
        if not (known := self._space(space)).is_listed:
            with known.listing:
                if not known.is_listed:
                    self.refresh(space)

    def _index_new_blocks(self, store: BlockStore, space: str, known: _SpaceIndex) -> bool:
        """False if one that was listed could not be read."""
        with self._lock:
            before = dict(known.slots)
        ids = set(store.block_ids(space))
        with self._lock:
            ids -= known.unreadable
            new = sorted(ids - before.keys() - known.slots.keys())
        described = unless_lost(partial(store.describe, space), new)
        for id, found in described.items():
            with self._lock:
                if found:
                    self._index(space, id, split_keys(found[0]), found[1], saved=True)
                else:
                    known.unreadable.add(id)
        with self._lock:
            self._drop([slot for slot in before.values() if slot.saved and slot.id not in ids])
        return all(described.values())

    def _load(self, slots: Sequence[_IndexedBlock], resident: Sequence[SharedBlock | None]) -> list[SharedBlock] | None:
        """Reads those that are not `resident`. None if any is lost, which the index then knows."""
        absent = {slot.id: slot for slot, shared in zip(slots, resident, strict=True) if not shared}
        loaded = unless_lost(lambda id: self._read(absent[id]), list(absent))
        if not (lost := [absent[id] for id, shared in loaded.items() if not shared]):
            return list(filter(None, (shared or loaded[slot.id] for slot, shared in zip(slots, resident, strict=True))))
        with self._lock:
            self._spaces[lost[0].space].unreadable.update(slot.id for slot in lost)
            self._drop([slot for slot in lost if not slot.saved])
        self.refresh(lost[0].space)
        return None

    def _read(self, slot: _IndexedBlock) -> SharedBlock:
        with slot.loading:
            with self._lock:
                if shared := self._resident.get(slot):
                    return shared
            if not (slot.saved and self._store):  # Ctrl-C can leave a slot that is neither resident nor saved.
                raise BlockLostError
            shared = self._share(self._store.read(slot.space, slot.id))
            self._store.touch(slot.space, slot.id)
            with self._lock:
                return self._resident.put(slot, *shared) if slot.serial in self._slots else shared

    def _compact(self, space: str) -> None:
        """Merges small blocks, so that a reader needs few of them however the entries arrived."""
        with self._lock:
            small = [slot for slot in self._spaces[space].slots.values() if slot.nbytes < self._full_bytes // 2]
            if len(small) < _MERGE_AT:
                return
            small = small[: np.searchsorted(np.cumsum([slot.nbytes for slot in small]), self._full_bytes, "right")]
            resident = list(map(self._resident.get, small))
        shared = self._load(small, resident)
        with self._lock:
            if shared and all(slot.serial in self._slots for slot in small):
                picks = [(block, self._live_entries(slot)) for slot, (_, block) in zip(small, shared, strict=True)]
                self._insert(space, merge(picks), replacing=small)

    def _trim_store(self, added_bytes: int) -> None:
        with self._lock:
            if not (self._store_budget and self._store_budget.spend(added_bytes)):
                return
            in_use = {slot.id for slot in self._slots.values() if slot in self._resident}
        removed = self._store_budget.trim(in_use)
        with self._lock:
            slots = [slot for space, id in removed if (slot := self._space(space).slots.get(id))]
            for slot in slots:
                slot.saved = False
            self._drop([slot for slot in slots if slot not in self._resident])

    # The methods below run under the lock.

    def _locate(self, space: str, keys: Sequence[bytes]) -> tuple[list[_IndexedBlock], np.ndarray, np.ndarray]:
        addresses = self._spaces[space].addresses
        address_K = np.fromiter(map(addresses.get, keys, repeat(MISSING)), np.int64, len(keys))
        serials, block_K = np.unique(address_K >> _ENTRY_BITS, return_inverse=True)
        if len(serials) and serials[0] == MISSING:
            serials, block_K = serials[1:], block_K - 1
        slots = [self._slots[serial] for serial in serials.tolist()]
        return slots, block_K.astype(np.int32), (address_K % 2**_ENTRY_BITS).astype(np.int32)

    def _index(self, space: str, id: str, keys: list[bytes], nbytes: int, saved: bool) -> _IndexedBlock:
        slot = _IndexedBlock(space, id, next(self._serials), keys, nbytes, saved)
        self._slots[slot.serial] = self._spaces[space].slots[id] = slot
        self._assign_addresses(slot)
        return slot

    def _assign_addresses(self, slot: _IndexedBlock) -> None:
        addresses = self._spaces[slot.space].addresses
        for address, key in enumerate(slot.keys, slot.serial << _ENTRY_BITS):
            addresses.setdefault(key, address)

    def _insert_new_keys(self, space: str, block: Block) -> None:
        known = self._spaces[space]
        if fresh := [entry for entry, key in enumerate(block.keys) if key not in known.addresses]:
            is_whole = len(fresh) == len(block) and block.id not in known.unreadable
            self._insert(space, block if is_whole else merge([(block, np.array(fresh))]))

    def _insert(self, space: str, block: Block, replacing: Sequence[_IndexedBlock] = ()) -> None:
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

    def _live_entries(self, slot: _IndexedBlock) -> np.ndarray:
        """The entries that the index points to. Two processes can each have stored one key."""
        addresses = self._spaces[slot.space].addresses
        first = slot.serial << _ENTRY_BITS
        return np.flatnonzero([addresses.get(key) == address for address, key in enumerate(slot.keys, first)])

    def _drop(self, lost: Sequence[_IndexedBlock]) -> None:
        """Each key of the lost slots passes to the oldest other block that holds it."""
        for slot in (lost := [slot for slot in lost if slot.serial in self._slots]):
            self._forget(slot)
        for space in {slot.space for slot in lost}:
            for _, slot in sorted(self._spaces[space].slots.items()):
                self._assign_addresses(slot)

    def _forget(self, slot: _IndexedBlock) -> None:
        self._resident.remove(slot)
        space = self._spaces[slot.space]
        for entry in self._live_entries(slot):
            del space.addresses[slot.keys[entry]]
        del space.slots[slot.id], self._slots[slot.serial]
