"""One pool's files. A writer adds pictures, then vectors, and last a delta, so no reader meets half a change."""

import json
import logging
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pyarrow as pa
from pyarrow.fs import FileInfo

from iris_ray.errors import RequestError
from iris_ray.media.pictures import Picture, file_bytes, has_digest
from iris_ray.memory.store import BlockStore, Store, store_errors
from iris_ray.models.inputs import VectorType
from iris_ray.models.spec import ModelInfo
from iris_ray.models.templates import template_of
from iris_ray.pools.log import PoolLog, RowFiles, picture_digests, with_ids
from iris_ray.protocol.pools import check_name, is_name
from iris_ray.protocol.settings import Settings
from iris_ray.protocol.wire import Exit
from iris_ray.storage.files import Directory, in_parallel

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class PoolModel:
    """What a pool must know of a model."""

    name: str
    spaces: tuple[tuple[Exit, str], ...]
    """The high exit's first. None at all for a model with no independent encoder."""
    width: int
    has_views: bool = False
    """Whether it gets a vector for each of an item's photos."""
    type: VectorType = "choice"
    inherited: "PoolModel | None" = None
    """How it goes on with a pool that one of its parts built, until that pool is rebuilt."""

    @classmethod
    def of(cls, info: ModelInfo) -> "PoolModel":
        exits = info.spec.exits[::-1] if "independent" in info.spec.encoders else ()
        name = f"{info.name} (int8)" if info.is_int8 else info.name

        def spaces(type: VectorType) -> tuple[tuple[Exit, str], ...]:
            return tuple((exit, info.vector_spaces[type, exit]) for exit in exits)

        has_views, width = template_of(info.spec).averages_pictures, info.inherited_width
        inherited = cls(name, spaces("inherited"), width, has_views, "inherited") if width else None
        return cls(name, spaces("choice"), info.width, has_views, inherited=inherited)


def open_pool_store(settings: Settings) -> Directory:
    return Store(settings.store or settings.pool_store).files


def pool_names(store: Directory) -> list[str]:
    with store_errors(store, "read"):
        names = filter(is_name, store.under("pools").folders())
        return [name for name in names if PoolFolder(store, name).exists()]


class PoolFolder:
    def __init__(self, store: Directory, name: str) -> None:
        self.name, self.store = check_name(name), store
        self.files = store.under(f"pools/{name}")
        self.blocks = BlockStore(self.files)
        self.deltas = RowFiles(self.files, "deltas")
        self.retired = RowFiles(self.files, "retired")
        """Rows that merges took out of the deltas, each stamped with the time at which it was replaced."""
        self.undo = RowFiles(self.files, "undo")
        """The rows that take the last build back."""

    @classmethod
    def in_store(cls, settings: Settings, name: str) -> "PoolFolder":
        return cls(open_pool_store(settings), name)

    def exists(self) -> bool:
        return bool(self.deltas.listing())

    def check_exists(self) -> None:
        if not self.exists():
            raise self.not_found_error()

    def not_found_error(self) -> RequestError:
        others = ", ".join(pool_names(self.store)[:20]) or "none"
        return RequestError(f"there is no pool {self.name!r} in the store; it has {others}", status=404)

    def log(self, known: PoolLog | None = None, ids: Sequence[str] | None = None) -> PoolLog:
        """`known` itself if nothing has changed. It has no deltas if there is no such pool.

        With `ids` it holds only their rows, which spares sorting the others.
        """
        listed, known = self.deltas.listing().keys(), known.only(ids) if known and ids is not None else known
        while not known or listed != known.deltas:
            # A delta that is gone was merged, or else the pool was deleted. Only reading afresh tells which.
            start = known if known and known.deltas <= listed else PoolLog()
            tables = [self.deltas.read(id) for id in sorted(listed - start.deltas)]
            # A listing that ran during a merge may hold neither a delta nor its merge. The next one then differs.
            before, listed = listed, self.deltas.listing().keys()
            if all(table is not None for table in tables):
                known = start.plus(tables if ids is None else [with_ids(each, ids) for each in tables], before)
                if before == listed or (before and before < listed and self.files.is_local):
                    break
        return known

    def existing_log(self, known: PoolLog | None = None, ids: Sequence[str] | None = None) -> PoolLog:
        """As `log`, but raises if there is no such pool."""
        if not (log := self.log(known, ids)).deltas:
            raise self.not_found_error()
        return log

    def models(self) -> dict[str, str]:
        """Each model's name, by its fingerprints."""
        folder, found = self.files.under("models"), {}
        with store_errors(self.files, "read"):
            for space in folder.stems(".json"):
                with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
                    found[space] = "an unknown model"
                    found[space] = json.loads(folder.read(f"{space}.json"))["model"]
        return found

    def record_model(self, model: PoolModel) -> None:
        names = [f"models/{space}.json" for _, space in model.spaces]
        with store_errors(self.files, "written"):
            for name, exists in zip(names, self.files.exist(names), strict=True):
                if not exists:
                    self.files.write(name, json.dumps({"model": model.name}).encode())

    def usable(self, model: PoolModel) -> PoolModel:
        """The model itself, unless the pool has only the vectors that the model inherits."""
        known = self.models() if model.inherited else {}
        return next(
            (each for each in (model, model.inherited) if each and known.keys() & dict(each.spaces).values()), model
        )

    def check_model(self, model: PoolModel) -> None:
        """Refuses a model that has never encoded this pool, if another has."""
        if (known := self.models()) and not all(space in known for _, space in model.spaces):
            raise RequestError(
                f"the pool {self.name!r} was built by {', '.join(sorted(set(known.values())))}, whose vectors are not "
                f"those of this {model.name}; encode it for this one with {self.rebuild_command}"
            )

    @property
    def rebuild_command(self) -> str:
        return f"`iris-ray pool rebuild {self.name}`, giving this --model, --precision and --store"

    def save_pictures(self, pictures: Sequence[Picture]) -> None:
        """Call it under a lease, or a compaction may be removing one that it finds there."""
        with store_errors(self.files, "written"):
            kept = self.files.exist([picture_name(each.digest) for each in pictures])
            wanted = (each for each, is_kept in zip(pictures, kept, strict=True) if not is_kept)
            in_parallel(lambda each: self.files.write(picture_name(each.digest), file_bytes(each)), wanted)

    def pictures(self, digests: Iterable[bytes]) -> dict[bytes, bytes]:
        """Those that it has. A damaged one is removed, so that the next build writes it again."""
        with store_errors(self.files, "read"):
            found = self._read_pictures(digests := list(digests), "")
            # A compaction moves a picture to the trash before it knows that nobody wants it, and then back.
            for prefix in [*self._trash_folders(), ""] if len(found) < len(digests) else ():
                found |= self._read_pictures([digest for digest in digests if digest not in found], prefix)
        return found

    def missing_pictures(self, rows: pa.Table) -> set[bytes]:
        """The digests of these rows' pictures that it does not have. It reads none."""
        kept = {each.base_name for each in self.all_files("pictures")}
        return {digest for digest in picture_digests(rows) if digest.hex() not in kept}

    def _trash_folders(self) -> list[str]:
        return [f"trash/{name}/" for name in self.files.under("trash").folders()]

    def _read_pictures(self, digests: Sequence[bytes], prefix: str) -> dict[bytes, bytes]:
        read = in_parallel(partial(self._read_picture, prefix), digests)
        return {digest: data for digest, data in zip(digests, read, strict=True) if data is not None}

    def _read_picture(self, prefix: str, digest: bytes) -> bytes | None:
        with suppress(FileNotFoundError):
            if has_digest(data := self.files.read(name := prefix + picture_name(digest)), digest):
                return data
            logger.warning("The picture %s/%s is damaged.", self.files.label, name)
            with suppress(OSError):
                self.files.remove(name)
        return None

    def all_files(self, folder: str = "") -> list[FileInfo]:
        with store_errors(self.files, "read"):
            return [each for each in self.files.under(folder).entries(recursive=True) if each.is_file]

    def remove_files(self, files: Iterable[FileInfo]) -> None:
        with store_errors(self.files, "written"):
            in_parallel(self.files.remove, map(self.files.name_of, files))

    def remove_empty_folders(self, folder: str = "") -> None:
        if (files := self.files.under(folder)).is_local:
            for path in [*(each.path for each in reversed(files.entries(True))), files.root]:
                with suppress(OSError):
                    Path(path).rmdir()


def picture_name(digest: bytes) -> str:
    return f"pictures/{digest.hex()[:2]}/{digest.hex()}"
