"""A GPU for a machine that has none. Its tensors say "cuda" and refuse to meet the host's, and the CPU computes them.

torch's fake CUDA tensors cannot be indexed in a build for CPUs, and have no values to rank. These go all the way.
"""

import os
from contextlib import ExitStack, contextmanager, nullcontext
from types import SimpleNamespace
from unittest.mock import patch

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

CUDA = torch.device("cuda", 0)
_PROPERTIES = {Tensor.device: CUDA, Tensor.is_cuda: True, Tensor.is_cpu: False}
_MAY_MIX = {"copy_", "__setitem__", "__set__", "_has_compatible_shallow_copy_type", "view_as", "expand_as"}


def is_on_gpu(tensor):
    return tensor.layout == torch.strided and getattr(tensor.untyped_storage(), "on_gpu", False)


def _marked(result):
    """The mark is the storage's, so views and parameters have it too."""
    for each in tree_leaves(result):
        if isinstance(each, Tensor):
            each.untyped_storage().on_gpu = True
    return result


class _PretendGpu(TorchFunctionMode):
    def __init__(self, computes_on):
        super().__init__()
        self._computes_on = computes_on

    def _moved(self, tensor, to_gpu, dtype=None, copy=False):
        device = self._computes_on if to_gpu else tensor.device
        moved = tensor.to(device, dtype or tensor.dtype, copy=copy or to_gpu != is_on_gpu(tensor))
        return _marked(moved) if to_gpu else moved

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = function.__name__, dict(kwargs or {})
        if name == "__get__" and function.__self__ in _PROPERTIES and is_on_gpu(args[0]):
            return _PROPERTIES[function.__self__]
        if name in ("to", "cpu"):
            copy, like = kwargs.pop("copy", False), args[1] if args[1:] and isinstance(args[1], Tensor) else None
            device, dtype, *_ = torch._C._nn._parse_to(*args[1:] if name == "to" else ["cpu"], **kwargs)
            to_gpu = is_on_gpu(like) if like is not None else device.type == "cuda" if device else is_on_gpu(args[0])
            return self._moved(args[0], to_gpu, dtype, copy)
        tensors = [each for each in tree_leaves((args, kwargs)) if isinstance(each, Tensor)]
        if (device := kwargs.get("device")) is not None:
            to_gpu = torch.device(device).type == "cuda"
            result = function(*args, **kwargs | {"device": self._computes_on if to_gpu else device})
            return self._moved(result, to_gpu) if isinstance(result, Tensor) else result
        if not any(map(is_on_gpu, tensors)):
            return function(*args, **kwargs)
        if name in ("numpy", "__array__") and not kwargs.get("force"):
            raise TypeError("can't convert a cuda:0 tensor to numpy")
        checked = tensors[:1] if name == "__getitem__" else tensors  # Indices may lie on the host.
        if name not in _MAY_MIX and any(each.dim() and not is_on_gpu(each) for each in checked):
            raise RuntimeError(f"{name} got tensors on cuda:0 and on cpu")
        result = function(*args, **kwargs)
        return result if name in _MAY_MIX else _marked(result)


@contextmanager
def pretend_gpu(major=8, computes_on="cpu"):
    """Only this thread sees it. On "meta" it computes shapes alone."""
    card = SimpleNamespace(major=major, multi_processor_count=108)
    answers = {"is_available": True, "device_count": 1, "current_device": 0, "device": nullcontext()}
    answers |= {"get_device_capability": (major, 0), "get_device_properties": card}
    answers |= {"get_rng_state": None, "set_rng_state": None, "mem_get_info": (2**33, 2**33)}
    with ExitStack() as stack:
        for name, answer in answers.items():
            stack.enter_context(patch.object(torch.cuda, name, lambda *_, answer=answer, **__: answer))
        stack.enter_context(patch.dict(os.environ, HF_DEACTIVATE_ASYNC_LOAD="1"))
        stack.enter_context(_PretendGpu(computes_on))
        yield
