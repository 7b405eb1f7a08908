"""Blocks at rest: `blocks/<fingerprint>/<id>.safetensors`. Any number of processes may share a store."""

import json
import logging
import zlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from blake3 import blake3
from pyarrow.fs import FileInfo
from safetensors.numpy import save

from iris_ray.errors import StoreError
from iris_ray.memory.blocks import Block
from iris_ray.storage.files import Directory, Result, cause_of, in_parallel

FORMAT_VERSION = 1
_ARRAYS = ("keys", "offsets", "values", "tags")
_DTYPES = {"U8": np.uint8, "U16": np.uint16, "U32": np.uint32, "I32": np.int32, "I64": np.int64, "F32": np.float32}
_SUFFIX, _DAMAGED = ".safetensors", ".damaged"
_HEAD_BYTES = 2**16
_CHECKSUMS = "entry_checksums"
_READ_WHOLE_BYTES = 2**22

logger = logging.getLogger(__name__)


class BlockLostError(Exception):
    """The block is damaged or unreadable, or another process has merged it into a larger one."""


@contextmanager
def store_errors(files: Directory, verb: str) -> Iterator[None]:
    """Turns an OSError into a StoreError that says what cannot be done to the store."""
    try:
        yield
    except OSError as error:
        raise StoreError(f"the store {files.label} cannot be {verb}: {cause_of(error)}") from None


@dataclass(frozen=True, eq=False)
class BlockLayout:
    """All of a stored block but its values, and where those lie in its file."""

    id: str
    keys_NB: np.ndarray
    offsets_N1: np.ndarray
    tags_NG: np.ndarray
    checksums_N: np.ndarray | None
    """Of each entry. A block without them is read whole."""
    values_start: int
    dtype: np.dtype
    width: int


class BlockStore:
    """The memory's, or one pool's."""

    def __init__(self, files: Directory) -> None:
        self.files = files

    def spaces(self) -> list[str]:
        with store_errors(self.files, "read"):
            return self.files.under("blocks").folders()

    def block_ids(self, space: str) -> list[str]:
        """Oldest first."""
        return list(self.listing(space))

    def listing(self, space: str) -> dict[str, FileInfo]:
        with store_errors(self.files, "read"):
            found = self._folder(space).entries()
        return {each.base_name.removesuffix(_SUFFIX): each for each in found if each.path.endswith(_SUFFIX)}

    def damaged(self, space: str) -> list[str]:
        """Where each block that was set aside lay."""
        folder = self._folder(space)
        return [f"{folder.label}/{id}{_SUFFIX}" for id in folder.stems(_DAMAGED)]

    def describe(self, space: str, id: str) -> tuple[np.ndarray, int]:
        """A block's keys and its size in bytes, without reading its values."""
        with self._opened(space, id) as file:
            return _Header(file, space).array("keys"), file.size()

    def layout(self, space: str, id: str) -> BlockLayout:
        with self._opened(space, id) as file:
            header = _Header(file, space)
            keys, offsets, tags = map(header.array, ("keys", "offsets", "tags"))
            checksums, values = (
                header.array(_CHECKSUMS) if _CHECKSUMS in header.entries else None,
                header.entries["values"],
            )
            start, dtype = header.start + values["data_offsets"][0], np.dtype(_DTYPES[values["dtype"]])
            return BlockLayout(id, keys, offsets, tags, checksums, start, dtype, values["shape"][1])

    def read_entries(self, space: str, layout: BlockLayout, entries: Sequence[int]) -> list[np.ndarray]:
        """Their values alone, from a block that has `checksums_N`."""

        def read(entry: int) -> np.ndarray:
            assert layout.checksums_N is not None
            first, last = (layout.offsets_N1[entry : entry + 2] * layout.width * layout.dtype.itemsize).tolist()
            if not 0 <= first <= last <= file.size():
                raise ValueError("its offsets are wrong")
            values = np.frombuffer(file.read_at(last - first, layout.values_start + first), layout.dtype)
            if _entry_checksum(layout.keys_NB[entry], layout.tags_NG[entry], values) != layout.checksums_N[entry]:
                raise ValueError("its checksum is wrong")
            return values.reshape(-1, layout.width)

        with self._opened(space, layout.id) as file:
            return list(map(read, entries)) if self.files.is_local else in_parallel(read, entries)

    def read(self, space: str, id: str) -> Block:
        with self._opened(space, id) as file:
            header, start = _header(data := memoryview(file.read_buffer()).cast("B"), space)
            keys, offsets, values, tags = arrays = [_array(data[start:], header[name]) for name in _ARRAYS]
            if header["__metadata__"]["checksum"] != _checksum(arrays):
                raise ValueError("its checksum is wrong")
            return Block(keys, offsets, values, tags, id)

    def verify(self, space: str) -> None:
        """Sets the damaged ones aside."""
        for id in self.block_ids(space):
            with suppress(BlockLostError):
                self.read(space, id)

    def write(self, space: str, block: Block) -> None:
        arrays = [np.ascontiguousarray(a) for a in (block.keys_NB, block.offsets_N1, block.values_TW, block.tags_NG)]
        metadata = {"format_version": str(FORMAT_VERSION), "fingerprint": space, "checksum": _checksum(arrays)}
        tensors = dict(zip(_ARRAYS, arrays, strict=True))
        if block.holds_image_features and block.nbytes > _READ_WHOLE_BYTES:
            entries = zip(block.keys_NB, block.tags_NG, map(block.entry, range(len(block))), strict=True)
            tensors[_CHECKSUMS] = np.array([_entry_checksum(*each) for each in entries], np.uint32)
        with store_errors(self.files, "written"):
            self._folder(space).write(block.id + _SUFFIX, save(tensors, metadata))

    def touch(self, space: str, id: str) -> None:
        self._folder(space).touch(id + _SUFFIX)

    def rename(self, space: str, id: str, new: str) -> None:
        with store_errors(self.files, "written"):
            self._folder(space).rename(id + _SUFFIX, new + _SUFFIX)

    def remove(self, space: str, id: str) -> None:
        with suppress(OSError):  # A block that stays only repeats entries that another one holds.
            self._folder(space).remove(id + _SUFFIX)

    def forget_damage(self, space: str) -> None:
        with store_errors(self.files, "written"):
            for id in self._folder(space).stems(_DAMAGED):
                self._folder(space).remove(id + _DAMAGED)

    def _folder(self, space: str) -> Directory:
        return self.files.under(f"blocks/{space}")

    @contextmanager
    def _opened(self, space: str, id: str) -> Iterator[pa.NativeFile]:
        folder = self._folder(space)
        path = f"{folder.label}/{id}{_SUFFIX}"
        try:
            with folder.open(id + _SUFFIX) as file:
                yield file
        except OSError as error:
            raise BlockLostError(f"the block {path} cannot be read: {cause_of(error)}") from None
        except (ValueError, KeyError, TypeError) as error:
            logger.warning("The block %s is damaged (%s). Its candidates must be encoded again.", path, error)
            with suppress(OSError):
                folder.rename(id + _SUFFIX, id + _DAMAGED)
            raise BlockLostError(f"the block {path} is damaged") from None


class Store(BlockStore):
    """A store's root. Opening it creates it, or checks its format version."""

    def __init__(self, location: str | Path) -> None:
        super().__init__(files := Directory.at(location))
        try:
            with store_errors(files, "opened"):
                if not any(files.exist(["store.json"])):
                    files.write("store.json", json.dumps({"format_version": FORMAT_VERSION}).encode())
                version = json.loads(files.read("store.json"))["format_version"]
        except (ValueError, KeyError, TypeError):
            raise StoreError(f"{files.label}/store.json is damaged, or is not an Iris Ray store's") from None
        if version != FORMAT_VERSION:
            raise StoreError(f"the store {files.label} has format {version}; this release reads {FORMAT_VERSION}")


class WriteBehindStore(BlockStore):
    """Writes in a background thread. A block can be listed and read from the moment that it is given."""

    def __init__(self, files: Directory) -> None:
        super().__init__(files)
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="iris-store")
        self._pending_writes: dict[tuple[str, str], Block] = {}
        self._pending_removals: set[tuple[str, str]] = set()
        self._failed = False

    def flush(self) -> Future[None]:
        """Done when all that was given so far is."""
        return self._thread.submit(lambda: None)

    def block_ids(self, space: str) -> list[str]:
        written = {id for each, id in list(self._pending_writes) if each == space}
        removed = {id for each, id in list(self._pending_removals) if each == space}
        return sorted((written | set(super().block_ids(space))) - removed)

    def read(self, space: str, id: str) -> Block:
        return self._pending_writes.get((space, id)) or super().read(space, id)

    def write(self, space: str, block: Block) -> None:
        self._pending_writes[space, block.id] = block
        self._thread.submit(self._write, space, block)

    def remove(self, space: str, id: str) -> None:
        self._pending_removals.add((space, id))
        self._thread.submit(self._remove, space, id)

    def _write(self, space: str, block: Block) -> None:
        try:
            super().write(space, block)
            self._failed = False
        except StoreError as error:
            logger.warning("%s. New candidates are kept in RAM alone.", error)
            self._failed = True
        finally:
            del self._pending_writes[space, block.id]

    def _remove(self, space: str, id: str) -> None:
        if not self._failed:  # Or the block that it was merged into is not there.
            super().remove(space, id)
        self._pending_removals.discard((space, id))


def unless_lost(read: Callable[[str], Result], ids: Sequence[str]) -> dict[str, Result | None]:
    """Reads several blocks at once. One that is lost gives None."""

    def attempt(id: str) -> Result | None:
        with suppress(BlockLostError):
            return read(id)
        return None

    return dict(zip(ids, in_parallel(attempt, ids), strict=True))


class _Header:
    """Reads single arrays of a block's file."""

    def __init__(self, file: pa.NativeFile, space: str) -> None:
        self._file, self._head = file, file.read_at(min(_HEAD_BYTES, file.size()), 0)
        self.entries, self.start = _header(self._head, space)
        if self.start + max(self.entries[name]["data_offsets"][1] for name in _ARRAYS) != file.size():
            raise ValueError("its size is wrong")

    def array(self, name: str) -> np.ndarray:
        entry = self.entries[name]
        first, last = (self.start + offset for offset in entry["data_offsets"])
        data = self._head[first:last] if last <= len(self._head) else self._file.read_at(last - first, first)
        return np.frombuffer(data, _DTYPES[entry["dtype"]]).reshape(entry["shape"])


def _entry_checksum(key_B: np.ndarray, tags_G: np.ndarray, values: np.ndarray) -> int:
    return zlib.crc32(np.ascontiguousarray(values).data, zlib.crc32(key_B.tobytes() + tags_G.tobytes()))


def _header(head: bytes | memoryview, space: str) -> tuple[dict[str, Any], int]:
    """The safetensors header at the start of a file, and where the data starts."""
    if (start := 8 + int.from_bytes(head[:8], "little")) > len(head):
        raise ValueError("it is cut short")
    if (header := json.loads(bytes(head[8:start])))["__metadata__"]["fingerprint"] != space:
        raise ValueError("it belongs to another encoder")
    return header, start


def _array(data: memoryview, entry: dict[str, Any]) -> np.ndarray:
    """A view, where safetensors' own reader would copy."""
    return np.frombuffer(data[slice(*entry["data_offsets"])], _DTYPES[entry["dtype"]]).reshape(entry["shape"])


def _checksum(arrays: list[np.ndarray]) -> str:
    hasher = blake3()
    for array in arrays:
        hasher.update(f"{array.dtype} {array.shape}".encode()).update(array.reshape(-1).view(np.uint8).data)
    return hasher.hexdigest()
