"""Parsed records in a scratch file, so that any worker reads any of them without holding the rest."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import msgpack
import numpy as np

from iris_ray.engine.prediction import readouts_for
from iris_ray.engine.questions import PreparedQuestion, choose_encoder, prepare_questions
from iris_ray.evaluation.labels import CandidateTarget
from iris_ray.media.pictures import Picture
from iris_ray.models.inputs import QuestionInput, StateInput
from iris_ray.models.spec import ModelSpec
from iris_ray.models.templates import template_of
from iris_ray.protocol.records import Record, Row, placeholders, record_with
from iris_ray.protocol.settings import Settings
from iris_ray.storage.files import in_parallel
from iris_ray.storage.uri import AnyPath, directory_at


@dataclass(frozen=True)
class Example:
    """A record in the terms of the model that learns it."""

    record: Record
    question: PreparedQuestion
    inputs: StateInput
    seed: int | None = None
    """Of what its loss draws."""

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
    """Each is its row, with its pictures' digests in place of their pixels: training reads their stored features."""

    path: AnyPath
    sources: Sequence[AnyPath]
    settings: Settings
    starts_N: np.ndarray
    stops_N: np.ndarray

    @staticmethod
    def pack(source: int, row: Row, record: Record) -> bytes:
        digests = {name: picture.digest for name, picture in placeholders(row, record).items()}
        return msgpack.packb([source, row.line, row.fields, digests], default=_as_text)

    def unpack(self, packed: bytes) -> tuple[Row, dict[str, bytes]]:
        source, line, fields, digests = msgpack.unpackb(
            packed, ext_hook=lambda _, text: int(text), strict_map_key=False
        )
        return Row(self.sources[source], line, fields), digests

    def record(self, packed: bytes) -> Record:
        row, digests = self.unpack(packed)
        return record_with(row, {name: Picture(digest, None, name) for name, digest in digests.items()}, self.settings)

    def only(self, numbers: Sequence[int] | np.ndarray) -> Self:
        """Numbered afresh, for a task that should not carry all the others' places."""
        return replace(self, starts_N=self.starts_N[numbers], stops_N=self.stops_N[numbers])

    def read(self, numbers: Sequence[int] | np.ndarray) -> list[Record]:
        return list(map(self.record, self.read_packed(numbers)))

    def read_packed(self, numbers: Sequence[int] | np.ndarray) -> list[bytes]:
        def read_run(spans_M2: np.ndarray) -> list[bytes]:
            data = file.read_at(spans_M2[-1, 1] - (first := spans_M2[0, 0]), first)
            return [data[start:stop] for start, stop in spans_M2 - first]

        if not len(spans_K2 := np.stack([self.starts_N[numbers], self.stops_N[numbers]], axis=1)):
            return []
        runs = np.split(spans_K2, np.flatnonzero(spans_K2[1:, 0] != spans_K2[:-1, 1]) + 1)
        with (folder := directory_at(self.path.parent)).open(self.path.name) as file:
            return [each for run in (map if folder.is_local else in_parallel)(read_run, runs) for each in run]


def _as_text(value: object) -> object:
    """MessagePack has no integer beyond 64 bits. Other strange types, such as Parquet's dates, are ids or ignored."""
    return msgpack.ExtType(0, str(value).encode()) if isinstance(value, int) else str(value)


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
