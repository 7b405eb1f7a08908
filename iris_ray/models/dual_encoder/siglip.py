"""SigLIP, and SigLIP 2 at a fixed resolution."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from iris_ray.models.dual_encoder.backbone import DualEncoder, FittedGate, Window
from iris_ray.models.dual_encoder.tower import Tower

# The `weights_id` of google/siglip-base-patch16-224 and of google/siglip2-base-patch16-224.
_BASE, _BASE_2 = "d7110a2523fa48d9", "39d448cebc952173"
_FITTED_GATES = {
    _BASE: FittedGate(
        scale=[[0.38, 1.0, 0.515], [1.0, 0.346, 0.481], [0.603, 0.682, 0.711]],
        offset=[[0.795, 0.064, 0.569], [0.068, 0.724, 0.528], [0.589, 0.598, 0.806]],
        slope=0.562,
        per_log_k=-0.432,
    ),
    _BASE_2: FittedGate(
        scale=[[0.428, 1.0, 0.388], [1.0, 0.305, 0.425], [0.715, 0.747, 0.847]],
        offset=[[0.829, 0.1, 0.598], [0.102, 0.712, 0.535], [0.63, 0.625, 0.839]],
        slope=0.546,
        per_log_k=-0.31,
    ),
}


class Siglip(DualEncoder):
    text_is_causal = False
    special_tokens = 1
    default_mean_and_std = ((0.5, 0.5, 0.5), (0.5, 0.5, 0.5))
    fitted_gates = _FITTED_GATES
    checked_in_int8 = (_BASE,)

    def vector_width(self, config: Any) -> int:
        return config.vision_config.hidden_size

    def low_exit(self, tower: Tower) -> int:
        """Checkpoints and stored vectors of SigLIP take the same layer of both towers, even where one is deeper."""
        return self.spec.low_exit or 0

    def pad(self, window: Window) -> list[int]:
        """SigLIP was trained on padded text with no mask, and reads the last position."""
        padding = [self.tokenizer.pad_token_id] * (self.text_window - 1 - len(window))
        return [*window, self.tokenizer.eos_token_id, *padding]

    def embed_pixels(self, pixels_BCHW: Tensor) -> Tensor:
        embeddings = self.module.vision_model.embeddings
        return embeddings.patch_embedding(pixels_BCHW).flatten(2).mT + embeddings.position_embedding.weight

    def pool_text(self, x_BTW: Tensor, windows: Sequence[Window]) -> Tensor:
        model = self.module.text_model
        return model.head(model.final_layer_norm(x_BTW[:, -1].float()))

    def pool_image(self, x_BTW: Tensor, at_full_depth: bool) -> Tensor:
        model = self.module.vision_model
        normed_BTW = model.post_layernorm(x_BTW.float())
        # The pooling head was trained on the last layer. Below it, a plain mean keeps more and costs nothing.
        return attention_pool(model.head, normed_BTW) if at_full_depth else normed_BTW.mean(dim=1)


def attention_pool(head: Any, x_BTW: Tensor) -> Tensor:
    """The pooling head. It has one query, so that is multiplied into the keys' matrix, and no token is projected."""
    attention = head.attention
    (q_DW, k_DW, v_DW), (q_D, _, v_D) = attention.in_proj_weight.chunk(3), attention.in_proj_bias.chunk(3)
    by_head = attention.num_heads, attention.head_dim
    query_HE = F.linear(head.probe[0, 0], q_DW, q_D).view(by_head) * attention.head_dim**-0.5
    queries_HW = torch.einsum("he,hew->hw", query_HE, k_DW.unflatten(0, by_head))
    mixed_BHW = (x_BTW @ queries_HW.T).softmax(dim=1).mT @ x_BTW
    x_BW = attention.out_proj(torch.einsum("bhw,hew->bhe", mixed_BHW, v_DW.unflatten(0, by_head)).flatten(1) + v_D)
    return x_BW + head.mlp.fc2(head.mlp.activation_fn(head.mlp.fc1(head.layernorm(x_BW))))
