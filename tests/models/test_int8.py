import io

import pytest
import torch
from PIL import Image

from iris_ray import Iris, IrisError
from iris_ray.bench.workloads import SAMPLES, sample
from iris_ray.models.dual_encoder.siglip import Siglip
from iris_ray.models.dual_encoder.tower import Int8Layer
from iris_ray.models.int8 import Int8Linear
from iris_ray.models.loading import load_model
from iris_ray.protocol.settings import Settings
from tests.support import SIGLIP, TINY, choice, distance, pictures

pytestmark = pytest.mark.skipif(not torch.backends.cpu.get_cpu_capability().startswith("AVX"), reason="needs x86")


@pytest.mark.parametrize("width", [96, 100, 37])
@torch.inference_mode()
def test_each_row_is_near_fp32_whatever_its_size_and_its_company(width):
    torch.manual_seed(0)
    linear, x_TK = torch.nn.Linear(width, 40), torch.randn(50, width) * torch.logspace(-1, 4, 50)[:, None]
    linear.weight[0], x_TK[0], x_TK[1] = 0.1, 0, 100  # Full weights on full inputs are what would overflow.
    ours, expected = Int8Linear(linear), linear(x_TK)
    whole = ours(x_TK)
    assert ((whole - expected).norm(dim=1) < 0.03 * expected.norm(dim=1)).all()
    assert torch.equal(whole, torch.cat([ours(part) for part in x_TK.split(7)]))


@torch.inference_mode()
def test_one_huge_channel_does_not_drown_the_others():
    torch.manual_seed(0)
    linear, x_TK = torch.nn.Linear(96, 40), torch.randn(50, 96)
    linear.weight[:, 5], x_TK[:, 5] = 0, 100 * torch.randn(50).sign()
    unrotated = linear((x_TK * 1.27).round() / 1.27)
    assert (Int8Linear(linear)(x_TK) - linear(x_TK)).norm() < 0.6 * (unrotated - linear(x_TK)).norm()


@pytest.mark.parametrize(("has_amx", "is_checked"), [(False, True), (False, False), (True, True)])
def test_auto_takes_it_for_weights_that_were_checked_and_shares_their_vectors(
    has_amx, is_checked, siglip_folder, tmp_path, monkeypatch
):
    wide = Iris.load(siglip_folder, store=tmp_path, precision="fp32")
    wide.upsert("shop", {f"p{n}": {"content": each} for n, each in enumerate(pictures(4))})
    monkeypatch.setattr(Siglip, "checked_in_int8", [wide.model.backbone.weights_id] * is_checked)
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": has_amx, "amx_bf16": has_amx})
    auto = Iris.load(siglip_folder, store=tmp_path, precision="auto", device="cpu")
    assert auto.model.precision == ("bf16" if has_amx else "int8" if is_checked else "fp32")
    expected, reply = (each.system_one("x", choice({"$pool": {"name": "shop"}})) for each in (wide, auto))
    gap = distance(reply.answers["q"], expected.answers["q"])
    assert reply.iris.encoded == 0 and gap < 0.02 and (gap > 0) == is_checked


def test_a_tower_is_laid_out_only_when_it_runs(siglip_folder):
    (iris := Iris.load(siglip_folder, precision="int8")).system_one("x", choice(["a", "b"]))
    towers = iris.model.backbone.text, iris.model.backbone.vision
    assert [{isinstance(layer, Int8Layer) for layer in each.module.encoder.layers} for each in towers] == [
        {True},
        {False},
    ]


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
def test_the_default_models_words_are_near_fp32_and_the_same_in_any_batch():
    plain, small = (load_model("iris-small", device="cpu", precision=each).backbone for each in ("fp32", "int8"))
    lines = [" ".join(list(SAMPLES.values())[: 1 + place // 2]) + f" {place}" for place in range(24)]
    for read in small.embed_lines, lambda texts: small.read_pairs([("a cat", each) for each in texts]):
        torch.testing.assert_close(read(lines), torch.cat([read([each]) for each in lines]), atol=1e-5, rtol=0)
    assert torch.cosine_similarity(small.embed_lines(lines), plain.embed_lines(lines)).min() > 0.998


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
    assert torch.cosine_similarity(*texts).min() > 0.999
    assert torch.cosine_similarity(together, vectors(plain, 4)).mean() > 0.998
