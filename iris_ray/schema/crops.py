"""Cuts an element out of a screenshot, by the rules of the Iris paper's Appendix B."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Annotated, Any

from PIL import Image
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from iris_ray.schema.errors import RequestError
from iris_ray.schema.pictures import Picture, load_picture, picture_from_image

PADDING, MIN_SIDE, MAX_SIDE = 6, 48, 336

Box = tuple[float, float, float, float]
PixelBox = tuple[int, int, int, int]
_Coordinate = Annotated[float, Field(strict=True, ge=-1e9, le=1e9, allow_inf_nan=False)]


class Crop(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    asset: str = Field(description="The placeholder of the picture to cut from.")
    box: tuple[_Coordinate, _Coordinate, _Coordinate, _Coordinate] = Field(description="x, y, width and height.")
    scale: float = Field(1, strict=True, ge=0.01, le=100, description="Pixels to a unit of the box.")
    origin: tuple[_Coordinate, _Coordinate] = Field((0, 0), description="The picture's top left, in the box's units.")


_CROPS = TypeAdapter(dict[str, Crop])


def pixel_box(
    size: tuple[int, int], box: Box, scale: float = 1, origin: tuple[float, float] = (0, 0)
) -> PixelBox | None:
    """Left, top, right and bottom: padded, grown and clipped. None if the box itself covers none of the picture."""
    spans = []
    for start, length, zero, limit in zip(box[:2], box[2:], origin, size, strict=True):
        start -= zero
        if not (length > 0 and start * scale < limit and start + length > 0):
            return None
        grown = max(length + 2 * PADDING, MIN_SIDE)
        # The length is rounded on its own, so that an element keeps its size wherever it lies.
        low = min(round((start + (length - grown) / 2) * scale), limit - 1)
        spans.append((max(low, 0), min(max(low + round(grown * scale), low + 1, 1), limit)))
    (left, right), (top, bottom) = spans
    return left, top, right, bottom


def crop(image: Image.Image, box: Box, scale: float = 1, origin: tuple[float, float] = (0, 0)) -> Image.Image:
    """Raises RequestError for a box that is empty or off the picture."""
    if (pixels := pixel_box(image.size, box, scale, origin)) is None:
        cause = "has no area" if min(box[2:]) <= 0 else f"lies outside the {image.width:,} × {image.height:,} picture"
        raise RequestError(f"the box {cause}")
    cut = image.crop(pixels)
    if (shrink := MAX_SIDE * scale / max(cut.size)) >= 1:
        return cut
    return cut.resize((max(round(cut.width * shrink), 1), max(round(cut.height * shrink), 1)), Image.Resampling.LANCZOS)


def parse_crops(given: Any) -> dict[str, Crop]:
    try:
        return _CROPS.validate_python(given)
    except ValidationError as error:
        first = error.errors()[0]
        raise RequestError(first["msg"], ("crops", *first["loc"])) from None


def cut_crops(crops: Mapping[str, Crop], assets: Mapping[str, Picture], max_pixels: int) -> dict[str, Picture]:
    """By placeholder, each keyed by its pixels. Screenshots are decoded once each, and one at a time."""
    by_screenshot: dict[bytes, list[str]] = defaultdict(list)
    for name, each in crops.items():
        if name in assets:
            raise RequestError("an asset has this placeholder too", ("crops", name))
        if each.asset not in assets:
            raise RequestError(f"there is no asset {each.asset!r}", ("crops", name, "asset"))
        by_screenshot[assets[each.asset].digest].append(name)
    pictures = {}
    for names in by_screenshot.values():
        image = load_picture(assets[crops[names[0]].asset], max_pixels)
        for name in names:
            try:
                cut = crop(image, crops[name].box, crops[name].scale, crops[name].origin)
            except RequestError as error:
                raise error.at("crops", name, "box") from None
            pictures[name] = picture_from_image(cut, f"crops.{name}")
    return pictures
