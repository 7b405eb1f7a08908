"""Real pages in Chromium: any HTML file (`page`), and live MiniWoB++ (`miniwob`)."""

import operator
import random
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import Any

from rich.console import Console
from rich.progress import track

from iris_ray.bench.measure import BenchReport, ResultTable, latency_rows, race, seconds
from iris_ray.bench.pages.released import RELEASED_MODEL
from iris_ray.bench.workloads import choice_among, expect_misses, unseen_pictures, unseen_state
from iris_ray.client.browser import QUESTION, Controls, find_controls, locate
from iris_ray.client.chromium import chromium
from iris_ray.client.client import Client
from iris_ray.engine.library import Iris
from iris_ray.errors import IrisError
from iris_ray.media.crops import pixel_box
from iris_ray.protocol.settings import DEFAULT_MODEL
from iris_ray.serve.local import local_server

_WIDTH, _STEP, _TALLEST, _SCROLL, _QUESTIONS = 1280, 360, 20_000, 600, 50
# Lines are laid out in device pixels, so a control's box drifts between ratios. Its place in the document does not.
_PLACE = "element => [...element.getRootNode().querySelectorAll('*')].indexOf(element)"

_START = """seed => {
    Math.seedrandom(seed); core.EPISODE_MAX_TIME = 1e9; core.startEpisodeReal(); return core.getUtterance() }"""
_WON = "WOB_RAW_REWARD_GLOBAL === 1"

PICTURE_TASKS = ("click-color", "click-shape")
TEXT_TASKS = ("click-button", "click-link", "click-widget", "click-dialog-2", "click-tab", "click-test-2")
UNSEEN_TASKS = ("click-dialog", "navigate-tree", "unicode-test")
GROUPS = {
    "Picture tasks": PICTURE_TASKS,
    "Text tasks": TEXT_TASKS,
    "All trained tasks": PICTURE_TASKS + TEXT_TASKS,
    "Unseen tasks": UNSEEN_TASKS,
}
# The pages are 160 px wide, so the usual crop would take in a control's neighbours.
_MARGIN = 2
_FIRST_TEST_SEED = 1_000_000

Scores = dict[str, dict[str, list[float]]]
"""By task and column, one for each episode."""


def bench_page(
    model: str = DEFAULT_MODEL,
    *,
    data: Path | None = None,
    repeats: int = 40,
    count: int = 300,
    baseline: str = RELEASED_MODEL,
) -> BenchReport:
    """A page that is new, asked again, scrolled, and shown at two pixel ratios."""
    if not data or not data.is_file():
        raise IrisError(f"give --data, an HTML file with at least {count} controls")
    with chromium() as browser, local_server(model) as server, Client(server.url) as client:
        page, sharp = (browser.new_page(device_scale_factor=ratio) for ratio in (1, 2))
        for each in (page, sharp):
            each.goto(data.resolve().as_uri())
        controls = _grow_viewport(page, count)
        sharp.set_viewport_size(page.viewport_size)
        new = _new_page_table(page, [baseline, model])
        controls.ask(client, unseen_state())
        pair = choice_among(unseen_pictures(2))
        rivals = {
            "K = 2": lambda: client.system_one(unseen_state(), pair),
            "the page, asked again": lambda: expect_misses(controls.ask(client, unseen_state()), 0),
        }
        times = race(rivals, repeats)
        times |= race({"collecting its controls and screenshot": partial(_in_viewport, page)}, 5)
        rows = latency_rows(times, "work")
        note = f"{len(controls.found)} controls in {_WIDTH} × {page.viewport_size['height']} px."
        ratios = _pixel_ratio_table(controls, _in_viewport(sharp), client)
        scrolled = _scroll_table(page, controls, client)
    return BenchReport("page", model, [new, ResultTable("Warm requests", rows, note), scrolled, ratios])


def _in_viewport(page: Any) -> Controls:
    """`bench_page` measures the reuse of crops, and only a control in the viewport has one of its own."""
    return find_controls(page, scope="viewport")


def _new_page_table(page: Any, models: list[str]) -> ResultTable:
    times = []
    for model in models:
        iris = Iris.load(model, store=None)
        iris.system_one(unseen_state(), choice_among([["a", *unseen_pictures(1)], "b"]))  # Kernels are chosen once.
        times.append(seconds(partial(locate, page, unseen_state(), iris, scope="viewport")))
    rows = [{"model": m, "seconds": s, "speed-up": times[0] / s} for m, s in zip(models, times, strict=True)]
    return ResultTable("A new page", rows, "One call of locate in the library, with an empty memory.")


def _grow_viewport(page: Any, count: int) -> Controls:
    for height in range(2 * _STEP, _TALLEST, _STEP):
        page.set_viewport_size({"width": _WIDTH, "height": height})
        if len((controls := _in_viewport(page)).found) >= count:
            return controls
    raise IrisError(f"{page.url} shows only {len(controls.found)} controls")


def _scroll_table(page: Any, before: Controls, client: Client) -> ResultTable:
    height = page.viewport_size["height"]

    def is_cut(control: Any) -> bool:
        edges = pixel_box((_WIDTH, height), control.box)
        return not edges or edges[1] == 0 or edges[3] == height

    page.evaluate(f"scrollBy({{top: {_SCROLL}, behavior: 'instant'}})")
    after, scrolled = _in_viewport(page), page.evaluate("scrollY")
    pairs = [(then, now) for now in after.found.values() if (then := before.found.get(before.name_of(now.locator)))]
    whole = [(then, now) for then, now in pairs if not is_cut(then) and not is_cut(now)]
    row = {
        "controls": len(after.found),
        "newly visible": len(after.found) - len(pairs),
        "at an edge, now or before": len(pairs) - len(whole),
        "moved within the page": sum(then.box[1] - now.box[1] != scrolled for then, now in whole),
        "encoded": after.ask(client, unseen_state()).iris.encoded,
    }
    note = "The viewport's edge changes a crop that it cuts, and a move by part of a pixel redraws its text."
    return ResultTable(f"After a scroll of {scrolled} px", [row], note)


def _pixel_ratio_table(plain: Controls, sharp: Controls, client: Client) -> ResultTable:
    labels = [each.label for each in plain.found.values()]
    texts = sorted({text for label in labels if labels.count(label) == 1 and (text := label.partition(" ")[2])})
    asked = random.Random(0).sample(texts, min(_QUESTIONS, len(texts)))
    picks = [[each.found[each.ask(client, text).answers[QUESTION].choice] for each in (plain, sharp)] for text in asked]
    same = sum(a.locator.evaluate(_PLACE) == b.locator.evaluate(_PLACE) for a, b in picks)
    row = {"questions": len(asked), "same pick": same}
    for ratio in (1, 2):
        picked = [pair[ratio - 1].label.partition(" ")[2] for pair in picks]
        row[f"right at {ratio}"] = sum(map(operator.eq, picked, asked))
    return ResultTable("Pixel ratio 1 and 2", [row], "Each question is the text of one control.")


@dataclass(frozen=True)
class Episode:
    seed: int
    utterance: str
    controls: Controls


class MiniwobEnv:
    """MiniWoB++'s own pages in a browser, with the reward that they give."""

    def __init__(self, browser: Any) -> None:
        if not (package := find_spec("miniwob")) or not package.origin:
            raise IrisError("this benchmark needs MiniWoB++'s pages: pip install --no-deps miniwob")
        self._folder = Path(package.origin).parent / "html" / "miniwob"
        self._page = browser.new_page(viewport={"width": 480, "height": 240})

    def start(self, task: str, seed: int) -> Episode:
        self._page.mouse.move(470, 230)
        self._page.goto((self._folder / f"{task}.html").as_uri())
        utterance = self._page.evaluate(_START, str(seed))
        self._page.wait_for_timeout(250 if "dialog" in task or "tree" in task else 0)  # For their icons.
        return Episode(seed, utterance, find_controls(self._page))

    def wins(self, locator: Any) -> bool:
        locator.click(force=True)
        return self._page.evaluate(_WON)

    def winners(self, episode: Episode) -> list[str]:
        """Clicks each control in a replay of the seed. The episode's locators then find nothing."""
        found = []
        for name, control in episode.controls.found.items():
            x, y, width, height = control.box
            self._page.evaluate(_START, str(episode.seed))
            self._page.mouse.click(x + width / 2, y + height / 2)
            found += [name] * self._page.evaluate(_WON)
        return found


def bench_miniwob(model: str = DEFAULT_MODEL, *, repeats: int = 30, out: Path | None = None) -> BenchReport:
    """A model before and after it is trained on its corrected requests, judged by the tasks' own reward.

    Each task is tested on `repeats` seeds, and a trained one is corrected on twice as many others.
    """
    model = str(Path(model).absolute()) if Path(model).is_dir() else model
    if out and out.exists() and {each.name for each in out.iterdir()} - {"store"}:
        raise IrisError(f"{out} is not empty")
    scores: Scores = defaultdict(lambda: defaultdict(list))
    seeds = range(_FIRST_TEST_SEED, _FIRST_TEST_SEED + repeats)
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        folder, env = (out or Path(scratch)).absolute(), MiniwobEnv(browser)
        with _served(model, folder, "--record", str(folder / "recording")) as client:
            _correct(env, client, range(2 * repeats))
            agrees = _play(env, client, seeds, "untrained", scores)
        _train(model, folder)
        with _served(str(folder / "trained"), folder) as client:
            agrees &= _play(env, client, seeds, "trained", scores)

    def row(name: str, tasks: tuple[str, ...]) -> dict[str, object]:
        shares = {column: 100 * fmean(fmean(scores[task][column]) for task in tasks) for column in scores[tasks[0]]}
        return {"task": name, **shares}

    note = (
        f"Per cent of {repeats} unseen seeds a task. An abstention fails; forced takes the first choice all the same."
    )
    by_task = ResultTable("By task", [row(task, (task,)) for task in scores])
    return BenchReport(
        "miniwob", model, [ResultTable("Success", [row(*each) for each in GROUPS.items()], note), by_task], agrees
    )


@contextmanager
def _served(model: str, folder: Path, *options: str) -> Iterator[Client]:
    with local_server(model, "--store", str(folder / "store"), *options) as server, Client(server.url) as client:
        yield client


def _correct(env: MiniwobEnv, client: Client, seeds: range) -> None:
    for task, seed in _episodes(PICTURE_TASKS + TEXT_TASKS, seeds, "Recording and correcting"):
        episode = env.start(task, seed)
        reply = episode.controls.ask(client, episode.utterance, margin=_MARGIN)
        client.feedback(reply, env.winners(episode) or None, group=f"{task}/{seed}")


def _train(model: str, folder: Path) -> None:
    export = "data recording recording --out train.jsonl --val-out select.jsonl"
    tune = "train head --train train.jsonl --val select.jsonl --out trained --store store --model"
    for command in (export.split(), [*tune.split(), model]):
        if subprocess.run([sys.executable, "-m", "iris_ray", *command], cwd=folder, stdout=sys.stderr).returncode:
            raise IrisError(f"`iris-ray {command[0]}` failed")


def _play(env: MiniwobEnv, client: Client, seeds: range, column: str, scores: Scores) -> bool:
    """Whether the replays, from which chance and the label match are worked out, agree with every live click."""
    agrees = True
    for task, seed in _episodes(PICTURE_TASKS + TEXT_TASKS + UNSEEN_TASKS, seeds, f"Playing, {column}"):
        episode = env.start(task, seed)
        answer = episode.controls.ask(client, episode.utterance, margin=_MARGIN).answers[QUESTION]
        won = env.wins(episode.controls.found[answer.choice].locator)
        found = {column: float(won and not answer.abstained), f"{column}, forced": float(won)}
        if column == "untrained":
            winners = env.winners(episode)
            agrees &= won == (answer.choice in winners)
            found = {
                "one click can win": float(bool(winners)),
                "chance": len(winners) / len(episode.controls.found),
                "label match": fmean(name in winners for name in _best_labels(episode)),
                **found,
            }
        for name, value in found.items():
            scores[task][name].append(value)
    return agrees


def _best_labels(episode: Episode) -> list[str]:
    """The controls whose text is what the task quotes, or else whose label has the most of its words."""
    words, quoted = set(re.findall(r"\w+", episode.utterance.lower())), re.findall('"(.*?)"', episode.utterance)
    fits = {
        name: (each.label.partition(" ")[2] in quoted, len(words & set(re.findall(r"\w+", each.label.lower()))))
        for name, each in episode.controls.found.items()
    }
    return [name for name, fit in fits.items() if fit == max(fits.values())]


def _episodes(tasks: tuple[str, ...], seeds: range, doing: str) -> Iterator[tuple[str, int]]:
    yield from track(list(product(tasks, seeds)), doing, console=Console(stderr=True), transient=True)
