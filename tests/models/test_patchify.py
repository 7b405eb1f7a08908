import pickle
import subprocess
import sys

import numpy as np
from hypothesis import assume, given
from hypothesis import strategies as st
from transformers.models.qwen2_vl.image_processing_pil_qwen2_vl import smart_resize

from iris_ray.models.patchify import MAX_ASPECT, QwenPatchifier
from tests.models.decoder.trees import noise


@given(st.integers(1, 5000), st.integers(1, 5000), st.sampled_from([(1024, 1024), (65_536, 200_704), (4096, 2**22)]))
def test_qwens_grid_is_the_librarys(height, width, bounds):
    assume(max(height, width) <= MAX_ASPECT * min(height, width))
    rows, columns = QwenPatchifier(16, 2, *bounds).grid(height, width)
    assert (32 * rows, 32 * columns) == smart_resize(height, width, 32, *bounds)


def test_a_cpu_actor_patchifies_as_the_model_does_without_torch(tiny, tiny_siglip):
    work = [(each.model.backbone.preprocess, noise(90, 40)) for each in (tiny, tiny_siglip)]
    program = """
import pickle, sys
import iris_ray.pipelines.evaluate, iris_ray.pipelines.pool_build, iris_ray.train.stages
patches = [patchify(image) for patchify, image in pickle.load(sys.stdin.buffer)]
assert "torch" not in sys.modules
pickle.dump(patches, sys.stdout.buffer)
"""
    output = subprocess.run(
        [sys.executable, "-c", program], input=pickle.dumps(work), stdout=subprocess.PIPE, check=True
    )
    for (patchify, image), patches in zip(work, pickle.loads(output.stdout), strict=True):
        assert np.array_equal(patches.pixels, patchify(image).pixels)
