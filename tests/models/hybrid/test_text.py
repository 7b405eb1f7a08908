"""The text models against transformers, and the exact matches."""

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st

from iris_ray.models.hybrid.lexical import MATCH_FEATURES, lexical_vector, match_features
from iris_ray.models.loading import load_model
from tests.models.hybrid.twins import TWINS
from tests.support import choice


@torch.inference_mode()
def test_the_reranker_gives_transformers_relevance_for_pairs_of_any_length(folder, model):
    pairs = [("log me out", "link: sign out"), ("a", "b"), ("edit the order of 3 march", "button: edit\n3 march")]
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder / "reranker")
    plain = transformers.AutoModelForSequenceClassification.from_pretrained(folder / "reranker")
    inputs = [tokenizer(query, text.replace("\n", " ; "), return_tensors="pt") for query, text in pairs]
    expected = torch.cat([plain(**each).logits[0] for each in inputs])
    torch.testing.assert_close(model.backbone.read_pairs(pairs)[:, len(MATCH_FEATURES)], expected, atol=1e-4, rtol=1e-4)


def test_recomputing_activations_changes_no_gradient(folder):
    model = load_model(str(folder), device="cpu", precision="fp32")
    bert, gradients = model.backbone.encoder, []
    weight = bert.module.encoder.layer[0].output.dense.weight.requires_grad_()
    for recomputes in False, True:
        bert.recomputes = recomputes
        gradients += torch.autograd.grad(model.backbone.embed_lines(["a cat", "two dogs"])[:, 0].sum(), weight)
    assert gradients[0].any() and torch.equal(*gradients)


@pytest.mark.parametrize("twins", TWINS)
def test_a_name_stands_only_in_the_task_that_has_it_exactly(twins):
    for wanted in twins:
        for task in wanted, f'Click "{wanted}".', f"I would like {wanted}, please":
            found = {name: match_features(task, f"button: {name} | blue\nToolbar") for name in twins}
            assert [name for name in twins if found[name]["name stands in the query, in its case"]] == [wanted]


@pytest.mark.parametrize("twins", TWINS)
def test_options_whose_text_differs_never_share_a_probability(iris, twins):
    answer = iris.system_one(twins[0], choice(dict.fromkeys(twins))).answers["q"]
    assert answer.probabilities[twins[0]] not in [answer.probabilities[other] for other in twins[1:]]


def test_a_name_is_found_in_a_script_without_spaces():
    assert match_features("保存をクリック", "button: 保存")["name stands in the query"]


def test_case_and_accents_change_the_first_stages_vector():
    assert len({lexical_vector(each).tobytes() for each in ("US", "us", "バス", "パス")}) == 4


def test_a_part_number_stands_out_among_thousands_in_a_wordy_task():
    items_NW = np.stack([lexical_vector(f"Cordless drill XK-{number} 18 V") for number in range(1000, 6000)])
    task_W = lexical_vector("I need to reorder the drill that we had last year, part XK-4711, for the workshop")
    assert 3711 in np.argsort(-items_NW @ task_W)[:3]


@given(st.text(max_size=40), st.text(max_size=60))
def test_any_two_texts_have_finite_features(query, candidate):
    assert np.isfinite([*match_features(query, candidate).values(), *lexical_vector(query, candidate)]).all()


def test_a_long_text_is_read_in_windows_with_a_warning(iris):
    reply = iris.system_one("a", choice(["b", "long words " * 30]))
    assert len(reply.iris.warnings) == 1 and "windows" in reply.iris.warnings[0]
