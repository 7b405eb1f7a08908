"""Finds the items that have a part number. To a model, AB-1234 and AB-1235 are nearly the same."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from iris_ray.pools.cells import mask, matches
from iris_ray.pools.filters import FilterIndex

_MOST_WORDS = 12
"""A longer text is no search for one product, whatever numbers it has."""
_LONGEST, _SHORTEST, _FEWEST_DIGITS = 64, 5, 3
_MARK = "[-_./ ‐‑–]"
_CODE = re.compile(rf"[a-z0-9]+(?:{_MARK}[a-z0-9]+)*", re.ASCII)
_BARCODE_DIGITS = 8
# Such as 10000, 100ft, 1.500l, 1920x1080 and 2026-2027.
_AMOUNT = re.compile(r"\d{1,7}(\.\d+)?-?[a-z]*|\d{1,4}([-/x]\d{1,4}){1,2}-?[a-z]*")
_SPACED = re.compile(r"[a-z]{1,3}( \d+)+|\d+( \d+)+")
_AROUND = "\"'`“”‘’,;:.!?()[]#"
_FILLERS = frozenset({"", "part", "number", "no", "nr", "pn", "p/n", "sku", "mpn", "ean", "upc", "gtin", "isbn", "id"})
_FILLERS |= {"model", "item", "article", "art", "product", "ref", "code"}
_COLUMN = re.compile(
    r"(variant|manufacturer)?(sku|mpn|ean|upc|gtin|isbn|asin|barcode)(\d*|code|number)"
    r"|(manufacturer|oem)?(part|model|article|artikel|item|product|catalog|catalogue)(number|nummer|no|nr|code)s?"
)


@dataclass(frozen=True)
class PartNumber:
    written: str
    is_alone: bool
    """Whether the query has no other words, apart from such as "part number"."""

    @property
    def runs(self) -> list[str]:
        """Of letters, and of digits."""
        return re.findall(r"[a-z]+|\d+", self.written.lower())

    @property
    def is_certain(self) -> bool:
        """Whether it can hardly be an amount, or two words."""
        return " " not in self.written and not _AMOUNT.fullmatch(self.written.lower())


def part_number_in(text: str) -> PartNumber | None:
    """At least five letters and digits, three of them digits. Among other words, the first that is certain."""
    if len(text.split(maxsplit=_MOST_WORDS)) > _MOST_WORDS:
        return None
    words = [word for each in re.split(r"[\s:#]", text) if (word := each.strip(_AROUND)).lower() not in _FILLERS]
    if (len(words) == 1 or _SPACED.fullmatch(" ".join(words).lower())) and _is_code(" ".join(words)):
        return PartNumber(" ".join(words), True)
    numbers = (PartNumber(word, False) for word in words if _is_code(word))
    return next((each for each in numbers if each.is_certain), None)


def _is_code(text: str) -> bool:
    if len(text) > _LONGEST or not _CODE.fullmatch(text.lower()):
        return False
    return sum(map(str.isalnum, text)) >= _SHORTEST and sum(map(str.isdigit, text)) >= _FEWEST_DIGITS


class PartNumberIndex:
    """Letter case and the marks within a number do not count. Threads may share it."""

    def __init__(self, items: pa.Table, columns: FilterIndex) -> None:
        self._items, self._columns = items, columns

    def find(self, number: PartNumber) -> np.ndarray | None:
        """For each item, whether it has the number. A number alone means its owner, and not an item that mentions it.

        None if no item has it, unless some have numbers of its form: then its product is missing.
        """
        (names, item_C), plain = self._names, "".join(number.runs)
        # A spreadsheet drops a barcode's leading zeros, and a longer barcode adds some.
        spellings = (
            [plain.lstrip("0").zfill(n) for n in range(15)]
            if plain.isdigit() and len(plain) >= _BARCODE_DIGITS
            else [plain]
        )
        has_N = np.zeros(len(self._items), bool)
        has_N[item_C[mask(pc.is_in(names, pa.array(spellings, pa.large_string())))]] = True
        if not (number.is_alone and has_N.any()):
            has_N |= self._mentioning(f"{_MARK}?".join(map("-?".join, number.runs)))
        if has_N.any():
            return has_N
        form = [rf"\d{{{len(run)}}}" if run.isdigit() else run for run in number.runs]
        has_neighbours = (number.is_alone and number.is_certain) and (
            matches(names, f"^{''.join(form)}$").any() or self._mentioning(f"{_MARK}?".join(form)).any()
        )
        return has_N if has_neighbours else None

    def _mentioning(self, pattern: str) -> np.ndarray:
        """As a whole word of the stored JSON, so that AB-1234 is in neither AB-12345 nor AB-1234-X."""
        before, after = r"(?:\\[nt]|[^\pL\pN\-_./]|[^\pL\pN][-_./])", r"(?:[^\pL\pN\-_.]|[-_.][^\pL\pN])"
        return pc.match_substring_regex(self._items["content"], before + pattern + after, ignore_case=True).to_numpy()

    @cached_property
    def _names(self) -> tuple[pa.Array, np.ndarray]:
        """The ids and the part numbers in their plain form, with the item of each."""
        named = tuple(name for name in self._columns.names if _COLUMN.fullmatch(re.sub(r"[\W_]", "", name.lower())))
        cells, item_C = self._columns.cells(named)
        lists = pc.split_pattern_regex(cells.field("value"), "[,;|]")
        names = pc.utf8_lower(pa.concat_arrays([self._items["id"].chunk(0), lists.flatten()]))
        for mark in f"{_MARK[1:-1]}'":  # Exports put an apostrophe before digits, to keep them text.
            names = pc.replace_substring(names, mark, "")
        return names, np.append(np.arange(len(self._items)), item_C[lists.value_parent_indices().to_numpy()])
