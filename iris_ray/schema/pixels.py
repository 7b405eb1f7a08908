"""From the pixels that a codec gives to those that a model sees, in bounded memory."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np
from PIL import ExifTags, Image

_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_WHITE_IS_ZERO = 0


class PixelBudget:
    """Bounds the pixels that threads decode at once. A picture larger than the budget is decoded alone."""

    def __init__(self, pixels: int) -> None:
        self._budget, self._taken = pixels, 0
        self._changed = threading.Condition()

    @contextmanager
    def take(self, pixels: int) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: not self._taken or self._taken + pixels <= self._budget)
            self._taken += pixels
        try:
            yield
        finally:
            with self._changed:
                self._taken -= pixels
                self._changed.notify_all()


def flatten(image: Image.Image) -> Image.Image:
    """Upright 8-bit RGB over white."""
    # Loading comes first: it is what turns a TIFF upright and drops its orientation tag.
    image.load()
    turn = None
    with suppress(Exception):  # Malformed EXIF fails in many ways, and none of them harms the pixels.
        turn = _UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    if image.mode.startswith(("I", "F")):
        image = _to_eight_bits(image)
    if image.has_transparency_data:
        layer = image if image.mode == "RGBA" else image.convert("RGBA")
        image = Image.new("RGB", image.size, "white")
        image.paste(layer, mask=layer)
    if image.mode != "RGB":
        image = image.convert("RGB")
    return image if turn is None else image.transpose(turn)


def _to_eight_bits(image: Image.Image) -> Image.Image:
    """Pillow's own conversion clips deep grey to white, and leaves a deep white-is-zero TIFF as its negative."""
    grey = np.nan_to_num(np.array(image, np.float32), copy=False, posinf=0, neginf=0)
    clear = grey == image.info["transparency"] if "transparency" in image.info else False
    white = 65_535 if image.mode.startswith("I;16") else _white_level(float(grey.max()), image.mode == "F")
    grey *= 255 / white
    scaled = grey.clip(0, 255, out=grey).round(out=grey).astype(np.uint8)
    if getattr(image, "tag_v2", {}).get(ExifTags.Base.PhotometricInterpretation) == _WHITE_IS_ZERO:
        scaled = 255 - scaled
    scaled[clear] = 255
    return Image.fromarray(scaled)


def _white_level(brightest: float, floating: bool) -> float:
    """32-bit grey does not say which value is white: take the smallest usual range that holds it.

    A picture that overshoots one range would be nearly black in the next, so its brightest value is white.
    """
    if brightest <= (smallest := 1 if floating else 255):
        return smallest
    return next((white for white in (255, 65_535) if white / 16 < brightest <= white), brightest)
