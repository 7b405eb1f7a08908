"""Pools in the library, against the same items offered inline."""

import random
from pathlib import Path

import pytest
from PIL import Image

from iris_ray import Iris, IrisError, RequestError
from iris_ray.models.loading import load_model
from iris_ray.pools import shards
from tests.support import choice, noise, png, truncated_png

COLOURS = ["red", "green", "blue"]


def goods(count, first=0):
    """Pictures, pictures with words, and words. The tenth repeats the first."""
    kinds = (png, lambda n: ["item", n, png(n)], lambda n: f"words {n}")
    return {
        f"sku-{n}": {"content": png(0) if n == 9 else kinds[n % 3](n), "meta": {"colour": COLOURS[n % 3], "n": n}}
        for n in range(first, first + count)
    }


def ask(iris, name="shop", state="state", **fields):
    how = {key: fields.pop(key) for key in ("effort", "encoder") if key in fields}
    return iris.system_one(state, choice({"$pool": {"name": name, **fields}}), **how)


def assert_as_inline(iris, items, filter=None, **how):
    pooled = ask(iris, top_k=len(items), filter=filter, **how).answers["q"]
    inline = iris.system_one("state", choice({id: i["content"] for id, i in items.items()}, use_names=False), **how)
    expected = inline.answers["q"]
    assert (pooled.choice, pooled.ties, pooled.effort) == (expected.choice, expected.ties, expected.effort)
    assert pooled.probabilities == pytest.approx(expected.probabilities, abs=1e-5)
    assert (pooled.null_probability, pooled.confidence, pooled.remaining_probability) == pytest.approx(
        (expected.null_probability, expected.confidence, 0), abs=1e-5
    )


@pytest.fixture(autouse=True)
def small_shards(monkeypatch):
    monkeypatch.setattr(shards, "SHARD_ROWS", 4)


@pytest.fixture
def shop(tiny_siglip_model, tmp_path):
    (iris := Iris(tiny_siglip_model, store=tmp_path / "store")).upsert("shop", goods(30))
    return iris


@pytest.mark.slow
@pytest.mark.parametrize(
    "how", [{}, {"effort": "low"}, {"effort": "auto"}, {"encoder": "independent"}, {"encoder": "conditioned"}]
)
def test_a_pool_answers_as_its_items_do_inline_at_every_effort(tiny_model, tmp_path, how):
    items = goods(21)
    Iris(tiny_model, pool_store=tmp_path).upsert("shop", items)
    restarted = Iris(tiny_model, pool_store=tmp_path)  # Its memory is empty, so the cascade needs the pool's pictures.
    assert_as_inline(restarted, items, **how)
    assert_as_inline(
        restarted, {id: i for id, i in items.items() if i["meta"]["n"] % 3}, {"colour": COLOURS[1:]}, **how
    )


@pytest.mark.parametrize("seed", range(8))
def test_a_filter_applies_before_the_head(tiny_model, tmp_path, seed):
    (iris := Iris(tiny_model, store=tmp_path)).upsert("shop", items := goods(30))
    numbers = (rng := random.Random(seed)).sample(range(30), rng.choice([1, 3, 12, 29]))
    kept = {f"sku-{n}": items[f"sku-{n}"] for n in numbers}
    spelt = [rng.choice([int, float, str])(n) for n in numbers]
    assert_as_inline(iris, kept, {"n": spelt, "colour": COLOURS}, encoder="independent")


def test_the_top_k_are_unscaled_and_the_rest_is_what_remains(shop):
    whole, top = (ask(shop, top_k=k).answers["q"] for k in (100, 3))
    assert list(top.probabilities.items()) == list(whole.probabilities.items())[:3]
    assert top.remaining_probability == pytest.approx(sum(list(whole.probabilities.values())[3:]))
    assert len(ask(shop).answers["q"].probabilities) == 10
    twins = ask(shop, filter={"n": [0, 9]}, top_k=1).answers["q"]
    assert (twins.probabilities, twins.ties, twins.remaining_probability) == ({"sku-0": 0.5}, ["sku-9"], 0.5)


def test_no_bit_depends_on_the_order_of_arrival_or_on_a_restart(shop, tiny_siglip_model, tmp_path):
    items = [*goods(30).items(), *goods(5, 100).items()]
    for id, item in random.Random(0).sample(items, len(items)):
        shop.upsert("other", {id: item})
        ask(shop, "other")
    for id in goods(5, 100):
        shop.delete_item("other", id)
    restarted = Iris(tiny_siglip_model, store=tmp_path / "store")
    replies = [ask(iris, name, top_k=30) for iris in (shop, restarted) for name in ("shop", "other")]
    assert len({reply.answers["q"].model_dump_json() for reply in replies}) == 1
    assert {(reply.iris.encoded, reply.iris.reused) for reply in replies} == {(0, 29)}
    assert len(list((tmp_path / "store/pools/other/deltas").iterdir())) < 32


def test_an_upsert_replaces_whole_items_and_encodes_only_what_is_new(shop):
    done = shop.upsert(
        "shop", {"sku-0": {"content": noise(77), "meta": {"tags": ["a", "b"]}}, "x": {"content": png(3)}}
    )
    assert (done.upserted, done.iris.encoded, done.iris.reused) == (2, 1, 1)
    assert list(ask(shop, filter={"tags": "b"}).answers["q"].probabilities) == ["sku-0"]
    assert "sku-0" not in ask(shop, filter={"colour": "red"}).answers["q"].probabilities
    (info,) = shop.pools()
    assert (info.name, info.items, info.columns) == ("shop", 31, ["colour", "n", "tags"])


def test_a_pool_outlives_eviction_and_lends_its_vectors_to_inline_options(tiny_siglip_model, tmp_path):
    (iris := Iris(tiny_siglip_model, pool_store=tmp_path, memory_bytes=1)).upsert("shop", goods(30))
    assert ask(iris).iris.encoded == iris.system_one("state", choice([png(3), png(6)])).iris.encoded == 0


def test_pools_past_the_budget_take_turns_and_one_too_large_is_refused(shop, tiny_siglip_model, tmp_path):
    shop.upsert("other", goods(30, 50))
    ask(shop)
    size = shop.workers.pool_manager.resident["shop"].nbytes
    tight = Iris(tiny_siglip_model, store=tmp_path / "store", pool_bytes=size + 999)
    for name in ("shop", "other", "shop"):
        assert ask(tight, name).answers == ask(shop, name).answers
        assert list(tight.workers.pool_manager.resident) == [name]
    with pytest.raises(RequestError, match=r"'shop' needs .* \(pool_bytes\)"):
        ask(Iris(tiny_siglip_model, store=tmp_path / "store", pool_bytes=size - 1))


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"name": "shops"}, r"\$pool.name: there is no pool 'shops' in the store; it has shop"),
        ({"name": "../shop"}, "cannot name a pool"),
        ({"filter": {"color": "red"}}, "filter.color: the pool 'shop' has no column 'color'; it has colour, n"),
        ({"filter": {"$or": [{"n": 1}, {"color": "red"}]}}, r"filter.\$or.1.color: the pool 'shop' has no column"),
        ({"filter": {"n": {"gt": 1}}}, r"filter.n.gt: use \$eq"),
        ({"offset": -1}, "offset"),
        ({"offset": 9991}, r"offset: with top_k, the limit is 10,000"),
        ({"top_k": 0}, "top_k"),
        ({"topk": 1}, "topk"),
    ],
)
def test_a_bad_question_is_refused_by_name(shop, fields, cause):
    with pytest.raises(RequestError, match=cause) as refusal:
        ask(shop, **fields)
    assert refusal.value.status == 422


def test_plain_conditioned_is_refused_on_a_large_pool(tiny_model, tmp_path):
    (iris := Iris(tiny_model, store=tmp_path, max_pool_conditioned=5)).upsert("shop", goods(6))
    with pytest.raises(RequestError, match=r"at most 5 .*max_pool_conditioned.*independent or cascade"):
        ask(iris, encoder="conditioned")
    assert ask(iris, encoder="conditioned", filter={"colour": "red"}).answers["q"].choice in ("sku-0", "sku-3")


def test_a_model_with_no_vectors_reads_a_small_pool_in_context(qwen_folder, tmp_path):
    (iris := Iris.load(qwen_folder, store=tmp_path)).upsert("shop", items := goods(4))
    assert_as_inline(iris, items)


def test_a_bad_item_fails_its_whole_upsert(shop):
    with pytest.raises(RequestError, match=r"items\.b\.content.*cannot be decoded"):
        shop.upsert("shop", {"a": {"content": png(200)}, "b": {"content": truncated_png()}})
    with pytest.raises(RequestError, match=r"items\.a\.meta\.size: give a string"):
        shop.upsert("shop", {"a": {"content": "x", "meta": {"size": {"cm": 3}}}})
    assert shop.pools()[0].items == 30


def test_no_name_or_id_leaves_the_store(shop, tmp_path):
    for name in ("..", "../x", "/tmp/x", "a/b", "a\\b", "", ".hidden", "a\n"):
        for change in (lambda name=name: shop.upsert(name, goods(1)), lambda name=name: shop.delete_pool(name)):
            with pytest.raises(RequestError, match="cannot name a pool"):
                change()
    shop.upsert("odd", {"../../../é\0": {"content": Image.new("RGB", (4, 4))}})
    assert ask(shop, "odd").answers["q"].choice == "../../../é\0"
    assert [path.name for path in tmp_path.iterdir()] == ["store"]


def test_deleting_shows_at_once_in_another_process(shop, tiny_siglip_model, tmp_path):
    other = Iris(tiny_siglip_model, store=tmp_path / "store")
    best = ask(other).answers["q"].choice
    shop.delete_item("shop", best)
    assert best not in ask(other, top_k=30).answers["q"].probabilities
    with pytest.raises(RequestError, match=f"has no item '{best}'"):
        shop.delete_item("shop", best)
    shop.delete_pool("shop")
    assert not list((tmp_path / "store/pools").iterdir())
    with pytest.raises(RequestError, match="no pool 'shop'"):
        ask(other)
    shop.upsert("shop", {})
    assert ask(other).answers["q"].abstained


def test_another_models_pool_is_refused_by_name(shop, tiny_model, tmp_path):
    other = Iris(tiny_model, store=tmp_path / "store")
    for use in (lambda: ask(other), lambda: other.upsert("shop", goods(1))):
        with pytest.raises(RequestError, match=r"'shop' was built by .*small-siglip.*pool rebuild shop"):
            use()
    assert ask(shop).iris.reused == 29


def test_a_new_head_encodes_nothing(shop, tmp_path):
    shop.save(tmp_path / "checkpoint")
    assert ask(Iris(load_model(str(tmp_path / "checkpoint")), store=tmp_path / "store")).iris.encoded == 0


@pytest.mark.parametrize("pattern", ["blocks/*/*", "deltas/*"])
def test_a_damaged_file_is_named_and_harms_no_other_pool(shop, tiny_siglip_model, tmp_path, pattern):
    shop.upsert("other", goods(3))
    (path,) = (tmp_path / "store/pools/shop").glob(pattern)
    path.write_bytes((data := path.read_bytes())[:-99] + bytes([data[-99] ^ 1]) + data[-98:])
    restarted = Iris(tiny_siglip_model, store=tmp_path / "store")
    for _ in range(2):
        with pytest.raises(IrisError, match=f"{Path(path).name} is damaged"):
            ask(restarted)
    assert ask(restarted, "other").iris.reused == 3
    assert [each.name for each in restarted.pools()] == ["other", "shop"]
    restarted.delete_pool("shop")
    assert [each.name for each in restarted.pools()] == ["other"]


@pytest.mark.parametrize("writes", range(4))
def test_a_full_disk_at_any_write_refuses_the_upsert_and_leaves_the_pool_as_it_was(shop, monkeypatch, writes):
    before, left = ask(shop).answers, iter(range(writes))

    def fsync(descriptor):
        if next(left, None) is None:
            raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", fsync)
    with pytest.raises(IrisError, match=r"pools/shop cannot be written: No space left"):
        shop.upsert("shop", {"new": {"content": png(500)}})
    assert ask(shop).answers == before


@pytest.mark.parametrize("content", [{}, {"content": None}, {"content": ""}, {"content": []}])
@pytest.mark.parametrize("meta", [{}, {"meta": {"n": 77}}])
def test_an_upsert_without_content_never_erases_an_items_own(shop, content, meta):
    before = ask(shop, filter={"n": [1, 2]}).answers
    with pytest.raises(RequestError, match=r"items\.sku-1\.content: .* give its content too"):
        shop.upsert("shop", {"sku-2": {"content": "other"}, "sku-1": {**meta, **content}})
    assert ask(shop, filter={"n": [1, 2]}).answers == before


def test_an_item_that_never_had_content_is_its_id(shop):
    for number in (76, 77):
        shop.upsert("shop", {"lemon": {"meta": {"n": number}}, "twin": {"content": "lemon", "meta": {"n": 77}}})
    assert ask(shop, filter={"n": 77}).answers["q"].probabilities == {"lemon": 0.5, "twin": 0.5}


def test_filters_past_the_limit_are_refused_before_the_pool_is_opened(tiny_siglip_model):
    iris = Iris(tiny_siglip_model, max_filter_values=10)
    questions = {name: choice({"$pool": {"name": "none", "filter": {"a": [1] * 5, "b": 2}}})["q"] for name in "xy"}
    with pytest.raises(RequestError, match=r"12 values in filters; the limit is 10 \(max_filter_values\)") as refusal:
        iris.system_one("state", questions)
    assert refusal.value.status == 413
