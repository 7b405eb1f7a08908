"""A user's own examples, each a photo, a text or both, labelled with an item of a catalogue."""

import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from blake3 import blake3

from iris_ray.datasets.converter import (
    ConversionContext,
    Converter,
    Partition,
    PictureFolder,
    RecordFields,
    RecordStats,
    seeded,
)
from iris_ray.datasets.tables import (
    CATALOGUE_ROLES,
    PICTURE_COLUMNS,
    UserTable,
    named_columns,
    open_table,
    with_picture_column,
)
from iris_ray.errors import IrisError, RequestError
from iris_ray.media.keys import file_digest
from iris_ray.media.pictures import file_bytes, load_picture, picture_from_path
from iris_ray.protocol.pools import normalized_name
from iris_ray.protocol.records import Row

_ROLES = {
    "photo": PICTURE_COLUMNS,
    "text": ("text", "query", "question", "state", "caption"),
    "label": ("label", "product", "product_id", "item", "item_id", "sku", "answer", "expected", "class", "target"),
    "group": ("group", "group_id"),
}
# Beside a photo, these would describe the answer.
_TEXT_ALONE = {"text": (*_ROLES["text"], "description", "name")}
_PHOTO = "<photo>"
_TOTALS = ("total", "totals", "subtotal", "grand total")


@dataclass(frozen=True)
class CatalogueItem:
    id: str
    name: str
    picture: str | None
    content: tuple[str, bytes]
    """What an option shows of it. Items with the same content cannot be told apart."""
    origin: str


class _CatalogueConverter(Converter):
    """A table of items, each with an id and a picture, a name or both."""

    def __init__(self, context: ConversionContext, table: UserTable, show: str) -> None:
        table.require("id", "name")
        if show == "picture":
            table.require("image")
        super().__init__(replace(context, source=(file := Path(str(table.file)))), [Partition(file)])
        self._table, self._show = table, show

    def read(self, partition: Partition) -> Iterator[Row]:
        return self._table.rows()

    def convert(self, fields: Mapping[str, Any], row: Row) -> list[CatalogueItem]:
        id, name, cell = fields.get("id", fields.get("name")), fields.get("name", ""), fields.get("image")
        if not isinstance(id, str) or not isinstance(name, str) or not id:
            raise RequestError("the item has no id")
        if self._show == "picture" and not cell:
            raise RequestError("the item has no picture")
        path, digest = _cell_picture(None if self._show == "name" else cell, self._table, self.pictures)
        name = name or ("" if path else id)
        return [CatalogueItem(id, name, path, ("" if self._show == "picture" else name, digest), row.origin)]


class Catalogue:
    def __init__(self, items: list[CatalogueItem]) -> None:
        self.items = items
        self._by_id: dict[str, int] = {}
        self._by_normalized_id: dict[str, list[int]] = {}
        self._by_normalized_name: dict[str, list[int]] = {}
        self._by_content: dict[tuple[str, bytes], list[int]] = {}
        for index, item in enumerate(items):
            if (first := self._by_id.setdefault(item.id, index)) != index:
                raise IrisError(f"{item.origin}: the id {item.id!r} is also that of {items[first].origin}")
            self._by_normalized_id.setdefault(normalized_name(item.id), []).append(index)
            self._by_normalized_name.setdefault(normalized_name(item.name), []).append(index)
            self._by_content.setdefault(item.content, []).append(index)

    def find(self, label: str) -> int:
        """By id, or failing that by id or name in any letter case."""
        if label in self._by_id:
            return self._by_id[label]
        key = normalized_name(label)
        found = self._by_normalized_id.get(key) or self._by_normalized_name.get(key)
        if not found:
            raise RequestError(f"the label {label!r} is no id or name among the catalogue's usable items")
        if len(found) > 1:
            first, second = (self.items[index].id for index in found[:2])
            raise RequestError(f"the label {label!r} fits both {first!r} and {second!r}; give the id")
        return found[0]

    def duplicates(self, index: int) -> list[int]:
        """The items with this one's content, itself among them."""
        return self._by_content[self.items[index].content]


class TableConverter(Converter):
    chunk_rows = 64

    def __init__(
        self,
        context: ConversionContext,
        catalogue: Path | None = None,
        options: int | None = None,
        show: str = "both",
        nulls: float = 0.0,
        instructions: str = "Which item is it?",
        column: Sequence[str] = (),
    ) -> None:
        if catalogue is None:
            raise IrisError("give --catalogue FILE, a table of the items to choose from, with id, name and image")
        named = named_columns(column, [*_ROLES, *CATALOGUE_ROLES])
        self._table = open_table(context.source, _ROLES, named, "label", _TEXT_ALONE["text"])
        if "photo" not in named:
            self._table = with_picture_column(self._table, "photo")
        if not self._table.columns.keys() & {"photo", "text"}:
            self._table = open_table(context.source, _ROLES | _TEXT_ALONE, named, "label")
        self._table.require("label")
        self._table.require("photo", "text")
        listing = open_table(catalogue, CATALOGUE_ROLES, named)
        if show != "name" and "image" not in named:
            listing = with_picture_column(listing, "image")
        self._catalogue = Catalogue(list(context.outputs(_CatalogueConverter(context, listing, show))))
        size, limit = len(self._catalogue.items), context.settings.max_options
        if min(options or size, size) > limit:
            raise IrisError(
                f"a record may offer {limit:,} of the catalogue's {size:,} items; give fewer with --options"
            )
        super().__init__(context, [Partition(context.source)])
        self._about = [self._table.about, listing.about]
        self._options, self._nulls, self._instructions = options, nulls, instructions

    def read(self, partition: Partition) -> Iterator[Row]:
        # Draws go by an example's number and not by its line, which a title or an empty row would move.
        for number, row in enumerate(self._table.rows(), 1):
            yield row if row.fields is None else replace(row, fields={**row.fields, "number": number})

    def convert(self, fields: Mapping[str, Any], row: Row) -> list[RecordFields]:
        if any(isinstance(cell, bytes) for role, cell in fields.items() if role != "photo"):
            raise RequestError("only the photo may be binary")
        text, photo, label = fields.get("text", ""), fields.get("photo"), fields["label"]
        if not text and not photo:
            raise RequestError("the row has neither a photo nor a text")
        if not photo and not label and normalized_name(text).rstrip(":") in _TOTALS:
            raise RequestError("this is a spreadsheet's row of totals, not a null example")
        answer = self._catalogue.find(label) if label else None
        path, digest = _cell_picture(photo, self._table, self.pictures)
        example = {
            "id": f"{self.source.stem}-{fields['number']}",
            # Copies of one photo, or of one text where there is no photo, must not fall on both sides of a split.
            "group": fields.get("group") or blake3(digest or normalized_name(text).encode()).hexdigest(8),
            "state": " ".join(filter(None, [text, path and _PHOTO])),
        }
        assets = {_PHOTO: path} if path else {}
        rng = seeded(self.seed, fields["number"])
        has_null = rng.random() < self._nulls
        duplicates = [] if answer is None else self._catalogue.duplicates(answer)
        records = [self._record(example, assets, self._offer(rng, answer, duplicates), answer)]
        if has_null and duplicates and (others := self._offer(rng, None, duplicates)):
            records.append(self._record({**example, "id": f"{example['id']}-null"}, assets, others, None))
        return records

    def _offer(self, rng: random.Random, answer: int | None, duplicates: list[int]) -> list[int]:
        size = len(self._catalogue.items)
        if self._options is None:
            return [index for index in range(size) if answer is not None or index not in duplicates]
        drawn = rng.sample(range(size), min(size, self._options + len(duplicates)))
        offered = ([] if answer is None else [answer]) + [index for index in drawn if index not in duplicates]
        return rng.sample(offered[: self._options], len(offered[: self._options]))

    def _record(
        self, example: dict[str, Any], assets: dict[str, str], offered: list[int], answer: int | None
    ) -> RecordFields:
        criteria, assets = {}, dict(assets)
        for index in offered:
            item = self._catalogue.items[index]
            if item.picture:
                assets[f"<item:{index + 1}>"] = item.picture
            criteria[item.id] = " ".join(filter(None, [item.content[0], item.picture and f"<item:{index + 1}>"]))
        question = {"type": "choice", "instructions": self._instructions, "criteria": criteria, "use_names": False}
        expected = None if answer is None else self._catalogue.items[answer].id
        return {**example, "question": question, "assets": assets, "expected": expected}

    def stats(self) -> RecordStats:
        return RecordStats(*self._about)


def _cell_picture(cell: str | bytes | None, table: UserTable, folder: PictureFolder) -> tuple[str | None, bytes]:
    """The path and digest of a cell's picture, if it has one. Raises RequestError unless it decodes."""
    if not cell:
        return None, b""
    if isinstance(cell, bytes):
        return folder.add_file(cell, "the picture"), file_digest(cell)
    picture = picture_from_path(str(table.path(cell)))
    load_picture(picture, folder.max_pixels)
    return picture.label, file_digest(file_bytes(picture))  # Not its key: a group is named by this, for good.
