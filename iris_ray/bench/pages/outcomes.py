"""What a method did with a task, kept as JSON lines."""

from collections.abc import Iterable
from pathlib import Path

from pydantic import BaseModel, computed_field

from iris_ray.client.browser import QUESTION, Controls
from iris_ray.datasets.tasks.task import Kind, WrittenTask
from iris_ray.protocol.replies import ChoiceAnswer, Reply

_LISTED = 8


class Option(BaseModel):
    name: str
    text: str
    probability: float | None = None


class Outcome(BaseModel):
    page: str
    kind: Kind
    task: str
    pick: Option | None
    """None is an abstention."""
    answers: list[Option]
    """The right controls. Empty if the answer is absent, or was not offered."""
    controls: int
    likeliest: list[Option] = []
    null_probability: float | None = None
    effort: str | None = None
    seconds: float | None = None
    warm_seconds: float | None = None

    @classmethod
    def of(
        cls,
        page: str,
        task: WrittenTask,
        controls: Controls,
        right: list[str],
        pick: str | None,
        reply: Reply | None = None,
    ) -> "Outcome":
        answer = reply.answers[QUESTION] if reply else None
        assert answer is None or isinstance(answer, ChoiceAnswer)
        probabilities = answer.probabilities if answer else {}

        def option(name: str) -> Option:
            return Option(name=name, text=controls.found[name].text, probability=probabilities.get(name))

        return cls(
            page=page,
            kind=task.kind,
            task=task.text,
            pick=None if pick is None else option(pick),
            answers=[*map(option, right)],
            controls=len(controls.found),
            likeliest=[*map(option, [*dict.fromkeys([answer.choice, *probabilities])][:_LISTED])] if answer else [],
            null_probability=answer.null_probability if answer else None,
            effort=answer.effort if answer else None,
        )

    @computed_field  # type: ignore[prop-decorator]
    @property
    def right(self) -> bool:
        return self.pick in self.answers if self.pick else self.kind == "absent"

    @property
    def first_is_right(self) -> bool:
        return bool(self.likeliest) and self.likeliest[0] in self.answers


def read_outcomes(file: Path) -> list[Outcome]:
    return [*map(Outcome.model_validate_json, file.read_bytes().splitlines())] if file.exists() else []


def write_outcomes(file: Path, outcomes: Iterable[Outcome]) -> None:
    """An interrupted run leaves the earlier file whole."""
    (partial := file.with_suffix(".partial")).write_text(
        "".join(each.model_dump_json() + "\n" for each in outcomes), encoding="utf-8"
    )
    partial.replace(file)
