import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from iris_ray.models.head import DecisionHead
from iris_ray.models.scoring import CandidateSet, FoldedHead, Query, score
from iris_ray.models.spec import HeadSpec
from tests.models.plain_head import plain_head, shaken

SPECS = st.builds(
    HeadSpec,
    projection_dim=st.just(16),
    depth=st.integers(1, 3),
    num_heads=st.sampled_from([1, 4]),
    ffn_ratio=st.sampled_from([0.0, 2.0]),
    normalize_state=st.booleans(),
    final_norm=st.booleans(),
)


def _forward(head, state, options, offered=None, state_kind=0, kinds=None):
    counts = torch.ones(len(options)) if offered is None else offered.float()
    kinds = torch.zeros(len(options), dtype=torch.long) if kinds is None else kinds
    logits, coverage = head(state[None], options, counts[None], torch.tensor([state_kind]), kinds)
    return logits[0], coverage[0]


@given(SPECS, st.integers(1, 9), st.integers(0, 99))
def test_the_head_is_the_papers_and_ignores_what_is_not_offered(spec, count, seed):
    torch.manual_seed(seed)
    head, state, options = shaken(DecisionHead(spec, 24), seed), torch.randn(24), torch.randn(count + 2, 24)
    logits, coverage = _forward(head, state, options, torch.arange(count + 2) < count)
    q, none = plain_head(head.state_dict(), state, options[:count], spec.num_heads, 1e-4, spec.normalize_state)
    assert logits.softmax(0).tolist() == pytest.approx([*q.tolist(), 0, 0], abs=1e-4)
    assert (-coverage).sigmoid().item() == pytest.approx(none.item(), abs=1e-4)
    (logits.log_softmax(0)[0] + coverage).backward()
    assert all(p.grad.isfinite().all() for p in head.parameters() if p.requires_grad)


@given(SPECS, st.lists(st.integers(1, 3), min_size=1, max_size=40), st.integers(0, 99))
def test_the_folded_head_equals_the_plain_one_on_a_set_with_repeats(spec, counts, seed):
    torch.manual_seed(seed)
    head = shaken(DecisionHead(spec.model_copy(update={"kinds": 3}), 24), seed).requires_grad_(False)
    counts, state = torch.tensor(counts), torch.randn(24)
    options, kinds = torch.randn(len(counts), 24), torch.randint(3, counts.shape)
    folded = FoldedHead(head)
    scores = score(folded, Query(state, 1, counts.numpy()), CandidateSet(options.split(7), kinds).with_norms(folded))
    logits, coverage = scores.logits_K, scores.coverage
    expected = _forward(head, state, options.repeat_interleave(counts, 0), None, 1, kinds.repeat_interleave(counts))
    torch.testing.assert_close((logits.repeat_interleave(counts), coverage), expected, atol=2e-4, rtol=1e-4)


@pytest.mark.parametrize("zeroed", [["o_proj"], ["down_proj"], ["o_proj", "down_proj"]])
def test_a_block_is_skipped_only_if_it_changes_nothing(zeroed):
    head = shaken(DecisionHead(HeadSpec(projection_dim=16), 24)).requires_grad_(False)
    for name, weight in head.named_parameters():
        weight *= not any(part in name for part in zeroed)
    folded, state, options = FoldedHead(head), torch.randn(24), torch.randn(5, 24)
    scores = score(folded, Query(state, 0, np.ones(5)), CandidateSet.conditioned(options).with_norms(folded))
    torch.testing.assert_close((scores.logits_K, scores.coverage), _forward(head, state, options), atol=1e-4, rtol=1e-4)
    assert (folded.norms_per_candidate == 1) == (len(zeroed) == 2)


@pytest.mark.parametrize("width", [64, 768, 2560])
def test_a_candidates_norms_have_the_same_bits_in_any_company(width):
    torch.manual_seed(0)
    folded = FoldedHead(shaken(DecisionHead(HeadSpec(ffn_ratio=0), width)).requires_grad_(False))
    features = torch.randn(150, width)
    whole = folded.inverse_norms(features)
    for count in (1, 5, 33, 150):
        some = torch.randperm(150)[:count]
        assert torch.equal(folded.inverse_norms(features[some]), whole[:, some])


def test_the_head_starts_at_the_published_values():
    head = DecisionHead(HeadSpec(projection_dim=16), 16)
    values = [head.blocks[0].tau_set(), head.tau_dec(), head.tau_cov(), head.blocks[0].gamma.sigmoid()]
    assert [value.item() for value in values] == pytest.approx([0.15, 0.1, 0.1, 0.6], abs=1e-6)


@given(SPECS, st.lists(st.integers(0, 2), min_size=8, max_size=8), st.integers(0, 99))
def test_sets_that_share_candidates_are_scored_as_each_is_alone(spec, counts, seed):
    torch.manual_seed(seed)
    head = shaken(DecisionHead(spec.model_copy(update={"kinds": 3}), 24), seed)
    counts = torch.cat([torch.tensor(counts).view(2, 4), torch.ones(2, 1, dtype=torch.long)], dim=1)
    states, pool, kinds = torch.randn(2, 24), torch.randn(5, 24), torch.randint(3, (5,))
    logits, coverage = head(states, pool, counts.float(), torch.tensor([0, 1]), kinds)
    for row, offered in enumerate(torch.arange(5).repeat_interleave(each) for each in counts):
        expected = _forward(head, states[row], pool[offered], state_kind=row, kinds=kinds[offered])
        torch.testing.assert_close((logits[row, offered], coverage[row]), expected, atol=1e-3, rtol=1e-4)
        assert logits[row, counts[row] == 0].isneginf().all()
