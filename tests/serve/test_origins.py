"""Which hosts and origins a server answers. tests/browser/test_other_sites.py asks from a real browser."""

import re

import pytest
from fastapi.routing import iter_route_contexts
from fastapi.testclient import TestClient

from iris_ray.errors import IrisError
from iris_ray.protocol.settings import ServerSettings
from tests.serve.local import build

APP = "https://app.example"


@pytest.fixture
def client(tiny_siglip_model):
    def make(**values):
        return TestClient(build(tiny_siglip_model, **{"allowed_hosts": [], **values})[0], "http://127.0.0.1:8000")

    return make


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.example:8000"},
        {"Host": "other.example:8000", "Origin": "http://other.example:8000", "Sec-Fetch-Site": "same-origin"},
        {"Origin": "https://other.example"},
        {"Origin": "http://127.0.0.1:3000"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "iframe"},
    ],
    ids=str,
)
def test_every_route_refuses_another_site(client, headers):
    http = client()
    routes = {
        (method, each.path) for each in iter_route_contexts(http.app.routes) for method in each.methods or ["GET"]
    }
    assert routes >= {("GET", "/health"), ("GET", "/docs"), ("DELETE", "/v1/pools/{name}"), ("GET", "/")}
    for method, path in [*routes, ("OPTIONS", "/v1/systemone"), ("GET", "/absent")]:
        response = http.request(method, re.sub("{.*?}", "x", path), headers=headers)
        assert (response.status_code, response.headers.get("Access-Control-Allow-Origin")) == (403, None), path


@pytest.mark.parametrize(
    ("values", "answered", "refused"),
    [
        (
            {},
            ["localhost", "LOCALHOST:8000", "localhost.:80", "127.0.0.1", "127.8.0.1:9", "[::1]:8000", ""],
            ["localhost.other.example", "127.0.0.1.other.example", "other.example@localhost", "10.0.0.7", "0.0.0.0"],
        ),
        ({"allow_unauthenticated": True}, ["10.0.0.7:8000", "[fd00::7]", "0.0.0.0:8000"], ["iris.example"]),
        (
            {"allowed_hosts": ["Iris.example:8000", "*.svc.cluster.local", "fd00::7"]},
            ["iris.example", "iris.example:443", "iris.prod.svc.cluster.local:8000", "[fd00::7]:80", "localhost"],
            ["a.iris.example", "iris.example.other.example", "notsvc.cluster.local"],
        ),
        ({"allowed_hosts": ["*"]}, ["other.example"], []),
    ],
)
def test_the_hosts_that_are_answered(client, values, answered, refused):
    http = client(**values)
    statuses = {host: http.get("/health", headers={"Host": host}).status_code for host in answered + refused}
    assert statuses == dict.fromkeys(answered, 200) | dict.fromkeys(refused, 403)


def test_a_refusal_names_its_setting(client):
    assert "allowed_hosts" in client().get("/", headers={"Host": "iris.example"}).json()["detail"]
    assert "allowed_origins" in client().get("/", headers={"Origin": APP}).json()["detail"]


def test_the_servers_own_page_may_call_it_from_behind_a_tls_proxy(client):
    headers = {"Host": "iris.example", "Origin": "https://iris.example"}
    assert client(allowed_hosts=["iris.example"]).get("/v1/models", headers=headers).status_code == 200


def test_an_allowed_origin_opens_no_host_and_no_other_origin(client):
    http = client(allowed_origins=[APP])
    assert http.get("/v1/models", headers={"Origin": APP}).headers["Access-Control-Allow-Origin"] == APP
    for headers in {"Origin": APP, "Host": "app.example"}, {"Origin": f"{APP}.other.example"}, {"Origin": "null"}:
        assert http.get("/v1/models", headers=headers).status_code == 403


def test_a_server_with_a_key_answers_to_any_name(client):
    http, foreign = client(api_key="secret"), {"Host": "iris-ray-serve-svc:8000", "Origin": APP}
    response = http.get("/v1/models", headers=foreign | {"Authorization": "Bearer secret"})
    assert (response.status_code, response.headers.get("Access-Control-Allow-Origin")) == (200, None)
    assert [http.get(path, headers=foreign).status_code for path in ("/v1/models", "/health")] == [401, 200]


@pytest.mark.parametrize("form", ["{}, {}", '["{}", "{}"]'])
def test_the_environment_lists_them_with_commas_or_as_json(monkeypatch, form):
    monkeypatch.setenv("IRIS_RAY_ALLOWED_HOSTS", form.format("[fd00::7]:80", "*.b.example"))
    monkeypatch.setenv("IRIS_RAY_ALLOWED_ORIGINS", form.format("https://App.example:443/", "http://localhost:3000"))
    settings = ServerSettings.checked()
    assert settings.allowed_hosts == ("fd00::7", "*.b.example")
    assert settings.allowed_origins == (APP, "http://localhost:3000")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("allowed_hosts", "http://iris.example"),
        ("allowed_hosts", "*example"),
        ("allowed_origins", "app.example"),
        ("allowed_origins", f"{APP}/page"),
        ("allowed_origins", "null"),
    ],
)
def test_an_entry_that_would_not_do_what_it_says_is_refused(name, value):
    with pytest.raises(IrisError, match=f"^setting {name}: '.*' is not an? (host|origin), such as"):
        ServerSettings.checked(**{name: [value]})
