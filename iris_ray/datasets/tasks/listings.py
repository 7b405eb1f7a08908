"""Invented rows for the layouts of `data/layouts.yaml`, and the ways to refer to one of them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from typing import Any

from iris_ray.datasets.tasks.grammar import data, entries, fill, pick, shuffled, words
from iris_ray.datasets.tasks.wording import quoted, say


@dataclass(frozen=True)
class Cell:
    shown: str
    said: tuple[str, ...] = ()
    """Other ways to write it, such as "3 March" for "Mar 3"."""

    def fits(self, mention: str) -> bool:
        return any(words(mention) <= words(form) for form in (self.shown, *self.said))


Row = list[Cell]


class Listing:
    """The first row is the one that a task is about."""

    def __init__(self, rng: Random, layout: dict[str, Any], size: int) -> None:
        self._rng, self._nouns = rng, layout.get("nouns", "section")
        self.has_parts = layout.get("shape") == "parts"
        self.title = pick(rng, layout["titles"])
        first, *rest = layout["columns"]
        self._columns = [first, *(column for column in rest if rng.random() < 0.75)]
        columns = [_column(rng, rng.choice(entries(patterns)), size) for patterns, _ in self._columns]
        self.rows: list[Row] = list({row[0].shown: list(row) for row in zip(*columns, strict=True)}.values())

    def reference(self) -> str | None:
        """Words that fit the first row alone. It may give other rows some of its cells, to make them harder."""
        rng, (target, *others) = self._rng, self.rows
        sayable = [number for number, (_, mentions) in enumerate(self._columns) if mentions]
        chosen = [0] if rng.random() < 0.3 else shuffled(rng, sayable)[: 2 if rng.random() < 0.3 else 1]
        if len(chosen) == 2:
            for row, number in zip(others, chosen * 2, strict=False):
                if number or not re.search(r"\d{3}", target[0].shown):  # An id is never repeated.
                    row[number] = target[number]
        said = [
            rng.choice(target[n].said) if target[n].said and rng.random() < 0.5 else target[n].shown for n in chosen
        ]
        if any(all(any(cell.fits(mention) for cell in row) for mention in said) for row in others):
            return None
        noun = pick(rng, self._nouns)
        said = [quoted(rng, m) if m.count(" ") > 2 or rng.random() < 0.2 else m for m in said]
        said = [mention.lower() if rng.random() < (0.7 if self.has_parts else 0.25) else mention for mention in said]
        if rng.random() < 0.15:
            return say(rng, "part" if self.has_parts else "row", " and ".join(said))
        first, *second = (pick(rng, self._columns[n][1], m, n=noun) for n, m in zip(chosen, said, strict=True))
        if not second:
            return first
        _, found, tail = second[0].partition(f"the {noun} ")
        return f"{first} {tail}" if found and tail != said[1] else f"{first} ({said[1]})"

    def nearest_first(self) -> list[Row]:
        """The other rows, by how much they share with the first."""
        target = words(text_of(self.rows[0]))
        return sorted(self.rows[1:], key=lambda row: -len(words(text_of(row)) & target))


def text_of(cells: Sequence[Cell]) -> str:
    return " ".join(cell.shown for cell in cells)


def _column(rng: Random, pattern: str, size: int) -> list[Cell]:
    if pattern == "{date}":
        return _dates(rng, size)
    if pattern == "{person}":
        pool = rng.choice([size, 100])  # In a small pool, people share a first name or a surname.
        firsts, lasts = (shuffled(rng, entries(data("words")[name]))[: pool + 1] for name in ("first", "last"))
        people = [(rng.choice(firsts), rng.choice(lasts)) for _ in range(size)]
        form = rng.choices(["{} {}", "{1}, {0}"], [9, 1])[0]
        return [Cell(form.format(*names), (*names, " ".join(names))) for names in people]
    if pattern == "{money}":
        sign, cents, top = rng.choice("$$$€£"), rng.choice([".00", ".99", ".50", ""]), rng.choice([60, 300, 3000])
        amounts = [f"{rng.randint(5, top):,}{cents}" for _ in range(size)]
        return [Cell(sign + amount, (sign + amount.removesuffix(".00"), amount)) for amount in amounts]
    if "{serial}" in pattern:
        start, span = rng.randint(100, rng.choice([999, 9999, 99999])), rng.choice([size, 4 * size, 900])
        serials = map(str, rng.sample(range(start, start + span), size))
        return [Cell(fill(rng, pattern, serial=serial), (serial,)) for serial in serials]
    if listed := data("words").get(pattern.strip("{}")):
        forms = [[fill(rng, form) for form in rng.choice(entries(listed)).split(" = ")] for _ in range(size)]
        return [Cell(shown, tuple(said) or _shortened(pattern, shown)) for shown, *said in forms]
    return [Cell(fill(rng, pattern)) for _ in range(size)]


def _shortened(pattern: str, shown: str) -> tuple[str, ...]:
    if pattern == "{product}":
        return tuple(ware for ware in entries(data("words")["ware"]) if ware in shown)
    short = re.sub(r"^(Re|Fwd|Invitation): | (Inc\.|Ltd|LLC|Corp|GmbH)$|\.[a-z]{3,4}$|\(\)$", "", shown)
    return (short,) if short != shown and "@" not in shown else ()


def _dates(rng: Random, size: int) -> list[Cell]:
    form, months = rng.choice(entries(data("wordings")["dates"])), entries(data("words")["month"])
    year, start, cells = str(rng.randint(2019, 2027)), rng.randrange(10), []
    for _ in range(size):
        month, day = start + rng.randrange(3), rng.randint(1, 28)
        suffix = "th" if 3 < day < 21 else {1: "st", 2: "nd", 3: "rd"}.get(day % 10, "th")
        parts = {"y": year, "month": months[month], "mon": months[month][:3], "mm": f"{month + 1:02}"}
        parts |= {"d": str(day), "dd": f"{day:02}", "nth": f"{day}{suffix}"}
        said = tuple(fill(rng, each, **parts) for each in entries(data("wordings")["said_dates"]))
        cells.append(Cell(fill(rng, form, **parts), said))
    return cells
