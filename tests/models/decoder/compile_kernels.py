"""`python -m … CAPABILITY`: compiles what a request launches on Qwen3.5-4B, with no GPU, and prints it as JSON."""

import json
import sys
from types import SimpleNamespace
from unittest.mock import patch

import torch
import triton
from triton.backends.compiler import GPUTarget

from iris_ray.models.decoder import QwenDecoder, cuda, random_qwen
from tests.models.decoder.trees import REQUESTS, noise, tree
from tests.pretend_gpu import CUDA, pretend_gpu


def shared_bytes_by_kernel(capability):
    target, launch, compiled = GPUTarget("cuda", capability, 32), triton.JITFunction.run, {}
    answers = {"get_current_target": lambda: target, "get_current_device": int, "get_current_stream": int}
    triton.runtime.driver.set_active(SimpleNamespace(**answers))

    def compile_only(kernel, *args, warmup, **kwargs):
        shared = launch(kernel, *args, warmup=True, **kwargs).metadata.shared
        compiled[kernel.__name__] = max(shared, compiled.get(kernel.__name__, 0))

    with pretend_gpu(capability // 10, "meta"), patch.object(triton.JITFunction, "run", compile_only):
        with patch.object(torch, "Generator", return_value=torch.Generator()):
            decoder = QwenDecoder(*random_qwen("qwen3.5-4b", device=CUDA, dtype=torch.bfloat16, layers=4))
        decoder.kernels = cuda.TRITON
        decoder.freeze()
        decoder.encode_images([decoder.preprocess(noise(90, 40))])
        decoder.run(tree(decoder, REQUESTS), [2, 4])
    return compiled


if __name__ == "__main__":
    print(json.dumps(shared_bytes_by_kernel(int(sys.argv[1]))))
