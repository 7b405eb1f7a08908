"""Reads files of records a row at a time, and keeps count of the rows that had to be skipped."""

import codecs
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import orjson

from iris_ray.schema.errors import IrisError
from iris_ray.schema.records import Row


def read_rows(file: Path) -> Iterator[Row]:
    file = file.expanduser().absolute()
    try:
        with file.open("rb") as lines:
            for number, line in enumerate(lines, 1):
                if line := line.removeprefix(codecs.BOM_UTF8).strip():
                    yield _row(file, number, line)
    except OSError as error:
        raise IrisError(f"{file} cannot be read: {error.strerror}") from None


def _row(file: Path, number: int, line: bytes) -> Row:
    try:
        fields = orjson.loads(line)
    except orjson.JSONDecodeError as error:
        return Row(file, number, None, f"not valid JSON: {error}")
    return Row(file, number, fields) if isinstance(fields, dict) else Row(file, number, None, "not a JSON object")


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
