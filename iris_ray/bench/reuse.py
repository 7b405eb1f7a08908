"""What reuse gains, against Iris's Proposition 2: `reuse` in the library, and `cluster-reuse` through a server."""

import csv
import os
import random
import statistics
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import accumulate, cycle
from pathlib import Path
from typing import Any

from iris_ray.bench.measure import BenchReport, ResultTable, chart, latency_rows, race, seconds
from iris_ray.bench.workloads import (
    ask,
    ask_among,
    choice_among,
    random_blocks,
    unseen_pictures,
    wait_until_files_settle,
    write_files,
)
from iris_ray.client.client import Client
from iris_ray.engine.library import Iris
from iris_ray.errors import IrisError
from iris_ray.evaluation.config import RecordFile
from iris_ray.media.pictures import file_bytes
from iris_ray.media.segments import distinct_pictures
from iris_ray.memory.memory import CandidateMemory
from iris_ray.memory.store import Store
from iris_ray.models.loading import Model, load_from_settings
from iris_ray.protocol.records import parse_record
from iris_ray.protocol.replies import Reply
from iris_ray.protocol.settings import DEFAULT_MODEL, Settings
from iris_ray.serve.local import local_server

ROUNDS = {4: 4, 16: 2, 64: 1}
"""K to its rounds per repeat. A short request is noisier, and cheap to ask again."""
REUSES = (0.0, 0.5, 1.0)
LARGE = 2048
_PROBE = 8
_HASHED = "fresh bytes that must be hashed"

CLUSTER_SIZES = (16, 128, 512, 2048)
CLUSTER_REUSES = (0.0, 0.5, 0.9, 1.0)
_WARM_ROUNDS = 9

REPLICAS = 4
TASKS, STEPS, PAGE = 2, 8, 20
_KEPT, _SITE = 0.55, 0.15
POLICIES: dict[str, Callable[[int], int]] = {
    "no cache": lambda step: step,
    f"a cache in each of {REPLICAS} replicas": lambda step: step % REPLICAS,
    "the shared memory": lambda step: 0,
}
"""From a step's number to the cache that it meets. Replicas take the steps in turn."""

Step = list[bytes]
"""The pictures of one page's candidates."""


def bench_reuse(model: str = DEFAULT_MODEL, *, repeats: int = 5, plot: Path | None = None) -> BenchReport:
    loaded = load_from_settings(Settings.checked(), model)
    with tempfile.TemporaryDirectory() as folder:
        warm, delta = _warm_requests(loaded, Path(folder), 12 * repeats)
    latencies = _library_latencies(Iris(loaded, store=None), delta, repeats)
    if plot:
        _plot_latencies(latencies.rows, plot)
    return BenchReport("reuse", model, [latencies, warm])


def _warm_requests(model: Model, folder: Path, repeats: int) -> tuple[ResultTable, float]:
    """Also returns the seconds that a cached candidate costs."""
    pictures, space = unseen_pictures(2 * LARGE), model.info.vector_spaces["choice", "high"]
    # Through a memory, which merges small blocks as it does an encoder's. Once read back, they stay in RAM.
    memory = CandidateMemory(Settings.checked().memory_bytes, Store(folder / "store"))
    for block in random_blocks(pictures, model.info.width):
        memory.put_and_look_up({space: block}, space, block.keys)
    iris, paths = Iris(model, store=folder / "store"), write_files(folder, pictures)
    wait_until_files_settle()
    for known in (paths, pictures):
        ask(iris, choice_among(known), 0)

    def in_turn(*sets: list[Any]) -> Callable[[], Reply]:
        questions = cycle([choice_among(options) for options in sets])
        return lambda: ask(iris, next(questions), 0)

    def subsets(known: list[Any]) -> list[list[Any]]:
        """Seeded by the first member, so that no row finds another's sets in the head's cache."""
        generator = random.Random(str(known[0]))
        return [generator.sample(known, LARGE) for _ in range(repeats + 1)]

    rivals = {
        "2 files": in_turn(paths[:2]),
        f"{LARGE:,} files, the same set": in_turn(paths[:LARGE]),
        f"{LARGE:,} files, a new set of known ones": in_turn(*subsets(paths)),
        f"{LARGE:,} byte strings, the same set": in_turn(pictures[:LARGE]),
        f"{LARGE:,} byte strings, a new set each time": in_turn(*subsets(pictures)),
        # A bytearray can change, so it is copied and hashed on every call, as bytes just read from a socket are.
        f"{LARGE:,} {_HASHED}": in_turn([bytearray(data) for data in pictures[:LARGE]]),
    }
    times = race(rivals, repeats)
    deltas = {name: (each - times["2 files"]) / (LARGE - 2) for name, each in times.items()}
    rows = [
        row | {"µs a candidate": 1e6 * deltas[row["candidates"]] or None} for row in latency_rows(times, "candidates")
    ]
    note = (
        f"Medians of {repeats} rounds, each with a new state. Synthetic vectors. The paper measures 35 µs a candidate."
    )
    return ResultTable("Warm requests", rows, note), max(delta for name, delta in deltas.items() if _HASHED not in name)


def _library_latencies(iris: Iris, delta: float, repeats: int) -> ResultTable:
    """T = a + (1 − r) K c + K δ. Probes before and after each request give `a` and `c`, as a shared machine drifts."""
    known = unseen_pictures(max(ROUNDS))
    ask_among(iris, known, len(known))

    def latency(hits: int, misses: int) -> float:
        return seconds(partial(ask, iris, choice_among(known[:hits] + unseen_pictures(misses)), misses))

    def state_cost() -> float:
        return statistics.median(latency(1, 0) for _ in range(3)) - delta

    def picture_cost(a: float) -> float:
        return (latency(0, _PROBE) - a) / _PROBE - delta

    runs: dict[tuple[int, float], list[tuple[float, float]]] = defaultdict(list)
    a_values = [state_cost()]
    c_values = [picture_cost(a_values[0]) for _ in range(2)][1:]
    schedule = [(size, reuse) for size in ROUNDS for reuse in REUSES * ROUNDS[size]]
    for size, reuse in schedule * repeats:
        misses = round(size * (1 - reuse))
        measured = latency(size - misses, misses) if misses else statistics.median(latency(size, 0) for _ in range(3))
        a_values.append(state_cost())
        a = statistics.mean(a_values[-2:])
        if misses:
            c_values.append(picture_cost(a))
        runs[size, reuse].append((measured, a + misses * statistics.mean(c_values[-2:]) + size * delta))

    rows = []
    for (size, reuse), pairs in runs.items():
        measured, predicted = (statistics.median(side) for side in zip(*pairs, strict=True))
        rows.append({"K": size, "reuse": reuse, "rounds": len(pairs), **_against_prediction(measured, predicted)})
    a, c = (1e3 * statistics.median(values) for values in (a_values, c_values))
    note = f"a = {a:.0f} ms, c = {c:.0f} ms (from K = {_PROBE}), δ = {1e6 * delta:.1f} µs. Medians of the rounds."
    return ResultTable("Latency against Proposition 2", rows, note)


def _against_prediction(measured: float, predicted: float) -> dict[str, float]:
    return {"measured ms": 1e3 * measured, "predicted ms": 1e3 * predicted, "error %": 100 * (measured / predicted - 1)}


def bench_cluster_reuse(
    model: str = DEFAULT_MODEL,
    *,
    repeats: int = 1,
    data: Path | None = None,
    out: Path | None = None,
    address: str | None = None,
) -> BenchReport:
    """Deploys the application, measures it over HTTP by K and by reuse, and replays traces under three policies."""
    steps = recorded_trace(data) if data else generated_trace()
    if out:
        out.mkdir(parents=True, exist_ok=True)
    with local_server(model, *(["--address", address] if address else [])) as server:
        latencies = _server_latencies(server.client, repeats)
        replayed, times = _replay(server.client, steps)
    if out:
        _write_csv(latencies, out / "latency.csv")
        _write_csv(replayed, out / "traces.csv")
        _plot_latencies(latencies.rows, out / "latency.png")
        with chart(out / "traces.png", xlabel="steps", ylabel="time so far (s)") as axes:
            for name, each in times.items():
                axes.plot([0, *accumulate(each)], label=name)
    return BenchReport("cluster-reuse", model, [latencies, replayed])


def _server_latencies(client: Client, repeats: int) -> ResultTable:
    """T = a + (1 − r) K c + K δ. The three constants come from probes of other sizes than any that is predicted."""
    known: list[bytes] = []

    def latency(hits: int, misses: int) -> float:
        fresh = unseen_pictures(misses)
        took = seconds(partial(ask_among, client, known[:hits] + fresh, misses))
        known.extend(fresh[: max(0, CLUSTER_SIZES[-1] - len(known))])
        return took

    def warm(size: int) -> float:
        return statistics.median(latency(size, 0) for _ in range(_WARM_ROUNDS))

    cold_probe, warm_probe = 3 * CLUSTER_SIZES[0], CLUSTER_SIZES[-1] // 2
    latency(0, cold_probe)  # Encoders that scale may have to start.
    probes, measured = [], {}
    for size in CLUSTER_SIZES:
        probes.append(latency(0, cold_probe))
        for reuse in CLUSTER_REUSES:  # The first of them leaves enough known pictures for the others.
            misses = round(size * (1 - reuse))
            times = [latency(size - misses, misses) if misses else warm(size) for _ in range(repeats)]
            measured[size, reuse] = misses, statistics.median(times)
    probes.append(latency(0, cold_probe))
    delta = (warm(warm_probe) - (one := warm(1))) / (warm_probe - 1)
    a = one - delta
    c = (statistics.median(probes) - a) / cold_probe - delta

    def row(size: int, reuse: float, misses: int, took: float) -> dict[str, Any]:
        figures = _against_prediction(took, a + misses * c + size * delta)
        return {"K": size, "reuse": reuse, **figures, "speed-up": measured[size, 0][1] / took}

    note = f"a = {1e3 * a:.0f} ms, c = {1e3 * c:.1f} ms, δ = {1e6 * delta:.0f} µs. Every picture is sent each time."
    return ResultTable("Latency against Proposition 2", [row(*key, *value) for key, value in measured.items()], note)


def generated_trace() -> Iterator[Step]:
    """A step keeps 55% of the last one's elements, as on Mind2Web. Some of those are on every page of the site."""
    generator, site = random.Random(0), unseen_pictures(round(_SITE * PAGE))
    for _ in range(TASKS):
        page: Step = []
        for _ in range(STEPS):
            page = generator.sample(page, min(len(page), round(_KEPT * PAGE) - len(site)))
            page += unseen_pictures(PAGE - len(site) - len(page))
            yield site + page


def recorded_trace(path: Path) -> Iterator[Step]:
    """Checks the whole file before it returns."""
    settings, file = Settings.checked(), RecordFile(path, 0)
    file.check(settings)
    questions = (parse_record(row, settings, crop_margin=None).question for row in file.rows())
    pages = filter(None, (distinct_pictures(question.options.values()) for question in questions))
    if not (first := next(pages, None)):
        raise IrisError(f"no option in {path} holds a picture")
    return ([file_bytes(picture) for picture in page] for each in ([first], pages) for page in each)


def _replay(client: Client, steps: Iterable[Step]) -> tuple[ResultTable, dict[str, list[float]]]:
    """Also gives each step's seconds. A picture is salted by its cache, so that no other cache can have seen it."""
    salts = {name: os.urandom(8) for name in POLICIES}
    times: dict[str, list[float]] = {name: [] for name in POLICIES}
    encoded, offered = dict.fromkeys(POLICIES, 0), 0

    def send(name: str, pictures: Step) -> None:
        encoded[name] += ask_among(client, pictures, None).iris.encoded

    for number, step in enumerate(steps):
        offered += len(step)
        for name, cache in POLICIES.items():
            salt = salts[name] + cache(number).to_bytes(8)
            times[name].append(seconds(partial(send, name, [picture + salt for picture in step])))

    def row(name: str) -> dict[str, Any]:
        return {
            "policy": name,
            "encoded": encoded[name],
            "hit rate %": 100 * (1 - encoded[name] / offered),
            "median step ms": 1e3 * statistics.median(times[name]),
            "speed-up": sum(times["no cache"]) / sum(times[name]),
        }

    note = f"{len(times['no cache']):,} steps with {offered:,} candidates in all."
    return ResultTable("Replayed traces", list(map(row, POLICIES)), note), times


def _write_csv(table: ResultTable, path: Path) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, table.rows[0])
        writer.writeheader()
        writer.writerows(table.rows)


def _plot_latencies(rows: list[dict[str, Any]], path: Path) -> None:
    with chart(path, xlabel="candidates K", ylabel="latency (ms)") as axes:
        for reuse in dict.fromkeys(row["reuse"] for row in rows):
            points = [(row["K"], row["measured ms"], row["predicted ms"]) for row in rows if row["reuse"] == reuse]
            sizes, measured, predicted = zip(*points, strict=True)
            (line,) = axes.loglog(sizes, measured, "o", label=f"measured, reuse {reuse:g}")
            axes.loglog(sizes, predicted, "--", color=line.get_color())
        axes.plot([], [], "--", color="grey", label="Proposition 2")
        axes.set_xticks(sizes, map(str, sizes))
        axes.set_xticks([], minor=True)
