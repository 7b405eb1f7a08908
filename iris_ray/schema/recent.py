"""What lets a request that comes again cost no upload and no decoding: its state's files, screenshots and crops."""

import threading
from collections.abc import Hashable

from PIL import Image

from iris_ray.schema.cache import ByteCache
from iris_ray.schema.pictures import Picture
from iris_ray.schema.segments import Segment

_ENTRY_BYTES = 1024


class RecentPictures:
    """Threads may share it."""

    def __init__(self, budget_bytes: int) -> None:
        self._cache: ByteCache[Picture | str] = ByteCache(budget_bytes)
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> Picture | str | None:
        with self._lock:
            return self._cache.get(key)

    def put(self, key: Hashable, value: Picture | str) -> None:
        source = None if isinstance(value, str) else value.source
        pixels = source.width * source.height if isinstance(source, Image.Image) else 0
        with self._lock:
            if self._cache.get(key) is None:
                self._cache.put(key, value, _ENTRY_BYTES + (len(source) if isinstance(source, bytes) else 4 * pixels))

    def with_file(self, picture: Picture) -> Picture:
        """Keeps a file that was sent, and gives it to a picture that came as its digest alone."""
        if isinstance(picture.source, bytes):
            self.put(picture.digest, picture)
        elif picture.source is None and isinstance(known := self.get(picture.digest), Picture):
            return picture._replace(source=known.source)
        return picture

    def with_files(self, content: Segment) -> Segment:
        return Segment(content.key, tuple(p if isinstance(p, str) else self.with_file(p) for p in content.parts))
