"""Pictures that were keyed before, so that a repeated request costs no hashing, upload or decoding."""

import os
from collections.abc import Hashable, Mapping
from pathlib import Path

from PIL import Image

from iris_ray.errors import RequestError
from iris_ray.media.pictures import Picture, picture_from_bytes, picture_from_image, picture_from_path
from iris_ray.media.segments import Segment, segment
from iris_ray.storage.local import file_version, has_settled
from iris_ray.storage.lru import LRUCache

_ENTRY_BYTES = 1024
_MAX_FILES = 200_000
_MAX_BYTES = 2**27

_files: LRUCache[tuple[tuple[int, ...], Segment]] = LRUCache(_MAX_FILES)
# By `id`. Each segment keeps its bytes alive, so no other object can take that id.
_byte_strings: LRUCache[Segment] = LRUCache(_MAX_BYTES)


class PictureCache:
    """Files by their digest, and crops by their screenshot and box. Threads may share it.

    In a crop's place it may hold a string, which says why the box shows nothing.
    """

    def __init__(self, budget_bytes: int) -> None:
        self._cache: LRUCache[Picture | str] = LRUCache(budget_bytes)

    def get(self, key: Hashable) -> Picture | str | None:
        return self._cache.get(key)

    def put(self, key: Hashable, value: Picture | str) -> None:
        source = None if isinstance(value, str) else value.source
        pixels = source.width * source.height if isinstance(source, Image.Image) else 0
        if self._cache.get(key) is None:
            self._cache.put(key, value, _ENTRY_BYTES + (len(source) if isinstance(source, bytes) else 4 * pixels))

    def with_file(self, picture: Picture) -> Picture:
        """Keeps a file that was sent, and gives it to a picture that came as its digest alone."""
        if isinstance(picture.source, bytes):
            self.put(picture.digest, picture)
        elif picture.source is None and isinstance(cached := self.get(picture.digest), Picture):
            return picture._replace(source=cached.source)
        return picture

    def with_files(self, content: Segment) -> Segment:
        return Segment(content.key, tuple(p if isinstance(p, str) else self.with_file(p) for p in content.parts))


def picture_segment(value: object) -> Segment | None:
    """The segment of the one picture that a value stands for. A string is always text."""
    if isinstance(value, Path):
        return file_segment(str(value))
    if isinstance(value, bytes):
        return _byte_strings.peek(id(value)) or _bytes_segment(value)
    if isinstance(value, Image.Image):
        return segment(picture_from_image(value))
    if isinstance(value, (bytearray, memoryview)):
        return segment(picture_from_bytes(bytes(value)))
    return None


def asset_pictures(assets: Mapping[str, object] | None) -> dict[str, Picture]:
    """Here a string is a path."""
    pictures = {}
    for name, value in (assets or {}).items():
        try:
            if not (found := file_segment(value) if isinstance(value, str) else picture_segment(value)):
                raise RequestError("give a path, bytes or a Pillow image")
        except RequestError as error:
            raise error.at("assets", name) from None
        pictures[name] = found.pictures[0]
    return pictures


def file_segment(name: str) -> Segment:
    try:
        status = os.stat(name)  # noqa: PTH116 - this is half of what a warm candidate costs, and Path() would double it
    except (OSError, ValueError):
        return segment(picture_from_path(name))
    identity = file_version(status)
    cached = _files.peek(name)
    if cached and cached[0] == identity:
        return cached[1]
    picture = segment(picture_from_path(name))
    if has_settled(status):
        _files.put(name, (identity, picture))
    return picture


def _bytes_segment(data: bytes) -> Segment:
    return _byte_strings.put(id(data), segment(picture_from_bytes(data)), len(data) + 512)
