"""From a served request, through feedback, to records."""

import os
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from fastapi.routing import iter_route_contexts
from fastapi.testclient import TestClient
from prometheus_client.parser import text_string_to_metric_families

from iris_ray import Client, RequestError
from iris_ray.datasets.recording import QueuePlace, RecordingStore
from iris_ray.errors import StoreError
from iris_ray.media.cache import asset_pictures
from iris_ray.protocol.record_files import read_rows
from iris_ray.protocol.records import parse_record
from iris_ray.protocol.requests import parse_request
from iris_ray.protocol.settings import Settings
from tests.clusters import until
from tests.commands import DataCommand
from tests.serve.local import build, listening
from tests.support import choice, inline, pictures, png


@pytest.fixture
def recording(tiny_model, tmp_path):
    @contextmanager
    def serve(**values):
        values = {"record": tmp_path / "kept", "store": tmp_path / "store", **values}
        with listening(tiny_model, **values) as server, Client(server.url) as client:
            yield client

    return serve


def exported(folder):
    (converter := DataCommand(folder))("recording", folder / "kept")
    return [parse_record(row, Settings(), crop_margin=None) for row in read_rows(converter.out)]


def keys(request, name):
    question = request.questions[name]
    return request.state.key, question.instructions.key, {name: each.key for name, each in question.options.items()}


@pytest.mark.slow
def test_a_record_shows_the_model_what_the_request_did(recording, tmp_path):
    state = {"task": 'say "<hi>"\n', "photo": png(0)}
    questions = choice(["<cut> Buy", "<off> Gone", {"photo": png(1), "price": 3}, "plain", None]) | {
        "noul": {"type": "noul", "instructions": ["Is it", png(2)], "criteria": {"true": "it is"}},
        "score": {"type": "score", "instructions": "How?", "criteria": ["low", png(3)]},
        "text": {"type": "text", "instructions": "Type"},
    }
    assets, boxes = {"<p>": png(4, (200, 200))}, {"<cut>": [20, 20, 30, 30], "<off>": [0, 0, 0, 0]}
    crops = {name: {"asset": "<p>", "box": box, "scale": 2, "margin": 3} for name, box in boxes.items()}
    with recording() as client:
        client.system_one("never corrected", choice(["a"]))
        reply = client.system_one(state, questions, assets=assets, crops=crops)
        for name, expected in ("q", "p1"), ("q", ["p0", "p2"]), ("noul", "yes"), ("score", 1), ("text", "hello"):
            client.feedback(reply, expected, question=name)
    records = {each.id.partition("/")[2]: each for each in exported(tmp_path)}
    served = parse_request(
        {"state": state, "questions": questions, "crops": crops},
        Settings(),
        None,
        asset_pictures(assets),
        crop_margin=None,
    )
    assert {name: keys(each.request, "question") for name, each in records.items()} == {
        n: keys(served, n) for n in questions
    }
    assert [records[name].target.probabilities for name in ("q", "noul", "score")] == [
        {"p0": 0.5, "p2": 0.5},
        {"true": 1},
        {"1": 1},
    ]
    assert records["text"].target.text == "hello" and not any(each.request.warnings for each in records.values())


def test_a_question_asked_again_stays_in_one_group(recording, tmp_path):
    with recording() as client:
        for state, options, group in ("x", "ab", None), ("x", "ba", None), ("y", "ab", None), ("y", "ab", "mine"):
            client.feedback(reply := client.system_one(state, choice(dict.fromkeys(options))), None, group=group)
        client.feedback(reply, "a")
    groups = [each.group for each in exported(tmp_path)]
    assert groups[0] == groups[1] != groups[2] and groups[3] == "mine"


def test_a_pool_question_becomes_its_listed_items_and_the_right_one(recording, tmp_path):
    with recording() as client:
        client.upsert("shop", {f"i{n}": {"content": [data, "name"]} for n, data in enumerate(pictures(6))})
        reply = client.system_one("x", choice({"$pool": {"name": "shop", "top_k": 2}}))
        listed = set(reply.answers["q"].probabilities)
        right = min({f"i{n}" for n in range(6)} - listed)
        with pytest.raises(RequestError, match="no item 'nope'"):
            client.feedback(reply, "nope")
        client.feedback(reply, right)
        client.delete_pool("shop")
    (record,) = exported(tmp_path)
    assert set(record.question.options) == listed | {right} and record.target.probabilities == {right: 1}
    assert record.question.options[right].pictures[0].source.read_bytes() == png(int(right[1]))


def test_a_pool_record_holds_the_items_as_they_were_asked(recording, tmp_path):
    with recording() as client:
        client.upsert("shop", {f"i{n}": {"content": [data, "name"]} for n, data in enumerate(pictures(2))})
        replies = [client.system_one(each, choice({"$pool": {"name": "shop"}})) for each in "xy"]
        client.upsert("shop", {"i0": {"content": png(9)}})
        client.feedback(replies[0], "i0")
        client.delete_pool("shop")
        client.feedback(replies[1], "i0")
    assert [each.question.options["i0"].pictures[0].source.read_bytes() for each in exported(tmp_path)] == [png(0)] * 2


def test_a_request_keeps_only_the_best_items_that_fit_and_no_record_holds_a_changed_one(recording, tmp_path):
    with recording(record_bytes=2**26) as client:  # It leaves a request 64 KiB.
        client.upsert("shop", {f"i{n}": {"content": png(n).ljust(25_000, b"\0")} for n in range(5)})
        reply = client.system_one("x", choice({"$pool": {"name": "shop"}}))
        shares = reply.answers["q"].probabilities
        *kept, same, replaced, deleted = sorted(shares, key=shares.get, reverse=True)
        assert list(RecordingStore(tmp_path / "kept").entry(reply.iris.recording).listed["q"]) == kept
        client.upsert("shop", {replaced: {"content": png(9)}})
        client.delete_item("shop", deleted)
        for id in replaced, deleted:
            with pytest.raises(RequestError, match=f"did not keep the item '{id}'"):
                client.feedback(reply, id)
        client.feedback(reply, same)
    (record,) = exported(tmp_path)
    assert set(record.question.options) == {*kept, same}


def test_a_correction_of_a_long_answer_copies_the_best_items_and_leaves_the_queue(recording, tmp_path):
    with recording(record_bytes=2**20) as client:
        client.upsert("shop", {f"i{n}": {"content": png(n).ljust(20_000, b"\0")} for n in range(60)})
        waiting = client.system_one("x", choice(["a"])).iris.recording
        reply = client.system_one("x", choice({"$pool": {"name": "shop", "top_k": 60}}))
        shares = reply.answers["q"].probabilities
        *ranked, last = sorted(shares, key=shares.get, reverse=True)
        with pytest.raises(RequestError, match="max_options"):
            client.feedback(reply, [f"i{n}" for n in range(Settings().max_options + 1)])
        client.feedback(reply, last)
    (record,) = exported(tmp_path)
    assert set(record.question.options) == {*ranked[:16], last}
    assert RecordingStore(tmp_path / "kept").entry(waiting).id == waiting


def test_a_pool_that_has_lost_a_picture_costs_the_recording_only_that_item(recording, tmp_path):
    with recording() as client:
        client.upsert("shop", {"lost": {"content": png(0)}, "kept": {"content": "words"}})
        shutil.rmtree(tmp_path / "store/pools/shop/pictures")
        id = client.system_one("x", choice({"$pool": {"name": "shop"}})).iris.recording
    assert RecordingStore(tmp_path / "kept").entry(id).listed == {"q": {"kept": ["words"]}}


def test_a_filter_that_matched_nothing_is_recorded_and_left_out_of_the_queue(recording, tmp_path):
    pool = {"name": "shop", "offset": 1, "filter": {"price": {"$gt": 9}}}
    with recording() as client:
        client.upsert("shop", {"a": {"content": "words", "meta": {"price": 1}}})
        id = client.system_one("x", choice({"$pool": pool})).iris.recording
        with pytest.raises(RequestError, match="offered no item"):
            client.feedback(id, None)
    kept = RecordingStore(tmp_path / "kept")
    assert kept.entry(id).request["questions"]["q"]["criteria"]["$pool"] == pool | {"top_k": 10}
    assert len(kept.latest(9, 0)) == 1 and kept.queue(9, kept.rank(), QueuePlace()) == []


def test_a_withdrawn_correction_is_not_exported_and_its_group_stays(tiny_siglip_model, tmp_path):
    http, kept = TestClient(build(tiny_siglip_model, record=tmp_path)[0]), RecordingStore(tmp_path)
    asked = {"state": "x", "questions": choice(["a", "b"]) | {"other": choice(["a"])["q"]}}
    id = http.post("/v1/systemone", json=asked).json()["iris"]["recording"]
    http.post("/v1/feedback", json={"recording": id, "question": "q", "expected": "p0", "group": "mine"})
    assert [http.delete(f"/v1/feedback/{each}").status_code for each in (id, "nope")] == [422, 404]
    assert kept.counts() == (1, 1)
    for _ in range(2):
        assert http.delete(f"/v1/feedback/{id}?question=q").json() == {"recording": id, "question": "q"}
    assert list(kept.records()) == []
    http.post("/v1/feedback", json={"recording": id, "question": "q", "expected": "p1"})
    assert [(each["expected"], each["group"]) for _, each in kept.records()] == [("p1", "mine")]


@pytest.mark.parametrize("release", ["b4bd673", "format-1"])
def test_a_released_recording_is_listed_queued_and_shown(tiny_siglip_model, tmp_path, monkeypatch, release):
    shutil.copytree(Path(__file__).parents[1] / "released" / release / "recording", folder := tmp_path / "kept")
    monkeypatch.setattr("iris_ray.datasets.recording._RANKED_AT_ONCE", 1)
    http = TestClient(build(tiny_siglip_model, record=folder, store=tmp_path / "store")[0])
    rows, before = http.get("/inspector/recordings").json()["rows"], list(RecordingStore(folder).records())
    waiting = {each["id"] for each in http.get("/inspector/queue").json()["rows"]}
    assert rows and waiting == {each["id"] for each in rows if each["corrected"] < each["questions"]}
    for row in rows:
        path = f"/inspector/recordings/{row['id']}"
        for name, answer in http.get(path).json()["reply"]["answers"].items():
            shown = {"question": name, "names": list(answer.get("probabilities", ())), "as_recorded": True}
            views = http.post(f"{path}/views", json=shown).json()
            assert [*views["options"], *views["not_kept"]] == shown["names"]
    assert list(RecordingStore(folder).records()) == before


def test_pictures_that_only_the_memory_knows_are_fetched_for_the_recording(recording, tmp_path):
    with recording(record=None) as client:
        client.system_one("x", choice(pictures(2)))
    with recording(record_bytes=2**18) as client:
        assert not client.system_one("too large", choice([png(9) + os.urandom(2**18)])).iris.recording
        client.feedback(reply := client.system_one("x", choice(pictures(2))), "p0")
    assert reply.iris.encoded == 0 and len(exported(tmp_path)) == 1


@pytest.mark.slow
def test_the_budget_drops_the_oldest_and_never_a_correction(recording, tmp_path):
    def ask(client, size=30_000):
        return client.system_one("x", choice([png(0), png(1) + os.urandom(size)]))

    with recording(record_bytes=2**18) as client:
        client.feedback(ask(client), "p1")
        replies = [ask(client) for _ in range(12)]
        assert "record_bytes" in ask(client, 2**18).iris.warnings[-1]
        with pytest.raises(RequestError, match="make room") as caught:
            client.feedback(replies[0], "p0")
        client.feedback(replies[-2], "p0")
        corrected = 2
        while (reply := ask(client)).iris.recording:
            client.feedback(reply, "p0")
            corrected += 1
    assert caught.value.status == 404 and "corrected requests leave no room" in reply.iris.warnings[-1]
    assert len(exported(tmp_path)) == corrected and (tmp_path / "kept/recording.sqlite").stat().st_size <= 2**18


@pytest.mark.slow
def test_a_failed_recording_never_fails_a_decision(recording, tmp_path):
    with recording() as client:
        first = client.system_one("x", choice(pictures(2)))
        (tmp_path / "kept/recording.sqlite").write_bytes(b"damaged" * 999)
        broken = client.system_one("x", choice(pictures(2)))
        assert broken.answers == first.answers and not broken.iris.recording
        assert "was not recorded" in broken.iris.warnings[-1]
        shutil.rmtree(tmp_path / "kept")
        assert client.system_one("x", choice(pictures(2, first=5))).iris.recording
        with closing(sqlite3.connect(tmp_path / "kept/recording.sqlite")) as other:
            other.execute("begin exclusive")
            assert "took more than" in client.system_one("x", choice(["a"])).iris.warnings[-1]


@pytest.mark.slow
def test_health_and_metrics_show_a_recording_that_is_full_or_failing(tiny_siglip_model, tmp_path):
    http, file = (
        TestClient(build(tiny_siglip_model, record=tmp_path, record_bytes=2**17)[0]),
        tmp_path / "recording.sqlite",
    )

    def ask(size=30_000):
        body = {"state": "x", "questions": choice(["<a>"]), "assets": {"<a>": inline(png(0) + os.urandom(size))}}
        return http.post("/v1/systemone", json=body).json()["iris"].get("recording")

    def metric(name):
        samples = (each for f in text_string_to_metric_families(http.get("/metrics").text) for each in f.samples)
        return {
            each.labels.get("state") or each.labels.get("outcome"): each.value for each in samples if each.name == name
        }

    def state():
        health = http.get("/health")
        assert health.status_code == 200  # Decisions go on, so no probe may restart the server.
        shown = health.json()["recording"]
        assert metric("iris_recording_state") == {"ok": 0, "full": 0, "failing": 0, shown: 1}
        return shown

    assert not ask(2**17) and state() == "ok"  # That was the request's fault.
    kept = 0
    while id := ask():
        assert state() == "ok"
        kept += http.post("/v1/feedback", json={"recording": id, "expected": "p0"}).is_success
    assert state() == "full"
    assert metric("iris_recorded_requests_total") == {"kept": kept, "lost": 2}
    assert metric("iris_recording_bytes") == {None: file.stat().st_size}
    assert metric("iris_recording_budget_bytes") == {None: 2**17}
    file.write_bytes(b"damaged" * 999)
    assert not ask() and state() == "failing"
    file.unlink()
    assert ask() and state() == "ok"
    with closing(sqlite3.connect(file)) as other:
        other.execute("begin exclusive")
        assert not ask()
        until(lambda: state() == "failing")


def test_a_full_disk_is_a_full_recording(tiny_siglip_model, tmp_path, monkeypatch):
    http, connect = TestClient(build(tiny_siglip_model, record=tmp_path)[0]), sqlite3.connect

    def with_no_room(*arguments, **options):
        (db := connect(*arguments, **options)).execute("pragma max_page_count = 1")
        return db

    monkeypatch.setattr(sqlite3, "connect", with_no_room)
    assert http.post("/v1/systemone", json={"state": "x", "questions": choice(["a"])}).status_code == 200
    assert http.get("/health").json() == {"status": "ok", "recording": "full"}


@pytest.mark.parametrize(
    ("change", "status", "message"),
    [
        ({"expected": "c"}, 422, "is not offered"),
        ({"expected": {"p0": 2}}, 422, "sum to more than 1"),
        ({"expected": ...}, 422, "required"),
        ({"question": ...}, 422, "'q', 'other'"),
        ({"question": "nope"}, 422, "'q', 'other'"),
        ({"recording": "nope"}, 404, "no recorded request"),
        ({"answer": "p0"}, 422, "answer"),
    ],
)
def test_bad_feedback_is_refused(tiny_siglip_model, tmp_path, change, status, message):
    http = TestClient(build(tiny_siglip_model, record=tmp_path)[0])
    asked = {"state": "x", "questions": choice(["a", "b"]) | {"other": choice(["a"])["q"]}}
    body = {
        "recording": http.post("/v1/systemone", json=asked).json()["iris"]["recording"],
        "question": "q",
        "expected": "p0",
    }
    response = http.post("/v1/feedback", json={name: v for name, v in (body | change).items() if v is not ...})
    assert response.status_code == status and message in response.text and RecordingStore(tmp_path).counts() == (1, 0)


def test_the_recording_needs_the_key(tiny_siglip_model, tmp_path):
    http = TestClient(build(tiny_siglip_model, record=tmp_path, api_key="secret")[0])
    gets = [f"inspector/{each}" for each in ("about", "queue", "recordings", "recordings/x", "recordings/x/thumbnail")]
    posts = [f"inspector/{each}" for each in ("pictures", "boxes", "ask", "views", "recordings/x/ask")]
    posts += ["inspector/recordings/x/views", "v1/feedback"]
    responses = *map(http.get, gets), *map(http.post, posts), http.delete("v1/feedback/x")
    assert {each.status_code for each in responses} == {401}


def test_no_route_declares_a_body_which_fastapi_would_read_before_the_key_and_the_limits(tiny_siglip_model, tmp_path):
    http = TestClient(build(tiny_siglip_model, record=tmp_path, max_body_bytes=2**16)[0])
    routes = {(each.path, *each.methods): each for each in iter_route_contexts(http.app.routes) if each.methods}
    assert ("/inspector/recordings/{id}/views", "POST") in routes
    assert not [name for name, each in routes.items() if getattr(each, "body_field", None)]
    assert http.post("/inspector/recordings/x/views", json={"question": "q" * 2**16, "names": []}).status_code == 413


def test_an_export_says_why_it_has_nothing(recording, tmp_path):
    converter = DataCommand(tmp_path)
    assert "holds no recording" in converter.error("recording", tmp_path / "kept")
    with recording() as client:
        client.system_one("x", choice(["a"]))
    assert "none of the 1 requests" in converter.error("recording", tmp_path / "kept")
    with closing(sqlite3.connect(tmp_path / "kept/recording.sqlite")) as db:
        db.execute("pragma user_version = 2")
    assert "has format 2" in converter.error("recording", tmp_path / "kept")
    with pytest.raises(StoreError, match="local folder"):
        RecordingStore("s3://bucket/kept")


def test_a_read_that_hangs_shows_as_failing_since_every_write_waits_behind_it(tmp_path):
    (kept := RecordingStore(tmp_path)).check_writable()
    with closing(sqlite3.connect(kept.file)) as other, ThreadPoolExecutor() as threads:
        other.execute("begin exclusive")
        reading = threads.submit(kept.latest, 1, 0)
        until(lambda: kept.status.state == "failing")
        other.rollback()
    assert reading.result() == [] and kept.status.state == "ok"
