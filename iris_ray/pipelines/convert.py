"""Runs a converter and writes its records: the validation split, and all of the output or none."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa

from iris_ray.datasets.converter import ConversionContext, Converter, PictureFolder, RowResult, picture_folder
from iris_ray.datasets.mining import EncodingConverter
from iris_ray.errors import IrisError, RequestError
from iris_ray.pipelines.executor import Stage, constant, run_once, run_stages
from iris_ray.pipelines.patches import PatchMaker, read_patches, with_patches
from iris_ray.pipelines.rows import pack, printable, row_parts, rows_in, unpack
from iris_ray.protocol.record_files import held_out, write_records
from iris_ray.protocol.settings import Settings
from iris_ray.runtime.cluster import batch_cluster
from iris_ray.runtime.shared import check_shared
from iris_ray.runtime.workers import WorkerGroup
from iris_ray.storage.uri import AnyPath, Uri, local_outputs

# A source within both limits is converted sooner than a cluster starts.
SMALL_BYTES = 2**25
SMALL_ROWS = 5_000

_RESULTS = pa.schema({"origin": pa.string(), "outputs": pa.large_binary(), "error": pa.string()})

ConverterFactory = Callable[[ConversionContext], Converter]


@dataclass(frozen=True)
class ConversionConfig:
    source: Path
    out: AnyPath
    val_out: AnyPath | None = None
    val_share: float = 0.2
    seed: int = 0
    max_bad_share: float = 0.05
    address: str | None = None
    workers: int | None = None


@dataclass
class RecordCounts:
    records: int = 0
    nulls: int = 0


@dataclass(frozen=True)
class ConversionReport:
    files: dict[AnyPath, RecordCounts]
    skipped: list[str]
    stats: list[str]


def convert(make_converter: ConverterFactory, config: ConversionConfig, settings: Settings) -> ConversionReport:
    try:
        return _convert(make_converter, config, settings)
    except OSError as error:  # Such as a full disk.
        raise IrisError(f"{error.filename or config.out}: {error.strerror or error}") from None


def _convert(make_converter: ConverterFactory, config: ConversionConfig, settings: Settings) -> ConversionReport:
    source = config.source.expanduser().absolute()
    files = [file for file in (config.out, config.val_out) if file]
    _check_outputs(files, source)
    counts = {file: RecordCounts() for file in files}
    # Left in reverse: the workers end, then the pictures move in, and only then do the records appear.
    with ExitStack() as stack:
        local = stack.enter_context(local_outputs(files))
        writers = {file: stack.enter_context(write_records(path)) for file, path in zip(files, local, strict=True)}
        pictures = stack.enter_context(picture_folder(local[0], settings.max_picture_pixels))
        runner, copies = _ConverterRunner(stack, config, local[0].parent), _PictureCopies(pictures)
        context = ConversionContext(source, config.seed, settings, pictures, config.max_bad_share, runner.run)
        converter = make_converter(context)
        stats = converter.stats()
        for record in context.outputs(converter):
            file = files[-1] if held_out(record["group"], config.val_share, config.seed) else files[0]
            writers[file](copies.in_record(record) if isinstance(file, Uri) else record)
            counts[file].records += 1
            counts[file].nulls += record["expected"] is None
            stats.add(record)
        empty = [file for file in files if not counts[file].records]
        if empty == files:
            raise IrisError(f"no row of {source} gives a record of this format")
        if empty:
            raise IrisError(f"no group fell to {empty[0]}: there are too few for a --val-share of {config.val_share}")
        return ConversionReport(counts, context.skipped, stats.lines())


class _PictureCopies:
    """Records in an object store cannot name a picture on this disk, so each gets a copy beside them."""

    def __init__(self, folder: PictureFolder) -> None:
        self._folder, self._copy = folder, lru_cache(2**14)(self._copied)

    def in_record(self, record: dict[str, Any]) -> dict[str, Any]:
        assets = {name: self._copy(Path(path)) for name, path in (record.get("assets") or {}).items()}
        return record | {"assets": assets} if assets else record

    def _copied(self, path: Path) -> str:
        is_there = path.is_relative_to(self._folder.final)
        return str(path) if is_there else self._folder.add_file(path.read_bytes(), str(path))


def _check_outputs(files: list[AnyPath], source: Path) -> None:
    if len({file.resolve() if isinstance(file, Path) else file for file in (source, *files)}) <= len(files):
        raise IrisError("SOURCE, --out and --val-out must be different files")
    for file in files:
        if file.is_dir() or not file.name.lower().endswith((".jsonl", ".jsonl.gz", ".parquet")):
            raise IrisError(f"cannot write records to {file}: name a .jsonl, .jsonl.gz or .parquet file")


@dataclass
class _ConverterRunner:
    """Starts or joins a cluster for the first converter that needs one, and keeps it until `stack` closes."""

    stack: ExitStack
    config: ConversionConfig
    out_folder: Path
    is_connected: bool = False

    def run(self, converter: Converter) -> Iterator[RowResult]:
        workers = None
        if self.config.address or self.config.workers or not _is_small(converter):
            if not self.is_connected:
                self.stack.enter_context(batch_cluster(self.config.address, may_grow=True))
                sources = [self.config.source] * self.config.source.expanduser().exists()
                staged = " (what goes to a URI is first written to TMPDIR)" * isinstance(self.config.out, Uri)
                check_shared(self.out_folder, *sources, otherwise=f"leave out --address{staged}")
                self.is_connected = True
            workers = WorkerGroup.autoscaling(self.config.workers, converter.wants_gpu)
        parts = row_parts((partial(converter.read, each) for each in converter.partitions), converter.chunk_rows)
        tables = run_stages(parts, _stages(converter, workers), workers)
        return (result for table in tables for result in _results_in(table))


def _stages(converter: Converter, workers: WorkerGroup | None) -> list[Stage]:
    if not isinstance(converter, EncodingConverter):
        return [Stage("Convert", "cpu", constant(partial(_convert_rows, converter)))]
    patchifier = run_once(converter.encoder.patchifier, workers)
    make_patches = PatchMaker.for_workers(patchifier, converter.settings.max_picture_pixels, workers)
    return [
        Stage("Patchify", "cpu", constant(partial(_patchify, converter, make_patches))),
        Stage("Encode", "device", constant(partial(_encode, converter))),
    ]


def _convert_rows(converter: Converter, rows: pa.Table) -> pa.Table:
    return _result_table(converter.convert_chunk(rows_in(rows)))


def _patchify(converter: EncodingConverter, make_patches: PatchMaker, rows: pa.Table) -> pa.Table:
    results = converter.convert_chunk(rows_in(rows))
    pictures = [[picture for content, _ in each.outputs for picture in content.pictures] for each in results]
    return _result_table(results).append_column("patches", make_patches(pictures))


def _encode(converter: EncodingConverter, table: pa.Table) -> pa.Table:
    patches, results = read_patches(table["patches"]), []
    for result in _results_in(table):
        try:
            outputs = [(with_patches(content, *patches), pending) for content, pending in result.outputs]
            results.append(RowResult(result.origin, outputs, result.error))
        except RequestError as error:
            results.append(RowResult(result.origin, error=str(error)))
    return _result_table(converter.encode_chunk(results))


def _result_table(results: list[RowResult]) -> pa.Table:
    rows = [
        {"origin": printable(r.origin), "outputs": pack([*r.outputs]), "error": printable(r.error)} for r in results
    ]
    return pa.Table.from_pylist(rows, _RESULTS)


def _results_in(table: pa.Table) -> list[RowResult]:
    origins, outputs, errors = (table[name].to_pylist() for name in _RESULTS.names)
    return list(map(RowResult, origins, map(unpack, outputs), errors))


def _is_small(converter: Converter) -> bool:
    files = {partition.file for partition in converter.partitions}
    if sum(file.stat().st_size for file in files if file.exists()) > SMALL_BYTES:
        return False
    return next(islice(converter.rows(), SMALL_ROWS, None), None) is None
