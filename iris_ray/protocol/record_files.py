"""Reads and writes files of records, in JSON Lines or Parquet, a row at a time."""

import gzip
import io
import os
import re
import zlib
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import lru_cache, partial
from itertools import accumulate, chain, islice
from pathlib import Path
from typing import Any, BinaryIO, TextIO

import orjson
import pyarrow as pa
import pyarrow.parquet as pq
from blake3 import blake3

from iris_ray.errors import IrisError
from iris_ray.protocol.json_text import dumps, loads
from iris_ray.protocol.records import QUESTION, Row
from iris_ray.storage.atomic import atomic_file
from iris_ray.storage.uri import AnyPath, locate

Write = Callable[[Mapping[str, Any]], object]
IsRow = Callable[[Collection[str]], bool]
"""Whether an object with these keys is a row, and so not a wrapper around the rows."""

_OPENS_DOCUMENT = re.compile(r'\[\s*(\{|\]$)|\{\n"')
_WRAPPER_KEYS = ("data", "items", "products", "records", "results", "rows")

_OBJECT_COLUMNS = ("question", "assets", "crops", "utilities")
_JSON_COLUMNS = ("state", "expected", *_OBJECT_COLUMNS)
_OTHER_COLUMN = "other_fields"
_SCHEMA = pa.schema(
    [("id", pa.string()), ("group", pa.string()), ("allow_null", pa.bool_())]
    + [(name, pa.json_()) for name in (*_JSON_COLUMNS, _OTHER_COLUMN)]
)
_ROW_GROUP_BYTES = 2**23
_BATCH_ROWS = 32
_PART_BYTES = 2**20


def is_parquet(file: AnyPath) -> bool:
    return file.suffix.lower() in (".parquet", ".pq")


def _is_gzip(file: AnyPath) -> bool:
    return file.suffix.lower() == ".gz"


def read_rows(file: AnyPath) -> Iterator[Row]:
    """In Parquet, a row's `line` is its number, from 1."""
    file = locate(file)
    return _read_parquet_rows(file) if is_parquet(file) else read_json_lines(file)


def split_rows(file: AnyPath) -> list[Callable[[], Iterator[Row]]]:
    """Readers that can run apart, and between them give `read_rows`. Gzip and one JSON document cannot be split."""
    if is_parquet(file := locate(file)):
        with open_parquet(file) as parquet:
            sizes = [parquet.metadata.row_group(group).num_rows for group in range(parquet.num_row_groups)]
        firsts = accumulate(sizes, initial=1)
        return [partial(_read_parquet_rows, file, [group], next(firsts)) for group in range(len(sizes))]
    with _open_text(file) as text:
        if _is_gzip(file) or _is_document(file, list(islice(_non_blank(text), 2))):
            return [partial(read_json_lines, file)]
        text.seek(0)
        readers: list[Callable[[], Iterator[Row]]] = []
        start, first_line = 0, 1
        while lines := text.readlines(_PART_BYTES):
            size = len("".join(lines).encode(errors="surrogateescape"))
            readers.append(partial(_read_lines, file, start, size, first_line))
            start, first_line = start + size, first_line + len(lines)
        return readers


def _is_record(names: Collection[str]) -> bool:
    return "id" in names or QUESTION in names


def read_json_lines(file: AnyPath, is_row: IsRow = _is_record) -> Iterator[Row]:
    """Also reads a file that is one JSON array, or one object over several lines. That is held in memory whole."""
    with _open_text(file) as text:
        head = list(islice(lines := _non_blank(text), 2))
        if _is_document(file, head):
            text.seek(0)
            yield from _document_rows(file, text.read().removeprefix("\ufeff"), is_row)
        else:
            yield from (_line_row(file, *each) for each in chain(head, lines))


@contextmanager
def _open_text(file: AnyPath) -> Iterator[TextIO]:
    try:
        with file.open("rb") as stream:
            yield _as_text(gzip.GzipFile(fileobj=stream) if _is_gzip(file) else stream)
    except (OSError, EOFError, zlib.error) as error:
        raise _unreadable(file, error) from None


def _as_text(stream: Any) -> TextIO:
    return io.TextIOWrapper(stream, "utf-8", "surrogateescape", newline="")


def _non_blank(text: Iterable[str], first_line: int = 1) -> Iterator[tuple[int, str]]:
    lines = ((number, line.removeprefix("\ufeff").strip()) for number, line in enumerate(text, first_line))
    return (each for each in lines if each[1])


def _is_document(file: AnyPath, head: list[tuple[int, str]]) -> bool:
    is_one_json_line = len(head) == 1 and file.name.lower().removesuffix(".gz").endswith(".json")
    return is_one_json_line or bool(_OPENS_DOCUMENT.match("\n".join(line for _, line in head)))


def _read_lines(file: AnyPath, start: int, size: int, first_line: int) -> Iterator[Row]:
    with _open_text(file) as text:
        text.buffer.seek(start)
        lines = _as_text(io.BytesIO(text.buffer.read(size)))
    return (_line_row(file, *each) for each in _non_blank(lines, first_line))


def _document_rows(file: AnyPath, text: str, is_row: IsRow) -> Iterator[Row]:
    try:
        document = _parse(text)
    except ValueError as error:
        raise IrisError(f"{file} is {error}") from None
    if isinstance(document, dict) and not is_row(document):
        lists = [  # An API wraps its rows, as in {"products": [...], "total": 2}.
            rows
            for name, rows in document.items()
            if name.casefold() in _WRAPPER_KEYS or len(document) == 1
            if isinstance(rows, list) and all(isinstance(each, dict) for each in rows)
        ]
        document = lists[0] if len(lists) == 1 else document
    for number, fields in enumerate(document if isinstance(document, list) else [document], 1):
        yield _row(file, number, fields)


def _line_row(file: AnyPath, number: int, line: str) -> Row:
    try:
        return _row(file, number, _parse(line))
    except ValueError as error:
        return Row(file, number, None, str(error))


def _row(file: AnyPath, number: int, fields: Any) -> Row:
    return Row(file, number, fields) if isinstance(fields, dict) else Row(file, number, None, "not a JSON object")


def _parse(text: str) -> Any:
    try:
        return loads(text.encode(), nan_is_null=True)
    except UnicodeEncodeError:
        raise ValueError("not UTF-8") from None
    except ValueError as error:
        raise ValueError(f"not valid JSON: {error}") from None


@contextmanager
def open_parquet(file: AnyPath) -> Iterator[pq.ParquetFile]:
    """Reads through a small buffer, so that a row group is never held whole."""
    try:
        with file.open("rb") as stream, pq.ParquetFile(stream, buffer_size=2**20, pre_buffer=False) as parquet:
            yield parquet
    except (OSError, UnicodeError, pa.ArrowException) as error:
        raise _unreadable(file, error) from None


def check_names(parquet: pq.ParquetFile, file: AnyPath) -> None:
    """For a reader that takes rows as dicts, in which a column would replace another of its name."""
    for name in (name for name, count in Counter(parquet.schema_arrow.names).items() if count > 1):
        raise IrisError(f"{file} has more than one column named {name!r}")


def _read_parquet_rows(file: AnyPath, groups: list[int] | None = None, first_line: int = 1) -> Iterator[Row]:
    with open_parquet(file) as parquet:
        check_names(parquet, file)
        encoded = [column.name for column in parquet.schema_arrow if _holds_json(column, file)]
        batches = parquet.iter_batches(_BATCH_ROWS, groups, use_threads=False)
        for number, cells in enumerate((cells for batch in batches for cells in batch.to_pylist()), first_line):
            yield _parquet_row(file, number, cells, encoded)


def _holds_json(column: pa.Field, file: AnyPath) -> bool:
    if column.name in _JSON_COLUMNS and pa.types.is_struct(column.type):
        raise IrisError(f"{file}: {column.name} is a struct, which gives each row every other's keys; save it as JSON")
    is_text = pa.types.is_string(column.type) or pa.types.is_large_string(column.type)
    return isinstance(column.type, pa.JsonType) or (is_text and column.name in _OBJECT_COLUMNS)


def _parquet_row(file: AnyPath, number: int, cells: dict[str, Any], encoded: list[str]) -> Row:
    fields = {name: cell for name, cell in cells.items() if cell is not None}
    if "expected" in cells and "expected" not in encoded:
        fields["expected"] = cells["expected"]
    for name in encoded:
        try:
            if name in fields:
                fields[name] = loads(fields[name].encode(), nan_is_null=True)
        except ValueError as error:
            return Row(file, number, None, f"{name}: not valid JSON: {error}")
    other = fields.pop(_OTHER_COLUMN, None)
    return Row(file, number, other | fields if isinstance(other, dict) else fields)


def _unreadable(file: AnyPath, error: Exception) -> IrisError:
    return IrisError(f"{file} cannot be read: {getattr(error, 'strerror', None) or error}")


@contextmanager
def write_records(file: Path) -> Iterator[Write]:
    """Gives the function that adds a record. The file appears whole when the block ends, and not at all if it raises.

    An asset's path is given as this process would open it, and written relative to the file.
    """
    file = file.expanduser().absolute()
    folder = file.parent.resolve()

    # Both ends are resolved, because ".." leaves a linked folder by its real parent.
    @lru_cache(maxsize=2**14)
    def relative(path: str) -> str:
        return Path(os.path.relpath(Path(path).parent.resolve() / Path(path).name, folder)).as_posix()

    def with_relative_paths(record: Mapping[str, Any]) -> Mapping[str, Any]:
        assets = {name: relative(str(path)) for name, path in (record.get("assets") or {}).items()}
        return {**record, "assets": assets} if assets else record

    with ExitStack() as stack:
        try:  # Around the opening alone: an OSError in the caller's block may be about any other file.
            stream = stack.enter_context(atomic_file(file))
        except OSError as error:
            raise IrisError(f"{file} cannot be written: {error.strerror}") from None
        writer = _parquet_writer(stream) if is_parquet(file) else _json_lines_writer(stream, _is_gzip(file))
        write = stack.enter_context(writer)
        yield lambda record: write(with_relative_paths(record))


@contextmanager
def _json_lines_writer(stream: BinaryIO, compress: bool) -> Iterator[Write]:
    with gzip.GzipFile("", "wb", fileobj=stream, mtime=0) if compress else nullcontext(stream) as lines:
        yield lambda record: lines.write(dumps(record, option=orjson.OPT_APPEND_NEWLINE))


@contextmanager
def _parquet_writer(stream: BinaryIO) -> Iterator[Write]:
    rows: list[dict[str, Any]] = []
    size = 0

    def flush() -> None:
        nonlocal size
        writer.write_table(
            pa.table([pa.array([row.get(c.name) for row in rows], c.type) for c in _SCHEMA], schema=_SCHEMA)
        )
        rows.clear()
        size = 0

    def write(record: Mapping[str, Any]) -> None:
        nonlocal size
        texts = {name: str(record[name]) for name in ("id", "group") if record.get(name) is not None}
        texts |= {name: dumps(record[name]).decode() for name in _JSON_COLUMNS if name in record}
        if other := {name: value for name, value in record.items() if name not in _SCHEMA.names}:
            texts[_OTHER_COLUMN] = dumps(other).decode()
        rows.append({**texts, "allow_null": record.get("allow_null")})
        size += sum(map(len, texts.values())) + 512
        if size > _ROW_GROUP_BYTES:
            flush()

    with pq.ParquetWriter(stream, _SCHEMA, compression="zstd") as writer:
        yield write
        if rows:
            flush()


def held_out(group: str, share: float, seed: int = 0) -> bool:
    """Whether a group is in the validation split. Nothing else counts, so it keeps its side as the data grows."""
    return int.from_bytes(blake3(f"split {seed} {group}".encode()).digest(6)) < share * 2**48


@dataclass
class SkippedRows:
    """The rows of one file that were left out, each as "file:line: cause"."""

    lines: list[str] = field(default_factory=list)

    def add(self, origin: str, cause: object) -> None:
        self.lines.append(f"{origin}: {cause}")

    def check(self, total: int, max_share: float, file: AnyPath) -> None:
        """`total` counts every row, skipped or not."""
        if not total:
            raise IrisError(f"{file} holds no records")
        if len(self.lines) == total or len(self.lines) > max_share * total:
            raise IrisError(
                f"{len(self.lines):,} of the {total:,} rows of {file} are bad, and {max_share:.0%} may be "
                f"(--max-bad-share). The first: {self.lines[0]}"
            )
