import asyncio
import inspect
import io
import socket
import threading
from unittest.mock import AsyncMock, Mock

import pytest
from PIL import Image

from iris_ray import AsyncClient, Client, IrisError, RequestError
from iris_ray.client import uploads
from iris_ray.datasets.recording import RecordingStore
from iris_ray.errors import StoreError
from iris_ray.serve.local import free_port
from tests.serve.local import listening
from tests.support import choice, pictures, png


def call(url, method, *args, **options):
    async def once():
        async with AsyncClient(url, **options) as client:
            return await getattr(client, method)(*args)

    return asyncio.run(once())


def test_it_has_every_method_of_the_client_as_a_coroutine_with_the_same_signature():
    names = [name for name in dir(Client) if not name.startswith("_")]
    assert "system_one" in names and names == [name for name in dir(AsyncClient) if not name.startswith("_")]
    for name in set(names) - {"reads"}:
        ours, theirs = getattr(AsyncClient, name), getattr(Client, name)
        assert inspect.iscoroutinefunction(ours) and not inspect.iscoroutinefunction(theirs)
        assert inspect.signature(ours) == inspect.signature(theirs)


def test_a_correction_is_withdrawn(tiny_siglip_model, tmp_path):
    kept = RecordingStore(tmp_path)
    with listening(tiny_siglip_model, record=tmp_path) as server, Client(server.url) as client:
        client.feedback(reply := client.system_one("x", choice(pictures(2))), "p1")
        assert kept.counts() == (1, 1)
        call(server.url, "withdraw_feedback", reply)
        assert kept.counts() == (1, 0)


def test_it_answers_as_the_client_does_and_uploads_a_picture_once(tiny_siglip_model, tmp_path):
    files = pictures(3)

    async def work(url):
        async with AsyncClient(url) as client:
            reply = await client.system_one("x", choice(files))
            await client.feedback(reply, "p1")
            await client.upsert("shop", {"a": {"content": "a"}, "b": {"content": "b"}})
            await client.delete_item("shop", "a")
            return reply, await client.pools(), await client.reads

    with listening(tiny_siglip_model, store=tmp_path / "store", record=tmp_path) as server:
        reply, pools, reads = asyncio.run(work(server.url))
        assert reply.answers == Client(server.url).system_one("x", choice(files)).answers
    assert [sum(body.count(data) for body in server.bodies) for data in files] == [1, 1, 1]
    assert ([(each.name, each.items) for each in pools], reads) == ([("shop", 1)], "pixels")


def test_tasks_share_it_and_a_pillow_image_that_is_not_loaded_yet(tiny_siglip_model):
    photo = Image.open(io.BytesIO(png(0, (600, 600))))

    async def work(url):
        async with AsyncClient(url) as client:
            return await asyncio.gather(*(client.system_one("x", choice({f"n{n}": photo})) for n in range(6)))

    with listening(tiny_siglip_model) as server:
        assert [each.answers["q"].choice for each in asyncio.run(work(server.url))] == [f"n{n}" for n in range(6)]


def test_pictures_are_read_off_the_event_loop(tiny_siglip_model, monkeypatch):
    threads, read = set(), uploads.file_bytes
    monkeypatch.setattr(uploads, "file_bytes", lambda each: threads.add(threading.current_thread()) or read(each))
    with listening(tiny_siglip_model) as server:
        call(server.url, "system_one", "x", choice(pictures(2)))
    assert threads and threading.current_thread() not in threads


def test_it_retries_and_fails_as_the_client_does(tiny_siglip_model, monkeypatch):
    monkeypatch.setattr(AsyncClient, "_sleep", sleep := AsyncMock())
    monkeypatch.setattr("iris_ray.pools.manager.PoolManager.describe", Mock(side_effect=StoreError("it is down")))
    with listening(tiny_siglip_model, api_key="key") as server:
        with pytest.raises(RequestError, match="API key"):
            call(server.url, "pools")
        with pytest.raises(IrisError, match="503: it is down"):
            call(server.url, "pools", api_key="key")
    assert [each.args for each in sleep.await_args_list] == [(1,), (2,), (4,)]
    with pytest.raises(IrisError, match="iris-ray serve"):
        call(f"http://127.0.0.1:{free_port()}", "pools")


def test_a_call_to_a_silent_server_times_out_or_is_cancelled():
    async def cancelled(url):
        async with AsyncClient(url) as client:
            await asyncio.wait_for(client.pools(), 0.05)

    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(IrisError, match=r"(?i)time"):
            call(url, "pools", timeout=0.05)
        with pytest.raises(TimeoutError):
            asyncio.run(cancelled(url))
