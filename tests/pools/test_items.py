"""Reading and changing a pool's items, in the library and over HTTP alike."""

import datetime
import json
import math
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import httpx
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from iris_ray import Client, Iris, RequestError
from iris_ray.pipelines.pool_encoding import EncodingJob
from iris_ray.pools import edits, items
from iris_ray.pools.cells import read_numbers
from tests.commands import run_command
from tests.serve.local import listening
from tests.support import choice, png

MILK = {"price": 2.5, "stock": 3, "zip": "10115", "sizes": [2, 1], "tags": ["a, b"], "sale": False, "brand": "True"}


@pytest.fixture(params=["library", "client"])
def store(request, tiny_siglip_model, tmp_path):
    items = {f"p{n}": {"content": f"thing {n}", "meta": {"price": n, "aisle": "ab"[n % 2]}} for n in range(9)}
    iris = Iris(tiny_siglip_model, store=tmp_path / "store")
    iris.upsert("shop", items | {"a/../milk?": {"content": ["Milk", png(1), png(2)], "meta": MILK}})
    if request.param == "library":
        yield iris
        return
    with listening(tiny_siglip_model, store=tmp_path / "store") as server, Client(server.url) as client:
        yield client


def ask(iris, state="thing", **fields):
    return iris.system_one(state, choice({"$pool": {"name": "shop", **fields}})).answers["q"]


def test_an_item_comes_back_as_it_was_given(store):
    item = store.get_item("shop", "a/../milk?")
    assert (item.text, repr(item.meta)) == ("Milk", repr(dict(sorted(MILK.items()))))
    assert [store.get_picture("shop", each) for each in item.pictures] == [png(1), png(2)]
    for missing in (lambda: store.get_item("shop", "p9"), lambda: store.get_picture("shop", "0" * 64)):
        with pytest.raises(RequestError, match="has no") as refusal:
            missing()
        assert refusal.value.status == 404


def test_pages_of_items_hold_each_once_and_count_them_all(store):
    seen, after, filter = [], None, {"price": {"$gte": 2}, "id": {"$ne": "p5"}}
    while not seen or after:
        page = store.list_items("shop", filter=filter, limit=3, after=after)
        seen, after = [*seen, *page.items], page.next
        assert page.count == 7
    assert seen == ["a/../milk?", "p2", "p3", "p4", "p6", "p7", "p8"]
    assert (store.count_items("shop"), store.count_items("shop", filter={"aisle": "c"})) == (10, 0)


def test_an_answer_carries_its_items_and_its_pages_make_up_the_ranking(store):
    whole, pages = ask(store), [ask(store, top_k=4, offset=offset) for offset in (0, 4, 8, 12)]
    assert [each for page in pages for each in page.probabilities.items()] == [*whole.probabilities.items()]
    assert {(page.choice, page.null_probability) for page in pages} == {(whole.choice, whole.null_probability)}
    assert all([*page.items] == [*page.probabilities] for page in pages)
    assert whole.items["p3"].model_dump() == {"text": "thing 3", "meta": {"aisle": "b", "price": 3}}


def test_a_filter_that_matches_nothing_abstains(store):
    answer = ask(store, filter={"price": {"$gt": 99}})
    assert (answer.abstained, answer.null_probability, answer.probabilities, answer.items) == (True, 1, {}, {})


def test_an_update_changes_only_its_columns_and_the_next_question_sees_it(store, tmp_path):
    before, blocks = ask(store), sorted(tmp_path.glob("store/**/*.safetensors"))
    changes = {"Price": Decimal("99.5"), "aisle": None, "since": datetime.date(2026, 3, 1)}
    assert store.update_items("shop", {"p1": {"meta": changes}}).updated == 1
    assert store.get_item("shop", "p1").meta == {"price": 99.5, "since": "2026-03-01"}
    assert [*ask(store, filter={"price": {"$gt": 99}}).probabilities] == ["p1"]
    assert ask(store).probabilities == before.probabilities
    assert sorted(tmp_path.glob("store/**/*.safetensors")) == blocks


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ({"p9": {"meta": {"price": 1}}}, "has no item 'p9'"),
        ({"p2": {"meta": {"sizes": [1] * 1001}}}, "1,001 values"),
        ({"p2": {"meta": {"notes": "x" * 500_001}}}, "max_text_chars"),
        ({"p2": {"content": "new", "meta": {}}}, "content"),
        ({"p2": {"meta": {"price": {"$inc": 1}}}}, "give a string"),
        ({"p2": {"meta": dict.fromkeys(map(str, range(63)), 1)}}, "65 columns"),
    ],
)
def test_a_bad_update_changes_nothing(store, bad, cause):
    with pytest.raises(RequestError, match=cause):
        store.update_items("shop", {"p1": {"meta": {"price": 7}}, **bad})
    assert store.get_item("shop", "p1").meta["price"] == 1


def test_items_are_deleted_by_ids_or_by_a_filter_and_never_by_a_slip(store):
    slips = [{}, {"filter": {}}, {"ids": [], "filter": {"price": 1}}, {"ids": "p1"}]
    for slip in [*slips, {"filter": {"prize": {"$exists": False}}}, {"filter": {"$and": [{}]}}]:
        with pytest.raises(RequestError):
            store.delete_items("shop", **slip)
    assert store.delete_items("shop", ids=["p0", "p0", "p9"]).deleted == 1
    assert store.delete_items("shop", filter={"aisle": "b", "price": {"$gt": 1}}).deleted == 3
    assert sorted(ask(store).probabilities) == ["a/../milk?", "p1", "p2", "p4", "p6", "p8"]


def test_a_picture_cannot_run_as_the_servers_page_and_a_query_is_checked(tiny_siglip_model, tmp_path):
    svg = b'<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"><rect width="5" height="5"/></svg>'
    with listening(tiny_siglip_model, store=tmp_path) as server, Client(server.url) as client:
        client.upsert("shop", {"a": {"content": svg}})
        reply = httpx.get(f"{server.url}/v1/pools/shop/pictures/{client.get_item('shop', 'a').pictures[0]}")
        assert (
            reply.headers["content-type"] == "image/svg+xml" and "sandbox" in reply.headers["content-security-policy"]
        )
        queries = "filter={", "filter=[1]", "limit=10001", "limit=x", "price=3"
        assert [httpx.get(f"{server.url}/v1/pools/shop/items?{q}").status_code for q in queries] == [400, *[422] * 4]


def test_a_tables_columns_get_the_types_that_all_their_cells_have(shop):
    lines = ["a;Milk;1,50;TRUE;01067;7;1.200", "b;Tea;2;false;10115;7x;0,5", "c;Rice;;false;20095;8;"]
    shop.build(shop.table(lines, "id;title;price;sale;zip;size;weight"))
    iris = Iris.load(shop.model, store=shop.store)
    assert iris.get_item("shop", "a").meta == {"price": 1.5, "sale": True, "zip": "01067", "size": "7", "weight": 1200}
    assert iris.get_item("shop", "c").meta == {"sale": False, "zip": "20095", "size": "8"}
    iris.update_items("shop", {"b": {"meta": {"price": 1.125}}})
    assert [*iris.list_items("shop", filter={"price": {"$lt": 1.2}}).items] == ["b"]
    # The item stays the source's: its next build restores the price, or removes the item.
    assert shop.build(shop.table(lines, "id;title;price;sale;zip;size;weight"))["changed"] == 1
    assert iris.get_item("shop", "b").meta["price"] == 2


@pytest.mark.parametrize("suffix", [".jsonl", ".parquet"])
def test_a_table_that_has_types_gives_its_columns_back_as_they_were_saved(shop, suffix):
    metas = {
        "a": {"version": "1.10", "zip": "10115", "kg": 1.125, "box": [20, 10, 10], "sale": True, "tags": "new, eco"},
        "b": {"version": "1.1", "zip": "20095", "kg": 2, "box": [5], "sale": False, "tags": "TRUE"},
    }
    rows = [{"id": id, "title": id, **meta} for id, meta in metas.items()]
    if (source := shop.folder / f"items{suffix}").suffix == ".parquet":
        pq.write_table(pa.Table.from_pylist(rows), source)
    else:
        source.write_text("\n".join(map(json.dumps, rows)))
    shop.build(source)
    iris = Iris.load(shop.model, store=shop.store)
    returned = {id: item.meta for id, item in iris.list_items("shop").items.items()}
    assert json.dumps(returned, sort_keys=True) == json.dumps(metas, sort_keys=True)
    for filter in {"tags": "eco"}, {"kg": {"$lt": 1.5}}, {"version": "1.10"}, {"zip": 10115}:
        assert [*iris.list_items("shop", filter=filter).items] == ["a"]
    assert shop.build(source)["changed"] == 0


def test_parquets_own_types_come_back_as_jsons(shop):
    columns = {
        "id": ["a"],
        "title": ["Milk"],
        "code": pa.array(["7"]).dictionary_encode(),
        "price": [Decimal("19.900")],
        "limit": [float("inf")],
        "since": [datetime.date(2026, 3, 1)],
        "attrs": pa.array([[("size", "41"), ("tag", "b"), ("tag", "a")]], pa.map_(pa.string(), pa.string())),
    }
    pq.write_table(pa.table(columns), source := shop.folder / "items.parquet")
    shop.build(source)
    iris = Iris.load(shop.model, store=shop.store)
    meta = iris.list_items("shop", filter={"price": {"$lt": 20}}).items["a"].meta
    assert meta.pop("attrs.tag") == ["b", "a"]
    assert meta == {"code": "7", "price": 19.9, "limit": "inf", "since": "2026-03-01", "attrs.size": "41"}


def test_a_column_that_few_items_have_has_one_type(shop, monkeypatch):
    monkeypatch.setattr(items.ItemTable, "_sample", {})
    shop.build(shop.table(["a;Milk;7;1.200", "b;Tea;7x;0,5"], "id;title;size;weight"))
    assert Iris.load(shop.model, store=shop.store).get_item("shop", "a").meta == {"size": "7", "weight": 1200}


def test_prices_in_lakhs_come_back_as_numbers_and_lists_like_them_do_not(shop):
    shop.build(shop.table(["a;Phone;1,29,999;10,20,250", "b;Watch;25,000;25,50,100"], "id;title;price;packs"))
    listed = Iris.load(shop.model, store=shop.store).list_items("shop").items
    assert listed["a"].meta == {"price": 129_999, "packs": "10,20,250"} and listed["b"].meta["price"] == 25_000


@given(st.text("0015.,", min_size=1, max_size=7), st.booleans())
def test_the_short_cut_for_a_usual_cell_agrees_with_the_reader(text, has_decimal_comma):
    votes = ["0,5" if has_decimal_comma else "0.5"] * 2
    number = items._plain_number(text, has_decimal_comma)
    assert math.isnan(number) or number == read_numbers(pa.array([text, *votes], pa.large_string())).value_T[0]


@pytest.mark.slow
def test_processes_that_change_different_columns_of_an_item_lose_none(tiny_siglip_model, tmp_path):
    writers = [Iris(tiny_siglip_model, store=tmp_path) for _ in range(4)]
    writers[0].upsert("shop", {"a": {"content": "a"}})

    def change(number):
        writers[number % 4].update_items("shop", {"a": {"meta": {str(number): number}}})

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(change, range(24)))
    assert writers[0].get_item("shop", "a").meta == {str(number): number for number in range(24)}


@pytest.mark.parametrize("is_deleted", [False, True])
def test_an_update_takes_back_no_write_that_came_while_it_read(tiny_siglip_model, tmp_path, monkeypatch, is_deleted):
    one, other = (Iris(tiny_siglip_model, store=tmp_path) for _ in range(2))
    one.upsert("shop", {"a": {"content": "old"}})

    def meanwhile(*args, changed=edits._changed):
        other.delete_item("shop", "a") if is_deleted else other.upsert("shop", {"a": {"content": "new"}})
        return changed(*args)

    monkeypatch.setattr(edits, "_changed", meanwhile)
    one.update_items("shop", {"a": {"meta": {"price": 1}}})
    assert [each.text for each in one.list_items("shop").items.values()] == ([] if is_deleted else ["new"])


def test_a_build_and_its_undo_keep_the_columns_that_updates_set_meanwhile_and_nothing_else(shop, monkeypatch):
    def state():
        return {id: (each.text, each.meta) for id, each in iris.list_items("shop").items.items()}

    def update_meanwhile(job, log, encode=EncodingJob.encode_missing):
        iris.update_items("shop", {id: {"meta": {"stock": 7}} for id in "abc"})
        encode(job, log)

    shop.build(shop.table(["a,Old,10,1", "b,Gone,10,1", "c,Same,10,1"], header := "id,title,price,stock"))
    (iris := Iris.load(shop.model, store=shop.store)).update_items("shop", {"c": {"meta": {"price": 99}}})
    monkeypatch.setattr(EncodingJob, "encode_missing", update_meanwhile)
    shop.build(shop.table(["a,New,20,1", "c,Same,10,1"], header))
    assert state() == {"a": ("New", {"price": 20, "stock": 7}), "c": ("Same", {"price": 10, "stock": 7})}

    iris.update_items("shop", {"a": {"meta": {"stock": 3}}})
    assert not shop.run("undo", "shop").status
    assert state() == {
        "a": ("Old", {"price": 10, "stock": 3}),
        "b": ("Gone", {"price": 10, "stock": 7}),
        "c": ("Same", {"price": 99, "stock": 7}),
    }


def test_an_undo_brings_back_no_column_that_an_update_removed(shop):
    for price in 10, 20:
        (source := shop.folder / "items.jsonl").write_text(
            json.dumps({"id": "a", "title": "A", "price": price, "sale": True})
        )
        shop.build(source)
    (iris := Iris.load(shop.model, store=shop.store)).update_items("shop", {"a": {"meta": {"sale": None}}})
    assert not shop.run("undo", "shop").status
    assert iris.get_item("shop", "a").meta == {"price": 10}


def test_decide_asks_a_pool_where_a_build_leaves_it(shop, monkeypatch):
    shop.build()
    monkeypatch.setenv("IRIS_RAY_POOL_STORE", str(shop.store))
    decide = ("decide", "x", "--model", shop.model, "--pool")
    shown = run_command(*decide, "shop", "--filter", '{"id": {"$in": ["s1", "s2"]}, "colour": {"$ne": "blue"}}').out
    assert "s1  item 1  colour=red" in shown and "s2" not in shown
    assert "no item is left" in run_command(*decide, "shop", "--filter", '{"colour": "green"}').out
    assert "--filter is not valid JSON" in run_command(*decide, "shop", "--filter", "price<3").err
    assert "no pool 'shops'" in run_command(*decide, "shops").err
