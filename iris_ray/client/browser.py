"""Chooses among the controls of a Playwright page. With a page of the async API, each call is to be awaited."""

import asyncio
import io
import os
from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, get_args

from PIL import Image

from iris_ray.client.control import Box, Control
from iris_ray.client.frames import ID_ATTRIBUTE, Found, collect
from iris_ray.client.steps import Steps, is_async, run
from iris_ray.errors import IrisError
from iris_ray.protocol.replies import ChoiceAnswer, Reply
from iris_ray.protocol.wire import Effort

QUESTION = "control"
Scope = Literal["page", "viewport"]
Pictures = Literal["auto", "all", "none"]

# Among controls of one role and name, the likeliest place must be this many times as likely as the next.
_CLEAR_LEAD = 2
# The ids of an element, of those around it, and of the only one in it. None for an element that no search has met.
_NEARBY_IDS = """(element, attribute) => {
    const registry = window[Symbol.for(attribute)];
    if (!registry?.seen.has(element)) return null;
    const [near, inside] = [[], element.querySelectorAll(`[${attribute}]`)];
    for (let at = element; at; at = at.assignedSlot ?? at.parentElement ?? at.getRootNode().host) near.push(at);
    return [...near, ...(inside.length === 1 ? inside : [])].map((each) => registry.ids.get(each)) }"""


@dataclass(frozen=True, repr=False)
class Controls:
    """A page at one moment."""

    screenshot: bytes
    """The viewport."""
    scale: float
    found: dict[str, Control]
    """By the name that is offered, in the page's order."""
    _page: Any
    _names: dict[str, str]
    """By the id of each element that stands for the control."""
    _on_screenshot: dict[str, Box]
    """The pictures that the screenshot shows, by the control's name."""

    def request(self, *, pictures: Pictures = "auto", margin: float | None = None) -> dict[str, Any]:
        """The `questions`, `assets` and `crops` that `ask` gives to `system_one`. Needs the page no more."""
        _check("pictures", pictures, Pictures)
        tag = os.urandom(4).hex()  # A page's text must not pass for a placeholder.
        assets: dict[str, bytes] = {}
        crops: dict[str, dict[str, Any]] = {}
        placeholders: dict[tuple[bytes, Box], str] = {}
        asset_names: dict[bytes, str] = {}
        criteria = {}
        for name, control in self.found.items():
            placeholder = ""
            if source := self._pixels(name, pictures, margin):
                png, crop = source
                assets[asset := asset_names.setdefault(png, f"<{tag}:png{len(assets)}>")] = png
                placeholder = placeholders.setdefault((png, crop["box"]), f"<{tag}:{name}>")
                crops[placeholder] = {"asset": asset, **crop}
            criteria[name] = placeholder + control.text
        question = {"type": "choice", "instructions": "Which control?", "criteria": criteria, "use_names": False}
        return {"questions": {QUESTION: question}, "assets": assets, "crops": crops}

    def ask(
        self,
        client: Any,
        task: Any,
        *,
        pictures: Pictures = "auto",
        margin: float | None = None,
        effort: Effort | None = None,
    ) -> Any:
        """Gives the `Reply` of a `Client` or an `Iris`. Its one question is named "control"."""
        return run(self._page, self._ask(client, task, pictures, margin, effort))

    def choose(self, reply: Reply) -> str | None:
        """The name of the control to click. None if the model abstained, or cannot tell it from a twin."""
        answer = reply.answers[QUESTION]
        assert isinstance(answer, ChoiceAnswer)
        if answer.abstained:
            return None
        places = defaultdict(list)
        for name, control in self.found.items():
            if _are_twins(control, self.found[answer.choice]):
                places[control.target or name].append(name)

        def share(names: list[str]) -> float:
            return sum(answer.probabilities.get(name, 0) for name in names)

        best, *others = sorted(places.values(), key=share, reverse=True)
        if others and share(best) < _CLEAR_LEAD * share(others[0]):
            return None
        return max(best, key=lambda name: (self.found[name].in_viewport, share([name])))

    def pick(self, reply: Reply) -> Any:
        """The locator of the control that `choose` names, or None."""
        return None if (name := self.choose(reply)) is None else self.found[name].locator

    def name_of(self, locator: Any) -> Any:
        """The name of the control that a locator of your own finds, for feedback. None if it was not offered."""

        def steps() -> Steps:
            if (ids := (yield partial(locator.evaluate, _NEARBY_IDS, ID_ATTRIBUTE))) is None:
                raise IrisError("that element is newer than these controls; call name_of before the page changes")
            return next((self._names[id] for id in ids if id in self._names), None)

        return run(self._page, steps())

    def _pixels(self, name: str, pictures: Pictures, margin: float | None) -> tuple[bytes, dict[str, Any]] | None:
        """A PNG, and the crop of it."""
        if pictures == "all" and self.found[name].in_viewport:
            return self.screenshot, {"box": self.found[name].box, "scale": self.scale, "margin": margin}
        if pictures == "auto" and name in self._on_screenshot:
            return self.screenshot, {"box": self._on_screenshot[name], "scale": self.scale, "margin": margin or 0}
        return None

    def _ask(self, client: Any, task: Any, pictures: Pictures, margin: float | None, effort: Effort | None) -> Steps:
        ask = partial(client.system_one, task, **self.request(pictures=pictures, margin=margin), effort=effort)
        return (yield partial(asyncio.to_thread, ask) if is_async(self._page) else ask)


def find_controls(page: Any, *, scope: Scope = "page", also: str | None = None) -> Any:
    """Gives the `Controls` that a person can reach, without scrolling the page. `also` is a CSS selector for more."""
    return run(page, _find(page, scope, also, "all"))


def locate(
    page: Any,
    task: Any,
    client: Any,
    *,
    scope: Scope = "page",
    also: str | None = None,
    pictures: Pictures = "auto",
    margin: float | None = None,
    effort: Effort | None = None,
) -> Any:
    """Gives the locator of the control that `task` asks for. None if no control is it, or several may be."""

    def steps() -> Steps:
        if not (controls := (yield from _find(page, scope, also, pictures))).found:
            return None
        return controls.pick((yield from controls._ask(client, task, pictures, margin, effort)))

    return run(page, steps())


def _find(page: Any, scope: Scope, also: str | None, pictures: Pictures) -> Steps:
    """Takes only the pixels that a request with these `pictures` needs."""
    _check("scope", scope, Scope)
    _check("pictures", pictures, Pictures)
    raw, frames = yield from collect(page, also, scope == "page")
    named = {f"{place:0{len(str(len(raw)))}}": each for place, each in enumerate(raw, 1)}
    wanted = {name: each["picture"] for name, each in named.items() if each["picture"] and pictures != "none"}
    on_screenshot = {name: tuple(each["visible"]) for name, each in wanted.items() if min(each["visible"][2:]) > 1}
    screenshot, scale = (yield from _screenshot(page)) if pictures == "all" or on_screenshot else (b"", 1)
    found = {name: _control(each, frames[each["id"]]) for name, each in named.items()}
    names = {id: name for name, each in named.items() for id in each["aliases"]}
    names |= {each["id"]: name for name, each in named.items()}
    return Controls(screenshot, scale, found, page, names, on_screenshot)


def _screenshot(page: Any) -> Steps:
    """Also gives its pixels per CSS pixel."""
    width, ratio = yield partial(page.evaluate, "[innerWidth, devicePixelRatio]")
    screenshot = yield page.screenshot
    # A phone's page without a viewport tag is laid out wider than the screen, and then shrunk.
    measured = Image.open(io.BytesIO(screenshot)).width / width
    return screenshot, ratio if abs(measured / ratio - 1) < 0.05 else measured


def _control(found: Found, frame: Any) -> Control:
    x, y, width, height = found["box"]
    return Control(
        role=found["role"],
        name=found["name"],
        hints=tuple(found["hints"]),
        state=tuple(found["state"]),
        context=tuple(found["context"]),
        target=found["target"],
        box=(x, y, width, height),
        picture=tuple(found["picture"]["box"]) if found["picture"] else None,
        in_viewport=bool(found["points"]),
        point=tuple(found["points"][0]) if found["points"] else (x + width / 2, y + height / 2),
        locator=frame.locator(f'[{ID_ATTRIBUTE}="{found["id"]}"]'),
    )


def _are_twins(one: Control, other: Control) -> bool:
    """Without a name, a control goes by its hints."""
    return (one.role, one.name or one.hints) == (other.role, other.name or other.hints)


def _check(argument: str, value: str, allowed: Any) -> None:
    if value not in get_args(allowed):
        raise IrisError(f"{argument} is {value!r}; give one of {', '.join(map(repr, get_args(allowed)))}")
