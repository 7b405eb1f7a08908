"""Opens saved pages in Chromium, offline and without their scripts, and caches their controls."""

import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from blake3 import blake3
from pydantic import BaseModel

from iris_ray.client.frames import ID_ATTRIBUTE, collect
from iris_ray.client.steps import run
from iris_ray.errors import IrisError, RequestError
from iris_ray.storage.atomic import write_atomically

_TIMEOUT_MS = 30_000
_HIDE_LABELS = f"""() => {{
    const controls = [...document.querySelectorAll("[{ID_ATTRIBUTE}]:not(input, select, textarea)")];
    const parts = controls.filter((each) => !each.innerText?.trim()).flatMap((each) => [each, ...each.querySelectorAll("*")]);
    for (const part of parts) {{
        for (const name of ["aria-label", "aria-labelledby", "title", "alt"]) part.removeAttribute(name);
        if (part.localName === "title") part.remove();
    }}
    return parts.length }}"""


class SavedControl(BaseModel, frozen=True):
    role: str
    name: str
    hints: tuple[str, ...]
    state: tuple[str, ...]
    context: tuple[str, ...]
    target: str | None
    unlabelled_hints: tuple[str, ...] | None = None
    """For an icon, the hints that it would have if its page had given it no label."""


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

    def __init__(self, cache: Path | None, stack: ExitStack) -> None:
        self._cache, self._stack = cache, stack
        self._browser: Any = None

    def read(self, file: Path) -> SavedPage:
        content = file.read_bytes()
        cached = self._cache and self._cache / f"{blake3(content).hexdigest(16)}.json"
        if cached and cached.exists():
            return SavedPage.model_validate_json(cached.read_bytes())
        if file.suffix == ".mhtml" and b"\r\n" not in content[:4096]:
            # Git strips the carriage returns, and Chromium shows a blank page without them.
            with tempfile.TemporaryDirectory() as folder:
                (copy := Path(folder) / file.name).write_bytes(content.replace(b"\n", b"\r\n"))
                page = self._open(copy)
        else:
            page = self._open(file)
        if cached:
            write_atomically(cached, page.model_dump_json().encode())
        return page

    def _open(self, file: Path) -> SavedPage:
        if not self._browser:
            self._browser = self._stack.enter_context(_chromium())
        from playwright.sync_api import Error

        try:
            with self._browser.new_context(offline=True, java_script_enabled=False) as context:
                (page := context.new_page()).goto(file.as_uri(), timeout=_TIMEOUT_MS)
                return _controls_of(page)
        except Error as error:
            raise RequestError(f"Chromium cannot show it: {error.message.splitlines()[0]}") from None


def _controls_of(page: Any) -> SavedPage:
    found = run(page, collect(page, None, True))[0]
    again = run(page, collect(page, None, True))[0] if page.evaluate(_HIDE_LABELS) else []
    hints = {each["id"]: each["hints"] for each in again if not each["name"]}
    controls = [
        SavedControl(**each, unlabelled_hints=hints.get(each["id"]) if each["name"] else None) for each in found
    ]
    return SavedPage(controls=controls)


@contextmanager
def _chromium() -> Iterator[Any]:
    try:
        from playwright.sync_api import Error, sync_playwright
    except ImportError:
        raise IrisError("pages needs Playwright: pip install playwright && playwright install chromium") from None
    with sync_playwright() as playwright:
        try:
            offline = ["--host-resolver-rules=MAP * ~NOTFOUND", "--disable-background-networking"]
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=offline)
        except Error as error:
            raise IrisError(f"Chromium did not start: {error.message.splitlines()[0]}") from None
        with browser:
            yield browser
