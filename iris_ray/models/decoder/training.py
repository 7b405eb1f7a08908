"""A decoder in training. Under an adapter it runs the trees that serving builds, and else it reads stored vectors."""

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING

import torch
import torch.nn.functional as F
from torch import Tensor

from iris_ray.media.pictures import Patches
from iris_ray.media.segments import Segment, distinct_pictures
from iris_ray.models.backbone import ByExit, FeatureStore, ImageFeatures, TrainingBatch, TrainingEncoder, try_each
from iris_ray.models.decoder.backbone import DecoderBackbone
from iris_ray.models.decoder.prefix_tree import KVPrefix, Node
from iris_ray.models.decoder.prompts import STATE, PromptBuilder, PromptTree, answer_tokens
from iris_ray.models.decoder.tokens import Tokens
from iris_ray.models.inputs import PrecomputeTask, StateInput, VectorType, candidate_key, question_key
from iris_ray.protocol.wire import Exit

if TYPE_CHECKING:
    from iris_ray.models.loading import Model

_Candidate = tuple[VectorType, Segment]


class DecoderTrainingEncoder(TrainingEncoder):
    def __init__(self, backbone: DecoderBackbone, model: "Model", store: FeatureStore) -> None:
        self._backbone, self._store = backbone, store
        trained = [name for name, parameter in backbone.module.named_parameters() if parameter.requires_grad]
        self._adapts, self._adapts_vision = bool(trained), any(backbone.vision_layers in name for name in trained)
        # Nothing is stored under an adapter, and what a frozen run stored must not count as checked.
        self.space = model.fingerprint("checks") if self._adapts else model.exits_space
        # A tower that trains has no frozen features, so the store then holds its input.
        self.image_space = model.fingerprint("patches") if self._adapts_vision else model.image_space

    def encode_images(self, preprocessed: Sequence[Patches]) -> list[ImageFeatures]:
        if not self._adapts_vision:
            return self._backbone.encode_images(preprocessed)
        # bf16 holds every byte exactly.
        return [ImageFeatures(torch.tensor(each.pixels, dtype=torch.bfloat16), each.grid) for each in preprocessed]

    def precompute(self, tasks: Sequence[PrecomputeTask]) -> tuple[dict[bytes, Tensor], dict[bytes, str]]:
        """Under an adapter there is nothing to store, and each task is only checked for its length."""
        is_candidates = tasks[0].kind == "candidate"
        good, errors = try_each(tasks, self._check_candidate if is_candidates else self._check_question)
        if self._adapts or not good:
            return {}, errors
        contents = {task.key: task.content for task in tasks if task.key in good}
        if is_candidates:
            images = self._images([candidate for _, candidate in contents.values()])
            return _by_key([*contents], _TreeBatch(self._backbone, [], images).candidates([*contents.values()])), errors
        return {key: row for each in contents.items() for key, row in self._question_vectors(*each).items()}, errors

    def batch(self, inputs: Sequence[StateInput]) -> TrainingBatch:
        return (
            self._tree_batch(inputs) if self._adapts else _StoredBatch(self._backbone, self._store, self.space, inputs)
        )

    def _tree_batch(self, inputs: Sequence[StateInput]) -> "_TreeBatch":
        return _TreeBatch(self._backbone, inputs, self._images([each for one in inputs for each in one.segments]))

    def _question_vectors(self, task_key: bytes, inputs: StateInput) -> dict[bytes, Tensor]:
        batch, (question,) = self._tree_batch([inputs]), inputs.questions
        vectors = batch.questions()
        rows = _by_key([question_key(inputs)], vectors) | _by_key([task_key], vectors)  # The second marks it as done.
        if question.readout == "conditioned":
            keys = [question_key(inputs, each.key) for each in question.candidates]
            rows |= _by_key(keys, batch.conditioned([(0, place) for place in range(len(keys))])[0])
        return rows

    def _check_candidate(self, candidate: _Candidate) -> None:
        self._backbone.tokenize(*candidate, self._blank_images([candidate[1]]))

    def _check_question(self, inputs: StateInput) -> None:
        _TreeBatch(self._backbone, [inputs], self._blank_images(inputs.segments))

    def _images(self, segments: Sequence[Segment]) -> dict[bytes, ImageFeatures]:
        digests = [picture.digest for picture in distinct_pictures(segments)]
        images = self._store.get(self.image_space, digests)
        if self._adapts_vision:
            patches = [Patches(each.features.byte().numpy(), each.grid) for each in images]
            images = self._backbone.decoder.encode_images(patches, with_grad=True)
        return dict(zip(digests, images, strict=True))

    def _blank_images(self, segments: Sequence[Segment]) -> dict[bytes, ImageFeatures]:
        """As `_images`, in size alone. Measuring every record thus fills no memory with features."""
        digests, zero_W = [picture.digest for picture in distinct_pictures(segments)], torch.zeros(self._backbone.width)
        grids = zip(digests, self._store.grids(self.image_space, digests), strict=True)
        return {digest: ImageFeatures(zero_W.expand(math.prod(grid), -1), grid) for digest, grid in grids}


class _TreeBatch(TrainingBatch):
    """Raises RequestError for a question that is longer than the model reads."""

    def __init__(
        self, backbone: DecoderBackbone, inputs: Sequence[StateInput], images: Mapping[bytes, ImageFeatures]
    ) -> None:
        self._backbone, self._decoder, self._images = backbone, backbone.decoder, images
        self._depths = {exit: backbone.depths[exit] for exit in backbone.spec.exits}
        self._trees = [PromptTree(each, PromptBuilder(backbone.decoder, backbone.spec, images)) for each in inputs]
        self._names = [each.questions[0].name for each in inputs]
        self._prefixes: list[KVPrefix] = []

    def questions(self) -> ByExit:
        nodes: list[Node] = []
        rows = []
        for tree, question in zip(self._trees, self._names, strict=True):
            row: dict[Hashable | None, int] = {}
            for name, branch in tree.prefix.items():
                row[name] = len(nodes)
                nodes.append(Node(branch.tokens, row.get(branch.parent), branch.keep))
            rows.append(row[question,])
        result = self._decoder.run(nodes, list(self._depths.values()))
        self._prefixes = [result.prefixes[row] for row in rows if row in result.prefixes]
        return {exit: result.pooled[depth][rows] for exit, depth in self._depths.items()}

    def candidates(self, candidates: Sequence[_Candidate]) -> ByExit:
        parts, order = [], []
        for type in dict.fromkeys(type for type, _ in candidates):
            places = [place for place, candidate in enumerate(candidates) if candidate[0] == type]
            tokenized = [self._backbone.tokenize(*candidates[place], self._images) for place in places]
            parts.append(self._backbone.encode(type, tokenized, list(self._depths)))
            order += places
        back = torch.tensor(order).argsort()
        return {exit: torch.cat([part[exit] for part in parts])[back] for exit in self._depths}

    def conditioned(self, picks: Sequence[tuple[int, int]]) -> tuple[ByExit, dict[Exit, list[Tensor]]]:
        nodes = [
            Node(self._trees[row].leaves[self._names[row], place].tokens, self._prefixes[row]) for row, place in picks
        ]
        if not self._backbone.spec.reads_tokens:
            pooled = self._decoder.run(nodes, list(self._depths.values())).pooled
            return {exit: pooled[depth] for exit, depth in self._depths.items()}, {}
        states = {}
        for exit, depth in self._depths.items():  # A pass keeps the residuals of one exit.
            residuals = self._decoder.run(nodes, [depth], keep_residuals=True).residuals
            states[exit] = [self._decoder.token_states(each_TW) for each_TW in residuals or ()]
        return {exit: torch.stack([x_TW[-1] for x_TW in each]) for exit, each in states.items()}, states

    def text_losses(self, answers: Sequence[str]) -> list[Tensor]:
        decoder = self._decoder
        targets = [answer_tokens(decoder, answer) for answer in answers]
        nodes: list[Node] = []
        for tree, name, ids in zip(self._trees, self._names, targets, strict=True):
            first = len(nodes)
            nodes += [
                Node(tree.prefix[STATE].tokens),
                Node(tree.to_complete[name], first),
                Node(Tokens.of(ids), first + 1),
            ]
        residuals = decoder.run(nodes, [decoder.depth], keep_residuals=True).residuals
        assert residuals
        norm, losses = decoder.module.get_decoder().norm, []
        for ids, prompt_TW, answer_TW in zip(targets, residuals[1::3], residuals[2::3], strict=True):
            logits_TV = decoder.module.lm_head(norm(torch.cat([prompt_TW[-1:], answer_TW[:-1]]))).float()
            losses.append(F.cross_entropy(logits_TV, torch.tensor(ids, device=logits_TV.device)))
        return losses


class _StoredBatch(TrainingBatch):
    def __init__(
        self, backbone: DecoderBackbone, store: FeatureStore, space: str, inputs: Sequence[StateInput]
    ) -> None:
        self._backbone, self._store, self._space, self._inputs = backbone, store, space, inputs

    def questions(self) -> ByExit:
        return self._read([question_key(each) for each in self._inputs])

    def candidates(self, candidates: Sequence[_Candidate]) -> ByExit:
        return self._read([candidate_key(*each) for each in candidates])

    def conditioned(self, picks: Sequence[tuple[int, int]]) -> tuple[ByExit, dict[Exit, list[Tensor]]]:
        picked = ((self._inputs[row], place) for row, place in picks)
        return self._read([question_key(each, each.questions[0].candidates[place].key) for each, place in picked]), {}

    def _read(self, keys: Sequence[bytes]) -> ByExit:
        rows_NEW = torch.stack([each.features for each in self._store.get(self._space, keys)])
        return dict(zip(self._backbone.spec.exits, rows_NEW.to(self._backbone.decoder.device).unbind(1), strict=True))


def _by_key(keys: Sequence[bytes], vectors: ByExit) -> dict[bytes, Tensor]:
    """Each with a row for each exit."""
    return dict(zip(keys, torch.stack(list(vectors.values()), dim=1), strict=True))
