"""A first-stage model, which ranks candidates by the cosine between its vectors for them and for the query."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from iris_ray.data.jobs import Job, Outcome, seeded
from iris_ray.engine.messages import Order
from iris_ray.memory.blocks import widen
from iris_ray.schema.errors import IrisError, RequestError
from iris_ray.schema.pictures import picture_from_path
from iris_ray.schema.records import Row
from iris_ray.schema.segments import Segment, segment
from iris_ray.schema.settings import Settings

if TYPE_CHECKING:
    from iris_ray.engine.encoder import Encoder

_SPACE = "first stage"


@dataclass(frozen=True)
class Content:
    """A query or a candidate: a text, a picture's path, or both. What is absent is ""."""

    text: str
    picture: str

    @classmethod
    def under(cls, root: Path, text: str | None, picture: str | None) -> "Content":
        return cls((text or "").strip(), str(root / picture) if picture else "")

    def segment(self) -> Segment:
        if not self.text and not self.picture:
            raise RequestError("there is neither a text nor a picture")
        return segment(*([picture_from_path(self.picture)] if self.picture else []), self.text)

    def written(self, placeholder: str, assets: dict[str, str]) -> str:
        """As a record holds it. Adds its picture to `assets`."""
        if self.picture:
            assets[placeholder] = self.picture
        return " ".join(filter(None, [self.picture and placeholder, self.text]))


class FirstStage:
    """Loads its model at the first call, in the process that makes it."""

    def __init__(self, settings: Settings) -> None:
        from iris_ray.model.source import find_model

        if "independent" not in find_model(settings.model).spec.encoders:
            raise IrisError(f"{settings.model} has no independent encoder, so it cannot be a first stage")
        local = Path(settings.model).expanduser()
        self._model = str(local.absolute()) if local.is_dir() else settings.model
        self.settings = settings

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_encoder"}

    @cached_property
    def _encoder(self) -> "Encoder":
        from iris_ray.engine.encoder import Encoder
        from iris_ray.model.loading import load_as_set

        return Encoder(load_as_set(self.settings, self._model), self.settings)

    def encode(self, segments: Sequence[Segment]) -> list[np.ndarray | RequestError]:
        """For each, a unit vector or why there is none."""
        if not segments:
            return []
        distinct = list({each.key: each for each in segments}.values())
        (encoded,) = self._encoder.encode([Order("choice", {"high": _SPACE}, distinct, len(distinct))])
        results: dict[bytes, np.ndarray | RequestError] = dict(encoded.errors)
        if block := encoded.blocks.get(_SPACE):
            vectors_NW = widen(block.values_TW)
            vectors_NW = vectors_NW / np.linalg.norm(vectors_NW, axis=1, keepdims=True).clip(1e-12)
            results.update(zip(block.keys, vectors_NW, strict=True))
        return [results[each.key] for each in segments]


class EncodingJob(Job):
    """`convert` gives one pair a row: a segment to encode, and whatever `finish` needs beside its vector."""

    stage: FirstStage

    def use(self, stage: FirstStage) -> None:
        self.stage, self.wants_gpu = stage, stage.settings.device != "cpu"

    @abstractmethod
    def finish(self, held: list[Any], vectors_NW: np.ndarray) -> list[Any]:
        """One result for each good row of a chunk."""

    def outcomes(self, chunk: list[Row]) -> list[Outcome]:
        outcomes = super().outcomes(chunk)
        pairs = {place: outcome.results[0] for place, outcome in enumerate(outcomes) if not outcome.fault}
        vectors = {}
        for place, vector in zip(pairs, self.stage.encode([each for each, _ in pairs.values()]), strict=True):
            if isinstance(vector, RequestError):
                outcomes[place] = Outcome(outcomes[place].origin, fault=str(vector))
            else:
                vectors[place] = vector
        if vectors:
            results = self.finish([pairs[place][1] for place in vectors], np.stack(list(vectors.values())))
            for place, result in zip(vectors, results, strict=True):
                outcomes[place] = replace(outcomes[place], results=[result])
        return outcomes


def reranking_record(
    id: str, group: str, query: Content, instructions: str, offered: Sequence[Content], gold: int | None, seed: int
) -> dict[str, Any]:
    """`gold` is a place in `offered`. Options are shuffled and then named, so neither says which is right."""
    order = seeded(seed, id).sample(range(len(offered)), len(offered))
    assets: dict[str, str] = {}
    state = query.written("<query>", assets)
    criteria = {str(name): offered[place].written(f"<option:{name}>", assets) for name, place in enumerate(order)}
    question = {"type": "choice", "instructions": instructions, "criteria": criteria, "use_names": False}
    expected = None if gold is None else str(order.index(gold))
    return {"id": id, "group": group, "state": state, "question": question, "assets": assets, "expected": expected}
