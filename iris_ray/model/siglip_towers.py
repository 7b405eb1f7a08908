"""SigLIP's two towers, run from any layer to any exits."""

from collections.abc import Collection
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from iris_ray.model.int8 import Int8Linear

_GELU_FLOOR = -0.171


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
            if isinstance(layer, _Int8Layer):
                x_BTW = layer(x_BTW, only_pooled)
            else:
                x_BTW = _last_position(layer, x_BTW) if only_pooled else layer(x_BTW, None)
            if depth in exits:
                vectors[depth] = F.normalize(self._pool(x_BTW, depth).float(), dim=-1)
        return vectors, x_BTW

    def _pool(self, x_BTW: Tensor, depth: int) -> Tensor:
        if self._reads_text:
            return self.module.head(self.module.final_layer_norm(x_BTW[:, -1]))
        normed_BTW = self.module.post_layernorm(x_BTW)
        # The pooling head was trained on the last layer. Below it, a plain mean keeps more and costs nothing.
        return _probed(self.module.head, normed_BTW) if depth == self.depth else normed_BTW.mean(dim=1)

    def quantise(self) -> None:
        """Most of the rounding error would come from the first layer and the last quarter's `fc2`, so those stay."""
        layers = self.module.encoder.layers
        self._prepack(layers[0])
        for place, layer in enumerate(layers[1:], 1):
            layers[place] = _Int8Layer(layer, self.module.config.hidden_act, place < 0.75 * self.depth)

    def prepack(self) -> None:
        for layer in self.module.encoder.layers:
            self._prepack(layer)

    def _prepack(self, layer: Any) -> None:
        fuse = self.module.config.hidden_act == "gelu_pytorch_tanh"
        for name in ("q_proj", "k_proj", "v_proj", "out_proj"):
            setattr(layer.self_attn, name, _PrepackedLinear(getattr(layer.self_attn, name)))
        layer.mlp.fc1, layer.mlp.fc2 = _PrepackedLinear(layer.mlp.fc1, gelu=fuse), _PrepackedLinear(layer.mlp.fc2)
        if fuse:
            layer.mlp.activation_fn = nn.Identity()


def _probed(head: Any, x_BTW: Tensor) -> Tensor:
    """The pooling head. It has one query, so that is multiplied into the keys' matrix, and no token is projected."""
    attention = head.attention
    (q_DW, k_DW, v_DW), (q_D, _, v_D) = attention.in_proj_weight.chunk(3), attention.in_proj_bias.chunk(3)
    by_head = attention.num_heads, attention.head_dim
    query_HE = F.linear(head.probe[0, 0], q_DW, q_D).view(by_head) * attention.head_dim**-0.5
    queries_HW = torch.einsum("he,hew->hw", query_HE, k_DW.unflatten(0, by_head))
    mixed_BHW = (x_BTW @ queries_HW.T).softmax(dim=1).mT @ x_BTW
    x_BW = attention.out_proj(torch.einsum("bhw,hew->bhe", mixed_BHW, v_DW.unflatten(0, by_head)).flatten(1) + v_D)
    return x_BW + head.mlp(head.layernorm(x_BW))


def _last_position(layer: Any, x_BTW: Tensor) -> Tensor:
    """The layer's output at the pooled position. The others need only their keys and values."""
    attention, normed_BTW = layer.self_attn, layer.layer_norm1(x_BTW)
    projected = (attention.q_proj(normed_BTW[:, -1:]), attention.k_proj(normed_BTW), attention.v_proj(normed_BTW))
    q_BH1E, k_BHTE, v_BHTE = (x.unflatten(-1, (attention.num_heads, -1)).transpose(1, 2) for x in projected)
    x_BW = x_BTW[:, -1] + attention.out_proj(F.scaled_dot_product_attention(q_BH1E, k_BHTE, v_BHTE).flatten(1))
    return (x_BW + layer.mlp(layer.layer_norm2(x_BW)))[:, None]


class _Int8Layer(nn.Module):
    """An encoder layer. Its queries, keys and values are one product, so their input is rounded once."""

    def __init__(self, layer: Any, activation: str, rounds_fc2: bool) -> None:
        super().__init__()
        attention, mlp = layer.self_attn, layer.mlp
        self._norm1, self._norm2, self._heads = layer.layer_norm1, layer.layer_norm2, attention.num_heads
        self._qkv = Int8Linear(attention.q_proj, attention.k_proj, attention.v_proj)
        self._out, self._fc1 = Int8Linear(attention.out_proj), Int8Linear(mlp.fc1)
        # oneDNN's exact GELU is quicker, and within 0.0005 of the tanh form, which is far less than a step of int8.
        self._activate = torch.ops.aten.gelu_ if activation == "gelu_pytorch_tanh" else mlp.activation_fn
        floor = _GELU_FLOOR if activation.startswith("gelu") else None
        self._fc2 = Int8Linear(mlp.fc2, floor=floor) if rounds_fc2 else _PrepackedLinear(mlp.fc2)

    def forward(self, x_BTW: Tensor, only_last: bool) -> Tensor:
        q_BHTE, k_BHTE, v_BHTE = (
            self._qkv(self._norm1(x_BTW)).unflatten(-1, (3, self._heads, -1)).permute(2, 0, 3, 1, 4)
        )
        if only_last:
            x_BTW, q_BHTE = x_BTW[:, -1:], q_BHTE[:, :, -1:]
        read_BTW = F.scaled_dot_product_attention(q_BHTE, k_BHTE, v_BHTE).transpose(1, 2).flatten(2)
        x_BTW = self._out(read_BTW).add_(x_BTW)
        return x_BTW.add_(self._fc2(self._activate(self._fc1(self._norm2(x_BTW)))))


class _PrepackedLinear(nn.Module):
    """oneDNN's product with the weight laid out once. `nn.Linear` lays it out again on every call."""

    def __init__(self, linear: nn.Linear, gelu: bool = False) -> None:
        super().__init__()
        self._weight = torch.ops.mkldnn._reorder_linear_weight(linear.weight, None)
        self._bias = linear.bias.detach().clone()
        self._activation: tuple[str, list[float], str] = ("gelu", [], "tanh") if gelu else ("none", [], "")

    def forward(self, x: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise(x, self._weight, self._bias, *self._activation)
