"""Shows a page from its folder or its MHTML archive, and refuses every other request."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from iris_ray.datasets.tasks.saved_pages import read_archive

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
    parts = {url: {"content_type": type, "body": body} for url, (type, body) in read_archive(file.read_bytes()).items()}
    return next(iter(parts)), parts.get
