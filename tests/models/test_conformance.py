"""What every family must do. A new one joins by its entry in `families.py`."""

import ast
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

import iris_ray
from iris_ray import Iris, RequestError
from iris_ray.evaluation.predictor import Predictor
from iris_ray.media.pictures import picture_from_image
from iris_ray.media.segments import segment
from iris_ray.models import source
from iris_ray.models.int8 import runs_int8
from iris_ray.models.loading import load_model
from iris_ray.models.spec import Calibration
from iris_ray.protocol.settings import Settings
from tests.models.families import FAMILIES
from tests.support import choice, distance, noise, pictures, png, truncated_png
from tests.train.shaken import shaken_run

STATE = ["a red thing", png(99)]
OPTIONS = [*pictures(4), "a cat", ["a dog", png(7)], "long words " * 12]


@pytest.fixture(scope="module", params=source.FAMILIES)
def family(request):
    return request.param


@pytest.fixture(scope="module")
def folder(family, backbone_folder):
    return backbone_folder(family)


@pytest.fixture(scope="module")
def bare(folder):
    return load_model(str(folder), device="cpu", precision="fp32")


def best_encoder(model):
    return "cascade" if "conditioned" in model.spec.encoders else "independent"


@pytest.fixture(scope="module")
def checkpoint(bare, folder, tmp_path_factory):
    """With an adapter, both exits, and every encoder that the family can train."""
    run = shaken_run(work := tmp_path_factory.mktemp("run"), folder, encoder=best_encoder(bare), lora={"rank": 2})
    run.model.save(work / "saved", Calibration(), {})
    return work / "saved"


@pytest.fixture(scope="module")
def trained(checkpoint):
    return load_model(str(checkpoint), device="cpu", precision="fp32")


@torch.inference_mode()
def vectors(model, *candidates):
    """Each is a text or an image."""
    backbone, tokenized = model.backbone, []
    for each in candidates:
        if isinstance(each, str):
            tokenized.append(backbone.tokenize("choice", segment(each), {}))
        else:
            picture, (features,) = picture_from_image(each), backbone.encode_images([backbone.preprocess(each)])
            tokenized.append(backbone.tokenize("choice", segment(picture), {picture.digest: features}))
    return backbone.encode("choice", tokenized, ["high"])["high"]


@torch.inference_mode()
def test_a_texts_vector_is_the_librarys(family, folder, bare):
    texts = ["a cat", "a much longer text about a dog"]
    expected = torch.stack([FAMILIES[family].text_vector(folder, text) for text in texts])
    torch.testing.assert_close(vectors(bare, *texts), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("size", [(32, 32), (90, 41), (20, 67)])
@torch.inference_mode()
def test_a_pictures_vector_is_the_librarys(family, folder, bare, size):
    expected = FAMILIES[family].picture_vector(folder, noise(0, size))
    ours, other = vectors(bare, noise(0, size), noise(1, size))
    assert (ours - expected).norm() < 0.01 * (other - expected).norm()


def test_a_vector_does_not_depend_on_its_batch(bare):
    candidates = ["a cat", noise(0), "long words " * 12, noise(1, (60, 20))]
    alone = torch.cat([vectors(bare, each) for each in candidates])
    torch.testing.assert_close(vectors(bare, *candidates), alone, atol=1e-4, rtol=1e-4)


def test_it_answers_every_type_of_question_as_it_comes(bare):
    questions = {
        **choice(OPTIONS),
        "n": {"type": "noul", "instructions": "a cat"},
        "s": {"type": "score", "criteria": ["dark", "bright"]},
    }
    answers = Iris(bare).system_one(STATE, questions).answers
    assert len(set(answers["q"].probabilities.values())) == len(OPTIONS)
    assert sum(answers["q"].probabilities.values()) == pytest.approx(1)
    assert 0 < answers["n"].noul < 1 and 0 < answers["s"].score < 1


@pytest.mark.parametrize("effort", ["low", "high"])
def test_order_changes_no_bit_and_a_second_request_encodes_no_picture(trained, effort):
    options = {f"p{place}": each for place, each in enumerate(pictures(5))}
    first, second = Iris(trained), Iris(trained)
    cold = first.system_one(STATE, choice(options), effort=effort)
    turned, warm = (
        iris.system_one(STATE, choice(dict(reversed(options.items()))), effort=effort) for iris in (second, first)
    )
    assert cold.answers == turned.answers == warm.answers
    assert (cold.iris.encoded, warm.iris.encoded, warm.iris.reused) == (5, 0, 5)


def test_escalation_continues_from_the_low_exit_to_the_high_answer(trained):
    iris = Iris(replace(trained, calibration=Calibration(auto_threshold=1)))
    state, encoder = ["a long text " * 9, png(8), png(9)], "independent"
    if trained.spec.fuses_stages:  # Its efforts differ in the second stage alone, which reads words.
        state, encoder = state[0], None
    low, auto, high = (
        iris.system_one(state, choice(OPTIONS), effort=effort, encoder=encoder).answers["q"]
        for effort in ("low", "auto", "high")
    )
    assert (low.effort, auto.effort) == ("low", "high")
    assert distance(auto, high) < 1e-4 < distance(low, high)


def test_what_it_cannot_read_is_refused_by_its_field(trained):
    iris = Iris(trained)
    for state, options, cause in (
        ("x " * 20_000, ["a"], r"^state: .* tokens; this model reads at most"),
        ("x", ["a", "x " * 20_000], r"^questions\.q\.criteria.*: .* this model reads at most"),
        (truncated_png(), ["a"], r"^state: .*cannot be decoded"),
        ("x", ["a", truncated_png()], r"^questions\.q\.criteria\.p1: .*cannot be decoded"),
    ):
        with pytest.raises(RequestError, match=cause):
            iris.system_one(state, choice(options))


def test_special_tokens_typed_in_text_stay_text(bare):
    typed = "[SEP]" if bare.spec.fuses_stages else "<|endoftext|>"
    assert len({bare.backbone.tokenize("choice", segment(text), {}).tokens for text in (typed, "0" * len(typed))}) == 1


def test_specks_and_strips_are_encoded(bare):
    assert vectors(bare, *(noise(0, size) for size in [(1, 1), (1, 900), (40_000, 2)])).isfinite().all()


@pytest.mark.parametrize("precision", ["bf16", "int8"])
def test_a_narrower_precision_stays_near_fp32(folder, bare, precision):
    if precision == "int8" and not (bare.backbone.has_int8 and runs_int8(bare.device)):
        with pytest.raises(iris_ray.IrisError, match="int8"):
            load_model(str(folder), device="cpu", precision=precision)
        return
    narrow = load_model(str(folder), device="cpu", precision=precision)
    for candidate, other in ("a cat", "some dogs"), (noise(0), noise(1)):
        (ours,), (expected, elsewhere) = vectors(narrow, candidate), vectors(bare, candidate, other)
        assert 0 < (ours - expected).norm() < 0.3 * (elsewhere - expected).norm()


@pytest.mark.slow
def test_a_saved_model_gives_the_same_answers_from_the_same_stored_vectors(trained, tmp_path):
    first = Iris(trained, store=tmp_path / "store")
    expected = first.system_one(STATE, choice(pictures(4)))
    first.save(tmp_path / "again")
    reply = Iris.load(tmp_path / "again", store=tmp_path / "store", device="cpu").system_one(STATE, choice(pictures(4)))
    assert (reply.answers, reply.iris.encoded) == (expected.answers, 0)


@pytest.mark.slow
@pytest.mark.parametrize("lora", [None, {"rank": 2, "layers": 2}])
def test_it_is_served_with_the_scores_that_it_trained_on(bare, folder, lora, tmp_path):
    run = shaken_run(tmp_path, folder, encoder=best_encoder(bare), lora=lora)
    run.model.save(tmp_path / "saved", Calibration(), {})
    served = Predictor(load_model(str(tmp_path / "saved"), device="cpu", precision="fp32"), Settings())
    scored = run.forward.score(run.examples)

    for ours, theirs in zip(scored, served.predict([each.record for each in run.examples]), strict=True):
        assert ours.prediction.shortlists == theirs.shortlists and ours.scores.keys() == theirs.logits.keys()
        for name, logits in ours.detached().logits.items():
            np.testing.assert_allclose(logits.logits_K, theirs.logits[name].logits_K, atol=2e-3)
            assert logits.coverage == pytest.approx(theirs.logits[name].coverage, abs=2e-3)

    adapter = [each for each in run.model.backbone.module.parameters() if each.requires_grad]
    assert bool(adapter) == bool(lora)
    if lora:
        total = sum(scores.logits_K.square().sum() for each in scored for scores in each.scores.values())
        assert all(gradient.any() for gradient in torch.autograd.grad(total, adapter))


def test_no_code_outside_models_asks_which_family_it_holds():
    """The import rules keep a family's modules out. This keeps out its name, and the name of its template."""
    package = Path(iris_ray.__file__).parent
    names = {*source.FAMILIES, *(each.name for each in source.FAMILIES.values()), "match", "jeva"}
    files = [file for file in package.rglob("*.py") if not re.match("models|bench", file.relative_to(package).parts[0])]
    found = [
        f"{file.name}:{node.lineno}"
        for file in files
        for node in ast.walk(ast.parse(file.read_text()))
        if (isinstance(node, ast.Constant) and node.value in names) or getattr(node, "attr", "") == "template"
    ]
    assert len(files) > 50 and found == []
