"""Which items of one version of a pool pass a filter."""

from collections.abc import Mapping
from functools import cached_property, reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from iris_ray.errors import Location, RequestError, at
from iris_ray.pools.cells import mask
from iris_ray.pools.columns import MetaColumn
from iris_ray.pools.log import columns_of
from iris_ray.protocol.filters import ID, RANGES, Filter
from iris_ray.protocol.pools import CellType, id_text, normalized_name

_TABLE_TEXT = (CellType.IN_TABLE | CellType.STRING).value


class IdColumn:
    """The ids, as a column. Each equals only itself, so 7 finds neither 7.0 nor `7,8`."""

    def __init__(self, ids: pa.Array) -> None:
        self._ids = ids

    def filled(self) -> np.ndarray:
        return np.ones(len(self._ids), bool)

    def among(self, values: list[Any]) -> np.ndarray:
        return mask(pc.is_in(self._ids, pa.array(map(id_text, values), pa.large_string())))

    def within(self, bounds: Mapping[str, Any]) -> np.ndarray:
        return self._ordered.within(bounds)

    @cached_property
    def _ordered(self) -> MetaColumn:
        none_N = np.zeros(count := len(self._ids), bool)
        return MetaColumn(self._ids, np.arange(count), none_N, none_N, count)


class FilterIndex:
    """A column is read once, when a filter first names it. Not thread-safe."""

    def __init__(self, pool: str, items: pa.Table) -> None:
        self._pool, self._items = pool, items
        self._columns: dict[tuple[str, ...], MetaColumn] = {}
        self._shares_items: dict[tuple[str, ...], bool] = {}

    def passing(self, filter: Filter, strict: bool = False, loc: Location = ("filter",)) -> np.ndarray:
        """For each item. Unless `strict`, `$exists` may ask about a column that no item has."""
        passes_N = np.ones(len(self._items), bool)
        for name, given in filter.items() if len(self._items) else ():
            here = (*loc, name[:100])
            if name in ("$and", "$or"):
                parts = (self.passing(each, strict, (*here, place)) for place, each in enumerate(given))
                passes_N &= reduce(np.logical_and if name == "$and" else np.logical_or, parts)
            elif name == "$not":
                passes_N &= ~self.passing(given, strict, here)
            else:
                condition = given if isinstance(given, dict) else {"$in": given}
                with at(*here):
                    passes_N &= _meeting(self._column(name, not strict and [*condition] == ["$exists"]), condition)
        return passes_N

    @cached_property
    def names(self) -> list[str]:
        return columns_of(self._items)

    def cells(self, names: tuple[str, ...]) -> tuple[pa.StructArray, np.ndarray]:
        """Of these columns, with the item of each."""
        cells = (meta := self._items["meta"].chunk(0)).flatten()
        is_named = pc.is_in(cells.field("column"), pa.array(names, pa.large_string()))
        return cells.filter(is_named), meta.value_parent_indices().filter(is_named).to_numpy()

    def _column(self, name: str, may_be_unknown: bool) -> MetaColumn | IdColumn:
        names = () if name == ID else self._resolve(name)
        if not names and normalized_name(name) in (ID, "id"):
            return self._ids
        if not (names or may_be_unknown):
            cause = f"has no column {name[:100]!r}; it has {', '.join([*self.names, 'id'])}"
            raise RequestError(f"the pool {self._pool!r} {cause}")
        if names not in self._columns:
            cells, item_C = self.cells(names)
            type_C = cells.field("type").fill_null(_TABLE_TEXT).to_numpy()
            from_table_C = self._items["built"].to_numpy()[item_C] & (type_C & _TABLE_TEXT == _TABLE_TEXT)
            is_number_C = type_C & CellType.NUMBER.value > 0
            self._columns[names] = MetaColumn(cells.field("value"), item_C, from_table_C, is_number_C, len(self._items))
        return self._columns[names]

    def _resolve(self, name: str) -> tuple[str, ...]:
        """Names that differ only in letter case are one column's, unless some item has two of them."""
        alike = tuple(each for each in self.names if normalized_name(each) == normalized_name(name))
        if len(alike) < 2 or not self._are_distinct(alike):
            return alike
        if name not in alike:
            raise RequestError(f"the pool {self._pool!r} has both {alike[0]!r} and {alike[1]!r}; give one exactly")
        return (name,)

    def _are_distinct(self, names: tuple[str, ...]) -> bool:
        if names not in self._shares_items:
            item_M = np.concatenate([np.unique(self.cells((name,))[1]) for name in names])
            self._shares_items[names] = len(np.unique(item_M)) < len(item_M)
        return self._shares_items[names]

    @cached_property
    def _ids(self) -> IdColumn:
        return IdColumn(self._items["id"].chunk(0))


def _meeting(column: MetaColumn | IdColumn, condition: Mapping[str, Any]) -> np.ndarray:
    bounds = {operator: each for operator, each in condition.items() if operator in RANGES}
    parts = [column.within(bounds)] if bounds else []
    for operator, given in condition.items():
        if operator == "$exists":
            parts.append(column.filled() == given)
        elif operator == "$not":
            parts.append(~_meeting(column, given))
        elif operator not in RANGES:
            has_N = column.among(given if isinstance(given, list) else [given])
            parts.append(has_N if operator in ("$eq", "$in") else ~has_N)
    return reduce(np.logical_and, parts)
