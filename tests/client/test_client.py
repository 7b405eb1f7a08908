from unittest.mock import Mock

import pytest

from iris_ray import Client, Iris, IrisError, RequestError
from iris_ray.errors import StoreError
from iris_ray.serve.local import free_port
from tests.media.profiles import DISPLAY_P3
from tests.serve.local import listening
from tests.support import choice, noise, pictures, png, saved, truncated_png


@pytest.fixture(params=["tiny_siglip_model", "tiny_model"])
def model(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def server(model, tmp_path):
    with listening(model, store=tmp_path / "store") as running:
        yield running


def upload_counts(server, files):
    """How often each file has travelled since the last look."""
    counts = [sum(body.count(data) for body in server.bodies) for data in files]
    server.bodies.clear()
    return counts


def test_always_upload_sends_known_pictures_again_and_needs_no_second_round(tiny_siglip_model):
    files = pictures(3)
    with listening(tiny_siglip_model) as server, Client(server.url, always_upload=True) as client:
        assert [client.system_one("x", choice(files)).iris.encoded for _ in range(2)] == [3, 0]
        assert (upload_counts(server, files), server.statuses) == ([2, 2, 2], [200, 200])


@pytest.mark.parametrize(("options", "pauses"), [({}, [1, 2, 4]), ({"max_retries": 0}, [])])
def test_an_unavailable_server_is_retried_with_growing_pauses(tiny_siglip_model, monkeypatch, options, pauses):
    slept = []
    monkeypatch.setattr(Client, "_sleep", slept.append)
    monkeypatch.setattr("iris_ray.pools.manager.PoolManager.describe", Mock(side_effect=StoreError("it is down")))
    with listening(tiny_siglip_model) as server, Client(server.url, **options) as client:
        with pytest.raises(IrisError, match="503: it is down"):
            client.pools()
        assert (slept, len(server.statuses)) == (pauses, 1 + len(pauses))


def test_a_long_number_and_a_corrected_picture_reach_the_server_as_they_reach_the_library(
    tiny_siglip_model, tiny_siglip, tmp_path
):
    long, photo = 89441000301234567891, saved(noise(0), icc_profile=DISPLAY_P3)
    request = {"sim": long}, choice([photo, png(1)]) | {"level": {"type": "score", "criteria": [[long], "none"]}}
    with listening(tiny_siglip_model, record=tmp_path) as server:
        first, again = (Client(server.url).system_one(*request) for _ in range(2))
        assert upload_counts(server, [photo]) == [1]
    assert again.iris.recording and again.answers["level"].legend["0"] == [long]
    expected = tiny_siglip.system_one(*request).answers["q"].probabilities
    assert first.answers["q"].probabilities == pytest.approx(expected, abs=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("effort", ["low", "auto", "high"])
def test_a_file_travels_only_while_the_server_lacks_it(server, effort):
    photo, *files = pictures(22)
    Client(server.url).system_one(["like", photo], choice(files[:20]), effort=effort)
    assert len(server.bodies) == 2 and upload_counts(server, [photo, *files]) == [1] * 21 + [0]
    reply = Client(server.url).system_one(["again", photo], choice([*files, files[20]]), effort=effort)
    assert upload_counts(server, [photo, *files]) == [0] * 21 + [1] and reply.iris.encoded == 1
    Client(server.url).system_one(photo, choice(files), effort=effort)
    assert len(server.bodies) == 1


def test_it_answers_as_the_library_does(server, model, tmp_path):
    (path := tmp_path / "a b é.png").write_bytes(png(1))
    questions = choice([path, {"name": "x", "photo": png(2)}, "<named>", "<cut> Buy", "text", noise(5)])
    questions["level"] = {"type": "score", "instructions": "How?", "criteria": ["low", png(6)]}
    more = {
        "assets": {"<named>": str(path), "<p>": png(3, (90, 90))},
        "crops": {"<cut>": {"asset": "<p>", "box": (1, 1, 9, 9)}},
    }
    ours, theirs = (each.system_one("state", questions, **more) for each in (Client(server.url), Iris(model)))
    for name in questions:
        assert ours.answers[name].probabilities == pytest.approx(theirs.answers[name].probabilities, abs=1e-4)
    assert ours.answers["level"].legend == {"0": "low", "1": "<picture>"}


def test_a_screenshot_travels_once_and_again_after_it_is_dropped(tiny_siglip_model):
    page = png(0, (300, 300))
    for cache_bytes, times in (2**24, 1), (1, 3):
        with listening(tiny_siglip_model, cache_bytes=cache_bytes) as server, Client(server.url) as client:
            for x in (10, 10, 100):
                crops = {"<c>": {"asset": "<p>", "box": [x, 10, 50, 50]}}
                client.system_one("x", choice(["<c>", "no"]), assets={"<p>": page}, crops=crops)
            assert upload_counts(server, [page]) == [times]


def test_pools(server):
    client, files = Client(server.url), pictures(2)
    ids = ["..", "a/b ?#%é", "cut"]
    items = {id: {"content": each, "meta": {"aisle": 1}} for id, each in zip(ids, [*files, "<c>"], strict=True)}
    more = {"assets": {"<p>": png(9, (99, 99))}, "crops": {"<c>": {"asset": "<p>", "box": [9, 9, 30, 30]}}}
    assert client.upsert("shop", items, **more).upserted == 3 and upload_counts(server, files) == [1, 1]
    assert client.upsert("shop", items, **more).iris.encoded == 0 and upload_counts(server, files) == [0, 0]
    with pytest.raises(RequestError, match="empty"):
        client.upsert("shop", items | {"empty": {"content": b""}}, **more)
    for id in ids[:2]:
        assert id in client.system_one("x", choice({"$pool": {"name": "shop"}})).answers["q"].probabilities
        client.delete_item("shop", id)
    assert [(each.name, each.items) for each in client.pools()] == [("shop", 1)]
    client.delete_pool("shop")
    with pytest.raises(RequestError, match="shop") as caught:
        client.delete_pool("shop")
    assert caught.value.status == 404


def test_errors_name_their_cause(tiny_siglip_model, tmp_path):
    (path := tmp_path / "broken.png").write_bytes(truncated_png())
    with listening(tiny_siglip_model, api_key="sécret") as server:
        with pytest.raises(RequestError, match="API key"):
            Client(server.url).pools()
        client = Client(server.url.removeprefix("http://"), api_key="sécret")
        with pytest.raises(RequestError, match=r"criteria\.p1: .*broken\.png cannot be decoded"):
            client.system_one("x", choice([png(0), path]))
        with pytest.raises(RequestError, match=r"crops\.c\.box.*finite"):
            client.system_one(
                "x", choice(["c"]), assets={"<p>": png(0)}, crops={"c": {"asset": "<p>", "box": [float("nan")] * 4}}
            )
        with pytest.raises(RequestError, match="not text, JSON"):
            client.system_one(object(), choice(["a"]))
        with pytest.raises(IrisError, match="--record"):
            client.feedback(client.system_one("x", choice(["a"])), "p0")
    with pytest.raises(IrisError, match="iris-ray serve"):
        Client(f"http://127.0.0.1:{free_port()}").pools()
