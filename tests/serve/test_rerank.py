import asyncio
import base64
import select
import socket

import cohere
import pytest
from fastapi.testclient import TestClient
from jsonschema import validate

from iris_ray import AsyncClient, Client, Iris, RequestError
from tests.serve.local import build, listening
from tests.support import noise, png, truncated_png

TEXTS = ["green tea", "a hammer", "black coffee"]
BODY = {"query": "something to drink", "documents": TEXTS}


def encoded(data):
    return base64.b64encode(data).decode()


def scores(reply):
    return {each.index: each.relevance_score for each in reply.results}


@pytest.fixture(scope="module")
def server(tiny_siglip_model):
    with listening(tiny_siglip_model, api_key="key") as running:
        yield running


@pytest.fixture
def post(tiny_siglip_model):
    def send(settings=None, **fields):
        return TestClient(build(tiny_siglip_model, **settings or {})[0]).post("/v1/rerank", json=BODY | fields)

    return send


@pytest.mark.parametrize("sdk", [cohere.Client, cohere.ClientV2])
def test_coheres_client_gets_the_librarys_ranking_under_its_own_model_name(sdk, server, tiny_siglip):
    reply = sdk("key", base_url=server.url).rerank(model="rerank-v3.5", top_n=2, **BODY)
    expected = tiny_siglip.rerank(**BODY)
    assert [each.index for each in reply.results] == [each.index for each in expected.results[:2]]
    assert scores(reply) == pytest.approx({index: scores(expected)[index] for index in scores(reply)}, abs=1e-5)
    assert f"'rerank-v3.5' is not served here, so {expected.model} answered." in reply.meta.warnings


@pytest.mark.parametrize("sdk", [cohere.Client, cohere.ClientV2])
def test_coheres_client_raises_its_own_errors(sdk, server):
    with pytest.raises(cohere.UnauthorizedError):
        sdk("wrong", base_url=server.url).rerank(model="m", **BODY)
    with pytest.raises(cohere.UnprocessableEntityError, match="top_n"):
        sdk("key", base_url=server.url).rerank(model="m", top_n=0, **BODY)


def test_coheres_client_names_the_fields_to_read_and_gets_its_documents_back(server, tiny_siglip):
    documents = [{"text": "hot", "title": "tea", "id": "7"}, {"title": "saw"}, "coffee"]
    reply = cohere.Client("key", base_url=server.url).rerank(
        query="x", documents=documents, rank_fields=["title", "text"], return_documents=True, max_chunks_per_doc=2
    )
    assert scores(reply) == pytest.approx(scores(tiny_siglip.rerank("x", ["tea\nhot", "saw", "coffee"])), abs=1e-5)
    by_index = {each.index: each.document for each in reply.results}
    assert (by_index[0].text, by_index[0].id, by_index[1].title, by_index[2].text) == ("hot", "7", "saw", "coffee")
    assert reply.meta.warnings == ["Ignored the unknown field 'max_chunks_per_doc'."]


def test_jinas_pictures_are_read_as_the_library_reads_files(post, tiny_siglip):
    documents = [
        {"image": encoded(png(1))},
        {"image": f"data:image/png;base64,{encoded(png(2))}", "text": "tea"},
        {"text": "a saw", "image": None},
    ]
    reply = post(query={"image": encoded(png(0))}, documents=documents).json()
    expected = tiny_siglip.rerank(png(0), [png(1), {"image": png(2), "text": "tea"}, "a saw"])
    assert {each["index"]: each["relevance_score"] for each in reply["results"]} == pytest.approx(scores(expected))
    assert (reply["model"], reply["usage"]["total_tokens"]) == (expected.model, expected.usage.total_tokens)
    assert all(each.keys() == {"index", "relevance_score"} for each in reply["results"])


def test_a_url_is_text_or_is_refused_and_is_never_fetched(post):
    with socket.create_server(("127.0.0.1", 0)) as mock:
        url = f"http://127.0.0.1:{mock.getsockname()[1]}/a.png"
        assert post(query=url, documents=[url, {"text": url, "url": url}]).status_code == 200
        for fields, loc in [
            ({"documents": ["a", {"image": url}]}, ["documents", 1, "image"]),
            ({"query": {"image": url}}, ["query", "image"]),
        ]:
            (problem,) = post(**fields).json()["detail"]
            assert problem["loc"] == ["body", *loc] and "never opened" in problem["msg"]
        assert post(documents=[{"image": {"url": url}}]).status_code == 422
        assert select.select([mock], [], [], 0)[0] == []


@pytest.mark.parametrize(
    ("settings", "fields", "status", "loc", "cause"),
    [
        ({}, {"query": " "}, 422, ["query"], "give text or a picture"),
        ({}, {"query": "a b " * 9000}, 422, ["query"], "reads at most"),
        ({}, {"documents": "tea"}, 422, ["documents"], "list"),
        ({}, {"documents": ["a", "a b " * 9000]}, 422, ["documents", 1], "reads at most"),
        ({}, {"documents": ["a", {"title": "tea"}]}, 422, ["documents", 1], "rank_fields"),
        ({}, {"documents": ["a", {"image": encoded(truncated_png())}]}, 422, ["documents", 1], "cannot be decoded"),
        ({"max_options": 2}, {}, 413, ["documents"], "max_options"),
        ({"max_assets": 1}, {"documents": [{"image": "a"}] * 2}, 413, ["documents"], "max_assets"),
        (
            {"max_text_chars": 20},
            {"documents": [{"a": "x" * 15, "b": "y" * 15}], "rank_fields": ["a", "b"]},
            413,
            ["documents", 0],
            "max_text_chars",
        ),
    ],
)
def test_a_bad_request_names_its_field(post, settings, fields, status, loc, cause):
    (problem,) = (response := post(settings, **fields)).json()["detail"]
    assert (response.status_code, problem["loc"][1:]) == (status, loc) and cause in problem["msg"]


def test_it_is_admitted_counted_and_documented_as_other_routes_are(tiny_siglip_model):
    http = TestClient(api := build(tiny_siglip_model)[0])
    document = http.get("/openapi.json").json()
    for path in "/v1/rerank", "/v2/rerank":
        operation = document["paths"][path]["post"]
        sent = operation["requestBody"]["content"]["application/json"]
        validate(sent["example"], {**document, **sent["schema"]})
        returned = operation["responses"]["200"]["content"]["application/json"]["schema"]
        validate(http.post(path, json=sent["example"]).json(), {**document, **returned})
    assert 'route="rerank",status="200"} 2.0' in http.get("/metrics").text
    api.state.admission.is_closing = True
    assert http.post("/v2/rerank", json=BODY).status_code == 503


@pytest.mark.parametrize("name", ["tiny_siglip_model", "tiny_model"])
def test_both_clients_rank_as_the_library_does_and_send_a_picture_once(name, request, tmp_path):
    (path := tmp_path / "a.png").write_bytes(png(1))
    documents = [path, {"image": png(2), "text": "tea"}, ["a saw", noise(3)], "coffee"]

    async def awaited(url):
        async with AsyncClient(url) as client:
            return await client.rerank("x", documents)

    with listening(model := request.getfixturevalue(name)) as running, Client(running.url) as client:
        replies = client.rerank("x", documents), asyncio.run(awaited(running.url))
        with pytest.raises(RequestError, match=r"documents\.1: .*cannot be decoded"):
            client.rerank("x", ["a", truncated_png()])
    assert sum(body.count(png(2)) for body in running.bodies) == 1
    for reply in replies:
        assert scores(reply) == pytest.approx(scores(Iris(model).rerank("x", documents)), abs=1e-4)
