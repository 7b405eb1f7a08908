"""`iris-ray pool build` and `rebuild`. Nothing shows in the pool until one delta makes all of it show."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from iris_ray.datasets.item_sources import ItemSource
from iris_ray.errors import IrisError, RequestError
from iris_ray.evaluation.config import cause_of
from iris_ray.media.pictures import count_pixels
from iris_ray.media.segments import distinct_pictures
from iris_ray.pipelines.executor import Stage, constant, run_stages
from iris_ray.pipelines.pool_encoding import EncodingJob, PoolItemEncoder
from iris_ray.pipelines.rows import printable, row_parts, rows_in
from iris_ray.pools import compaction
from iris_ray.pools.changes import FREE_REMOVALS, PoolDiff, append_diff, ids_to_remove, removal_refusal
from iris_ray.pools.edits import under_updates
from iris_ray.pools.leases import building, writing
from iris_ray.pools.log import SCHEMA, PoolLog, rows_of, with_ids, without_ids
from iris_ray.pools.resident import MAX_MISSING_VECTORS
from iris_ray.pools.vectors import keys_at_risk, protect_vectors
from iris_ray.pools.views import all_keys
from iris_ray.progress import ProgressReporter
from iris_ray.protocol.pools import PoolItem
from iris_ray.protocol.record_files import SkippedRows
from iris_ray.protocol.records import Row
from iris_ray.runtime.shared import check_shared
from iris_ray.runtime.workers import WorkerGroup
from iris_ray.storage.files import in_parallel
from iris_ray.storage.uri import AnyPath

_ROWS_PER_CHUNK = 64
_ITEMS = pa.schema([*SCHEMA, ("origin", pa.large_string()), ("starts_row", pa.bool_()), ("error", pa.string())])
"""A source's row gives one for each of its items. A bad one gives one with an error, and its id if that can be told."""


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
    path: AnyPath,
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
        at_start = log = folder.log(log)
        rows.collect(_read_source(worker, source, path, workers, lease.stamp, saves_pictures=True))
        log = folder.log(log)
        _checked_removals(log, ids := rows.ids_to_keep(log), lease.stamp, options)
        at_risk_K = keys_at_risk(folder, all_keys(rows.table), log)
        for _, space in job.model.spaces:
            protect_vectors(folder, space, at_risk_K)
        job.encode_missing(PoolLog().plus([rows.table], ()))
        rows.drop(job.failures(rows.table))
        with lease.committing():
            log = folder.log(log)
            diff = PoolDiff.of(
                under_updates(rows.table, log, at_start), _checked_removals(log, ids, lease.stamp, options), log
            )
            folder.record_model(job.model)
            append_diff(lease, diff, log)
    compaction.merge_small_files(folder)
    counts = len(diff.added), len(diff.changed), len(diff.removed)
    return BuildResult(folder.name, len(folder.log(log).items), *counts, job.encoded, rows.skipped.lines)


def preview(
    worker: PoolItemEncoder,
    source: ItemSource,
    path: AnyPath,
    workers: WorkerGroup | None,
    options: BuildOptions,
    reporter: ProgressReporter,
) -> BuildPreview:
    """What `build` would do. It writes and encodes nothing, so it cannot tell which pictures fail to decode."""
    stamp, rows = worker.folder.deltas.stamp(), _SourceRows(path, options, reporter)
    rows.collect(_read_source(worker, source, path, workers, stamp, saves_pictures=False))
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
    with writing(folder):
        if job.encoded and folder.exists():  # Readers look for new vectors when they see a new delta.
            folder.deltas.append(SCHEMA.empty_table())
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


class _SourceRows:
    """A source's good rows. Each bad one is reported, and too many of them stop the build."""

    def __init__(self, path: AnyPath, options: BuildOptions, reporter: ProgressReporter) -> None:
        self._path, self._options, self._reporter = path, options, reporter
        self.table, self.skipped = SCHEMA.empty_table(), SkippedRows()
        self._total = 0
        self._origins = _ITEMS.empty_table().select(["id", "origin"])
        self._bad_ids: set[str | None] = set()

    def collect(self, chunks: Iterable[pa.Table]) -> None:
        """Keeps the first row of each id."""
        tables, bad, items = [_ITEMS.empty_table()], [], 0
        for chunk in chunks:
            self._total += pc.sum(chunk["starts_row"]).as_py() or 0
            bad += [
                _BadRow(r["origin"], r["id"], r["error"]) for r in chunk.filter(chunk["error"].is_valid()).to_pylist()
            ]
            tables.append(chunk.filter(chunk["error"].is_null()))
            self._reporter.progress("Reading items", items := items + len(tables[-1]), None)
        if not self._total:
            raise IrisError(f"{self._path} holds no items")
        rows = pa.concat_tables(tables)
        first_N = pc.index_in(rows["id"], rows["id"].combine_chunks()).to_numpy()
        is_first_N = first_N == np.arange(len(rows))
        for row in np.flatnonzero(~is_first_N):
            id, origin, first = rows["id"][row].as_py(), rows["origin"][row].as_py(), rows["origin"][first_N[row]]
            bad.append(_BadRow(origin, id, f"the id {id!r} is also that of {first}"))
        rows = rows if is_first_N.all() else rows.filter(is_first_N)
        self.table, self._origins = rows.select(SCHEMA.names), rows.select(["id", "origin"])
        self._skip(bad)

    def drop(self, causes: dict[str, str]) -> None:
        """The rows of these ids turned out to be bad."""
        self.table = without_ids(self.table, list(causes))
        dropped = with_ids(self._origins, list(causes)).to_pylist()
        self._skip(_BadRow(row["origin"], row["id"], causes[row["id"]]) for row in dropped)

    def ids_to_keep(self, log: PoolLog) -> set[str | None]:
        """With the ids of the bad rows, as their items stay as they were."""
        if not self._options.add and None in self._bad_ids and len(log.items):
            self._reporter.log("Nothing is removed, as a bad row's id could not be read.")
        return {*self._origins["id"].to_pylist(), *self._bad_ids}

    def _skip(self, bad: Iterable[_BadRow]) -> None:
        for row in bad:
            self._bad_ids.add(row.id)
            self.skipped.add(row.origin, row.cause)
            self._reporter.log(f"skipped {self.skipped.lines[-1]}")
        self.skipped.check(self._total, self._options.max_bad_share, self._path)


def _read_source(
    worker: PoolItemEncoder,
    source: ItemSource,
    path: AnyPath,
    workers: WorkerGroup | None,
    stamp: str,
    saves_pictures: bool,
) -> Iterator[pa.Table]:
    if workers:
        check_shared(path)
    parts = row_parts(source.readers() if workers else [source.rows], _ROWS_PER_CHUNK)
    stage = Stage("Parse", "cpu", constant(partial(_read_items, worker, source, stamp, saves_pictures)))
    return run_stages(parts, [stage], workers)


def _read_items(
    worker: PoolItemEncoder, source: ItemSource, stamp: str, saves_pictures: bool, table: pa.Table
) -> pa.Table:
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

    rows, items, about, bad = rows_in(table), [], [], []
    for row, found in zip(rows, in_parallel(read, rows), strict=True):
        origin = printable(source.origin(row))
        if isinstance(found, RequestError):
            id = (id := source.id_of(row)) and printable(id)
            bad.append({"id": id, "origin": origin, "starts_row": True, "error": printable(cause_of(found))})
        else:
            items += found
            about += [{"origin": origin, "starts_row": not place} for place in range(len(found))]
    columns = [*rows_of(items, stamp, built=True).columns, *pa.Table.from_pylist(about, _ITEMS).columns[len(SCHEMA) :]]
    return pa.concat_tables([pa.table(columns, schema=_ITEMS), pa.Table.from_pylist(bad, _ITEMS)])
