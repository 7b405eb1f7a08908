"""What the devices computed, as Arrow columns, and the stage that writes it to a store so that they need not wait."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from iris_ray.memory.blocks import KEY_BYTES, TAGS, Block
from iris_ray.memory.store import BlockStore
from iris_ray.models.inputs import token_batches
from iris_ray.pipelines.executor import Stage, constant
from iris_ray.pipelines.rows import printable

FEATURES = pa.schema(
    {
        "key": pa.binary(KEY_BYTES),
        "space": pa.string(),
        "values": pa.large_binary(),
        "dtype": pa.string(),
        "width": pa.int32(),
        "tags": pa.list_(pa.int32(), TAGS),
        "is_stored": pa.bool_(),
        "error": pa.string(),
    }
)
"""A row with a space is an entry to store. One without reports on a key that was asked for."""
_BLOCK_BYTES = 2**26


def feature_table(blocks: Sequence[tuple[str, Block]], asked: Sequence[bytes], errors: Mapping[bytes, str]) -> pa.Table:
    stored = {key for _, block in blocks for key in block.keys}
    reports = [
        {"key": key, "is_stored": key in stored, "error": printable(errors[key]) if key in errors else None}
        for key in asked
    ]
    return pa.concat_tables([*(_entries(*each) for each in blocks), pa.Table.from_pylist(reports, FEATURES)])


def _entries(space: str, block: Block) -> pa.Table:
    values_TW, count = np.ascontiguousarray(block.values_TW), len(block)
    buffers = [None, pa.py_buffer(block.offsets_N1 * values_TW[0].nbytes), pa.py_buffer(values_TW)]
    columns = [
        block.keys,
        [space] * count,
        pa.Array.from_buffers(pa.large_binary(), count, buffers),
        [values_TW.dtype.name] * count,
        [values_TW.shape[1]] * count,
        block.tags_NG.tolist(),
        [None] * count,
        [None] * count,
    ]
    return pa.table(columns, schema=FEATURES)


def write_stage(open_store: Callable[[], BlockStore]) -> Stage:
    """It passes on the reports alone, once their entries are in the store."""
    return Stage("Write", "io", constant(partial(_write, open_store)))


def _write(open_store: Callable[[], BlockStore], table: pa.Table) -> pa.Table:
    by_kind: dict[tuple[str, str, int], list[int]] = {}
    for row, kind in enumerate(zip(*(table[name].to_pylist() for name in ("space", "dtype", "width")), strict=True)):
        if kind[0]:
            by_kind.setdefault(kind, []).append(row)
    keys, tags, sizes = (
        table["key"].to_pylist(),
        table["tags"].to_pylist(),
        pc.binary_length(table["values"]).to_pylist(),
    )
    for (space, dtype, width), rows in by_kind.items():
        store = open_store()
        for chosen in token_batches(((row, sizes[row]) for row in rows), _BLOCK_BYTES):
            entries = [np.frombuffer(table["values"][row].as_buffer(), dtype).reshape(-1, width) for row in chosen]
            described = [tags[row] for row in chosen], list(map(len, entries))
            store.write(space, Block.pack([keys[row] for row in chosen], np.concatenate(entries), *described))
    return table.select(["key", "is_stored", "error"]).filter(table["space"].is_null())


def errors_in(reports: pa.Table) -> dict[bytes, str]:
    return {row["key"]: row["error"] for row in reports.filter(reports["error"].is_valid()).to_pylist()}
