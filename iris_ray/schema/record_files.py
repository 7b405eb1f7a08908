"""Reads and writes files of records a row at a time, and keeps count of the rows that had to be skipped."""

import gzip
import os
import re
import uuid
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO

import orjson
from blake3 import blake3

from iris_ray.schema.errors import IrisError
from iris_ray.schema.records import Row

Write = Callable[[Mapping[str, Any]], object]


def is_parquet(file: Path) -> bool:
    return file.suffix.lower() in (".parquet", ".pq")


def read_rows(file: Path) -> Iterator[Row]:
    """In Parquet, a row's `line` is its number, from 1."""
    file = file.expanduser().absolute()
    if is_parquet(file):
        from iris_ray.schema.record_parquet import read_parquet_rows

        return read_parquet_rows(file)
    return read_json_lines(file)


def read_json_lines(file: Path) -> Iterator[Row]:
    opener: Callable[..., Any] = gzip.open if file.suffix.lower() == ".gz" else open
    is_first = True
    try:
        with opener(file, "rt", encoding="utf-8", errors="surrogateescape") as lines:
            for number, line in enumerate(lines, 1):
                line = line.removeprefix("\ufeff").strip()
                if is_first and re.match(r"\[\s*(\{|$)", line):
                    raise IrisError(f"{file} is a JSON array; give one object a line, as `jq -c '.[]'` writes them")
                if line:
                    is_first = False
                    yield _row(file, number, line)
    except (OSError, EOFError, zlib.error) as error:
        raise IrisError(f"{file} cannot be read: {getattr(error, 'strerror', None) or error}") from None


def _row(file: Path, number: int, line: str) -> Row:
    try:
        fields = orjson.loads(line)
    except orjson.JSONDecodeError as error:
        return Row(file, number, None, "not UTF-8" if "surrogates not" in str(error) else f"not valid JSON: {error}")
    return Row(file, number, fields) if isinstance(fields, dict) else Row(file, number, None, "not a JSON object")


@contextmanager
def write_records(file: Path) -> Iterator[Write]:
    """Gives the function that adds a record. The file appears whole when the block ends, and not at all if it raises.

    An asset's path is given as this process would open it, and written relative to the file.
    """
    file = file.expanduser().absolute()
    folder = file.parent.resolve()
    draft = folder / f".{file.name}.{uuid.uuid4().hex}"

    # Both ends are resolved, because ".." leaves a linked folder by its real parent.
    @lru_cache(maxsize=2**14)
    def relative(path: str) -> str:
        return Path(os.path.relpath(Path(path).parent.resolve() / Path(path).name, folder)).as_posix()

    def placed(record: Mapping[str, Any]) -> Mapping[str, Any]:
        assets = {name: relative(str(path)) for name, path in (record.get("assets") or {}).items()}
        return {**record, "assets": assets} if assets else record

    try:
        folder.mkdir(parents=True, exist_ok=True)
        stream = draft.open("xb")
    except OSError as error:
        raise IrisError(f"{file} cannot be written: {error.strerror}") from None
    try:
        with stream, _encoder(stream, file) as write:
            yield lambda record: write(placed(record))
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def _encoder(stream: BinaryIO, file: Path) -> Iterator[Write]:
    if is_parquet(file):
        from iris_ray.schema.record_parquet import parquet_writer

        with parquet_writer(stream) as write:
            yield write
    elif file.suffix.lower() == ".gz":
        with gzip.GzipFile("", "wb", fileobj=stream, mtime=0) as packed:
            yield lambda record: packed.write(orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE))
    else:
        yield lambda record: stream.write(orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE))


def held_out(group: str, share: float, seed: int = 0) -> bool:
    """Whether a group is in the validation split. Nothing else counts, so it keeps its side as the data grows."""
    return int.from_bytes(blake3(f"split {seed} {group}".encode()).digest(6)) < share * 2**48


@dataclass
class Skipped:
    """The rows of one file that were left out, each as "file:line: cause"."""

    lines: list[str] = field(default_factory=list)

    def add(self, origin: str, cause: object) -> None:
        self.lines.append(f"{origin}: {cause}")

    def check(self, total: int, max_share: float, file: Path) -> None:
        """`total` counts every row, skipped or not."""
        if not total:
            raise IrisError(f"{file} holds no records")
        if len(self.lines) == total or len(self.lines) > max_share * total:
            raise IrisError(
                f"{len(self.lines):,} of the {total:,} rows of {file} are bad, and {max_share:.0%} may be "
                f"(--max-bad-share). The first: {self.lines[0]}"
            )
