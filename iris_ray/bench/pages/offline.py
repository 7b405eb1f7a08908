"""Shows a page from its folder or its MHTML archive, and refuses every other request."""

import email
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast
from urllib.parse import quote, unquote, urldefrag, urljoin, urlsplit

# Routes do not see a page's hints to look a host up or to connect early.
NO_HOSTS = "--host-resolver-rules=MAP * ~NOTFOUND"

_ORIGIN = "http://site.invalid/"
_QUIET_MS, _MOST_WAITS = 1500, 8

Responder = Callable[[str], dict[str, Any] | None]
"""From an address to the arguments of Playwright's `fulfill`."""


@contextmanager
def open_page(browser: Any, root: Path, path: str) -> Iterator[Any]:
    url, respond = _archive(root / path) if path.endswith(".mhtml") else (_ORIGIN + quote(path), _folder(root))
    requested = []

    def serve(route: Any) -> None:
        requested.append(route)
        if response := respond(route.request.url):
            route.fulfill(**response)
        else:
            route.abort()

    viewport = {"width": 1280, "height": 800}
    with browser.new_context(viewport=viewport, reduced_motion="reduce", service_workers="block") as context:
        context.route("**/*", serve)
        page = context.new_page()
        page.set_default_timeout(120_000)
        page.goto(url)
        # Templates build widgets after the load event, and some fetch their scripts only then.
        for _ in range(_MOST_WAITS):
            requested.clear()
            page.wait_for_timeout(_QUIET_MS)
            if not requested:
                break
        yield page


def _folder(root: Path) -> Responder:
    def respond(url: str) -> dict[str, Any] | None:
        file = (root / unquote(urlsplit(url).path).lstrip("/")).resolve()
        return {"path": file} if url.startswith(_ORIGIN) and file.is_relative_to(root) and file.is_file() else None

    return respond


def _archive(file: Path) -> tuple[str, Responder]:
    """Chromium disables every form control of an archive that it opens itself, so the parts are served one by one."""
    parts = [part for part in email.message_from_bytes(file.read_bytes()).walk() if not part.is_multipart()]
    url = urldefrag(parts[0].get("Content-Location", _ORIGIN)).url
    # Inline styles and frames have `cid:` addresses. Put beside the page, their own relative addresses still hold.
    beside = urljoin(url, ".")
    responses: dict[str, dict[str, Any]] = {}
    for part in parts:
        body, type = cast(bytes, part.get_payload(decode=True)), part.get_content_type()
        if type in ("text/html", "text/css"):
            body = re.sub(rb"\bcid:(?=[\w-]+@)", lambda _: beside.encode(), body)
            body = body.replace(b"<template shadowmode=", b"<template shadowrootmode=")
        addresses = [part["Content-Location"], part["Content-ID"] and "cid:" + part["Content-ID"].strip("<>")]
        for address in filter(None, addresses):
            served_at = beside + address.removeprefix("cid:") if address.startswith("cid:") else urldefrag(address).url
            responses.setdefault(served_at, {"body": body, "content_type": type})
    return url, responses.get
