"""Opens saved pages in Chromium, offline and without their scripts, and caches their controls."""

import email
import io
import re
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal

from blake3 import blake3
from PIL import Image
from pydantic import BaseModel

from iris_ray.client.browser import find_controls
from iris_ray.client.chromium import NO_HOSTS, chromium
from iris_ray.client.frames import ID_ATTRIBUTE, collect
from iris_ray.client.pixels import Cutout
from iris_ray.client.steps import run
from iris_ray.errors import IrisError, RequestError
from iris_ray.media.crops import MAX_SIDE, crop
from iris_ray.storage.atomic import write_atomically

Parts = dict[str, tuple[str, bytes]]
"""The type and content of each address. The page comes first."""

Pixels = Literal["pictures", "crops"]
"""What a cache may keep of each control beside its words: the picture that `locate` would send, or its own box."""

_HOME = "https://saved.invalid/"
_TIMEOUT_MS = 60_000
_CROPPED_VIEWPORT = {"width": 1280, "height": 2400}
_CROP_MARGIN, _TALLEST_CROP = 2, 80
# A field whose label stands beside it is an empty box, and so is what has not loaded.
_SHOW_THEMSELVES = f"""() => [...document.querySelectorAll("[{ID_ATTRIBUTE}]")]
    .filter((each) => !each.matches("input, select, textarea") || each.matches("[placeholder], [type=submit]"))
    .map((each) => each.getAttribute("{ID_ATTRIBUTE}"))"""
_HIDE_LABELS = f"""() => {{
    const controls = [...document.querySelectorAll("[{ID_ATTRIBUTE}]:not(input, select, textarea)")];
    const icons = controls.filter((each) => !each.innerText?.trim());
    const parts = icons.flatMap((each) => [each, ...each.querySelectorAll("*")]);
    for (const part of parts) {{
        for (const name of ["aria-label", "aria-labelledby", "title", "alt"]) part.removeAttribute(name);
        if (part.localName === "title") part.remove();
    }}
    return parts.length }}"""


@dataclass(frozen=True, eq=False)
class SavedControl:
    """Compared by identity, because each task compares all of a page's controls."""

    role: str
    name: str
    hints: tuple[str, ...]
    state: tuple[str, ...]
    context: tuple[str, ...]
    target: str | None
    unlabelled_hints: tuple[str, ...] | None = None
    """For an icon, the hints that it would have if its page had given it no label."""
    picture: str | None = None
    """The name of its file in the cache."""


class SavedPage(BaseModel, frozen=True):
    controls: list[SavedControl]


def site_of(file: Path, folder: Path) -> str:
    """The domain that an MHTML file names, or else the file's first folder or its own name."""
    with file.open("rb") as page:
        found = re.search(rb"^Snapshot-Content-Location: \w+://([^/:\s]+)", page.read(4096), re.MULTILINE)
    domain = found and re.search(r"[^.]+(\.(co|com|org|gov|ac|state)\.\w\w|\.[^.]+)?$", found[1].decode("latin-1"))
    return domain[0] if domain else file.relative_to(folder).parts[0]


@dataclass(frozen=True)
class PageCache:
    folder: Path
    pixels: Pixels | None

    @classmethod
    def of(cls, words: Path | None, pictures: Path | None = None, crops: Path | None = None) -> "PageCache | None":
        """From a converter's flags. A folder of pixels keeps the words too."""
        if pictures and crops:
            raise IrisError("give --pictures or --crops, not both")
        if not (folder := crops or pictures or words):
            return None
        return cls(folder.expanduser().absolute(), "crops" if crops else "pictures" if pictures else None)

    def file_of(self, page: bytes) -> Path:
        return self.folder / f"{blake3(page).hexdigest(16)}{f'-{self.pixels}' if self.pixels else ''}.json"

    def keep(self, image: Image.Image) -> str:
        """Gives the name of its file."""
        image.save(png := io.BytesIO(), "PNG")
        write_atomically(self.folder / (name := f"{blake3(png.getvalue()).hexdigest(16)}.png"), png.getvalue())
        return name


class PageReader:
    """Starts Chromium for the first page that `cache` lacks, and keeps it until `stack` closes."""

    def __init__(self, cache: PageCache | None, stack: ExitStack) -> None:
        self._cache, self._stack = cache, stack
        self._context: Any = None
        self._parts: Parts = {}

    def read(self, file: Path) -> SavedPage:
        content = file.read_bytes()
        cached = self._cache and self._cache.file_of(content)
        if cached and cached.exists():
            return SavedPage.model_validate_json(cached.read_bytes())
        page = self._open(read_archive(content) if file.suffix == ".mhtml" else {_HOME: ("text/html", content)})
        if cached:
            write_atomically(cached, page.model_dump_json().encode())
        return page

    def _open(self, parts: Parts) -> SavedPage:
        self._parts = parts
        if not self._context:
            browser = self._stack.enter_context(chromium(NO_HOSTS))
            self._context = browser.new_context(offline=True, java_script_enabled=False)
            self._context.route("**/*", self._answer)
        from playwright.sync_api import Error

        try:
            # A new context or tab for each page would cost as much as reading it.
            page = self._context.pages[0] if self._context.pages else self._context.new_page()
            page.goto(next(iter(parts)), timeout=_TIMEOUT_MS)
            if self._cache and self._cache.pixels == "pictures":
                return _pictured_controls_of(page, self._cache)
            return _controls_of(page, _crops_of(page, self._cache) if self._cache and self._cache.pixels else {})
        except Error as error:
            for page in self._context.pages:
                page.close()
            raise RequestError(f"Chromium cannot show it: {error.message.splitlines()[0]}") from None

    def _answer(self, route: Any) -> None:
        if part := self._parts.get(route.request.url):
            route.fulfill(content_type=part[0], body=part[1])
        else:
            route.abort()


def read_archive(content: bytes) -> Parts:
    """Chromium could open it, but would disable every button and field."""
    parts: Parts = {}
    for part in email.message_from_bytes(content).walk():
        if isinstance(body := part.get_payload(decode=True), bytes):
            kind, location = part.get_content_type(), str(part.get("Content-Location", "")).partition("#")[0]
            if kind.startswith("text/"):
                kind, body = f"{kind}; charset=utf-8", body.replace(b'="cid:', f'="{_HOME}'.encode())
                body = body.replace(b"<template shadowmode=", b"<template shadowrootmode=")
            for address in (location, "cid:" + str(part.get("Content-ID", "")).strip("<>")):
                if (address := re.sub("^cid:", _HOME, address)).startswith("http"):
                    parts.setdefault(address, (kind, body))
    if not parts:
        raise RequestError("the archive holds no page")
    return parts


def _controls_of(page: Any, crops: Mapping[str, str]) -> SavedPage:
    found = run(page, collect(page, None, True))[0]
    again = run(page, collect(page, None, True))[0] if page.evaluate(_HIDE_LABELS) else []
    hints = {each["id"]: each["hints"] for each in again if not each["name"]}
    controls = [
        each | {"unlabelled_hints": hints.get(each["id"]) if each["name"] else None, "picture": crops.get(each["id"])}
        for each in found
    ]
    return SavedPage.model_validate({"controls": controls})


def _crops_of(page: Any, kept: PageCache) -> dict[str, str]:
    """By id, for the controls near the page's top that are small, uncovered, and say what they are."""
    usual = page.viewport_size
    page.set_viewport_size(_CROPPED_VIEWPORT)
    found, telling = run(page, collect(page, None, False))[0], set(page.evaluate(_SHOW_THEMSELVES))
    screenshot = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
    page.set_viewport_size(usual)
    crops = {
        each["id"]: crop(screenshot, each["box"], margin=_CROP_MARGIN)
        for each in found
        if each["id"] in telling and each["box"][2] <= MAX_SIDE and 8 <= each["box"][3] <= _TALLEST_CROP
    }
    return {id: kept.keep(image) for id, image in crops.items() if not image.getcolors(2)}


def _pictured_controls_of(page: Any, kept: PageCache) -> SavedPage:
    controls = find_controls(page)

    @cache
    def opened(png: bytes) -> Image.Image:
        return Image.open(io.BytesIO(png))

    @cache
    def saved(cutout: Cutout) -> str:
        return kept.keep(crop(opened(cutout.png), cutout.box, cutout.scale, margin=0))

    pictures = {name: saved(cutout) for name, cutout in controls.cutouts.items()}
    return SavedPage.model_validate(
        {"controls": [vars(control) | {"picture": pictures.get(name)} for name, control in controls.found.items()]}
    )
