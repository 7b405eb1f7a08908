"""All that is kept of a record once it has been answered."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace

from iris_ray.evaluation.judging import Judgement, flips, is_always_right, judge
from iris_ray.schema.records import Record, Target
from iris_ray.schema.replies import Answer, ChoiceAnswer
from iris_ray.schema.wire import DecisionType, Effort


@dataclass(frozen=True, slots=True)
class Likeness:
    """Of the right candidate and the likeliest wrong one."""

    is_ranked_first: bool
    cosine: float
    pixel_distance: float | None


@dataclass(frozen=True, slots=True)
class Grade:
    """Of one model at one effort. None marks what was not measured on this record."""

    judgement: Judgement
    flipped: bool | None = None
    always_right: bool | None = None
    shortlisted: bool | None = None
    escalated: bool | None = None
    likeness: Likeness | None = None
    milliseconds: float | None = None
    candidate_milliseconds: float | None = None

    @classmethod
    def of(cls, answers: Sequence[Answer], target: Target) -> "Grade":
        """`answers` has one for each order, the given one first."""
        grade = cls(judge(answers[0], target))
        if len(choices := [answer for answer in answers if isinstance(answer, ChoiceAnswer)]) < 2:
            return grade
        return replace(grade, flipped=flips(choices, target.allow_null), always_right=is_always_right(choices, target))


@dataclass(frozen=True, slots=True)
class Graded:
    line: int
    group: str
    type: DecisionType
    grades: list[dict[Effort, Grade]]
    """The model's, then the baseline's if there is one."""
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Ungraded:
    origin: str
    cause: str


def other_orders(record: Record, orders: int) -> list[Record]:
    """After the given order come its reverse, then shuffles seeded by the record's id. Only a choice has an order."""
    if record.question.type != "choice" or orders < 2:
        return []
    names = list(record.question.options)
    shuffles = [random.Random(f"order {turn}:{record.id}").sample(names, len(names)) for turn in range(orders - 2)]
    return [record.offering(order) for order in (names[::-1], *shuffles)]
