"""Loading, deciding and training on a pretended GPU, where a tensor on the wrong device is an error."""

import pytest
import torch

from iris_ray import Iris
from iris_ray.pools import shards
from tests.models.families import FAMILIES
from tests.pretend_gpu import pretend_gpu
from tests.support import choice, distance, pictures, png
from tests.train import colours

pytestmark = [pytest.mark.slow, pytest.mark.skipif(torch.cuda.is_available(), reason="the real one is tested")]

LORA = {"lora": {"rank": 2}, "batch": 6, "micro_batch": 3}
DECODER = LORA | {"encoder": "cascade", "shortlist": 2, "low_exit": 0.5, "head": {"whiten": True}}
RECIPES = {
    "siglip": LORA | {"low_exit": 0.5},
    "clip": {"batch": 6},
    "hybrid": LORA | {"encoder": "cascade", "shortlist": 2},
    "qwen3_5": DECODER,
    "idefics3": LORA | {"encoder": "joint", "low_exit": 0.5, "dcrl": {"samples": 2}},
}


def test_it_refuses_what_cuda_refuses():
    with pretend_gpu():
        there, here = torch.ones(3, device="cuda"), torch.ones(3)
        assert (there[1:].device.type, (there * here[0]).is_cuda, there.cpu().is_cpu) == ("cuda", True, True)
        for mistake in lambda: there + here, lambda: here[there.long()], there.numpy, lambda: torch.cat([here, there]):
            with pytest.raises((RuntimeError, TypeError), match="cuda:0"):
                mistake()


@pytest.mark.parametrize("family", RECIPES)
def test_a_model_trains_there_and_then_answers_as_on_the_cpu(family, tmp_path, monkeypatch):
    monkeypatch.setattr(shards, "NARROW_FROM", 6)
    FAMILIES[family].save(backbone := tmp_path / "backbone")
    train, val = (colours.write(tmp_path, name, 6, ["choice", "choice", "noul", "score"]) for name in ("train", "val"))
    options = [*pictures(3), "a cat", ["a dog", png(7)], "a cow"]
    pools = {name: {"type": "choice", "criteria": {"$pool": {"name": name}}} for name in ("small", "large")}

    def answers(device):
        iris = Iris.load(tmp_path / "out", device=device, precision="fp32", store=tmp_path / device)
        assert iris.model.device.type == device
        for name, count in ("small", 4), ("large", 6):
            iris.upsert(name, {f"i{place}": {"content": each} for place, each in enumerate(options[:count])})
        asked = [(state, effort) for state in ("a cat", ["this", png(9)]) for effort in ("low", "auto", "high")]
        replies = [iris.system_one(state, choice(options) | pools, effort=effort) for state, effort in asked]
        return [answer for reply in replies for answer in reply.answers.values()]

    with pretend_gpu():
        colours.run(tmp_path, "out", [train], val, backbone, device="cuda", **RECIPES[family])
        there = answers("cuda")
    assert max(map(distance, there, answers("cpu"))) < 1e-3
