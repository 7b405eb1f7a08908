"""The libraries that Iris Ray is raced against."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from itertools import product
from typing import Any

import torch
import torch.nn.functional as F
import transformers
from PIL import Image
from torch import Tensor
from transformers import AutoModel, AutoProcessor

from iris_ray.bench.measure import race
from iris_ray.bench.workloads import unseen_pictures, unseen_state
from iris_ray.errors import IrisError, ModelError
from iris_ray.models.loading import quiet_transformers
from iris_ray.models.precision import pick_device, pick_dtype
from iris_ray.models.source import family_of, find_model
from iris_ray.models.templates import template_of
from iris_ray.protocol.settings import Precision, Settings

SIGLIP = "google/siglip-base-patch16-224"
SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"
_SLOWEST_KEPT = 2.0
# SigLIP pools its last position, so a text that is not padded in full matches nothing.
_PADDED = {"text": {"padding": "max_length"}}

DecisionPipeline = Callable[[dict[str, Any]], dict[str, Any]]


def import_peer(module: str, package: str) -> Any:
    if not find_spec(module):
        raise IrisError(f"this benchmark needs its peer: pip install {package}")
    return import_module(module)


class TransformersSiglip:
    """SigLIP as the transformers documentation runs it."""

    def __init__(self, model: str, device: str = "auto", precision: Precision = "fp32") -> None:
        source = find_model(model)
        if (folder := source.parts.get("pictures", source.backbone)) is None or family_of(folder).name != "SigLIP":
            raise IrisError(f"this benchmark compares with plain SigLIP, and {model} is not a SigLIP model")
        self.folder, self.device = folder, pick_device(device)
        self.precision, dtype = precision, pick_dtype(self.device, precision)
        with quiet_transformers():
            self._model = AutoModel.from_pretrained(folder, dtype=dtype, use_kernels=False).to(self.device)
            self._processor = AutoProcessor.from_pretrained(folder)

    @property
    def batch_sizes(self) -> tuple[int, ...]:
        """Those worth trying on this device. The fastest counts."""
        return (4, 16) if self.device.type == "cpu" else (64, 256)

    @torch.inference_mode()
    def pictures(self, files: Sequence[bytes], batch_size: int = 8) -> Tensor:
        features = []
        for start in range(0, len(files), batch_size):
            images = _open(files[start : start + batch_size])
            inputs = self._processor(images=images, return_tensors="pt").to(self.device, self._model.dtype)
            features.append(self._model.get_image_features(**inputs).pooler_output)
        return F.normalize(torch.cat(features).float(), dim=-1).cpu()

    @torch.inference_mode()
    def texts(self, texts: Sequence[str]) -> Tensor:
        inputs = self._processor(text=list(texts), padding="max_length", return_tensors="pt").to(self.device)
        return F.normalize(self._model.get_text_features(inputs["input_ids"]).pooler_output.float(), dim=-1).cpu()

    def probabilities(self, state_W: Tensor, options_KW: Tensor) -> Tensor:
        return (options_KW @ state_W * self._model.logit_scale.exp().item()).softmax(dim=-1)

    def decide_on_new(self, count: int, batch_size: int) -> Tensor:
        """From JPEG bytes and a text to probabilities, as a cold request goes."""
        return self.probabilities(self.texts([unseen_state()])[0], self.pictures(unseen_pictures(count), batch_size))


@dataclass(frozen=True)
class TransformersPeers:
    """The peer in every type and batch size that could be its fastest. A benchmark races them all."""

    models: list[TransformersSiglip]
    note: str

    @classmethod
    def load(cls, model: str, device: str = "auto") -> "TransformersPeers":
        """A type is left out only if the device cannot run it, or a trial finds it under half as fast as the other."""
        models = [TransformersSiglip(model, device)]
        if models[0].device.type == "cpu" and not torch.ops.mkldnn._is_mkldnn_bf16_supported():
            return cls(models, "PyTorch has no fast bf16 products for this CPU, so the peer runs in fp32.")
        models.append(TransformersSiglip(model, device, "bf16"))
        files = unseen_pictures(min(models[0].batch_sizes))
        times = race({each: partial(each.pictures, files, len(files)) for each in models}, repeats=1)
        rates = " and ".join(f"{len(files) / times[each]:.3g} in {each.precision}" for each in models)
        kept = [each for each in models if times[each] <= _SLOWEST_KEPT * min(times.values())]
        return cls(kept, f"In a trial of one batch, the peer's pictures a second were {rates}.")

    @property
    def device(self) -> torch.device:
        return self.models[0].device

    @property
    def by_name(self) -> dict[str, tuple[TransformersSiglip, int]]:
        """Each model with each of its batch sizes."""
        return {
            f"transformers, {plain.precision}, batches of {size}": (plain, size)
            for plain in self.models
            for size in plain.batch_sizes
        }

    def cold_rivals(self, count: int) -> dict[str, Callable[[], object]]:
        return {name: partial(plain.decide_on_new, count, size) for name, (plain, size) in self.by_name.items()}


class SentenceTransformersSiglip:
    """SigLIP in sentence-transformers, in the dtype and batch size that a quick trial finds fastest."""

    def __init__(self, peers: TransformersPeers) -> None:
        library = import_peer("sentence_transformers", "sentence-transformers")
        plain = peers.models[0]
        dtypes = {each.precision: pick_dtype(each.device, each.precision) for each in peers.models}
        load = partial(library.SentenceTransformer, str(plain.folder), device=str(plain.device), local_files_only=True)
        with quiet_transformers():
            models = {name: load(model_kwargs={"dtype": dtype, "use_kernels": False}) for name, dtype in dtypes.items()}
        files = unseen_pictures(max(plain.batch_sizes))

        def trial(dtype: Precision, batch_size: int) -> Tensor:
            return _encode(models[dtype], _open(files), batch_size=batch_size)

        times = race({each: partial(trial, *each) for each in product(models, plain.batch_sizes)}, repeats=1)
        self.dtype, self.batch_size = min(times, key=times.__getitem__)
        self._model = models[self.dtype]

    def pictures(self, files: Sequence[bytes]) -> Tensor:
        return _encode(self._model, _open(files), batch_size=self.batch_size)

    def texts(self, texts: Sequence[str]) -> Tensor:
        return _encode(self._model, list(texts), processing_kwargs=_PADDED)


def _open(files: Sequence[bytes]) -> list[Image.Image]:
    return [Image.open(io.BytesIO(data)).convert("RGB") for data in files]


def _encode(model: Any, inputs: list[Any], **options: Any) -> Tensor:
    return model.encode(inputs, convert_to_tensor=True, normalize_embeddings=True, **options).float().cpu()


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
