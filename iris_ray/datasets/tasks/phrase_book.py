"""What controls are called, and how people ask for them in other words."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any

from iris_ray.datasets.tasks.grammar import data, entries, words
from iris_ray.protocol.record_files import held_out
from iris_ray.storage.yaml_files import read_yaml

_HELD_OUT = 0.05


@dataclass(frozen=True, eq=False)
class Intent:
    """What a control does, or what an entry of a menu is about."""

    id: str
    family: str
    role: str
    """Empty for an option that is on no page."""
    labels: tuple[str, ...]
    icons: tuple[str, ...] = ()
    asks: tuple[str, ...] = ()
    looks: tuple[str, ...] = ()
    """Asks that describe its icon."""
    on: tuple[str, ...] = ()
    """Asks with `{}` for the thing that it acts on."""
    also: tuple[str, ...] = ()
    headings: tuple[str, ...] = ()
    """Only a topic has them."""


@lru_cache(2**15)
def label_key(label: str) -> str:
    """The same for "Log-out" and "logout"."""
    return re.sub(r"[\W_]+", "", label.casefold()) or label.strip()


class PhraseBook:
    """One side of the split. Validation has whole families of topics, and some asks of the controls, to itself."""

    def __init__(self, validation: bool) -> None:
        def kept(asks: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(ask for ask in asks if held_out(ask, _HELD_OUT) == validation)

        self.controls = [replace(each, asks=kept(each.asks), looks=kept(each.looks)) for each in _read("controls")]
        self.topics = [each for each in _read("topics") if held_out(each.family, _HELD_OUT) == validation]
        self.actions = {each.id: each for each in _controls("actions", data("actions"))}
        self.families: dict[str, list[Intent]] = defaultdict(list)
        self._index: dict[tuple[str, str], list[Intent]] = defaultdict(list)
        for intent in (*self.controls, *self.topics):
            self.families[intent.family].append(intent)
        for intent in (*self.controls, *self.topics, *self.actions.values()):
            keys = [("id", intent.id), *(("also", id) for id in intent.also), *(("ask", ask) for ask in intent.asks)]
            keys += [("label", label_key(label)) for label in intent.labels]
            keys += [("word", word) for label in intent.labels for word in words(label)]
            for key in dict.fromkeys(keys):
                self._index[key].append(intent)
        self._alike: dict[Intent, frozenset[Intent]] = {}

    def named(self, label: str) -> list[Intent]:
        return self._find("label", [label_key(label)])

    def sharing_words(self, text: str) -> list[Intent]:
        return self._find("word", sorted(words(text)))

    def alike(self, intent: Intent) -> frozenset[Intent]:
        """Those that might do what is asked of this one, and so are never offered as wrong. It is among them."""
        if intent not in self._alike:
            same = [intent, *self._find("label", map(label_key, intent.labels)), *self._find("ask", intent.asks)]
            # Another family's namesake knows of equivalents that this one's family does not.
            known = [each for each in same if each is intent or each.family != intent.family]
            ids = [each.id for each in known]
            found = {*same, *self._find("also", ids), *self._find("id", [*ids, *(id for e in known for id in e.also)])}
            for label in map(words, intent.labels):
                for other in self._find("word", label):
                    if other.family != intent.family and any(
                        w <= label or w >= label for w in map(words, other.labels)
                    ):
                        found.add(other)
            self._alike[intent] = frozenset(found)
        return self._alike[intent]

    def _find(self, field: str, values: Any) -> list[Intent]:
        return [intent for value in values for intent in self._index.get((field, value), ())]


@cache
def phrase_book(validation: bool) -> PhraseBook:
    return PhraseBook(validation)


def _read(folder: str) -> Iterator[Intent]:
    for file in sorted((files(__package__) / "phrases" / folder).iterdir(), key=lambda file: file.name):
        yield from (_controls if folder == "controls" else _topics)(file.name, read_yaml(file, as_text=True))


def _controls(source: str, families: dict[str, Any]) -> Iterator[Intent]:
    for family, members in families.items():
        for id, fields in members.items():
            labels, icons, asks, on, also = (
                entries(fields.get(k, "")) for k in ("labels", "icons", "asks", "on", "also")
            )
            looks = tuple(ask for ask in asks if icons and ask.startswith("the "))
            asks = tuple(ask for ask in asks if ask not in looks)
            yield Intent(id, f"{source}/{family}", fields.get("role", "button"), labels, icons, asks, looks, on, also)


def _topics(source: str, families: dict[str, Any]) -> Iterator[Intent]:
    for name, fields in families.items():
        family, role = f"{source}/{name}", fields["role"].replace("none", "")
        headings = entries(fields.get("heading", "")) or ("Options",)
        for number, entry in enumerate(fields["entries"]):
            labels, asks = entries(entry["labels"]), entries(entry["asks"])
            yield Intent(f"{family}/{number}", family, role, labels, asks=asks, headings=headings)
