"""A hybrid in training. The store holds the dual encoder's vectors, and the sentence encoder's unless that trains."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn

from iris_ray.media.segments import Segment, distinct_pictures, segment
from iris_ray.models.backbone import ByExit, FeatureStore, ImageFeatures, TrainingBatch, TrainingEncoder, try_each
from iris_ray.models.hybrid.backbone import Content, Hybrid, PairCache, pair_of
from iris_ray.models.inputs import PrecomputeTask, QuestionInput, StateInput, VectorType, caption_key
from iris_ray.models.templates import TEXT
from iris_ray.protocol.wire import Exit

if TYPE_CHECKING:
    from iris_ray.models.loading import Model

_PAIRS_REMEMBERED = 400_000


class HybridTrainingEncoder(TrainingEncoder):
    def __init__(self, backbone: Hybrid, model: "Model", store: FeatureStore) -> None:
        self._backbone, self._store, self.exits = backbone, store, model.spec.exits
        self.image_space, self.space = model.image_space, model.fingerprint("lines", model.first_stage_adapter)
        self._embed_lines = backbone.embed_lines if _trains(backbone.encoder.module) else self._stored_lines
        trains = _trains(backbone.reranker.module)
        self.read_pairs = backbone.read_pairs if trains else PairCache(backbone, _PAIRS_REMEMBERED)

    def encode_images(self, preprocessed: Sequence[Any]) -> list[ImageFeatures]:
        return self._backbone.encode_images(preprocessed)

    def precompute(self, tasks: Sequence[PrecomputeTask]) -> tuple[dict[bytes, Tensor], dict[bytes, str]]:
        backbone, is_caption = self._backbone, tasks[0].kind == "caption"

        def checked(text: Segment) -> Segment:
            backbone.measure(Content(text.text, "", text if is_caption else None, ()), TEXT)
            return text

        texts, errors = try_each(tasks, checked)
        if not texts:
            return {}, errors
        given = list(texts.values())
        vectors_NW = (
            backbone.embed_captions(given) if is_caption else backbone.embed_lines([each.text for each in given])
        )
        return dict(zip(texts, vectors_NW[:, None], strict=True)), errors

    def batch(self, inputs: Sequence[StateInput]) -> TrainingBatch:
        return _HybridBatch(self, [each.questions[0] for each in inputs])

    def images(self, segments: Sequence[Segment]) -> dict[bytes, ImageFeatures]:
        digests = [picture.digest for picture in distinct_pictures(segments)]
        return dict(zip(digests, self._store.get(self.image_space, digests), strict=True))

    def vectors(self, contents: Sequence[Content]) -> ByExit:
        return dict.fromkeys(self.exits, self._backbone.vectors(contents, self._embed_lines, self._stored_captions))

    def _stored_lines(self, lines: Sequence[str]) -> Tensor:
        return self._read(self.space, [segment(line).key for line in lines])

    def _stored_captions(self, captions: Sequence[Segment]) -> Tensor:
        return self._read(self.image_space, list(map(caption_key, captions)))

    def _read(self, space: str, keys: Sequence[bytes]) -> Tensor:
        return torch.cat([each.features for each in self._store.get(space, keys)]).to(self._backbone.device)


class _HybridBatch(TrainingBatch):
    def __init__(self, encoder: HybridTrainingEncoder, questions: Sequence[QuestionInput]) -> None:
        self._encoder, self._questions = encoder, questions

    def questions(self) -> ByExit:
        images = self._encoder.images([question.query for question in self._questions])
        return self._encoder.vectors([Content.of_query(question, images) for question in self._questions])

    def candidates(self, candidates: Sequence[tuple[VectorType, Segment]]) -> ByExit:
        images = self._encoder.images([candidate for _, candidate in candidates])
        return self._encoder.vectors([Content.of_candidate(*each, images) for each in candidates])

    def conditioned(self, picks: Sequence[tuple[int, int]]) -> tuple[ByExit, dict[Exit, list[Tensor]]]:
        questions = self._questions
        pairs = [pair_of(questions[row].query, questions[row].candidates[place]) for row, place in picks]
        return dict.fromkeys(self._encoder.exits, self._encoder.read_pairs(pairs)), {}


def _trains(module: nn.Module) -> bool:
    return any(parameter.requires_grad for parameter in module.parameters())
