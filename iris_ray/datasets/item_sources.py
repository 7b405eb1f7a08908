"""What a pool is built from: a folder of pictures, a table of items, or records."""

import html
import re
import unicodedata
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any, Self

from iris_ray.datasets.cells import Value
from iris_ray.datasets.table_files import column_key, is_json
from iris_ray.datasets.tables import (
    CATALOGUE_ROLES,
    PICTURE_COLUMNS,
    PictureColumns,
    UserTable,
    find_picture_columns,
    named_columns,
    open_table,
    split_paths,
)
from iris_ray.errors import IrisError, RequestError
from iris_ray.media.pictures import Picture, find_pictures, picture_from_bytes, picture_from_path
from iris_ray.media.pixels import FORMAT_NAMES, SUFFIXES
from iris_ray.media.remote import picture_from_uri
from iris_ray.media.segments import Part, segment
from iris_ray.protocol.content import ContentReader
from iris_ray.protocol.pools import MAX_COLUMNS, PoolItem, as_meta, check_id
from iris_ray.protocol.record_files import is_parquet, open_parquet, read_rows, split_rows
from iris_ray.protocol.records import QUESTION, LabelError, Row, parse_record
from iris_ray.protocol.settings import Settings
from iris_ray.storage.files import cause_of
from iris_ray.storage.uri import AnyPath, Uri, locate

_ROLES = {
    "id": CATALOGUE_ROLES["id"],
    "text": ("text",),
    "description": (),
    "image": (*PICTURE_COLUMNS, "images", "photos", "pictures"),
}
_DESCRIPTIONS = (
    "description",
    "product_description",
    "item_description",
    "short_description",
    "desc",
    "body_html",
    "body (html)",
)
_DESCRIPTION_CHARS = 2000
"""As much as the default model compares word by word. The column keeps all of it."""
_TAG = re.compile(r"<(style|script)\b[^<>]*>[^<]*|<[/!]?[a-zA-Z-][^<>]*>", re.IGNORECASE)
_NAMES = (*CATALOGUE_ROLES["name"], "caption")
_MORE_PICTURES = re.compile(r"(image|photo|picture|img)(path|file|filename)?\d+")
_FOUND = "image found "
_RECORD_ROWS = 100


class ItemSource(ABC):
    @property
    @abstractmethod
    def about(self) -> str:
        """How it is read, for the user to check."""

    @abstractmethod
    def rows(self) -> Iterator[Row]: ...

    @abstractmethod
    def items(self, row: Row, settings: Settings, crop_margin: float | None) -> list[PoolItem]:
        """Raises RequestError for a bad row."""

    def readers(self) -> Sequence[Callable[[], Iterator[Row]]]:
        """They can run apart, and between them give `rows`."""
        return [self.rows]

    def id_of(self, row: Row) -> str | None:
        """Of a bad row's item, if that much can be told."""
        return None

    def origin(self, row: Row) -> str:
        return row.origin


def open_source(path: AnyPath, columns: Sequence[str], meta: Sequence[str] | None) -> ItemSource:
    if (path := locate(path)).is_dir():
        return _FolderSource(path)
    if path.suffix.lower() in SUFFIXES:
        raise IrisError(f"{path} is one picture; give a folder or a table")
    named = named_columns(columns, list(_ROLES))
    if _holds_records(path):
        return _RecordSource(path)
    table = open_table(path, _ROLES, named, spare=(*_NAMES, *_DESCRIPTIONS))
    if "text" not in table.columns:
        table = open_table(path, _ROLES | {"text": _NAMES}, named, spare=_DESCRIPTIONS)
    return _TableSource.of(table, named.keys(), meta)


def _holds_records(file: AnyPath) -> bool:
    names: list[str] = []
    if is_parquet(file):
        with open_parquet(file) as parquet:
            names = parquet.schema_arrow.names
    elif is_json(file):
        names = [name for row in islice(read_rows(file), _RECORD_ROWS) for name in row.fields or ()]
    return QUESTION in names and "expected" in names


@dataclass(frozen=True)
class _FolderSource(ItemSource):
    folder: AnyPath

    @property
    def about(self) -> str:
        about = "Each picture is an item, with its path as its id and its folder in the column folder."
        if others := [path for path in self._files()[1] if not _is_out_of_reach(path)]:
            kinds = Counter(path.suffix.lower() or "without a suffix" for path in others).most_common()
            listed = ", ".join(f"{count:,} {kind}" for kind, count in kinds[:8]) + ", …" * (len(kinds) > 8)
            about += f"\nLeft out, as not named like a {FORMAT_NAMES} picture: {listed}, such as {others[0]}."
        return about

    def rows(self) -> Iterator[Row]:
        """A broken link or a closed folder is a bad row: it may stand for any number of items."""
        pictures, others = self._files()
        yield from (Row(path, 0, {}) for path in pictures)
        yield from (Row(path, 0, None) for path in others if _is_out_of_reach(path))

    def _files(self) -> tuple[Sequence[AnyPath], Sequence[AnyPath]]:
        """As `find_pictures`."""
        if isinstance(self.folder, Path):
            return find_pictures(self.folder)
        files = self.folder.directory
        try:
            listed = [each for each in files.entries(recursive=True) if each.is_file]
        except OSError as error:
            raise IrisError(f"{self.folder} cannot be listed: {cause_of(error)}") from None
        found = [self.folder / name for name in map(files.name_of, listed) if "/." not in f"/{name}"]
        return [f for f in found if f.suffix.lower() in SUFFIXES], [
            f for f in found if f.suffix.lower() not in SUFFIXES
        ]

    def items(self, row: Row, settings: Settings, crop_margin: float | None) -> list[PoolItem]:
        if not (id := self.id_of(row)):
            raise RequestError("it is a broken link, or a folder that cannot be listed")
        meta = {"folder": id.rpartition("/")[0] or None}
        return [PoolItem(check_id(id), segment(_read_picture(row.file)), as_meta(meta))]

    def id_of(self, row: Row) -> str | None:
        return None if row.fields is None else Path(str(row.file)).relative_to(str(self.folder)).as_posix()

    def origin(self, row: Row) -> str:
        return str(row.file)


@dataclass(frozen=True)
class _TableSource(ItemSource):
    table: UserTable

    @property
    def about(self) -> str:
        return self.table.about

    @classmethod
    def of(cls, table: UserTable, named: Collection[str], meta: Sequence[str] | None) -> Self:
        """`named` are the roles whose columns the user chose."""
        is_image_named = "image" in named
        taken = [name for role, name in table.columns.items() if role != "description"]
        others = [name for name in table.header if name not in taken]
        more = [name for name in others if _MORE_PICTURES.fullmatch(column_key(name)) and not is_image_named]
        found = PictureColumns([], "")
        if not is_image_named:
            found = find_picture_columns(table, "image", [*filter(None, [table.columns.get("image")]), *more])
        pictures = {f"image {name}": name for name in more} | {_FOUND + name: name for name in found.taken}
        filters = [name for name in others if name not in pictures.values()]
        note, fields = found.note, table.source.columns
        if meta is not None:
            filters = _named_filters(table, meta)
        elif len(filters) > MAX_COLUMNS:
            objects = ", ".join(dict.fromkeys(fields[name] for name in filters if fields[name] != name))
            note += f"\nToo many to filter on: the members of {objects}. To choose some, give --meta."
            filters = [name for name in filters if fields[name] == name]
        if len(filters) > MAX_COLUMNS:
            raise IrisError(
                f"{table.file} has {len(filters)} columns to filter on; name up to {MAX_COLUMNS} with --meta"
            )
        usual = set() if "description" in named else set(map(column_key, _DESCRIPTIONS))
        described = {f"description {name}": name for name in others if column_key(fields[name]) in usual}
        if not (pictures or described):
            table.require("image", "text", *table.columns.keys() & {"description"})
        table.require("id")
        columns = table.columns | described | pictures | {f"meta {name}": name for name in filters}
        return cls(replace(table, columns=columns, keeps_lists=True, note=note))

    def rows(self) -> Iterator[Row]:
        return self.table.rows()

    def items(self, row: Row, settings: Settings, crop_margin: float | None) -> list[PoolItem]:
        if (cells := row.fields) is None:
            raise RequestError(row.error)
        if not (id := self.id_of(row)):
            raise RequestError("the item has no id")
        reader, texts = ContentReader({}, settings), _as_list(cells.get("text"))
        described = [each for role in cells if role.startswith("description") for each in _as_list(cells[role])]
        meta = {role[5:]: _as_list(cell) for role, cell in cells.items() if role.startswith("meta ")}
        if any(isinstance(each, bytes) for values in (texts, described, *meta.values()) for each in values):
            raise RequestError("a column that is not a picture's holds bytes; choose with --column or --meta")
        shown: list[Part] = [*reader.read(_item_text(texts, described) or None), *self._pictures(cells)]
        if not shown:
            raise RequestError("the item has neither a picture nor text")
        spaced = [part for each in shown for part in (" ", each)][1:]
        return [PoolItem(check_id(id), segment(*reader.checked(tuple(spaced))), as_meta(meta, self.table.source.types))]

    def _pictures(self, cells: Mapping[str, Any]) -> Iterator[Picture]:
        """A feed may repeat its main picture among the others. In the usual columns, a repeat is the user's choice."""
        usual: list[Value] = []
        found: list[Value] = []
        for role in (role for role in cells if role.startswith("image")):
            values = found if role.startswith(_FOUND) else usual
            for cell in _as_list(cells[role]):
                values += [cell] if isinstance(cell, bytes) else split_paths(cell)
        for each in (*usual, *dict.fromkeys(found)):
            yield picture_from_bytes(each) if isinstance(each, bytes) else _read_picture(self.table.path(each))

    def id_of(self, row: Row) -> str | None:
        cell = (row.fields or {}).get("id")
        return cell if isinstance(cell, str) and cell else None


@dataclass(frozen=True)
class _RecordSource(ItemSource):
    file: AnyPath
    about = "Each option of a record is an item, with the id RECORD/OPTION and the columns record and group."

    def rows(self) -> Iterator[Row]:
        return read_rows(self.file)

    def readers(self) -> Sequence[Callable[[], Iterator[Row]]]:
        return split_rows(self.file)

    def items(self, row: Row, settings: Settings, crop_margin: float | None) -> list[PoolItem]:
        try:
            record = parse_record(row, settings, crop_margin=crop_margin)
        except LabelError as error:
            raise RequestError(str(error).removeprefix(f"{row.origin}: ")) from None
        meta = as_meta({"record": record.id, "group": record.group})
        return [PoolItem(check_id(f"{record.id}/{name}"), each, meta) for name, each in record.question.options.items()]


def _item_text(texts: Sequence[str], described: Sequence[str]) -> str:
    """The description is the second line, without the markup that shops export it in."""
    plain = unicodedata.normalize("NFC", html.unescape(_TAG.sub(" ", " ".join(dict.fromkeys(described)))))
    description = " ".join(plain.split())[:_DESCRIPTION_CHARS]
    return "\n".join(filter(None, [text := " ".join(texts), description if description != text else ""]))


def _is_out_of_reach(path: AnyPath) -> bool:
    return isinstance(path, Path) and (path.is_dir() or not path.exists())


def _read_picture(path: AnyPath) -> Picture:
    """Always by its bytes, since a file that was overwritten can keep its size and its time."""
    return picture_from_uri(path) if isinstance(path, Uri) else picture_from_path(path)


def _named_filters(table: UserTable, meta: Sequence[str]) -> list[str]:
    """An object's name stands for its members."""
    filters = []
    for name in filter(None, meta):
        found = [column for column, field in table.source.columns.items() if name in (column, field)]
        if not (found := found or [column for column in table.header if column_key(column) == column_key(name)]):
            raise IrisError(f"{table.file} has no column {name!r} for --meta")
        filters += found
    return filters


def _as_list(cell: Any) -> list[Any]:
    return list(filter(None, cell if isinstance(cell, list) else [cell]))
