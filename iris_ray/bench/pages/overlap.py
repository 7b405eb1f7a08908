"""The floor: the control whose text shares the most words with the task."""

import re
from collections.abc import Mapping

from iris_ray.client.control import Control

_FUNCTION_WORDS = "a an and are as at be by for from i in is it its me my of on or s that the their this to with"
_WORDS_OF_ANY_TASK = "button choose click enter field go icon link open pick please press select show type want"
_STOP_WORDS = frozenset(f"{_FUNCTION_WORDS} {_WORDS_OF_ANY_TASK}".split())


def best_overlap(task: str, controls: Mapping[str, Control]) -> str | None:
    """None when no content word is shared. A tie goes to the name that fits better, and then to the first."""
    words = _content_words(task)

    def fit(control: Control) -> tuple[int, int, int]:
        name = _content_words(control.name)
        return len(words & _content_words(control.text)), len(words & name), -len(name - words)

    fits = {name: fit(control) for name, control in controls.items()}
    return max((name for name in fits if fits[name][0]), key=fits.__getitem__, default=None)


def _content_words(text: str) -> set[str]:
    return {word.removesuffix("s") for word in re.findall(r"\w+", text.casefold()) if word not in _STOP_WORDS}
