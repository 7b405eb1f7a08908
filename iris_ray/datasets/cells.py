"""From what a table's file holds in a cell to text, which is all that a CSV of the same table would hold."""

import math
from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import Any

import numpy as np

from iris_ray.protocol.pools import CellType

Value = str | bytes
Cells = dict[str, list[Value]]
"""By column, its values that are not empty. Bytes are a picture's."""


def cells_of(members: Iterable[tuple[str, Any]]) -> Cells:
    """An object's members are columns, such as `size.width`. Columns that share a name share their values."""
    cells: Cells = {}
    for name, member in members:
        if not isinstance(member, (dict, list, bytes)) and name not in cells:
            cells[name] = [text] if (text := as_text(member)) else []
            continue
        own: Cells = {}
        for column, leaf, _ in _leaves(name, member):
            value = leaf if isinstance(leaf, bytes) else as_text(leaf)
            own.setdefault(column, []).extend([value] if value else [])
        for column, values in own.items():
            known = cells.get(column, [])
            cells[column] = known + [each for each in values if each not in known]
    return cells


class ColumnTypes:
    """What text does not tell: whether "1.10" was a number, and whether a lone value was in a list."""

    def __init__(self) -> None:
        self._seen: dict[str, int] = {}

    def add(self, name: str, member: Any) -> None:
        for column, leaf, is_listed in _leaves(name, member):
            if leaf is not None and leaf != "":
                self._seen[column] = self._seen.get(column, 0) | CellType.of(leaf, is_listed)

    def uniform(self) -> dict[str, int]:
        """The `CellType` of each column whose values are all strings, all numbers or all booleans."""
        return {name: type for name, type in self._seen.items() if (type & ~CellType.LISTED.value).bit_count() == 1}


def _leaves(name: str, value: Any, is_listed: bool = False) -> Iterator[tuple[str, Any, bool]]:
    if isinstance(value, dict) and value.keys() <= {"bytes", "path"}:  # A picture, as the `datasets` library saves it.
        yield from _leaves(name, value.get("bytes") or value.get("path"), is_listed)
    elif isinstance(value, dict):
        for key, each in value.items():
            yield from _leaves(f"{name}.{key}", each, is_listed)
    elif isinstance(value, list):
        for each in value or [None]:
            yield from _leaves(name, each, True)
    else:
        yield name, value, is_listed


def as_text(value: Any) -> str:
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, (float, np.floating)):
        return _float_text(value)
    if isinstance(value, Decimal):
        return f"{value:f}"
    return "" if value is None else str(value).strip()


def _float_text(number: float | np.floating) -> str:
    """One empty cell makes pandas save whole numbers as floats. Past a float's precision their digits are not known."""
    if math.isnan(number):
        return ""
    if not float(number).is_integer():
        return str(number)
    is_exact = abs(float(number)) <= 2 ** (np.finfo(type(number)).nmant + 1)
    return str(int(number)) if is_exact else np.format_float_scientific(number, trim="-")
