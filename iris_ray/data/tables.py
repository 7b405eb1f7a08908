"""Reads a user's table: CSV, TSV, JSON Lines or Parquet. Columns are found by their usual names."""

import csv
import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from iris_ray.schema.errors import IrisError, RequestError
from iris_ray.schema.record_files import is_parquet, read_json_lines
from iris_ray.schema.record_parquet import open_parquet
from iris_ray.schema.records import Row

_SEPARATORS = ",\t;|"
_HEAD_ROWS = 50
_PICTURE_WORDS = ("image", "photo", "picture", "img")
PICTURE_NAMES = (
    *(word + ending for word in _PICTURE_WORDS for ending in ("", "_path", "_file", "_filename")),
    *("file", "filename", "path", "file_path"),
)


@dataclass(frozen=True)
class Table:
    file: Path
    columns: dict[str, str]
    """The roles that were found, each with its column's name."""
    header: tuple[str, ...]
    separator: str | None = None
    header_line: int = 0
    keeps_lists: bool = False

    def rows(self) -> Iterator[Row]:
        """Each row's fields are its cells by role, as trimmed text or a picture's bytes. Empty rows are left out."""
        for row in self._raw_rows():
            if row.fields is None:
                yield row
            elif any(map(_cell, row.fields.values())):
                cells = {role: self._cell(row.fields.get(name)) for role, name in self.columns.items()}
                yield Row(self.file, row.line, cells)

    def _cell(self, value: Any) -> Any:
        return list(map(_cell, value)) if self.keeps_lists and isinstance(value, list) else _cell(value)

    def _raw_rows(self) -> Iterator[Row]:
        if self.separator:
            yield from self._delimited_rows(self.separator)
        elif is_parquet(self.file):
            with open_parquet(self.file) as parquet:
                batches = parquet.iter_batches(32, columns=list(dict.fromkeys(self.columns.values())))
                for number, cells in enumerate((cells for batch in batches for cells in batch.to_pylist()), 1):
                    yield Row(self.file, number, cells)
        else:
            yield from read_json_lines(self.file)

    def _delimited_rows(self, separator: str) -> Iterator[Row]:
        needed = max(map(self.header.index, self.columns.values())) + 1
        for line, cells in read_delimited(self.file, separator):
            if line <= self.header_line or tuple(cells) == self.header:
                continue
            if len(cells) < needed or any(cells[len(self.header) :]):
                yield Row(self.file, line, None, f"{len(cells)} cells, where the header has {len(self.header)}")
            else:
                yield Row(self.file, line, dict(zip(self.header, cells, strict=False)))

    def require(self, *roles: str) -> None:
        """Raises unless one of these roles has a column."""
        if not self.columns.keys() & set(roles):
            raise IrisError(
                f"{self.file} has no {' or '.join(roles)} column among {_listed(self.header)}; "
                f"name one with --column {roles[0]}=NAME"
            )

    def path(self, cell: str) -> Path:
        """The file that a cell names, from the table's folder."""
        if re.match(r"https?://", cell, re.IGNORECASE):
            raise RequestError(f"{cell} is a URL; download the picture and give its path")
        return self.file.parent / cell.replace("\\", "/")


def named_columns(pairs: Sequence[str], roles: Sequence[str]) -> dict[str, str]:
    named = {}
    for role, equals, name in (pair.partition("=") for pair in pairs):
        if not equals or role.strip() not in roles:
            raise IrisError(f"--column takes ROLE=NAME, and the roles are {', '.join(roles)}; not {role!r}")
        named[role.strip()] = name.strip()
    return named


def open_table(file: Path, roles: Mapping[str, Sequence[str]], named: Mapping[str, str]) -> Table:
    """`roles` gives each role's usual column names. `named` overrides them, and its "" means no column."""
    file = file.expanduser().absolute()
    wanted = {
        role: {plain(name) for name in ([named[role]] if role in named else usual) if name}
        for role, usual in roles.items()
    }
    separator, line = None, 0
    if is_parquet(file):
        with open_parquet(file) as parquet:
            header = parquet.schema_arrow.names
    elif file.name.lower().removesuffix(".gz").endswith((".jsonl", ".ndjson", ".json")):
        header = list(dict.fromkeys(name for row in read_json_lines(file) for name in row.fields or ()))
        if not header:
            raise IrisError(f"{file} holds no rows; JSON Lines has one object a line")
    elif file.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
        raise IrisError(f"{file} is a workbook; save it as CSV in UTF-8")
    else:
        separator, line, header = _find_header(file, list(wanted.values()))

    taken = {plain(name) for role, name in named.items() if role in roles}
    columns = {}
    for role, names in wanted.items():
        found = [name for name in header if plain(name) in (names if role in named else names - taken)]
        if found.count(named.get(role)) == 1:
            found = [named[role]]
        if len(found) > 1:
            raise IrisError(f"{file}: the {role} could be in {_listed(found)}; choose with --column {role}=NAME")
        if found:
            columns[role] = found[0]
        elif named.get(role):
            raise IrisError(f"{file} has no column {named[role]!r}, only {_listed(header)}")
    return Table(file, columns, tuple(header), separator, line)


def _find_header(file: Path, wanted: list[set[str]]) -> tuple[str, int, list[str]]:
    """The early row that names the most roles, under the separator that makes it do so. A title names fewer."""
    rows = [(sep, *row) for sep in _SEPARATORS for row in islice(read_delimited(file, sep, strict=False), _HEAD_ROWS)]
    if not rows:
        raise IrisError(f"{file} is empty")

    def merit(row: tuple[str, int, list[str]]) -> tuple[int, bool, int, int]:
        _, line, cells = row
        names = set(map(plain, filter(None, cells)))
        return sum(bool(names & each) for each in wanted), len(names) > 1, -line, len(names)

    return max(rows, key=merit)


def read_delimited(file: Path, separator: str, strict: bool = True) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not empty, each with the line on which it starts."""
    line = 1
    lines: list[str] = []
    try:
        with file.open(encoding="utf-8-sig", newline="") as text:
            for cells in csv.reader(_noted(text, lines), delimiter=separator, skipinitialspace=True):
                if strict and len(lines) > 1:  # A stray quotation mark would swallow the rows after it, unseen.
                    next(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True))
                if any(cells := [cell.strip() for cell in cells]):
                    yield line, cells
                line += len(lines)
                lines.clear()
    except OSError as error:
        raise IrisError(f"{file} cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise IrisError(f"{file} is not UTF-8 text; save it as CSV in UTF-8") from None
    except csv.Error as error:
        if strict:
            raise IrisError(f"{file}:{line}: {error}; is a quotation mark left open?") from None


def _noted(lines: Iterable[str], notes: list[str]) -> Iterator[str]:
    for line in lines:
        notes.append(line)
        yield line


def _cell(value: Any) -> Any:
    if isinstance(value, dict) and value.keys() <= {"bytes", "path"}:  # A picture, as the `datasets` library saves it.
        value = value.get("bytes") or value.get("path")
    if isinstance(value, float):  # One empty cell makes pandas save whole-number ids as floats.
        value = None if math.isnan(value) else int(value) if value.is_integer() else value
    return value if isinstance(value, bytes) else "" if value is None else str(value).strip()


def folded(text: str) -> str:
    """What is left of a name when letter case, spacing and Unicode's spellings do not count."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def plain(name: str) -> str:
    return re.sub(r"[\s_.-]+", "", folded(name))


def _listed(names: Sequence[str]) -> str:
    return ", ".join(repr(name[:40]) for name in names[:12]) + ", …" * (len(names) > 12)
