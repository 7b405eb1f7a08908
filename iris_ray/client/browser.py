"""Chooses among the controls of a Playwright page. With a page of the async API, each call is to be awaited."""

import asyncio
import inspect
import os
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, get_args

from iris_ray.client.control import Control
from iris_ray.client.frames import ID_ATTRIBUTE, Found, collect
from iris_ray.client.pixels import Cutout, draw_unseen, screenshot
from iris_ray.client.steps import Steps, is_async, run
from iris_ray.errors import IrisError
from iris_ray.protocol.replies import ChoiceAnswer, Reply
from iris_ray.protocol.wire import Effort, Reads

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
    cutouts: dict[str, Cutout]
    """The pixels of each control's `picture`, where they could be had."""

    def request(
        self, *, pictures: Pictures = "auto", margin: float | None = None, reads: Reads = "words"
    ) -> dict[str, Any]:
        """The `questions`, `assets` and `crops` that `ask` gives to `system_one`. Needs the page no more."""
        _check("pictures", pictures, Pictures)
        pictures = _pictures_for(reads, pictures)
        tag = os.urandom(4).hex()  # A page's text must not pass for a placeholder.
        assets: dict[bytes, str] = {}
        placeholders: dict[Cutout, str] = {}
        criteria, crops = {}, {}
        for name, control in self.found.items():
            criteria[name] = control.label if reads == "pixels" else control.text
            is_own = pictures == "all" and control.in_viewport
            cutout = Cutout(self.screenshot, control.box, self.scale) if is_own else self.cutouts.get(name)
            if cutout and pictures != "none":
                placeholder = placeholders.setdefault(cutout, f"<{tag}:{name}>")
                criteria[name] = placeholder + criteria[name]
                crops[placeholder] = {
                    "asset": assets.setdefault(cutout.png, f"<{tag}:png{len(assets)}>"),
                    "box": cutout.box,
                    "scale": cutout.scale,
                    "margin": margin if is_own else margin or 0,
                }
        question = {"type": "choice", "instructions": "Which control?", "criteria": criteria, "use_names": False}
        return {
            "questions": {QUESTION: question},
            "assets": {name: png for png, name in assets.items()},
            "crops": crops,
        }

    def ask(
        self,
        client: Any,
        task: Any,
        *,
        pictures: Pictures = "auto",
        margin: float | None = None,
        effort: Effort | None = None,
    ) -> Any:
        """Gives the `Reply` of a `Client`, an `AsyncClient` or an `Iris`. Its one question is named "control"."""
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
        return max(best, key=lambda name: (share([name]), self.found[name].in_viewport))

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

    def _ask(self, client: Any, task: Any, pictures: Pictures, margin: float | None, effort: Effort | None) -> Steps:
        request = self.request(pictures=pictures, margin=margin, reads=(yield from _reads(self._page, client)))
        return (yield _client_call(self._page, partial(client.system_one, task, **request, effort=effort)))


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
        needed = _pictures_for((yield from _reads(page, client)), pictures)
        if not (controls := (yield from _find(page, scope, also, needed))).found:
            return None
        return controls.pick((yield from controls._ask(client, task, pictures, margin, effort)))

    return run(page, steps())


def _reads(page: Any, client: Any) -> Steps:
    """A client need have no more than `system_one`."""
    if not is_async(page) and inspect.iscoroutinefunction(client.system_one):
        raise IrisError("an async client needs a page of Playwright's async API; with this page, use Client")
    return (yield _client_call(page, partial(getattr, client, "reads", "words")))


def _pictures_for(reads: Reads, pictures: Pictures) -> Pictures:
    return "all" if pictures == "auto" and reads != "words" else pictures


def _client_call(page: Any, call: Callable[[], Any]) -> Callable[[], Any]:
    async def awaited() -> Any:
        result = await asyncio.to_thread(call)
        return await result if inspect.isawaitable(result) else result

    return awaited if is_async(page) else call


def _find(page: Any, scope: Scope, also: str | None, pictures: Pictures) -> Steps:
    """Takes only the pixels that a request with these `pictures` needs."""
    _check("scope", scope, Scope)
    _check("pictures", pictures, Pictures)
    raw, frames = yield from collect(page, also, scope == "page")
    named = {f"{place:0{len(str(len(raw)))}}": each for place, each in enumerate(raw, 1)}
    drawn = {} if pictures == "none" else (yield from draw_unseen(page, raw, frames))
    wanted = {name: each["picture"] for name, each in named.items() if each["picture"] and pictures != "none"}
    cutouts = {name: drawn[each["id"]] for name, each in wanted.items() if each["id"] in drawn}
    shown = {name: each["visible"] for name, each in wanted.items() if name not in cutouts and each["share"] > 0.25}
    png, scale = (yield from screenshot(page)) if pictures == "all" or shown else (b"", 1)
    cutouts |= {name: Cutout(png, tuple(box), scale) for name, box in shown.items()}
    found = {name: _control(each, frames[each["id"]]) for name, each in named.items()}
    names = {id: name for name, each in named.items() for id in each["aliases"]}
    names |= {each["id"]: name for name, each in named.items()}
    return Controls(png, scale, found, page, names, cutouts)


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
