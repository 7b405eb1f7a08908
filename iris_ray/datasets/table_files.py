"""The formats that a table comes in. Each gives its columns' names, and rows whose fields are `Cells`."""

import csv
import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator
from dataclasses import KW_ONLY, dataclass, replace
from itertools import chain, islice
from typing import Any, Self

import numpy as np
import pyarrow as pa

from iris_ray.datasets import workbooks
from iris_ray.datasets.cells import ColumnTypes, cells_of
from iris_ray.errors import IrisError
from iris_ray.protocol.pools import normalized_name
from iris_ray.protocol.record_files import is_parquet, open_parquet, read_json_lines
from iris_ray.protocol.records import Row
from iris_ray.storage.uri import AnyPath

_SEPARATORS = ",\t;|"
_HEAD_ROWS = 50
_BATCH_ROWS = 32


@dataclass(frozen=True)
class ColumnRoles:
    """What a reader looks for in a header, as column keys."""

    names: dict[str, set[str]]
    required: list[set[str]]
    """A header needs one name of each."""

    def score(self, header: Iterable[str]) -> tuple[int, bool]:
        """How many roles it names, and whether it has several names."""
        given = set(map(column_key, filter(None, header)))
        return sum(bool(given & each) for each in self.names.values()), len(given) > 1

    def are_met(self, header: Iterable[str]) -> bool:
        given = set(map(column_key, header))
        return all(given & each for each in self.required)


@dataclass(frozen=True)
class TableFile(ABC):
    file: AnyPath
    columns: dict[str, str]
    """Each column's name, with the field that it comes from: itself, or the object that it is nested in."""
    _: KW_ONLY
    types: dict[str, int] | None = None
    """The `CellType` of each column that has one, in a format that has types."""

    @abstractmethod
    def rows(self, wanted: Collection[str]) -> Iterator[Row]:
        """They hold at least the wanted columns. One with an error is bad, even if it has fields."""

    def notes(self, wanted: Collection[str]) -> list[str]:
        """What was decided in reading it, for the user to check."""
        return []


def column_key(name: str) -> str:
    """A column's name without its letter case and separators."""
    return re.sub(r"[\s_.-]+", "", normalized_name(name))


def is_json(file: AnyPath) -> bool:
    return file.name.lower().removesuffix(".gz").endswith((".jsonl", ".ndjson", ".json"))


def open_table_file(file: AnyPath, roles: ColumnRoles) -> TableFile:
    if is_parquet(file):
        return _ParquetFile.open(file)
    if is_json(file):
        return _JsonFile.open(file, roles)
    if file.suffix.lower() in workbooks.SUFFIXES:
        return _ExcelSheet.open(file, roles)
    if file.suffix.lower() in (".xls", ".xlsb", ".ods", ".numbers"):
        raise IrisError(f"{file} is a kind of workbook that is not read; save it as .xlsx, or as CSV in UTF-8")
    return _CsvFile.open(file, roles)


@dataclass(frozen=True)
class _GridFile(TableFile):
    """Rows of text under a header."""

    header_line: int
    header: list[str]

    def _row(self, line: int, cells: list[str]) -> Row:
        return Row(self.file, line, cells_of(zip(self.header, cells, strict=False)))

    def _body(self, rows: Iterable[tuple[int, list[str]]]) -> Iterator[tuple[int, list[str]]]:
        return ((line, cells) for line, cells in rows if line > self.header_line and cells != self.header)


def _flat_columns(header: list[str]) -> dict[str, str]:
    return {name: name for name in header if name}


@dataclass(frozen=True)
class _ExcelSheet(_GridFile):
    name: str

    @classmethod
    def open(cls, file: AnyPath, roles: ColumnRoles) -> Self:
        """The first sheet that has the required roles, or else the first of those that come nearest."""
        sheets = []
        for name in workbooks.sheet_names(file):
            if rows := list(islice(workbooks.read_sheet(file, name), _HEAD_ROWS)):
                line, header = max(rows, key=lambda row: roles.score(row[1]))
                sheets.append(cls(file, _flat_columns(header), line, header, name))
                if roles.are_met(header):
                    return sheets[-1]
        if not sheets:
            raise IrisError(f"{file} is empty")
        return max(sheets, key=lambda sheet: roles.score(sheet.header))

    def rows(self, wanted: Collection[str]) -> Iterator[Row]:
        for line, cells in self._body(workbooks.read_sheet(self.file, self.name)):
            errors = (
                f"the cell in {name!r} holds the error {cell}; correct or clear it"
                for name, cell in zip(self.header, cells, strict=False)
                if isinstance(cell, workbooks.CellError) and name in wanted
            )
            yield replace(self._row(line, cells), error=next(errors, ""))

    def notes(self, wanted: Collection[str]) -> list[str]:
        return [f"Read from the sheet {self.name!r}."]


@dataclass(frozen=True)
class _CsvFile(_GridFile):
    separator: str

    @classmethod
    def open(cls, file: AnyPath, roles: ColumnRoles) -> Self:
        """The early row that names the most roles, under the separator that makes it do so. A title names fewer."""
        guesses = [
            cls(file, _flat_columns(cells), line, cells, separator)
            for separator in _SEPARATORS
            for line, cells in islice(read_delimited(file, separator, strict=False), _HEAD_ROWS)
        ]
        if not guesses:
            raise IrisError(f"{file} is empty")
        return max(guesses, key=lambda each: (*roles.score(each.header), -each.header_line, len(each.columns)))

    def rows(self, wanted: Collection[str]) -> Iterator[Row]:
        for line, cells, error in self._checked(wanted):
            yield Row(self.file, line, None, error) if error else self._row(line, cells)

    def notes(self, wanted: Collection[str]) -> list[str]:
        """Nothing tells a total that lacks one cell from an item that does, so such rows are pointed out."""
        needed = self._width(wanted)
        short = [
            f"line {line} ({cells[0][:20]!r})"
            for line, cells, error in self._checked(wanted)
            if len(cells) < needed and not error
        ]
        listed = ", ".join(short[:5]) + f" and {len(short) - 5:,} more" * (len(short) > 5)
        return [f"One cell short, and read with an empty {self.header[needed - 1]!r}: {listed}."] if short else []

    def _width(self, names: Collection[str]) -> int:
        return max((place for place, name in enumerate(self.header, 1) if name in names), default=0)

    def _checked(self, wanted: Collection[str]) -> Iterator[tuple[int, list[str], str]]:
        """Each row with its error, if any. Of the wanted cells, a row may lack only the header's last."""
        needed, width = self._width(wanted), self._width(self.columns)
        for line, cells, before, after in _with_neighbours(self._body(read_delimited(self.file, self.separator))):
            count = len(cells)
            error = f"{count} cells, where the header has {len(self.header)}"
            other_piece = width + 1 - count
            is_footnote = count == 1 < needed and not after
            if 1 < count < width and other_piece in (before, after) and min(count, other_piece) < needed:
                error += "; is a line break in a cell not quoted?"
            elif count < needed and after is None and not _ends_its_line(self.file):
                error += ", and no end of line; was the file cut short?"
            elif count >= min(needed, width - 1) and not is_footnote and not any(cells[len(self.header) :]):
                error = ""
            yield line, cells, error


def _with_neighbours(rows: Iterable[tuple[int, list[str]]]) -> Iterator[tuple[int, list[str], int, int | None]]:
    """Adds how many cells the rows before and after have: 0 if there is none, and None after the last row.

    Lone cells are passed over, since a cell that is torn into three lines leaves one between the row's two pieces.
    """
    before = 0
    waiting: list[tuple[int, list[str], int]] = []
    for line, cells in rows:
        if len(cells) > 1:
            yield from ((*row, len(cells)) for row in waiting)
            waiting.clear()
        waiting.append((line, cells, before))
        before = len(cells) if len(cells) > 1 else before
    yield from ((*row, None if row is waiting[-1] else 0) for row in waiting)


def _ends_its_line(file: AnyPath) -> bool:
    with file.open("rb") as stream:
        stream.seek(-1, 2)
        return stream.read() in b"\r\n"


@dataclass(frozen=True)
class _JsonFile(TableFile):
    roles: ColumnRoles

    @classmethod
    def open(cls, file: AnyPath, roles: ColumnRoles) -> Self:
        columns: dict[str, str] = {}
        filled: set[str] = set()
        types, error = ColumnTypes(), ""
        for row in read_json_lines(file, roles.are_met):
            error = error or (row.error and f" (line {row.line}: {row.error})")
            for name, value in (row.fields or {}).items():
                types.add(name, value)
                if name in filled and not isinstance(value, (dict, list)):
                    continue
                for column, values in cells_of([(name, value)]).items():
                    columns[column] = name
                    if values:
                        filled.add(column)
        if not columns:
            raise IrisError(f"{file} holds no rows{error}; give one object a line, or an array of objects")
        return cls(file, _without_empty_objects(columns, filled), roles, types=types.uniform())

    def rows(self, wanted: Collection[str]) -> Iterator[Row]:
        for row in read_json_lines(self.file, self.roles.are_met):
            yield row if row.fields is None else Row(self.file, row.line, cells_of(row.fields.items()))


class _ParquetFile(TableFile):
    @classmethod
    def open(cls, file: AnyPath) -> Self:
        with open_parquet(file) as parquet:
            schema = parquet.schema_arrow
        # Only the rows tell which keys a map has.
        maps = [field.name for field in schema if "map<" in str(field.type)]
        examples = [(field.name, _example(field.type)) for field in schema]
        columns: dict[str, str] = {}
        types = ColumnTypes()
        for name, value in chain(examples, chain.from_iterable(_read_parquet(file, maps) if maps else ())):
            columns |= dict.fromkeys(cells_of([(name, value)]), name)
            types.add(name, value)
        return cls(file, _without_empty_objects(columns, ()), types=types.uniform())

    def rows(self, wanted: Collection[str]) -> Iterator[Row]:
        fields = list(dict.fromkeys(self.columns[name] for name in wanted))
        for number, members in enumerate(_read_parquet(self.file, fields), 1):
            yield Row(self.file, number, cells_of(members))


def _read_parquet(file: AnyPath, fields: list[str]) -> Iterator[tuple[tuple[str, Any], ...]]:
    with open_parquet(file) as parquet:
        for batch in parquet.iter_batches(_BATCH_ROWS, columns=fields):
            columns = (
                [(field.name, _as_saved(value, field.type)) for value in column.to_pylist()]
                for field, column in zip(batch.schema, batch.columns, strict=True)
            )
            yield from zip(*columns, strict=True)


def _as_saved(value: Any, type: pa.DataType) -> Any:
    """Python would widen a float32 0.1 to 0.10000000149011612, and make a map a list of pairs."""
    if isinstance(value, float) and pa.types.is_floating(type) and type.bit_width < 64:
        return np.dtype(f"f{type.byte_width}").type(value)
    if isinstance(value, list) and pa.types.is_map(type):
        members: dict[Any, list[Any]] = {}
        for key, each in value:
            members.setdefault(key, []).append(_as_saved(each, type.item_type))
        return {key: values if len(values) > 1 else values[0] for key, values in members.items()}
    if isinstance(value, list) and hasattr(type, "value_type"):
        return [_as_saved(each, type.value_type) for each in value]
    if isinstance(value, dict) and pa.types.is_struct(type):
        return {field.name: _as_saved(value[field.name], field.type) for field in type}
    return value


def _example(type: pa.DataType) -> Any:
    """A value of this type, with every member of its structs."""
    if pa.types.is_map(type):
        return None
    if pa.types.is_struct(type):
        return {field.name: _example(field.type) for field in type}
    if hasattr(type, "value_type"):
        return _example(type.value_type) if pa.types.is_dictionary(type) else [_example(type.value_type)]
    is_number = pa.types.is_integer(type) or pa.types.is_floating(type) or pa.types.is_decimal(type)
    return True if pa.types.is_boolean(type) else 1 if is_number else "text"


def _without_empty_objects(columns: dict[str, str], filled: Collection[str]) -> dict[str, str]:
    """An object that is null in some row is no column beside its members. `filled` have a value of their own."""
    objects = {
        name[:place] for name, field in columns.items() for place in range(len(field), len(name)) if name[place] == "."
    }
    return {name: field for name, field in columns.items() if name in filled or name not in objects}


def read_delimited(file: AnyPath, separator: str, strict: bool = True) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not empty, each with the line on which it starts."""
    line = 1
    lines: list[str] = []
    try:
        with file.open(encoding="utf-8-sig", newline="") as text:
            for cells in csv.reader(_noted(text, lines), delimiter=separator, skipinitialspace=True):
                if strict and len(lines) > 1:  # A stray quotation mark would swallow the rows after it, unseen.
                    next(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True))
                if strict and not lines[-1].endswith(("\n", "\r")) and _is_left_open(lines, separator):
                    raise csv.Error("the file ends inside a cell, as if cut short")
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


def _is_left_open(lines: list[str], separator: str) -> bool:
    """An open quotation mark takes in the next line too."""
    return len(list(csv.reader([*lines, "next"], delimiter=separator, skipinitialspace=True))) == 1


def _noted(lines: Iterable[str], notes: list[str]) -> Iterator[str]:
    for line in lines:
        notes.append(line)
        yield line
