"""Reads a screenshot's boxes as people have them: a table, typed lines, or JSON from Playwright or the DOM."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from iris_ray.datasets import workbooks
from iris_ray.datasets.cells import Cells, cells_of
from iris_ray.datasets.table_files import ColumnRoles, TableFile, column_key, open_table_file, read_delimited
from iris_ray.errors import IrisError, RequestError
from iris_ray.protocol.json_text import loads
from iris_ray.protocol.record_files import is_parquet

_SIDES = {"x": ("x", "left"), "y": ("y", "top"), "width": ("width", "w"), "height": ("height", "h")}
_LABELS, _IDS = ("label", "text", "name"), ("id", "name")
_ROLES = ColumnRoles(
    {role: set(names) for role, names in {**_SIDES, "label": _LABELS, "id": _IDS}.items()},
    [set(names) for names in _SIDES.values()],
)
_BINARY_SUFFIXES = (*workbooks.SUFFIXES, ".xls", ".xlsb", ".ods", ".numbers", ".parquet", ".pq")
_SEPARATORS = "\t;|, "
_NUMBER = re.compile(r"[-+]?(\d[\d.,]*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE | re.ASCII)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_BRACKETED = re.compile(r"^[ \t]*[\[(]([-+\d.e, ]+)[\])][ \t,;|]*", re.MULTILINE)
_QUOTED = re.compile(r'(?<![^\t;|, \n])"[^"]*+(?:""[^"]*+)*+"')
_FILLED_LINE = re.compile(r"[^\s;|,].*")
_HEAD_LINES = 50
"""A header, and the titles above it."""
_MAX_LINE_CHARS = 2**16
_FOUR_NUMBERS = "needs four numbers: x, y, width and height"


@dataclass(frozen=True)
class LabelledBox:
    id: str
    box: list[float]
    label: str


@dataclass(frozen=True)
class BoxTable:
    boxes: list[LabelledBox]
    notes: list[str]
    """What was decided in reading it, for the user to check."""


class _BoxRow(NamedTuple):
    where: str
    id: str
    numbers: list[str]
    label: str
    separator: str = ""


def read_boxes(name: str, data: bytes, limit: int) -> BoxTable:
    """`name` tells the format, and stands for the file in messages. Raises RequestError."""
    suffix = Path(name).suffix.lower()
    with TemporaryDirectory() as folder:
        file = Path(folder, "boxes" + (suffix if suffix in _BINARY_SUFFIXES else ".csv"))
        try:
            found, notes = _rows(file, data, limit)
            _check_count(len(rows := list(islice(found, limit + 1))), limit)
            return BoxTable(_boxes(rows), notes)
        except IrisError as error:
            message = re.sub(rf"{re.escape(file.name)}:(?=\d)", f"{file.name}: line ", str(error))
            raise RequestError(message.replace(str(file), name) if folder in message else f"{name}: {error}") from None


def _check_count(boxes: int, limit: int) -> None:
    if boxes > limit:
        raise IrisError(f"there are more than {limit:,} boxes (max_options)")


def _check_lines(text: str, limit: int) -> None:
    """Before the text is read under every separator, which takes a hundred times its size."""
    lines = [
        each.end() - each.start()
        for each in islice(_FILLED_LINE.finditer(_QUOTED.sub("_", text)), limit + _HEAD_LINES + 1)
    ]
    _check_count(len(lines) - _HEAD_LINES, limit)
    if max(lines, default=0) > _MAX_LINE_CHARS:
        raise IrisError(f"a line has more than {_MAX_LINE_CHARS:,} characters; give one box a line")


def _rows(file: Path, data: bytes, limit: int) -> tuple[Iterable[_BoxRow], list[str]]:
    text = None if file.suffix in _BINARY_SUFFIXES else _decoded(file, data)
    if text is not None and not text.strip():
        return [], []
    if text and re.match(r"\s*(\{|\[\s*[\[{(\]])", text):
        return _json_rows(text, limit), []
    if text:
        _check_lines(text, limit)
    file.write_bytes(data if text is None else f"{text}\n".encode())
    table = open_table_file(file, _ROLES)
    if (roles := _roles(table.columns)) and (is_parquet(file) or _ROLES.are_met(table.columns)):
        wanted = list(roles.values())
        unread = [repr(each) for each in table.columns if each not in wanted]
        notes = [f"Columns that are not read: {', '.join(unread[:8])}."] if unread else []
        return _table_rows(table, roles), table.notes(wanted) + notes
    if text is not None:
        return _line_rows(file, text), []
    if file.suffix not in workbooks.SUFFIXES:
        raise IrisError("name its columns x, y, width and height")
    sheet = workbooks.read_sheet(file, workbooks.sheet_names(file)[0])
    return (_bare_row(f"row {number}", cells, "") for number, cells in sheet), []


def _decoded(file: Path, data: bytes) -> str:
    with suppress(UnicodeDecodeError):
        if b"\0" not in data:  # UTF-16 without its mark would pass.
            return re.sub(r"\r\n?", "\n", data.decode("utf-8-sig"))
    raise IrisError(f"{file} is not UTF-8 text; save it as CSV in UTF-8")


def _roles(columns: Iterable[str]) -> dict[str, str] | None:
    """The column of each role. `name` is the label, or the id if another column is the label."""
    names = sorted(columns, key=len)
    objects: dict[str, list[str]] = {}
    for name in names:
        objects.setdefault(name.rpartition(".")[0], []).append(name)
    # The sides are those of one object, since another's x and y may be a centre.
    sides = (_columns_for(_SIDES, members) for members in objects.values())
    roles = next((each for each in sides if len(each) == len(_SIDES)), {})
    roles |= _columns_for({"box": ("box",), "label": _LABELS, "id": _IDS}, names)
    return roles if "box" in roles or "x" in roles else None


def _columns_for(wanted: Mapping[str, tuple[str, ...]], columns: list[str]) -> dict[str, str]:
    """Of columns whose names end alike, the first counts. None has two roles."""
    by_key = {column_key(each.rpartition(".")[2]): each for each in reversed(columns)}
    roles = {}
    for role, keys in wanted.items():
        if column := next((by_key.pop(key) for key in keys if key in by_key), None):
            roles[role] = column
    return roles


def _named_row(where: str, cells: Cells, roles: dict[str, str], separator: str = "") -> _BoxRow:
    texts = {role: [each for each in cells.get(name, ()) if isinstance(each, str)] for role, name in roles.items()}
    if roles.keys() >= _SIDES.keys():
        numbers = [" ".join(texts[side]) for side in _SIDES]
    else:
        numbers = re.findall(r"[^\s,\[\]()]+", " ".join(texts["box"]))
    return _BoxRow(where, " ".join(texts.get("id", ())), numbers, " ".join(texts.get("label", ())), separator)


def _table_rows(table: TableFile, roles: dict[str, str]) -> Iterator[_BoxRow]:
    for row in table.rows(list(roles.values())):
        if row.error or row.fields is None:
            raise IrisError(f"line {row.line}: {row.error}")
        yield _named_row(f"line {row.line}", dict(row.fields), roles, getattr(table, "separator", ""))


def _line_rows(file: Path, text: str) -> Iterator[_BoxRow]:
    """Lines under no header, or under one with spaces for separators. Typed ones may differ in their separators."""
    text = _BRACKETED.sub(lambda found: "\t".join([*found[1].replace(",", " ").split(), ""]), text)
    file.write_text(f"{text}\n", "utf-8")
    lines, readings = text.split("\n"), {each: _reading(file, each) for each in _SEPARATORS}
    header = next(iter(readings[" "].values()), [])
    if _ROLES.are_met(header) and (roles := _roles(header)):
        for number, cells in islice(read_delimited(file, " "), 1, None):
            cells = [*cells[: len(header) - 1], " ".join(cells[len(header) - 1 :])]
            yield _named_row(f"line {number}", cells_of(zip(header, cells, strict=False)), roles)
        return
    done = 0
    for number, line in enumerate(lines, 1):
        if number <= done or not line.strip(_SEPARATORS):
            continue
        rows = ((separator, reading.get(number, [])) for separator, reading in readings.items())
        separator, cells = next((row for row in rows if _first_number(row[1]) is not None), ("", []))
        if not cells and line.count('"') % 2:
            raise IrisError(f"line {number} leaves a quotation mark open")
        row = _bare_row(f"line {number}", cells, separator)
        done = number + sum(cell.count("\n") for cell in cells)
        if done == number and any(cells[(label := 4 + bool(row.id)) + 1 :]):  # The label holds the separator.
            row = row._replace(label=line.split(separator.strip(" ") or None, label)[-1].strip())
        yield row


def _reading(file: Path, separator: str) -> dict[int, list[str]]:
    """By line. A wrong separator may take a quotation mark amiss, and then it reads no further."""
    rows: dict[int, list[str]] = {}
    with suppress(IrisError):
        rows.update(read_delimited(file, separator))
    return rows


def _first_number(cells: list[str]) -> int | None:
    """Where four numbers start: at once, or after an id."""
    return next((at for at in (0, 1) if sum(map(_is_number, cells[at : at + 4])) == 4), None)


def _is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell)) and not cell.endswith(",")


def _bare_row(where: str, cells: list[str], separator: str) -> _BoxRow:
    if (start := _first_number(cells)) is None:
        raise IrisError(f"{where} {_FOUR_NUMBERS}, or those names as a header")
    rest = cells[start + 4 :]
    if not start and rest and _is_number(rest[0]):
        cause = "name the columns in a first line, such as id, x, y, width, height, label"
        raise IrisError(f"{where} has more than four numbers; {cause}")
    return _BoxRow(where, cells[0] if start else "", cells[start : start + 4], " ".join(filter(None, rest)), separator)


def _json_rows(text: str, limit: int) -> Iterator[_BoxRow]:
    given = _parse_json(text, limit)
    if isinstance(given, dict) and len(given) == 1 and _is_box_list(only := next(iter(given.values()))):
        given = only
    elif isinstance(given, dict) and _is_one_box(given):
        given = [given]
    _check_count(len(given), limit)
    named = given.items() if isinstance(given, dict) else (("", each) for each in given)
    for number, (key, value) in enumerate(named, 1):
        where = f"box {key or number}"
        if isinstance(value, list):
            row = _bare_row(where, [str(each) for each in value], "")
        elif isinstance(value, dict) and (roles := _roles(cells := cells_of(value.items()))):
            row = _named_row(where, cells, roles)
        else:
            raise IrisError(f"{where} {_FOUR_NUMBERS}")
        yield row._replace(id=key or row.id)


def _parse_json(text: str, limit: int) -> Any:
    """One document, one a line, or Python's list of tuples."""
    if re.match(r"\s*\[\s*\(", text):
        text = text.replace("(", "[").replace(")", "]")
    try:
        return loads(text.encode(), nan_is_null=True)
    except ValueError as error:
        with suppress(ValueError):
            lines = islice(re.finditer(r"\S.*", text), limit + 1)
            return [loads(line[0].encode(), nan_is_null=True) for line in lines]
        raise IrisError(f"not valid JSON: {error}") from None


def _is_box_list(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(each, (list, dict)) for each in value)


def _is_one_box(fields: dict[str, Any]) -> bool:
    """Otherwise its keys are the ids of boxes, and one of those may be `box` or `x`."""
    nested = [name for name, value in fields.items() if isinstance(value, (list, dict))]
    return len(nested) < len(fields) or nested == ["box"]


def _boxes(rows: list[_BoxRow]) -> list[LabelledBox]:
    seen: dict[str, str] = {}
    for row in (each for each in rows if each.id):
        if seen.setdefault(row.id, row.where) != row.where:
            raise IrisError(f"{seen[row.id]} and {row.where} have the same id, {row.id[:100]!r}")
    free = (str(number) for number in count(1) if str(number) not in seen)
    cells = [cell for row in rows for cell in row.numbers]
    has_decimal_comma = any(re.fullmatch(r"[^,]*,\d+", cell) and not _THOUSANDS.fullmatch(cell) for cell in cells)
    return [LabelledBox(row.id or next(free), _numbers(row, has_decimal_comma), row.label) for row in rows]


def _numbers(row: _BoxRow, has_decimal_comma: bool) -> list[float]:
    """A spreadsheet writes semicolons between cells where the comma is its decimal mark."""
    if not (has_decimal_comma or row.separator == ";") and any(map(_THOUSANDS.fullmatch, row.numbers)):
        raise IrisError(f"{row.where} has a comma that may mark thousands or decimals; use a point, or none")
    with suppress(ValueError):
        numbers = [float(cell.replace(",", ".")) for cell in row.numbers]
        if len(numbers) == 4 and all(map(math.isfinite, numbers)):
            return numbers
    raise IrisError(f"{row.where} {_FOUR_NUMBERS}")
