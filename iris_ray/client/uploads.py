"""Takes the pictures out of a request, so that each can travel as its digest or as its file."""

import os
import re
from collections.abc import Collection, Mapping
from typing import Any

from PIL import Image

from iris_ray.errors import RequestError
from iris_ray.media.cache import PictureCache, asset_pictures, picture_segment
from iris_ray.media.pictures import Picture, file_bytes, picture_from_bytes

_MAX_DEPTH = 200


class Uploads:
    """The pictures of one request, by placeholder."""

    def __init__(self, assets: Mapping[str, Any] | None, png_cache: PictureCache) -> None:
        """`png_cache` keeps the PNG of each Pillow image, which takes longer to make than a request to answer."""
        self._png_cache, self._tag = png_cache, os.urandom(4).hex()
        self._pictures = {name: self._as_file(each) for name, each in asset_pictures(assets).items()}

    def pack(self, value: Any, depth: int = 0) -> Any:
        """As JSON, with a placeholder for each picture."""
        if picture := picture_segment(value):
            name = f"<{self._tag}:{len(self._pictures)}>"
            self._pictures[name] = self._as_file(picture.pictures[0])
            return name
        if depth > _MAX_DEPTH:
            raise RequestError(f"the request is nested more than {_MAX_DEPTH} deep")
        if isinstance(value, Mapping):
            return {str(key): self.pack(each, depth + 1) for key, each in value.items()}
        return [self.pack(each, depth + 1) for each in value] if isinstance(value, (list, tuple)) else value

    def contents(self, wanted: Collection[str] | None) -> tuple[dict[str, Any], dict[str, bytes]]:
        """The request's `assets`, and by part, the files of the digests that are wanted. None wants all."""
        assets: dict[str, Any] = {}
        files = {}
        for name, picture in self._pictures.items():
            digest = picture.digest.hex()
            if wanted is None or digest in wanted:
                assets[name] = {"part": digest}
                if digest not in files:
                    files[digest] = file_bytes(picture)
            else:
                assets[name] = {"digest": digest}
        return assets, files

    def with_labels(self, message: str) -> str:
        """The server knows a picture by a placeholder that the caller never saw."""
        return re.sub(f"assets\\.(<{self._tag}:\\d+>)", lambda found: self._pictures[found[1]].label, message)

    def without_placeholders(self, reply: bytes) -> bytes:
        """A score's legend repeats its levels."""
        tag = f"<{self._tag}:".encode()
        return re.sub(tag + rb"\d+>", b"<picture>", reply) if tag in reply else reply

    def _as_file(self, picture: Picture) -> Picture:
        if not isinstance(picture.source, Image.Image):
            return picture
        if not isinstance(file := self._png_cache.get(picture.digest), Picture):
            self._png_cache.put(picture.digest, file := picture_from_bytes(file_bytes(picture)))
        return file
