"""Parsed records in a scratch file, so that any worker reads any of them without holding the rest."""

import pickle
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from iris_ray.engine.ballots import Ballot, draw_up
from iris_ray.evaluation.observations import Label
from iris_ray.model.spec import ModelSpec
from iris_ray.schema.assets import Crops
from iris_ray.schema.records import QUESTION, Record
from iris_ray.schema.segments import Segment


@dataclass(frozen=True)
class Example:
    """A record in the terms of the model that learns it."""

    record: Record
    ballot: Ballot

    @classmethod
    def of(cls, record: Record, spec: ModelSpec) -> Self:
        """Raises RequestError where the model cannot answer such a question."""
        return cls(record, *draw_up(record.request, spec, []))

    @property
    def state(self) -> Segment:
        return self.record.request.state

    @property
    def label(self) -> Label:
        return Label.of(self.ballot, self.record.target)

    @property
    def segments(self) -> list[Segment]:
        return [self.state, self.ballot.query, *self.ballot.candidates]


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


def pack(record: Record) -> bytes:
    """Without its pictures' pixels or paths: training reads their features from the store."""
    question = record.question
    options = {name: option.without_sources() for name, option in question.options.items()}
    question = replace(question, instructions=question.instructions.without_sources(), options=options)
    request = replace(record.request, state=record.request.state.without_sources(), questions={QUESTION: question})
    return pickle.dumps(replace(record, request=replace(request, crops=Crops())))
