"""Writes that depend on what a pool holds: changing some columns of its items, and deleting items."""

from collections.abc import Mapping, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from iris_ray.errors import RequestError
from iris_ray.pools.folder import PoolFolder
from iris_ray.pools.items import ItemTable
from iris_ray.pools.leases import editing
from iris_ray.pools.log import SCHEMA, PoolLog, tombstones, with_ids, without_ids
from iris_ray.protocol.filters import Filter
from iris_ray.protocol.pools import MAX_COLUMNS, CellType, ColumnChange, normalized_name

_FROM = "+"
"""In an updated row's stamp, before that of the row that it began as. It sorts before every digit."""


def update_columns(folder: PoolFolder, changes: Mapping[str, ColumnChange], known: PoolLog | None) -> None:
    """All of the items or none. `known` is an earlier version, which saves reading its deltas again."""
    with editing(folder) as stamp:
        rows = folder.existing_log(known, list(changes)).items.to_pylist()
        if unknown := sorted(changes.keys() - {row["id"] for row in rows}):
            others = f", nor {len(unknown) - 1:,} more of these" if len(unknown) > 1 else ""
            raise RequestError(f"the pool {folder.name!r} has no item {unknown[0]!r}{others}", status=404)
        for row in rows:
            cells, origin = _changed(row, changes[row["id"]]), row["stamp"].rpartition(_FROM)[2]
            if (count := len({cell[0] for cell in cells})) > MAX_COLUMNS:
                cause = f"that makes {count} columns; the limit is {MAX_COLUMNS}"
                raise RequestError(cause, ["items", row["id"][:100], "meta"])
            row |= {"meta": cells, "stamp": _after(row["stamp"], stamp) + _FROM + origin}
        if rows:
            folder.deltas.append(pa.Table.from_pylist(rows, SCHEMA))


def delete_items(folder: PoolFolder, ids: Sequence[str] | None, filter: Filter | None, known: PoolLog | None) -> int:
    """Those with these ids, or else those that pass the filter. Returns how many there were."""
    with editing(folder) as stamp:
        rows = folder.existing_log(known, ids).items
        if ids is None:
            rows = rows.select(["id", "stamp"]).filter(ItemTable(folder.name, rows).passing(filter, strict=True))
        if len(rows):
            stamps = [_after(each, stamp) for each in rows["stamp"].to_pylist()]
            folder.deltas.append(tombstones(rows["id"].to_pylist(), stamps))
        return len(rows)


def origins(rows: pa.Table) -> pa.ChunkedArray:
    """The stamp of the build or upsert that each row began as, whatever updates it has had since."""
    return pc.replace_substring_regex(rows["stamp"], rf"^.*\{_FROM}", "")


def under_updates(rows: pa.Table, now: PoolLog, before: PoolLog) -> pa.Table:
    """The rows of a build or an undo, which an update made since `before` would otherwise hide whole.

    They get the columns that it set, and a stamp that wins over it alone.
    """
    updated = pa.concat_tables([now.items, now.deleted])
    updated = with_ids(updated.filter(pc.match_substring(updated["stamp"], _FROM)), rows["id"])
    current = {row["id"]: row for row in updated.to_pylist()}
    earlier = {row["id"]: row for row in with_ids(before.items, list(current)).to_pylist()}
    merged = with_ids(rows, list(current)).to_pylist()
    for row in merged:
        latest, _, origin = (update := current[row["id"]])["stamp"].partition(_FROM)
        if origin < row["stamp"] < latest:
            row["stamp"] = _after(latest, "") + _FROM + row["stamp"]
            row["meta"] = row["key"] and _changed(row, _change_in(update, earlier.get(row["id"])))
    return pa.concat_tables([without_ids(rows, list(current)), pa.Table.from_pylist(merged, SCHEMA)])


def _change_in(row: dict, earlier: dict | None) -> ColumnChange:
    """Without the earlier row, an update's cells are told from a table's by their type."""
    cells = _cells(row)
    if earlier:
        differing = set(cells) ^ set(_cells(earlier))
    else:
        differing = {cell for cell in cells if cell[2] and not cell[2] & CellType.IN_TABLE}
    names = frozenset(cell[0] for cell in differing)
    return ColumnChange(names, tuple(cell for cell in cells if cell[0] in names))


def _after(read: str, stamp: str) -> str:
    """The row that an edit read may have been written since the edit took its stamp."""
    return max(stamp, read.partition(_FROM)[0] + "1")


def _cells(row: dict) -> list[tuple]:
    return [(cell["column"], cell["value"], cell["type"]) for cell in row["meta"] or ()]


def _changed(row: dict, change: ColumnChange) -> list[tuple]:
    """As in a filter, a name may differ from its column's in letter case."""
    cells = _cells(row)
    stored = {cell[0] for cell in cells}
    spelled = {normalized_name(name): name for name in stored} if change.names - stored else {}
    column = {name: name if name in stored else spelled.get(normalized_name(name), name) for name in change.names}
    cells = [cell for cell in cells if cell[0] not in column.values()]
    cells += [(column[name], text, type) for name, text, type in change.meta]
    return sorted(cells, key=lambda cell: cell[0])
