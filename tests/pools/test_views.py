"""A product with several photos is found by its best one."""

from dataclasses import replace

import pytest

from iris_ray import Iris
from iris_ray.pools import shards
from iris_ray.pools.folder import PoolModel
from tests.support import choice, png

PHOTOS = {f"p{n}": [n, n + 10, 20 + n % 2][: 1 + n % 3] for n in range(8)}


@pytest.fixture(autouse=True)
def small_shards(monkeypatch):
    monkeypatch.setattr(shards, "SHARD_ROWS", 4)


def items(photos):
    return {id: {"content": ["thing", *map(png, each)], "meta": {"n": int(id[1:])}} for id, each in photos.items()}


def ask(iris, state, name="shop", effort=None, **fields):
    return iris.system_one(state, choice({"$pool": {"name": name, "top_k": 99, **fields}}), effort=effort)


@pytest.mark.parametrize("state", ["words", png(12), ["words", png(20)]], ids=["words", "photo", "both"])
@pytest.mark.parametrize("filter", [None, {"n": {"$gt": 1}}])
def test_the_answer_is_that_of_a_pool_in_which_each_item_has_only_its_best_photo(
    tiny_siglip_model, tmp_path, state, filter
):
    (iris := Iris(tiny_siglip_model, store=tmp_path)).upsert("shop", items(PHOTOS))
    singles = {str(n): ["thing", png(n)] for each in PHOTOS.values() for n in each}
    fit = iris.system_one(state, choice(singles, use_names=False)).answers["q"].probabilities
    iris.upsert("best", items({id: [max(each, key=lambda n: fit[str(n)])] for id, each in PHOTOS.items()}))
    answer, expected = (ask(iris, state, name, filter=filter).answers["q"] for name in ("shop", "best"))
    assert [*answer.probabilities] == [*expected.probabilities] and answer.ties == expected.ties
    assert answer.probabilities == pytest.approx(expected.probabilities, abs=1e-5)
    assert (answer.null_probability, answer.confidence) == pytest.approx(
        (expected.null_probability, expected.confidence), abs=1e-5
    )


def test_a_running_reader_follows_changed_photos(tiny_siglip_model, tmp_path):
    (iris := Iris(tiny_siglip_model, store=tmp_path)).upsert("shop", items(PHOTOS))
    ask(iris, "words")
    iris.upsert("shop", items({"p1": [5], "p2": [30, 31], "p9": [32, 32]}))
    iris.delete_item("shop", "p4")
    for effort in ("high", "auto"):
        fresh = Iris(tiny_siglip_model, store=tmp_path)
        assert ask(iris, "words", effort=effort).answers == ask(fresh, "words", effort=effort).answers


def test_a_build_its_undo_and_a_compaction_keep_each_photos_vector(shop):
    lines = [f"s{n},photos/{n}.png|photos/{n + 10}.png,item,red" for n in range(4)]
    assert shop.build(shop.table(lines))["encoded"] == 8
    before = shop.answer()
    assert shop.build(shop.table([lines[0].replace("/10", "/15"), *lines[1:]]))["encoded"] == 1
    assert not shop.run("undo", "shop").status and not shop.run("compact", "shop", "--grace-hours", 0).status
    reply = ask(Iris.load(shop.model, store=shop.store), "state")
    assert reply.answers["q"] == before and reply.iris.encoded == 0


def test_a_pool_with_one_vector_an_item_answers_as_before_until_it_is_rebuilt(shop, monkeypatch):
    with monkeypatch.context() as released:
        released.setattr(PoolModel, "of", lambda info, of=PoolModel.of: replace(of(info), has_views=False))
        (old := Iris.load(shop.model, store=shop.store)).upsert("shop", items(PHOTOS))
        before = ask(old, "words").answers
    assert not shop.run("compact", "shop", "--grace-hours", 0).status
    reply = ask(iris := Iris.load(shop.model, store=shop.store), "words")
    assert (reply.answers, reply.iris.encoded) == (before, 0)
    assert any("5 items of the pool 'shop' are matched by the mean" in each for each in reply.iris.warnings)

    assert not shop.run("rebuild", "shop", "--model", shop.model).status
    iris.upsert("new", items(PHOTOS))
    reply, expected = ask(iris, "words"), ask(iris, "words", "new")
    assert reply.answers["q"].probabilities == pytest.approx(expected.answers["q"].probabilities, abs=1e-5)
    assert reply.iris.warnings == expected.iris.warnings
