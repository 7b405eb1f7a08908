"""Which of the offered controls are right for a task. Only the document's tree decides, not the collector."""

from collections.abc import Mapping
from typing import Any

from iris_ray.client.browser import Controls
from iris_ray.datasets.tasks.task import WrittenTask
from iris_ray.errors import IrisError

# An element's path is its place among its siblings at each level, as in "1/0/4/", so a prefix is an ancestor.
_PATH = """const path = (node) => {
    const parent = node.parentNode ?? node.host;
    return parent ? `${path(parent)}${[...parent.children].indexOf(node)}/` : "" };"""
_CONTROL_PATH = f"([element]) => {{ {_PATH} return element && window === top ? path(element) : null }}"
_ANSWER_PATHS = f"""(selector) => {{ {_PATH}
    return [...document.querySelectorAll(selector)].map((element) =>
        [path(element), [...(element.labels ?? []), ...(element.control ? [element.control] : [])].map(path)]) }}"""


def right_controls(page: Any, controls: Controls, tasks: list[WrittenTask]) -> list[list[str]]:
    """For each task, the controls that are an answer, lie in one, label one, or hold one and no other control."""
    paths = {name: path for name, each in controls.found.items() if (path := each.locator.evaluate_all(_CONTROL_PATH))}
    return [sorted({name for each in task.answers for name in _matches(page, each, paths)}) for task in tasks]


def _matches(page: Any, selector: str, paths: Mapping[str, str]) -> list[str]:
    if len(found := page.evaluate(_ANSWER_PATHS, selector)) != 1:
        raise IrisError(f"the selector {selector} finds {len(found)} elements in {page.url}, not one")
    ((answer, labelled),) = found

    def is_sole_around(path: str) -> bool:
        return answer.startswith(path) and sum(other.startswith(path) for other in paths.values()) == 1

    return [name for name, path in paths.items() if path.startswith(answer) or path in labelled or is_sole_around(path)]
