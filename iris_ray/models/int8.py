"""A frozen linear layer in 8 bits, on x86 CPUs. It needs no calibration data.

A few channels of a transformer are hundreds of times larger than the rest, and would take all the steps. So inputs and
weights are both rotated first, in blocks of channels, which leaves their product as it is.
"""

import math
from functools import cache, reduce

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from iris_ray.models.linear import product

_BLOCK = 16
_LARGEST, _ZERO = 127, 128


def runs_int8(device: torch.device) -> bool:
    return device.type == "cpu" and torch.backends.cpu.get_cpu_capability().startswith("AVX")


class Int8Linear(nn.Module):
    """Several layers over one input, with their outputs side by side. Each token and each output has its own scale."""

    def __init__(self, *linears: nn.Linear) -> None:
        super().__init__()
        parts = [_quantised(_rotated(each.weight)) for each in linears]
        weight_NK, self._steps_N = (torch.cat(each) for each in zip(*parts, strict=True))
        self._weight = torch.ops.onednn.qlinear_prepack(weight_NK, None)
        self._zeros_N = torch.zeros(len(weight_NK), dtype=torch.long)
        self._bias_N = torch.cat([each.bias for each in linears])

    def forward(self, x: Tensor) -> Tensor:
        x_TK = _rotated(x.flatten(0, -2))
        step_T1 = _largest(x_TK) / _LARGEST
        # Each pass is vectorised, as `addcmul` with two columns and a direct cast to bytes would not be.
        torch.addcmul(x_TK.new_full(x_TK.shape[1:], _ZERO + 0.5), x_TK, step_T1.reciprocal(), out=x_TK)
        bytes_TK, weights = x_TK.to(torch.int16).to(torch.uint8), (self._weight, self._steps_N, self._zeros_N)
        y_TN = torch.ops.onednn.qlinear_pointwise(
            bytes_TK, 1.0, _ZERO, *weights, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return torch.addcmul(self._bias_N, y_TN, step_T1, out=y_TN).unflatten(0, x.shape[:-1])


def _quantised(weight_NK: Tensor) -> tuple[Tensor, Tensor]:
    """With each row's step. It overwrites its input.

    Without VNNI, x86 adds the products of two neighbours in 16 bits. Their weights sum to 128 at most, so that never
    overflows, and every CPU gives the same exact sums.
    """
    even_NK = F.pad(weight_NK, (0, 1)) if weight_NK.shape[1] % 2 else weight_NK
    step_N1 = torch.maximum(_largest(weight_NK), _largest(even_NK[:, ::2] + even_NK[:, 1::2])) / _LARGEST
    return weight_NK.mul_(step_N1.reciprocal()).round_().to(torch.int8), step_N1[:, 0]


def _largest(x_NK: Tensor) -> Tensor:
    return torch.maximum(x_NK.amax(dim=1, keepdim=True), -x_NK.amin(dim=1, keepdim=True)).clamp_min(1e-20)


def _rotated(x_NK: Tensor) -> Tensor:
    size = math.gcd(x_NK.shape[1], _BLOCK)
    return product(x_NK.reshape(-1, size), _hadamard(size)).view_as(x_NK)


@cache
def _hadamard(size: int) -> Tensor:
    """Orthogonal. Its signs spread a constant, such as the mean of a GELU's outputs, over all of a block's channels."""
    matrix_DD = reduce(torch.kron, [torch.tensor([[1.0, 1.0], [1.0, -1.0]])] * int(math.log2(size)), torch.ones(1, 1))
    signs_D = torch.tensor([(-1) ** (place & place >> 2 & 3).bit_count() for place in range(size)])
    return matrix_DD * signs_D / math.sqrt(size)
