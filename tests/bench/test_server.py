import threading
from types import SimpleNamespace

import pytest

from iris_ray import Client, Iris
from iris_ray.bench import server
from iris_ray.bench.workloads import sample
from tests.bench.support import assert_rows

pytestmark = pytest.mark.slow


def test_the_server_is_measured_cold_and_warm(model, clock, peer_costs, without_ray, monkeypatch):
    monkeypatch.setattr(server, "RESENT", 6)
    clock.charge_requests(request=1, miss=1, candidate=0.25)
    cold, warm, _ = server.bench_server(model, repeats=1).tables
    assert list(cold.rows[-1].values()) == ["Iris Ray's server", 4 / 6, 2]
    assert_rows(warm, ["K", "ms", "against K = 2"], [2, 1500, 1], [6, 2500, 2.5 / 1.5])


def test_the_servers_memory_is_its_peak_during_the_work(monkeypatch):
    sizes, sampled = [1, 3, 2], threading.Event()

    def footprint(processes):
        if not sizes:
            sampled.set()
        return {"PSS GB": sizes.pop(0) if sizes else 0}

    monkeypatch.setattr(server, "footprint", footprint)
    assert server._peak_memory(SimpleNamespace(processes=[]), sampled.wait).rows == [{"PSS GB": 3}]


def test_throughput_counts_the_same_decisions_on_every_path(model, clock, without_ray, monkeypatch):
    monkeypatch.setattr(server, "TURNS", 2)
    clock.charge(Iris, "system_one", lambda reply, *_, **__: 1 + len(reply.answers) / 8)
    clock.charge_requests(request=0.5, owners=[Client])
    assert_rows(
        server.bench_throughput(model, repeats=1).tables[0],
        ["path", "decisions/s", "against the batch"],
        ["library, one question a call", 16 / 18, 4 / 18],
        ["library, 8 questions a call", 4, 1],
        ["server, 8 clients", 2, 0.5],
    )


def test_the_soak_counts_what_each_client_has_done(model, without_ray, monkeypatch):
    calls = {name: threading.Semaphore(0) for name in ("ask_pool", "ask_among", "_replace_item")}

    def counted(name, work):
        return lambda *arguments: (work(*arguments), calls[name].release())

    def a_minute(running, *_):
        """Lasts until each client has made 10 more calls."""
        assert all(each.acquire(timeout=120) for each in calls.values() for _ in range(10))
        return SimpleNamespace(done=[each for each in running if each.done()])

    for name in calls:
        monkeypatch.setattr(server, name, counted(name, getattr(server, name)))
    monkeypatch.setattr(server, "wait", a_minute)
    _, last = server.bench_soak(model, repeats=2).tables[0].rows
    assert min(last["pool questions"], last["cold questions"], last["changes"]) >= 19


def test_only_the_clients_last_rival_sends_known_pictures(model, clock, without_ray):
    clock.charge_requests(request=1, candidate=0.5)
    assert_rows(
        server.bench_client(model, repeats=1, count=4).tables[0],
        ["request", "ms", "against K = 2"],
        ["K = 2", 2000, 1],
        *([f"K = 4, {kind}", 3000, 1.5] for kind in ("bytes", "paths", "all sent again")),
    )
    assert [sample("astronaut.png") in body for body in without_ray[0].bodies[-4:]] == [False, False, False, True]
