"""Pictures that a Python caller holds. One that was keyed before, and cannot have changed, is not hashed again."""

import os
import time
from collections.abc import Mapping
from pathlib import Path

from PIL import Image

from iris_ray.schema.errors import RequestError
from iris_ray.schema.pictures import Picture, picture_from_bytes, picture_from_image, picture_from_path
from iris_ray.schema.segments import Segment, segment

_MAX_FILES = 200_000
_MAX_BYTES = 2**27
# A file's times can be as coarse as two seconds, so one this young may change again and keep them.
_SETTLED_NS = 2_000_000_000

_files: dict[str, tuple[tuple[int, ...], Segment]] = {}
# By `id`. Each segment keeps its bytes alive, so no other object can take that id.
_byte_strings: dict[int, Segment] = {}
_held_bytes = 0


def held_picture(value: object) -> Segment | None:
    """The segment of the one picture that a value stands for. A string is always text."""
    if isinstance(value, Path):
        return file_picture(str(value))
    if isinstance(value, bytes):
        return _byte_strings.get(id(value)) or _remember(value)
    if isinstance(value, Image.Image):
        return segment(picture_from_image(value))
    if isinstance(value, (bytearray, memoryview)):
        return segment(picture_from_bytes(bytes(value)))
    return None


def held_assets(assets: Mapping[str, object] | None) -> dict[str, Picture]:
    """Here a string is a path."""
    pictures = {}
    for name, value in (assets or {}).items():
        try:
            if not (held := file_picture(value) if isinstance(value, str) else held_picture(value)):
                raise RequestError("give a path, bytes or a Pillow image")
        except RequestError as error:
            raise error.at("assets", name) from None
        pictures[name] = held.pictures[0]
    return pictures


def file_picture(name: str) -> Segment:
    try:
        status = os.stat(name)  # noqa: PTH116 - this is half of what a warm candidate costs, and Path() would double it
    except (OSError, ValueError):
        return segment(picture_from_path(name))
    identity = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    known = _files.get(name)
    if known and known[0] == identity:
        return known[1]
    picture = segment(picture_from_path(name))
    if time.time_ns() - status.st_ctime_ns > _SETTLED_NS:
        if len(_files) >= _MAX_FILES:
            _files.clear()
        _files[name] = (identity, picture)
    return picture


def _remember(data: bytes) -> Segment:
    global _held_bytes
    picture = segment(picture_from_bytes(data))
    _byte_strings[id(data)] = picture
    _held_bytes += len(data) + 512
    if _held_bytes > _MAX_BYTES:
        _byte_strings.clear()
        _held_bytes = 0
    return picture
