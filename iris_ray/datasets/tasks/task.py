"""A task with its options, and the record that it becomes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, zip_longest
from pathlib import Path
from random import Random
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, model_validator

from iris_ray.client.control import control_text
from iris_ray.datasets.converter import RecordFields
from iris_ray.datasets.tasks.grammar import shuffled, words
from iris_ray.datasets.tasks.phrase_book import Intent

Kind = Literal["literal", "paraphrase", "icon", "context", "picture", "absent"]
MAX_ANSWERS = 3


class WrittenTask(BaseModel):
    """As YAML holds it: a list of its kind, its words and its answers."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    kind: Kind
    text: str
    answers: tuple[str, ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _from_list(cls, value: Any) -> Any:
        if isinstance(value, list) and len(value) >= 2:
            return {"kind": value[0], "text": value[1], "answers": value[2:]}
        return value

    @model_validator(mode="after")
    def _only_absent_lacks_answers(self) -> Self:
        if (self.kind == "absent") == bool(self.answers):
            raise ValueError("an absent task has no answer, and any other has at least one")
        return self


@dataclass(frozen=True)
class Option:
    """A control or, without a role, a plain option."""

    role: str = ""
    name: str = ""
    hints: tuple[str, ...] = ()
    state: tuple[str, ...] = ()
    context: tuple[str, ...] = ()
    picture: str | None = None
    intent: Intent | None = None
    description: str | None = None
    """For a question that uses its options' names."""

    @cached_property
    def text(self) -> str:
        return control_text(self.role, self.name, self.hints, self.state, self.context) if self.role else self.name

    @property
    def label(self) -> str:
        """Its role and name, or its hints where it has no name."""
        line = self.text.partition("\n")[0]
        label = line.partition(" | ")[0]
        return label if ": " in label else line

    @property
    def own_words(self) -> frozenset[str]:
        return words(" ".join([self.name, *self.hints]))

    @property
    def content(self) -> tuple[str, str | None]:
        """All that the model sees."""
        return self.text, self.picture


@dataclass(frozen=True)
class Task:
    kind: str
    text: str
    answers: Sequence[Option]
    rivals: Sequence[Option] = ()
    """The wrong options that are hard to rule out, hardest first."""
    others: Sequence[Option] = ()
    stand_ins: Sequence[Option] = ()
    """Options that are wrong beside the answers, but would do without them."""
    instructions: str = "Which control?"
    use_names: bool = False
    lookalikes: Sequence[Option] = ()
    """The wrong options that only their pictures rule out."""

    def absent(self) -> "Task":
        """The same words, on the page without what they ask for."""
        gone = {option.content for option in (*self.answers, *self.stand_ins)}
        rivals, others = ([o for o in options if o.content not in gone] for options in (self.rivals, self.others))
        return replace(self, kind="absent", answers=(), stand_ins=(), rivals=rivals, others=others)

    def by_crops(self, folder: Path, options: int) -> "Task | None":
        """Each option is its picture alone. None if a control's own pixels cannot answer, or too few have any."""
        if self.kind not in ("literal", "paraphrase", "absent"):
            return None
        labels = {each.label for each in self.answers}

        def cropped(options: Iterable[Option]) -> list[Option]:
            return [Option(picture=str(folder / each.picture)) for each in options if each.picture]

        answers = cropped(self.answers)
        # What tells an answer from its namesakes lies outside their crops.
        rivals, others, stand_ins = (
            cropped(each for each in wrong if each.label not in labels)
            for wrong in (self.rivals, self.others, self.stand_ins)
        )
        is_scarce = len({*rivals, *others} - {*answers, *stand_ins}) < options
        if (self.answers and not answers) or is_scarce:
            return None
        return replace(self, answers=answers, rivals=rivals, others=others, stand_ins=stand_ins)

    def record(
        self, rng: Random, id: str, group: str, limit: int, *, blind: bool = False, full: bool = False
    ) -> RecordFields:
        """Offers at most `limit` options: the answers, the hardest rivals, then any others.

        A `blind` record has no pictures, and its label is spread evenly over the options that words leave open.
        A `full` one has as many options as it may, of which one at most is right.
        """
        size = limit if full else _size(rng, limit)
        answers = _distinct(self.answers)[: 1 if full else min(MAX_ANSWERS, size - 1)]
        hard = interleaved(self.rivals, self.stand_ins[:2])
        first = max(1, round(0.7 * (size - len(answers))))
        right = {option.content for option in self.answers}
        wrong = chain(hard[:first], shuffled(rng, self.others), hard[first:])
        offered = shuffled(rng, _distinct(chain(answers, (o for o in wrong if o.content not in right)))[:size])
        names = [option.name if self.use_names else str(number) for number, option in enumerate(offered, 1)]
        criteria, assets = {}, dict[str, str]()
        for name, option in zip(names, offered, strict=True):
            placeholder = f"<picture:{name}>" if option.picture and not blind else ""
            criteria[name] = option.description if self.use_names else placeholder + option.text
            assets |= {placeholder: option.picture} if placeholder else {}
        right |= {option.content for option in self.lookalikes if blind}
        chosen = [name for name, option in zip(names, offered, strict=True) if option.content in right]
        expected = dict.fromkeys(chosen, 1 / len(chosen)) if blind else chosen[0] if len(chosen) == 1 else chosen
        question = {"type": "choice", "instructions": self.instructions, "criteria": criteria}
        return {
            "id": f"{self.kind}/{id}",
            "kind": self.kind,
            "group": group,
            "state": self.text,
            "question": question | {"use_names": self.use_names},
            **({"assets": assets} if assets else {}),
            "expected": expected or None,
        }


def interleaved(*lists: Iterable[Option]) -> list[Option]:
    return [option for rank in zip_longest(*lists) for option in rank if option]


def _size(rng: Random, limit: int) -> int:
    """It does not depend on the task, so it cannot tell whether the answer is there."""
    draw = rng.random()
    if draw < 0.12:
        return rng.randint(2, min(limit, 6))
    return rng.randint(12, limit) if draw < 0.45 and limit > 16 else limit


def _distinct(options: Iterable[Option]) -> list[Option]:
    first: dict[object, Option] = {}
    for option in options:
        first.setdefault(option.content, option)
    return list(first.values())
