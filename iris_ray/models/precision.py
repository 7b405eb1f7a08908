"""Which device and floating-point type a backbone runs in. The head always runs in fp32."""

import os
import warnings

import numpy as np
import torch

from iris_ray.errors import ModelError
from iris_ray.models.int8 import runs_int8
from iris_ray.protocol.settings import Precision

# Arrays in the object store are read-only, and nothing here writes to them.
warnings.filterwarnings("ignore", message="The given NumPy array is not writable", module=__name__)

# The values of oneDNN's limit on its instruction set that leave out the bf16 products.
_LIMITS_WITHOUT_BF16 = {"SSE41", "AVX", "AVX2", "AVX2_VNNI", "AVX2_VNNI_2", "AVX512_CORE", "AVX512_CORE_VNNI"}


def resolve_precision(device: torch.device, precision: Precision = "auto") -> Precision:
    """`auto` becomes the faster of bf16 and fp32 on this device."""
    if precision != "auto":
        return precision
    return "bf16" if has_native_bf16(device) else "fp32"


def int8_is_fastest(device: torch.device) -> bool:
    """With AMX the products take so little time in bf16 that rounding their inputs may cost more than it saves."""
    return runs_int8(device) and not (has_native_bf16(device) and torch.cpu.get_capabilities().get("amx_bf16"))


def pick_dtype(device: torch.device, precision: Precision = "auto") -> torch.dtype:
    """For int8, the type of all that is not rounded to 8 bits."""
    return torch.bfloat16 if resolve_precision(device, precision) == "bf16" else torch.float32


def has_native_bf16(device: torch.device) -> bool:
    """Whether the device multiplies bf16 matrices in hardware. Where that is emulated, fp32 is faster."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    limit = os.environ.get("ONEDNN_MAX_CPU_ISA") or os.environ.get("DNNL_MAX_CPU_ISA", "")
    # Every CPU with AMX has AVX-512 bf16 too, and oneDNN's AMX kernels need both.
    has_instructions = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return has_instructions and torch.backends.mkldnn.is_available() and limit.upper() not in _LIMITS_WITHOUT_BF16


def runs_on_onednn(device: torch.device, dtype: torch.dtype) -> bool:
    """Whether oneDNN has matrix products of this type for this device, native or emulated."""
    is_x86 = device.type == "cpu" and torch.backends.cpu.get_cpu_capability().startswith("AVX")
    if not is_x86 or not torch.backends.mkldnn.is_available():
        return False
    return dtype == torch.float32 or torch.ops.mkldnn._is_mkldnn_bf16_supported()


def pick_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    kind, _, index = name.partition(":")
    if name != "cpu" and not (
        kind == "cuda" and (index or "0").isdigit() and int(index or 0) < torch.cuda.device_count()
    ):
        raise ModelError(f"there is no device {name} here; use cpu, or cuda on a machine with an NVIDIA GPU")
    # With its index, since the threads that load the weights do not know which GPU this one has chosen.
    return torch.device("cuda", torch.cuda.current_device()) if name == "cuda" else torch.device(name)


def to_array(tensor: torch.Tensor) -> np.ndarray:
    """Makes no copy on the host. NumPy has no bfloat16, so its bits travel as uint16."""
    return (tensor.view(torch.uint16) if tensor.dtype == torch.bfloat16 else tensor).cpu().numpy()


def to_tensor(array: np.ndarray) -> torch.Tensor:
    tensor = torch.from_numpy(array)
    return tensor.view(torch.bfloat16) if array.dtype == np.uint16 else tensor
