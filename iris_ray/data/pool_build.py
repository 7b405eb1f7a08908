"""`iris-ray pool build` and `rebuild`. Nothing shows in the pool until one delta makes all of it show."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from blake3 import blake3

from iris_ray.data.item_sources import ItemSource
from iris_ray.data.pool import Pool, batched, spread
from iris_ray.data.pool_encoding import Encoding, Station
from iris_ray.data.voice import Voice
from iris_ray.evaluation.record_file import cause_of
from iris_ray.memory.pools import upkeep
from iris_ray.memory.pools.builds import Build, building
from iris_ray.memory.pools.loading import MOST_LACKING
from iris_ray.memory.pools.log import SCHEMA, Log, rows_of, tombstones
from iris_ray.schema.errors import IrisError, RequestError
from iris_ray.schema.pictures import count_pixels
from iris_ray.schema.pools import Item
from iris_ray.schema.record_files import Skipped
from iris_ray.schema.records import Row
from iris_ray.schema.segments import distinct_pictures

_ROWS_A_CHUNK = 64
_THREADS = 8


@dataclass
class Built:
    name: str
    items: int = 0
    added: int = 0
    changed: int = 0
    removed: int = 0
    encoded: int = 0
    skipped: list[str] = field(default_factory=list)


@dataclass
class _Read:
    """Of one chunk, or of the whole source."""

    rows: int = 0
    tables: list[pa.Table] = field(default_factory=list)
    origins: list[str] = field(default_factory=list)
    bad: list[tuple[str, str | None, str]] = field(default_factory=list)
    """Each row's origin, its id if that is known, and the cause."""


def build(
    station: Station,
    source: ItemSource,
    path: Path,
    workers: Pool | None,
    add: bool,
    max_bad_share: float,
    voice: Voice,
) -> Built:
    """Items of earlier builds that the source no longer has are removed, unless `add`. Upserted ones never are."""
    folder, encoding = station.folder, Encoding(station, workers, voice)
    if (known := folder.log()).deltas:
        folder.check_model(encoding.model)
    with building(folder, add) as running:
        read = _read(station, source, running.stamp, workers, voice)
        rows, skipped = _encode(read, encoding, path, max_bad_share)
        # A bad row's item stays as it was. One whose id cannot be told could be any item, so then all stay.
        named = {*rows["id"].to_pylist(), *(id for _, id, _ in read.bad)}
        if not add and None in named and len(known.items):
            voice.say("Nothing is removed, as a bad row's id could not be read.")
        folder.note_model(encoding.model)
        built = _commit(running, rows, None if add or None in named else named, known)
    upkeep.tidy(folder)
    return replace(built, encoded=encoding.encoded, skipped=skipped.lines)


def _encode(read: _Read, encoding: Encoding, path: Path, max_bad_share: float) -> tuple[pa.Table, Skipped]:
    """The good rows, whose vectors are then stored. The others join `read.bad`."""
    rows, skipped = pa.concat_tables([SCHEMA.empty_table(), *read.tables]), Skipped()
    origins: dict[str, str] = {}
    is_first = []
    for id, origin in zip(rows["id"].to_pylist(), read.origins, strict=True):
        is_first.append(id not in origins)
        if not is_first[-1]:
            read.bad.append((origin, id, f"the id {id!r} is also that of {origins[id]}"))
        origins.setdefault(id, origin)
    rows = rows.filter(pa.array(is_first, pa.bool_()))

    def check() -> None:
        for origin, _, cause in read.bad[len(skipped.lines) :]:
            skipped.add(origin, cause)
            encoding.voice.say(f"skipped {skipped.lines[-1]}")
        if not read.rows:
            raise IrisError(f"{path} holds no items")
        skipped.check(read.rows, max_bad_share, path)

    check()
    encoding.complete(Log().plus([rows], ()))
    failures = _failures(rows, encoding)
    read.bad += [(origins[id], id, cause) for id, cause in failures.items()]
    check()
    return rows.filter(pc.invert(pc.is_in(rows["id"], pa.array(list(failures), rows["id"].type)))), skipped


def _commit(running: Build, rows: pa.Table, only: set[str | None] | None, known: Log) -> Built:
    """Earlier builds' items go unless they are in `only`. Compares with the pool as it is now, not as it was."""
    running.claim_the_commit()
    before = (folder := running.folder).log(known)
    earlier = before.items.filter(pc.and_(before.items["built"], pc.less(before.items["stamp"], running.stamp)))
    gone = [] if only is None else [id for id in earlier["id"].to_pylist() if id not in only]
    fresh, added = _changes(rows, before)
    if len(fresh) or gone:
        folder.append(pa.concat_tables([fresh, tombstones(gone, running.stamp)]))
    return Built(folder.name, len(folder.log(before).items), added, len(fresh) - added, len(gone))


def rebuild(station: Station, workers: Pool | None, voice: Voice) -> Built:
    """Encodes what this model lacks. Other models' vectors stay, so their servers go on."""
    folder, encoding, log = station.folder, Encoding(station, workers, voice), None
    while (latest := folder.log(log)) is not log:
        if not (log := latest).deltas:
            raise folder.unknown()
        done = encoding.encoded
        encoding.complete(log)
        if encoding.encoded - done < MOST_LACKING:  # Under a stream of upserts, the server encodes the last few.
            break
    if failures := _failures(latest.items, encoding):
        for id, cause in failures.items():
            voice.say(f"{id}: {cause}")
        raise IrisError(f"{len(failures):,} of the items cannot be encoded, as listed; delete or replace them")
    folder.note_model(encoding.model)
    upkeep.tidy(folder)
    return Built(folder.name, len(latest.items), encoded=encoding.encoded)


def _failures(rows: pa.Table, encoding: Encoding) -> dict[str, str]:
    """Why each of these items could not be encoded, by its id."""
    failed = rows.filter(pc.is_in(rows["key"], pa.array(list(encoding.errors), SCHEMA.field("key").type)))
    return {row["id"]: encoding.errors[row["key"]] for row in failed.select(["id", "key"]).to_pylist()}


def _read(station: Station, source: ItemSource, stamp: str, workers: Pool | None, voice: Voice) -> _Read:
    whole, readers = _Read(), workers and replace(workers, size=workers.size * workers.threads, threads=1, gpus=0)
    for chunk in spread(partial(_chunks, source), partial(partial, _read_chunk, station, source, stamp), readers):
        whole.rows += chunk.rows
        whole.tables += chunk.tables
        whole.origins += chunk.origins
        whole.bad += chunk.bad
        voice.progress("Reading items", len(whole.origins), None)
    return whole


def _chunks(source: ItemSource) -> Iterator[list[Row]]:
    return batched(source.rows(), _ROWS_A_CHUNK)


def _read_chunk(station: Station, source: ItemSource, stamp: str, rows: list[Row]) -> _Read:
    """Every file is hashed, since one that was overwritten can keep its size and its time."""
    folder, settings = station.folder, station.settings

    def keep(row: Row) -> list[Item] | RequestError:
        try:
            items = source.items(row, settings)
            pictures = distinct_pictures(item.content for item in items)
            for picture in pictures:
                count_pixels(picture, settings.max_picture_pixels)
            folder.keep_pictures(pictures)
        except RequestError as error:
            return error
        return items

    read, items = _Read(len(rows)), []
    with ThreadPoolExecutor(_THREADS) as threads:
        for row, found in zip(rows, threads.map(keep, rows), strict=True):
            if isinstance(found, RequestError):
                read.bad.append((source.origin(row), source.id_of(row), cause_of(found)))
            else:
                items += found
                read.origins += [source.origin(row)] * len(found)
    read.tables.append(rows_of(items, stamp, built=True))
    return read


def _changes(rows: pa.Table, before: Log) -> tuple[pa.Table, int]:
    """The rows that differ from the pool's, and how many of them are new to it."""

    def described(table: pa.Table) -> Iterator[tuple[str, bytes]]:
        for batch in table.select(["id", "key", "meta", "built"]).to_batches(4096):
            yield from ((row["id"], blake3(repr(row).encode()).digest(16)) for row in batch.to_pylist())

    known = dict(described(before.items))
    fresh = rows.filter(pa.array([known.get(id) != each for id, each in described(rows)], pa.bool_()))
    return fresh, sum(id not in known for id in fresh["id"].to_pylist())
