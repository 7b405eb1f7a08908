"""The libraries that Iris Ray is raced against."""

import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
import transformers
from PIL import Image
from torch import Tensor
from transformers import AutoModel, AutoProcessor

from iris_ray.bench.measure import race
from iris_ray.bench.workloads import unseen_pictures
from iris_ray.errors import IrisError, ModelError
from iris_ray.models.loading import quiet_transformers
from iris_ray.models.precision import pick_device, pick_dtype, resolve_precision
from iris_ray.models.source import family_of, find_model
from iris_ray.models.templates import template_of
from iris_ray.protocol.settings import Precision, Settings

SIGLIP = "google/siglip-base-patch16-224"
SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"
TRIAL_PICTURES = 16
# SigLIP pools its last position, so a text that is not padded in full matches nothing.
_PADDED = {"text": {"padding": "max_length"}}

DecisionPipeline = Callable[[dict[str, Any]], dict[str, Any]]


class MissingPeerError(IrisError):
    pass


def import_peer(module: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise MissingPeerError(f'{module} is not installed; in a clone, pip install ".[bench]"') from None


@dataclass(frozen=True)
class Peer:
    """SigLIP in another library. Both functions give unit vectors, on the host."""

    name: str
    pictures: Callable[[Sequence[bytes]], Tensor]
    texts: Callable[[Sequence[str]], Tensor]
    is_int8: bool = False

    def choose(self, text: str, files: Sequence[bytes]) -> int:
        return int((self.pictures(files) @ self.texts([text])[0]).argmax())

    def with_a_dict(self) -> "Peer":
        known: dict[bytes, Tensor] = {}

        def look_up(files: Sequence[bytes]) -> Tensor:
            if new := [file for file in dict.fromkeys(files) if file not in known]:
                known.update(zip(new, self.pictures(new), strict=True))
            return torch.stack([known[file] for file in files])

        return replace(self, name=f"{self.name}, with a dict", pictures=look_up)


def fastest(peers: Iterable[Peer]) -> Peer:
    """By the better of two trials on new pictures. The first also lets each choose its kernels."""
    files = unseen_pictures(TRIAL_PICTURES * (32 if torch.cuda.is_available() else 1))
    trials = {each: partial(each.pictures, files) for each in peers}
    first, second = (race(trials, repeats=1, warm_ups=0) for _ in range(2))
    return min(trials, key=lambda each: min(first[each], second[each]))


def siglip_folder(model: str) -> Path:
    source = find_model(model)
    if (folder := source.parts.get("pictures", source.backbone)) is None or family_of(folder).name != "SigLIP":
        raise IrisError(f"this benchmark compares with plain SigLIP, and {model} is not a SigLIP model")
    return folder


class TransformersSiglip:
    """SigLIP as the transformers documentation runs it."""

    def __init__(self, model: str, device: str = "auto", precision: Precision = "fp32") -> None:
        folder = siglip_folder(model)
        self.folder, self.device = folder, pick_device(device)
        self.precision, dtype = precision, pick_dtype(self.device, precision)
        with quiet_transformers():
            self.module = AutoModel.from_pretrained(folder, dtype=dtype, use_kernels=False).to(self.device)
            self._processor = AutoProcessor.from_pretrained(folder)

    @property
    def batch_sizes(self) -> tuple[int, ...]:
        """Those worth trying on this device. The fastest counts."""
        return (4, 16) if self.device.type == "cpu" else (64, 256)

    def pixels(self, files: Sequence[bytes]) -> Tensor:
        return self._processor(images=_open(files), return_tensors="pt").pixel_values

    def tokens(self, texts: Sequence[str]) -> Tensor:
        return self._processor(text=list(texts), padding="max_length", truncation=True, return_tensors="pt").input_ids

    @torch.inference_mode()
    def pictures(self, files: Sequence[bytes], batch_size: int = 8) -> Tensor:
        batches = (self.pixels(files[start : start + batch_size]) for start in range(0, len(files), batch_size))
        features = [self.module.vision_model(each.to(self.device, self.module.dtype)).pooler_output for each in batches]
        return F.normalize(torch.cat(features).float(), dim=-1).cpu()

    @torch.inference_mode()
    def texts(self, texts: Sequence[str]) -> Tensor:
        features = self.module.text_model(self.tokens(texts).to(self.device)).pooler_output
        return F.normalize(features.float(), dim=-1).cpu()

    def probabilities(self, state_W: Tensor, options_KW: Tensor) -> Tensor:
        return (options_KW @ state_W * self.module.logit_scale.exp().item()).softmax(dim=-1)


def in_each_precision(model: str, device: str) -> list[TransformersSiglip]:
    """fp32 first. bf16 only where the device has it, as its emulation is several times slower."""
    return [
        TransformersSiglip(model, device, each)
        for each in dict.fromkeys(["fp32", resolve_precision(pick_device(device))])
    ]


def transformers_peer(models: Sequence[TransformersSiglip]) -> Peer:
    return fastest(
        Peer(
            f"transformers, {plain.precision}, batches of {size}", partial(plain.pictures, batch_size=size), plain.texts
        )
        for plain in models
        for size in plain.batch_sizes
    )


def sentence_transformers_peer(models: Sequence[TransformersSiglip]) -> Peer:
    library = import_peer("sentence_transformers")

    def in_each_batch_size(plain: TransformersSiglip) -> Iterator[Peer]:
        options = {"dtype": plain.module.dtype, "use_kernels": False}
        with quiet_transformers():
            model = library.SentenceTransformer(
                str(plain.folder), device=str(plain.device), local_files_only=True, model_kwargs=options
            )
        for size in plain.batch_sizes:
            pictures = partial(_encode, model, _open, batch_size=size)
            texts = partial(_encode, model, list, processing_kwargs=_PADDED)
            yield Peer(f"sentence-transformers, {plain.precision}, batches of {size}", pictures, texts)

    return fastest(peer for plain in models for peer in in_each_batch_size(plain))


def _open(files: Sequence[bytes]) -> list[Image.Image]:
    return [Image.open(io.BytesIO(data)).convert("RGB") for data in files]


def _encode(model: Any, prepare: Callable[[Any], list[Any]], inputs: Sequence[Any], **options: Any) -> Tensor:
    return model.encode(prepare(inputs), convert_to_tensor=True, normalize_embeddings=True, **options).float().cpu()


def load_pipeline(name: str, settings: Settings) -> DecisionPipeline:
    """On the device and in the type that Iris Ray takes under these settings."""
    source, device = find_model(name), pick_device(settings.device)
    if source.layout != "bare" or source.backbone is None or not template_of(source.spec).can_write:
        raise ModelError(f"the pipeline needs a bare decoder that transformers can load, such as {SMOLVLM}")
    with quiet_transformers():
        decide: Any = transformers.pipeline(
            "decision",
            model=str(source.backbone),
            dtype=pick_dtype(device, settings.precision),
            device=device,
            model_kwargs={"use_kernels": False},
        )
    # Its defaults would show each picture as 17 tiles, and break SmolVLM's placeholders.
    if pictures := getattr(decide.processor, "image_processor", None):
        pictures.do_image_splitting = False
    decide.decision_config.sanitize_control_tokens = False
    return decide
