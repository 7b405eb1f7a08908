"""Faster forms of a frozen linear layer on x86 CPUs: oneDNN's product, and prepacked weights."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

ON_AMD = torch.backends.mkldnn.is_available() and "AMD" in torch.cpu.get_capabilities().get("cpu_name", "")
_FEWEST_ROWS = 16


def takes_onednn(x: Tensor, weight: Tensor) -> bool:
    frozen = not (weight.requires_grad and torch.is_grad_enabled())
    return ON_AMD and x.is_cpu and x.dtype == torch.float32 and frozen and x.numel() >= _FEWEST_ROWS * x.shape[-1]


def product(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """As `F.linear`. The bias is frozen if the weight is."""
    return _OneDnnLinear.apply(x, weight, bias) if takes_onednn(x, weight) else F.linear(x, weight, bias)


def linear(module: nn.Module, x: Tensor) -> Tensor:
    """As `module(x)`, which may be a linear layer under an adapter."""
    return product(x, module.weight, module.bias) if type(module) is nn.Linear else module(x)


class FrozenLinear(nn.Linear):
    """The class that training gives to a linear layer that PEFT or transformers will call."""

    def forward(self, input: Tensor) -> Tensor:
        return product(input, self.weight, self.bias)


class _OneDnnLinear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.weight = weight
        return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return product(gradient, ctx.weight.T), None, None


class PrepackedLinear(nn.Module):
    """Several layers over one input, with their outputs side by side, as one product of oneDNN's.

    The weight is laid out once, for inputs of about `rows` rows. `nn.Linear` lays it out again on every call.
    """

    def __init__(self, *linears: nn.Linear, dtype: torch.dtype, rows: int, gelu: bool = False) -> None:
        super().__init__()
        weight_NK = torch.cat([each.weight.to(dtype) for each in linears])
        self._weight = torch.ops.mkldnn._reorder_linear_weight(weight_NK, rows)
        self._bias = torch.cat([each.bias.to(dtype) for each in linears])
        self._activation: tuple[str, list[float], str] = ("gelu", [], "tanh") if gelu else ("none", [], "")

    def forward(self, x: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise(x, self._weight, self._bias, *self._activation)

    def added_to(self, residual: Tensor, x: Tensor) -> Tensor:
        """With no activation. The sum is taken in the product's fp32 accumulators, so bf16 rounds only once."""
        return torch.ops.mkldnn._linear_pointwise.binary(x, residual, self._weight, self._bias, "add")
