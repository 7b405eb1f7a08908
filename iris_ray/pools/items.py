"""One version of a pool's items as callers read them: filtered, in pages, and with typed columns."""

import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from iris_ray.models.templates import plain_text
from iris_ray.pools.cells import has_lakhs, in_lakhs, mask, read_numbers
from iris_ray.pools.columns import EXACT_BELOW
from iris_ray.pools.filters import FilterIndex
from iris_ray.pools.log import contents
from iris_ray.pools.part_numbers import PartNumber, PartNumberIndex
from iris_ray.protocol.filters import Filter
from iris_ray.protocol.pools import CellType, ItemPage, StoredItem

_SAMPLE = 1024
_BOOLEANS = {"true": True, "false": False}


@dataclass(frozen=True)
class _ColumnType:
    """Of the cells that were stored without one."""

    scalar: CellType
    is_list: bool
    has_decimal_comma: bool | None = None
    has_lakhs: bool = False

    @classmethod
    def of(cls, cells: Sequence[Sequence[str]]) -> "_ColumnType":
        """`cells` has each item's texts."""
        texts, is_list = sorted({text for each in cells for text in each}), any(len(each) > 1 for each in cells)
        if _BOOLEANS.keys() >= set(texts):
            return cls(CellType.BOOLEAN, is_list)
        is_indian = bool(has_lakhs(column := pa.array(texts, pa.large_string())))
        read = read_numbers(column, known_T=in_lakhs(column) & is_indian)
        if not (np.abs(read.value_T) < EXACT_BELOW).all():
            return cls(CellType.STRING, is_list)
        return cls(CellType.NUMBER, is_list, read.has_decimal_comma, is_indian)

    def value(self, text: str, is_built: bool) -> Any:
        """A cell that is unlike the rest of its column stays text."""
        if self.scalar == CellType.BOOLEAN:
            return _BOOLEANS.get(text, text)
        if self.scalar == CellType.STRING:
            return text
        number = _plain_number(text, self.has_decimal_comma and (is_built or text.endswith("0")))
        if np.isnan(number):
            votes = {True: ["0,5"], False: ["0.5"], None: []}[self.has_decimal_comma]
            texts = pa.array([text, *votes], pa.large_string())
            number = read_numbers(texts, known_T=in_lakhs(texts) & self.has_lakhs).value_T[0]
        return text if not abs(number) < EXACT_BELOW else int(number) if number.is_integer() else float(number)


def _plain_number(text: str, has_decimal_comma: bool | None) -> float:
    """A short cut for the usual cell. NaN for any other."""
    whole, mark, fraction = text.partition("," if has_decimal_comma else ".")
    is_plain = text.isascii() and whole.isdigit() and (whole == "0" or whole[0] != "0")
    return float(f"{whole}.{fraction}") if is_plain and (fraction.isdigit() or not mark) else np.nan


class ItemTable:
    """Threads may share it."""

    def __init__(self, pool: str, rows: pa.Table) -> None:
        self.rows, self._filters, self._lock = rows, FilterIndex(pool, rows), threading.Lock()
        self._part_numbers = PartNumberIndex(rows, self._filters)
        self._types: dict[str, _ColumnType] = {}

    def passing(self, filter: Filter | None, strict: bool = False) -> np.ndarray:
        with self._lock:
            return self._filters.passing(filter or {}, strict)

    def with_part_number(self, number: PartNumber) -> np.ndarray | None:
        """As `PartNumberIndex.find`."""
        return self._part_numbers.find(number) if len(self.rows) else None

    def page(self, filter: Filter | None, limit: int, after: str | None) -> ItemPage:
        count = np.count_nonzero(passes_N := self.passing(filter))
        if after is not None:
            passes_N &= pc.greater(self.rows["id"], after).to_numpy()
        ids = self.rows["id"].take(row_M := np.flatnonzero(passes_N) if limit else np.empty(0, np.intp))
        first = pc.bottom_k_unstable(ids, limit).to_numpy() if len(ids) else []
        items = self.describe(row_M[first])
        return ItemPage(items=items, next=[*items][-1] if len(row_M) > limit else None, count=int(count))

    def describe(self, rows: Sequence[int] | np.ndarray) -> dict[str, StoredItem]:
        taken = self.rows.take(np.asarray(rows, np.intp))
        columns = taken["id"].to_pylist(), contents(taken), taken["meta"].to_pylist(), taken["built"].to_pylist()
        return {
            id: StoredItem(
                text=plain_text(content),
                meta=dict(self._meta(cells, is_built)),
                pictures=[p.digest.hex() for p in content.pictures],
            )
            for id, content, cells, is_built in zip(*columns, strict=True)
        }

    def _meta(self, cells: list[dict[str, Any]], is_built: bool) -> Iterator[tuple[str, Any]]:
        for name, own in _by_column(cells).items():
            texts = [cell["value"] for cell in own]
            if own[0]["type"] is None:
                column = self._type_of(name)
                values, is_list = [column.value(each, is_built) for each in texts], column.is_list or len(texts) > 1
            else:
                values = [CellType(cell["type"]).value_of(cell["value"]) for cell in own]
                is_list = CellType.LISTED in CellType(own[0]["type"])
            yield name, values if is_list else values[0]

    def _type_of(self, name: str) -> _ColumnType:
        if name not in self._types:
            self._types[name] = _ColumnType.of(self._sample.get(name) or self._rare[name])
        return self._types[name]

    @cached_property
    def _rare(self) -> dict[str, list[list[str]]]:
        """As `_sample`, for the columns that none of the first items has. It takes a scan of all cells."""
        cells, item_C = self._filters.cells(tuple(name for name in self._filters.names if name not in self._sample))
        is_untyped_C = mask(cells.field("type").is_null())
        texts: dict[str, dict[int, list[str]]] = defaultdict(lambda: defaultdict(list))
        for item, cell in zip(item_C[is_untyped_C], cells.filter(is_untyped_C).to_pylist(), strict=True):
            texts[cell["column"]][item].append(cell["value"])
        return {name: list(by_item.values()) for name, by_item in texts.items()}

    @cached_property
    def _sample(self) -> dict[str, list[list[str]]]:
        """The untyped texts of the first items. Those are sorted by a hash, so they are a fair sample."""
        sample = defaultdict(list)
        for cells in self.rows["meta"].slice(0, _SAMPLE).to_pylist():
            for name, own in _by_column(cells).items():
                if own[0]["type"] is None:
                    sample[name].append([cell["value"] for cell in own])
        return dict(sample)


def _by_column(cells: list[dict[str, Any]]) -> dict[str, list[dict[str, Any]]]:
    columns = defaultdict(list)
    for cell in cells:
        columns[cell["column"]].append(cell)
    return columns
