"""The first release's default, asked as it was then: a crop and a short label for each control in the viewport."""

from typing import Any

from iris_ray.bench.pages.answers import right_controls
from iris_ray.bench.pages.outcomes import Outcome
from iris_ray.client.browser import QUESTION, find_controls
from iris_ray.datasets.tasks.task import WrittenTask
from iris_ray.engine.library import Iris
from iris_ray.protocol.replies import ChoiceAnswer

RELEASED_MODEL = "google/siglip-base-patch16-224"

# An answer that shows already is left in place, so that the tasks of a page share most crops.
_SHOW = """(selector) => {
    scrollTo({top: 0, left: 0, behavior: "instant"});
    const element = selector && document.querySelector(selector);
    if (!element) return;
    const {x, y, width, height} = element.getBoundingClientRect();
    const hit = document.elementFromPoint(x + width / 2, y + height / 2);
    if (!element.contains(hit) && ![...(element.labels ?? [])].some((label) => label.contains(hit)))
        element.scrollIntoView({block: "center", behavior: "instant"}) }"""


def show_answer(page: Any, task: WrittenTask) -> None:
    page.evaluate(_SHOW, next(iter(task.answers), None))


def ask_released(iris: Iris, page: Any, page_name: str, task: WrittenTask) -> Outcome:
    """Scrolls the answer into view first, which a user of that release had to do without knowing it."""
    show_answer(page, task)
    controls = find_controls(page, scope="viewport")
    (right,) = right_controls(page, controls, [task])
    if not controls.found:
        return Outcome.of(page_name, task, controls, right, None)
    reply = controls.ask(iris, task.text)
    answer = reply.answers[QUESTION]
    assert isinstance(answer, ChoiceAnswer)
    return Outcome.of(page_name, task, controls, right, None if answer.abstained else answer.choice, reply)
