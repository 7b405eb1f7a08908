"""The contract of a converter, which turns a source's rows into records, and its base for files of rows."""

import io
import random
import re
import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import orjson
from blake3 import blake3
from PIL import Image
from pydantic import BaseModel, ValidationError

from iris_ray.errors import IrisError, RequestError
from iris_ray.media.pictures import Picture, load_picture, picture_from_bytes, suffix_of
from iris_ray.protocol.record_files import SkippedRows, check_names, is_parquet, open_parquet, read_json_lines
from iris_ray.protocol.records import Row
from iris_ray.protocol.settings import Settings
from iris_ray.storage.atomic import draft_name, write_atomically
from iris_ray.storage.uri import AnyPath


@dataclass(frozen=True)
class PictureFolder:
    """Its methods return the path that a picture will have once the conversion has succeeded."""

    final: Path
    draft: Path
    max_pixels: int

    def add_file(self, data: bytes, label: str) -> str:
        """Keeps the bytes as they are. Raises RequestError unless they decode."""
        picture = picture_from_bytes(data, label)
        if not next(self.draft.glob(f"{_stem(picture)}.*"), None):
            load_picture(picture, self.max_pixels)
        name = f"{_stem(picture)}{suffix_of(data, self.max_pixels)}"
        if not (self.draft / name).exists():
            self._write(name, data)
        return str(self.final / name)

    def add_pixels(self, picture: Picture) -> str:
        assert isinstance(picture.source, Image.Image)
        if not (self.draft / (name := f"{_stem(picture)}.png")).exists():
            picture.source.save(buffer := io.BytesIO(), "PNG", icc_profile=None)
            self._write(name, buffer.getvalue())
        return str(self.final / name)

    def _write(self, name: str, data: bytes) -> None:
        try:
            write_atomically(self.draft / name, data)  # Two workers may have the same picture at once.
        except OSError as error:
            raise IrisError(f"{self.final} cannot be written: {error.strerror}") from None


def _stem(picture: Picture) -> str:
    name = picture.digest.hex()
    return f"{name[:2]}/{name[2:32]}"


@contextmanager
def picture_folder(out: Path, max_pixels: int) -> Iterator[PictureFolder]:
    """The folder beside `out`. It gains the new pictures when the block ends, and none if it raises."""
    stem = out.name.removesuffix(".gz").rpartition(".")[0] or out.name
    folder = PictureFolder(out.with_name(f"{stem}-pictures"), out.with_name(draft_name()), max_pixels)
    try:
        yield folder
        for file in folder.draft.glob("??/[!.]*"):  # A hidden file is the draft of a worker that was killed.
            (placed := folder.final / file.relative_to(folder.draft)).parent.mkdir(parents=True, exist_ok=True)
            file.replace(placed)
    finally:
        shutil.rmtree(folder.draft, ignore_errors=True)


SUFFIXES = (".parquet", ".jsonl", ".jsonl.gz")
_BATCH_ROWS = 8

RecordFields = dict[str, Any]
"""A record as it is written."""
RowModel = TypeVar("RowModel", bound=BaseModel)


@dataclass(frozen=True)
class Partition:
    """What one task reads: a file, or a row group of a Parquet file."""

    file: Path
    row_group: int = 0
    first_line: int = 1


@dataclass(frozen=True)
class RowResult:
    origin: str
    outputs: Sequence[Any] = ()
    error: str = ""


class RecordStats:
    """What a format prints about its records. It stays in the driver, and sees each record in order."""

    def __init__(self, *lines: str) -> None:
        self._lines = list(lines)

    def add(self, record: RecordFields) -> None:
        """Fixed lines need no record."""

    def lines(self) -> list[str]:
        return self._lines


@dataclass(frozen=True)
class ConversionContext:
    """What a converter is made from. It stays in the driver."""

    source: Path
    seed: int
    settings: Settings
    pictures: PictureFolder
    max_bad_share: float
    run: Callable[["Converter"], Iterator[RowResult]]
    """Converts every row, in order, in this process or on a cluster."""
    skipped: list[str] = field(default_factory=list)

    def scratch(self) -> Path:
        """A folder that every worker can reach, and that goes when the conversion ends."""
        (folder := self.pictures.draft / "scratch").mkdir(parents=True, exist_ok=True)
        return folder

    def outputs(self, converter: "Converter") -> Iterator[Any]:
        """Those of the good rows, in order. After the last it raises if too many were bad."""
        skipped, total = SkippedRows(), 0
        for result in self.run(converter):
            total += 1
            if result.error:
                skipped.add(result.origin, result.error)
            yield from result.outputs
        if not total and converter.split:
            raise IrisError(f"{converter.source} has no labelled rows in the split {converter.split!r}")
        skipped.check(total, self.max_bad_share, converter.source)
        self.skipped.extend(skipped.lines)


class Converter(ABC):
    """A copy goes to every worker, so a row's outputs may depend on the row and the converter alone."""

    chunk_rows: ClassVar[int] = 256
    wants_gpu = False
    split: str | None = None
    """Set by a converter that leaves rows out, for the error if none of this split is left."""

    def __init__(self, context: ConversionContext, partitions: Sequence[Partition]) -> None:
        self.source, self.partitions = context.source, partitions
        self.seed, self.settings, self.pictures = context.seed, context.settings, context.pictures

    @abstractmethod
    def read(self, partition: Partition) -> Iterator[Row]: ...

    @abstractmethod
    def convert(self, fields: Any, row: Row) -> Sequence[Any]:
        """Raises RequestError or pydantic's ValidationError for a bad row."""

    def stats(self) -> RecordStats:
        return RecordStats()

    def rows(self) -> Iterator[Row]:
        return (row for partition in self.partitions for row in self.read(partition))

    def convert_chunk(self, chunk: list[Row]) -> list[RowResult]:
        return [self._convert_row(row) for row in chunk]

    def _convert_row(self, row: Row) -> RowResult:
        if row.fields is None:
            return RowResult(row.origin, error=row.error)
        try:
            return RowResult(row.origin, self.convert(row.fields, row))
        except RequestError as error:
            return RowResult(row.origin, error=str(error))
        except ValidationError as error:
            first = error.errors()[0]
            cause = "missing" if first["type"] == "missing" else first["msg"]
            return RowResult(row.origin, error=str(RequestError(cause, first["loc"])))


class FileConverter(Converter):
    """Reads one split's Parquet or JSON Lines files."""

    suffixes: ClassVar[Sequence[str]] = SUFFIXES
    columns: ClassVar[Sequence[str]] = ()
    """If given, no other column of a Parquet file is read."""

    def __init__(self, context: ConversionContext, split: str | None = None) -> None:
        files = self.files(context.source, split)
        super().__init__(context, [partition for file in files for partition in self._partitions(file)])

    def files(self, source: Path, split: str | None) -> list[Path]:
        return split_files(source, split, self.suffixes)

    def wants(self, fields: Any) -> bool:
        """A row that is not wanted is not a bad one: it is neither listed nor counted."""
        return True

    def read(self, partition: Partition) -> Iterator[Row]:
        rows = self._parquet_rows(partition) if is_parquet(partition.file) else read_json_lines(partition.file)
        return (row for row in rows if row.fields is None or self.wants(row.fields))

    def _partitions(self, file: Path) -> Iterator[Partition]:
        if not is_parquet(file):
            yield Partition(file)
            return
        with open_parquet(file) as parquet:
            check_names(parquet, file)
            if missing := [name for name in self.columns if name not in parquet.schema_arrow.names]:
                raise IrisError(f"{file} has no column {missing[0]}; is it in this format?")
            line = 1
            for group in range(parquet.num_row_groups):
                yield Partition(file, group, line)
                line += parquet.metadata.row_group(group).num_rows

    def _parquet_rows(self, partition: Partition) -> Iterator[Row]:
        with open_parquet(partition.file) as parquet:
            columns = list(self.columns) or None
            batches = parquet.iter_batches(_BATCH_ROWS, [partition.row_group], columns, use_threads=False)
            rows = (cells for batch in batches for cells in batch.to_pylist())
            for line, cells in enumerate(rows, partition.first_line):
                yield Row(partition.file, line, cells)


def valid_rows(rows: Iterator[Row], model: type[RowModel]) -> Iterator[tuple[RowModel, Row]]:
    """For a first pass over a source. The other rows are listed when they are converted."""
    for row in rows:
        with suppress(ValidationError):
            yield model.model_validate(row.fields), row


def seeded(*keys: object) -> random.Random:
    """A generator for one row, so that no draw depends on which worker has the row, or on the rows before it."""
    return random.Random(" ".join(map(str, keys)))


def content_group(*content: Any) -> str:
    """A group's name, for rows that belong together because they share this JSON."""
    return blake3(orjson.dumps(content, option=orjson.OPT_SORT_KEYS)).hexdigest(8)


def find_files(source: Path, suffixes: Sequence[str]) -> list[Path]:
    if not source.is_dir():
        if not source.exists():
            raise IrisError(f"{source} does not exist")
        return [source]
    named = (file for file in source.rglob("*") if file.name.endswith(tuple(suffixes)))
    if files := sorted(file for file in named if not any(p.startswith(".") for p in file.relative_to(source).parts)):
        return files
    raise IrisError(f"{source} holds no {' or '.join(suffixes)} file")


def split_files(source: Path, split: str | None, suffixes: Sequence[str]) -> list[Path]:
    """The files of one split, which is a file's name without its shard number. Two splits are never mixed."""
    by_split: dict[str, list[Path]] = {}
    for file in find_files(source, suffixes):
        by_split.setdefault(re.sub(r"-\d+(-of-.*)?$", "", _file_stem(file)), []).append(file)
    if split not in by_split and (split or len(by_split) > 1):
        raise IrisError(f"{source} holds {', '.join(list(by_split)[:12])}; choose one with --split")
    files = by_split[split or next(iter(by_split))]
    if len(folders := sorted({file.parent for file in files})) > 1:
        raise IrisError(f"{source} holds several data sets, such as {folders[0]} and {folders[1]}; give one of them")
    return files


def _file_stem(file: AnyPath) -> str:
    return Path(file.name.removesuffix(".gz")).stem


def row_id(row: Row) -> str:
    """For data sets whose rows have no id."""
    return f"{_file_stem(row.file)}-{row.line}"
