"""What a backbone is given to read: a state and the questions on it. Imports no torch."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Self, TypeVar

import numpy as np
from blake3 import blake3

from iris_ray.media.segments import Segment
from iris_ray.protocol.wire import DecisionType, Exit

T = TypeVar("T")

Readout = Literal["independent", "conditioned", "joint", "text"]
"""How one pass answers a question. The cascade is two passes: `independent`, and then `conditioned`."""

VectorType = DecisionType | Literal["words", "inherited"]
"""What a candidate's vector is made for: a type of question, or one of two things that a hybrid does with less.

Those are a query of words alone, and a pool that the hybrid's dual encoder built by itself.
"""

KVCacheUse = Literal["keep", "reuse", "keep_to_escalate"]
"""The cascade's first pass keeps the state's keys and values, and its second reuses them.

A pass to the low exit may keep those of its layers too, for a cascade that names it as its `low_pass`.
"""

TaskKind = Literal["picture", "caption", "text", "candidate", "question"]

Residuals = dict[Hashable, np.ndarray]
"""The hidden states at the low exit, under names of the backbone's own."""


@dataclass(frozen=True)
class QuestionInput:
    name: str
    type: DecisionType
    query: Segment
    """What the template made of the instructions, and perhaps of the state."""
    readout: Readout | None
    """None where only the cascade's other pass answers it."""
    candidates: Sequence[Segment] = ()
    offers_pictures: bool = True
    """Whether any candidate has one, including those that come as vectors."""


@dataclass(frozen=True)
class StateInput:
    """One pass over a state, with every question that shares it."""

    state: Segment
    questions: Sequence[QuestionInput]
    exit: Exit = "high"
    kv_cache: KVCacheUse | None = None
    keep_residuals: bool = False
    residuals: Residuals | None = None
    """Those that a pass to the low exit kept. This one then starts from there."""
    low_pass: "StateInput | None" = None
    """One that has read this state and these questions up to the low exit. Candidates still start at the bottom."""

    @property
    def segments(self) -> list[Segment]:
        return [self.state, *(each for question in self.questions for each in (question.query, *question.candidates))]

    @property
    def cache_key(self) -> Hashable:
        """Of all that decides the bits of the state's and the questions' keys and values."""
        asked = ((each.name, each.type, each.query.key) for each in self.questions)
        return self.exit, self.state.key, self.low_pass and self.low_pass.cache_key, *asked

    def without_sources(self) -> Self:
        """For a reader that finds every picture's features in a store."""
        questions = [
            replace(q, query=q.query.without_sources(), candidates=[each.without_sources() for each in q.candidates])
            for q in self.questions
        ]
        return replace(self, state=self.state.without_sources(), questions=questions)


class PrecomputeTask(NamedTuple):
    """Work of the frozen layers, which training does once and stores under `key`."""

    key: bytes
    kind: TaskKind
    content: Any
    """By kind: a `Picture`, a `Segment`, a `Segment`, a type with a `Segment`, or a `StateInput` of one question."""


def is_in_image_space(kind: TaskKind) -> bool:
    return kind in ("picture", "caption")


def reads_pictures(kind: TaskKind) -> bool:
    """Such a task waits until the pictures' features are stored."""
    return kind in ("candidate", "question")


def caption_key(text: Segment) -> bytes:
    return blake3(b"caption " + text.key).digest()


def candidate_key(type: VectorType, candidate: Segment) -> bytes:
    return blake3(b"option %b %b" % (type.encode(), candidate.key)).digest()


def question_key(inputs: StateInput, *more: bytes) -> bytes:
    """Of the only question. With a candidate's key as `more`, the key of that candidate after the question."""
    (question,) = inputs.questions
    return blake3(
        b" ".join([b"question", question.type.encode(), inputs.state.key, question.query.key, *more])
    ).digest()


def token_batches(costed: Iterable[tuple[T, float]], budget: int) -> Iterator[list[T]]:
    """Consecutive items up to the budget. One that exceeds it goes alone."""
    batch: list[T] = []
    spent = 0.0
    for item, cost in costed:
        if batch and spent + cost > budget:
            yield batch
            batch, spent = [], 0
        batch.append(item)
        spent += cost
    if batch:
        yield batch
