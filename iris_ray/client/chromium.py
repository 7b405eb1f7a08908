"""Starts the Chromium in which the demo, the benchmarks and the converters open pages."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from iris_ray.errors import IrisError

# Routes do not see a page's hints to look a host up or to connect early.
NO_HOSTS = "--host-resolver-rules=MAP * ~NOTFOUND"
_OFFLINE = "--disable-background-networking --disable-component-update --disable-sync --disable-quic --no-first-run"


def launch_options(*flags: str) -> dict[str, Any]:
    """The Chromium on the PATH, or else Playwright's own."""
    return {"executable_path": shutil.which("chromium"), "args": [*_OFFLINE.split(), *flags]}


@contextmanager
def chromium(*flags: str) -> Iterator[Any]:
    try:
        from playwright.sync_api import Error, sync_playwright
    except ImportError:
        raise IrisError("this needs Playwright: pip install playwright && playwright install chromium") from None
    with sync_playwright() as playwright:
        try:
            browser = playwright.chromium.launch(**launch_options(*flags))
        except Error as error:
            raise IrisError(
                f"Chromium does not start: {error.message.splitlines()[0]}; see `playwright install`"
            ) from None
        with browser:
            yield browser
