"""A file or a folder in an object store, with as much of `pathlib.Path` as reading a user's input takes."""

import errno
import io
import os
import posixpath
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path, PurePosixPath
from typing import IO, Any
from urllib.parse import parse_qs, quote, unquote

from pyarrow import fs

from iris_ray.errors import IrisError, RequestError, StoreError
from iris_ray.storage.atomic import atomic_folder, draft_name
from iris_ray.storage.files import URI_START, Directory, in_parallel

_PARTS = re.compile(
    r"(?P<scheme>s3|gs|gcs|abfss?|hdfs)://(?P<credentials>[^?]*:[^?]*@)?(?P<bucket>[^/?]*)(?P<key>[^?]*)(?P<options>.*)",
    re.DOTALL | re.IGNORECASE,
)
_LOCAL = re.compile(r"^file://(localhost(?=/))?", re.IGNORECASE)
_PUBLIC_OPTIONS = {"endpoint_override", "scheme", "region"}
_BUFFER_BYTES = 2**20
UNFINISHED = ".unfinished"
"""Marks a folder whose upload is under way, or was cut short."""


@dataclass(frozen=True)
class Uri:
    """As text it shows neither credentials nor options. The methods that reach the store raise OSError."""

    scheme: str
    bucket: str
    key: PurePosixPath
    """From "/"."""
    credentials: str = field(default="", repr=False)
    options: str = field(default="", repr=False)

    def __str__(self) -> str:
        return f"{self.scheme}://{self.bucket}{self.key}".rstrip("/")

    def __truediv__(self, name: str | Path) -> "Uri":
        return replace(self, key=PurePosixPath(posixpath.normpath(self.key / name)))

    @property
    def address(self) -> str:
        """All that opens it."""
        return f"{self.scheme}://{self.credentials}{self.bucket}{quote(str(self.key))}{self.options}"

    @property
    def may_hold_secrets(self) -> bool:
        """Azure takes a token among the options."""
        return bool(self.credentials or parse_qs(self.options[1:], keep_blank_values=True).keys() - _PUBLIC_OPTIONS)

    @property
    def name(self) -> str:
        return self.key.name

    @property
    def suffix(self) -> str:
        return self.key.suffix

    @property
    def parent(self) -> "Uri":
        return replace(self, key=self.key.parent)

    @property
    def directory(self) -> Directory:
        return _bucket(replace(self, key=PurePosixPath("/"))).under(str(self.key)[1:])

    def with_name(self, name: str) -> "Uri":
        return self.parent / name

    def is_file(self) -> bool:
        return self._info().is_file

    def is_dir(self) -> bool:
        return self._info().type == fs.FileType.Directory

    def exists(self) -> bool:
        return self._info().type != fs.FileType.NotFound

    def open(self, mode: str = "r", **text_options: Any) -> IO[Any]:
        files = self.directory
        if mode == "wb":
            return files.system.open_output_stream(files.root, compression=None)
        stream = io.BufferedReader(self._opened(), _BUFFER_BYTES)
        return stream if mode == "rb" else io.TextIOWrapper(stream, **text_options)

    def read_bytes(self) -> bytes:
        with self._opened() as file:
            return file.read()

    def _opened(self) -> Any:
        try:
            return self.parent.directory.open(self.name)
        except FileNotFoundError:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT)) from None

    def _info(self) -> fs.FileInfo:
        files = self.directory
        try:
            return files.system.get_file_info(files.root)
        except OSError as error:
            raise StoreError(f"{self} cannot be reached: {str(error).splitlines()[0]}") from None


AnyPath = Path | Uri


@cache
def _bucket(root: Uri) -> Directory:
    return Directory.at(root.address)


def as_uri(text: str) -> Uri | None:
    if not (parts := _PARTS.fullmatch(text)):
        return None
    scheme, credentials = parts["scheme"].lower(), parts["credentials"] or ""
    root = Uri(scheme, parts["bucket"], PurePosixPath("/"), credentials, parts["options"])
    return root / unquote(parts["key"]).lstrip("/")


def named_path(text: str, folder: AnyPath = Path()) -> AnyPath:
    """A URI, or a path from `folder`. Any other address is refused, or it would become a local folder such as `az:`."""
    if uri := as_uri(text):
        return uri
    if start := URI_START.match(text := _LOCAL.sub("", text)):
        hint = "" if start[2] else "; give it as a string, since a Path drops one of its slashes"
        raise StoreError(f"a URI must start with s3://, gs://, abfs:// or hdfs://, not {start[0]}{hint}")
    return folder / Path(text).expanduser()


def locate(given: str | AnyPath) -> AnyPath:
    """What a user named, as any process would find it."""
    path = given if isinstance(given, Uri) else named_path(str(given))
    return path if isinstance(path, Uri) else path.absolute()


def address_of(path: AnyPath) -> str:
    """The text that `locate` takes back."""
    return path.address if isinstance(path, Uri) else str(path)


def shown(name: str) -> str:
    """For a name that may be a URI with credentials."""
    return str(as_uri(name) or name)


def beside(file: AnyPath, name: str) -> AnyPath:
    """What a file names: a path from its own folder, or a URI. That must not choose the server that is asked."""
    if not (uri := as_uri(name)):
        return file.parent / name
    if uri.credentials or uri.options:
        raise RequestError(f"{uri} has credentials or options; give those in the environment")
    if isinstance(file, Uri) and (file.scheme, file.bucket) == (uri.scheme, uri.bucket):
        return replace(file, key=uri.key)
    return uri


def directory_at(folder: AnyPath) -> Directory:
    return folder.directory if isinstance(folder, Uri) else Directory.at(folder)


def download(folder: Uri, into: Path) -> None:
    def copy(listed: fs.FileInfo) -> None:
        # An object's name may hold anything, such as "..".
        if (path := (into / (name := files.name_of(listed))).resolve()).is_relative_to(into.resolve()):
            path.parent.mkdir(parents=True, exist_ok=True)
            with files.open(name) as source, path.open("wb") as target:
                shutil.copyfileobj(source, target, 16 * _BUFFER_BYTES)

    files = folder.directory
    in_parallel(copy, [each for each in files.entries(recursive=True) if each.is_file])


def upload(folder: Path, to: Uri, *last: str) -> None:
    """The files named `last` appear once all the others are there."""

    def copy(name: str) -> None:
        to.directory.write(name, (folder / name).read_bytes())

    names = {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}
    in_parallel(copy, names - {*last})
    in_parallel(copy, names & {*last})


@contextmanager
def local_copy(folder: AnyPath) -> Iterator[Path]:
    if isinstance(folder, Path):
        yield folder
        return
    with tempfile.TemporaryDirectory() as temporary:
        download(folder, copy := Path(temporary, folder.name))
        yield copy


@contextmanager
def local_outputs(files: Sequence[AnyPath]) -> Iterator[list[Path]]:
    """Where to write these files. For URIs, all that is written there is uploaded at the end, and these files last."""
    if not (uris := [file for file in files if isinstance(file, Uri)]):
        yield [file for file in files if isinstance(file, Path)]
        return
    if len(uris) < len(files) or len({uri / "/" for uri in uris}) > 1:
        raise IrisError(f"{' and '.join(map(str, files))} must both be paths, or be in one bucket")
    bucket, names = uris[0] / "/", [str(uri.key)[1:] for uri in uris]
    for uri in uris:  # A bucket that cannot be written is refused before the work.
        uri.parent.directory.write(probe := draft_name(), b"")
        uri.parent.directory.remove(probe)
    with tempfile.TemporaryDirectory() as temporary:
        yield [Path(temporary, name) for name in names]
        upload(Path(temporary), bucket, *names)


@contextmanager
def new_folder(folder: AnyPath, last: str = "") -> Iterator[Path]:
    """As `atomic_folder`. An object store cannot rename a folder, so there the file `last` says that it is whole."""
    if isinstance(folder, Path):
        with atomic_folder(folder) as draft:
            yield draft
        return
    with tempfile.TemporaryDirectory() as temporary:
        yield Path(temporary)
        if (folder / UNFINISHED).is_file():
            folder.parent.directory.remove_folder(folder.name)
        folder.directory.write(UNFINISHED, b"")
        upload(Path(temporary), folder, last)
        folder.directory.remove(UNFINISHED)
