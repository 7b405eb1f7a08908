"""One transformer of a dual encoder, run from any layer to any exits, with its layers laid out for serving.

The reference for every form of a layer here is transformers' own.
"""

from collections.abc import Callable, Collection
from copy import deepcopy
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from iris_ray.models.int8 import Int8Linear
from iris_ray.models.linear import PrepackedLinear

_TANH_GELU = "gelu_pytorch_tanh"


class Tower:
    def __init__(self, module: Any, is_causal: bool = False, pools_last: bool = False) -> None:
        """With `pools_last`, only the last position is pooled, so the deepest layer need compute no other."""
        self.module, self.depth = module, len(module.encoder.layers)
        self._is_causal, self._pools_last = is_causal, pools_last
        self._dtype, self._activation = torch.float32, module.config.hidden_act
        self._fuse: Callable[[Any], FusedLayer] | None = None

    def run(self, x_BTW: Tensor, start: int, depths: Collection[int], keep: bool = False) -> dict[int, Tensor]:
        """From the residual after `start` layers to those after each of `depths`. The last is whole only with `keep`.

        `x_BTW` may be of any type, as another device may have made it.
        """
        stop, x_BTW = max(depths), x_BTW.to(self._dtype)
        residuals = {start: x_BTW} if start in depths else {}
        for depth in range(start + 1, stop + 1):
            layer, only_last = self._layer(depth - 1), self._pools_last and depth == stop and not keep
            if isinstance(layer, FusedLayer):
                x_BTW = layer(x_BTW, only_last, self._is_causal)
            else:
                x_BTW = _last_position(layer, x_BTW) if only_last else layer(x_BTW, self._mask(x_BTW))
            if depth in depths:
                residuals[depth] = x_BTW
        return residuals

    def cast(self, dtype: torch.dtype) -> None:
        """The layers alone. The pooling is a sliver of the work, and stays in fp32."""
        self.module.encoder.to(dtype)
        self._dtype = dtype

    def prepack(self, dtype: torch.dtype, rows: int) -> None:
        """`rows` is the usual number of tokens in a batch."""
        self._dtype, self._fuse = dtype, partial(PrepackedLayer, activation=self._activation, dtype=dtype, rows=rows)

    def quantise(self) -> None:
        self._fuse = partial(Int8Layer, activation=self._activation)

    def _layer(self, place: int) -> Any:
        """Laid out when it first runs, so a tower that a process never uses takes neither its time nor its memory."""
        layers = self.module.encoder.layers
        if self._fuse and not isinstance(layer := layers[place], FusedLayer):
            layers[place] = self._fuse(layer)
        return layers[place]

    def _mask(self, x_BTW: Tensor) -> Tensor | None:
        length = x_BTW.shape[1]
        return x_BTW.new_full((1, 1, length, length), -torch.inf).triu(1) if self._is_causal else None


class FusedLayer(nn.Module):
    """Queries, keys and values are one product. With `only_last`, the output is the last position's alone."""

    qkv: nn.Module

    def __init__(self, layer: Any, dtype: torch.dtype) -> None:
        super().__init__()
        # Copies, or they would keep the file of all the weights mapped.
        self.layer_norm1, self.layer_norm2 = (deepcopy(n).to(dtype) for n in (layer.layer_norm1, layer.layer_norm2))
        self._heads = layer.self_attn.num_heads

    def forward(self, x_BTW: Tensor, only_last: bool = False, is_causal: bool = False) -> Tensor:
        qkv_BTD = self.qkv(self.layer_norm1(x_BTW))
        q_BHTE, k_BHTE, v_BHTE = qkv_BTD.unflatten(-1, (3, self._heads, -1)).permute(2, 0, 3, 1, 4)
        if only_last:
            x_BTW, q_BHTE = x_BTW[:, -1:].contiguous(), q_BHTE[:, :, -1:]
        attended_BHTE = F.scaled_dot_product_attention(q_BHTE, k_BHTE, v_BHTE, is_causal=is_causal and not only_last)
        return self._finish(x_BTW, attended_BHTE.transpose(1, 2).flatten(2))

    def _finish(self, x_BTW: Tensor, attended_BTW: Tensor) -> Tensor:
        """Adds the attention's output projection to the residual, and then the MLP. Leaves `x_BTW` as it is."""
        raise NotImplementedError


class PrepackedLayer(FusedLayer):
    """In fp32 or bf16: four products, which also apply the biases, the GELU and both residual sums."""

    def __init__(self, layer: Any, activation: str, dtype: torch.dtype, rows: int) -> None:
        super().__init__(layer, dtype)
        attention, mlp, fuses = layer.self_attn, layer.mlp, activation == _TANH_GELU
        prepacked = partial(PrepackedLinear, dtype=dtype, rows=rows)
        self.qkv = prepacked(attention.q_proj, attention.k_proj, attention.v_proj)
        self._out, self._fc1, self._fc2 = (
            prepacked(attention.out_proj),
            prepacked(mlp.fc1, gelu=fuses),
            prepacked(mlp.fc2),
        )
        self._activate = nn.Identity() if fuses else mlp.activation_fn

    def _finish(self, x_BTW: Tensor, attended_BTW: Tensor) -> Tensor:
        x_BTW = self._out.added_to(x_BTW, attended_BTW)
        return self._fc2.added_to(x_BTW, self._activate(self._fc1(self.layer_norm2(x_BTW))))


class Int8Layer(FusedLayer):
    """All but the products is in fp32."""

    def __init__(self, layer: Any, activation: str) -> None:
        super().__init__(layer, torch.float32)
        attention, mlp = layer.self_attn, layer.mlp
        self.qkv = Int8Linear(attention.q_proj, attention.k_proj, attention.v_proj)
        self._out, self._fc1, self._fc2 = map(Int8Linear, (attention.out_proj, mlp.fc1, mlp.fc2))
        # oneDNN's exact GELU is quicker, and within 0.0005 of the tanh form, which is far less than a step of int8.
        self._activate = torch.ops.aten.gelu_ if activation == _TANH_GELU else mlp.activation_fn

    def _finish(self, x_BTW: Tensor, attended_BTW: Tensor) -> Tensor:
        x_BTW = self._out(attended_BTW).add_(x_BTW)
        return x_BTW.add_(self._fc2(self._activate(self._fc1(self.layer_norm2(x_BTW)))))


def _last_position(layer: Any, x_BTW: Tensor) -> Tensor:
    """The layer's output at the pooled position. The others need only their keys and values."""
    attention, normed_BTW = layer.self_attn, layer.layer_norm1(x_BTW)
    projected = (attention.q_proj(normed_BTW[:, -1:]), attention.k_proj(normed_BTW), attention.v_proj(normed_BTW))
    q_BH1E, k_BHTE, v_BHTE = (x.unflatten(-1, (attention.num_heads, -1)).transpose(1, 2) for x in projected)
    x_BW = x_BTW[:, -1] + attention.out_proj(F.scaled_dot_product_attention(q_BH1E, k_BHTE, v_BHTE).flatten(1))
    return (x_BW + layer.mlp(layer.layer_norm2(x_BW)))[:, None]
