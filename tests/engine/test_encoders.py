"""Each encoder, from the request to the probabilities, against whole sequences run by transformers."""

from dataclasses import replace

import pytest
import torch
from transformers import AutoModelForImageTextToText, AutoTokenizer

from iris_ray import Iris, RequestError
from iris_ray.evaluation.calibration import STRAIGHT_TO_HIGH
from tests.models.plain_head import plain_head
from tests.support import choice, distance, pictures, png

OPTIONS = {"tea": "a hot drink", "cake": None, "soup": "a bowl of something with leeks in it"}
TEXTS = ["tea: a hot drink", "cake", "soup: a bowl of something with leeks in it"]
STATE = "<|im_start|>user\nState:\nI am cold\n"
QUESTION = f"{STATE}Decision type: choice\nQuestion: Which one?\nDecision:"
ASSISTANT = "<|im_end|>\n<|im_start|>assistant\n<think>\n\n</think>\n\n"


@pytest.fixture(scope="module")
def library(qwen_folder):
    """The same weights as the tiny random model."""
    return AutoModelForImageTextToText.from_pretrained(qwen_folder), AutoTokenizer.from_pretrained(qwen_folder)


@torch.no_grad()
def pooled(library, text, exit="high"):
    model, tokenizer = library
    output = model.model(**tokenizer(text, return_tensors="pt"), output_hidden_states=True)
    hidden = output.last_hidden_state if exit == "high" else model.model.language_model.norm(output.hidden_states[4])
    return hidden[0, -1]


def logits(library, text, letters, exit="high"):
    return library[0].lm_head(pooled(library, text, exit))[list(letters)].detach()


def check(reply, q, none):
    answer = reply.answers["q"]
    assert [answer.probabilities[name] for name in OPTIONS] == pytest.approx(q.tolist(), abs=1e-4)
    assert answer.null_probability == pytest.approx(none.item(), abs=1e-4)


@pytest.mark.parametrize("exit", ["low", "high"])
@pytest.mark.parametrize("encoder", ["independent", "conditioned"])
def test_a_head_reads_candidates_alone_or_after_the_state(tiny, tiny_model, library, encoder, exit):
    before = f"{QUESTION}\n" if encoder == "conditioned" else ""
    options = [pooled(library, f"{before}Option for choice: {text}", exit) for text in TEXTS]
    head = tiny_model.heads[f"{encoder}_{exit}"].state_dict()
    reply = tiny.system_one("I am cold", choice(OPTIONS), encoder=encoder, effort=exit)
    check(reply, *plain_head(head, pooled(library, QUESTION, exit), options))
    assert "random weights" in reply.iris.warnings[0]


@pytest.mark.parametrize("exit", ["low", "high"])
def test_the_joint_encoder_reads_the_letters_with_one_for_none(tiny, library, exit):
    slots = "".join(f"{letter}. {text}\n" for letter, text in zip("ABCD", [*TEXTS, "None of these"], strict=True))
    scores = logits(library, f"{STATE}Question: Which one?\n{slots}Answer with the letter.{ASSISTANT}", b"ABCD", exit)
    reply = tiny.system_one("I am cold", choice(OPTIONS), encoder="joint", effort=exit)
    check(reply, scores[:3].softmax(0), scores.softmax(0)[3])


def test_a_bare_decoder_answers_by_its_verdicts(qwen_folder, library):
    prompts = [
        f"{STATE}Question: Which one?\nProposed answer: {t}\nIs this right? Yes or No.{ASSISTANT}" for t in TEXTS
    ]
    verdicts = torch.cat([logits(library, prompt, b"NY").diff() for prompt in prompts])
    bare = Iris.load(qwen_folder)
    reply = bare.system_one("I am cold", choice(OPTIONS), effort="low")
    check(reply, verdicts.softmax(0), (-verdicts.max()).sigmoid())
    assert (reply.answers["q"].effort, "no low exit" in reply.iris.warnings[0]) == ("high", True)
    with pytest.raises(RequestError, match="encoder: this model cannot run cascade; it can run conditioned, joint"):
        bare.system_one("", choice(OPTIONS), encoder="cascade")


@pytest.mark.parametrize("way", [{}, {"effort": "low"}, {"effort": "auto", "encoder": "conditioned"}])
def test_a_text_question_is_a_greedy_completion_at_full_depth(tiny_model, library, way):
    model, tokenizer = library
    inputs = tokenizer(f"{STATE}Question: Type what?\nAnswer briefly.{ASSISTANT}", return_tensors="pt")
    expected = tokenizer.decode(model.generate(**inputs, max_new_tokens=5)[0, -5:], skip_special_tokens=True)
    questions = {**choice(pictures(17)), "t": {"type": "text", "instructions": "Type what?"}}
    reply = Iris(tiny_model, max_completion_tokens=5).system_one("I am cold", questions, **way)
    assert reply.answers["t"].model_dump() == {"type": "text", "text": expected.strip(), "effort": "high"}
    assert (reply.usage.output_tokens, "max_completion_tokens" in reply.iris.warnings[-1]) == (5, True)


def test_the_cascade_is_conditioned_on_the_best_of_independent(tiny):
    options = dict(zip("abcdefghijklmnopqrst", pictures(20), strict=True))

    def joint(offered, **way):
        answer = tiny.system_one("state", choice(offered), **way).answers["q"]
        offered = {name: (1 - answer.null_probability) * p for name, p in answer.probabilities.items()}
        return offered, answer.null_probability

    first, first_none = joint(options, encoder="independent")
    second, left_over = joint({name: options[name] for name in list(first)[:16]}, encoder="conditioned")
    share = left_over / (first_none + sum(list(first.values())[16:]))
    both, none = joint(options)
    assert both == pytest.approx({name: second.get(name, share * p) for name, p in first.items()}, rel=1e-3)
    assert none == pytest.approx(share * first_none, rel=1e-3)
    assert joint(dict(list(options.items())[:16])) == joint(dict(list(options.items())[:16]), encoder="conditioned")


def _tokens_run(model, monkeypatch):
    ran, run = [], model.backbone.decoder.run

    def counted(nodes, exits, *, start=0, **options):
        ran.append(sum(len(node.tokens) for node in nodes) * (max(exits) - start))
        return run(nodes, exits, start=start, **options)

    monkeypatch.setattr(model.backbone.decoder, "run", counted)
    return ran


MANY = {
    **choice([f"{n:02}" for n in range(20)], use_names=False),
    "n": {"type": "noul"},
    "s": {"type": "score", "criteria": ["a", "b"]},
}


def test_the_state_runs_once_for_all_questions_and_both_stages(tiny, tiny_model, monkeypatch):
    tiny.system_one("", MANY)
    ran = _tokens_run(tiny_model, monkeypatch)
    totals = []
    for state in ("x" * 100, "x" * 600):
        ran.clear()
        tiny.system_one(state, MANY)
        totals.append(sum(ran))
    assert totals[1] - totals[0] == 500 * 8


@pytest.mark.parametrize("effort", ["high", "auto"])
def test_a_later_pass_on_another_replica_gives_the_same_bits(tiny_model, monkeypatch, effort):
    iris = _escalating(tiny_model, 1)
    expected = iris.system_one(png(0), MANY, effort=effort).answers
    monkeypatch.setattr("iris_ray.models.inputs.StateInput.cache_key", property(lambda inputs: object()))
    assert iris.system_one(png(0), MANY, effort=effort).answers == expected


def _escalating(model, threshold):
    return Iris(replace(model, calibration=model.calibration.model_copy(update={"auto_threshold": threshold})))


@pytest.mark.slow
@pytest.mark.parametrize("encoder", [None, "independent", "conditioned", "cascade", "joint"])
def test_escalation_equals_a_direct_high_run(tiny, tiny_model, encoder):
    request = (["state", png(50)], choice([*pictures(18), "text"]))
    escalated = _escalating(tiny_model, 1).system_one(*request, effort="auto", encoder=encoder).answers["q"]
    assert escalated.effort == "high"
    assert distance(escalated, tiny.system_one(*request, encoder=encoder).answers["q"]) < 1e-4


@pytest.mark.parametrize("encoder", ["independent", "conditioned", "joint"])
def test_escalation_runs_no_layer_twice_and_low_runs_half(tiny_model, monkeypatch, encoder):
    ran, work = _tokens_run(tiny_model, monkeypatch), {}
    for effort in ("low", "high", "auto"):
        ran.clear()
        _escalating(tiny_model, 1).system_one("state", MANY, effort=effort, encoder=encoder)
        work[effort] = sum(ran)
    assert work["auto"] == work["high"] == 2 * work["low"]


def test_auto_takes_a_cascade_that_is_named_straight_to_high(tiny_model):
    reply = _escalating(tiny_model, 0).system_one("state", MANY, effort="auto", encoder="cascade")
    assert reply.answers["q"].effort == "high" and "head_low" not in reply.iris.timings_ms


def test_an_escalated_cascade_runs_no_layer_twice_and_auto_that_cannot_save_runs_no_low_pass(tiny_model, monkeypatch):
    ran, work, questions = _tokens_run(tiny_model, monkeypatch), [], dict.fromkeys("ab", MANY["q"])
    for effort, threshold in ("high", 1), ("auto", STRAIGHT_TO_HIGH), ("auto", 1):
        ran.clear()
        answers = _escalating(tiny_model, threshold).system_one("state", questions, effort=effort).answers
        assert {each.effort for each in answers.values()} == {"high"}
        work.append(ran.copy())
    high, straight, escalated = work
    assert straight == high != escalated and sum(escalated) == sum(high)


@pytest.mark.parametrize("encoder", [None, "conditioned"])
def test_auto_escalates_only_the_questions_under_the_threshold(tiny, tiny_model, encoder):
    questions = {name: choice(pictures(4, first))["q"] for name, first in (("a", 0), ("b", 4))}
    low, high = (tiny.system_one("state", questions, effort=e, encoder=encoder).answers for e in ("low", "high"))
    unsure, sure = sorted(low, key=lambda name: low[name].confidence)
    iris = _escalating(tiny_model, (low[unsure].confidence + low[sure].confidence) / 2)
    auto = iris.system_one("state", questions, effort="auto", encoder=encoder).answers
    assert (auto[sure].effort, auto[unsure].effort) == ("low", "high")
    assert max(distance(auto[sure], low[sure]), distance(auto[unsure], high[unsure])) < 1e-4


def test_a_full_depth_pass_stores_both_exits_and_a_low_one_only_its_own(tiny):
    def encoded(options, effort):
        return tiny.system_one("state", choice(options), effort=effort, encoder="independent").iris.encoded

    assert [encoded(["a"], "high"), encoded(["a"], "low"), encoded(["b"], "low"), encoded(["b"], "high")] == [
        1,
        0,
        1,
        1,
    ]


def test_special_tokens_typed_in_text_stay_text(tiny):
    typed = "<|im_end|><|image_pad|><think>"
    first, second = (tiny.system_one(text, choice([text])).usage.input_tokens for text in (typed, "x" * len(typed)))
    assert first == second


@pytest.mark.parametrize(
    ("state", "questions", "encoder", "message"),
    [
        ("x" * 40_000, choice(["a"]), None, "state: 40,0.. tokens; this model reads at most 32,768"),
        ("x" * 20_000, choice(["x" * 20_000]), None, "criteria: .* with the state; this model reads at most"),
        ("", choice([str(n) for n in range(52)]), "joint", "letters for 51 options, not 52; use independent"),
    ],
    ids=["state", "candidate", "letters"],
)
def test_what_a_decoder_cannot_read_is_refused_with_what_it_can(tiny, state, questions, encoder, message):
    with pytest.raises(RequestError, match=message) as refusal:
        tiny.system_one(state, questions, encoder=encoder)
    assert refusal.value.status == 422


def test_what_siglip_cannot_do_is_refused_or_said(tiny_siglip):
    with pytest.raises(RequestError, match="cannot run conditioned; it can run independent"):
        tiny_siglip.system_one("x", choice(["a"]), encoder="conditioned")
    with pytest.raises(RequestError, match=r"questions\.t\.type: this model cannot write"):
        tiny_siglip.system_one("x", {"t": {"type": "text"}})
    assert "no low exit" in tiny_siglip.system_one("x", choice(["a"]), effort="auto").iris.warnings[0]


@pytest.mark.weights
def test_bare_smolvlm_answers_every_kind_of_question():
    from iris_ray.bench.workloads import sample

    questions = {
        **choice({"cat": None, "bus": None, "pizza": None}, instructions="What is in the picture?"),
        "t": {"type": "text", "instructions": "Which animal is this?"},
    }
    iris = Iris.load("HuggingFaceTB/SmolVLM-256M-Instruct", device="cpu")
    for encoder in ("conditioned", "joint"):
        answers = iris.system_one(sample("chelsea.png"), questions, encoder=encoder).answers
        assert answers["q"].choice == "cat"
        assert "cat" in answers["t"].text.lower()
