"""What a stored pool holds, and what it has lost."""

from dataclasses import dataclass

import pyarrow as pa
from rich.filesize import decimal

from iris_ray.pools.folder import PoolFolder
from iris_ray.pools.log import contents, keys_of
from iris_ray.pools.vectors import without_vectors


@dataclass(frozen=True)
class VectorSummary:
    model: str
    fingerprint: str
    missing: int
    damaged: list[str]


@dataclass(frozen=True)
class ItemSummary:
    id: str
    text: str
    pictures: int
    meta: list[tuple[str, str]]


@dataclass(frozen=True)
class PoolReport:
    name: str
    items: int
    distinct: int
    columns: list[str]
    deltas: int
    size: str
    missing_pictures: list[str]
    """The ids of the items that have lost a picture."""
    vectors: list[VectorSummary]
    first_items: list[ItemSummary]


def inspect_pool(folder: PoolFolder, first_items: int) -> PoolReport:
    """Reads every block, and sets the damaged ones aside."""
    log = folder.existing_log()
    keys_K, first = keys_of(log.items), log.items.sort_by("id").slice(0, first_items)
    for space in folder.blocks.spaces():
        folder.blocks.verify(space)
    vectors = [
        VectorSummary(
            model, space, len(keys_of(without_vectors(folder, space, log.items))), folder.blocks.damaged(space)
        )
        for space, model in folder.models().items()
    ]
    items = [
        ItemSummary(
            row["id"], content.text.strip(), len(content.pictures), [(m["column"], m["value"]) for m in row["meta"]]
        )
        for row, content in zip(first.to_pylist(), contents(first), strict=True)
    ]
    size, lost = stored_size(folder), _ids_missing_pictures(folder, log.items)
    return PoolReport(
        folder.name, len(log.items), len(keys_K), log.columns, len(log.deltas), size, lost, vectors, items
    )


def stored_size(folder: PoolFolder) -> str:
    """Such as "1.2 MB in 40 files"."""
    sizes = [each.size for each in folder.all_files()]
    return f"{decimal(sum(sizes))} in {len(sizes):,} files"


def _ids_missing_pictures(folder: PoolFolder, items: pa.Table) -> list[str]:
    unlisted = folder.missing_pictures(items)
    if not (lost := unlisted - folder.pictures(unlisted).keys()):  # A running compaction may hold some in its trash.
        return []
    pairs = zip(items["id"].to_pylist(), contents(items), strict=True)
    return sorted(id for id, content in pairs if any(each.digest in lost for each in content.pictures))
