"""Files under one root, on a local disk or on any `pyarrow.fs` filesystem. Each appears whole or not at all."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import pyarrow as pa
from platformdirs import user_cache_path, user_data_path
from pyarrow import fs

from iris_ray.errors import StoreError
from iris_ray.storage.atomic import draft_name, write_atomically

URI_START = re.compile(r"([A-Za-z][\w+.-]+):/(/?)")
"""Also after a `Path` has dropped one of the slashes."""
_OBJECT_STORES = ("s3", "gcs", "abfs")
_MAX_TRANSFERS = 16
_OWNER_ONLY = 0o700

Item = TypeVar("Item")
Result = TypeVar("Result")


def absolute(location: str | Path) -> str:
    """A URI as it is, and a folder as any process would find it."""
    if "\0" in (text := str(location)):
        raise StoreError("a store's path cannot hold a NUL character")
    if not (uri := URI_START.match(text)):
        return str(Path(text).expanduser().absolute())
    if not uri[2]:
        raise StoreError(f"give the store's {uri[1]}:// address as a string; a Path drops one of its slashes")
    return uri[1].lower() + text[uri.end(1) :]


def cause_of(error: Exception) -> str:
    return os.strerror(number) if (number := getattr(error, "errno", None)) else str(error).partition("\n")[0]


def in_parallel(transfer: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """For work that mostly waits, as each request to an object store does."""
    if len(items := list(items)) < 2:
        return list(map(transfer, items))
    with ThreadPoolExecutor(_MAX_TRANSFERS) as threads:
        return list(threads.map(transfer, items))


def protect_if_default(location: str | Path) -> None:
    """A store in the user's data or cache folder is for that user alone, whatever made it."""
    if Path(location) in (base("iris-ray") / "store" for base in (user_data_path, user_cache_path)):
        with suppress(OSError):
            Path(location).chmod(_OWNER_ONLY)


@dataclass(frozen=True)
class Directory:
    """Names are relative, with slashes. The methods raise OSError."""

    system: fs.FileSystem
    root: str
    label: str
    """The root, for messages: without a URI's credentials and options."""
    top: Path | None = None
    """The local folder that all of it lies in. If a write has to create it, nobody else may enter it."""

    @classmethod
    def at(cls, location: str | Path) -> "Directory":
        if not URI_START.match(location := absolute(location)):
            protect_if_default(location)
            return cls(fs.LocalFileSystem(), Path(location).as_posix(), location, Path(location))
        label = re.sub(r"//.*@", "//", location).partition("?")[0].rstrip("/")
        try:
            system, root = fs.FileSystem.from_uri(location)
        except (OSError, pa.ArrowException) as error:
            raise StoreError(
                f"the store {label} cannot be opened: {cause_of(error).replace(location, label)}"
            ) from None
        return cls(system, root.rstrip("/"), label, Path(root) if system.type_name == "local" else None)

    @property
    def is_local(self) -> bool:
        return self.system.type_name == "local"

    def under(self, name: str) -> "Directory":
        return replace(self, root=f"{self.root}/{name}", label=f"{self.label}/{name}") if name else self

    def entries(self, recursive: bool = False) -> list[fs.FileInfo]:
        """Sorted, and empty where there is no such folder."""
        while True:
            with suppress(FileNotFoundError):  # A file went between the listing and the look at it.
                found = self.system.get_file_info(fs.FileSelector(self.root, allow_not_found=True, recursive=recursive))
                return sorted(found, key=lambda each: each.path)

    def stems(self, suffix: str) -> list[str]:
        return [each.base_name.removesuffix(suffix) for each in self.entries() if each.base_name.endswith(suffix)]

    def folders(self) -> list[str]:
        return [each.base_name for each in self.entries() if not each.is_file]

    def exist(self, names: Sequence[str]) -> list[bool]:
        return [each.is_file for each in self.system.get_file_info([f"{self.root}/{name}" for name in names])]

    def open(self, name: str) -> pa.NativeFile:
        return self.system.open_input_file(f"{self.root}/{name}")

    def read(self, name: str) -> bytes:
        with self.open(name) as file:
            return file.read()

    def write(self, name: str, data: bytes | pa.Buffer) -> None:
        path = f"{self.root}/{name}"
        if self.system.type_name in _OBJECT_STORES:
            self._upload(path, data)
            return
        folder = self._make_folder_for(path)
        if self.is_local:
            write_atomically(Path(path), data, fsync=True)
            return
        draft = f"{folder}/{draft_name()}"
        try:
            self._upload(draft, data)
            self.system.move(draft, path)
        except BaseException:
            with suppress(OSError):
                self.system.delete_file(draft)
            raise

    def _make_folder_for(self, path: str) -> str:
        if self.top:
            self.top.mkdir(_OWNER_ONLY, parents=True, exist_ok=True)
        self.system.create_dir(folder := path.rpartition("/")[0])
        return folder

    def _upload(self, path: str, data: bytes | pa.Buffer) -> None:
        with self.system.open_output_stream(path, compression=None) as file:
            file.write(data)

    def sync(self) -> None:
        """Makes the names in this folder outlast a power cut."""
        if self.is_local and os.name == "posix":
            descriptor = os.open(self.root, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)

    def rename(self, name: str, new: str) -> None:
        """Does nothing if the file is gone. On an object store this is a copy, and then a removal."""
        if self.system.type_name not in _OBJECT_STORES:
            self._make_folder_for(f"{self.root}/{new}")
        try:
            self.system.move(f"{self.root}/{name}", f"{self.root}/{new}")
        except FileNotFoundError:
            pass
        except OSError:  # Which is all that an object store says of a missing file here.
            if any(self.exist([name])):
                raise

    def touch(self, name: str) -> None:
        """Notes a use in the file's time, where the filesystem allows that."""
        if self.is_local:
            with suppress(OSError):
                os.utime(f"{self.root}/{name}")

    def name_of(self, listed: fs.FileInfo) -> str:
        return listed.path.removeprefix(f"{self.root}/")

    def remove(self, name: str) -> None:
        with suppress(FileNotFoundError):
            self.system.delete_file(f"{self.root}/{name}")

    def remove_folder(self, name: str) -> None:
        with suppress(FileNotFoundError):
            self.system.delete_dir(f"{self.root}/{name}")
