"""A vision-language decoder behind the backbone contract. A batch of requests runs as one packed prefix tree."""

import re
import time
from abc import abstractmethod
from collections import ChainMap, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, ClassVar, NamedTuple, cast

import numpy as np
import torch
from torch import Tensor

from iris_ray.errors import RequestError
from iris_ray.media.pictures import Patches
from iris_ray.media.segments import Segment, distinct_pictures
from iris_ray.models.backbone import (
    Backbone,
    ByExit,
    FeatureStore,
    ImageFeatures,
    PretrainedModel,
    QuestionFeatures,
    StateEncoder,
    StateOutput,
    TokenizedCandidate,
    TrainingEncoder,
    last_layers,
)
from iris_ray.models.decoder.model import Decoder
from iris_ray.models.decoder.prefix_tree import Node, stack_prefixes
from iris_ray.models.decoder.prompts import (
    LETTERS,
    OPTION,
    STATE,
    BranchOutputs,
    PromptBranch,
    PromptBuilder,
    PromptTree,
    answer_ids,
)
from iris_ray.models.image_loader import ImageLoader
from iris_ray.models.inputs import QuestionInput, StateInput, VectorType
from iris_ray.models.precision import to_array
from iris_ray.models.spec import ModelSpec
from iris_ray.protocol.settings import Settings
from iris_ray.protocol.wire import Exit
from iris_ray.storage.lru import LRUCache

if TYPE_CHECKING:
    from iris_ray.models.loading import Model

_LORA_TARGETS = r"(language_model|text_model)\.layers\.({})\.(self_attn|linear_attn|mlp)\.(\w+_proj|in_proj_(qkv|z))"
_VISION_LORA_TARGETS = r"({})\.({})\.(\w*attn\.(qkv|\w*proj)|mlp\.\w*fc\d)"
# In units of `cache_bytes`. The keys and values of one long state are larger than any other cached thing.
_KV_CACHE_SHARES = 8
_KEPT_SECONDS = 60

_Work = tuple[PromptTree, dict[Hashable, PromptBranch]]
"""A tree, and those of its branches that are to run."""


class _KeptPass(NamedTuple):
    output: BranchOutputs
    until: float
    """By `time.monotonic`. A later pass that comes after this runs the state again."""


class DecoderBackbone(Backbone):
    """A family makes the `Decoder`, which has its chat framing, its picture sizes and its vision tower."""

    auto_class = "AutoModelForImageTextToText"
    caches_image_features = True
    reads_decision_type = True

    vision_layers: ClassVar[str]
    """The name of the list of the vision tower's layers, within `module`."""

    def __init__(self, pretrained: PretrainedModel, spec: ModelSpec, dtype: torch.dtype) -> None:
        self.spec, self.decoder = spec, self.make_decoder(pretrained, spec)
        decoder = self.decoder
        self.module, self.dtype, self.width, self.depth = decoder.module.model, dtype, decoder.width, decoder.depth
        self.token_budget, self.square_side = decoder.token_budget, decoder.square_side
        self.preprocess = decoder.preprocess
        self.preprocessing = {"pictures": decoder.preprocessing, "option": OPTION}
        self.depths: dict[Exit, int] = {"low": spec.low_exit or decoder.depth, "high": decoder.depth}
        self._no_yes_ids, self._letter_ids = answer_ids(decoder, ["No", "Yes"]), answer_ids(decoder, LETTERS)

    @abstractmethod
    def make_decoder(self, pretrained: PretrainedModel, spec: ModelSpec) -> Decoder: ...

    def prepare_for_inference(self, int8: bool = False) -> None:
        self.decoder.freeze()

    def prepare_for_training(self) -> None:
        """It was loaded in its own type, and runs transformers' modules as they are."""

    def encode_images(self, preprocessed: Sequence[Patches], exits: Sequence[Exit] = ("high",)) -> list[ImageFeatures]:
        return self.decoder.encode_images(preprocessed)

    def tokenize(
        self, type: VectorType, candidate: Segment, images: Mapping[bytes, ImageFeatures]
    ) -> TokenizedCandidate:
        prompts = PromptBuilder(self.decoder, self.spec, images)
        tokens = prompts.tokenize(prompts.option(type, candidate))
        return TokenizedCandidate(tokens, len(tokens))

    def encode(self, type: VectorType, candidates: Sequence[TokenizedCandidate], exits: Sequence[Exit]) -> ByExit:
        # The template's opening words run once, unless the tokenizer has merged them with what follows.
        opening = self.decoder.tokenize([OPTION.format(type=type)])
        nodes = [Node(opening)]
        for tokens in (each.inputs for each in candidates):
            shares = np.array_equal(tokens.ids[: len(opening)], opening.ids)
            nodes.append(Node(tokens.after(len(opening)), parent=0) if shares else Node(tokens))
        pooled = self.decoder.run(nodes, [self.depths[exit] for exit in exits]).pooled
        return {exit: pooled[self.depths[exit]][1:] for exit in exits}

    def state_encoder(self, settings: Settings) -> "DecoderStateEncoder":
        return DecoderStateEncoder(self, settings)

    def lora_targets(self, layers: int | None) -> str:
        return _LORA_TARGETS.format(last_layers(layers or self.depth, self.depth))

    def vision_lora_targets(self, layers: int) -> str:
        depth = len(self.module.get_submodule(self.vision_layers))
        return _VISION_LORA_TARGETS.format(re.escape(self.vision_layers), last_layers(layers, depth))

    def training_encoder(self, model: "Model", store: FeatureStore) -> TrainingEncoder:
        from iris_ray.models.decoder.training import DecoderTrainingEncoder  # It imports this module.

        return DecoderTrainingEncoder(self, model, store)

    def letter_logits(self, query_W: Tensor, count: int) -> Tensor:
        return self.decoder.logits(query_W, self._letter_ids[:count])

    def verdict_logits(self, conditioned_KW: Tensor) -> Tensor:
        return self.decoder.logits(conditioned_KW, self._no_yes_ids).diff(dim=-1)[:, 0]


class DecoderStateEncoder(StateEncoder):
    def __init__(self, backbone: DecoderBackbone, settings: Settings) -> None:
        self._backbone, self._decoder, self._spec = backbone, backbone.decoder, backbone.spec
        self._max_completion_tokens = settings.max_completion_tokens
        self._loader = ImageLoader(backbone, settings.max_picture_pixels)
        self._state_images: LRUCache[ImageFeatures] = LRUCache(settings.cache_bytes)
        self._kv_cache: LRUCache[_KeptPass] = LRUCache(_KV_CACHE_SHARES * settings.cache_bytes, keep_newest=True)
        self._low_passes: LRUCache[_KeptPass] = LRUCache(settings.cache_bytes, keep_newest=True)

    def check(self, inputs: StateInput) -> None:
        if isinstance(refusal := self._tree(inputs, {}), RequestError):
            raise refusal

    def encode(
        self, batch: Sequence[StateInput], images: Mapping[bytes, ImageFeatures]
    ) -> list[StateOutput | RequestError]:
        self.free_abandoned()
        built = [self._tree(inputs, images) for inputs in batch]
        trees = [tree for tree in built if isinstance(tree, PromptTree)]
        self._recall([tree for tree in trees if tree.inputs.kv_cache == "reuse"], self._kv_cache)
        self._escalate([tree for tree in trees if tree.inputs.low_pass and not tree.output.pooled])
        self._run([(tree, tree.leaves if tree.output.pooled else tree.prefix | tree.leaves) for tree in trees])
        for tree in (tree for tree in trees if tree.inputs.kv_cache in ("keep", "keep_to_escalate")):
            cache = self._kv_cache if tree.inputs.kv_cache == "keep" else self._low_passes
            kept = _KeptPass(tree.output, time.monotonic() + _KEPT_SECONDS)
            cache.put(tree.inputs.cache_key, kept, tree.output.nbytes)
        return [self._collect(tree) if isinstance(tree, PromptTree) else tree for tree in built]

    def free_abandoned(self) -> None:
        for cache in (self._kv_cache, self._low_passes):
            cache.drop_oldest_while(lambda kept: kept.until < time.monotonic())

    def _recall(self, trees: Sequence[PromptTree], cache: LRUCache[_KeptPass]) -> None:
        """The replica that ran the earlier pass may be gone. It then runs again just as it did there, on its own."""
        for tree in trees:
            if kept := cache.pop(tree.inputs.cache_key):
                tree.output = kept.output
            tree.repeats_state = not kept
        missed = [tree for tree in trees if not tree.output.pooled]
        self._escalate([tree for tree in missed if tree.inputs.low_pass])
        self._run([(tree, tree.prefix) for tree in missed if not tree.inputs.low_pass])

    def _escalate(self, trees: Sequence[PromptTree]) -> None:
        """Takes each one's state and questions on from its low pass, through the remaining layers."""
        if not trees:
            return
        lower = [cast(PromptTree, self._tree(cast(StateInput, tree.inputs.low_pass), {})) for tree in trees]
        self._recall(lower, self._low_passes)
        upper = [low.above_the_low_exit() for low in lower]
        self._run([(tree, tree.prefix) for tree in upper])
        for tree, low, high in zip(trees, lower, upper, strict=True):
            tree.output = BranchOutputs(high.output.pooled, stack_prefixes(low.output.prefixes, high.output.prefixes))
            tree.repeats_state |= low.repeats_state

    def _tree(self, inputs: StateInput, images: Mapping[bytes, ImageFeatures]) -> PromptTree | RequestError:
        own = {}
        for picture in distinct_pictures([inputs.state, *(question.query for question in inputs.questions)]):
            if not (image := self._state_images.get(picture.digest)):
                # One at a time, so that what is cached never depends on what came with it.
                encoded, errors = self._loader.map(self._backbone.encode_images, [picture])
                if errors:
                    return errors[picture.digest].at("state")
                image = encoded[picture.digest]
                self._state_images.put(picture.digest, image, image.features.nbytes)
            own[picture.digest] = image
        try:
            return PromptTree(inputs, PromptBuilder(self._decoder, self._spec, ChainMap(own, images)))  # type: ignore[arg-type]
        except RequestError as error:
            return error

    def _run(self, work: Sequence[_Work]) -> None:
        """Trees that start and stop at the same layers share a forward pass."""
        passes: dict[tuple[int, int, bool], list[_Work]] = defaultdict(list)
        for tree, branches in (each for each in work if each[1]):
            inputs, depths = tree.inputs, self._backbone.depths
            keep_residuals = inputs.keep_residuals or inputs.kv_cache == "keep_to_escalate"
            passes[depths["low"] if tree.resumed else 0, depths[inputs.exit], keep_residuals].append((tree, branches))
        for (start, depth, keep_residuals), shared in passes.items():
            named = {(tree, name): branch for tree, branches in shared for name, branch in branches.items()}
            row = {key: index for index, key in enumerate(named)}
            nodes = [
                Node(
                    branch.tokens,
                    row.get((tree, branch.parent), tree.output.prefixes.get(branch.parent)),
                    branch.keep,
                    tree.resumed.get(name),
                )
                for (tree, name), branch in named.items()
            ]
            result = self._decoder.run(
                nodes, [depth], start=start, keep_residuals=keep_residuals or self._spec.reads_tokens
            )
            for (tree, name), pooled_W in zip(row, result.pooled[depth].unbind(), strict=True):
                tree.output.pooled[name] = pooled_W
                if prefix := result.prefixes.get(row[tree, name]):
                    tree.output.prefixes[name] = prefix
                if result.residuals:
                    tree.output.residuals[name] = result.residuals[row[tree, name]]

    def _collect(self, tree: PromptTree) -> StateOutput:
        output = StateOutput(input_tokens=sum(len(branch.tokens) for branch in tree.uncached.values()))
        output.repeated_state = tree.repeats_state
        for question in tree.inputs.questions:
            if question.readout == "text":
                self._complete(tree, question.name, output)
            elif question.readout:
                output.questions[question.name] = self._features(tree.output, question)
        if tree.inputs.keep_residuals:
            residuals = tree.output.residuals
            rows = torch.cat(list(residuals.values())).cpu().split([len(each) for each in residuals.values()])
            output.residuals = dict(zip(residuals, map(to_array, rows), strict=True))
        return output

    def _features(self, output: BranchOutputs, question: QuestionInput) -> QuestionFeatures:
        query_W = output.pooled[question.name,]
        if question.readout != "conditioned":
            return QuestionFeatures(query_W)
        leaves = [(question.name, place) for place in range(len(question.candidates))]
        return QuestionFeatures(
            query_W,
            conditioned_KW=torch.stack([output.pooled[leaf] for leaf in leaves]),
            token_states=[
                self._decoder.token_states(output.residuals[leaf]) for leaf in leaves if self._spec.reads_tokens
            ],
        )

    def _complete(self, tree: PromptTree, name: str, output: StateOutput) -> None:
        prompt = tree.to_complete[name]
        completion = self._decoder.complete(prompt, self._max_completion_tokens, tree.output.prefixes[STATE])
        output.texts[name] = completion.text.strip()
        output.input_tokens += len(prompt)
        output.output_tokens += completion.tokens
        if not completion.finished:
            cut = f"The text of {name!r} was cut at {completion.tokens} tokens (max_completion_tokens)."
            output.warnings.append(cut)
