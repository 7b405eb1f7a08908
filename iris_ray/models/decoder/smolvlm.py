"""SmolVLM 256M and 500M. A picture is read on its own grid of patches, or as the one tile that the library makes."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from torch import Tensor

from iris_ray.media.pictures import Patches
from iris_ray.models.backbone import PretrainedModel
from iris_ray.models.decoder.backbone import DecoderBackbone
from iris_ray.models.decoder.kernels import Kernels
from iris_ray.models.decoder.model import Decoder
from iris_ray.models.decoder.prefix_tree import AttentionMetadata
from iris_ray.models.decoder.tokens import ControlToken, ImageTokenFormat, Ints, embed_patches
from iris_ray.models.decoder.transfer import upload, upload_bytes
from iris_ray.models.linear import linear
from iris_ray.models.patchify import MAX_ASPECT, SMOLVLM_LONGEST_SIDE, SMOLVLM_MAGNIFICATION, SmolVlmPatchifier
from iris_ray.models.spec import ModelSpec

_FRAME = "<fake_token_around_image>"
IMAGE_TOKENS = ImageTokenFormat((_FRAME, "<global-img>"), "<image>", (_FRAME,), spatial=False)


class SmolVlmDecoder(Decoder):
    user_turn = (ControlToken("<|im_start|>"), "User: ")
    assistant_turn = (ControlToken("<end_of_utterance>"), "\nAssistant:")

    def __init__(self, model: Any, tokenizer: Any, pixel_bounds: tuple[int, int] | None = None) -> None:
        """Without `pixel_bounds`, every picture becomes one square tile."""
        super().__init__(model, model.model.text_model, tokenizer, IMAGE_TOKENS, ("<end_of_utterance>", "<|im_end|>"))
        vision = model.config.vision_config
        self._tile, self._patch, self._merge = vision.image_size, vision.patch_size, model.config.scale_factor
        self.preprocess = SmolVlmPatchifier(self._tile, self._patch, self._merge, pixel_bounds)
        self.square_side = None if pixel_bounds else self._tile
        own = {"pixel_bounds": pixel_bounds, "magnification": SMOLVLM_MAGNIFICATION}
        self.preprocessing = {
            "family": "smolvlm",
            "patch": self._patch,
            "tile": self._tile,
            **(own if pixel_bounds else {"longest_side": SMOLVLM_LONGEST_SIDE}),
            "max_aspect": MAX_ASPECT,
            "resample": "lanczos",
        }

    def _vision_forward(self, pictures: Sequence[Patches], kernels: Kernels) -> Tensor:
        vision, device = self.module.model.vision_model, self.device
        conv, size = vision.embeddings.patch_embedding, vision.config.hidden_size // vision.config.num_attention_heads
        layouts = [_layout(picture.grid, self._merge, self._tile // self._patch) for picture in pictures]
        starts = np.cumsum([0, *(len(picture.pixels) for picture in pictures)])
        by_token = np.concatenate([start + order for start, (_, order) in zip(starts, layouts, strict=False)])
        positions_T, by_token_T = upload([np.concatenate([positions for positions, _ in layouts]), by_token], device)
        x_TW = embed_patches(upload_bytes([picture.pixels for picture in pictures], device), conv.weight, conv.bias)
        x_TW += vision.embeddings.position_embedding.weight[positions_T]
        attend = kernels.attention(
            AttentionMetadata.blocks([len(picture.pixels) for picture in pictures], size), self.device
        )
        norms = [*(layer.layer_norm1 for layer in vision.encoder.layers), vision.post_layernorm]
        normed_TW = norms[0](x_TW)
        for layer, next_norm in zip(vision.encoder.layers, norms[1:], strict=True):
            attention, mlp = layer.self_attn, layer.mlp
            projections = attention.q_proj, attention.k_proj, attention.v_proj
            out_THD = attend(*(linear(each, normed_TW).view(len(x_TW), -1, size) for each in projections))
            normed_TW = kernels.add_norm(x_TW, linear(attention.out_proj, out_THD.flatten(1)), layer.layer_norm2)
            fed_TW = linear(mlp.fc2, kernels.activated(normed_TW, mlp.fc1, mlp.activation_fn))
            normed_TW = kernels.add_norm(x_TW, fed_TW, next_norm)
        blocks_NW = normed_TW[by_token_T].view(-1, self._merge**2 * normed_TW.shape[1])
        return linear(self.module.model.connector.modality_projection.proj, blocks_NW)


class SmolVlmBackbone(DecoderBackbone):
    vision_layers = "vision_model.encoder.layers"

    def make_decoder(self, pretrained: PretrainedModel, spec: ModelSpec) -> Decoder:
        bounds = (spec.min_pixels, spec.max_pixels) if spec.own_grid else None
        return SmolVlmDecoder(pretrained.module, pretrained.tokenizer, bounds)


@cache
def _layout(grid: tuple[int, int], merge: int, side: int) -> tuple[Ints, Ints]:
    """Each patch's learned position among `side` × `side`, and the order in which the tokens read the patches.

    A picture lies in the tile's corner. The library would spread its patches over the tile, and no word is then read.
    """
    rows, columns = grid[0] * merge, grid[1] * merge
    positions = np.arange(rows)[:, None] * side + np.arange(columns)
    order = np.arange(rows * columns).reshape(grid[0], merge, grid[1], merge).transpose(0, 2, 1, 3)
    return positions.ravel(), order.ravel()
