"""Three pretrained models as one backbone. `head.Layout` says what each puts into a vector."""

import math
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from iris_ray.errors import ModelError, RequestError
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
from iris_ray.models.dual_encoder.backbone import DualEncoder, mean_direction
from iris_ray.models.hybrid.bert import Bert, Tokens
from iris_ray.models.hybrid.head import FusionHead, Layout
from iris_ray.models.hybrid.lexical import MOST_CHARS, lexical_vector, match_features
from iris_ray.models.image_loader import ImageLoader, check_decoded
from iris_ray.models.inputs import QuestionInput, StateInput, VectorType
from iris_ray.models.source import family_of
from iris_ray.models.spec import Calibration, HeadSpec, ModelSpec, ReadoutCalibration
from iris_ray.models.templates import TEMPLATES, caption, plain_text, split_lines, text_half
from iris_ray.protocol.settings import Settings
from iris_ray.protocol.wire import Exit
from iris_ray.storage.lru import LRUCache

if TYPE_CHECKING:
    from iris_ray.models.loading import Model

_LORA_TARGETS = r"text_model\.(encoder|reranker\.bert)\.encoder\.layer\.({})\..*\.?(query|key|value|dense)"
_QUERIES_REMEMBERED, _PAIRS_REMEMBERED = 256, 4096


@dataclass(frozen=True)
class Content:
    """A query or a candidate, as the models read it."""

    line: str
    context: str
    caption: Segment | None
    """Its text, if the dual encoder reads that too."""
    pictures: Sequence[Tensor]
    is_query: bool = False
    blends: bool = True
    """Whether it may meet a picture on the other side."""

    @classmethod
    def of_candidate(cls, type: VectorType, candidate: Segment, images: Mapping[bytes, ImageFeatures]) -> "Content":
        pictures = _picture_vectors(candidate, images)
        if type == "inherited":
            return cls("", "", text_half(candidate), pictures)
        blends = type != "words"
        return cls(*split_lines(plain_text(candidate)), caption(candidate) if blends else None, pictures, blends=blends)

    @classmethod
    def of_query(cls, question: QuestionInput, images: Mapping[bytes, ImageFeatures]) -> "Content":
        query = question.query
        text = caption(query) if question.offers_pictures or query.pictures else None
        return cls(" ".join(plain_text(query).split()), "", text, _picture_vectors(query, images), is_query=True)


class Hybrid(Backbone):
    part_classes: ClassVar[Mapping[str, str]] = {
        "encoder": "AutoModel",
        "reranker": "AutoModelForSequenceClassification",
        "pictures": "AutoModel",
    }
    loads_in_fp32 = True
    has_int8 = True
    caches_image_features = True
    second_stage_modules = r"\.reranker\."
    text_window: int = 128

    def __init__(self, pretrained: PretrainedModel, spec: ModelSpec, dtype: torch.dtype) -> None:
        encoder, reranker, pictures = (pretrained.parts[role] for role in self.part_classes)
        dual_encoder = family_of(pictures.folder).backbone_class()
        if not issubclass(dual_encoder, DualEncoder) or {
            each.module.config.model_type for each in (encoder, reranker)
        } != {"bert"}:
            raise ModelError("a hybrid's encoder and reranker must be BERT models, and its pictures a dual encoder")
        self.spec, self.dtype, self.device = spec, dtype, pictures.module.device
        self.dual_encoder = dual = dual_encoder(pictures, spec, dtype)
        self.encoder, self.reranker = (
            Bert(encoder.module, encoder.tokenizer),
            Bert(reranker.module.bert, reranker.tokenizer),
        )
        self._classifier = reranker.module.classifier
        self._text_models = nn.ModuleDict({"encoder": encoder.module, "reranker": reranker.module})
        self.module = nn.ModuleDict({"text_model": self._text_models, "pictures": pictures.module})
        self.layout = Layout.of(self.encoder.width, dual.width)
        self.width, self.depth = self.layout.blend.stop, self.encoder.depth + self.reranker.depth
        self.token_budget, self.preprocessing = dual.token_budget, dual.preprocessing
        self.preprocess = dual.preprocess
        self.inherits = "pictures", dual.width
        self.square_side, self.crops_centre = dual.square_side, dual.crops_centre
        self.keeps_quality_in_int8 = dual.keeps_quality_in_int8

    # The contract.

    def prepare_for_inference(self, int8: bool = False) -> None:
        self._text_models.eval().requires_grad_(False)
        if int8:
            self.encoder.quantise()
            self.reranker.quantise()
        else:
            self._cast_text_models()
        self.dual_encoder.prepare_for_inference(int8)

    def prepare_for_training(self) -> None:
        self._cast_text_models()
        self.dual_encoder.prepare_for_inference()

    def encode_images(self, preprocessed: Sequence[Patches], exits: Sequence[Exit] = ("high",)) -> list[ImageFeatures]:
        return [ImageFeatures(each.vectors["high"][None]) for each in self.dual_encoder.encode_images(preprocessed)]

    def tokenize(self, type: VectorType, candidate: Segment, images: Mapping[bytes, Any]) -> TokenizedCandidate:
        template = TEMPLATES["match" if type == "inherited" else "hybrid"]
        return self.measure(Content.of_candidate(type, candidate, images), template.kind(candidate))

    def encode(self, type: VectorType, candidates: Sequence[TokenizedCandidate], exits: Sequence[Exit]) -> ByExit:
        vectors_KW = self.vectors([each.inputs for each in candidates])
        return dict.fromkeys(
            exits, vectors_KW[:, self.layout.blend].contiguous() if type == "inherited" else vectors_KW
        )

    def state_encoder(self, settings: Settings) -> "HybridStateEncoder":
        return HybridStateEncoder(self, settings)

    def lora_targets(self, layers: int | None) -> str:
        depth = max(self.encoder.depth, self.reranker.depth)
        return _LORA_TARGETS.format(last_layers(layers or depth, depth))

    def checkpoint_activations(self) -> None:
        self.encoder.recomputes = self.reranker.recomputes = True

    def frozen_modules(self) -> Sequence[nn.Module]:
        """A run adapts its last stage alone. So a cascade's stored vectors, and its pools, outlive a fine-tune."""
        return [self.encoder.module if "conditioned" in self.spec.encoders else self.reranker.module]

    def training_encoder(self, model: "Model", store: FeatureStore) -> TrainingEncoder:
        from iris_ray.models.hybrid.training import HybridTrainingEncoder  # It imports this module.

        return HybridTrainingEncoder(self, model, store)

    def new_head(self, spec: ModelSpec, name: str) -> FusionHead:
        dual = self.dual_encoder
        own, calibration = dual.untrained_head(HeadSpec(projection_dim=dual.width, ffn_ratio=0, kinds=3))
        readout = next(iter(calibration.readouts.values()), ReadoutCalibration())
        return FusionHead(self.layout, self.reranker.width, own, readout)

    def untrained_head(self, spec: HeadSpec) -> tuple[FusionHead, Calibration]:
        return self.new_head(self.spec, "fusion"), Calibration()

    # The steps that serving and training share.

    def measure(self, content: Content, kind: int) -> TokenizedCandidate:
        """Raises RequestError for content that is too long."""
        lengths = [len(self.encoder.tokenize(_spelled(text))) for text in (content.line, content.context)]
        tokens = sum(lengths) + len(content.pictures) * self.dual_encoder.picture_tokens
        if tokens > self.spec.max_tokens:
            raise RequestError(f"{tokens:,} tokens; this model reads at most {self.spec.max_tokens:,}")
        if content.caption:
            read = sum(map(len, self.dual_encoder.windows(content.caption)))
            tokens += read * (not content.line)
        return TokenizedCandidate(content, tokens, kind, math.ceil(max(lengths) / self.text_window))

    def embed_lines(self, lines: Sequence[str]) -> Tensor:
        """Unit vectors. A long line is the mean of its windows."""
        windows = [_windows(self.encoder.tokenize(_spelled(line)), self.text_window) for line in lines]
        units_NW = F.normalize(self.encoder.embed([window for each in windows for window in each]), dim=-1)
        if len(units_NW) == len(lines):
            return units_NW
        return F.normalize(torch.stack([each.sum(dim=0) for each in units_NW.split([*map(len, windows)])]), dim=-1)

    def embed_captions(self, captions: Sequence[Segment]) -> Tensor:
        dual = self.dual_encoder
        return dual.encode("choice", [dual.tokenize("choice", each, {}) for each in captions], ["high"])["high"]

    def vectors(
        self,
        contents: Sequence[Content],
        embed_lines: Callable[[Sequence[str]], Tensor] | None = None,
        embed_captions: Callable[[Sequence[Segment]], Tensor] | None = None,
    ) -> Tensor:
        """Each distinct line is read once, as a row's controls share their context. Training gives the functions."""
        layout, lines = self.layout, list(dict.fromkeys(text for c in contents for text in (c.line, c.context) if text))
        embedded_NW = torch.zeros(1, self.encoder.width, device=self.device)
        if lines:
            embedded_NW = torch.cat([embedded_NW, (embed_lines or self.embed_lines)(lines)])
        row = {text: place for place, text in enumerate(["", *lines])}
        context_rows = [row[each.line if each.is_query else each.context] for each in contents]
        lexical_KW = torch.from_numpy(np.stack([lexical_vector(each.line, each.context) for each in contents]))

        captions = {each.caption.key: each.caption for each in contents if each.caption}
        embedded = (embed_captions or self.embed_captions)([*captions.values()]) if captions else ()
        caption_of = dict(zip(captions, embedded, strict=True))
        pictures_KW, blends_KW = torch.zeros(2, len(contents), self.dual_encoder.width, device=self.device)
        for place, each in enumerate(contents):
            halves = [caption_of[each.caption.key]] if each.caption else []
            halves += [mean_direction(each.pictures).to(self.device)] if each.pictures else []
            if each.pictures or (each.is_query and halves):
                pictures_KW[place] = halves[-1]
            if each.blends and halves:
                blends_KW[place] = mean_direction(halves)
        blocks = (
            embedded_NW[[row[each.line] for each in contents]],
            F.normalize(embedded_NW[context_rows, : layout.context.stop - layout.context.start], dim=-1),
            lexical_KW.to(self.device),
            pictures_KW,
            blends_KW,
        )
        return torch.cat(blocks, dim=1)

    def read_pairs(self, pairs: Sequence[tuple[str, str]]) -> Tensor:
        """For each query and candidate: their exact matches, the reranker's relevance, and its first token's state."""
        reranker, most = self.reranker, self.text_window
        texts = [(query, " ; ".join(filter(None, split_lines(candidate)))) for query, candidate in pairs]
        states_KW = reranker.read_pairs(
            [(reranker.tokenize(_spelled(a))[:most], reranker.tokenize(_spelled(b))[:most]) for a, b in texts]
        )
        relevance_K1 = self._classifier(reranker.module.pooler.dense(states_KW).tanh())
        matches_KM = states_KW.new_tensor([[*match_features(*pair).values()] for pair in pairs])
        return torch.cat([matches_KM, relevance_K1, states_KW], dim=1)

    def _cast_text_models(self) -> None:
        for bert in self.encoder, self.reranker:
            bert.module.embeddings.to(self.dtype)
            bert.module.encoder.to(self.dtype)


class PairCache:
    """`read_pairs` of a reranker that does not change, for pairs that come again."""

    def __init__(self, backbone: Hybrid, size: int) -> None:
        self._backbone = backbone
        self._rows: LRUCache[Tensor] = LRUCache(size)

    @torch.no_grad()
    def __call__(self, pairs: Sequence[tuple[str, str]]) -> Tensor:
        rows = {pair: row for pair in pairs if (row := self._rows.get(pair)) is not None}
        if missing := [pair for pair in dict.fromkeys(pairs) if pair not in rows]:
            for pair, row in zip(missing, self._backbone.read_pairs(missing), strict=True):
                rows[pair] = self._rows.put(pair, row.clone())
        return torch.stack([rows[pair] for pair in pairs])


class HybridStateEncoder(StateEncoder):
    """A decision makes several passes, so it remembers the latest queries and pairs."""

    def __init__(self, backbone: Hybrid, settings: Settings) -> None:
        self._backbone, self._loader = backbone, ImageLoader(backbone, settings.max_picture_pixels)
        self._queries: LRUCache[tuple[Tensor, TokenizedCandidate]] = LRUCache(_QUERIES_REMEMBERED)
        self._read_pairs = PairCache(backbone, _PAIRS_REMEMBERED)

    def check(self, inputs: StateInput) -> None:
        for question in inputs.questions:
            blanks = dict.fromkeys((each.digest for each in question.query.pictures), ImageFeatures(torch.empty(1, 0)))
            self._measure(question, blanks)

    def encode(
        self, batch: Sequence[StateInput], images: Mapping[bytes, ImageFeatures]
    ) -> list[StateOutput | RequestError]:
        encoded = self._encode_queries([question for inputs in batch for question in inputs.questions])
        return [self._output(inputs, encoded) for inputs in batch]

    def _measure(self, question: QuestionInput, images: Mapping[bytes, ImageFeatures]) -> TokenizedCandidate:
        try:
            return self._backbone.measure(Content.of_query(question, images), TEMPLATES["hybrid"].kind(question.query))
        except RequestError as error:
            raise error.at("state") from None

    def _encode_queries(self, questions: Sequence[QuestionInput]) -> dict[tuple[bytes, bool], Any]:
        """By `_query_key`: a vector with its tokens, or a RequestError."""
        found: dict[tuple[bytes, bool], Any] = {key: self._queries.get(key) for key in map(_query_key, questions)}
        new = {_query_key(question): question for question in questions if not found[_query_key(question)]}
        pictures = distinct_pictures(question.query for question in new.values())
        images, undecoded = self._loader.map(self._backbone.encode_images, pictures)
        tokenized = {}
        for key, question in new.items():
            try:
                check_decoded(question.query, undecoded)
                tokenized[key] = self._measure(question, images)
            except RequestError as error:
                found[key] = error if error.loc[:1] == ("state",) else error.at("state")
        vectors = self._backbone.vectors([each.inputs for each in tokenized.values()]) if tokenized else ()
        for (key, each), vector_W in zip(tokenized.items(), vectors, strict=True):
            found[key] = self._queries.put(key, (vector_W, replace(each, inputs=None)))
        return found

    def _output(self, inputs: StateInput, encoded: Mapping[tuple[bytes, bool], Any]) -> StateOutput | RequestError:
        queries = {key: encoded[key] for key in map(_query_key, inputs.questions)}
        if error := next((each for each in queries.values() if isinstance(each, RequestError)), None):
            return error
        output = StateOutput()
        if inputs.kv_cache != "reuse":
            output.input_tokens = sum(tokenized.tokens for _, tokenized in queries.values())
        pairs = [pair_of(question.query, each) for question in inputs.questions for each in question.candidates]
        rows = iter(self._read_pairs(pairs) if pairs else ())
        for question in inputs.questions:
            vector_W, tokenized = queries[_query_key(question)]
            pairs_KF = torch.stack([*islice(rows, len(question.candidates))]) if question.candidates else None
            output.questions[question.name] = QuestionFeatures(vector_W, tokenized.kind, tokenized.windows, pairs_KF)
        return output


def pair_of(query: Segment, candidate: Segment) -> tuple[str, str]:
    """As much of each as the second stage reads."""
    return plain_text(query)[:MOST_CHARS], plain_text(candidate)[:MOST_CHARS]


def _query_key(question: QuestionInput) -> tuple[bytes, bool]:
    return question.query.key, question.offers_pictures or bool(question.query.pictures)


def _picture_vectors(content: Segment, images: Mapping[bytes, ImageFeatures]) -> list[Tensor]:
    return [images[picture.digest].features[0] for picture in content.pictures]


def _windows(tokens: Tokens, most: int) -> list[Tokens]:
    """Of about equal length."""
    count = math.ceil(len(tokens) / most) or 1
    return [tokens[len(tokens) * index // count : len(tokens) * (index + 1) // count] for index in range(count)]


def _spelled(text: str) -> str:
    """BERT's vocabulary has few pictographs, and does have the words of their names: 🛒 is a shopping trolley."""
    if text.isascii():
        return text
    return "".join(f" {unicodedata.name(char, '')} " if unicodedata.category(char) == "So" else char for char in text)
