"""One column of a pool, and which items have a value in it that a condition asks for."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from iris_ray.errors import RequestError
from iris_ray.pools.cells import (
    DAY,
    Reading,
    has_lakhs,
    in_ascii_digits,
    in_lakhs,
    is_amount,
    mask,
    read_amounts,
    read_dates,
    read_numbers,
    split_lists,
    without_currencies,
)
from iris_ray.protocol.pools import Value, as_text

EXACT_BELOW = 2**53
"""Larger whole numbers lose digits as floats, so they are compared as text."""
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d.*)?")
_ANY_DATE = re.compile(r"\d{1,4}([-/.])\d\d?\1\d{1,4}([T ].*)?|\d{4}-\d\d")
_NUMERAL = re.compile(r"-?(0|[1-9][0-9]{0,14})")
_DECIMAL = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_COMPARISONS = {"$lt": "less", "$lte": "less_equal", "$gt": "greater", "$gte": "greater_equal"}
_TRUTHS = {"true": ["yes", "y", "1"], "false": ["no", "n", "0"]}
_MICROSECOND = 1e-6


class MetaColumn:
    """A condition is tested once for each distinct text. Only a table's cell can be a list; an upsert has JSON's."""

    def __init__(
        self, cells: pa.Array, item_C: np.ndarray, from_table_C: np.ndarray, is_number_C: np.ndarray, items: int
    ) -> None:
        built, upserted = (cells.filter(in_C).dictionary_encode() for in_C in (from_table_C, ~from_table_C))
        self._upserted = slice(len(built.dictionary), len(built.dictionary) + len(upserted.dictionary))
        cell_C = np.empty(len(cells), np.intp)
        cell_C[from_table_C], cell_C[~from_table_C] = built.indices, upserted.indices.to_numpy() + self._upserted.start
        # Most items have one cell, which a look-up by item finds faster than a scatter by cell would.
        is_first_C = np.diff(item_C, prepend=-1) > 0
        self._cell_N = np.full(items, self._upserted.stop)
        self._cell_N[item_C[is_first_C]] = cell_C[is_first_C]
        self._item_M, self._cell_M = item_C[~is_first_C], cell_C[~is_first_C]
        self._has_lakhs = has_lakhs(built.dictionary)
        parts, self._owner_P = split_lists(built.dictionary, may_list_numbers=not self._has_lakhs)
        self._texts = pa.concat_arrays([built.dictionary, upserted.dictionary, parts])
        self._is_number_T = np.zeros(len(self._texts), bool)
        self._is_number_T[cell_C[is_number_C]] = True

    def filled(self) -> np.ndarray:
        return self._items_with(mask(pc.not_equal(self._texts, "")))

    def among(self, values: Sequence[Value]) -> np.ndarray:
        """Raises RequestError if that depends on a decimal mark or an order of day and month that is open."""
        texts, numbers = [], []
        for value in values:
            if isinstance(value, (str, bool)) or not abs(value) < EXACT_BELOW:
                texts.append(as_text(value))
            else:
                numbers += _float32_equivalents(value)
        for truth in {"true", "false"}.intersection(texts):
            texts += self._spellings(truth, must_be_boolean=any(isinstance(each, bool) for each in values))
        is_match_T = mask(pc.is_in(self._texts, pa.array(texts, pa.large_string())))
        if wanted := numbers + [float(text) for text in texts if _NUMERAL.fullmatch(text)]:
            read = self._prices
            is_match_T |= np.isin(read.value_T, wanted)
            read.refuse(read.unclear_U[np.isin(read.readings_U2, numbers).any(axis=1) & ~is_match_T[read.unclear_U]])
        if dates := [text for text in texts if _ISO_DATE.fullmatch(text)]:
            seconds_D = read_dates(pa.array(dates, pa.large_string())).value_T
            days = seconds_D[np.array([*map(_is_day, dates)])] // DAY
            is_match_T |= self._dates.where(lambda each: np.isin(each, seconds_D) | np.isin(np.floor(each / DAY), days))
        return self._items_with(is_match_T)

    def within(self, bounds: Mapping[str, Value]) -> np.ndarray:
        """One value of an item must meet all the bounds. Raises RequestError if the cells cannot be compared."""
        kinds = {operator: _bound(each) for operator, each in bounds.items()}
        if len(distinct := {kind for kind, _, _ in kinds.values()}) > 1:
            raise RequestError(f"a range cannot have both a {' and a '.join(sorted(distinct)[:2])} as its bounds")
        if (kind := distinct.pop()) == "string":
            passes = (getattr(pc, _COMPARISONS[op])(self._texts, as_text(each)) for op, each in bounds.items())
            return self._items_with(np.logical_and.reduce([*map(mask, passes)]))
        if (read := self._dates if kind == "date" else self._amounts).is_empty and len(self._texts):
            raise RequestError(f"no cell of this column is a {kind}; one is {self._texts[0].as_py()[:100]!r}")

        def test(values: np.ndarray) -> np.ndarray:
            edges = ((op, low if op in ("$lt", "$gte") else high) for op, (_, low, high) in kinds.items())
            return np.logical_and.reduce([getattr(np, _COMPARISONS[op])(values, edge) for op, edge in edges])

        return self._items_with(read.where(test))

    def _spellings(self, truth: str, must_be_boolean: bool) -> list[str]:
        """Of "true" or "false". A column that has neither may say yes and no, or 1 and 0, if it says nothing else."""
        lower = pc.utf8_lower(self._texts)
        if pc.any(pc.is_in(lower, pa.array(list(_TRUTHS), pa.large_string()))).as_py() or not must_be_boolean:
            return [truth.title(), truth.upper()]
        known = pa.array(["", *_TRUTHS["true"], *_TRUTHS["false"]], pa.large_string())
        for other in self._texts.filter(pc.invert(pc.is_in(lower, known))):
            raise RequestError(f"no cell of this column is true or false; one is {other.as_py()[:100]!r}")
        return self._texts.filter(pc.is_in(lower, pa.array(_TRUTHS[truth], pa.large_string()))).to_pylist()

    def _items_with(self, is_match_T: np.ndarray) -> np.ndarray:
        is_match = np.append(is_match_T[: self._upserted.stop], False)
        is_match[self._owner_P[is_match_T[self._upserted.stop :]]] = True
        has_N = is_match.take(self._cell_N)
        has_N[self._item_M[is_match.take(self._cell_M)]] = True
        return has_N

    @cached_property
    def _ascii_texts(self) -> pa.Array:
        return in_ascii_digits(self._texts)

    @cached_property
    def _known_T(self) -> np.ndarray:
        """As `read_numbers` takes it. An upserted text is never a list, whatever the table's cells are."""
        whole = slice(self._upserted.start if self._has_lakhs is False else 0, self._upserted.stop)
        known_T = self._is_number_T.copy()
        known_T[whole] |= in_lakhs(self._texts[whole])
        return known_T

    @cached_property
    def _numbers(self) -> Reading:
        return read_numbers(self._ascii_texts, self._upserted, self._known_T)

    @cached_property
    def _prices(self) -> Reading:
        bare = without_currencies(self._ascii_texts)
        return self._numbers if bare is None else read_numbers(bare, self._upserted, self._known_T)

    @cached_property
    def _amounts(self) -> Reading:
        if self._has_lakhs is None:
            cell = self._texts[self._known_T.argmax()].as_py()
            raise RequestError(
                f"the cell {cell[:100]!r} may be a list or a number in lakhs, and no other cell of its column tells "
                "which; store lists with spaces, and numbers without commas"
            )
        return read_amounts(self._numbers, self._upserted, self._known_T)

    @cached_property
    def _dates(self) -> Reading:
        return read_dates(self._ascii_texts)


def _bound(value: Value) -> tuple[str, float, float]:
    """Its kind, and the least and the greatest value that count as equal to it."""
    if not isinstance(value, str) or _DECIMAL.fullmatch(value):
        return "number", min(alike := _float32_equivalents(float(value))), max(alike)
    (seconds,) = read_dates(pa.array([as_text(value)], pa.large_string())).value_T
    if np.isnan(seconds) and not _ANY_DATE.fullmatch(value):
        if is_amount(as_text(value)):
            raise RequestError(f"{value[:100]!r} would be compared as text; give the bound as a number")
        return "string", np.nan, np.nan
    if np.isnan(seconds) or not _ISO_DATE.fullmatch(value):
        raise RequestError(f"{value[:100]!r} is not a date such as 2026-12-31 or 2026-12-31T23:59:59Z")
    return "date", seconds, seconds + (DAY - _MICROSECOND) * _is_day(value)


def _is_day(date: str) -> bool:
    return ":" not in date


def _float32_equivalents(value: float) -> list[float]:
    """With itself. A float32 0.1 is 0.10000000149011612 as a float64, and either finds the other."""
    if not abs(value) < EXACT_BELOW or float(value).is_integer():
        return [value]
    shortest, exact = float(str(single := np.float32(value))), float(single)
    return [shortest, exact] if value in (shortest, exact) else [value]
