"""SigLIP's two towers, run from any layer to any exits."""

from collections.abc import Collection
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class SiglipTower:
    def __init__(self, module: Any, reads_text: bool) -> None:
        self.module = module
        self.depth = len(module.encoder.layers)
        self._reads_text = reads_text

    def climb(
        self, x_BTW: Tensor, start: int, exits: Collection[int], keep: bool = False
    ) -> tuple[dict[int, Tensor], Tensor]:
        """From the residual after `start` layers: a unit vector for each exit, by its depth, and the last residual.

        That residual is whole only with `keep`.
        """
        vectors, stop = {}, max(exits)
        for depth, layer in enumerate(self.module.encoder.layers[start:stop], start + 1):
            only_pooled = self._reads_text and depth == stop and not keep
            x_BTW = _last_position(layer, x_BTW) if only_pooled else layer(x_BTW, None)
            if depth in exits:
                vectors[depth] = F.normalize(self._pool(x_BTW, depth).float(), dim=-1)
        return vectors, x_BTW

    def _pool(self, x_BTW: Tensor, depth: int) -> Tensor:
        if self._reads_text:
            return self.module.head(self.module.final_layer_norm(x_BTW[:, -1]))
        normed_BTW = self.module.post_layernorm(x_BTW)
        # The pooling head was trained on the last layer. Below it, a plain mean keeps more and costs nothing.
        return self.module.head(normed_BTW) if depth == self.depth else normed_BTW.mean(dim=1)

    def prepack(self) -> None:
        fuse = self.module.config.hidden_act == "gelu_pytorch_tanh"
        for layer in self.module.encoder.layers:
            for name in ("q_proj", "k_proj", "v_proj", "out_proj"):
                setattr(layer.self_attn, name, _PrepackedLinear(getattr(layer.self_attn, name)))
            layer.mlp.fc1, layer.mlp.fc2 = _PrepackedLinear(layer.mlp.fc1, gelu=fuse), _PrepackedLinear(layer.mlp.fc2)
            if fuse:
                layer.mlp.activation_fn = nn.Identity()


def _last_position(layer: Any, x_BTW: Tensor) -> Tensor:
    """The layer's output at the pooled position. The others need only their keys and values."""
    attention, normed_BTW = layer.self_attn, layer.layer_norm1(x_BTW)
    projected = (attention.q_proj(normed_BTW[:, -1:]), attention.k_proj(normed_BTW), attention.v_proj(normed_BTW))
    q_BH1E, k_BHTE, v_BHTE = (x.unflatten(-1, (attention.num_heads, -1)).transpose(1, 2) for x in projected)
    x_BW = x_BTW[:, -1] + attention.out_proj(F.scaled_dot_product_attention(q_BH1E, k_BHTE, v_BHTE).flatten(1))
    return (x_BW + layer.mlp(layer.layer_norm2(x_BW)))[:, None]


class _PrepackedLinear(nn.Module):
    """oneDNN's product with the weight laid out once. `nn.Linear` lays it out again on every call."""

    def __init__(self, linear: nn.Linear, gelu: bool = False) -> None:
        super().__init__()
        self._weight = torch.ops.mkldnn._reorder_linear_weight(linear.weight, None)
        self._bias = linear.bias.detach().clone()
        self._activation: tuple[str, list[float], str] = ("gelu", [], "tanh") if gelu else ("none", [], "")

    def forward(self, x: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise(x, self._weight, self._bias, *self._activation)
