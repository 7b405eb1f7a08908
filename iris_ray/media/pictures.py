"""The one picture loader. A picture is identified by its file, and decoded whole only on a miss."""

import io
import os
import stat
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from blake3 import blake3
from PIL import Image, PngImagePlugin, UnidentifiedImageError

from iris_ray.errors import RequestError
from iris_ray.media.keys import OnDecode, file_digest, file_key, is_key_of
from iris_ray.media.pixels import FORMAT_NAMES, FORMATS, SUFFIXES, PixelBudget, flatten
from iris_ray.media.svg import Svg, may_be_svg, read_svg
from iris_ray.storage.local import as_on_disk, walk
from iris_ray.storage.lru import LRUCache

if TYPE_CHECKING:
    import numpy as np

# Resizing takes memory by the length of a side, whatever the area.
_MAX_SIDE = 1_000_000
_IN_FLIGHT = PixelBudget(150_000_000)
_JPEG_END = b"\xff\xd9"
# Something to decode, also for a decoder that waits for any of the eight restart markers.
_JPEG_FILLER = b"".join(bytes([*range(1, 255), 0xFF, marker]) for marker in [*range(0xD0, 0xD8)] * 2)
_HEIC_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"hevm", b"hevs", b"mif1", b"msf1")
_SVG_EMBEDS = ("PNG", "JPEG", "WEBP", "GIF")
_MAX_SVGS = 100_000
# An SVG has no header: all of it is parsed to count its pixels.
_svg_pixels: LRUCache[int] = LRUCache(_MAX_SVGS)

# Pillow warns about damaged metadata, which the loader ignores, and about sizes that the loader then refuses.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.TiffImagePlugin")
# Photo editors write more than Pillow's 1 MB of XMP. Its limit on all of a file's text still holds.
PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY


@dataclass(frozen=True, eq=False)
class Patches:
    """A picture at the size and in the order that one vision tower reads. It stays in bytes until on the device."""

    pixels: "np.ndarray"
    grid: tuple[int, int]
    """Rows and columns of the tokens that it becomes."""

    @property
    def tokens(self) -> int:
        return self.grid[0] * self.grid[1]


class Picture(NamedTuple):
    digest: bytes
    """Its key: see `keys.py`."""
    source: bytes | Path | Image.Image | None
    """A file's bytes, its path, or flat RGB pixels. None where only the digest travels."""
    label: str
    """What to call it in a message."""
    patches: Patches | None = None
    """Where an earlier stage of a pipeline has decoded it, for the model that reads it."""


def picture_from_bytes(data: bytes, label: str = "the picture", on_decode: OnDecode | None = None) -> Picture:
    return Picture(file_key(data, file_digest(data), on_decode), data, label)


def picture_from_image(image: Image.Image, label: str = "the picture") -> Picture:
    """Keyed by its pixels as the model will see them."""
    with _decoding(label):
        flat = flatten(image)
    hasher = blake3(b"pixels %d %d " % flat.size)
    return Picture(hasher.update(flat.tobytes()).digest(), flat, label)


def picture_from_path(path: str | os.PathLike[str]) -> Picture:
    """Keyed by the file's bytes, which are read again when it is decoded."""
    name = as_on_disk(os.fspath(path))
    try:
        if not stat.S_ISREG((file := Path(name)).stat().st_mode):
            raise RequestError(f"{name} is not a file")
        return picture_from_bytes(file.read_bytes(), name)._replace(source=file)
    except OSError as error:
        raise RequestError(f"{name} cannot be read: {error.strerror}") from None
    except ValueError:
        raise RequestError(f"{name!r} is not a valid path") from None


def count_pixels(picture: Picture, max_pixels: int) -> int:
    """Reads the header alone, and refuses a picture that is too large or in no known format."""
    source = picture.source
    assert source is not None
    if (known := _svg_pixels.peek(picture.digest)) and known <= max_pixels:
        return known
    with _decoding(picture.label):
        if isinstance(source, Image.Image):
            return _checked_area(source, picture.label, max_pixels)
        if not isinstance(opened := _open(source, picture.label, max_pixels), Image.Image):
            return _svg_pixels.put(picture.digest, opened.pixels)
        with opened:
            return opened.width * opened.height


def load_picture(picture: Picture, max_pixels: int) -> Image.Image:
    """As `flatten` gives it. The format comes from the bytes, and an animation gives its first frame."""
    source = picture.source
    assert source is not None
    if isinstance(source, Image.Image):
        return source
    with _decoding(picture.label):
        image = _open(source := file_bytes(picture), picture.label, max_pixels)
        if not isinstance(image, Image.Image):
            with _IN_FLIGHT.reserve(image.pixels), _with_subject(picture.label):
                return flatten(image.draw())
        with _IN_FLIGHT.reserve(image.width * image.height):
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
        if not is_key_of(picture.digest, data := source.read_bytes()):
            raise RequestError(f"{picture.label} changed while it was being read")
        return data


def suffix_of(data: bytes, max_pixels: int) -> str:
    """For a file of these bytes. Raises RequestError as `count_pixels` does."""
    with _decoding("the picture"):
        opened = _open(data, "the picture", max_pixels)
    return f".{str(opened.format).lower()}" if isinstance(opened, Image.Image) else ".svg"


def has_digest(data: bytes, digest: bytes) -> bool:
    """Whether these are the `file_bytes` of the picture with that digest."""
    if is_key_of(digest, data):
        return True
    with suppress(RequestError), _decoding("the picture"), Image.open(io.BytesIO(data), formats=["PNG"]) as image:
        return picture_from_image(image).digest == digest
    return False


def find_pictures(folder: Path) -> tuple[list[Path], list[Path]]:
    """The files under a folder, sorted: those named as pictures, and the others. Hidden ones are neither.

    Links are followed. A broken link, or a folder that cannot be listed, counts as a file.
    """
    files = sorted(walk(folder))
    return [f for f in files if f.suffix.lower() in SUFFIXES], [f for f in files if f.suffix.lower() not in SUFFIXES]


def _with_end_marker(jpeg: bytes) -> Image.Image | None:
    """None if more than the marker is missing. That shows in pixels that depend on what follows the data."""
    ended, filled = (Image.open(io.BytesIO(jpeg + filler + _JPEG_END)) for filler in (b"", _JPEG_FILLER))
    return ended if blake3(ended.tobytes()).digest() == blake3(filled.tobytes()).digest() else None


def _open(source: bytes | Path, label: str, max_pixels: int) -> Image.Image | Svg:
    if Image.MAX_IMAGE_PIXELS is not None and max_pixels > Image.MAX_IMAGE_PIXELS:
        Image.MAX_IMAGE_PIXELS = max_pixels  # Pillow's lower bound would warn about pictures that ours allows.
    image: Image.Image
    try:
        image = Image.open(io.BytesIO(source) if isinstance(source, bytes) else source, formats=FORMATS)
    except Image.DecompressionBombError:
        raise RequestError(f"{label} has more than {max_pixels:,} pixels (max_picture_pixels)", status=413) from None
    except UnidentifiedImageError:
        data = source if isinstance(source, bytes) else source.read_bytes()
        if data[4:8] != b"ftyp" or data[8:12] not in _HEIC_BRANDS:
            return _open_svg(data, label, max_pixels)
        image = _open_heic(data, label)
    _checked_area(image, label, max_pixels)
    return image


def _open_heic(data: bytes, label: str) -> Image.Image:
    try:
        from pillow_heif import HeifImageFile
    except ImportError:
        raise RequestError(f"{label} is a HEIC picture; install pillow-heif, or save it as JPEG or PNG") from None
    return HeifImageFile(io.BytesIO(data))


def _open_svg(data: bytes, label: str, max_pixels: int) -> Svg:
    def count_embedded(data: bytes) -> int:
        try:
            return _checked_area(Image.open(io.BytesIO(data), formats=_SVG_EMBEDS), "embeds a picture that", max_pixels)
        except UnidentifiedImageError:
            raise RequestError("embeds what is not a PNG, JPEG, WebP, GIF or SVG picture") from None
        except Image.DecompressionBombError:
            raise RequestError(f"embeds more than {max_pixels:,} pixels (max_picture_pixels)", status=413) from None

    if not may_be_svg(data):
        raise RequestError(f"{label} is damaged, or not a {FORMAT_NAMES} picture" if data else f"{label} is empty")
    with _with_subject(label):
        svg = read_svg(data, count_embedded)
    if svg.pixels > max_pixels:
        cause = f"takes {svg.pixels:,} pixels to draw; the limit is {max_pixels:,} (max_picture_pixels)"
        raise RequestError(f"{label} {cause}", status=413)
    return svg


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
def _with_subject(label: str) -> Iterator[None]:
    try:
        yield
    except RequestError as error:
        raise RequestError(f"{label} {error.message}", status=error.status) from None


@contextmanager
def _decoding(label: str) -> Iterator[None]:
    try:
        yield
    except RequestError:
        raise
    except Exception as error:  # Each codec has its own exceptions for damaged data.
        raise RequestError(f"{label} cannot be decoded: {error}") from None
