"""Finds a user's files."""

import os
import time
import unicodedata
from collections.abc import Iterator
from pathlib import Path

_SETTLED_NS = 2_000_000_000


def as_on_disk(name: str) -> str:
    """The spelling that exists, if any. A Mac writes the accents in a name apart from their letters, and Linux keeps
    the two spellings distinct."""
    if name.isascii() or os.path.lexists(name):
        return name
    path = Path()
    for part in Path(name).parts:
        spellings = (part, unicodedata.normalize("NFC", part), unicodedata.normalize("NFD", part))
        path /= next((each for each in spellings if os.path.lexists(path / each)), part)
    return str(path) if os.path.lexists(path) else name


def walk(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """All that is not hidden, through links. A broken link, or a folder that cannot be listed, counts as a file."""
    try:
        with os.scandir(folder) as entries:
            children = [
                (folder / each.name, each.is_file(follow_symlinks=False))
                for each in entries
                if not each.name.startswith(".")
            ]
    except OSError:
        yield folder
        return
    if (real := folder.resolve()) not in above:  # A link may lead back up.
        for child, is_file in children:
            yield from [child] if is_file else walk(child, above | {real})


def file_version(status: os.stat_result) -> tuple[int, ...]:
    """Any change to a file that `has_settled` changes this too."""
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def has_settled(status: os.stat_result) -> bool:
    """A file's times can be as coarse as two seconds, so one that is younger may change again and keep them."""
    return time.time_ns() - status.st_ctime_ns > _SETTLED_NS
