"""`iris-ray pool build` and `rebuild`. Nothing shows in the pool until one delta makes all of it show."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from iris_ray.datasets.item_sources import ItemSource
from iris_ray.errors import IrisError, RequestError
from iris_ray.evaluation.config import cause_of
from iris_ray.media.pictures import count_pixels
from iris_ray.media.segments import distinct_pictures
from iris_ray.pipelines.executor import batched, map_chunks
from iris_ray.pipelines.pool_encoding import EncodingJob, PoolItemEncoder
from iris_ray.pools import compaction
from iris_ray.pools.changes import FREE_REMOVALS, PoolDiff, append_diff, ids_to_remove, removal_refusal
from iris_ray.pools.leases import building
from iris_ray.pools.log import SCHEMA, PoolLog, keys_of, rows_of, without_ids
from iris_ray.pools.resident import MAX_MISSING_VECTORS
from iris_ray.pools.vectors import keys_at_risk, protect_vectors
from iris_ray.progress import ProgressReporter
from iris_ray.protocol.pools import PoolItem
from iris_ray.protocol.record_files import SkippedRows
from iris_ray.protocol.records import Row
from iris_ray.runtime.workers import WorkerGroup
from iris_ray.storage.files import in_parallel

_ROWS_PER_CHUNK = 64


@dataclass(frozen=True)
class BuildOptions:
    add: bool
    """Keeps the items of earlier builds that the source no longer has. Upserted ones always stay."""
    max_bad_share: float
    max_removed_share: float


@dataclass(frozen=True)
class BuildResult:
    name: str
    items: int = 0
    added: int = 0
    changed: int = 0
    removed: int = 0
    encoded: int = 0
    skipped: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class BuildPreview:
    name: str
    items: int
    changes: PoolDiff
    skipped: list[str]
    objection: str | None
    """Why the build would be refused."""


def build(
    worker: PoolItemEncoder,
    source: ItemSource,
    path: Path,
    workers: WorkerGroup | None,
    options: BuildOptions,
    reporter: ProgressReporter,
) -> BuildResult:
    folder, rows = worker.folder, _SourceRows(path, options, reporter)
    job, log = EncodingJob(worker, workers, reporter, inherits=True), folder.log()
    # The ids alone tell of a wrong source, before its pictures are copied or a model is loaded.
    if not options.add and len(log.items) > FREE_REMOVALS and (ids := set(map(source.id_of, source.rows()))):
        _checked_removals(log, ids, folder.deltas.stamp(), options)
    if log.deltas:
        folder.check_model(job.model)
    with building(folder, options.add) as lease:
        rows.collect(_read_source(worker, source, workers, lease.stamp, saves_pictures=True))
        log = folder.log(log)
        _checked_removals(log, ids := rows.ids_to_keep(log), lease.stamp, options)
        at_risk_K = keys_at_risk(folder, keys_of(rows.table), log)
        for _, space in job.model.spaces:
            protect_vectors(folder, space, at_risk_K)
        job.encode_missing(PoolLog().plus([rows.table], ()))
        rows.drop(job.failures(rows.table))
        with lease.committing():
            log = folder.log(log)
            diff = PoolDiff.of(rows.table, _checked_removals(log, ids, lease.stamp, options), log)
            folder.record_model(job.model)
            append_diff(lease, diff, log)
    compaction.merge_small_files(folder)
    counts = len(diff.added), len(diff.changed), len(diff.removed)
    return BuildResult(folder.name, len(folder.log(log).items), *counts, job.encoded, rows.skipped.lines)


def preview(
    worker: PoolItemEncoder,
    source: ItemSource,
    path: Path,
    workers: WorkerGroup | None,
    options: BuildOptions,
    reporter: ProgressReporter,
) -> BuildPreview:
    """What `build` would do. It writes and encodes nothing, so it cannot tell which pictures fail to decode."""
    stamp, rows = worker.folder.deltas.stamp(), _SourceRows(path, options, reporter)
    rows.collect(_read_source(worker, source, workers, stamp, saves_pictures=False))
    log = worker.folder.log()
    removed = [] if options.add else ids_to_remove(log, rows.ids_to_keep(log), stamp)
    diff, refusal = PoolDiff.of(rows.table, removed, log), removal_refusal(removed, log, options.max_removed_share)
    return BuildPreview(worker.name, len(log.items) + len(diff.added) - len(removed), diff, rows.skipped.lines, refusal)


def rebuild(worker: PoolItemEncoder, workers: WorkerGroup | None, reporter: ProgressReporter) -> BuildResult:
    """Encodes what this model lacks. Other models' vectors stay, so their servers go on."""
    folder, job, log = worker.folder, EncodingJob(worker, workers, reporter), None
    while (latest := folder.existing_log(log)) is not log:
        log, done = latest, job.encoded
        job.encode_missing(log)
        if job.encoded - done < MAX_MISSING_VECTORS:  # Under a stream of upserts, the server encodes the last few.
            break
    if failures := job.failures(latest.items):
        for id, cause in failures.items():
            reporter.log(f"{id}: {cause}")
        raise IrisError(f"{len(failures):,} of the items cannot be encoded, as listed; delete or replace them")
    folder.record_model(job.model)
    compaction.merge_small_files(folder)
    return BuildResult(folder.name, len(latest.items), encoded=job.encoded)


def _checked_removals(log: PoolLog, kept: set[str | None], stamp: str, options: BuildOptions) -> list[str]:
    removed = [] if options.add else ids_to_remove(log, kept, stamp)
    if cause := removal_refusal(removed, log, options.max_removed_share):
        raise IrisError(f"this build changed nothing, as {cause}")
    return removed


class _BadRow(NamedTuple):
    origin: str
    id: str | None
    cause: str


class _Chunk(NamedTuple):
    source_rows: int
    table: pa.Table
    origins: list[str]
    """Of each of the table's rows."""
    bad: list[_BadRow]


class _SourceRows:
    """A source's good rows. Each bad one is reported, and too many of them stop the build."""

    def __init__(self, path: Path, options: BuildOptions, reporter: ProgressReporter) -> None:
        self._path, self._options, self._reporter = path, options, reporter
        self.table, self.skipped = SCHEMA.empty_table(), SkippedRows()
        self._total = 0
        self._origins: dict[str, str] = {}
        self._bad_ids: set[str | None] = set()

    def collect(self, chunks: Iterable[_Chunk]) -> None:
        """Keeps the first row of each id."""
        tables, origins, bad, is_first = [self.table], [], [], []
        for chunk in chunks:
            self._total += chunk.source_rows
            tables.append(chunk.table)
            origins += chunk.origins
            bad += chunk.bad
            self._reporter.progress("Reading items", len(origins), None)
        if not self._total:
            raise IrisError(f"{self._path} holds no items")
        rows = pa.concat_tables(tables)
        for id, origin in zip(rows["id"].to_pylist(), origins, strict=True):
            is_first.append(id not in self._origins)
            if not is_first[-1]:
                bad.append(_BadRow(origin, id, f"the id {id!r} is also that of {self._origins[id]}"))
            self._origins.setdefault(id, origin)
        self.table = rows.filter(pa.array(is_first, pa.bool_()))
        self._skip(bad)

    def drop(self, causes: dict[str, str]) -> None:
        """The rows of these ids turned out to be bad."""
        self.table = without_ids(self.table, list(causes))
        self._skip(_BadRow(self._origins[id], id, cause) for id, cause in causes.items())

    def ids_to_keep(self, log: PoolLog) -> set[str | None]:
        """With the ids of the bad rows, as their items stay as they were."""
        if not self._options.add and None in self._bad_ids and len(log.items):
            self._reporter.log("Nothing is removed, as a bad row's id could not be read.")
        return {*self._origins, *self._bad_ids}

    def _skip(self, bad: Iterable[_BadRow]) -> None:
        for row in bad:
            self._bad_ids.add(row.id)
            self.skipped.add(row.origin, row.cause)
            self._reporter.log(f"skipped {self.skipped.lines[-1]}")
        self.skipped.check(self._total, self._options.max_bad_share, self._path)


def _read_source(
    worker: PoolItemEncoder, source: ItemSource, workers: WorkerGroup | None, stamp: str, saves_pictures: bool
) -> Iterator[_Chunk]:
    readers = workers and replace(workers, size=workers.size * workers.threads, threads=1, gpus=0)
    read_chunk = partial(_read_chunk, worker, source, stamp, saves_pictures)
    return map_chunks([lambda: batched(source.rows(), _ROWS_PER_CHUNK)], lambda: read_chunk, readers)


def _read_chunk(
    worker: PoolItemEncoder, source: ItemSource, stamp: str, saves_pictures: bool, rows: list[Row]
) -> _Chunk:
    """Every file is hashed, since one that was overwritten can keep its size and its time."""
    folder, settings = worker.folder, worker.settings

    def read(row: Row) -> list[PoolItem] | RequestError:
        try:
            items = source.items(row, settings, worker.crop_margin)
            pictures = distinct_pictures(item.content for item in items)
            for picture in pictures:
                count_pixels(picture, settings.max_picture_pixels)
            if saves_pictures:
                folder.save_pictures(pictures)
        except RequestError as error:
            return error
        return items

    items, origins, bad = [], [], []
    for row, found in zip(rows, in_parallel(read, rows), strict=True):
        if isinstance(found, RequestError):
            bad.append(_BadRow(source.origin(row), source.id_of(row), cause_of(found)))
        else:
            items += found
            origins += [source.origin(row)] * len(found)
    return _Chunk(len(rows), rows_of(items, stamp, built=True), origins, bad)
