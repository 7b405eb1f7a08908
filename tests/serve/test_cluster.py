"""One real server, started as a user starts it, and asked through the official SDK."""

import random
import re
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil
import pytest
from typesafe_sdk import Choice, Image, Noul, Score, TypeSafeClient, TypeSafeError

from iris_ray import Client, RequestError
from iris_ray.datasets.recording import RecordingStore
from iris_ray.serve.local import local_server
from tests.clusters import http_client, until
from tests.support import TINY, choice, distance, inline, pictures, png, truncated_png

pytestmark = pytest.mark.cluster

BATCH_TOLERANCE = 1e-4


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    return tmp_path_factory.mktemp("recording")


@pytest.fixture(scope="module")
def server(recording):
    environment = {"IRIS_RAY_API_KEY": "secret", "IRIS_RAY_DEVICE": "cpu"}
    environment["IRIS_RAY_LOW_HEADS"] = '{"min_replicas": 2, "max_replicas": 2}'
    with local_server(TINY, "--record", str(recording), environment=environment) as running:
        yield running


@pytest.fixture
def http(server):
    with http_client(server.url, "secret") as client:
        yield client


def sdk(server, api_key="secret", **options):
    return TypeSafeClient(base_url=server.url, api_key=api_key, **{"timeout": 600, **options})


def ask(server, files, state="state", seed=0, **fields):
    assets = {f"<{index}>": data for index, data in enumerate(files)}
    names = random.Random(seed).sample(list(assets), len(assets))
    return server.client.system_one(state, choice({name: name for name in names}), assets=assets, **fields)


def replica(server, name):
    return next(each for each in server.processes if f"iris-ray:{name}" in " ".join(each.cmdline()))


@contextmanager
def paused(server, name):
    (process := replica(server, name)).suspend()
    try:
        yield
    finally:
        process.resume()


def test_the_sdk_lists_models_and_asks_every_type(server):
    questions = {
        "c": Choice(instructions="Which?", criteria={"a": "first", "b": None}),
        "n": Noul(instructions="Is it?", criteria={"true": "it is", "false": "it is not"}),
        "s": Score(instructions="How much?", criteria=["none", {"some": 1}, Image(png(0))]),
    }
    with sdk(server) as client:
        assert [model.name for model in client.models.list().models] == [TINY, "jev-latest"]
        plain = client.system_one({"page": "text"}, {name: questions[name] for name in "cn"}, model=TINY)
        response = client.system_one("text", questions)
    assert plain.choices["c"].choice in "ab" and 0 <= plain.nouls["n"].noul <= 1
    assert (list(response.scores["s"].legend), response.usage.output_tokens) == ([0, 1, 2], 0)
    assert response.request_id


@pytest.mark.parametrize("compression", ["zstd", False])
def test_the_sdks_pictures_get_the_librarys_answer(server, tiny, compression):
    criteria = {f"p{index}": ["label", Image(data)] for index, data in enumerate(pictures(18))}
    with sdk(server, compression=compression) as client:
        response = client.system_one(
            ["see", Image(png(50))], {"q": Choice(instructions="Which one?", criteria=criteria)}
        )
    expected = tiny.system_one(["see", png(50)], choice([["label", data] for data in pictures(18)])).answers["q"]
    assert response.choices["q"].probabilities == pytest.approx(expected.probabilities, abs=1e-4)


def test_the_sdk_sends_2048_pictures_and_they_are_encoded_once(server):
    criteria = {str(index): Image(data) for index, data in enumerate(pictures(2048, first=10_000))}

    def send():
        with sdk(server) as client:
            response = client.system_one("state", {"q": Choice(criteria=criteria)}, extra_body={"effort": "low"})
        assert response.choices["q"].probabilities.keys() == criteria.keys()
        return response.raw_http_response.json()["iris"]

    assert [(each["encoded"], each["reused"]) for each in (send(), send())] == [(2048, 0), (0, 2048)]


def test_the_sdk_shows_our_errors(server):
    question = {"q": Choice(criteria={"broken": Image(truncated_png())})}
    with sdk(server) as client, pytest.raises(TypeSafeError, match=r"criteria\.broken.*cannot be decoded"):
        client.system_one("state", question)
    with sdk(server, api_key="wrong") as client, pytest.raises(TypeSafeError, match="API key"):
        client.models.list()


@pytest.mark.parametrize("fields", [{"effort": "low"}, {"encoder": "conditioned"}])
def test_concurrent_requests_encode_a_candidate_once_and_agree_in_any_order(server, fields):
    files = pictures(40, first=1000 * len(str(fields)) + 100_000)
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda seed: ask(server, files, seed=seed, **fields), range(8)))
    assert sum(reply.iris.encoded for reply in replies) == 40
    alone = [ask(server, files, seed=seed, **fields).answers["q"] for seed in (8, 9)]
    assert alone[0].model_dump_json() == alone[1].model_dump_json()
    assert max(distance(reply.answers["q"], alone[0]) for reply in replies) < BATCH_TOLERANCE


def test_under_mixed_load_a_bad_request_fails_alone_and_answers_stay_within_the_tolerance(server, http):
    def request(index):
        files = [truncated_png(index)] * (index % 4 == 1) + pictures(3 + index, first=2000 + index)
        state = "x" * 40_000 if index % 4 == 3 else f"state {index}"
        try:
            return ask(server, files, state, effort=("low", "high", "auto")[index % 3]).answers["q"]
        except RequestError as error:
            return error.status

    with ThreadPoolExecutor(16) as pool:
        loaded = list(pool.map(request, range(16)))
    assert loaded[1::2] == [422] * 8
    assert max(distance(loaded[index], request(index)) for index in range(0, 16, 2)) < BATCH_TOLERANCE
    assert http.get("/health").status_code == 200


def test_escalation_through_the_object_store_equals_high(server):
    criteria = {f"{index}": png(1 if index % 2 else 2) for index in range(8)}  # Ties keep the confidence low.
    request = ("state", choice(criteria))
    for encoder in ("independent", "conditioned"):
        auto, high = (server.client.system_one(*request, effort=effort, encoder=encoder) for effort in ("auto", "high"))
        assert {"head_low", "head_high"} <= auto.iris.timings_ms.keys()
        assert distance(auto.answers["q"], high.answers["q"]) < 1e-4


def test_both_stages_of_a_cascade_run_on_one_of_the_heads_and_both_heads_get_work(server, http):
    def cpu_seconds():
        heads = [each for each in server.processes if "iris-ray:HeadLow" in " ".join(each.cmdline())]
        return [each.cpu_times().user for each in heads]

    def cascade(number):
        return ask(server, pictures(20), f"state {number}", effort="low", encoder="cascade")

    cascade(-1)
    before = cpu_seconds()
    with ThreadPoolExecutor(4) as pool:
        assert len(list(pool.map(cascade, range(20)))) == 20
    first, second = (now - then for now, then in zip(cpu_seconds(), before, strict=True))
    assert min(first, second) > (first + second) / 10
    assert re.search(r"^iris_repeated_states_total\S+ 0\.0$", http.get("/metrics").text, re.MULTILINE)


def test_a_cheap_warm_request_waits_for_neither_the_high_head_nor_an_encoder(server):
    expected = ask(server, pictures(3), effort="low").answers
    with ThreadPoolExecutor(1) as pool, paused(server, "HeadHigh"), paused(server, "Encoder"):
        expensive = pool.submit(ask, server, pictures(3))
        assert ask(server, pictures(3), effort="low").answers == expected
        assert not expensive.done()
    assert expensive.result().answers["q"].effort == "high"


def test_only_the_encoder_and_the_heads_load_torch(server):
    def has_torch(name):
        return any("libtorch" in region.path for region in replica(server, name).memory_maps())

    assert [has_torch(name) for name in ("Gateway", "Memory", "Encoder", "HeadLow")] == [False, False, True, True]


def test_every_process_listens_on_loopback_alone(server):
    addresses = {}
    for process in server.processes:
        with suppress(psutil.NoSuchProcess):
            addresses[process.pid] = [each.laddr.ip for each in process.net_connections() if not each.raddr]
    assert {ip for each in addresses.values() for ip in each} <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}
    # Ray's port, and Serve's.
    assert [len(addresses[replica(server, name).pid]) for name in ("Gateway", "Memory", "Encoder", "HeadLow")] == [
        2
    ] * 4


def test_rays_files_and_the_recording_are_their_owners_alone(server, recording, http):
    environment = replica(server, "Gateway").environ()
    folder = Path(environment["RAY_TMPDIR"])
    assert list(folder.glob("ray/session_*/logs/serve/*")) and (folder / ".ray/auth_token").is_file()
    assert [stat.S_IMODE(each.stat().st_mode) for each in (folder, recording / "recording.sqlite")] == [0o700, 0o600]
    assert http.get("/health").json() == {"status": "ok", "recording": "ok"}
    assert 'iris_recording_state{state="ok"} 1.0' in http.get("/metrics").text


def test_an_oversized_body_is_refused_and_the_server_stays_healthy(server, http):
    response = http.post("/v1/systemone", content=bytes(256_000_001))
    assert (response.status_code, "max_body_bytes" in response.text) == (413, True)
    body = {"state": "x", "questions": choice(["<a>"]), "assets": {"<a>": inline(png(0))}}
    assert http.post("/v1/systemone", json=body).status_code == 200


def test_vectors_outlive_the_encoder_that_made_them(server, http):
    expected = ask(server, pictures(5, first=3000), effort="low").answers
    replica(server, "Encoder").kill()
    warm = ask(server, pictures(5, first=3000), effort="low")
    assert (warm.answers, warm.iris.encoded) == (expected, 0)
    until(lambda: http.get("/health").is_success)
    assert ask(server, pictures(1, first=4000), effort="low").iris.encoded == 1


def test_the_light_clients_request_is_recorded_corrected_and_shown(server, recording, http):
    page, crops = png(77, (200, 200)), {"<c>": {"asset": "<p>", "box": [20, 20, 50, 50]}}
    with Client(server.url, api_key="secret") as client:
        replies = [client.system_one("x", choice(["<c>", png(78)]), assets={"<p>": page}, crops=crops) for _ in "ab"]
        client.feedback(replies[1], "p0")
        with pytest.raises(RequestError, match="expected"):
            client.feedback(replies[0], "not offered")
    assert [each.iris.encoded for each in replies] == [2, 0]
    ((_, record),) = RecordingStore(recording).records()
    assert record["expected"] == "p0" and page in RecordingStore(recording).files(record["assets"].values()).values()
    assert http.get(f"/inspector/recordings/{replies[1].iris.recording}").json()["labels"] == {"q": "p0"}
    assert "<title>" in httpx.get(server.url, trust_env=False).text
