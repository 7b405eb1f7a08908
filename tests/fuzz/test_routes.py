"""No request gets a 5xx, or a reply that the OpenAPI document does not describe."""

import gzip
import json
import subprocess
import sys

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from iris_ray import Client
from iris_ray.datasets.recording import RecordingStore
from iris_ray.serve.bodies import zstd
from tests.fuzz.damage import damaged
from tests.serve.local import listening
from tests.support import choice, inline, png

pytestmark = pytest.mark.slow

SCALARS = st.sampled_from([None, True, 0, -1, 2**70, 1e308, 0.5, "", " ", "<p>", "<c>", "\x00", "\ud800", "é" * 300])
JSON = st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=2), inner))
PICTURES = {
    "assets": {"<p>": inline(png(0, (9, 9))), "<d>": {"digest": "0" * 64}},
    "crops": {"<c>": {"asset": "<p>", "box": [1, 1, 5, 5], "scale": 1, "origin": [0, 0], "margin": 1}},
}
QUESTIONS = choice(["<c> a", ["<p>"], None]) | {
    "pool": {"type": "choice", "criteria": {"$pool": {"name": "shop", "top_k": 1, "filter": {"aisle": [1]}}}},
    "noul": {"type": "noul", "instructions": "Is it?", "criteria": {"true": "a", "false": "b"}},
    "score": {"type": "score", "criteria": ["a", "<p>"]},
}
REQUEST = {"state": "x", "questions": QUESTIONS, "effort": "auto", "encoder": "independent", **PICTURES}
RERANK = {
    "model": "m",
    "query": {"text": "x", "image": "<p>"},
    "documents": ["a", {"title": "b", "image": PICTURES["assets"]["<p>"]["data_base64"]}, ["c", "<p>"]],
    "top_n": 2,
    "rank_fields": ["title", "image"],
    "return_documents": True,
    "max_tokens_per_doc": 9,
    "assets": PICTURES["assets"],
}
UPSERT = {"items": {"a": {"content": ["<c>", "x"], "meta": {"aisle": 1}}}, **PICTURES}


@pytest.fixture(scope="module")
def http(tiny_siglip_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("fuzz")
    RecordingStore(folder / "recording").check_writable()  # As a server does when it starts.
    with listening(tiny_siglip_model, store=folder / "store", record=folder / "recording") as server:
        Client(server.url).upsert("shop", {"kept": {"content": "x", "meta": {"aisle": 1}}})
        with httpx.Client(base_url=server.url, trust_env=False, timeout=60) as client:
            yield client


def places(value):
    for key, each in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(each, (dict, list)):
            yield from places(each)


@pytest.fixture(scope="module", params=["systemone", "rerank", "upsert", "feedback", "views"])
def call(request, http):
    recording = http.post("/v1/systemone", json=REQUEST).json()["iris"]["recording"]
    method, path, body = {
        "systemone": ("POST", "/v1/systemone", REQUEST),
        "rerank": ("POST", "/v2/rerank", RERANK),
        "upsert": ("PUT", "/v1/pools/other/items", UPSERT),
        "feedback": (
            "POST",
            "/v1/feedback",
            {"recording": recording, "question": "pool", "expected": ["kept"], "group": "g"},
        ),
        "views": ("POST", "/inspector/views", REQUEST | {"shown": {"question": "pool", "names": ["kept"]}}),
    }[request.param]
    assert http.request(method, path, json=body).status_code == 200
    return method, path, json.dumps(body)


@settings(max_examples=200)
@given(data=st.data())
def test_any_value_or_name_anywhere_in_a_good_body(http, call, data):
    method, path, text = call
    found = list(places(body := json.loads(text)))
    holder, key = found[data.draw(st.randoms(use_true_random=False)).randrange(len(found))]
    if isinstance(holder, dict) and data.draw(st.booleans()):
        holder[str(data.draw(SCALARS))] = holder.pop(key)
    else:
        holder[key] = data.draw(SCALARS | JSON)
    assert http.request(method, path, content=json.dumps(body)).status_code < 500


@pytest.mark.parametrize(("encoding", "pack"), [("identity", bytes), ("gzip", gzip.compress), ("zstd", zstd.compress)])
@given(data=st.data())
def test_a_damaged_multipart_body(http, encoding, pack, data):
    request = json.dumps({"state": "<a>", "questions": choice(["a"]), "assets": {"<a>": {"part": "file"}}})
    part = b'--b\r\nContent-Disposition: form-data; name="%b"\r\n\r\n%b\r\n'
    body = pack(part % (b"request", request.encode()) + part % (b"file", png(0, (3, 3))) + b"--b--")
    headers = {"Content-Type": "multipart/form-data; boundary=b", "Content-Encoding": encoding}
    assert http.post("/v1/systemone", content=data.draw(damaged(body)), headers=headers).status_code < 500


def test_schemathesis(http, tmp_path):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    options = f"--checks={checks}", "--max-examples=25", "--generation-deterministic", "--suppress-health-check=all"
    command = [sys.executable, "-m", "schemathesis.cli", "run", str(http.base_url.join("/openapi.json")), *options]
    ran = subprocess.run(command, cwd=tmp_path, env={"NO_PROXY": "*"}, capture_output=True, text=True)
    operations = sum(map(len, http.get("/openapi.json").json()["paths"].values()))
    assert ran.returncode == 0 and f"Tested: {operations}" in ran.stdout, ran.stdout + ran.stderr
