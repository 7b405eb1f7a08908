"""Content as the model gets it: after cropping, turning upright, flattening, and any stretch to a square."""

import base64
import io
from collections.abc import Mapping

from PIL import Image

from iris_ray.schema.errors import RequestError
from iris_ray.schema.pictures import Picture, count_pixels, load_picture
from iris_ray.schema.segments import Segment, distinct_pictures, sourceless
from iris_ray.schema.settings import Settings

_LONGEST_SIDE = 448

View = list[dict[str, str]]
"""Parts, each with a `text`, or a `picture` as a data URL."""


def views_of(shown: Mapping[str, Segment], square_side: int | None, settings: Settings) -> dict[str, View]:
    if sourceless(shown.values()):
        raise RequestError("a picture to show needs its file", ["assets"])
    pictures = distinct_pictures(shown.values())
    if sum(count_pixels(each, settings.max_picture_pixels) for each in pictures) > settings.max_request_pixels:
        raise RequestError("too many pixels to show (max_request_pixels)", ["assets"], 413)
    urls = {each.digest: _data_url(each, square_side, settings) for each in pictures}
    return {
        name: [{"text": part} if isinstance(part, str) else {"picture": urls[part.digest]} for part in content.parts]
        for name, content in shown.items()
    }


def _data_url(picture: Picture, square_side: int | None, settings: Settings) -> str:
    image = load_picture(picture, settings.max_picture_pixels)
    if square_side:
        image = image.resize((min(square_side, _LONGEST_SIDE),) * 2, Image.Resampling.BICUBIC)
    else:
        (image := image.copy()).thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    image.info = {}
    image.save(buffer := io.BytesIO(), "JPEG", quality=92, subsampling=0)
    return f"data:image/jpeg;base64,{base64.b64encode(buffer.getvalue()).decode()}"
