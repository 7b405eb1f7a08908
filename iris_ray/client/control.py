"""A page's control, and the text that a model reads for it. Needs no browser."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

Box = tuple[float, float, float, float]
"""x, y, width and height in CSS pixels, from the viewport's top left."""


def control_text(
    role: str, name: str = "", hints: Iterable[str] = (), state: Iterable[str] = (), context: Iterable[str] = ()
) -> str:
    """`role: name | hints | state`, and a second line of `context | context`. Empty parts are left out.

    Models are trained on this wording, so a change to it needs new weights.
    """
    head = f"{role}: {name}" if (name := _plain(name)) else role
    first = _joined(" | ", [head, _joined(", ", map(_plain, hints)), _joined(", ", map(_plain, state))])
    return _joined("\n", [first, _joined(" | ", map(_plain, context))])


def _plain(text: str) -> str:
    """A page's own bars and line breaks must not pass for separators."""
    return re.sub(r"(?<!\S)\|(?!\S)", "¦", " ".join(text.split()))


def _joined(separator: str, parts: Iterable[str]) -> str:
    return separator.join(filter(None, parts))


@dataclass(frozen=True)
class Control:
    role: str
    """Its ARIA role, or `clickable`."""
    name: str
    hints: tuple[str, ...]
    """Words from its tooltip, placeholder, icon and the like."""
    state: tuple[str, ...]
    context: tuple[str, ...]
    """Its row or card, column, heading and landmark, nearest first."""
    target: str | None
    """The address that it leads to."""
    box: Box
    picture: Box | None
    """The pixels that can matter to it: its own, or its card's picture."""
    in_viewport: bool
    """Whether a click reaches it without scrolling."""
    point: tuple[float, float]
    """Its centre, unless it is in the viewport and something covers that."""
    locator: Any

    @property
    def label(self) -> str:
        return f"{self.role} {self.name}".strip()

    @property
    def text(self) -> str:
        """What the model reads."""
        return control_text(self.role, self.name, self.hints, self.state, self.context)
