"""Parsed records in a scratch file, so that any worker reads any of them without holding the rest."""

import pickle
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from iris_ray.engine.prediction import readouts_for
from iris_ray.engine.questions import PreparedQuestion, choose_encoder, prepare_questions
from iris_ray.evaluation.labels import CandidateTarget
from iris_ray.models.inputs import QuestionInput, StateInput
from iris_ray.models.spec import ModelSpec
from iris_ray.models.templates import template_of
from iris_ray.protocol.assets import ResolvedCrops
from iris_ray.protocol.records import QUESTION, Record


@dataclass(frozen=True)
class Example:
    """A record in the terms of the model that learns it."""

    record: Record
    question: PreparedQuestion
    inputs: StateInput

    @classmethod
    def of(cls, record: Record, spec: ModelSpec) -> Self:
        """Raises RequestError where the model cannot answer such a question."""
        (question,) = prepare_questions(record.request, spec, [])
        return cls._asking(record, question, spec)

    def passes(self, spec: ModelSpec) -> list[Self]:
        """Where serving first asks by words alone, that pass must learn too, or it would settle on the old mistake."""
        by_words = spec.fuses_stages and self.question.without_pictures()
        return [self, self._asking(self.record, by_words, spec)] if by_words else [self]

    @classmethod
    def _asking(cls, record: Record, question: PreparedQuestion, spec: ModelSpec) -> Self:
        readout = readouts_for(question, choose_encoder(spec, None, "high"), spec)[-1]
        asked = question.name, question.type, question.query, readout, question.candidates, question.offers_pictures
        inputs = StateInput(
            template_of(spec).shared_state(record.request.state),
            [QuestionInput(*asked)],
            kv_cache="keep" if readout == "conditioned" else None,
        )
        return cls(record, question, inputs)

    @property
    def label(self) -> CandidateTarget:
        return CandidateTarget.of(self.question, self.record.target)


@dataclass(frozen=True)
class ExampleFile:
    path: Path
    offsets_N1: np.ndarray

    def read(self, numbers: Iterable[int]) -> list[Record]:
        records = []
        with self.path.open("rb") as file:
            for number in numbers:
                file.seek(self.offsets_N1[number])
                records.append(pickle.load(file))
        return records


def with_drawn_options(record: Record, most: int | None, rng: np.random.Generator) -> Record:
    """A choice in a new order, or letter slots would learn its places. Wrong options go until `most` are left."""
    if record.question.type != "choice":
        return record
    right = [name for name in record.question.options if name in record.target.probabilities]
    wrong = [name for name in record.question.options if name not in record.target.probabilities]
    rng.shuffle(wrong)
    names = right + wrong[: most and max(most - len(right), 1)]
    rng.shuffle(names)
    return record.with_options(names)


def pack(record: Record) -> bytes:
    """Without its pictures' pixels or paths: training reads their features from the store."""
    question = record.question
    options = {name: option.without_sources() for name, option in question.options.items()}
    question = replace(question, instructions=question.instructions.without_sources(), options=options)
    request = replace(record.request, state=record.request.state.without_sources(), questions={QUESTION: question})
    return pickle.dumps(replace(record, request=replace(request, crops=ResolvedCrops())))
