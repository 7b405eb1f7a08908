"""The one picture loader. A picture is identified without decoding it, and decoded only on a miss."""

import io
import os
import stat
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from blake3 import blake3
from PIL import ExifTags, Image, UnidentifiedImageError

from iris_ray.schema.errors import RequestError

FORMATS = ("PNG", "JPEG", "WEBP", "AVIF", "TIFF", "BMP", "GIF")
SUFFIXES = (".png", ".jpg", ".jpeg", ".jfif", ".webp", ".avif", ".tif", ".tiff", ".bmp", ".gif")

_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_HEIC_BRANDS = (b"ftypheic", b"ftypheix", b"ftyphevc", b"ftypmif1")

# Pillow warns about damaged metadata, which the loader ignores, and about sizes that the loader then refuses.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.TiffImagePlugin")


class Picture(NamedTuple):
    digest: bytes
    source: bytes | Path | Image.Image | None
    """A file's bytes, its path, or flat RGB pixels. None where only the digest travels."""
    label: str
    """What to call it in a message."""


def picture_from_bytes(data: bytes, label: str = "the picture") -> Picture:
    return Picture(_digest(data), data, label)


def picture_from_image(image: Image.Image, label: str = "the picture") -> Picture:
    """Keyed by its pixels as the model will see them."""
    with _decoding(label):
        flat = flatten(image)
    hasher = blake3(b"pixels %d %d " % flat.size)
    return Picture(hasher.update(flat.tobytes()).digest(), flat, label)


def picture_from_path(path: str | os.PathLike[str]) -> Picture:
    """Keyed by the file's bytes, which are read again when it is decoded."""
    name = os.fspath(path)
    try:
        if not stat.S_ISREG((file := Path(name)).stat().st_mode):
            raise RequestError(f"{name} is not a file")
        return Picture(_digest(file.read_bytes()), file, name)
    except OSError as error:
        raise RequestError(f"{name} cannot be read: {error.strerror}") from None


def count_pixels(picture: Picture, max_pixels: int) -> int:
    """Reads the header alone, and refuses a picture that is too large or in no known format."""
    source = picture.source
    assert source is not None
    with _decoding(picture.label):
        if isinstance(source, Image.Image):
            return _checked_area(source, picture.label, max_pixels)
        with _open(source, picture.label, max_pixels) as image:
            return image.width * image.height


def load_picture(picture: Picture, max_pixels: int) -> Image.Image:
    """Upright 8-bit RGB over white. The format comes from the bytes, and an animation gives its first frame."""
    source = picture.source
    assert source is not None
    if isinstance(source, Image.Image):
        return source
    with _decoding(picture.label):
        if isinstance(source, Path):
            source = source.read_bytes()
            if _digest(source) != picture.digest:
                raise RequestError(f"{picture.label} changed while the request ran")
        return flatten(_open(source, picture.label, max_pixels))


def flatten(image: Image.Image) -> Image.Image:
    # Loading comes first: it is what turns a TIFF upright and drops its orientation tag.
    image.load()
    turn = None
    with suppress(Exception):  # Malformed EXIF fails in many ways, and none of them harms the pixels.
        turn = _UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    if image.mode.startswith(("I", "F")):
        image = _to_eight_bits(image)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    if image.mode != "RGB":
        image = image.convert("RGB")
    return image if turn is None else image.transpose(turn)


def _to_eight_bits(image: Image.Image) -> Image.Image:
    """Pillow's own conversion clips deep grey to white."""
    grey = np.nan_to_num(np.asarray(image))
    white = 65_535 if image.mode.startswith("I;16") else _white_level(float(grey.max()), image.mode == "F")
    scaled = np.clip(grey.astype(np.float32) * (255 / white), 0, 255).round().astype(np.uint8)
    if (clear := image.info.get("transparency")) is not None:
        scaled[grey == clear] = 255
    return Image.fromarray(scaled)


def _white_level(brightest: float, floating: bool) -> float:
    """32-bit grey does not say which value is white: take the smallest usual range that holds it."""
    return next((white for white in (1 if floating else 255, 255, 65_535) if brightest <= white), brightest)


def _digest(data: bytes) -> bytes:
    return blake3(b"file ").update(data).digest()


def _open(source: bytes | Path, label: str, max_pixels: int) -> Image.Image:
    if Image.MAX_IMAGE_PIXELS is not None and max_pixels > Image.MAX_IMAGE_PIXELS:
        Image.MAX_IMAGE_PIXELS = max_pixels  # Pillow's lower bound would warn about pictures that ours allows.
    try:
        image = Image.open(io.BytesIO(source) if isinstance(source, bytes) else source, formats=FORMATS)
    except Image.DecompressionBombError:
        raise RequestError(f"{label} has more than {max_pixels:,} pixels (max_picture_pixels)", status=413) from None
    except UnidentifiedImageError:
        data = source if isinstance(source, bytes) else source.read_bytes()
        if data[4:12] in _HEIC_BRANDS:
            raise RequestError(f"{label} is a HEIC picture; save it as JPEG or PNG") from None
        cause = "is damaged, or not a PNG, JPEG, WebP, AVIF, TIFF, BMP or GIF picture" if data else "is empty"
        raise RequestError(f"{label} {cause}") from None
    _checked_area(image, label, max_pixels)
    return image


def _checked_area(image: Image.Image, label: str, max_pixels: int) -> int:
    width, height = image.size
    if width * height > max_pixels:
        raise RequestError(
            f"{label} has {width:,} × {height:,} pixels; the limit is {max_pixels:,} (max_picture_pixels)", status=413
        )
    if not width * height:
        raise RequestError(f"{label} has no pixels")
    return width * height


@contextmanager
def _decoding(label: str) -> Iterator[None]:
    try:
        yield
    except RequestError:
        raise
    except Exception as error:  # Each codec has its own exceptions for damaged data.
        raise RequestError(f"{label} cannot be decoded: {error}") from None


def find_pictures(folder: Path) -> tuple[list[Path], list[Path]]:
    """The files under a folder, sorted: those named as pictures, and the others. Hidden ones are neither."""
    visible = (path for path in folder.rglob("*") if not any(p.startswith(".") for p in path.relative_to(folder).parts))
    files = sorted(path for path in visible if path.is_file())
    return [f for f in files if f.suffix.lower() in SUFFIXES], [f for f in files if f.suffix.lower() not in SUFFIXES]
