"""The read stage: a source's rows as Arrow columns."""

import os
import pickle
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial
from typing import Any

import msgpack
import pyarrow as pa

from iris_ray.pipelines.executor import Part, batched
from iris_ray.protocol.records import Row
from iris_ray.storage.uri import address_of, locate

ROWS = pa.schema({"file": pa.binary(), "line": pa.int64(), "fields": pa.large_binary(), "error": pa.string()})
"""`fields` is MessagePack, as the rows of one source need not share a type. A row that has none says why."""


def row_parts(readers: Iterable[Callable[[], Iterator[Row]]], chunk_rows: int) -> list[Part]:
    return [partial(_tables, read, chunk_rows) for read in readers]


def _tables(read: Callable[[], Iterator[Row]], chunk_rows: int) -> Iterator[pa.Table]:
    for rows in batched(read(), chunk_rows):
        columns = [
            [os.fsencode(address_of(row.file)) for row in rows],
            [row.line for row in rows],
            [pack(row.fields) for row in rows],
            [printable(row.error) for row in rows],
        ]
        yield pa.table(columns, schema=ROWS)


def rows_in(table: pa.Table) -> list[Row]:
    files, lines, fields, errors = (table[name].to_pylist() for name in ROWS.names)
    found = lru_cache(1)(lambda file: locate(os.fsdecode(file)))
    return list(map(Row, map(found, files), lines, map(unpack, fields), errors))


def printable(text: str) -> str:
    """Arrow refuses the surrogates that stand for a file name's stray bytes."""
    return text.encode(errors="backslashreplace").decode()


def pack(value: Any) -> bytes:
    """What MessagePack has no type for, such as a converter's own objects, is pickled inside it."""
    return msgpack.packb(value, default=_pickled, strict_types=True, unicode_errors="surrogatepass")


def unpack(data: bytes) -> Any:
    return msgpack.unpackb(data, ext_hook=_unpickled, strict_map_key=False, unicode_errors="surrogatepass")


def _pickled(value: Any) -> msgpack.ExtType:
    return msgpack.ExtType(0, pickle.dumps(value))


def _unpickled(code: int, data: bytes) -> Any:
    return pickle.loads(data)
