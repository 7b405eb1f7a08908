"""The pixels of a page's pictures: from a screenshot in the viewport, and drawn again outside it."""

import base64
import io
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from PIL import Image

from iris_ray.client.control import Box
from iris_ray.client.frames import ID_ATTRIBUTE, Found, has_gone, open_session, page_script
from iris_ray.client.steps import Steps

# Keeps the longest page's request far below a server's default limits on pixels and bytes.
MOST_DRAWN = 200

_SOURCES = ("tree", "reach", "pictures", "draw")
_FILES_TO_DRAW, _DRAW = page_script("filesToDraw", *_SOURCES), page_script("draw", *_SOURCES)


@dataclass(frozen=True)
class Cutout:
    """A box on a PNG, which has `scale` pixels for each unit of the box."""

    png: bytes
    box: Box
    scale: float


def screenshot(page: Any) -> Steps:
    """The viewport's PNG, and its pixels per CSS pixel."""
    width, ratio = yield partial(page.evaluate, "[innerWidth, devicePixelRatio]")
    png = yield page.screenshot
    # A phone's page without a viewport tag is laid out wider than the screen, and then shrunk.
    measured = Image.open(io.BytesIO(png)).width / width
    return png, ratio if abs(measured / ratio - 1) < 0.05 else measured


def draw_unseen(page: Any, controls: list[Found], frames: dict[str, Any]) -> Steps:
    """A `Cutout` by id for the pictures that a screenshot would not show whole. The nearest come first."""
    unseen = {each["picture"]["id"]: each for each in controls if each["picture"] and each["picture"]["share"] < 0.9}
    by_frame = defaultdict(list)
    for id in sorted(unseen, key=lambda id: abs(unseen[id]["picture"]["box"][1]))[:MOST_DRAWN]:
        by_frame[frames[unseen[id]["id"]]].append(id)
    drawn: dict[str, Cutout] = {}
    for frame, ids in by_frame.items():
        try:
            wanted = {"attribute": ID_ATTRIBUTE, "ids": ids}
            urls = yield partial(frame.evaluate, _FILES_TO_DRAW, wanted)
            files = (yield from _loaded_files(page, frame, set(urls))) if urls else {}
            encoded = yield partial(frame.evaluate, _DRAW, wanted | {"files": files})
        except Exception as error:
            if frame is page.main_frame or not has_gone(frame, error):
                raise
        else:
            drawn |= {id: _whole(base64.b64decode(png)) for id, png in zip(ids, encoded, strict=True) if png}
    return drawn


def _whole(png: bytes) -> Cutout:
    return Cutout(png, (0, 0, *Image.open(io.BytesIO(png)).size), 1)


def _loaded_files(page: Any, frame: Any, urls: set[str]) -> Steps:
    """Data URLs by address, from the browser's memory. A page's script may not read another site's pictures."""
    while not (session := (yield from open_session(page, frame))):
        if not (frame := frame.parent_frame):
            return {}
    files = {}
    yield partial(session.send, "Page.enable")
    tree = yield partial(session.send, "Page.getResourceTree")
    for frame_id, resource in _resources(tree["frameTree"]):
        if (url := resource["url"]) in urls and url not in files:
            with suppress(Exception):  # The browser may have let go of it.
                file = yield partial(session.send, "Page.getResourceContent", {"frameId": frame_id, "url": url})
                content = (
                    file["content"] if file["base64Encoded"] else base64.b64encode(file["content"].encode()).decode()
                )
                files[url] = f"data:{resource['mimeType']};base64,{content}"
    yield session.detach
    return files


def _resources(tree: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    yield from ((tree["frame"]["id"], each) for each in tree["resources"])
    for child in tree.get("childFrames", []):
        yield from _resources(child)
