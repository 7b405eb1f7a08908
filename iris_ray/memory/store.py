"""Blocks on disk: `blocks/<fingerprint>/<id>.safetensors`. Any number of processes may share a store."""

import json
import logging
import os
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
from blake3 import blake3
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from iris_ray.memory.blocks import Block, split_keys
from iris_ray.schema.errors import StoreError

FORMAT_VERSION = 1
_ARRAYS = ("keys", "offsets", "values", "tags")
_SUFFIX = ".safetensors"

logger = logging.getLogger(__name__)


class BlockLostError(Exception):
    """The block is damaged, or another process has merged it into a larger one."""


def store_folder(folder: Path) -> Path:
    """Absolute. A `Path` has already turned a URI's two slashes into one."""
    if uri := re.match(r"([A-Za-z][\w+.-]+):/", str(folder)):
        raise StoreError(f"a store must be a folder; this release cannot open a {uri[1]}:// address")
    if "\0" in str(folder):
        raise StoreError("a store's path cannot hold a NUL character")
    return folder.expanduser().absolute()


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = store_folder(folder)
        marker = self.folder / "store.json"
        try:
            if not marker.exists():
                _write_atomically(marker, json.dumps({"format_version": FORMAT_VERSION}).encode())
            version = json.loads(marker.read_bytes())["format_version"]
        except OSError as error:
            raise StoreError(f"the store {self.folder} cannot be opened: {error.strerror}") from None
        except (ValueError, KeyError, TypeError):
            raise StoreError(f"{marker} is damaged, or is not an Iris Ray store's") from None
        if version != FORMAT_VERSION:
            raise StoreError(f"the store {self.folder} has format {version}; this release reads {FORMAT_VERSION}")

    def block_ids(self, space: str) -> list[str]:
        """Oldest first."""
        return sorted(path.stem for path in (self.folder / "blocks" / space).glob(f"*{_SUFFIX}"))

    def describe(self, space: str, id: str) -> tuple[list[bytes], int]:
        """A block's keys and its size in bytes, without reading its values."""
        with self._opened(space, id) as file:
            return split_keys(file.get_tensor("keys")), self._path(space, id).stat().st_size

    def read(self, space: str, id: str) -> Block:
        with self._opened(space, id) as file:
            keys, offsets, values, tags = arrays = [file.get_tensor(name) for name in _ARRAYS]
            if file.metadata()["checksum"] != _checksum(arrays):
                raise ValueError("its checksum is wrong")
            return Block(keys, offsets, values, tags, id)

    def write(self, space: str, block: Block) -> None:
        arrays = [np.ascontiguousarray(a) for a in (block.keys_NB, block.offsets_N1, block.values_TW, block.tags_NG)]
        stamp = {"format_version": str(FORMAT_VERSION), "fingerprint": space, "checksum": _checksum(arrays)}
        try:
            _write_atomically(self._path(space, block.id), save(dict(zip(_ARRAYS, arrays, strict=True)), stamp))
        except OSError as error:
            raise StoreError(f"the store {self.folder} cannot be written: {error.strerror}") from None

    def remove(self, space: str, id: str) -> None:
        with suppress(OSError):  # A block that stays only repeats entries that another one holds.
            self._path(space, id).unlink()

    def _path(self, space: str, id: str) -> Path:
        return self.folder / "blocks" / space / f"{id}{_SUFFIX}"

    @contextmanager
    def _opened(self, space: str, id: str) -> Iterator[safe_open]:
        path = self._path(space, id)
        try:
            with safe_open(path, "numpy") as file:
                if (file.metadata() or {})["fingerprint"] != space:
                    raise ValueError("it belongs to another encoder")
                yield file
        except OSError:
            raise BlockLostError from None
        except (SafetensorError, ValueError, KeyError, TypeError) as error:
            logger.warning("The block %s is damaged (%s). Its candidates will be encoded again.", path, error)
            with suppress(OSError):
                path.rename(path.with_suffix(".damaged"))
            raise BlockLostError from None


def _checksum(arrays: list[np.ndarray]) -> str:
    hasher = blake3()
    for array in arrays:
        hasher.update(f"{array.dtype} {array.shape}".encode()).update(array.reshape(-1).view(np.uint8).data)
    return hasher.hexdigest()


def _write_atomically(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{secrets.token_hex(8)}.draft")
    try:
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
