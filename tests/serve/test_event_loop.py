"""A gateway's event loop only passes messages, so /health is answered whatever a request takes."""

import asyncio
import gzip
import inspect
import json
import sys
import threading
from pathlib import Path

import httpx
import pytest

import iris_ray
from iris_ray.engine import candidates
from iris_ray.engine.library import run_sync
from iris_ray.serve import bodies
from iris_ray.serve.executor import RequestExecutor
from tests.serve.local import build
from tests.support import choice, inline, png

PACKAGE = Path(iris_ray.__file__).parent
BODY = {
    "state": "<page>",
    "questions": choice(["<a>", "<cut>", "text"]) | {"pool": choice({"$pool": {"name": "shop"}})["q"]},
    "assets": {"<a>": inline(png(0)), "<page>": inline(png(1, (99, 99)))},
    "crops": {"<cut>": {"asset": "<page>", "box": [9, 9, 30, 30]}},
}
ITEMS = {"items": {"a": {"content": "<a>"}}, "assets": {"<a>": inline(png(2))}}


@pytest.fixture
def client(tiny_siglip_model, tmp_path):
    """Its workers run elsewhere, as a gateway's do."""
    api, workers = build(tiny_siglip_model, store=tmp_path / "store", record=tmp_path / "recording")

    def elsewhere(method):
        return lambda *args, **kwargs: asyncio.to_thread(lambda: run_sync(method(*args, **kwargs)))

    for name, method in inspect.getmembers(workers, inspect.iscoroutinefunction):
        setattr(workers, name, elsewhere(method))
    return httpx.AsyncClient(transport=httpx.ASGITransport(api), base_url="http://127.0.0.1")


def test_no_route_computes_or_reads_a_file_on_the_loop(client):
    called = set()

    def note(frame, event, function):
        if event == "call":
            called.add((Path(frame.f_code.co_filename), frame.f_code.co_name))

    async def use_every_route():
        await client.put("/v1/pools/shop/items", json=ITEMS)
        compressed = gzip.compress(json.dumps(BODY).encode())
        reply = await client.post("/v1/systemone", content=compressed, headers={"Content-Encoding": "gzip"})
        id = reply.json()["iris"]["recording"]
        shown = [{"question": "q", "names": ["p0"]}, {"question": "pool", "names": ["a"]}]
        recorded = f"/inspector/recordings/{id}"
        paths = "/", "/health", "/metrics", "/v1/pools", "/inspector/recordings", "/inspector/queue", recorded
        return [
            await client.post("/v1/feedback", json={"recording": id, "question": "pool", "expected": "a"}),
            *[await client.post("/inspector/views", json=BODY | {"shown": each}) for each in shown],
            *[await client.post(f"{recorded}/views", json=each | {"as_recorded": True}) for each in shown],
            await client.post("/inspector/ask?record=true&shuffle=true", json=BODY),
            await client.post(f"/inspector/ask?record=true&earlier={id}", json=BODY),
            await client.post(f"{recorded}/ask?effort=high"),
            await client.post("/inspector/boxes", files={"request": '{"name": "b.csv"}', "file": "1,2,3,4"}),
            *[await client.get(path) for path in (*paths, f"{recorded}/thumbnail")],
            await client.delete(f"/v1/feedback/{id}?question=pool"),
            await client.delete("/v1/pools/shop"),
        ]

    asyncio.run(use_every_route())  # FastAPI reads the source of a route when it first runs.
    sys.setprofile(note)  # For this thread alone.
    try:
        responses = asyncio.run(use_every_route())
    finally:
        sys.setprofile(None)
    assert {each.status_code for each in responses} == {200}
    ours = {(file.relative_to(PACKAGE).parts[0], name) for file, name in called if file.is_relative_to(PACKAGE)}
    assert ("serve", "system_one") in ours
    assert {name for package, name in ours if package != "serve"} <= {"question_named", "status"}
    heavy = {"decode", "of", "as_text", "_files", "_with_files", "_listed_items", "_shuffled"}
    assert not heavy & {name for _, name in ours}
    assert not {"model_dump_json", "read_bytes"} & {name for _, name in called}


def test_health_and_other_requests_are_answered_while_one_is_being_worked_on(client, monkeypatch):
    entered, may_end, count_pixels = threading.Event(), threading.Event(), candidates.count_pixels

    def slow(*arguments):
        entered.set()
        assert may_end.wait(60)
        return count_pixels(*arguments)

    async def scenario():
        large = asyncio.create_task(client.put("/v1/pools/shop/items", json=ITEMS))
        await asyncio.to_thread(entered.wait, 60)
        small = {"state": "x", "questions": choice(["a"])}
        others = await client.get("/health"), await client.post("/v1/systemone", json=small)
        may_end.set()
        return *others, await large

    monkeypatch.setattr(candidates, "count_pixels", slow)
    assert [each.status_code for each in asyncio.run(scenario())] == [200] * 3


def test_a_cancelled_request_cancels_its_call_and_makes_no_more():
    calls = []

    class Workers:
        async def score(self, request):
            calls.append(request)
            try:
                await asyncio.Event().wait()
            finally:
                calls.append("ended")

    async def work(workers):
        for request in "first", "second":
            await workers.score(request)

    async def scenario():
        task = asyncio.create_task(RequestExecutor(1).run_coroutine(work, Workers()))
        while not calls:
            await asyncio.sleep(0.01)
        task.cancel()
        await asyncio.wait([task])
        return task.cancelled()

    assert asyncio.run(scenario()) and calls == ["first", "ended"]


def test_few_compressed_bodies_are_unpacked_at_once_and_a_small_request_passes_them(tiny_siglip_model, monkeypatch):
    api, entered, may_end, decode = build(tiny_siglip_model)[0], [], threading.Event(), bodies.decode
    body = json.dumps({"state": "x", "questions": choice(["a"])}).encode()

    def blocked(data, headers, settings):
        if "content-encoding" in headers:
            entered.append(data)
            may_end.wait()
        return decode(data, headers, settings)

    async def scenario():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(api), base_url="http://127.0.0.1") as client:
            packed = {"content": gzip.compress(body), "headers": {"Content-Encoding": "gzip"}}
            waiting = asyncio.gather(*(client.post("/v1/systemone", **packed) for _ in range(20)))
            try:
                while len(entered) < 6:
                    await asyncio.sleep(0.01)
                small, at_once = await client.post("/v1/systemone", content=body), len(entered)
            finally:
                may_end.set()
            return at_once, {each.status_code for each in (small, *await waiting)}

    monkeypatch.setattr(bodies, "decode", blocked)
    assert asyncio.run(scenario()) == (6, {200})
