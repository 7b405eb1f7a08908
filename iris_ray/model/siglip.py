"""SigLIP: two towers that map text and pictures to one space. A segment is the normalised sum of its two halves."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor, nn

from iris_ray.model.backbone import Prompt, token_batches
from iris_ray.schema.errors import RequestError
from iris_ray.schema.segments import Segment
from iris_ray.schema.wire import DecisionType, Exit

TEXT, PICTURE, BOTH = range(3)


@dataclass(frozen=True)
class Pixels:
    rgb_HWC: np.ndarray
    tokens: int


@dataclass(frozen=True)
class _Inputs:
    windows: list[list[int]]
    pictures: list[Tensor]


class Siglip:
    def __init__(self, module: Any, tokenizer: Any, preprocessor: Mapping[str, Any], max_tokens: int) -> None:
        self.module = module
        self.width: int = module.config.vision_config.hidden_size
        self.token_budget = 800 if module.device.type == "cpu" else 32_768
        self._device, self._dtype = module.device, module.dtype
        self._tokenizer = tokenizer
        self._max_tokens = max_tokens
        self._window: int = module.config.text_config.max_position_embeddings
        self._side: int = module.config.vision_config.image_size
        self._picture_tokens: int = module.vision_model.embeddings.num_patches
        self._resample = Image.Resampling(preprocessor.get("resample", Image.Resampling.BICUBIC))
        self._mean_C, self._std_C = (
            torch.tensor(preprocessor.get(name, [0.5] * 3), device=self._device) for name in ("image_mean", "image_std")
        )

    def freeze(self) -> None:
        self.module.eval().requires_grad_(False)
        if self._device.type == "cpu" and torch.backends.cpu.get_cpu_capability().startswith("AVX"):
            for tower in (self.module.text_model, self.module.vision_model):
                for layer in tower.encoder.layers:
                    _prepack(layer, tower.config.hidden_act)

    def prepare(self, image: Image.Image) -> Pixels:
        return Pixels(np.asarray(image.resize((self._side, self._side), self._resample)), self._picture_tokens)

    def see(self, prepared: Sequence[Pixels]) -> Sequence[Tensor]:
        rgb_BHWC = torch.from_numpy(np.stack([pixels.rgb_HWC for pixels in prepared])).to(self._device)
        pixels_BCHW = ((rgb_BHWC / 255 - self._mean_C) / self._std_C).permute(0, 3, 1, 2).to(self._dtype)
        return F.normalize(self.module.vision_model(pixel_values=pixels_BCHW).pooler_output.float(), dim=-1).unbind()

    def prompt(self, type: DecisionType, candidate: Segment, seen: Mapping[bytes, Tensor]) -> Prompt:
        pictures = [seen[picture.digest] for picture in candidate.pictures]
        # The tokenizer drops punctuation, which would glue the words of a name such as sour_cream together.
        text = candidate.text.replace("_", " ").lower()
        ids = []
        if any(map(str.isalnum, text)) or not pictures:
            ids = self._tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True, verbose=False)
        tokens = len(ids) + len(pictures) * self._picture_tokens
        if tokens > self._max_tokens:
            raise RequestError(f"{tokens:,} tokens; this model reads at most {self._max_tokens:,}")
        # Windows of equal length, each with room for the end token.
        count = -(-len(ids) // (self._window - 1)) or int(not pictures)
        windows = [ids[len(ids) * index // count : len(ids) * (index + 1) // count] for index in range(count)]
        kind = BOTH if windows and pictures else PICTURE if pictures else TEXT
        return Prompt(_Inputs(windows, pictures), tokens, kind, count)

    def encode(self, type: DecisionType, prompts: Sequence[Prompt], exits: Sequence[Exit]) -> dict[Exit, Tensor]:
        windows = ((window, self._window) for prompt in prompts for window in prompt.inputs.windows)
        texts = (text_W for batch in token_batches(windows, self.token_budget) for text_W in self._read(batch))
        vectors = []
        for prompt in prompts:
            halves = ([next(texts) for _ in prompt.inputs.windows], prompt.inputs.pictures)
            vectors.append(_mean_direction([_mean_direction(half) for half in halves if half]))
        return {"high": torch.stack(vectors)}

    def _read(self, windows: Sequence[list[int]]) -> Tensor:
        end, pad, tower = self._tokenizer.eos_token_id, self._tokenizer.pad_token_id, self.module.text_model
        # SigLIP was trained on padded text with no mask, and reads the last position.
        padded = [[*window, end, *[pad] * (self._window - 1 - len(window))] for window in windows]
        x_BTW = tower.embeddings(input_ids=torch.tensor(padded, device=self._device))
        for layer in tower.encoder.layers[:-1]:
            x_BTW = layer(x_BTW, None)
        last_BW = _last_position(tower.encoder.layers[-1], x_BTW)
        return F.normalize(tower.head(tower.final_layer_norm(last_BW)).float(), dim=-1)


def _last_position(layer: Any, x_BTW: Tensor) -> Tensor:
    """The layer's output at the pooled position. The others need only their keys and values."""
    attention, normed_BTW = layer.self_attn, layer.layer_norm1(x_BTW)
    projected = (attention.q_proj(normed_BTW[:, -1:]), attention.k_proj(normed_BTW), attention.v_proj(normed_BTW))
    q_BH1E, k_BHTE, v_BHTE = (x.unflatten(-1, (attention.num_heads, -1)).transpose(1, 2) for x in projected)
    x_BW = x_BTW[:, -1] + attention.out_proj(F.scaled_dot_product_attention(q_BH1E, k_BHTE, v_BHTE).flatten(1))
    return x_BW + layer.mlp(layer.layer_norm2(x_BW))


def _mean_direction(units: Sequence[Tensor]) -> Tensor:
    return units[0] if len(units) == 1 else F.normalize(torch.stack(list(units)).sum(dim=0), dim=-1)


class _PrepackedLinear(nn.Module):
    """oneDNN's product with the weight laid out once. `nn.Linear` lays it out again on every call."""

    def __init__(self, linear: nn.Linear, gelu: bool = False) -> None:
        super().__init__()
        self._weight = torch.ops.mkldnn._reorder_linear_weight(linear.weight, None)
        self._bias = linear.bias.detach().clone()
        self._activation: tuple[str, list[float], str] = ("gelu", [], "tanh") if gelu else ("none", [], "")

    def forward(self, x: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise(x, self._weight, self._bias, *self._activation)


def _prepack(layer: Any, activation: str) -> None:
    for name in ("q_proj", "k_proj", "v_proj", "out_proj"):
        setattr(layer.self_attn, name, _PrepackedLinear(getattr(layer.self_attn, name)))
    fuse = activation == "gelu_pytorch_tanh"
    layer.mlp.fc1, layer.mlp.fc2 = _PrepackedLinear(layer.mlp.fc1, gelu=fuse), _PrepackedLinear(layer.mlp.fc2)
    if fuse:
        layer.mlp.activation_fn = nn.Identity()
