"""The CPU actors' work on pictures, and the column in which it reaches the devices. Imports no torch."""

import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from iris_ray.errors import RequestError
from iris_ray.media.pictures import Patches, Picture, load_picture
from iris_ray.media.segments import Segment
from iris_ray.memory.blocks import KEY_BYTES
from iris_ray.models.patchify import Patchifier
from iris_ray.pipelines.rows import printable
from iris_ray.runtime.workers import WorkerGroup

_SIZES = pa.list_(pa.int32())
PATCHES = pa.large_list(
    pa.struct(
        {
            "digest": pa.binary(KEY_BYTES),
            "pixels": pa.large_binary(),
            "shape": _SIZES,
            "grid": _SIZES,
            "error": pa.utf8(),
        }
    )
)
"""A row's pictures. One that does not decode has an error, and no pixels."""


@dataclass(frozen=True)
class PatchMaker:
    patchifier: Patchifier
    max_pixels: int
    threads: int

    @classmethod
    def for_workers(cls, patchifier: Patchifier, max_pixels: int, workers: WorkerGroup | None) -> "PatchMaker":
        """Without actors, threads do the work of several."""
        return cls(patchifier, max_pixels, 1 if workers else min(8, os.cpu_count() or 1))

    def __call__(self, pictures_by_row: Sequence[Sequence[Picture]]) -> pa.Array:
        distinct = {each.digest: each for pictures in pictures_by_row for each in pictures}
        with ThreadPoolExecutor(self.threads) as threads:
            cells = dict(zip(distinct, threads.map(self._cell, distinct.values()), strict=True))
        return pa.array([[cells[each.digest] for each in pictures] for pictures in pictures_by_row], PATCHES)

    def _cell(self, picture: Picture) -> dict[str, Any]:
        try:
            patches = self.patchifier(load_picture(picture, self.max_pixels))
        except RequestError as error:
            return {"digest": picture.digest, "error": printable(error.message)}
        pixels = patches.pixels
        return {"digest": picture.digest, "pixels": pixels.tobytes(), "shape": pixels.shape, "grid": patches.grid}


def read_patches(column: pa.ChunkedArray) -> tuple[dict[bytes, Patches], dict[bytes, str]]:
    """By digest: views of the pixels, and why the others did not decode."""
    patches, errors = {}, {}
    for cell in (cell for row in column for cell in row.values or ()):
        if cell["error"].is_valid:
            errors[cell["digest"].as_py()] = cell["error"].as_py()
        else:
            pixels = np.frombuffer(cell["pixels"].as_buffer(), np.uint8).reshape(cell["shape"].as_py())
            patches[cell["digest"].as_py()] = Patches(pixels, tuple(cell["grid"].as_py()))
    return patches, errors


def with_patches(content: Segment, patches: Mapping[bytes, Patches], errors: Mapping[bytes, str]) -> Segment:
    """Raises RequestError for a picture that did not decode."""
    for picture in (each for each in content.pictures if each.digest in errors):
        raise RequestError(errors[picture.digest])
    parts = (part if isinstance(part, str) else part._replace(patches=patches[part.digest]) for part in content.parts)
    return Segment(content.key, tuple(parts))
