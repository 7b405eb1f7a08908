"""What a build changes in a pool: its diff, the limit on removals, its commit, and its undo."""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc
from blake3 import blake3

from iris_ray.errors import RequestError
from iris_ray.pools.edits import origins, under_updates
from iris_ray.pools.folder import PoolFolder
from iris_ray.pools.leases import BuildLease, building
from iris_ray.pools.log import PoolLog, restamped, tombstones, with_ids
from iris_ray.pools.vectors import protect_vectors, without_vectors
from iris_ray.pools.views import all_keys

FREE_REMOVALS = 5
"""So many items may go from a pool of any size."""
# An undoing row's stamp is its build's with this after it. So it wins over that build, and over no later write.
_JUST_AFTER = "0"


@dataclass(frozen=True)
class PoolDiff:
    rows: pa.Table
    """Those of the source that differ from the pool's."""
    added: list[str]
    changed: list[str]
    removed: list[str]

    @classmethod
    def of(cls, rows: pa.Table, removed: list[str], before: PoolLog) -> "PoolDiff":
        known = dict(_row_digests(before.items))
        fresh = rows.filter(pa.array([known.get(id) != each for id, each in _row_digests(rows)], pa.bool_()))
        ids = fresh["id"].to_pylist()
        return cls(fresh, [id for id in ids if id not in known], [id for id in ids if id in known], removed)


def _row_digests(table: pa.Table) -> Iterator[tuple[str, bytes]]:
    for batch in table.select(["id", "key", "meta", "built"]).to_batches(4096):
        yield from ((row["id"], blake3(repr(row).encode()).digest(16)) for row in batch.to_pylist())


def ids_to_remove(before: PoolLog, kept: Collection[str | None], stamp: str) -> list[str]:
    """The items of earlier builds that the source does not name. An id that could not be read may be any of them."""
    if None in kept:
        return []
    earlier = before.items.filter(pc.and_(before.items["built"], pc.less(origins(before.items), stamp)))
    return sorted(id for id in earlier["id"].to_pylist() if id not in kept)


def removal_refusal(removed: list[str], before: PoolLog, max_removed_share: float) -> str | None:
    """Why a build must not remove these, if there is a reason."""
    count, total = len(removed), len(before.items)
    if count <= FREE_REMOVALS or count / total <= max_removed_share:
        return None
    needed = math.ceil(100 * count / total) / 100
    return (
        f"the source lacks {count:,} of the pool's {total:,} items, such as {removed[0]!r}, and a build may remove "
        f"{max_removed_share:.0%}. Is the source whole? To remove them, give --max-removed-share {needed:g}; "
        "to keep them, give --add"
    )


def append_diff(lease: BuildLease, diff: PoolDiff, before: PoolLog) -> None:
    """As one delta, after the record that undoes it. Only the last build can be undone, so earlier records go."""
    if not (len(diff.rows) or diff.removed):
        return
    folder, stamp = lease.folder, lease.stamp + _JUST_AFTER
    replaced, earlier = with_ids(before.items, diff.changed + diff.removed), folder.undo.listing()
    # Against the build's own rows, an undo tells what updates have changed since.
    written = restamped(with_ids(diff.rows, diff.changed), lease.stamp)
    folder.undo.append(pa.concat_tables([restamped(replaced, stamp), tombstones(diff.added, stamp), written]))
    removals = under_updates(tombstones(diff.removed, lease.stamp), before, before)
    folder.deltas.append(pa.concat_tables([diff.rows, removals]))
    folder.remove_files(earlier.values())


@dataclass(frozen=True)
class UndoResult:
    name: str
    items: int
    restored: int
    removed: int
    left: int
    """Items that the build changed, and something else has changed since."""


def undo(folder: PoolFolder) -> UndoResult:
    """Items that were upserted or deleted since the build stay as they are, and so do columns changed since."""
    folder.check_exists()
    with building(folder, adds=True) as lease:
        records, log = folder.undo.listing(), folder.log()
        # A build that was killed just before its commit has left a record, but no row.
        for record in filter(None, map(folder.undo.read, reversed(records))):
            is_undoing_N = pc.equal(record["stamp"], pc.max(record["stamp"]))
            if len(rows := _undoable_rows(undoing := record.filter(is_undoing_N), log)):
                break
        else:
            cause = "only the last one can be, once, and until a compaction finds it older than --grace-hours"
            raise RequestError(f"the pool {folder.name!r} has no build that can be taken back; {cause}")
        _check_files(folder, restored := rows.filter(rows["key"].is_valid()))
        with lease.committing():
            folder.deltas.append(under_updates(rows, folder.log(log), PoolLog(record.filter(pc.invert(is_undoing_N)))))
            folder.remove_files(records.values())
    counts = len(restored), len(rows) - len(restored), len(undoing) - len(rows)
    return UndoResult(folder.name, len(folder.log(log).items), *counts)


def _undoable_rows(record: pa.Table, log: PoolLog) -> pa.Table:
    """The part of a record that is about ids which nothing has replaced or deleted since its build."""
    rows = pa.concat_tables([log.items, log.deleted])
    stamp = record["stamp"][0].as_py().removesuffix(_JUST_AFTER)
    return with_ids(record, rows["id"].filter(pc.equal(origins(rows), stamp)))


def _check_files(folder: PoolFolder, rows: pa.Table) -> None:
    keys_K, lost = all_keys(rows), set(rows["id"].to_pylist() if folder.models() else ())
    for space in folder.blocks.spaces():
        protect_vectors(folder, space, keys_K)
        lost &= set(without_vectors(folder, space, rows)["id"].to_pylist())
    if lost or folder.missing_pictures(rows):
        cause = "a compaction has removed files of the items that it replaced; build from the earlier source instead"
        raise RequestError(f"the last build of the pool {folder.name!r} cannot be taken back, as {cause}")
