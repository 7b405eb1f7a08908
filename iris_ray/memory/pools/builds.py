"""A running build leaves a mark in its pool. Whoever would spoil its work either waits, or takes the mark away."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from iris_ray.memory.pools.folder import PoolFolder
from iris_ray.memory.store import touching
from iris_ray.schema.errors import StoreError

_ADDING, _WHOLE = ".add", ".whole"


@dataclass(frozen=True)
class Build:
    folder: PoolFolder
    stamp: str
    """Of its rows. Whatever is written after it began wins over them."""
    adds: bool

    @property
    def mark(self) -> str:
        return f"builds/{self.stamp}{_ADDING if self.adds else _WHOLE}"

    def claim_the_commit(self) -> None:
        """A build of the whole pool outdates the earlier ones that still run."""
        files = self.folder.files
        with touching(files, "written"):
            if not any(files.exist([self.mark])):
                cause = "deleted, built from a later source, or compacted with too few --grace-hours"
                raise StoreError(f"this build changed nothing, as the pool {self.folder.name!r} was meanwhile {cause}")
            for stamp in () if self.adds else files.under("builds").stems(_WHOLE):
                if stamp < self.stamp:
                    files.remove(f"builds/{stamp}{_WHOLE}")


@contextmanager
def building(folder: PoolFolder, adds: bool) -> Iterator[Build]:
    build = Build(folder, folder.stamp(), adds)
    with touching(folder.files, "written"):
        folder.files.write(build.mark, b"")
    try:
        yield build
    finally:
        with suppress(OSError):
            folder.files.remove(build.mark)


def any_build_since(folder: PoolFolder, time_ns: int) -> bool:
    """Builds that began earlier count as dead, and can no longer commit."""
    with touching(folder.files, "read"):
        marks = folder.files.under("builds").entries()
    folder.remove_files(each.path for each in marks if each.mtime_ns < time_ns)
    return any(each.mtime_ns >= time_ns for each in marks)
