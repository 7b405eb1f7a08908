import io

import pytest
import torch
from PIL import Image

from iris_ray import Iris, IrisError
from iris_ray.bench.workloads import SAMPLES, sample
from iris_ray.models.linear import Int8Linear
from iris_ray.models.loading import load_model
from iris_ray.protocol.settings import Settings
from tests.support import SIGLIP, TINY, choice, distance, pictures

pytestmark = pytest.mark.skipif(not torch.backends.cpu.get_cpu_capability().startswith("AVX"), reason="needs x86")


@pytest.mark.parametrize("floor", [None, -0.171])
@torch.inference_mode()
def test_each_row_is_near_fp32_whatever_its_size_and_its_company(floor):
    torch.manual_seed(0)
    linear, x_TK = torch.nn.Linear(96, 40), torch.randn(50, 96) * torch.logspace(-1, 4, 50)[:, None]
    linear.weight[0], x_TK[0], x_TK[1] = 0.1, 0, 100  # Full weights on full inputs are what would overflow.
    x_TK = x_TK.clamp_min(floor) if floor else x_TK
    ours, expected = Int8Linear(linear, floor=floor), linear(x_TK)
    whole = ours(x_TK.clone())
    assert ((whole - expected).norm(dim=1) < 0.03 * expected.norm(dim=1)).all()
    assert torch.equal(whole, torch.cat([ours(part) for part in x_TK.split(7)]))


def test_its_vectors_are_kept_apart_and_reused(siglip_folder, tmp_path):
    def ask(precision):
        return Iris.load(siglip_folder, store=tmp_path, precision=precision).system_one("x", choice(pictures(4)))

    plain, cold, warm = map(ask, ("fp32", "int8", "int8"))
    assert (cold.iris.encoded, warm.iris.encoded, warm.answers) == (4, 0, cold.answers)
    assert 0 < distance(plain.answers["q"], cold.answers["q"]) < 0.02


def test_it_takes_the_cpu_and_refuses_a_decoder(monkeypatch):
    monkeypatch.setenv("IRIS_RAY_PRECISION", "int8")
    assert Settings().device == "cpu"
    with pytest.raises(IrisError, match="for dual encoders"):
        Iris.load(TINY)


@pytest.mark.weights
@torch.inference_mode()
def test_a_real_vector_is_near_fp32_and_the_same_in_any_batch():
    def vectors(siglip, size):
        prepared = [siglip.preprocess(Image.open(io.BytesIO(sample(name)))) for name in list(SAMPLES)[:4]]
        return torch.stack(
            [
                each.vectors["high"]
                for at in range(0, 4, size)
                for each in siglip.encode_images(prepared[at : at + size])
            ]
        )

    plain, small = (load_model(SIGLIP, device="cpu", precision=each).backbone for each in ("fp32", "int8"))
    together = vectors(small, 4)
    torch.testing.assert_close(together, vectors(small, 1), atol=1e-6, rtol=0)
    windows = [[262, 1712], [262, 2001, 1712]]
    texts = [
        torch.stack([x.vectors["high"] for x in each.run_tower(each.embed_windows(windows), 0, ["high"], windows)])
        for each in (plain, small)
    ]
    assert torch.cosine_similarity(*texts).min() > 0.99
    assert torch.cosine_similarity(together, vectors(plain, 4)).min() > 0.99
