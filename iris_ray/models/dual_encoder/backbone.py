"""What dual encoders share. A segment's vector is the normalised sum of its text's and its pictures'."""

import json
import math
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import torch
import torch.nn.functional as F
from blake3 import blake3
from PIL import Image
from torch import Tensor, nn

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
from iris_ray.models.dual_encoder.tower import Tower
from iris_ray.models.head import DecisionHead
from iris_ray.models.image_loader import ImageLoader, check_decoded
from iris_ray.models.inputs import StateInput, VectorType, token_batches
from iris_ray.models.patchify import SquarePatchifier
from iris_ray.models.precision import runs_on_onednn, to_array, to_tensor
from iris_ray.models.source import reading
from iris_ray.models.spec import Calibration, HeadSpec, ModelSpec, ReadoutCalibration, readout_name
from iris_ray.models.templates import template_of, words
from iris_ray.protocol.settings import Settings
from iris_ray.protocol.wire import Exit

if TYPE_CHECKING:
    from iris_ray.models.loading import Model

Window = list[int]
"""The tokens of as much text as the text tower reads at once, without its special tokens."""

_LORA_TARGETS = r"{}_model\.encoder\.layers\.({})\.(self_attn\.\w+_proj|mlp\.fc\d)"
_NO_GATE = (
    "No gate has been fitted for these weights, so null_probability and yes/no answers mean little, and options "
    "that mix text with pictures rank badly. On your records, `iris-ray calibrate` fits the gate alone, and "
    "`iris-ray train head` also improves that ranking."
)


@dataclass(frozen=True)
class FittedGate:
    """What lets an untrained head abstain. `scripts/fit_gate.py` fits one for one set of weights.

    Two texts, or two pictures, have a far higher cosine than a text and a picture. So each pairing of a query's kind
    (row) with a candidate's (column) has an offset and a scale that bring it to the units of text against picture.
    """

    scale: Sequence[Sequence[float]]
    offset: Sequence[Sequence[float]]
    slope: float
    per_log_k: float


@dataclass(frozen=True)
class TowerOutput:
    """Of one picture, or of one window of text."""

    vectors: ByExit
    residual_TW: Tensor | None = None
    """Where the tower stopped at the low exit."""


class DualEncoder(Backbone):
    """A family says how its towers embed and pool. They have transformers' usual pre-norm encoder layers."""

    auto_class = "AutoModel"
    loads_in_fp32 = True  # An adapter is merged before the layers are cast, and the pooling keeps every digit.
    has_int8 = True

    text_is_causal: ClassVar[bool]
    """If so, the tower pools the end token, and else the last position."""
    special_tokens: ClassVar[int]
    """How many places of a window `pad` takes for itself."""
    default_mean_and_std: ClassVar[tuple[Sequence[float], Sequence[float]]]
    fitted_gates: ClassVar[Mapping[str, FittedGate]] = {}
    """By `weights_id`."""
    checked_in_int8: ClassVar[Collection[str]] = ()
    """Likewise, the weights whose accuracy in int8 has been measured."""

    def __init__(self, pretrained: PretrainedModel, spec: ModelSpec, dtype: torch.dtype) -> None:
        assert pretrained.folder
        preprocessor = _image_processor_config(pretrained.folder)
        self.module = module = pretrained.module
        self.spec, self.dtype, self.device, self.tokenizer = spec, dtype, module.device, pretrained.tokenizer
        self.text = Tower(module.text_model, is_causal=self.text_is_causal, pools_last=not self.text_is_causal)
        self.vision = Tower(module.vision_model)
        self.width, self.depth = self.vector_width(module.config), min(self.text.depth, self.vision.depth)
        self.token_budget = 800 if self.device.type == "cpu" else 32_768
        self.preprocessing = {"pictures": preprocessor}
        self.text_window: int = module.config.text_config.max_position_embeddings
        self.square_side: int = module.config.vision_config.image_size
        resample = Image.Resampling(preprocessor.get("resample", Image.Resampling.BICUBIC))
        patch = module.config.vision_config.patch_size
        self.preprocess = SquarePatchifier(self.square_side, patch, resample, self.crops_centre)
        self.picture_tokens: int = module.vision_model.embeddings.position_embedding.num_embeddings
        self._mean_C, self._std_C = (
            torch.tensor(preprocessor.get(name, default), device=self.device)
            for name, default in zip(("image_mean", "image_std"), self.default_mean_and_std, strict=True)
        )
        # Unlike the digest of its files, this stays the same when the model is saved again.
        samples = torch.cat([tensor.detach().flatten()[:16] for _, tensor in sorted(module.named_parameters())])
        self.weights_id = blake3(samples.cpu().numpy().tobytes()).hexdigest(8)
        self.keeps_quality_in_int8 = self.weights_id in self.checked_in_int8

    # What a family implements.

    @abstractmethod
    def vector_width(self, config: Any) -> int: ...

    @abstractmethod
    def pad(self, window: Window) -> list[int]:
        """To `text_window`, with the special tokens."""

    @abstractmethod
    def pool_text(self, x_BTW: Tensor, windows: Sequence[Window]) -> Tensor:
        """Fp32 [B, width], from the residuals at any depth."""

    @abstractmethod
    def pool_image(self, x_BTW: Tensor, at_full_depth: bool) -> Tensor: ...

    @abstractmethod
    def embed_pixels(self, pixels_BCHW: Tensor) -> Tensor:
        """The input of the vision tower's first layer."""

    def low_exit(self, tower: Tower) -> int:
        """The spec counts the shallower tower's layers. The other tower stops at the same share of its own."""
        return (self.spec.low_exit or 0) * tower.depth // self.depth

    # The contract.

    def prepare_for_training(self) -> None:
        self.text.cast(self.dtype)
        self.vision.cast(self.dtype)
        self.module.vision_model.embeddings.to(self.dtype)

    def prepare_for_inference(self, int8: bool = False) -> None:
        self.module.eval().requires_grad_(False)
        self.dtype = torch.float32 if int8 else self.dtype
        self.module.vision_model.embeddings.to(self.dtype)
        full_batch = max(1, self.token_budget // self.picture_tokens) * self.picture_tokens
        for tower, rows in (self.text, self.text_window), (self.vision, full_batch):
            if int8:
                tower.quantise()
            elif runs_on_onednn(self.device, self.dtype):
                tower.prepack(self.dtype, rows)
            else:
                tower.cast(self.dtype)

    def encode_images(self, preprocessed: Sequence[Patches], exits: Sequence[Exit] = ("high",)) -> list[TowerOutput]:
        return self.run_tower(self.embed_images(preprocessed), 0, exits)

    def tokenize(self, type: VectorType, candidate: Segment, images: Mapping[bytes, Any]) -> TokenizedCandidate:
        windows, pictures = self.windows(candidate), [images[picture.digest] for picture in candidate.pictures]
        tokens = sum(map(len, windows)) + len(pictures) * self.picture_tokens
        return TokenizedCandidate((windows, pictures), tokens, template_of(self.spec).kind(candidate), len(windows))

    def encode(self, type: VectorType, candidates: Sequence[TokenizedCandidate], exits: Sequence[Exit]) -> ByExit:
        halves = self.encode_halves(candidates, exits)
        return {exit: torch.stack([blend(*each, exit) for each in halves]) for exit in exits}

    def state_encoder(self, settings: Settings) -> "DualStateEncoder":
        return DualStateEncoder(self, settings)

    def lora_targets(self, layers: int | None) -> str:
        return "|".join(
            _LORA_TARGETS.format(name, last_layers(layers or max(1, tower.depth // 6), tower.depth))
            for name, tower in (("text", self.text), ("vision", self.vision))
        )

    def training_encoder(self, model: "Model", store: FeatureStore) -> TrainingEncoder:
        from iris_ray.models.dual_encoder.training import DualTrainingEncoder  # It imports this module.

        return DualTrainingEncoder(self, model, store)

    @torch.no_grad()
    def untrained_head(self, spec: HeadSpec) -> tuple[DecisionHead, Calibration]:
        """It gives the model's own probabilities. A gate is used only with the weights that it was fitted for."""
        head, logit_scale = DecisionHead(spec, self.width), self.module.logit_scale.exp().item()
        head.start_as_similarity()  # The scores span about 0.1, which any message from a block would swamp.
        for projection in head.projections:
            nn.init.eye_(projection.weight)
        head.tau_dec.set(1 / logit_scale)
        if (gate := self.fitted_gates.get(self.weights_id)) is None:
            # The model's own sigmoid, if it was trained with one.
            head.tau_cov.set(1 / logit_scale)
            head.coverage_bias.fill_(-float(getattr(self.module, "logit_bias", 0)) / logit_scale)
            return head, Calibration()
        head.tau_cov.set(1 / (logit_scale * gate.slope))
        head.pairing_scale.copy_(torch.tensor(gate.scale))
        head.pairing_offset.copy_(torch.tensor(gate.offset))
        by_size = ReadoutCalibration(gate_shift=-gate.per_log_k * math.log(16), gate_per_log_k=gate.per_log_k)
        return head, Calibration(readouts={readout_name("independent", "high"): by_size})

    def caveats(self, spec: ModelSpec) -> list[str]:
        is_fitted = any(each.has_gate for each in spec.calibration.readouts.values()) or "trained_by" in spec.manifest
        return [] if is_fitted else [_NO_GATE]

    # The steps that serving and training share.

    def tower(self, windows: Sequence[Window] | None) -> Tower:
        return self.vision if windows is None else self.text

    def windows(self, content: Segment) -> list[Window]:
        """Of about equal length. Raises RequestError for content that is too long."""
        ids = []
        if (text := words(content)) is not None:
            ids = self.tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True, verbose=False)
        if (tokens := len(ids) + len(content.pictures) * self.picture_tokens) > self.spec.max_tokens:
            raise RequestError(f"{tokens:,} tokens; this model reads at most {self.spec.max_tokens:,}")
        count = math.ceil(len(ids) / (self.text_window - self.special_tokens)) or int(text is not None)
        return [ids[len(ids) * index // count : len(ids) * (index + 1) // count] for index in range(count)]

    def window_batches(self, windows: Sequence[Window]) -> list[list[Window]]:
        return list(token_batches(((window, self.text_window) for window in windows), self.token_budget))

    def embed_windows(self, windows: Sequence[Window]) -> Tensor:
        ids_BT = torch.tensor([self.pad(window) for window in windows], device=self.device)
        embeddings = self.module.text_model.embeddings
        return embeddings.token_embedding(ids_BT) + embeddings.position_embedding.weight

    def embed_images(self, preprocessed: Sequence[Patches]) -> Tensor:
        rgb_BHWC = torch.from_numpy(np.stack([each.pixels for each in preprocessed])).to(self.device)
        return self.embed_pixels(((rgb_BHWC / 255 - self._mean_C) / self._std_C).permute(0, 3, 1, 2).to(self.dtype))

    def run_tower(
        self, x_BTW: Tensor, start: int, exits: Sequence[Exit], windows: Sequence[Window] | None = None
    ) -> list[TowerOutput]:
        """From the residuals after `start` layers: of those `windows` of text, or with none, of pictures."""
        tower, keep = self.tower(windows), "high" not in exits
        depths = {exit: self.low_exit(tower) if exit == "low" else tower.depth for exit in exits}
        residuals, vectors = tower.run(x_BTW, start, depths.values(), keep), {}
        for exit, depth in depths.items():
            if windows is None:
                pooled_BW = self.pool_image(residuals[depth], depth == tower.depth)
            else:
                pooled_BW = self.pool_text(residuals[depth], windows)
            vectors[exit] = F.normalize(pooled_BW, dim=-1).unbind()
        return [
            TowerOutput({exit: vectors[exit][row] for exit in exits}, residuals[depths["low"]][row] if keep else None)
            for row in range(len(x_BTW))
        ]

    def encode_halves(
        self, candidates: Sequence[TokenizedCandidate], exits: Sequence[Exit]
    ) -> list[tuple[list[TowerOutput], list[TowerOutput]]]:
        """The outputs for each candidate's windows, and for its pictures."""
        inputs = [each.inputs for each in candidates]
        batches = self.window_batches([window for windows, _ in inputs for window in windows])
        texts = (each for batch in batches for each in self.run_tower(self.embed_windows(batch), 0, exits, batch))
        return [([next(texts) for _ in windows], pictures) for windows, pictures in inputs]


@dataclass(frozen=True)
class _EncodedQuery:
    tokenized: TokenizedCandidate
    texts: Sequence[TowerOutput]
    pictures: Sequence[TowerOutput]


class DualStateEncoder(StateEncoder):
    """Each query holds its state, and is encoded as a candidate is."""

    def __init__(self, backbone: DualEncoder, settings: Settings) -> None:
        self._backbone, self._loader = backbone, ImageLoader(backbone, settings.max_picture_pixels)

    def check(self, inputs: StateInput) -> None:
        try:
            for query in _queries(inputs).values():
                self._backbone.windows(query)
        except RequestError as error:
            raise error.at("state") from None

    def encode(
        self, batch: Sequence[StateInput], images: Mapping[bytes, ImageFeatures]
    ) -> list[StateOutput | RequestError]:
        fresh: dict[Exit, dict[bytes, Segment]] = defaultdict(dict)
        for inputs in batch:
            if not inputs.residuals:
                fresh[inputs.exit] |= _queries(inputs)
        encoded = {exit: self._encode(list(queries.values()), exit) for exit, queries in fresh.items()}
        return [_output(inputs, self._resume(inputs) if inputs.residuals else encoded[inputs.exit]) for inputs in batch]

    def _encode(self, queries: Sequence[Segment], exit: Exit) -> Mapping[bytes, _EncodedQuery | RequestError]:
        backbone = self._backbone
        images, errors = self._loader.map(partial(backbone.encode_images, exits=[exit]), distinct_pictures(queries))
        results: dict[bytes, _EncodedQuery | RequestError] = {}
        tokenized = {}
        for query in queries:
            try:
                check_decoded(query, errors)
                tokenized[query.key] = backbone.tokenize("choice", query, images)
            except RequestError as error:
                results[query.key] = error.at("state")
        halves = backbone.encode_halves(list(tokenized.values()), [exit])
        return results | {
            key: _EncodedQuery(tokenized[key], *each) for key, each in zip(tokenized, halves, strict=True)
        }

    def _resume(self, inputs: StateInput) -> dict[bytes, _EncodedQuery]:
        """The high exit, from the low one's residuals."""
        backbone, residuals, results = self._backbone, inputs.residuals or {}, {}

        def finish(name: Hashable, windows: list[Window] | None = None) -> list[TowerOutput]:
            if name not in residuals:
                return []
            x_BTW = to_tensor(residuals[name]).to(backbone.device)
            return backbone.run_tower(x_BTW, backbone.low_exit(backbone.tower(windows)), ["high"], windows)

        for key, query in _queries(inputs).items():
            texts, pictures = finish((key, "texts"), backbone.windows(query)), finish((key, "pictures"))
            images = {picture.digest: each for picture, each in zip(query.pictures, pictures, strict=True)}
            results[key] = _EncodedQuery(backbone.tokenize("choice", query, images), texts, pictures)
        return results


def blend(texts: Sequence[TowerOutput], pictures: Sequence[TowerOutput], exit: Exit) -> Tensor:
    halves = [mean_direction([each.vectors[exit] for each in half]) for half in (texts, pictures) if half]
    return mean_direction(halves)


def _image_processor_config(folder: Path) -> dict[str, Any]:
    """A processor that is saved whole keeps this within a file of its own."""
    alone, whole = folder / "preprocessor_config.json", folder / "processor_config.json"
    with reading(path := whole if whole.exists() and not alone.exists() else alone):
        config = json.loads(path.read_bytes())
        return config["image_processor"] if path == whole else config


def mean_direction(units: Sequence[Tensor]) -> Tensor:
    return units[0] if len(units) == 1 else F.normalize(torch.stack(list(units)).sum(dim=0), dim=-1)


def _queries(inputs: StateInput) -> dict[bytes, Segment]:
    return {question.query.key: question.query for question in inputs.questions}


def _output(inputs: StateInput, encoded: Mapping[bytes, _EncodedQuery | RequestError]) -> StateOutput | RequestError:
    output, queries = StateOutput(), {}
    for question in inputs.questions:
        if isinstance(query := encoded[question.query.key], RequestError):
            return query
        queries[question.query.key] = query
        vector_W, tokenized = blend(query.texts, query.pictures, inputs.exit), query.tokenized
        output.questions[question.name] = QuestionFeatures(vector_W, tokenized.kind, tokenized.windows)
    output.input_tokens = sum(query.tokenized.tokens for query in queries.values())
    if inputs.keep_residuals:
        output.residuals = {
            (key, tower): to_array(torch.stack([each.residual_TW for each in half if each.residual_TW is not None]))
            for key, query in queries.items()
            for tower, half in (("texts", query.texts), ("pictures", query.pictures))
            if half
        }
    return output
