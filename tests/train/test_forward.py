"""Training's forward pass, on stored features, against the engine that serves."""

import numpy as np
import pytest
import torch

from iris_ray.evaluation.predictor import Predictor
from iris_ray.models.decoder.prompts import PromptBuilder, answer_tokens
from iris_ray.models.loading import load_model
from iris_ray.models.spec import Calibration
from iris_ray.progress import no_progress
from iris_ray.protocol.record_files import read_rows
from iris_ray.protocol.records import parse_record
from iris_ray.protocol.settings import Settings
from iris_ray.train.examples import Example
from iris_ray.train.objective import Objective, OutcomeDistribution
from iris_ray.train.strategy import SingleProcessStrategy
from iris_ray.train.whitening import whiten_new_heads, whitener
from tests.support import TINY
from tests.train import colours
from tests.train.shaken import shaken_run

pytestmark = pytest.mark.slow

LORA = {"rank": 2}


@pytest.mark.parametrize(
    ("model", "recipe"),
    [
        ("siglip", {"lora": LORA | {"layers": 2}, "low_exit": None}),
        ("qwen", {"encoder": "conditioned", "lora": LORA | {"layers": 3}}),
        ("qwen", {"encoder": "joint", "lora": LORA}),
        ("siglip", {"head": {"variant": "set_attention"}}),
        ("qwen", {"encoder": "cascade", "head": {"variant": "set_attention"}}),
        ("qwen", {"encoder": "cascade", "lora": LORA, "head": {"variant": "token_read"}}),
        ("qwen", {"encoder": "conditioned", "lora": LORA, "head": {"variant": "multi_vector"}}),
        ("qwen", {"encoder": "conditioned", "lora": LORA, "verdict": True}),
        ("qwen", {"encoder": "cascade", "lora": LORA | {"vision_layers": 1}}),
    ],
)
def test_each_readout_is_served_with_the_scores_that_it_trained_on(model, recipe, request, tmp_path):
    """The conformance suite has the plain recipes, for every family."""
    trainable, forward, examples = shaken_run(tmp_path, request.getfixturevalue(f"{model}_folder"), **recipe)
    whiten_new_heads(trainable, forward, SingleProcessStrategy(trainable), examples, no_progress)
    trainable.save(tmp_path / "saved", Calibration(), {})
    served = Predictor(load_model(str(tmp_path / "saved"), device="cpu", precision="fp32"), Settings()).predict
    with torch.no_grad():
        trained = [each.detached() for each in forward.score(examples)]

    for ours, theirs in zip(trained, served([example.record for example in examples]), strict=True):
        assert ours.shortlists == theirs.shortlists and ours.logits.keys() == theirs.logits.keys()
        for name, logits in ours.logits.items():
            np.testing.assert_allclose(logits.logits_K, theirs.logits[name].logits_K, atol=2e-3)
            assert logits.coverage == pytest.approx(theirs.logits[name].coverage, abs=2e-3)


def test_whitening_tells_apart_vectors_that_share_a_strong_direction():
    torch.manual_seed(0)
    sides = [torch.randn(256) * 5 + torch.randn(rows, 256) for rows in (100, 400)]
    before, after = (torch.cosine_similarity(x[:-1], x[1:]).mean() for x in (sides[0], sides[0] @ whitener(sides)))
    assert before > 0.95 and after < 0.4
    assert (sides[1] @ whitener(sides)).norm(dim=1).mean() == pytest.approx(1, abs=0.1)


def test_the_second_stage_is_taught_the_answer_among_the_first_stages_hardest_negatives(tmp_path):
    _, forward, examples = shaken_run(tmp_path, TINY, ("choice",), encoder="cascade")
    for each in forward.score(examples[:-1], teacher_forcing=True):
        shares_K, logits_K = each.example.label.shares_K, each.scores["independent_high"].logits_K
        hardest = [place for place in logits_K.argsort(descending=True).tolist() if not shares_K[place]]
        assert (
            each.prediction.shortlists["low"]
            == each.prediction.shortlists["high"]
            == sorted([*np.flatnonzero(shares_K), *hardest][:2])
        )


def test_the_two_exit_loss_is_apus_and_the_teacher_gets_no_gradient_from_the_pupil(tmp_path):
    trainable, forward, examples = shaken_run(tmp_path, TINY)
    outcomes = [
        [OutcomeDistribution.of(each, "independent", exit) for exit in ("low", "high")]
        for each in forward.score(examples)
    ]
    supervised = sum(0.5 * low.cross_entropy + 0.5 * high.cross_entropy for low, high in outcomes)
    taught = sum((high.log_p_O.exp() * (high.log_p_O - low.log_p_O)).sum() for low, high in outcomes)

    loss = Objective(trainable, forward)(examples)

    assert loss.item() == pytest.approx((supervised + 0.1 * taught).item()) and taught > 1e-3
    weight = trainable.heads["independent_high"].context_proj.weight
    torch.testing.assert_close(torch.autograd.grad(loss, weight), torch.autograd.grad(supervised, weight))


def test_dcrl_is_anchored_to_the_weights_that_it_started_from(tmp_path):
    def loss_and_anchor(**dcrl):
        trainable, forward, examples = shaken_run(tmp_path, TINY, dcrl=dcrl)
        objective = Objective(trainable, forward)
        before = objective(examples).item()
        for parameter in trainable.parameters:
            parameter.data += 0.05 * torch.randn_like(parameter)
        return before, objective(examples).item()

    free, anchored = loss_and_anchor(reference=0), loss_and_anchor(reference=1)
    assert anchored[0] == pytest.approx(free[0]) and anchored[1] > free[1] + 0.01


def test_the_text_loss_is_the_librarys_on_the_answers_tokens(tmp_path):
    trainable, forward, _ = shaken_run(tmp_path, TINY, lora=LORA, min_pixels=1024)
    row = {"state": "A red door.", "question": {"type": "text", "instructions": "Colour?"}, "expected": "red"}
    (row,) = read_rows(colours.write_rows(tmp_path / "text.jsonl", [row]))
    example, decoder = (
        Example.of(parse_record(row, Settings(), crop_margin=None), trainable.spec),
        trainable.backbone.decoder,
    )
    prompts, answer = PromptBuilder(decoder, trainable.spec, {}), answer_tokens(decoder, "red")
    prompt = decoder.tokenize(
        [*prompts.state(example.inputs.state), *prompts.text(example.question.query)]
    ).ids.tolist()

    expected = decoder.module(torch.tensor([prompt + answer]), labels=torch.tensor([[-100] * len(prompt) + answer]))

    assert len(answer) == 4 and forward.text_losses([example])[0].item() == pytest.approx(
        expected.loss.item(), rel=1e-4
    )


@pytest.mark.parametrize("lora", [LORA, LORA | {"vision_layers": 1}])
def test_records_are_measured_on_blanks_of_the_pictures_sizes_and_leave_no_features_in_memory(tmp_path, lora):
    _, forward, examples = shaken_run(tmp_path, TINY, lora=lora, min_pixels=4096, max_pixels=4096)
    encoder, segments = forward._encoder, examples[0].inputs.segments
    features = encoder._store
    assert features._cache.size == 0
    blanks, seen = (
        {key: (each.features.shape, each.grid) for key, each in view(segments).items()}
        for view in (encoder._blank_images, encoder._images)
    )
    assert blanks == seen and {grid for _, grid in seen.values()} == {(2, 2)} and features._cache.size
