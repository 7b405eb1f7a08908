"""A pool's items are the sum of its deltas. For each id the row with the latest stamp wins, in any order of reading."""

import io
import re
import secrets
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from blake3 import blake3
from pyarrow.fs import FileInfo

from iris_ray.errors import StoreError
from iris_ray.media.segments import Segment, pack_parts, unpack_parts
from iris_ray.memory.blocks import KEY_BYTES
from iris_ray.memory.index import KEYS
from iris_ray.memory.store import FORMAT_VERSION, store_errors
from iris_ray.protocol.pools import PoolItem
from iris_ray.storage.files import Directory

PICTURE_PART = '{"picture":'
"""In a row's content. Within a text its quotes are escaped."""
_ROWS_AT_ONCE = 10_000
_ONE_PICTURE_BYTES = len('[{"picture":""}]') + 2 * KEY_BYTES
_SUFFIX = ".parquet"
_FILE_NAME = re.compile(r"[0-9a-f]{24}-[0-9a-f]{16}\.parquet")
SCHEMA = pa.schema(
    {
        "id": pa.large_string(),
        "stamp": pa.large_string(),
        "key": pa.binary(KEY_BYTES),
        "content": pa.large_string(),
        "meta": pa.large_list(pa.struct({"column": pa.large_string(), "value": pa.large_string(), "type": pa.int8()})),
        "built": pa.bool_(),
    }
)


def rows_of(items: Iterable[PoolItem], stamp: str, built: bool) -> pa.Table:
    rows = [
        {"id": i.id, "stamp": stamp, "key": i.content.key, "content": pack(i.content), "meta": i.meta, "built": built}
        for i in items
    ]
    return pa.Table.from_pylist(rows, SCHEMA)


def tombstones(ids: Iterable[str], stamp: str | Sequence[str]) -> pa.Table:
    return restamped(pa.Table.from_pylist([{"id": id} for id in ids], SCHEMA), stamp)


def restamped(rows: pa.Table, stamp: str | Sequence[str]) -> pa.Table:
    stamps = pa.array([stamp] * len(rows) if isinstance(stamp, str) else stamp, pa.large_string())
    return rows.set_column(SCHEMA.get_field_index("stamp"), "stamp", stamps)


def with_ids(rows: pa.Table, ids: Sequence[str] | pa.ChunkedArray) -> pa.Table:
    return rows.filter(_have_ids(rows, ids))


def without_ids(rows: pa.Table, ids: Sequence[str] | pa.ChunkedArray) -> pa.Table:
    return rows.filter(pc.invert(_have_ids(rows, ids)))


def _have_ids(rows: pa.Table, ids: Sequence[str] | pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.is_in(rows["id"], ids if isinstance(ids, pa.ChunkedArray) else pa.array(ids, pa.large_string()))


def pack(content: Segment) -> str:
    return orjson.dumps(pack_parts(content)).decode()


def contents(rows: pa.Table) -> list[Segment]:
    """Their pictures have no source."""
    columns = (rows[name].to_pylist() for name in ("id", "key", "content"))
    return [Segment(key, unpack_parts(orjson.loads(packed), id)) for id, key, packed in zip(*columns, strict=True)]


def with_text(rows: pa.Table) -> pa.Table:
    """All but the items that are a single picture."""
    packed = rows["content"]
    is_picture = pc.and_(pc.starts_with(packed, "[{"), pc.equal(pc.binary_length(packed), _ONE_PICTURE_BYTES))
    return rows.filter(pc.invert(is_picture))


def has_pictures(rows: pa.Table) -> bool:
    return pc.any(pc.match_substring(rows["content"], PICTURE_PART)).as_py()


def picture_digests(rows: pa.Table) -> set[bytes]:
    batches = (rows.slice(start, _ROWS_AT_ONCE) for start in range(0, len(rows), _ROWS_AT_ONCE))
    return {picture.digest for batch in batches for each in contents(batch) for picture in each.pictures}


def keys_of(rows: pa.Table) -> np.ndarray:
    """Distinct and sorted."""
    return np.unique(key_column(rows))


def key_column(rows: pa.Table) -> np.ndarray:
    if not len(column := rows["key"].combine_chunks()):
        return np.empty(0, KEYS)
    return np.frombuffer(column.buffers()[1], KEYS, len(column), column.offset * KEY_BYTES)


def distinct_keys(rows: pa.Table) -> tuple[np.ndarray, np.ndarray]:
    """Of rows that are sorted by key: the distinct keys, and the first row of each."""
    if not len(rows):
        return np.empty(0, KEYS), np.empty(0, np.intp)
    keys_N = key_column(rows)
    starts_K = np.flatnonzero(np.append(True, keys_N[1:] != keys_N[:-1]))
    return keys_N[starts_K], starts_K


def key_starts(keys_N: np.ndarray) -> np.ndarray:
    """The first eight bytes of each, as a number."""
    return keys_N.astype("S8").view(">u8").astype(np.uint64)


def as_keys(keys_NB: np.ndarray) -> np.ndarray:
    """As strings that NumPy can sort and search."""
    return np.ascontiguousarray(keys_NB).view(KEYS).ravel()


@dataclass(frozen=True, eq=False)
class PoolLog:
    """The latest row of each id in some deltas."""

    items: pa.Table = field(default_factory=SCHEMA.empty_table)
    """Sorted by key and then id, so that nothing depends on the order of arrival."""
    deleted: pa.Table = field(default_factory=SCHEMA.empty_table)
    deltas: frozenset[str] = frozenset()
    """The ids of the deltas that it sums."""

    def plus(self, tables: Sequence[pa.Table], deltas: Iterable[str]) -> "PoolLog":
        new, old = pa.concat_tables([SCHEMA.empty_table(), *tables]), pa.concat_tables([self.items, self.deleted])
        touched = pc.is_in(old["id"], new["id"].combine_chunks())
        rows = pa.concat_tables([old.filter(pc.invert(touched)), latest(pa.concat_tables([old.filter(touched), new]))])
        items = by_key_and_id(rows.filter(rows["key"].is_valid()) if rows["key"].null_count else rows)
        return PoolLog(items.combine_chunks(), rows.filter(rows["key"].is_null()).combine_chunks(), frozenset(deltas))

    def only(self, ids: Sequence[str]) -> "PoolLog":
        return PoolLog(with_ids(self.items, ids), with_ids(self.deleted, ids), self.deltas)

    @property
    def columns(self) -> list[str]:
        return columns_of(self.items)


def by_key_and_id(rows: pa.Table) -> pa.Table:
    """By the keys' starts if no two are the same, as numbers sort several times as fast."""
    order_N = np.argsort(starts_N := key_starts(key_column(rows)))
    if np.diff(starts_N[order_N]).all():
        return rows.take(order_N)
    return rows.sort_by([("key", "ascending"), ("id", "ascending")])


def columns_of(items: pa.Table) -> list[str]:
    return sorted(pc.struct_field(pc.list_flatten(items["meta"]), "column").unique().to_pylist())


def latest(rows: pa.Table) -> pa.Table:
    if len(rows) == pc.count_distinct(rows["id"]).as_py():
        return rows
    rows = rows.sort_by([("id", "ascending"), ("stamp", "descending")])
    return rows.filter(np.append(True, pc.not_equal(rows["id"][1:], rows["id"][:-1]).to_numpy()))


def superseded(deltas: Sequence[tuple[pa.Table, int]]) -> pa.Table:
    """Each delta comes with its time. Gives the rows whose content a later one replaced, stamped with when it did."""
    rows = pa.concat_tables([SCHEMA.empty_table(), *(table for table, _ in deltas)])
    time_N = np.repeat([time for _, time in deltas], [len(table) for table, _ in deltas])
    order_N = pc.sort_indices(rows, [("id", "ascending"), ("stamp", "ascending")]).to_numpy()
    old, new = (rows.select(["id", "key"]).take(indices) for indices in (order_N[:-1], order_N[1:]))
    differs = pc.and_(old["key"].is_valid(), pc.not_equal(old["key"], new["key"]).fill_null(True))
    index_M = np.flatnonzero(pc.and_(pc.equal(old["id"], new["id"]), differs).to_numpy())
    return restamped(rows.take(order_N[index_M]), [f"{time:016x}" for time in time_N[order_N[index_M + 1]]])


class RowFiles:
    """A folder of immutable Parquet files of rows, such as a pool's deltas."""

    def __init__(self, pool: Directory, folder: str) -> None:
        self._pool, self._files = pool, pool.under(folder)

    def listing(self) -> dict[str, FileInfo]:
        """By id, oldest first. Files of other names are none of ours."""
        with store_errors(self._pool, "read"):
            found = [each for each in self._files.entries() if _FILE_NAME.fullmatch(each.base_name)]
        return {each.base_name.removesuffix(_SUFFIX): each for each in found}

    def stamp(self) -> str:
        """Later than every file so far, also where the writers' clocks disagree."""
        return f"{max([time.time_ns(), *(int(id[:16], 16) + 1 for id in self.listing())]):016x}{secrets.token_hex(4)}"

    def append(self, rows: pa.Table) -> str:
        """The name ends in a checksum, as Parquet's own leave its footer out."""
        pq.write_table(rows.replace_schema_metadata({"format_version": str(FORMAT_VERSION)}), data := io.BytesIO())
        id = f"{self.stamp()}-{blake3(data.getvalue()).hexdigest(8)}"
        with store_errors(self._pool, "written"):
            self._files.write(id + _SUFFIX, data.getvalue())
            self._files.sync()
        return id

    def read(self, id: str) -> pa.Table | None:
        """None if it was removed since it was listed."""
        with store_errors(self._pool, "read"):
            try:
                data = self._files.read(id + _SUFFIX)
            except FileNotFoundError:
                return None
        if blake3(data).hexdigest(8) != id.rpartition("-")[2]:
            raise StoreError(
                f"{self._files.label}/{id}{_SUFFIX} is damaged; restore it, or remove it to lose its changes alone"
            )
        return pq.ParquetFile(pa.BufferReader(data)).read().cast(SCHEMA)

    def remove(self, id: str) -> None:
        with store_errors(self._pool, "written"):
            self._files.remove(id + _SUFFIX)
