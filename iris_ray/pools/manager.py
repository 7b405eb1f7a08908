"""The pools of one store, of which those in use are resident. Its methods block, and threads may share it."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow.compute as pc

from iris_ray.errors import RequestError, StoreError
from iris_ray.media.segments import Segment, distinct_pictures
from iris_ray.memory.blocks import Block, BlockRefs
from iris_ray.memory.index import KEYS
from iris_ray.pools import compaction, edits
from iris_ray.pools.folder import PoolFolder, PoolModel, open_pool_store, pool_names
from iris_ray.pools.items import ItemTable
from iris_ray.pools.leases import any_build_since, writing
from iris_ray.pools.log import PoolLog, contents, rows_of, tombstones, with_ids
from iris_ray.pools.resident import ResidentPool, ShareFunction, load_pool
from iris_ray.pools.shards import NARROW_FROM
from iris_ray.pools.snapshot import SnapshotRef
from iris_ray.pools.vectors import write_vectors
from iris_ray.protocol.pools import (
    ColumnChange,
    DeleteItemsReply,
    DeleteRequest,
    ItemPage,
    ItemQuery,
    PoolInfo,
    PoolItem,
    StoredItem,
    UpdateReply,
    check_digest,
    check_id,
)
from iris_ray.protocol.settings import Settings
from iris_ray.storage.files import Directory
from iris_ray.storage.heap import trim_heap

# A local folder is listed for every question. A listing of an object store takes too long for that.
_REMOTE_RECHECK_SECONDS = 1.0
# A question waits this long for another thread's reload of a local pool, and then takes the version before it.
_RELOAD_WAIT_SECONDS = 1.0


@dataclass
class _PoolState:
    """The times are monotonic."""

    lock: threading.Lock = field(default_factory=threading.Lock)
    edit_lock: threading.Lock = field(default_factory=threading.Lock)
    """Spares this process's edits from polling each other's leases."""
    loaded: ResidentPool | None = None
    checked_at: float = 0
    """When the listing began that `loaded` agrees with."""
    checking_since: float = 0
    written_at: float = 0
    used_at: float = 0


class PoolManager:
    def __init__(
        self,
        settings: Settings,
        share: ShareFunction = lambda value: (value, value),
        fetch: Callable[[list], Any] = list,
    ) -> None:
        self._settings, self._budget = settings, settings.pool_bytes
        self._share, self._fetch = share, fetch
        self._states: dict[str, _PoolState] = {}
        self._summaries: dict[str, tuple[frozenset[str], int, list[str]]] = {}
        self._merging = threading.Lock()
        self._listed: tuple[str, PoolLog, ItemTable] | None = None
        """The pool whose items were listed last. That needs no vectors, so it need not be resident."""

    @cached_property
    def _files(self) -> Directory:
        return open_pool_store(self._settings)

    def _folder(self, name: str) -> PoolFolder:
        return PoolFolder(self._files, name)

    @property
    def resident(self) -> dict[str, ResidentPool]:
        return {name: loaded for name, state in list(self._states.items()) if (loaded := state.loaded)}

    def open(self, name: str, model: PoolModel) -> SnapshotRef:
        """Raises MissingVectorsError for a few items that this model has yet to encode.

        While one caller loads what another process changed, the others get the version before it.
        """
        folder, now = self._folder(name), time.monotonic()
        if name not in self._states:
            folder.check_exists()
        state = self._states.setdefault(name, _PoolState())
        state.used_at, loaded = now, state.loaded
        must_wait = not (loaded and loaded.model in (model, model.inherited) and state.written_at < state.checked_at)
        if must_wait or self._files.is_local or now - state.checked_at > _REMOTE_RECHECK_SECONDS:
            timeout = max(0.0, state.checking_since + _RELOAD_WAIT_SECONDS - now) if self._files.is_local else 0
            if state.lock.acquire(timeout=-1 if must_wait else timeout):
                try:
                    loaded = self._refresh(folder, state, model)
                finally:
                    state.lock.release()
        assert loaded
        is_inherited = loaded.model.type == "inherited"
        return SnapshotRef(name, loaded.version, loaded.handle, frozenset(self.resident), is_inherited, loaded.unsplit)

    def _refresh(self, folder: PoolFolder, state: _PoolState, model: PoolModel) -> ResidentPool:
        state.checking_since = began = time.monotonic()
        model = model if state.loaded and state.loaded.model == model else folder.usable(model)
        old = state.loaded if state.loaded and state.loaded.model == model else None
        log = folder.log(old.log if old else None)
        if not log.deltas:
            state.loaded = None
            raise folder.not_found_error()
        if old and log is old.log:
            state.loaded, state.checked_at = old, began
            return old
        old = load_pool(folder, log, model, old, self._share, lambda nbytes: self._make_room(folder.name, nbytes))
        state.loaded, state.checked_at = old, began
        if len(log.items) >= NARROW_FROM:
            del log  # The pool has a copy of it that readers can reach.
            trim_heap()
        return old

    def _make_room(self, name: str, nbytes: int) -> None:
        if nbytes > self._budget:
            raise RequestError(f"the pool {name!r} needs {nbytes:,} bytes; the limit is {self._budget:,} (pool_bytes)")
        others = self.resident
        others.pop(name, None)
        while nbytes + sum(each.nbytes for each in others.values()) > self._budget:
            del others[oldest := min(others, key=lambda other: self._states[other].used_at)]
            self._states[oldest].loaded = None

    def find(self, space: str, keys: Sequence[bytes], rows: BlockRefs) -> BlockRefs:
        """Fills in what `rows` is missing from the resident pools. It touches no file."""
        for loaded in self.resident.values():
            if missing := rows.missing:
                keys_N = np.array([keys[index] for index in missing], KEYS)
                rows = rows.filled([(missing, loaded.find(space, keys_N, self._share))])
        return rows

    def check_upsert(self, name: str, model: PoolModel, bare: Sequence[PoolItem] = ()) -> PoolModel:
        """Refuses an upsert before its items are encoded, or says how to encode them. The `bare` have no content."""
        if (folder := self._folder(name)).exists():
            folder.check_model(model := folder.usable(model))
        if not bare:
            return model
        items = folder.log(self._known_log(name)).items
        known = with_ids(items, [item.id for item in bare])
        keys = dict(zip(known["id"].to_pylist(), known["key"].to_pylist(), strict=True))
        has_source = pc.any(items["built"]).as_py() or any_build_since(folder, 0)
        for item in bare:
            # An id that a built pool lacks may come with the running build, or come back with an undo.
            if keys[item.id] != item.content.key if item.id in keys else has_source:
                cause = "an upsert replaces the whole item, so this would leave it with no text or picture but its id"
                raise RequestError(f"{cause}; give its content too", ["items", item.id, "content"])
        return model

    def put(self, name: str, model: PoolModel, items: Sequence[PoolItem], vectors: Mapping[str, BlockRefs]) -> None:
        """Once it returns, the items are in the store and every later `open` has them."""
        folder, is_stored = self._folder(name), False
        while not is_stored:  # A deletion of the pool that timed out has revoked the lease, and may have removed more.
            with writing(folder) as lease:
                folder.save_pictures(distinct_pictures(item.content for item in items))
                self.put_vectors(name, vectors)
                folder.record_model(model)
                folder.deltas.append(rows_of(items, folder.deltas.stamp(), built=False))
                is_stored = lease.is_held()
        self._after_write(folder)

    def put_vectors(self, name: str, vectors: Mapping[str, BlockRefs]) -> None:
        for space, rows in vectors.items():
            blocks: Sequence[Block] = self._fetch(list(rows.handles.values()))
            if picks := [(block, np.unique(rows.entry_K[rows.block_K == i])) for i, block in enumerate(blocks)]:
                write_vectors(self._folder(name), space, picks)

    def items(self, name: str, ids: Sequence[str]) -> dict[str, Segment]:
        """Those that the pool has. Their pictures have no source."""
        rows = self._folder(name).existing_log(self._known_log(name), ids).items
        return dict(zip(rows["id"].to_pylist(), contents(rows), strict=True))

    def list_items(self, name: str, query: ItemQuery) -> ItemPage:
        return self._item_table(name).page(query.filter, query.limit, query.after)

    def get_item(self, name: str, id: str) -> StoredItem:
        table = self._item_table(name)
        if (row := pc.index(table.rows["id"], check_id(id)).as_py()) < 0:
            raise _no_item_error(name, id)
        return table.describe([row])[id]

    def get_picture(self, name: str, digest: str) -> bytes:
        (folder := self._folder(name)).check_exists()
        if not (found := folder.pictures([bytes.fromhex(check_digest(digest))])):
            raise RequestError(f"the pool {name!r} has no picture {digest}", status=404)
        return found.popitem()[1]

    def _item_table(self, name: str) -> ItemTable:
        log, listed = self._folder(name).existing_log(self._known_log(name)), self._listed
        if not listed or listed[0] != name or listed[1].deltas != log.deltas:
            listed = self._listed = name, log, ItemTable(name, log.items)
        return listed[2]

    def _known_log(self, name: str) -> PoolLog | None:
        """The latest version that is in RAM."""
        loaded, listed = self.resident.get(name), self._listed
        logs = [*([loaded.log] if loaded else []), *([listed[1]] if listed and listed[0] == name else [])]
        return max(logs, key=lambda log: max(log.deltas), default=None)

    def update_items(self, name: str, changes: Mapping[str, ColumnChange]) -> UpdateReply:
        with self._editing(name) as folder:
            edits.update_columns(folder, changes, self._known_log(name))
        return UpdateReply(name=name, updated=len(changes))

    def delete_items(self, name: str, request: DeleteRequest) -> DeleteItemsReply:
        with self._editing(name) as folder:
            deleted = edits.delete_items(folder, request.ids, request.filter, self._known_log(name))
        return DeleteItemsReply(name=name, deleted=deleted)

    @contextmanager
    def _editing(self, name: str) -> Iterator[PoolFolder]:
        (folder := self._folder(name)).check_exists()
        with self._states.setdefault(name, _PoolState()).edit_lock:
            yield folder
        self._after_write(folder)

    def remove_item(self, name: str, id: str) -> None:
        folder = self._folder(name)
        folder.check_exists()
        with writing(folder):
            if not len(folder.existing_log(self._known_log(name), [check_id(id)]).items):
                raise _no_item_error(name, id)
            folder.deltas.append(tombstones([id], folder.deltas.stamp()))
        self._after_write(folder)

    def remove(self, name: str) -> None:
        compaction.delete(self._folder(name))
        self._states.pop(name, None)
        self._listed = None

    def _after_write(self, folder: PoolFolder) -> None:
        self._states.setdefault(folder.name, _PoolState()).written_at = time.monotonic()
        if self._merging.acquire(blocking=False):
            try:
                compaction.merge_small_files(folder)
            finally:
                self._merging.release()

    def pictures(self, names: Sequence[str], digests: Sequence[bytes]) -> dict[bytes, bytes]:
        """Each from the first of these pools that has it."""
        found: dict[bytes, bytes] = {}
        for name in names:
            found |= self._folder(name).pictures(digest for digest in digests if digest not in found)
        return found

    def describe(self) -> list[PoolInfo]:
        return [self._describe(self._folder(name)) for name in pool_names(self._files)]

    def _describe(self, folder: PoolFolder) -> PoolInfo:
        name, models = folder.name, sorted(set(folder.models().values()))
        if name not in self._summaries or self._summaries[name][0] != folder.deltas.listing().keys():
            try:
                log = folder.log(self._known_log(name))
            except StoreError as error:
                return PoolInfo(name=name, items=0, columns=[], models=models, error=str(error))
            self._summaries[name] = log.deltas, len(log.items), log.columns
        _, items, columns = self._summaries[name]
        return PoolInfo(name=name, items=items, columns=columns, models=models)


def _no_item_error(pool: str, id: str) -> RequestError:
    return RequestError(f"the pool {pool!r} has no item {id!r}", status=404)
