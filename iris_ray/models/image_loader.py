"""Feeds pictures to a vision tower: threads decode and resize a bounded number of them ahead of it."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from iris_ray.errors import RequestError
from iris_ray.media.pictures import Patches, Picture, load_picture
from iris_ray.media.segments import Segment
from iris_ray.models.backbone import Backbone
from iris_ray.models.inputs import token_batches

_THREADS = min(8, os.cpu_count() or 1)
_PREFETCH = 16 * _THREADS

T = TypeVar("T")


class ImageLoader:
    def __init__(self, backbone: Backbone, max_pixels: int) -> None:
        self._backbone, self._max_pixels = backbone, max_pixels
        self._threads = ThreadPoolExecutor(_THREADS, thread_name_prefix="iris-pictures")

    def map(
        self, encode: Callable[[Sequence[Any]], Sequence[T]], pictures: Sequence[Picture]
    ) -> tuple[dict[bytes, T], dict[bytes, RequestError]]:
        """By digest: what `encode` makes of the pictures that decode, a batch at a time, and why the others don't."""
        results: dict[bytes, T] = {}
        errors: dict[bytes, RequestError] = {}

        def costed() -> Iterator[tuple[tuple[bytes, Any], int]]:
            for picture, future in self._prefetch(pictures):
                try:
                    preprocessed = future.result()
                except RequestError as error:
                    errors[picture.digest] = error
                else:
                    yield (picture.digest, preprocessed), preprocessed.tokens

        for batch in token_batches(costed(), self._backbone.token_budget):
            digests, preprocessed = zip(*batch, strict=True)
            results.update(zip(digests, encode(preprocessed), strict=True))
        return results, errors

    def _prefetch(self, pictures: Sequence[Picture]) -> Iterator[tuple[Picture, Future[Any]]]:
        waiting: deque[tuple[Picture, Future[Any]]] = deque()
        for picture in pictures:
            waiting.append((picture, self._threads.submit(self._load, picture)))
            if len(waiting) > _PREFETCH:
                yield waiting.popleft()
        yield from waiting

    def _load(self, picture: Picture) -> Patches:
        return picture.patches or self._backbone.preprocess(load_picture(picture, self._max_pixels))


def check_decoded(content: Segment, errors: Mapping[bytes, RequestError]) -> None:
    """Raises the error of the first of its pictures that did not decode."""
    for picture in content.pictures:
        if picture.digest in errors:
            raise errors[picture.digest]
