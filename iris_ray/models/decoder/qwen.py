"""Qwen3.5: its chat framing, its picture sizes and its vision tower."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from iris_ray.media.pictures import Patches
from iris_ray.models.backbone import PretrainedModel
from iris_ray.models.decoder.backbone import DecoderBackbone
from iris_ray.models.decoder.kernels import Kernels, RotaryAngles
from iris_ray.models.decoder.model import Decoder
from iris_ray.models.decoder.prefix_tree import AttentionMetadata
from iris_ray.models.decoder.tokens import ControlToken, ImageTokenFormat, Ints, embed_patches
from iris_ray.models.decoder.transfer import upload, upload_bytes
from iris_ray.models.linear import linear
from iris_ray.models.patchify import MAX_ASPECT, QwenPatchifier
from iris_ray.models.spec import ModelSpec

IMAGE_TOKENS = ImageTokenFormat(("<|vision_start|>",), "<|image_pad|>", ("<|vision_end|>",), spatial=True)


class QwenDecoder(Decoder):
    user_turn = (ControlToken("<|im_start|>"), "user\n")
    assistant_turn = (
        *(ControlToken("<|im_end|>"), "\n", ControlToken("<|im_start|>"), "assistant\n"),
        *(ControlToken("<think>"), "\n\n", ControlToken("</think>"), "\n\n"),
    )

    def __init__(self, model: Any, tokenizer: Any, *, min_pixels: int = 65_536, max_pixels: int = 200_704) -> None:
        super().__init__(model, model.model.language_model, tokenizer, IMAGE_TOKENS, ("<|im_end|>", "<|endoftext|>"))
        self._visual = model.model.visual
        self._patch, self._merge = self._visual.patch_size, self._visual.spatial_merge_size
        self.preprocess = QwenPatchifier(self._patch, self._merge, min_pixels, max_pixels)
        self.preprocessing = {
            "family": "qwen3.5",
            "patch": self._patch,
            "merge": self._merge,
            "min_pixels": min_pixels,
            "max_pixels": max_pixels,
            "max_aspect": MAX_ASPECT,
            "resample": "bicubic",
        }

    def _vision_forward(self, pictures: Sequence[Patches], kernels: Kernels) -> Tensor:
        visual, device = self._visual, self.device
        geometry = [_geometry(picture.grid, self._merge, visual.num_grid_per_side) for picture in pictures]
        places, corners, shares = (np.concatenate(column) for column in zip(*geometry, strict=True))
        places_T2, corners_T4 = upload([places, corners], device)
        (shares_T4,) = upload([shares], device, torch.float32)
        heads, size = visual.config.num_heads, visual.config.hidden_size // visual.config.num_heads
        attend = kernels.attention(
            AttentionMetadata.blocks([len(picture.pixels) for picture in pictures], size), device
        )

        x_TW = embed_still_patches(
            upload_bytes([picture.pixels for picture in pictures], device), visual.patch_embed.proj
        )
        x_TW += F.embedding_bag(corners_T4, visual.pos_embed.weight.float(), mode="sum", per_sample_weights=shares_T4)
        rotation = RotaryAngles.of(*visual.rotary_emb(x_TW, places_T2))
        norms = [*(block.norm1 for block in visual.blocks), visual.merger.norm]
        normed_TW = norms[0](x_TW)
        for block, next_norm in zip(visual.blocks, norms[1:], strict=True):
            qkv_THD = linear(block.attn.qkv, normed_TW).view(-1, 3 * heads, size)
            q_THD, k_THD = kernels.rotate(qkv_THD[:, : 2 * heads], rotation, None).chunk(2, dim=1)
            mixed_TW = linear(block.attn.proj, attend(q_THD, k_THD, qkv_THD[:, 2 * heads :]).flatten(1))
            mlp, normed_TW = block.mlp, kernels.add_norm(x_TW, mixed_TW, block.norm2)
            fed_TW = linear(mlp.linear_fc2, kernels.activated(normed_TW, mlp.linear_fc1, mlp.act_fn))
            normed_TW = kernels.add_norm(x_TW, fed_TW, next_norm)
        merger = visual.merger
        return merger.linear_fc2(merger.act_fn(merger.linear_fc1(normed_TW.view(-1, merger.hidden_size))))


class QwenBackbone(DecoderBackbone):
    vision_layers = "visual.blocks"

    def make_decoder(self, pretrained: PretrainedModel, spec: ModelSpec) -> Decoder:
        return QwenDecoder(
            pretrained.module, pretrained.tokenizer, min_pixels=spec.min_pixels, max_pixels=spec.max_pixels
        )


def embed_still_patches(pixels: Tensor, conv: nn.Conv3d) -> Tensor:
    """The library shows a picture to a video convolution as two equal frames. Summing its frames halves the work."""
    return embed_patches(pixels, conv.weight.sum(dim=2), conv.bias)


@lru_cache(maxsize=1024)
def _geometry(grid: tuple[int, int], merge: int, side: int) -> tuple[Ints, Ints, NDArray[np.float32]]:
    """By patch: its row and column, the four learned positions around it, and their bilinear shares."""
    block_row, block_column, row, column = np.indices((*grid, merge, merge)).reshape(4, -1)
    places_T2 = np.stack([block_row * merge + row, block_column * merge + column], axis=1)
    exact_T2 = places_T2 * (side - 1) / np.maximum(np.array(grid) * merge - 1, 1)
    around_T42 = exact_T2.astype(np.int64)[:, None] + np.indices((2, 2)).reshape(2, 4).T
    shares_T4 = (1 - np.abs(exact_T2[:, None] - around_T42)).prod(axis=2)
    return places_T2, np.minimum(around_T42, side - 1) @ np.array([side, 1]), shares_T4.astype(np.float32)
