"""Merging and deleting a pool's files while others use it. What replaces a file is written before it goes."""

import logging
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa

from iris_ray.memory.blocks import Block, merge
from iris_ray.memory.pools.builds import any_build_since
from iris_ray.memory.pools.folder import PoolFolder
from iris_ray.memory.pools.log import Log, as_keys, contents, latest, tombstones
from iris_ray.memory.pools.shards import places_in
from iris_ray.memory.store import BlockLostError
from iris_ray.schema.errors import RequestError, StoreError

MERGE_AT = 32
_BLOCK_BYTES = 2**24
_ROWS_AT_ONCE = 10_000

logger = logging.getLogger(__name__)


def tidy(folder: PoolFolder) -> None:
    """Merges small files once there are many. It drops nothing that anyone could need, and may fail harmlessly."""
    try:
        _merge_small(folder)
    except StoreError as error:
        logger.warning("The files of the pool %s were not merged: %s", folder.name, error)


def _merge_small(folder: PoolFolder) -> None:
    if len(sizes := folder.deltas()) >= MERGE_AT:
        large = max(sizes.values()) > sum(sizes.values()) / 2
        _merge_deltas(folder, sorted(sizes, key=sizes.__getitem__)[: -1 if large else None])
    for space in folder.blocks.spaces():
        small = [id for id, each in folder.blocks.listing(space).items() if each.size < _BLOCK_BYTES // 2]
        if len(small) >= MERGE_AT:
            _merge_blocks(folder, space, small)


def compact(folder: PoolFolder, grace_seconds: float, drop_models: Sequence[str] = ()) -> bool:
    """Also drops the old vectors and pictures that no item uses. False if it kept them, as a build may need them."""
    before = time.time_ns() - int(grace_seconds * 1e9)
    if not (log := folder.log()).deltas:
        raise folder.unknown()
    models = folder.models()
    listed = ", ".join(f"{name} ({space})" for space, name in models.items())
    if unknown := sorted(set(drop_models) - {*models, *models.values()}):
        raise RequestError(f"the pool {folder.name!r} has no vectors from {unknown[0]}, only from {listed}")
    dropped = {space for space, name in models.items() if {space, name} & set(drop_models)}
    if dropped and dropped == models.keys():
        raise RequestError(f"that would drop all the pool's vectors; name fingerprints from among {listed}")
    _merge_deltas(folder, sorted(log.deltas))
    for space in {*folder.blocks.spaces(), *models}:
        if space in dropped:
            folder.files.remove(f"models/{space}.json")
            folder.remove_files(each.path for each in folder.files.under(f"blocks/{space}").entries())
        else:
            used_K = None if any_build_since(folder, before) else (log := folder.log(log)).distinct()[0]
            _merge_blocks(folder, space, folder.blocks.block_ids(space), used_K, before)
    old = [each for each in folder.all_files() if each.mtime_ns < before]
    if any_build_since(folder, before):
        return False
    used = _picture_names(folder.log(log))
    unused = (
        each for each in old if "/pictures/" in each.path[len(folder.files.root) :] and each.base_name not in used
    )
    folder.remove_files({each.path for each in (*unused, *(each for each in old if each.extension == "draft"))})
    return True


def delete(folder: PoolFolder) -> None:
    """A reader sees the pool whole, then empty, then gone. Its files go even if its deltas are damaged."""
    if not (files := [each.path for each in folder.all_files()]):
        raise folder.unknown()
    folder.remove_files(path for path in files if path.startswith(f"{folder.files.root}/builds/"))
    emptied = None
    with suppress(StoreError):  # A full disk must not stop what would free it.
        emptied = folder.append(tombstones(folder.log().items["id"].to_pylist(), folder.stamp()))
    for path in (path for path in files if path.endswith(".parquet")):
        folder.remove_files([path])
    if emptied:
        folder.remove_delta(emptied)
    while left := folder.all_files():  # With what a writer has added meanwhile, whose pictures may be gone.
        folder.remove_files(each.path for each in left)
    folder.remove_empty_folders()


def _merge_deltas(folder: PoolFolder, ids: Sequence[str]) -> None:
    """Rows keep their stamps, and deleted ids their tombstones, so two merges at once only repeat each other."""
    tables = {id: table for id in ids if (table := folder.read_delta(id)) is not None} if len(ids) > 1 else {}
    if not tables:
        return
    merged = folder.append(latest(pa.concat_tables(tables.values())))
    # If they are all gone, another merge has their rows, or the pool was deleted and must not come back.
    for id in tables if tables.keys() & folder.deltas().keys() else [merged]:
        folder.remove_delta(id)


def _merge_blocks(
    folder: PoolFolder, space: str, ids: Iterable[str], used_K: np.ndarray | None = None, before: int = 0
) -> None:
    """Blocks that were written `before` that time keep only the `used_K` keys."""
    picks: list[tuple[Block, np.ndarray]] = []
    seen: set[bytes] = set()

    def flush() -> None:
        if len(picks) == 1 and len(picks[0][1]) == len(picks[0][0]):
            return
        if kept := [(block, entries) for block, entries in picks if len(entries)]:
            folder.blocks.write(space, merge(kept))
        for block, _ in picks:
            folder.blocks.remove(space, block.id)

    old = {id for id, each in folder.blocks.listing(space).items() if each.mtime_ns < before}
    for id in ids:
        with suppress(BlockLostError):
            keys = (block := folder.blocks.read(space, id)).keys
            wanted = (
                places_in(used_K, as_keys(block.keys_NB))[0] if used_K is not None and id in old else range(len(block))
            )
            picks.append((block, np.array([entry for entry in wanted if keys[entry] not in seen], np.intp)))
            seen.update(keys[entry] for entry in wanted)
        if sum(block.nbytes for block, _ in picks) >= _BLOCK_BYTES // 2:
            flush()
            picks.clear()
            seen.clear()
    flush()


def _picture_names(log: Log) -> set[str]:
    batches = (log.items.slice(start, _ROWS_AT_ONCE) for start in range(0, len(log.items), _ROWS_AT_ONCE))
    return {picture.digest.hex() for rows in batches for each in contents(rows) for picture in each.pictures}
