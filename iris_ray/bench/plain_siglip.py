"""The peer: SigLIP as the transformers documentation runs it."""

import io
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor
from transformers import AutoModel, AutoProcessor

from iris_ray.model.loading import pick_device, pick_dtype, quiet_transformers
from iris_ray.model.source import find_model
from iris_ray.schema.errors import IrisError


class PlainSiglip:
    def __init__(self, model: str, device: str = "auto") -> None:
        source = find_model(model)
        if source.spec.template != "match" or source.backbone is None:
            raise IrisError(f"this benchmark compares with plain SigLIP, and {model} is not a SigLIP model")
        self.folder, self.device = source.backbone, pick_device(device)
        with quiet_transformers():
            self._model = AutoModel.from_pretrained(source.backbone, dtype=pick_dtype(self.device)).to(self.device)
            self._processor = AutoProcessor.from_pretrained(source.backbone)

    @property
    def batch_sizes(self) -> tuple[int, ...]:
        """Those worth trying on this device. The fastest counts."""
        return (4, 16) if self.device.type == "cpu" else (64, 256)

    @torch.inference_mode()
    def pictures(self, files: Sequence[bytes], batch_size: int = 8) -> Tensor:
        features = []
        for start in range(0, len(files), batch_size):
            images = [Image.open(io.BytesIO(data)).convert("RGB") for data in files[start : start + batch_size]]
            inputs = self._processor(images=images, return_tensors="pt").to(self.device, self._model.dtype)
            features.append(self._model.get_image_features(**inputs).pooler_output)
        return F.normalize(torch.cat(features).float(), dim=-1).cpu()

    @torch.inference_mode()
    def texts(self, texts: Sequence[str]) -> Tensor:
        inputs = self._processor(text=list(texts), padding="max_length", return_tensors="pt").to(self.device)
        return F.normalize(self._model.get_text_features(inputs["input_ids"]).pooler_output.float(), dim=-1).cpu()

    def probabilities(self, state_W: Tensor, options_KW: Tensor) -> Tensor:
        return (options_KW @ state_W * self._model.logit_scale.exp().item()).softmax(dim=-1)
