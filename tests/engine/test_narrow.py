"""Large pools, which are kept in 16 bits and scored in two passes, against the same pools in fp32."""

import numpy as np
import pytest
import torch

from iris_ray import Iris
from iris_ray.bench.workloads import write_pool
from iris_ray.engine import narrow
from iris_ray.models.loading import load_model
from iris_ray.models.scoring import Probe
from iris_ray.pools import shards
from tests.models.families import FAMILIES
from tests.support import choice, png

ITEMS = 3000


@pytest.fixture(autouse=True)
def small(monkeypatch):
    monkeypatch.setattr(shards, "SHARD_ROWS", 512)
    monkeypatch.setattr(narrow, "RESCORED", 16)
    monkeypatch.setattr(narrow, "_SURE", 4)


@pytest.fixture(scope="module")
def hybrid(tmp_path_factory):
    FAMILIES["hybrid"].save(folder := tmp_path_factory.mktemp("hybrid"))
    return load_model(str(folder), device="cpu", precision="fp32")


@pytest.fixture(params=["tiny_siglip_model", "hybrid", "tiny_model"])
def model(request):
    return request.getfixturevalue(request.param)


def pool(**fields):
    return {"type": "choice", "criteria": {"$pool": {"name": "pool", **fields}}}


def ask(iris, state, **fields):
    return iris.system_one(state, {"q": pool(**fields)}, encoder="independent").answers["q"]


def wide_and_narrow(model, store, monkeypatch):
    ask(wide := Iris(model, store=store), "load it")
    monkeypatch.setattr(shards, "NARROW_FROM", 10)
    return wide, Iris(model, store=store)


def is_narrow(iris):
    loaded = iris.workers.pool_manager.resident["pool"]
    return all(isinstance(shard, shards.NarrowShard) for each in loaded.shards.values() for _, shard in each)


@pytest.mark.parametrize("categories", [None, 50, 2])
def test_the_best_are_those_of_fp32_in_the_same_order(model, categories, tmp_path, monkeypatch):
    like_SW = np.random.default_rng(0).standard_t(2, (5, model.info.width)).astype(np.float32)
    write_pool(str(tmp_path), model.info, "pool", ITEMS, like_SW / np.linalg.norm(like_SW, axis=1, keepdims=True))
    wide, ours = wide_and_narrow(model, tmp_path, monkeypatch)
    filter = categories and {"category": list(range(categories))}
    for state in "a cat", png(0), ["dogs", png(1)]:
        expected, answer = (ask(each, state, top_k=12, filter=filter) for each in (wide, ours))
        assert list(answer.probabilities) == list(expected.probabilities)
        assert answer.probabilities == pytest.approx(expected.probabilities, rel=0.02)
        assert answer.null_probability == pytest.approx(expected.null_probability, abs=2e-3)
    assert is_narrow(ours) and not is_narrow(wide)


def test_near_twins_that_the_high_bytes_cannot_part_are_all_read_in_full(tiny_siglip_model, tmp_path, monkeypatch):
    """One channel takes all the steps of the high bytes, so the first pass sees next to nothing of the others."""
    like_SW = 60 * np.eye(1, tiny_siglip_model.info.width, dtype=np.float32)
    write_pool(str(tmp_path), tiny_siglip_model.info, "pool", ITEMS, like_SW)
    wide, ours = wide_and_narrow(tiny_siglip_model, tmp_path, monkeypatch)
    for state in "a cat", "some dogs", png(0):
        assert list(ask(ours, state, top_k=3).probabilities) == list(ask(wide, state, top_k=3).probabilities)


def test_questions_share_one_pass_which_changes_no_bit(tiny_siglip_model, tmp_path, monkeypatch):
    write_pool(str(tmp_path), tiny_siglip_model.info, "pool", ITEMS)
    _, iris = wide_and_narrow(tiny_siglip_model, tmp_path, monkeypatch)
    passes, plain = [], narrow.rough_products
    monkeypatch.setattr(narrow, "rough_products", lambda *given: passes.append(given) or plain(*given))
    iris.system_one("", {f"q{n}": pool() | {"instructions": f"thing {n}"} for n in range(8)})
    ((rows, probes),) = passes
    assert len(probes) == 8
    for probe, together in zip(probes, plain(rows, probes), strict=True):
        assert torch.equal(together, *plain(rows, [probe]))


def test_the_integer_products_are_near_the_plain_ones_in_any_block():
    torch.manual_seed(0)
    values_NW = torch.randn(300, 70) + 3
    rows = [narrow.NarrowRows(*map(torch.from_numpy, shards._narrowed(each.numpy()))) for each in values_NW.split(128)]
    torch.testing.assert_close(narrow.gather(rows, torch.arange(300)), values_NW, atol=2e-4, rtol=0)
    plain = narrow.NarrowSet([], torch.zeros(300), shards=rows)
    probes = [Probe(torch.randn(70)), Probe(torch.randn(37), slice(10, 47)), Probe(torch.randn(70))]
    for probe, ours in zip(probes, narrow.rough_products(rows, probes), strict=True):
        for expected in plain.times(*probe), values_NW[:, probe.block] @ probe.vector_D:
            assert (ours - expected).norm() < 0.03 * (expected - expected.mean()).norm()


@pytest.mark.slow
def test_a_pool_that_grows_and_shrinks_across_the_line_answers_as_one_that_was_just_loaded(
    model, tmp_path, monkeypatch
):
    monkeypatch.setattr(shards, "NARROW_FROM", 10)
    monkeypatch.setattr(shards, "SHARD_ROWS", 4)
    iris, forms = Iris(model, store=tmp_path), []
    iris.upsert("pool", {f"i{n}": {"content": ["words", n, png(n)]} for n in range(8)})
    for step in range(8, 16):
        if step < 12:
            iris.upsert("pool", {f"i{step}": {"content": png(step) if step % 2 else f"words {step}"}})
        else:
            iris.delete_item("pool", f"i{step - 12}")
        assert ask(iris, "words 3") == ask(Iris(model, store=tmp_path), "words 3")
        forms.append(is_narrow(iris))
    assert forms == [False, True, True, True, True, True, False, False]


def test_an_option_that_a_large_pool_holds_is_not_encoded_again(tiny_siglip_model, tmp_path, monkeypatch):
    monkeypatch.setattr(shards, "NARROW_FROM", 2)
    Iris(tiny_siglip_model, pool_store=tmp_path).upsert("pool", {f"i{n}": {"content": png(n)} for n in range(5)})
    ask(iris := Iris(tiny_siglip_model, pool_store=tmp_path), "load it")
    reply, expected = (each.system_one("x", choice([png(3), png(1)])) for each in (iris, Iris(tiny_siglip_model)))
    assert reply.iris.encoded == 0
    assert reply.answers["q"].probabilities == pytest.approx(expected.answers["q"].probabilities, abs=1e-3)
