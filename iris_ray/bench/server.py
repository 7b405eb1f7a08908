"""A local server over HTTP: `server`, `throughput`, `soak` and `client`."""

import threading
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from iris_ray.bench.encoders import cold_rivals, picture_count
from iris_ray.bench.measure import BenchReport, Headline, ResultTable, footprint, latency_rows, race
from iris_ray.bench.peers import in_each_precision, transformers_peer
from iris_ray.bench.workloads import (
    ask,
    ask_among,
    ask_pool,
    choice_among,
    choice_from,
    expect_misses,
    random_blocks,
    unseen_pictures,
    unseen_state,
    wait_until_files_settle,
    write_files,
    write_pool,
)
from iris_ray.client.client import Client
from iris_ray.engine.library import Iris
from iris_ray.memory.store import Store
from iris_ray.models.loading import load_from_settings, load_model
from iris_ray.protocol.settings import DEFAULT_MODEL, Settings
from iris_ray.serve.local import ServerProcess, local_server

RESENT = 128
_PEAK_SAMPLE_SECONDS = 0.1

CLIENTS, TURNS = 8, 16
_THROUGHPUT_ITEMS = 2048

_SOAK_SAMPLE_SECONDS = 60
_SOAK_ITEMS = 10_000
# Small, so that eviction runs from the first minutes on.
_SOAK_MEMORY = "1MiB"


def bench_server(model: str = DEFAULT_MODEL, *, repeats: int = 5) -> BenchReport:
    """Cold pictures beside plain transformers, warm requests, and the server's memory."""
    models = in_each_precision(model, Settings.checked().device)
    peer, count = transformers_peer(models), picture_count(models[0])
    with TemporaryDirectory() as store, local_server(model, "--store", store) as server:
        cold_times = race(cold_rivals([peer], {"Iris Ray's server": server.client}, count), repeats)
        rows = [
            {"path": name, "pictures/s": count / each, "ratio": cold_times[peer.name] / each}
            for name, each in cold_times.items()
        ]
        cold = ResultTable("Cold pictures", rows, f"One question over {count} new pictures.")
        del models, peer  # Pages that it shares with the replicas would otherwise count partly as this process's.
        pictures = unseen_pictures(RESENT)
        # Reading page tables slows the server, so the cold request that is watched is not one that is timed.
        memory = _peak_memory(server, partial(ask_among, server.client, pictures, RESENT))
        times = race(
            {size: partial(ask_among, server.client, pictures[:size], 0) for size in (2, RESENT)}, 12 * repeats
        )
    note = f"A new state each time; all pictures resent ({sum(map(len, pictures)) / 1e6:.1f} MB at K = {RESENT})."
    return BenchReport("server", model, [cold, ResultTable("Warm requests", latency_rows(times, "K"), note), memory])


def _peak_memory(server: ServerProcess, work: Callable[[], object]) -> ResultTable:
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(work)
        samples = [footprint(server.processes)]
        while not wait([running], _PEAK_SAMPLE_SECONDS).done:
            samples.append(footprint(server.processes))
        running.result()
    note = (
        f"The highest of {len(samples)} samples while {RESENT} new pictures were encoded. "
        "RSS counts a shared page once per process; PSS, once."
    )
    return ResultTable("Peak memory of all the server's processes", [max(samples, key=lambda row: row["PSS GB"])], note)


def bench_throughput(model: str = DEFAULT_MODEL, *, repeats: int = 5) -> BenchReport:
    """Warm decisions a second: concurrent clients of a server, beside the library given as many in one batch."""
    loaded, pick = load_from_settings(Settings.checked(), model), choice_from("items")["pick"]
    with TemporaryDirectory() as store, ThreadPoolExecutor(CLIENTS) as threads:
        iris = Iris(loaded, store=store)
        write_pool(store, loaded.info, "items", _THROUGHPUT_ITEMS)

        def library(batch: int) -> None:
            for _ in range(CLIENTS * TURNS // batch):
                questions = {str(number): pick | {"instructions": unseen_state()} for number in range(batch)}
                expect_misses(iris.system_one(None, questions, encoder="independent"), 0)

        def take_turns(client: Client) -> None:
            for _ in range(TURNS):
                ask_pool(client, "items")

        with local_server(model, "--store", store) as server:
            batched, served = f"library, {CLIENTS} questions a call", f"server, {CLIENTS} clients"
            rivals = {
                "library, one question a call": lambda: library(1),
                batched: lambda: library(CLIENTS),
                served: lambda: list(threads.map(take_turns, [server.client] * CLIENTS)),
            }
            times = race(rivals, repeats)
    rows = [
        {"path": name, "decisions/s": CLIENTS * TURNS / each, "against the batch": times[batched] / each}
        for name, each in times.items()
    ]
    note = f"Each is a new text against a pool of {_THROUGHPUT_ITEMS:,}. The clients run on the server's machine."
    headline = Headline("The server's throughput", "the library's", times[batched] / times[served], is_floor=True)
    return BenchReport("throughput", model, [ResultTable("Warm throughput", rows, note)], headlines=[headline])


def bench_soak(model: str = DEFAULT_MODEL, *, repeats: int = 10) -> BenchReport:
    """The server's memory under `repeats` minutes of pool questions, new pictures, upserts and deletions."""
    with TemporaryDirectory() as store:
        write_pool(store, load_model(model, device="cpu").info, "soaked", _SOAK_ITEMS)
        with local_server(model, "--store", store, environment={"IRIS_RAY_MEMORY_BYTES": _SOAK_MEMORY}) as server:
            rows = _soak(server, repeats)
    note = (
        f"Three clients without pause, a pool of {_SOAK_ITEMS:,}, and {_SOAK_MEMORY} of candidate memory. None failed."
    )
    return BenchReport("soak", model, [ResultTable("All the server's processes", rows, note)])


def _soak(server: ServerProcess, minutes: int) -> list[dict[str, Any]]:
    clients: dict[str, Callable[[], object]] = {
        "pool questions": lambda: ask_pool(server.client, "soaked"),
        "cold questions": lambda: ask_among(server.client, unseen_pictures(2), 2),
        "changes": lambda: _replace_item(server.client, done["changes"]),
    }
    done: dict[str, int] = dict.fromkeys(clients, 0)
    stop, rows = threading.Event(), []

    def repeat(name: str) -> None:
        while not stop.is_set():
            clients[name]()
            done[name] += 1

    with ThreadPoolExecutor() as threads:
        running = [threads.submit(repeat, name) for name in clients]
        try:
            for minute in range(1, minutes + 1):
                for failed in wait(running, _SOAK_SAMPLE_SECONDS, FIRST_EXCEPTION).done:
                    failed.result()
                rows.append({"minute": minute, **done, "PSS MB": 1e3 * footprint(server.processes)["PSS GB"]})
        finally:
            stop.set()
    return rows


def _replace_item(client: Client, number: int) -> None:
    """Adds an item and deletes another, so that the pool keeps its size."""
    client.upsert("soaked", {f"new-{number % 32}": {"content": unseen_pictures(1)[0]}})
    if number >= 16:
        client.delete_item("soaked", f"new-{(number - 16) % 32}")


def bench_client(model: str = DEFAULT_MODEL, *, repeats: int = 60, count: int = 2048) -> BenchReport:
    """The client on pictures that the server knows, against a warm request of two and against sending them again."""
    pictures, info = unseen_pictures(count), load_from_settings(Settings.checked(), model).info
    with TemporaryDirectory() as folder:
        paths, store = write_files(Path(folder), pictures), Store(location := f"{folder}/store")
        for block in random_blocks(pictures, info.width):
            store.write(info.vector_spaces["choice", "high"], block)
        with local_server(model, "--store", location) as server, Client(server.url) as client:
            wait_until_files_settle()
            rivals = {
                "K = 2": partial(ask, client, choice_among(pictures[:2]), 0),
                f"K = {count:,}, bytes": partial(ask, client, choice_among(pictures), 0),
                f"K = {count:,}, paths": partial(ask, client, choice_among(paths), 0),
                f"K = {count:,}, all sent again": partial(ask_among, server.client, pictures, 0),
            }
            rows = latency_rows(race(rivals, repeats), "request")
    note = f"A new state each time, on synthetic vectors. The files take {sum(map(len, pictures)) / 1e6:.1f} MB."
    return BenchReport("client", model, [ResultTable("Known pictures", rows, note)])
