"""One pool's files. A writer adds pictures, then vectors, and last a delta, so no reader meets half a change."""

import io
import json
import logging
import re
import secrets
import time
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from blake3 import blake3
from pyarrow.fs import FileInfo

from iris_ray.memory.files import Files
from iris_ray.memory.pools.log import SCHEMA, Log
from iris_ray.memory.store import FORMAT_VERSION, Blocks, touching
from iris_ray.model.spec import ModelCard
from iris_ray.schema.errors import RequestError, StoreError
from iris_ray.schema.pictures import Picture, file_bytes, has_digest
from iris_ray.schema.pools import check_name, is_name
from iris_ray.schema.wire import Exit

_DELTA = ".parquet"
_DELTA_NAME = re.compile(r"[0-9a-f]{24}-[0-9a-f]{16}\.parquet")
_TRANSFERS = 8

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class PoolModel:
    """What a pool must know of a model."""

    name: str
    spaces: tuple[tuple[Exit, str], ...]
    """The high exit's first. None at all for a model with no independent encoder."""
    width: int

    @classmethod
    def of(cls, card: ModelCard) -> "PoolModel":
        exits = reversed(card.spec.exits) if "independent" in card.spec.encoders else ()
        name = f"{card.name} (int8)" if card.is_int8 else card.name
        return cls(name, tuple((exit, card.vector_spaces["choice", exit]) for exit in exits), card.width)


def pool_names(store: Files) -> list[str]:
    with touching(store, "read"):
        names = filter(is_name, store.under("pools").folders())
        return [name for name in names if store.under(f"pools/{name}/deltas").stems(_DELTA)]


class PoolFolder:
    def __init__(self, store: Files, name: str) -> None:
        self.name, self._store = check_name(name), store
        self.files = store.under(f"pools/{name}")
        self.blocks = Blocks(self.files)
        self._deltas = self.files.under("deltas")

    def unknown(self) -> RequestError:
        others = ", ".join(pool_names(self._store)[:20]) or "none"
        return RequestError(f"there is no pool {self.name!r} in the store; it has {others}", status=404)

    def deltas(self) -> dict[str, int]:
        """Each one's size, oldest first."""
        with touching(self.files, "read"):
            found = [each for each in self._deltas.entries() if _DELTA_NAME.fullmatch(each.base_name)]
        return {each.base_name.removesuffix(_DELTA): each.size for each in found}

    def stamp(self) -> str:
        """Later than every delta so far, also where the writers' clocks disagree."""
        return f"{max([time.time_ns(), *(int(id[:16], 16) + 1 for id in self.deltas())]):016x}{secrets.token_hex(4)}"

    def append(self, rows: pa.Table) -> str:
        """The name ends in a checksum, as Parquet's own leave its footer out."""
        pq.write_table(rows.replace_schema_metadata({"format_version": str(FORMAT_VERSION)}), data := io.BytesIO())
        id = f"{self.stamp()}-{blake3(data.getvalue()).hexdigest(8)}"
        with touching(self.files, "written"):
            self._deltas.write(id + _DELTA, data.getvalue())
            self._deltas.sync()
        return id

    def read_delta(self, id: str) -> pa.Table | None:
        """None if it was merged into another since it was listed."""
        with touching(self.files, "read"):
            try:
                data = self._deltas.read(id + _DELTA)
            except FileNotFoundError:
                return None
        if blake3(data).hexdigest(8) != id.rpartition("-")[2]:
            raise StoreError(
                f"{self._deltas.label}/{id}{_DELTA} is damaged; restore it, or remove it to lose its changes alone"
            )
        return pq.ParquetFile(pa.BufferReader(data)).read().cast(SCHEMA)

    def remove_delta(self, id: str) -> None:
        with touching(self.files, "written"):
            self._deltas.remove(id + _DELTA)

    def log(self, known: Log | None = None) -> Log:
        """`known` itself if nothing has changed. It has no deltas if there is no such pool."""
        listed = self.deltas().keys()
        while not known or listed != known.deltas:
            # A delta that is gone was merged, or else the pool was deleted. Only reading afresh tells which.
            start = known if known and known.deltas <= listed else Log()
            tables = [self.read_delta(id) for id in listed - start.deltas]
            # A listing that ran during a merge may hold neither a delta nor its heir. The next one then differs.
            before, listed = listed, self.deltas().keys()
            if all(table is not None for table in tables):
                known = start.plus(tables, before)
                if before == listed or (before and before < listed and self.files.is_local):
                    break
        return known

    def models(self) -> dict[str, str]:
        """Each model's name, by its fingerprints."""
        folder, found = self.files.under("models"), {}
        with touching(self.files, "read"):
            for space in folder.stems(".json"):
                with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
                    found[space] = "an unknown model"
                    found[space] = json.loads(folder.read(f"{space}.json"))["model"]
        return found

    def note_model(self, model: PoolModel) -> None:
        names = [f"models/{space}.json" for _, space in model.spaces]
        with touching(self.files, "written"):
            for name, exists in zip(names, self.files.exist(names), strict=True):
                if not exists:
                    self.files.write(name, json.dumps({"model": model.name}).encode())

    def check_model(self, model: PoolModel) -> None:
        """Refuses a model that has never encoded this pool, if another has."""
        if (known := self.models()) and not all(space in known for _, space in model.spaces):
            raise RequestError(
                f"the pool {self.name!r} was built by {', '.join(sorted(set(known.values())))}, whose vectors are not "
                f"those of this {model.name}; encode it for this one with {self.rebuilding}"
            )

    @property
    def rebuilding(self) -> str:
        return f"`iris-ray pool rebuild {self.name}`, giving this --model, --precision and --store"

    def keep_pictures(self, pictures: Sequence[Picture], renew: bool = False) -> None:
        """To `renew` is to write those that it has already too, so that a compaction sees them as young."""
        names = [picture_name(picture.digest) for picture in pictures]
        with touching(self.files, "written"), ThreadPoolExecutor(_TRANSFERS) as threads:
            kept = [False] * len(names) if renew else self.files.exist(names)
            wanted = [place for place, is_kept in enumerate(kept) if not is_kept]
            list(threads.map(lambda place: self.files.write(names[place], file_bytes(pictures[place])), wanted))

    def pictures(self, digests: Iterable[bytes]) -> Mapping[bytes, bytes]:
        """Those that it has. A damaged one is removed, so that the next build writes it again."""

        def read(digest: bytes) -> tuple[bytes, bytes | None]:
            with suppress(FileNotFoundError):
                if has_digest(data := self.files.read(name := picture_name(digest)), digest):
                    return digest, data
                logger.warning("The picture %s/%s is damaged.", self.files.label, name)
                with suppress(OSError):
                    self.files.remove(name)
            return digest, None

        with touching(self.files, "read"), ThreadPoolExecutor(_TRANSFERS) as threads:
            return {digest: data for digest, data in threads.map(read, digests) if data is not None}

    def all_files(self) -> list[FileInfo]:
        with touching(self.files, "read"):
            return [each for each in self.files.entries(recursive=True) if each.is_file]

    def remove_files(self, paths: Iterable[str]) -> None:
        """By the paths that a listing gave."""
        with touching(self.files, "written"), ThreadPoolExecutor(_TRANSFERS) as threads:
            list(threads.map(self.files.remove, (path.removeprefix(f"{self.files.root}/") for path in paths)))

    def remove_empty_folders(self) -> None:
        if self.files.is_local:
            for folder in [*(each.path for each in reversed(self.files.entries(True))), self.files.root]:
                with suppress(OSError):
                    Path(folder).rmdir()


def picture_name(digest: bytes) -> str:
    return f"pictures/{digest.hex()[:2]}/{digest.hex()}"
