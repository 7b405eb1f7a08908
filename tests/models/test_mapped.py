"""The parts that load without transformers, against transformers."""

import subprocess
import sys
from functools import cache

import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st

from iris_ray import Iris
from iris_ray.bench.workloads import sample
from iris_ray.models import loading
from iris_ray.models.precision import runs_on_onednn
from iris_ray.protocol.settings import DEFAULT_MODEL
from tests.support import choice, distance

pytestmark = [
    pytest.mark.weights,
    pytest.mark.skipif(not runs_on_onednn(torch.device("cpu"), torch.float32), reason="needs x86"),
]


@cache
def both():
    mapped = loading.load_model(DEFAULT_MODEL, device="cpu", precision="fp32")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(loading, "MAPPED", {})
        return mapped, loading.load_model(DEFAULT_MODEL, device="cpu", precision="fp32")


def teardown_module():
    both.cache_clear()


def test_the_default_model_answers_as_it_does_through_transformers():
    mapped, plain = both()
    assert mapped.info == plain.info
    assert mapped.backbone.dual_encoder.weights_id == plain.backbone.dual_encoder.weights_id
    options = {"cat": sample("chelsea.png"), "words": "button: Adopt a cat", "both": ["Coffee", sample("coffee.png")]}
    for state in "a pet", ["this one", sample("horse.png")]:
        ours, theirs = (Iris(each).system_one(state, choice(options)).answers["q"] for each in (mapped, plain))
        assert distance(ours, theirs) < 1e-5


@settings(max_examples=500, derandomize=True, deadline=None)
@given(st.text() | st.text("aZ é▁\t\n\x1c\xa0\u200b<>/s[]SEP.1中İ"))
@example("</s> a <unk> [SEP] Größe: 1.5 l")
def test_the_tokenizers_are_transformers_own(text):
    def tokens(backbone):
        pieces = backbone.dual_encoder.tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True)
        return backbone.dual_encoder.pad(pieces), backbone.encoder.tokenize(text), backbone.reranker.tokenize(text)

    mapped, plain = both()
    assert tokens(mapped.backbone) == tokens(plain.backbone)


def test_an_answer_imports_neither_transformers_nor_peft():
    script = """
import sys, iris_ray
iris_ray.Iris.load(store=None).system_one("a cat", {"q": {"type": "choice", "criteria": {"a": "cat", "b": "dog"}}})
print(sorted({"peft", "torch", "torch._dynamo", "transformers"} & sys.modules.keys()))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "['torch']"
