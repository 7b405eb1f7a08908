"""Runs the scripts of `page/` in each frame of a Playwright page."""

import json
from functools import partial
from importlib.resources import files
from typing import Any
from zlib import crc32

from iris_ray.client.steps import Steps

ID_ATTRIBUTE = "data-iris-ray"

Found = dict[str, Any]
"""A control as `page/main.js` gives it."""


def page_script(entry: str, *names: str) -> str:
    """A function to evaluate, which calls `entry` in the scope of these scripts.

    The page keeps that scope, so that later calls run code which the browser has optimised.
    """
    sources = ((files("iris_ray.client") / "page" / f"{name}.js").read_text(encoding="utf-8") for name in names)
    scope = "() => {\n" + "\n".join(sources) + f"\nreturn {entry} }}"
    return f"(argument) => (window[Symbol.for('{ID_ATTRIBUTE}-{crc32(scope.encode())}')] ??= ({scope})())(argument)"


_COLLECT = page_script(
    "collect", "accname", "tree", "reach", "controls", "words", "describe", "context", "pictures", "main"
)
_ADOPT = page_script("adopt", "tree", "reach", "context", "main")
# Only the developer tools' console has getEventListeners.
_NOTE_LISTENERS = f"""{{
    const listening = (window[Symbol.for("{ID_ATTRIBUTE}-listeners")] = new WeakSet());
    const search = (root) => root.querySelectorAll("*").forEach((element) => {{
        const {{ click, mousedown, mouseup, pointerdown, pointerup }} = getEventListeners(element);
        if (click || mousedown || mouseup || pointerdown || pointerup) listening.add(element);
        if (element.shadowRoot) search(element.shadowRoot);
    }});
    search(document);
}}"""


def collect(page: Any, also: str | None, whole_page: bool) -> Steps:
    """Gives each control, and its frame by its id."""
    yield from _note_listeners(page)
    frames: dict[str, Any] = {}
    options = {"attribute": ID_ATTRIBUTE, "also": also, "wholePage": whole_page}
    return (yield from _collect_in(page.main_frame, options, frames)), frames


def open_session(page: Any, frame: Any) -> Steps:
    """Chromium's DevTools session. None in other browsers, and for a frame that lives in its parent's process."""
    try:
        return (yield partial(page.context.new_cdp_session, page if frame is page.main_frame else frame))
    except Exception:  # Playwright has one class for all its errors.
        return None


def has_gone(frame: Any, error: Exception) -> bool:
    """Advertisements come and go."""
    return frame.is_detached() or any(each in str(error) for each in ("context was destroyed", "Cannot find context"))


def _note_listeners(page: Any) -> Steps:
    for frame in (each for each in page.frames if each.url):
        if not (session := (yield from open_session(page, frame))):
            continue
        try:
            for context in (yield from _contexts(session)) if frame.child_frames else [{}]:
                call = {"expression": _NOTE_LISTENERS, "includeCommandLineAPI": True, "silent": True, **context}
                try:
                    yield partial(session.send, "Runtime.evaluate", call)
                except Exception as error:
                    if not has_gone(frame, error):
                        raise
            yield session.detach
        except Exception as error:
            if not has_gone(frame, error):
                raise


def _contexts(session: Any) -> Steps:
    """One for each frame of the session's process, since a frame sees only its own listeners."""
    created: list[dict[str, Any]] = []
    session.on("Runtime.executionContextCreated", lambda event: created.append(event["context"]))
    yield partial(session.send, "Runtime.enable")
    return [{"contextId": each["id"]} for each in created if each.get("auxData", {}).get("isDefault")]


def _collect_in(frame: Any, options: dict[str, Any], frames: dict[str, Any]) -> Steps:
    found: list[Found] = json.loads((yield partial(frame.evaluate, _COLLECT, options)))
    frames |= {each["id"]: frame for each in found}
    for child in (each for each in frame.child_frames if each.url):  # A lazy frame has none, and would never answer.
        try:
            if controls := (yield from _collect_in(child, options, frames)):
                element = yield child.frame_element
                inner = options | {"frame": element, "controls": json.dumps(controls)}
                found += json.loads((yield partial(frame.evaluate, _ADOPT, inner)))
                yield element.dispose
        except Exception as error:
            if not has_gone(child, error):
                raise
    return found
