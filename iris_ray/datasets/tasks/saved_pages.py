"""Opens saved pages in Chromium, offline and without their scripts, and caches their controls."""

import email
import io
import re
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from blake3 import blake3
from PIL import Image
from pydantic import BaseModel

from iris_ray.client.browser import find_controls
from iris_ray.client.chromium import NO_HOSTS, chromium
from iris_ray.client.frames import ID_ATTRIBUTE, collect
from iris_ray.client.pixels import Cutout
from iris_ray.client.steps import run
from iris_ray.errors import RequestError
from iris_ray.media.crops import crop
from iris_ray.storage.atomic import write_atomically

Parts = dict[str, tuple[str, bytes]]
"""The type and content of each address. The page comes first."""

_HOME = "https://saved.invalid/"
_TIMEOUT_MS = 60_000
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


class PageReader:
    """Starts Chromium for the first page that `cache` lacks, and keeps it until `stack` closes."""

    def __init__(self, cache: Path | None, stack: ExitStack, keeps_pictures: bool = False) -> None:
        self._cache, self._stack, self._keeps_pictures = cache, stack, keeps_pictures
        self._context: Any = None
        self._parts: Parts = {}

    def read(self, file: Path) -> SavedPage:
        content = file.read_bytes()
        cached = (
            self._cache and self._cache / f"{blake3(content).hexdigest(16)}{'-pictures' * self._keeps_pictures}.json"
        )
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
            return (
                _pictured_controls_of(page, self._cache) if self._cache and self._keeps_pictures else _controls_of(page)
            )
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


def _controls_of(page: Any) -> SavedPage:
    found = run(page, collect(page, None, True))[0]
    again = run(page, collect(page, None, True))[0] if page.evaluate(_HIDE_LABELS) else []
    hints = {each["id"]: each["hints"] for each in again if not each["name"]}
    controls = [
        each | {"unlabelled_hints": hints.get(each["id"]) if each["name"] else None, "picture": None} for each in found
    ]
    return SavedPage.model_validate({"controls": controls})


def _pictured_controls_of(page: Any, folder: Path) -> SavedPage:
    controls = find_controls(page)

    @cache
    def opened(png: bytes) -> Image.Image:
        return Image.open(io.BytesIO(png))

    @cache
    def saved(cutout: Cutout) -> str:
        crop(opened(cutout.png), cutout.box, cutout.scale, margin=0).save(png := io.BytesIO(), "PNG")
        write_atomically(folder / (name := f"{blake3(png.getvalue()).hexdigest(16)}.png"), png.getvalue())
        return name

    pictures = {name: saved(cutout) for name, cutout in controls.cutouts.items()}
    return SavedPage.model_validate(
        {"controls": [vars(control) | {"picture": pictures.get(name)} for name, control in controls.found.items()]}
    )
