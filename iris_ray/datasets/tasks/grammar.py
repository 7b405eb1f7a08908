"""The word lists in `data/`, and their notation."""

import re
from functools import cache, lru_cache
from importlib.resources import files
from random import Random
from typing import Any

from iris_ray.storage.yaml_files import read_yaml

_SLOT = re.compile(r"\[([^][]*\|[^][]*)]|\{(\d+)-(\d+)}|\{(\w*)}")
_FILLERS = frozenset(["a", "an", "the", "of", "to", "for", "in", "on", "my", "your", "this", "and", "or", "i", "me"])


@cache
def data(name: str) -> dict[str, Any]:
    return read_yaml(files(__package__) / "data" / f"{name}.yaml", as_text=True)


@cache
def entries(text: str) -> tuple[str, ...]:
    return tuple(entry.strip() for entry in text.split(";") if entry.strip())


def fill(rng: Random, pattern: str, thing: str = "", /, **given: str) -> str:
    """`thing` goes in `{}`. What is given is put in as it is, and a name that nothing defines stays."""

    def slot(match: re.Match[str]) -> str:
        choices, low, high, name = match.groups()
        if choices:
            return fill(rng, rng.choice(choices.split("|")), thing, **given)
        if low:
            return str(rng.randint(int(low), int(high)))
        if not name or name in given:
            return given.get(name, thing)
        listed = data("words").get(name)
        return fill(rng, rng.choice(entries(listed)).split(" = ")[0], **given) if listed else match[0]

    return _SLOT.sub(slot, pattern)


def pick(rng: Random, patterns: str, thing: str = "", /, **given: str) -> str:
    """Fills one of several patterns."""
    return fill(rng, rng.choice(entries(patterns)), thing, **given)


@lru_cache(2**17)
def words(text: str) -> frozenset[str]:
    """Those that carry meaning, without a plural's s. A text that has none, such as "×", is its own word."""
    found = re.findall(r"\w+(?:[.:]\d+)*", text.casefold())
    kept = [word.removesuffix("s") if len(word) > 3 else word for word in found if word not in _FILLERS]
    return frozenset(kept or found or text.split())


def shuffled(rng: Random, items: Any) -> list[Any]:
    rng.shuffle(copy := list(items))
    return copy
