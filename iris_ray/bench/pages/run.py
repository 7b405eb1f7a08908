"""`iris-ray bench pages`: puts every task of every page to each method."""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from rich.console import Console
from rich.progress import track

from iris_ray.bench.measure import BenchReport, seconds
from iris_ray.bench.pages.answers import right_controls
from iris_ray.bench.pages.offline import open_page
from iris_ray.bench.pages.outcomes import Outcome, read_outcomes, write_outcomes
from iris_ray.bench.pages.overlap import best_overlap
from iris_ray.bench.pages.released import RELEASED_MODEL, ask_released
from iris_ray.bench.pages.tables import EFFORTS, result_tables
from iris_ray.bench.pages.tasks import HELD_OUT, TaskPage, load_pages
from iris_ray.client.browser import Controls, find_controls
from iris_ray.client.chromium import NO_HOSTS, chromium
from iris_ray.engine.library import Iris
from iris_ray.engine.runner import ModelRunner
from iris_ray.errors import IrisError
from iris_ray.protocol.settings import DEFAULT_MODEL

_MODEL_METHODS: dict[str, dict[str, Any]] = {
    "default": {},
    "independent": {"encoder": "independent"},
    "no-pictures": {"pictures": "none"},
    **{effort: {"effort": effort} for effort in EFFORTS},
}
METHODS = (*_MODEL_METHODS, "words", "released")


def bench_pages(
    model: str = DEFAULT_MODEL, *, data: Path = HELD_OUT, out: Path | None = None, methods: str | None = None
) -> BenchReport:
    """`methods` is a list with commas. By default it is word overlap and all that the model has.

    `out` gets a file of outcomes for each method. The slow `released` goes on from its own.
    """
    asked = {each.strip() for each in methods.split(",")} if methods else set(METHODS) - {"released"}
    if unknown := asked - set(METHODS):
        raise IrisError(f"there is no method {min(unknown)!r}; give some of {', '.join(METHODS)}")
    pages = load_pages(data)
    iris = Iris.load(model, store=None) if asked & _MODEL_METHODS.keys() else None
    if iris:
        if methods and (lacking := asked & _lacking(iris)):
            raise IrisError(f"{model} has nothing to compare as {min(lacking)}")
        asked -= _lacking(iris)
    if out:
        out.mkdir(parents=True, exist_ok=True)
    outcomes: dict[str, list[Outcome]] = {each: [] for each in METHODS if each in asked - {"released"}}
    with chromium(NO_HOSTS) as browser:
        for each in _progress(pages if outcomes else [], "Asking"):
            with open_page(browser, each.root, each.path) as page:
                for method, outcome in _ask_page(iris, page, each, [*outcomes]):
                    outcomes[method].append(outcome)
            if out:
                for method, so_far in outcomes.items():
                    write_outcomes(out / f"{method}.jsonl", so_far)
        if "released" in asked:
            outcomes["released"] = _released_outcomes(browser, pages, out and out / "released.jsonl")
    return BenchReport("pages", model, result_tables(outcomes))


def _lacking(iris: Iris) -> set[str]:
    spec = iris.model.spec
    return {*(() if "cascade" in spec.encoders else ["independent"]), *(() if "low" in spec.exits else EFFORTS)}


def _ask_page(iris: Iris | None, page: Any, source: TaskPage, methods: list[str]) -> Iterator[tuple[str, Outcome]]:
    """The methods take turns page by page, so a machine that drifts slows all of them alike."""
    controls = find_controls(page)
    if not controls.found:
        raise IrisError(f"{source.name} has no controls")
    tasks = [*zip(source.tasks, right_controls(page, controls, source.tasks), strict=True)]
    for method in methods:
        if method == "words":
            for task, right in tasks:
                yield method, Outcome.of(source.name, task, controls, right, best_overlap(task.text, controls.found))
            continue
        assert iris
        client = Iris(iris.model, iris.settings) if method in EFFORTS else iris
        ask = partial(_ask, controls, client, _MODEL_METHODS[method])
        outcomes = []
        for task, right in tasks:
            start = time.perf_counter()
            reply = ask(task.text)
            taken = time.perf_counter() - start
            outcomes.append(Outcome.of(source.name, task, controls, right, controls.choose(reply), reply))
            outcomes[-1].seconds = taken
        # Only the candidates are to be warm, and a runner remembers the latest tasks.
        client.workers.runner = ModelRunner(client.model, client.settings)
        for outcome in outcomes:
            if method in EFFORTS:
                outcome.warm_seconds = seconds(partial(ask, outcome.task))
            yield method, outcome


def _ask(controls: Controls, iris: Iris, options: dict[str, Any], task: str) -> Any:
    # `Controls.ask` leaves the encoder to its client.
    client = SimpleNamespace(system_one=partial(iris.system_one, encoder=options.get("encoder")), reads=iris.reads)
    return controls.ask(client, task, **{name: value for name, value in options.items() if name != "encoder"})


def _released_outcomes(browser: Any, pages: list[TaskPage], file: Path | None) -> list[Outcome]:
    done = {(each.page, each.task): each for each in (read_outcomes(file) if file else [])}
    iris = None
    for each in _progress(pages, "Asking the released default"):
        if not (tasks := [task for task in each.tasks if (each.name, task.text) not in done]):
            continue
        iris = iris or Iris.load(RELEASED_MODEL, store=None)
        with open_page(browser, each.root, each.path) as page:
            for task in tasks:
                done[each.name, task.text] = ask_released(iris, page, each.name, task)
                if file:
                    write_outcomes(file, done.values())
    return [done[each.name, task.text] for each in pages for task in each.tasks]


def _progress(pages: list[TaskPage], doing: str) -> Iterator[TaskPage]:
    yield from track(pages, doing, console=Console(stderr=True), transient=True)
