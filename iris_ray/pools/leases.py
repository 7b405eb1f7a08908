"""Leases: empty files by which writes, builds and compactions see each other, as an object store has no locks.

Each side takes its lease first and looks second, so of two that overlap at least one sees the other. A write is short,
and is waited for. A build is long: whoever would spoil its work either holds back, or revokes its lease. A compaction
holds nobody up, but a build that sees one moves the vectors that it needs out of its reach.
"""

import random
import secrets
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from itertools import compress

from pyarrow.fs import FileInfo

from iris_ray.errors import StoreError
from iris_ray.memory.store import store_errors
from iris_ray.pools.folder import PoolFolder

WRITE_TIMEOUT_SECONDS = 60.0
"""A write is waited for until it is this old."""
STALE_SECONDS = 3600
"""What a write or a compaction left behind this long ago is taken for the remains of a crash."""
_POLL_SECONDS = 0.02
_ADDING_BUILD, _WHOLE_BUILD, _WRITE, _COMPACTION = ".add", ".whole", ".write", ".compact"
_EDIT = ".edit"
_FOLDERS = {
    _ADDING_BUILD: "builds",
    _WHOLE_BUILD: "builds",
    _WRITE: "writes",
    _COMPACTION: "compactions",
    _EDIT: "edits",
}


@dataclass(frozen=True)
class Lease:
    folder: PoolFolder
    name: str

    def is_held(self) -> bool:
        """False once someone has revoked it, and perhaps removed its holder's files too."""
        with store_errors(self.folder.files, "read"):
            return any(self.folder.files.exist([self.name]))


@dataclass(frozen=True)
class BuildLease(Lease):
    stamp: str
    """Of the build's rows. Whatever is written after it began wins over them."""

    @contextmanager
    def committing(self) -> Iterator[None]:
        """A build of the whole pool revokes the earlier ones that still run."""
        self._check_held()
        if self.name.endswith(_WHOLE_BUILD):
            self.folder.remove_files(each for each in _list(self.folder, _WHOLE_BUILD) if each.base_name < self.stamp)
        with editing(self.folder):
            self._check_held()
            yield

    def _check_held(self) -> None:
        if not self.is_held():
            cause = "deleted, built from a later source, or compacted with too few --grace-hours"
            raise StoreError(f"this build changed nothing, as the pool {self.folder.name!r} was meanwhile {cause}")


@contextmanager
def building(folder: PoolFolder, adds: bool) -> Iterator[BuildLease]:
    stamp = folder.deltas.stamp()
    with _holding(folder, _ADDING_BUILD if adds else _WHOLE_BUILD, stamp) as lease:
        yield BuildLease(folder, lease.name, stamp)


def any_build_since(folder: PoolFolder, time_ns: int) -> bool:
    """Builds that began earlier count as dead: their leases are revoked."""
    builds = _list(folder, _ADDING_BUILD, _WHOLE_BUILD)
    folder.remove_files(each for each in builds if each.mtime_ns < time_ns)
    return any(each.mtime_ns >= time_ns for each in builds)


def revoke_builds(folder: PoolFolder) -> None:
    folder.remove_files(_list(folder, _ADDING_BUILD, _WHOLE_BUILD))


def compacting(folder: PoolFolder) -> AbstractContextManager[Lease]:
    folder.remove_files(filter(is_stale, _list(folder, _COMPACTION)))
    return _holding(folder, _COMPACTION)


def any_compaction(folder: PoolFolder) -> bool:
    return bool(_list(folder, _COMPACTION))


def writing(folder: PoolFolder) -> AbstractContextManager[Lease]:
    return _holding(folder, _WRITE)


@contextmanager
def editing(folder: PoolFolder) -> Iterator[str]:
    """For a write of rows that it has read. Edits take turns, and each gets the stamp for its rows.

    Every write with an earlier stamp has ended by then, and any other wins over the edit, so it takes none back.
    """
    while True:
        with _holding(folder, _EDIT):
            leases = _list(folder, _EDIT)
            folder.remove_files(dead := [each for each in leases if _age(each) > 2 * WRITE_TIMEOUT_SECONDS])
            if len(leases) - len(dead) <= 1:
                stamp = folder.deltas.stamp()
                wait_for_writes(folder)
                with writing(folder):
                    yield stamp
                return
        time.sleep(random.uniform(0, 5 * _POLL_SECONDS))


def wait_for_writes(folder: PoolFolder) -> bool:
    """Waits for those that are under way at the call. False if one may still be."""
    left, deadline = _list(folder, _WRITE), time.monotonic() + WRITE_TIMEOUT_SECONDS
    while any(is_live_write(folder, each) for each in left) and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
        with store_errors(folder.files, "read"):
            left = list(compress(left, folder.files.exist([folder.files.name_of(each) for each in left])))
    folder.remove_files(stale := list(filter(is_stale, left)))
    return len(stale) == len(left)


def is_live_write(folder: PoolFolder, file: FileInfo) -> bool:
    return folder.files.name_of(file).startswith(f"{_FOLDERS[_WRITE]}/") and _age(file) <= WRITE_TIMEOUT_SECONDS


def is_stale(file: FileInfo) -> bool:
    return _age(file) > STALE_SECONDS


def _age(file: FileInfo) -> float:
    return (time.time_ns() - file.mtime_ns) / 1e9


def _list(folder: PoolFolder, *kinds: str) -> list[FileInfo]:
    """The leases of these kinds, which share a folder."""
    with store_errors(folder.files, "read"):
        return [each for each in folder.files.under(_FOLDERS[kinds[0]]).entries() if each.base_name.endswith(kinds)]


@contextmanager
def _holding(folder: PoolFolder, kind: str, id: str = "") -> Iterator[Lease]:
    id = id or f"{time.time_ns():016x}{secrets.token_hex(4)}"
    with store_errors(folder.files, "written"):
        folder.files.write(name := f"{_FOLDERS[kind]}/{id}{kind}", b"")
    try:
        yield Lease(folder, name)
    finally:
        with suppress(OSError):
            folder.files.remove(name)
