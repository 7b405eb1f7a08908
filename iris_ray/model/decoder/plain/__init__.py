"""The kernels in PyTorch: differentiable, for any device and type, and the reference for the Triton ones."""

from iris_ray.model.decoder.kernels import Kernels
from iris_ray.model.decoder.plain.attention import TreeAttention
from iris_ray.model.decoder.plain.delta_rule import TreeDeltaRule
from iris_ray.model.decoder.plain.pointwise import TreeConvolution, gated_norm, norm, rotate, swiglu

PLAIN = Kernels(norm, gated_norm, swiglu, rotate, TreeAttention, TreeConvolution, TreeDeltaRule)
