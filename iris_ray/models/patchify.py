"""How each family sizes a picture and cuts it up. Imports no torch, so that CPU actors start at once and stay small."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from iris_ray.media.pictures import Patches

Patchifier = Callable[[Image.Image], Patches]
"""Takes an RGB picture of any shape. It is thread-safe, holds no weights, and can be pickled."""

MAX_ASPECT = 200
"""The longest side over the shortest that Qwen's processor accepts."""
SMOLVLM_LONGEST_SIDE = 2048
"""The processor scales to this before it makes the tile. Going straight to the tile gives other pixels."""
SMOLVLM_MAGNIFICATION = 2
"""The model has only seen magnified pictures. At their own size, it names half as many small photos."""
_MAX_STRIP_LENGTH = 32 * MAX_ASPECT


@dataclass(frozen=True)
class SquarePatchifier:
    """A dual encoder's. The pixels stay [height, width, RGB], as its first convolution does the cutting."""

    side: int
    patch: int
    resample: Image.Resampling
    crops_centre: bool
    """Or else it stretches the picture."""

    def __call__(self, image: Image.Image) -> Patches:
        square = image.resize((self.side,) * 2, self.resample, self._centre(image.size) if self.crops_centre else None)
        return Patches(np.asarray(square), (self.side // self.patch,) * 2)

    def _centre(self, size: tuple[int, int]) -> tuple[float, float, float, float]:
        """The library scales the shorter side and then crops. Scaling the centre alone costs a thin strip no memory."""
        starts, stops = [], []
        for length in size:
            scaled = self.side * length // min(size)
            first = (scaled - self.side) // 2
            starts.append(first * length / scaled)
            stops.append((first + self.side) * length / scaled)
        return starts[0], starts[1], stops[0], stops[1]


@dataclass(frozen=True)
class QwenPatchifier:
    patch: int
    merge: int
    min_pixels: int
    max_pixels: int

    def __call__(self, image: Image.Image) -> Patches:
        image, block = pad_strip(image), self.patch * self.merge
        rows, columns = self.grid(image.height, image.width)
        image = image.resize((columns * block, rows * block), Image.Resampling.BICUBIC)
        return Patches(cut(image, self.patch, self.merge), (rows, columns))

    def grid(self, height: int, width: int) -> tuple[int, int]:
        """That of transformers' `smart_resize`, whose module imports torch."""
        block, sides = self.patch * self.merge, (height, width)
        rows, columns = (round(side / block) for side in sides)
        if (pixels := rows * columns * block**2) > self.max_pixels:
            shrink = math.sqrt(height * width / self.max_pixels)
            rows, columns = (max(1, math.floor(side / shrink / block)) for side in sides)
        elif pixels < self.min_pixels:
            grow = math.sqrt(self.min_pixels / (height * width))
            rows, columns = (math.ceil(side * grow / block) for side in sides)
        return rows, columns


@dataclass(frozen=True)
class SmolVlmPatchifier:
    tile: int
    patch: int
    merge: int
    pixel_bounds: tuple[int, int] | None
    """Without them, every picture becomes one square tile."""

    def __call__(self, image: Image.Image) -> Patches:
        image, block = pad_strip(image), self.patch * self.merge
        side = self.tile // block
        rows, columns = own_grid(image.size, block, side, *self.pixel_bounds) if self.pixel_bounds else (side, side)
        if rows == columns == side:
            image = _as_the_processor_scales(image)
        image = image.resize((columns * block, rows * block), Image.Resampling.LANCZOS)
        return Patches(cut(image, self.patch, merge=1), (rows, columns))


def own_grid(size: tuple[int, int], block: int, side: int, min_pixels: int, max_pixels: int) -> tuple[int, int]:
    """Rows and columns of tokens, each of `block` pixels square, in about the picture's shape. At most `side` each.

    A picture that is too thick to be a control is stretched over the whole tile, as all were that the model has learnt
    from. In its own shape, it takes the thumbnail of a cat for a bus.
    """
    wanted = math.inf if min(size) >= 2 * block else size[0] * size[1] * SMOLVLM_MAGNIFICATION**2
    tokens = min(max(wanted, min_pixels), max_pixels) / block**2
    if tokens >= side**2:
        return side, side
    short = min(max(round(math.sqrt(tokens * min(size) / max(size))), 1), side)
    long = min(max(round(math.sqrt(tokens * max(size) / min(size))), 1), side, max(max_pixels // block**2 // short, 1))
    return (short, long) if size[0] >= size[1] else (long, short)


def _as_the_processor_scales(image: Image.Image) -> Image.Image:
    longest, aspect, wide = SMOLVLM_LONGEST_SIDE, image.width / image.height, image.width >= image.height
    shortest = int(longest / aspect if wide else longest * aspect)
    shortest += shortest % 2
    return image.resize((longest, shortest) if wide else (shortest, longest), Image.Resampling.LANCZOS)


def pad_strip(image: Image.Image) -> Image.Image:
    """Centres a strip thinner than `MAX_ASPECT` on white. Any other picture is returned as it is."""
    length = max(image.size)
    if length <= MAX_ASPECT * min(image.size):
        return image
    if length > _MAX_STRIP_LENGTH:
        # Padding first would turn a strip of a million pixels into five thousand million.
        width, height = (max(1, side * _MAX_STRIP_LENGTH // length) for side in image.size)
        image = image.resize((width, height), Image.Resampling.BICUBIC, reducing_gap=3.0)
    thickness = math.ceil(max(image.size) / MAX_ASPECT)
    canvas = Image.new("RGB", (max(image.width, thickness), max(image.height, thickness)), "white")
    canvas.paste(image, ((canvas.width - image.width) // 2, (canvas.height - image.height) // 2))
    return canvas


def cut(image: Image.Image, patch: int, merge: int) -> NDArray[np.uint8]:
    """Square patches in reading order, except that each `merge` × `merge` block of them stays together."""
    block = patch * merge
    pixels = np.asarray(image).reshape(image.height // block, merge, patch, image.width // block, merge, patch * 3)
    return pixels.transpose(0, 3, 1, 4, 2, 5).reshape(-1, patch * patch * 3)
