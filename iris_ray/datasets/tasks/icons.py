"""The names and tags of icon sets, as their npm packages hold them."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import orjson

from iris_ray.datasets.tasks.grammar import words
from iris_ray.errors import IrisError

_MAX_SHARERS = 6
"""A tag of more icons than this, such as "shape", singles out none."""


@dataclass(frozen=True)
class Icon:
    name: str
    tags: tuple[str, ...]
    """Those that are safe to ask by."""
    related: frozenset[str]
    """Every word that any set has for it."""


def read_icons(folder: Path) -> list[Icon]:
    """Tags are loose, so where there are several sets, two must agree on one."""
    votes: dict[str, Counter[str]] = defaultdict(Counter)
    files = [file for name in ("tags", "icons", "meta", "icon-families") for file in folder.rglob(f"{name}.json")]
    for file in sorted(files):
        for name, tags in _tags(file):
            if re.fullmatch(r"[a-z]{2,}(-[a-z]{2,}){0,2}", name) and not name.startswith("brand-"):
                votes[name.replace("-", " ")].update({str(tag).lower().replace("-", " "): 1 for tag in tags})
    agreed = {name: [tag for tag, n in tags.items() if n >= min(2, len(files))] for name, tags in votes.items()}
    sharers = Counter(tag for tags in agreed.values() for tag in tags)
    icons = [
        Icon(
            name,
            tuple(
                tag for tag in tags if sharers[tag] <= _MAX_SHARERS and len(tag) > 2 and not words(tag) <= words(name)
            ),
            words(" ".join([name, *votes[name]])),
        )
        for name, tags in agreed.items()
        if tags
    ]
    if not any(icon.tags for icon in icons):
        raise IrisError(f"{folder} holds no icon set with tags, such as lucide-static")
    return icons


def _tags(file: Path) -> Iterator[tuple[str, list[str]]]:
    try:
        listed = orjson.loads(file.read_bytes())
        if file.name == "meta.json":
            yield from ((icon["name"], icon["aliases"]) for icon in listed)
        else:
            for name, icon in listed.items():
                yield (
                    name,
                    icon if isinstance(icon, list) else icon.get("search", {}).get("terms") or icon.get("tags", []),
                )
    except (ValueError, LookupError, TypeError, AttributeError):
        raise IrisError(f"{file} is not the list of an icon set") from None
