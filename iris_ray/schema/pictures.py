"""The one picture loader. A picture is identified without decoding it, and decoded only on a miss."""

import io
import os
import stat
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from blake3 import blake3
from PIL import Image, PngImagePlugin, UnidentifiedImageError

from iris_ray.schema.errors import RequestError
from iris_ray.schema.pixels import PixelBudget, flatten

FORMATS = ("PNG", "JPEG", "WEBP", "AVIF", "TIFF", "BMP", "GIF")
SUFFIXES = (".png", ".jpg", ".jpeg", ".jfif", ".webp", ".avif", ".tif", ".tiff", ".bmp", ".gif")

# Resizing takes memory by the length of a side, whatever the area.
_MAX_SIDE = 1_000_000
_IN_FLIGHT = PixelBudget(150_000_000)
_JPEG_END = b"\xff\xd9"
# Something to decode, also for a decoder that waits for any of the eight restart markers.
_JPEG_FILLER = b"".join(bytes([*range(1, 255), 0xFF, marker]) for marker in [*range(0xD0, 0xD8)] * 2)
_HEIC_BRANDS = (b"ftypheic", b"ftypheix", b"ftyphevc", b"ftypmif1")

# Pillow warns about damaged metadata, which the loader ignores, and about sizes that the loader then refuses.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.TiffImagePlugin")
# Photo editors write more than Pillow's 1 MB of XMP. Its limit on all of a file's text still holds.
PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY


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
    except ValueError:
        raise RequestError(f"{name!r} is not a valid path") from None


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
        image = _open(source := file_bytes(picture), picture.label, max_pixels)
        with _IN_FLIGHT.take(image.width * image.height):
            try:
                image.load()
            except OSError:
                if image.format not in ("JPEG", "MPO") or (ended := _with_end_marker(source)) is None:
                    raise
                image = ended
            return flatten(image)


def file_bytes(picture: Picture) -> bytes:
    """A file that decodes to this picture."""
    source = picture.source
    assert source is not None
    with _decoding(picture.label):
        if isinstance(source, Image.Image):
            Image.frombytes(source.mode, source.size, source.tobytes()).save(buffer := io.BytesIO(), "PNG")
            return buffer.getvalue()
        if isinstance(source, bytes):
            return source
        if _digest(data := source.read_bytes()) != picture.digest:
            raise RequestError(f"{picture.label} changed while it was being read")
        return data


def has_digest(data: bytes, digest: bytes) -> bool:
    """Whether these are the `file_bytes` of the picture with that digest."""
    if _digest(data) == digest:
        return True
    with suppress(RequestError), _decoding("the picture"), Image.open(io.BytesIO(data), formats=["PNG"]) as image:
        return picture_from_image(image).digest == digest
    return False


def _with_end_marker(jpeg: bytes) -> Image.Image | None:
    """None if more than the marker is missing. That shows in pixels that depend on what follows the data."""
    ended, filled = (Image.open(io.BytesIO(jpeg + filler + _JPEG_END)) for filler in (b"", _JPEG_FILLER))
    return ended if blake3(ended.tobytes()).digest() == blake3(filled.tobytes()).digest() else None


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
    if max(width, height) > _MAX_SIDE:
        raise RequestError(f"{label} has {width:,} × {height:,} pixels; a side may have {_MAX_SIDE:,}", status=413)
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
    """The files under a folder, sorted: those named as pictures, and the others. Hidden ones are neither.

    Links are followed. A broken link, or a folder that cannot be listed, counts as a file.
    """
    files = sorted(_walk(folder, frozenset()))
    return [f for f in files if f.suffix.lower() in SUFFIXES], [f for f in files if f.suffix.lower() not in SUFFIXES]


def _walk(path: Path, above: frozenset[Path]) -> Iterator[Path]:
    try:
        children = [child for child in path.iterdir() if not child.name.startswith(".")]
    except OSError:
        yield path
        return
    if (real := path.resolve()) not in above:  # A link may lead back up.
        for child in children:
            yield from _walk(child, above | {real})
