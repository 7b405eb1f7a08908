"""Pools as callers see them: names, items, changes to them, and the `$pool` of a question."""

import json
import math
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntFlag
from numbers import Number
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StrictBool, StrictFloat, StrictInt, StrictStr

from iris_ray.errors import RequestError
from iris_ray.media.segments import Segment
from iris_ray.protocol.filters import Filter, plain_value
from iris_ray.protocol.replies import Details, ListedItem
from iris_ray.protocol.wire import Asset, Content, Crop

MAX_ID_CHARS = 1024
MAX_COLUMNS = 64
PAGE_ITEMS = 100
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,99}")
_JSON_SCALAR = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?(e[-+][0-9]+)?|True|False")
_DIGEST = re.compile(r"[0-9a-f]{64}")

Value = Annotated[StrictStr | StrictBool | StrictInt | StrictFloat, BeforeValidator(plain_value)]
Columns = Annotated[dict[str, Value | list[Value] | None], Field(max_length=MAX_COLUMNS)]
Meta = tuple[tuple[str, str, int | None], ...]
"""An item's cells, sorted by column: the column, a value as text, and its `CellType`, which a CSV's cell lacks."""
_FILTER = 'Column to a value, to any of a list, or to operators, as in {"price": {"$lt": 3}}.'


class CellType(IntFlag):
    """What a cell was in JSON or Parquet. Deltas store these numbers."""

    STRING = 1
    NUMBER = 2
    BOOLEAN = 4
    LISTED = 8
    IN_TABLE = 16

    @classmethod
    def of(cls, value: Any, is_listed: bool) -> int:
        scalar = cls.BOOLEAN if isinstance(value, bool) else cls.NUMBER if isinstance(value, Number) else cls.STRING
        return scalar.value + cls.LISTED.value * is_listed

    def value_of(self, text: str) -> Any:
        return text if CellType.STRING in self else json.loads(text)


class PoolChoice(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    name: StrictStr
    top_k: Annotated[StrictInt, Field(ge=1)] = 10
    offset: Annotated[StrictInt, Field(ge=0)] = Field(
        0, description="How many of the best are not listed.", exclude_if=lambda n: not n
    )
    filter: Filter | None = Field(None, description=_FILTER)


class WireItem(BaseModel):
    model_config = ConfigDict(extra="forbid")

    content: Content = Field(
        None, description="It replaces what the item had. Only an item that is just its id has none."
    )
    meta: Columns | None = None


class UpsertRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    items: dict[str, WireItem]
    assets: dict[str, Asset] | None = Field(None, description="Placeholder to picture.")
    crops: dict[str, Crop] | None = Field(None, description="Placeholder to a part of an asset.")


class UpsertReply(BaseModel):
    name: str
    upserted: int
    iris: Details


class WireChange(BaseModel):
    model_config = ConfigDict(extra="forbid")

    meta: Columns = Field(description="Only these columns change. Null removes one.")


class UpdateRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    items: dict[str, WireChange]


class UpdateReply(BaseModel):
    name: str
    updated: int


class DeleteRequest(BaseModel):
    """It has one of the two."""

    model_config = ConfigDict(extra="forbid")

    ids: list[StrictStr] | None = None
    filter: Filter | None = Field(None, description=_FILTER)


class DeleteItemsReply(BaseModel):
    name: str
    deleted: int = Field(description="How many items there were to delete.")


class DeleteReply(BaseModel):
    deleted: str


class ItemQuery(BaseModel):
    limit: Annotated[int, Field(ge=0)] = PAGE_ITEMS
    after: StrictStr | None = None
    filter: Filter | None = None


class StoredItem(ListedItem):
    pictures: list[str] = Field(description="The digests of their files.")


class ItemPage(BaseModel):
    items: dict[str, StoredItem] = Field(description="In the order of their ids.")
    next: str | None = Field(description="The next page's `after`. Null on the last page.")
    count: int = Field(description="The items that pass the filter, on all pages.")


class PoolInfo(BaseModel):
    name: str
    items: int
    columns: list[str]
    models: list[str] = Field(description="Those that have encoded it.")
    error: str | None = Field(default=None, description="Why its items cannot be read.")


class PoolList(BaseModel):
    pools: list[PoolInfo]


@dataclass(frozen=True)
class PoolItem:
    id: str
    content: Segment
    meta: Meta = ()
    is_id_only: bool = False
    """It came without content, so its id stands in."""


@dataclass(frozen=True)
class ColumnChange:
    names: frozenset[str]
    meta: Meta
    """What those columns then hold."""


def is_name(name: str) -> bool:
    return isinstance(name, str) and bool(_NAME.fullmatch(name))


def check_name(name: str) -> str:
    """A name is a folder's. An item's id never is."""
    if not is_name(name):
        cause = "use 1 to 100 of the letters A to Z, digits, '_', '-' and '.', starting with a letter or digit"
        raise RequestError(f"{str(name)[:100]!r} cannot name a pool; {cause}")
    return name


def check_id(id: str) -> str:
    if not isinstance(id, str) or not 0 < len(id) <= MAX_ID_CHARS:
        raise RequestError(f"an item's id must be a string of 1 to {MAX_ID_CHARS:,} characters")
    return _unicode(id)


def check_digest(digest: str) -> str:
    if not (isinstance(digest, str) and _DIGEST.fullmatch(digest)):
        raise RequestError("a picture's digest is 64 hexadecimal digits, as in an item's `pictures`")
    return digest


def id_text(value: Any) -> str:
    return _unicode(value) if isinstance(value, str) else as_text(value)


def as_meta(columns: Mapping[str, Any] | None, types: Mapping[str, int] | None = None) -> Meta:
    """A table's cells. `types` has the `CellType` of each column to which its file gives one."""
    cells: list[tuple[str, str, int | None]] = []
    for name, given in sorted((columns or {}).items()):
        values = [each for each in (given if isinstance(given, (list, tuple)) else [given]) if each is not None]
        if type := (types or {}).get(_unicode(name)):
            cells += ((name, *_table_cell(each, type, len(values) > 1)) for each in values)
        else:
            cells += ((name, text, None) for text in sorted(set(map(as_text, values))))
    return tuple(cells)


def _table_cell(text: str, type: int, is_listed: bool) -> tuple[str, int]:
    if not _JSON_SCALAR.fullmatch(text):  # Such as Parquet's inf.
        type = CellType.STRING.value | type & CellType.LISTED.value
    text = _typed_text(text) if type & CellType.STRING.value else as_text(text)
    return text, type | CellType.IN_TABLE.value | CellType.LISTED.value * is_listed


def as_typed_meta(columns: Mapping[str, Any] | None) -> Meta:
    """JSON's values, which come back as they were given. NaN is how pandas says that there is none."""
    return tuple(
        (_unicode(name), _typed_text(each), CellType.of(each, isinstance(given, list)))
        for name, given in sorted((columns or {}).items())
        for each in (given if isinstance(given, list) else [given])
        if each is not None and each == each
    )


def _typed_text(value: Any) -> str:
    if isinstance(value, float) and math.isinf(value):
        raise RequestError("a column cannot hold an infinite number")
    return unicodedata.normalize("NFC", _unicode(value)) if isinstance(value, str) else as_text(value)


def normalized_name(text: str) -> str:
    """What is left of a name when letter case, spacing and Unicode's spellings do not count."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def as_text(value: Any) -> str:
    if str(value) in ("True", "TRUE", "False", "FALSE"):
        return str(value).lower()
    text = str(int(value) if isinstance(value, float) and value.is_integer() else value)
    return unicodedata.normalize("NFC", _unicode(text))


def _unicode(text: str) -> str:
    try:
        text.encode()
    except UnicodeEncodeError:
        raise RequestError(f"{text[:100]!r} is not valid Unicode") from None
    return text
