"""Merges a pool's files, frees those that it no longer uses, and deletes it, while others read and write.

Nothing is removed on the strength of one read of the log. Files are chosen first, then the writes under way are
waited for, and only then does a second read decide. A writer that begins later cannot rely on a chosen file: the
pictures are in the trash by then, so it writes its own, and it puts the vectors that it needs under new names.
"""

import logging
import secrets
import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.fs import FileInfo

from iris_ray.errors import RequestError, StoreError
from iris_ray.memory.blocks import Block, merge
from iris_ray.memory.store import BlockLostError, store_errors
from iris_ray.pools import leases
from iris_ray.pools.folder import PoolFolder, picture_name
from iris_ray.pools.log import SCHEMA, as_keys, latest, picture_digests, superseded, tombstones
from iris_ray.pools.vectors import search_keys
from iris_ray.pools.views import all_keys
from iris_ray.storage.atomic import DRAFT_EXTENSION
from iris_ray.storage.files import in_parallel

MERGE_AT = 32
_BLOCK_BYTES = 2**24

logger = logging.getLogger(__name__)


def compact(folder: PoolFolder, grace_seconds: float, drop_models: Sequence[str] = ()) -> bool:
    """Merges the pool's files, and frees what is unused. False if it only merged, as a writer may need the rest."""
    cutoff_ns = time.time_ns() - int(grace_seconds * 1e9)
    folder.check_exists()
    _drop_models(folder, drop_models)
    _merge_deltas(folder, folder.deltas.listing())
    _recover_from_crashes(folder)
    with leases.compacting(folder):
        blocks = {space: folder.blocks.listing(space) for space in folder.blocks.spaces()}
        used = None if leases.any_build_since(folder, cutoff_ns) else _sweep_pictures(folder, cutoff_ns)
        used_K = None if used is None else all_keys(used)
        for space, listing in blocks.items():
            old = {id for id, each in listing.items() if each.mtime_ns < cutoff_ns}
            _merge_blocks(folder, space, listing, old, used_K)
    if used is not None:
        _expire_history(folder, cutoff_ns)
    return used is not None


def merge_small_files(folder: PoolFolder) -> None:
    """Merges small files once there are many. It drops nothing that anyone could need, and may fail harmlessly."""
    try:
        if len(deltas := folder.deltas.listing()) >= MERGE_AT:
            largest = max(deltas, key=lambda id: deltas[id].size)
            if deltas[largest].size > sum(each.size for each in deltas.values()) / 2:
                del deltas[largest]
            _merge_deltas(folder, deltas)
        for space in folder.blocks.spaces():
            small = [id for id, each in folder.blocks.listing(space).items() if each.size < _BLOCK_BYTES // 2]
            if len(small) >= MERGE_AT:
                _merge_blocks(folder, space, small)
    except StoreError as error:
        logger.warning("The files of the pool %s were not merged: %s", folder.name, error)


def delete(folder: PoolFolder) -> None:
    """A reader sees the pool whole, then empty, then gone. Its files go even if its deltas are damaged."""
    if not folder.all_files():
        raise folder.not_found_error()
    leases.revoke_builds(folder)
    deltas = list(folder.deltas.listing())
    with suppress(StoreError):  # A full disk must not stop what would free it.
        deltas.append(folder.deltas.append(tombstones(folder.log().items["id"].to_pylist(), folder.deltas.stamp())))
    for id in deltas:
        folder.deltas.remove(id)
    while True:  # A write that overlapped a removal may have lost a part, so all of it goes.
        leases.wait_for_writes(folder)
        if not (left := [each for each in folder.all_files() if not leases.is_live_write(folder, each)]):
            break
        folder.remove_files(left)
    folder.remove_empty_folders()


def _merge_deltas(folder: PoolFolder, deltas: Mapping[str, FileInfo]) -> None:
    """Rows keep their stamps, and deleted ids their tombstones, so two merges at once only repeat each other."""
    if len(deltas) < 2:
        return
    with leases.writing(folder):
        if not (tables := {id: table for id in deltas if (table := folder.deltas.read(id)) is not None}):
            return
        merged = folder.deltas.append(latest(pa.concat_tables(tables.values())))
        if not tables.keys() & folder.deltas.listing().keys():
            folder.deltas.remove(merged)  # Another merge has their rows, or the pool was deleted and must stay so.
            return
        if len(retired := superseded([(table, deltas[id].mtime_ns) for id, table in tables.items()])):
            folder.retired.append(retired)
        for id in tables:
            folder.deltas.remove(id)


def _merge_blocks(
    folder: PoolFolder, space: str, ids: Iterable[str], trimmed: Collection[str] = (), used_K: np.ndarray | None = None
) -> None:
    """The `trimmed` ones among them keep only the keys `used_K`."""
    picks: list[tuple[Block, np.ndarray]] = []
    seen: set[bytes] = set()

    def flush() -> None:
        if len(picks) == 1 and len(picks[0][1]) == len(picks[0][0]):
            return
        if kept := [(block, entries) for block, entries in picks if len(entries)]:
            folder.blocks.write(space, merge(kept))
        for block, _ in picks:
            folder.blocks.remove(space, block.id)

    for id in ids:
        with suppress(BlockLostError):
            keys = (block := folder.blocks.read(space, id)).keys
            wanted: Iterable[int] = range(len(block))
            if used_K is not None and id in trimmed:
                wanted = search_keys(used_K, as_keys(block.keys_NB))[0]
            picks.append((block, np.array([entry for entry in wanted if keys[entry] not in seen], np.intp)))
            seen.update(keys[entry] for entry in wanted)
        if sum(block.nbytes for block, _ in picks) >= _BLOCK_BYTES // 2:
            flush()
            picks.clear()
            seen.clear()
    flush()


def _sweep_pictures(folder: PoolFolder, cutoff_ns: int) -> pa.Table | None:
    """Returns the rows whose files must stay, or None if that cannot be told."""
    files, trash = folder.files, f"trash/{secrets.token_hex(8)}"
    needed = set(map(picture_name, picture_digests(first := _used_since(folder, cutoff_ns))))
    old = (
        each for each in folder.all_files("pictures") if each.mtime_ns < cutoff_ns and each.extension != DRAFT_EXTENSION
    )
    chosen = [name for name in map(files.name_of, old) if name not in needed]
    wanted, used = chosen, None
    with store_errors(files, "written"):
        try:
            in_parallel(lambda name: files.rename(name, f"{trash}/{name}"), chosen)
            if not leases.any_build_since(folder, cutoff_ns) and leases.wait_for_writes(folder):
                used = _used_since(folder, cutoff_ns)
                fresh = used.filter(pc.invert(pc.is_in(used["key"], first["key"].combine_chunks())))
                needed = set(map(picture_name, picture_digests(fresh)))
                wanted = [name for name in chosen if name in needed]
        finally:
            in_parallel(lambda name: files.rename(f"{trash}/{name}", name), wanted)
        in_parallel(files.remove, (f"{trash}/{name}" for name in chosen))
    folder.remove_empty_folders(trash)
    return used


def _used_since(folder: PoolFolder, time_ns: int) -> pa.Table:
    """The items, and the rows that were items at some moment since then."""
    items, deltas = folder.log().items, folder.deltas.listing()
    unmerged = ((folder.deltas.read(id), each.mtime_ns) for id, each in deltas.items() if len(deltas) > 1)
    past = [superseded([(table, written) for table, written in unmerged if table])]
    recent = (id for id, each in folder.retired.listing().items() if each.mtime_ns >= time_ns)
    past += filter(None, map(folder.retired.read, recent))
    return pa.concat_tables([items, _since(pa.concat_tables(past), time_ns)])


def _since(retired: pa.Table, time_ns: int) -> pa.Table:
    return retired.filter(pc.greater_equal(retired["stamp"], f"{max(time_ns, 0):016x}"))


def _expire_history(folder: PoolFolder, cutoff_ns: int) -> None:
    for id, each in folder.retired.listing().items():
        if each.mtime_ns < cutoff_ns or not len(_since(folder.retired.read(id) or SCHEMA.empty_table(), cutoff_ns)):
            folder.retired.remove(id)
    folder.remove_files(each for each in folder.undo.listing().values() if each.mtime_ns < cutoff_ns)


def _recover_from_crashes(folder: PoolFolder) -> None:
    """Removes half-written files, and puts back what a compaction that was killed left in the trash."""
    old = [each for each in folder.all_files() if leases.is_stale(each)]
    folder.remove_files(each for each in old if each.extension == DRAFT_EXTENSION)
    left = (name for name in map(folder.files.name_of, old) if name.startswith("trash/") and "/pictures/" in name)
    with store_errors(folder.files, "written"):
        in_parallel(lambda name: folder.files.rename(name, name.split("/", 2)[2]), left)


def _drop_models(folder: PoolFolder, names: Sequence[str]) -> None:
    models = folder.models()
    listed = ", ".join(f"{name} ({space})" for space, name in models.items())
    if unknown := sorted(set(names) - {*models, *models.values()}):
        raise RequestError(f"the pool {folder.name!r} has no vectors from {unknown[0]}, only from {listed}")
    dropped = {space for space, name in models.items() if {space, name} & set(names)}
    if dropped and dropped == models.keys():
        raise RequestError(f"that would drop all the pool's vectors; name fingerprints from among {listed}")
    for space in dropped:
        with store_errors(folder.files, "written"):
            folder.files.remove(f"models/{space}.json")
        folder.remove_files(folder.all_files(f"blocks/{space}"))
