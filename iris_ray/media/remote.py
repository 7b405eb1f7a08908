"""Pictures that a file names, on a disk or in an object store."""

from collections.abc import Sequence
from pathlib import Path

from iris_ray.errors import RequestError, StoreError
from iris_ray.media.cache import file_segment
from iris_ray.media.pictures import Picture, picture_from_bytes
from iris_ray.storage.files import cause_of, in_parallel
from iris_ray.storage.lru import LRUCache
from iris_ray.storage.uri import AnyPath, Uri

# Only commands read these, and a command takes each object as it first finds it.
_fetched: LRUCache[Picture] = LRUCache(2**28)


def picture_from_uri(uri: Uri) -> Picture:
    """Any failure but a missing object is the store's, and must not pass for a bad row."""
    if known := _fetched.get(uri):
        return known
    try:
        data = uri.read_bytes()
    except OSError as error:
        if not isinstance(error, FileNotFoundError) and uri.is_file():
            raise StoreError(f"{uri} cannot be read: {cause_of(error)}") from None
        raise RequestError(f"{uri} cannot be read: there is no such file") from None
    return _fetched.put(uri, picture_from_bytes(data, str(uri)), len(data))


def pictures_at(paths: Sequence[AnyPath]) -> list[Picture]:
    in_parallel(picture_from_uri, {each for each in paths if isinstance(each, Uri) and not _fetched.peek(each)})
    return [file_segment(str(each)).pictures[0] if isinstance(each, Path) else picture_from_uri(each) for each in paths]
