"""CLIP."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from iris_ray.errors import ModelError
from iris_ray.models.backbone import PretrainedModel
from iris_ray.models.dual_encoder.backbone import DualEncoder, Window
from iris_ray.models.spec import ModelSpec


class Clip(DualEncoder):
    text_is_causal = True
    special_tokens = 2
    default_mean_and_std = ((0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711))
    crops_centre = True

    def __init__(self, pretrained: PretrainedModel, spec: ModelSpec, dtype: torch.dtype) -> None:
        super().__init__(pretrained, spec, dtype)
        side = self.square_side
        usual: dict[str, list[Any]] = {
            "size": [side, {"shortest_edge": side}],
            "crop_size": [side, {"height": side, "width": side}],
            **{step: [True] for step in ("do_resize", "do_center_crop", "do_rescale", "do_normalize")},
        }
        for name, value in self.preprocessing["pictures"].items():
            if name in usual and value not in usual[name]:
                raise ModelError(
                    f"{pretrained.folder}: its image processor has {name} = {value}; only CLIP's own is run"
                )

    def vector_width(self, config: Any) -> int:
        return config.projection_dim

    def pad(self, window: Window) -> list[int]:
        """No token reads those after it, so what follows the end token does not matter."""
        ending = [self.tokenizer.eos_token_id] * (self.text_window - 1 - len(window))
        return [self.tokenizer.bos_token_id, *window, *ending]

    def embed_pixels(self, pixels_BCHW: Tensor) -> Tensor:
        model = self.module.vision_model
        return model.pre_layrnorm(model.embeddings(pixels_BCHW).float())

    def pool_text(self, x_BTW: Tensor, windows: Sequence[Window]) -> Tensor:
        end_BW = x_BTW[torch.arange(len(windows)), [1 + len(window) for window in windows]]
        return self.module.text_projection(self.module.text_model.final_layer_norm(end_BW.float()))

    def pool_image(self, x_BTW: Tensor, at_full_depth: bool) -> Tensor:
        return self.module.visual_projection(self.module.vision_model.post_layernorm(x_BTW[:, 0].float()))
