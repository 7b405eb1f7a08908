"""A request's content as the inspector shows it: each picture as the model saw it, and screenshots with their boxes."""

import base64
import io
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from PIL import ImageOps

from iris_ray.errors import MissingPicturesError, RequestError
from iris_ray.media.pictures import Picture, count_pixels, load_picture
from iris_ray.media.segments import Segment, distinct_pictures
from iris_ray.models.spec import ModelInfo
from iris_ray.protocol.assets import CropSpec, crop_label
from iris_ray.protocol.requests import Request
from iris_ray.protocol.settings import Settings
from iris_ray.storage.lru import LRUCache

Kind = Literal["candidate", "screenshot", "thumbnail"]
_SIZES: dict[Kind, tuple[int, int]] = {"candidate": (448, 448), "screenshot": (1600, 30_000), "thumbnail": (96, 96)}
_CACHE_BYTES = 2**26

View = list[dict[str, str]]
"""Parts, each with a `text`, or a `picture` as a data URL."""


@dataclass(frozen=True)
class Preview:
    url: str
    width: int
    height: int
    """Of the picture itself, upright, which is what boxes are measured on."""


class Previews:
    """Keeps what it has drawn, since decoding a large photo takes far longer than asking about it again."""

    def __init__(self, info: ModelInfo, settings: Settings) -> None:
        self._info, self._settings = info, settings
        self._cache: LRUCache[Preview] = LRUCache(_CACHE_BYTES)

    def of(self, pictures: Iterable[Picture], kind: Kind) -> dict[bytes, Preview]:
        """By digest. Raises MissingPicturesError for those that have no source and were not drawn before."""
        by_digest = {each.digest: each for each in pictures}
        found = {digest: kept for digest in by_digest if (kept := self._cache.get((digest, kind)))}
        new = [each for digest, each in by_digest.items() if digest not in found]
        if missing := [each.digest for each in new if each.source is None]:
            raise MissingPicturesError(missing)
        if (
            sum(count_pixels(each, self._settings.max_picture_pixels) for each in new)
            > self._settings.max_request_pixels
        ):
            raise RequestError("too many pixels to show (max_request_pixels)", ["assets"], 413)
        for each in new:
            found[each.digest] = preview = self._draw(each, kind)
            self._cache.put((each.digest, kind), preview, len(preview.url))
        return found

    def views(self, contents: Mapping[str, Segment]) -> dict[str, View]:
        drawn = self.of(distinct_pictures(contents.values()), "candidate")
        return {
            name: [{"text": p} if isinstance(p, str) else {"picture": drawn[p.digest].url} for p in content.parts]
            for name, content in contents.items()
        }

    def question(self, request: Request, name: str) -> dict[str, Any]:
        """Its `query`, and the `screenshots` that its options are cut from, with their boxes in pixels."""
        question = request.questions[name]
        crops = {crop_label(placeholder): each for placeholder, each in request.crops.requests.items()}
        cuts = [
            (option, crops[picture.label])
            for option, content in question.options.items()
            for picture in content.pictures
            if picture.label in crops
        ]
        screenshots = []
        for digest, drawn in self.of((crop.screenshot for _, crop in cuts), "screenshot").items():
            boxes = [
                {"option": option, "box": _pixels(crop)} for option, crop in cuts if crop.screenshot.digest == digest
            ]
            screenshots.append(vars(drawn) | {"boxes": boxes})
        query = self.views({"state": request.state, "instructions": question.instructions})
        return {"query": query["state"] + query["instructions"], "screenshots": screenshots}

    def _draw(self, picture: Picture, kind: Kind) -> Preview:
        image = load_picture(picture, self._settings.max_picture_pixels)
        width, height = image.size
        if kind == "candidate" and self._info.square_side:
            size = (min(self._info.square_side, _SIZES[kind][0]),) * 2
            shown = ImageOps.fit(image, size) if self._info.crops_centre else image.resize(size, reducing_gap=2)
        else:
            shrink = min(1, _SIZES[kind][0] / width, _SIZES[kind][1] / height)
            shown = image.resize((max(1, round(width * shrink)), max(1, round(height * shrink))), reducing_gap=2)
        shown.info = {}
        shown.save(buffer := io.BytesIO(), "JPEG", quality=90, subsampling=0)
        return Preview(f"data:image/jpeg;base64,{base64.b64encode(buffer.getvalue()).decode()}", width, height)


def _pixels(spec: CropSpec) -> list[float]:
    (x, y, width, height), (left, top) = spec.crop.box, spec.crop.origin
    return [length * spec.crop.scale for length in (x - left, y - top, width, height)]
