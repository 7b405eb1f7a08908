"""What a hybrid reads for each kind of question, and what it leaves alone."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from iris_ray import Iris, IrisError
from iris_ray.engine import prediction
from iris_ray.engine.questions import prepare_questions
from iris_ray.models.loading import load_model
from iris_ray.models.spec import Calibration
from iris_ray.protocol.records import Row, parse_record
from iris_ray.protocol.requests import parse_request
from iris_ray.protocol.settings import Settings
from iris_ray.train.examples import Example
from tests.commands import run_command
from tests.support import choice, distance, pictures, png
from tests.train import colours
from tests.train.shaken import shaken_run

CARDS = {f"c{n}": [f"link: Item {n}\nShop", png(n)] for n in range(20)} | {"home": "link: Home"}
SIGNS = {"more": ["+", png(0)], "less": ["-", png(0)]}
POOL = choice({"$pool": {"name": "shop", "top_k": 99}})


def ask(iris, state, options=CARDS, **fields):
    return iris.system_one(state, choice(options, use_names=False), **fields)


def test_words_among_words_never_run_the_dual_encoder(iris, towers):
    ask(iris, "item 3", [f"Item {n}" for n in range(30)])
    assert towers == {"pictures": 0, "captions": 0}


@pytest.mark.parametrize(
    ("enough", "read"), [(0, {"pictures": 0, "captions": 0}), (2, {"pictures": 20, "captions": 1})]
)
def test_pictures_are_read_only_if_the_words_do_not_suffice(iris, towers, monkeypatch, enough, read):
    monkeypatch.setattr(prediction, "_WORDS_SUFFICE", enough)
    cold, warm = ask(iris, "Item 3"), ask(iris, "Item 3", dict(reversed(CARDS.items())))
    assert towers == read and cold.answers == warm.answers
    assert (cold.iris.encoded, cold.iris.reused, warm.iris.encoded, warm.iris.reused) == (21, 0, 0, 21)


def test_options_that_differ_only_in_their_pictures_are_told_apart(iris):
    answer = ask(iris, "Add", [["button: Add", each] for each in pictures(3)]).answers["q"]
    assert len(set(answer.probabilities.values())) == 3 and not answer.ties


def test_a_sign_beside_a_picture_is_read(iris):
    assert len({*ask(iris, "+", SIGNS).answers["q"].probabilities.values()}) == 2


@pytest.mark.parametrize(
    ("given", "plain"),
    [(["button: Edit", "Row 7"], "button: Edit\nRow 7"), ({"size": 1.5, "name": "Mug"}, "name: Mug | size: 1.5")],
)
def test_a_list_or_an_object_is_read_as_its_words(iris, given, plain):
    ours, theirs = (ask(iris, each, [each, "Edit a mug"]).answers["q"] for each in (given, plain))
    assert distance(ours, theirs) < 1e-5


def test_a_picture_is_not_read_again_when_the_words_beside_it_change(iris, towers, monkeypatch):
    monkeypatch.setattr(prediction, "_WORDS_SUFFICE", 2)
    for price in 1, 2:
        ask(iris, "a mug", [[f"Mug\n{price} €", png(0)], "Plate"])
    assert towers["pictures"] == 1


@pytest.mark.parametrize(("state", "options"), [("a cat", pictures(20)), (png(30), CARDS)])
def test_untrained_it_is_its_dual_encoder_wherever_words_do_not_meet_words(iris, folder, state, options):
    alone = Iris.load(folder / "pictures", device="cpu")
    assert distance(*(ask(each, state, options).answers["q"] for each in (iris, alone))) < 1e-4


@pytest.mark.parametrize("state", ["Item 3", png(30)])
@pytest.mark.parametrize(
    "options",
    [
        CARDS,
        {f"p{n}": png(n) for n in range(20)},
        {"a": "Item 3", "b": "Item 4"},
        SIGNS,
        {"a": pictures(1), "b": pictures(1, 2)},
    ],
)
def test_a_pool_answers_as_its_items_do_inline(model, tmp_path, monkeypatch, state, options):
    monkeypatch.setattr(prediction, "_WORDS_SUFFICE", 2)
    iris = Iris(model, store=tmp_path)
    iris.upsert("shop", {id: {"content": content} for id, content in options.items()})
    assert distance(iris.system_one(state, POOL).answers["q"], ask(iris, state, options).answers["q"]) < 1e-4


@pytest.mark.parametrize("state", ["Item 3", png(30)])
def test_an_item_with_two_photos_answers_as_it_would_with_one_of_them(model, tmp_path, monkeypatch, state):
    monkeypatch.setattr(prediction, "_WORDS_SUFFICE", 2)
    iris, other = Iris(model, store=tmp_path), ["Item 4", png(2)]
    iris.upsert("shop", {"a": {"content": ["Item 3", *pictures(2)]}, "b": {"content": other}})
    alone = (ask(iris, state, {"a": ["Item 3", each], "b": other}).answers["q"] for each in pictures(2))
    assert min(distance(iris.system_one(state, POOL).answers["q"], each) for each in alone) < 1e-4


def test_a_pool_of_its_dual_encoder_answers_as_before_until_it_is_rebuilt(shop, model, folder, towers):
    shop.model, items = folder / "pictures", {"new": {"content": ["a lamp", png(50)]}}
    shop.build()
    old, new = Iris.load(shop.model, store=shop.store), Iris(model, store=shop.store)
    for state in "item 3", png(30):
        reply = new.system_one(state, POOL)
        assert distance(reply.answers["q"], old.system_one(state, POOL).answers["q"]) < 1e-4
        assert reply.iris.encoded == 0 and "pool rebuild shop" in reply.iris.warnings[0]
    assert towers == {"pictures": 1, "captions": 1}

    new.upsert("shop", items)
    shop.model = folder
    assert shop.build(shop.table([*shop.lines, "s20,photos/0.png,a vase,red"]))["encoded"] == 1
    replies = [each.system_one("a lamp", POOL) for each in (old, new)]
    assert distance(*(each.answers["q"] for each in replies)) < 1e-4 and replies[0].iris.encoded == 0
    assert {"new", "s20"} < replies[1].answers["q"].probabilities.keys()

    assert not shop.run("rebuild", "shop", "--model", folder).status
    reply = new.system_one("a lamp", POOL)
    assert not reply.iris.warnings and distance(reply.answers["q"], replies[0].answers["q"]) > 1e-3


@pytest.mark.slow
@pytest.mark.parametrize(("encoder", "trained", "keeps_vectors"), [("independent", 0, False), ("cascade", 1, True)])
def test_a_run_adapts_its_last_stage_alone(folder, tmp_path, encoder, trained, keeps_vectors):
    start = folder
    for out, stage in ("first", "independent"), ("second", encoder):
        run = shaken_run(tmp_path, start, encoder=stage, lora={"rank": 2})
        run.model.save(start := tmp_path / out, Calibration(), {})
    berts = run.model.backbone.encoder, run.model.backbone.reranker
    assert [place for place, each in enumerate(berts) if any(p.requires_grad for p in each.module.parameters())] == [
        trained
    ]
    first, second = (load_model(str(tmp_path / out), device="cpu").info.vector_spaces for out in ("first", "second"))
    assert (first["choice", "high"] == second["choice", "high"]) == keeps_vectors


def test_low_effort_is_the_first_stage_and_auto_reads_no_candidate_twice(model):
    iris, options = Iris(replace(model, calibration=Calibration(auto_threshold=1))), [f"Item {n}" for n in range(30)]
    low, first = ask(iris, "it", options, effort="low"), ask(iris, "it", options, encoder="independent")
    auto, high = (ask(iris, "it", options, effort=effort) for effort in ("auto", "high"))
    assert distance(low.answers["q"], first.answers["q"]) == 0 and auto.answers == high.answers
    assert [each.iris.encoded for each in (low, first, auto, high)] == [30, 0, 0, 0]


@pytest.mark.parametrize(
    ("change", "cause"), [("encoder=joint", "independent or cascade"), ("lora.vision_layers=2", "vision tower")]
)
def test_a_recipe_that_it_cannot_follow_is_refused(folder, tmp_path, change, cause):
    (records := tmp_path / "records.jsonl").touch()
    files = "--train", records, "--val", records, "--out", tmp_path / "out"
    ran = run_command("train", "lora", "--model", folder, *files, "--set", change)
    assert ran.status and cause in ran.err


def test_a_missing_part_is_named(folder, tmp_path):
    (tmp_path / "config.json").write_text((folder / "config.json").read_text().replace('"reranker":', '"other":'))
    with pytest.raises(IrisError, match="must name the parts encoder, reranker, pictures"):
        Iris.load(tmp_path)


@pytest.mark.parametrize(
    ("shares", "null", "needed"),
    [
        ((0.9, 0.05, 0.05), 0, False),
        ((0.5, 0.25, 0.25), 0, True),
        ((0.1, 0.45, 0.45), 0, False),
        ((0, 1, 0), 0.5, True),
    ],
)
def test_words_suffice_if_sure_of_one_option_or_of_those_without_a_picture(model, shares, null, needed):
    options = {"card": ["Mug", png(0)], "home": "Home", "help": "Help"}
    (question,) = prepare_questions(
        parse_request({"state": "x", "questions": choice(options)}, Settings(), crop_margin=None), model.spec, []
    )
    probabilities = dict(zip(options, shares, strict=True))
    answer = SimpleNamespace(
        probabilities=probabilities, choice=max(options, key=probabilities.get), null_probability=null
    )
    assert prediction.needs_pictures(question, answer) == needed


def test_a_record_with_pictures_also_trains_the_pass_that_reads_its_words_alone(model, tmp_path):
    row = {"state": "red", "assets": {"<p>": str(colours.swatch(tmp_path, "red", 0))}, "expected": "b"}
    row |= {"question": {"type": "choice", "criteria": {"a": "Buy", "b": "<p>Buy", "c": "Help"}, "use_names": False}}
    record = parse_record(Row(tmp_path / "rows.jsonl", 1, row), Settings(), crop_margin=None)
    whole, by_words = Example.of(record, model.spec).passes(model.spec)
    assert whole.question.offers_pictures and not by_words.question.offers_pictures
    assert by_words.question.candidates[by_words.label.shares_K.argmax()].text == "Buy"
