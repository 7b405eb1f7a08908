"""An agent's steps on real pages, each from the live page to the control to click: `trace` and `step`."""

import io
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from PIL import Image

from iris_ray.bench.encoders import all_peers
from iris_ray.bench.measure import BenchReport, Headline, ResultTable, latency_rows, race, seconds
from iris_ray.bench.pages.answers import right_controls
from iris_ray.bench.pages.offline import open_page
from iris_ray.bench.pages.released import show_answer
from iris_ray.bench.pages.tasks import HELD_OUT, load_pages
from iris_ray.bench.peers import Peer, fastest, in_each_precision
from iris_ray.bench.workloads import expect_misses, unseen_state
from iris_ray.client.browser import Controls, find_controls, locate
from iris_ray.client.chromium import NO_HOSTS, chromium
from iris_ray.engine.library import Iris
from iris_ray.errors import IrisError
from iris_ray.media.crops import pixel_box
from iris_ray.protocol.settings import DEFAULT_MODEL, Settings

_LARGE_PAGE = "python-skimage-doc", "api/skimage.feature.html"

Step = Callable[[Any, str], Any]
"""From a page and a task to the locator to click, or None."""


def bench_trace(model: str = DEFAULT_MODEL, *, data: Path = HELD_OUT, repeats: int = 8) -> BenchReport:
    """Visits `repeats` pages that are spread over the task file, and asks each one's tasks in turn."""
    pages = load_pages(data)
    peers, note = all_peers(in_each_precision(model, Settings.checked().device))
    peer, iris = fastest(each for each in peers if not each.is_int8).with_a_dict(), Iris.load(model, store=None)
    del peers
    ours = f"Iris Ray, {iris.model.precision}"
    steps: dict[str, Step] = {peer.name: partial(_by_crops, peer), ours: partial(locate, client=iris)}
    times, right, count = dict.fromkeys(steps, 0.0), dict.fromkeys(steps, 0), 0
    with chromium(NO_HOSTS) as browser:
        for source in pages[:: max(1, len(pages) // repeats)][:repeats]:
            with open_page(browser, source.root, source.path) as page:
                for task in (each for each in source.tasks if each.answers):
                    show_answer(page, task)
                    picks: dict[str, Any] = {}
                    for name, step in list(steps.items())[:: (-1) ** count]:
                        times[name] += seconds(partial(_note, picks, name, partial(step, page, task.text)))
                    (accepted,) = right_controls(page, controls := find_controls(page), [task])
                    for name, pick in picks.items():
                        right[name] += pick is not None and controls.name_of(pick) in accepted
                    count += 1
    rows = [
        {"path": name, "ms a step": 1e3 * each / count, "ratio": times[peer.name] / each, "right": right[name]}
        for name, each in times.items()
    ]
    note = (
        f"{count} steps, from an empty memory. The peer is the fastest in floating point. It reads a crop of each "
        f"control in the viewport, into which the answer is scrolled, and always picks. {note}"
    )
    headline = Headline("An agent's steps on real pages", peer.name, times[peer.name] / times[ours])
    return BenchReport("trace", model, [ResultTable("An agent's trace", rows, note)], headlines=[headline])


def _note(picks: dict[str, Any], name: str, step: Callable[[], Any]) -> None:
    picks[name] = step()


def _by_crops(peer: Peer, page: Any, task: str) -> Any:
    crops = _crops(controls := find_controls(page, scope="viewport"))
    return controls.found[list(crops)[peer.choose(task, list(crops.values()))]].locator if crops else None


def _crops(controls: Controls) -> dict[str, bytes]:
    """With no margin, so that a control that has only moved is found in the dict."""
    screenshot, crops = Image.open(io.BytesIO(controls.screenshot)).convert("RGB"), {}
    for name, control in controls.found.items():
        if box := pixel_box(screenshot.size, control.box):
            screenshot.crop(box).save(file := io.BytesIO(), "BMP")
            crops[name] = file.getvalue()
    return crops


def bench_step(model: str = DEFAULT_MODEL, *, data: Path | None = None, repeats: int = 20) -> BenchReport:
    """A new task on a large page whose controls are known, beside the time that Playwright takes to describe it."""
    if data and not data.is_file():
        raise IrisError(f"there is no page {data}")
    if data:
        root, path = data.resolve().parent, data.name
    else:
        root, path = (
            next(each.root for each in load_pages(HELD_OUT) if each.name.startswith(_LARGE_PAGE[0])),
            _LARGE_PAGE[1],
        )
    iris = Iris.load(model, store=None)
    with chromium(NO_HOSTS) as browser, open_page(browser, root, path) as page:
        (controls := find_controls(page)).ask(iris, unseen_state())
        theirs = "Playwright's ARIA snapshot and screenshot"
        rivals: dict[str, Callable[[], object]] = {
            theirs: lambda: (page.locator("body").aria_snapshot(), page.screenshot()),
            "collect, ask and locate": lambda: locate(page, unseen_state(), iris),
            "ask alone": lambda: expect_misses(controls.ask(iris, unseen_state()), 0),
        }
        times = race(rivals, repeats, warm_ups=3)
    table = ResultTable(
        "A warm step", latency_rows(times, "work", "ratio"), f"The page has {len(controls.found)} controls."
    )
    headline = Headline(
        f"A whole step on {len(controls.found)} controls",
        theirs,
        times[theirs] / times["collect, ask and locate"],
        is_floor=True,
    )
    return BenchReport("step", model, [table], headlines=[headline])
