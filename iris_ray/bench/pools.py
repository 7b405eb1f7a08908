"""Stored pools: questions on them (`pools`), and building one (`pool-build`)."""

import json
import statistics
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from iris_ray.bench.measure import BenchReport, ResultTable, footprint, latency_rows, race, seconds
from iris_ray.bench.workloads import CATEGORIES, ask_pool, unseen_pictures, write_files, write_pool
from iris_ray.engine.encoder import CandidateEncoder
from iris_ray.engine.messages import EncodeBatch
from iris_ray.errors import IrisError
from iris_ray.media.pictures import picture_from_bytes
from iris_ray.media.segments import segment
from iris_ray.memory.store import BlockLostError, BlockStore
from iris_ray.models.loading import load_from_settings, load_model
from iris_ray.pools.folder import PoolModel
from iris_ray.protocol.settings import DEFAULT_MODEL, Settings
from iris_ray.serve.local import local_server
from iris_ray.storage.files import Directory

SIZES = (2, 2048, 100_000, 1_000_000)
HEADS = 2
# Serve picks a head at random, so this many requests reach each of them.
_WARM_UPS = 12

PICTURES = 1000
_PROBE = 64
_WATCH_SECONDS = 0.5


def bench_pools(model: str = DEFAULT_MODEL, *, repeats: int = 5) -> BenchReport:
    """Latency by a pool's size, through a local server with two heads, and the memory that the largest takes."""
    info, largest = load_model(model, device="cpu").info, SIZES[-1]
    with TemporaryDirectory() as store:
        nbytes = {size: write_pool(store, info, str(size), size) for size in SIZES}
        settings = {
            "IRIS_RAY_HIGH_HEADS": json.dumps({"min_replicas": HEADS, "max_replicas": HEADS}),
            "IRIS_RAY_POOL_BYTES": str(int(1.2 * sum(nbytes.values())) + 2**24),
        }
        with local_server(model, "--store", store, environment=settings) as server:
            for size in SIZES[:-1] * _WARM_UPS:
                ask_pool(server.client, str(size))
            before = footprint(server.processes)["PSS GB"]
            loading = seconds(partial(ask_pool, server.client, str(largest)))
            rivals = {f"{size:,}": partial(ask_pool, server.client, str(size)) for size in SIZES}
            for kept in (1, CATEGORIES // 2):
                name = f"{largest:,}, filtered to {kept / CATEGORIES:.0%}"
                rivals[name] = partial(ask_pool, server.client, str(largest), filter={"category": list(range(kept))})
            times = race(rivals, 6 * repeats, _WARM_UPS)
            grown = footprint(server.processes)["PSS GB"] - before
    memory = {
        "vectors GB": nbytes[largest] / 1e9,
        "PSS grew GB": grown,
        "ratio": 1e9 * grown / nbytes[largest],
        "bytes an item": 1e9 * grown / largest,
        "first question s": loading,
    }
    note = f"Medians of {6 * repeats} rounds, each with a new state. Synthetic vectors."
    tables = [
        ResultTable("A question on a pool", latency_rows(times, "items", "against 2"), note),
        ResultTable(f"{largest:,} items, read by {HEADS} heads", [memory], "Over all of the server's processes."),
    ]
    return BenchReport("pools", model, tables)


def bench_pool_build(model: str = DEFAULT_MODEL, *, repeats: int = 1) -> BenchReport:
    """`iris-ray pool build` as a whole command, beside the encoder alone. `repeats` multiplies the pictures."""
    settings, count = Settings.checked(), PICTURES * repeats
    loaded = load_from_settings(settings, model)
    encoder, spaces = CandidateEncoder(loaded, settings), dict(PoolModel.of(loaded.info).spaces)

    def bare_rate() -> float:
        candidates = [segment(picture_from_bytes(data)) for data in unseen_pictures(_PROBE)]
        return _PROBE / seconds(partial(encoder.encode, [EncodeBatch("choice", spaces, candidates, 0)]))

    rows, rates = [], [bare_rate(), bare_rate()]
    with TemporaryDirectory() as folder:
        (photos := Path(folder) / "photos").mkdir()

        def build(title: str, store: str, changed: int, *options: str) -> None:
            write_files(photos, unseen_pictures(changed))
            with ThreadPoolExecutor(1) as thread:
                watched = thread.submit(_writing_rate, Path(folder) / store, count, ended := threading.Event())
                try:
                    took, encoded = _time_build(photos, "--model", model, "--store", Path(folder) / store, *options)
                finally:
                    ended.set()
            rates.append(bare_rate())
            rate = encoded / took if encoded == count else None
            bare = statistics.mean(rates[-2:])
            figures = {"pictures/s": rate, "bare encoder's": bare, "ratio": rate and rate / bare}
            figures["after start-up"] = rate and (watched.result() or 0) / bare
            rows.append({"build": title, "encoded": encoded, "seconds": took, **figures})

        build("first, in one process", "a", count)
        build("1% overwritten", "a", count // 100)
        build("nothing changed", "a", 0)
        build("first, on a new Ray cluster", "b", 0, "--workers", "1")
    passed = [row["encoded"] for row in rows] == [count, count // 100, 0, count]
    note = (
        "The times include starting Python and Ray, and loading the model. The bare encoder is timed before and after."
    )
    return BenchReport("pool-build", model, [ResultTable(f"A folder of {count:,} pictures", rows, note)], passed)


def _writing_rate(store: Path, count: int, ended: threading.Event) -> float | None:
    """Vectors a second between the first block and the last. It watches for them, as the build ends by merging them."""
    blocks, written = BlockStore(Directory.at(store / "pools/items")), dict[str, tuple[int, int]]()
    is_done = False
    while not is_done and sum(size for _, size in written.values()) < count:
        is_done = ended.wait(_WATCH_SECONDS)
        for space in blocks.spaces()[:1]:
            for id, listed in blocks.listing(space).items():
                with suppress(BlockLostError):
                    written[id] = written.get(id) or (listed.mtime_ns, len(blocks.describe(space, id)[0]))
    # A merged block is as large as several, and the first is as large as any other.
    chunks = sorted(written.values())
    chunks = [each for each in chunks if each[1] <= chunks[0][1]]
    return 1e9 * sum(size for _, size in chunks[1:]) / (chunks[-1][0] - chunks[0][0]) if len(chunks) > 1 else None


def _time_build(*arguments: Any) -> tuple[float, int]:
    started = time.perf_counter()
    command = [sys.executable, "-m", "iris_ray", "pool", "build", "items", *map(str, arguments), "--json"]
    if (result := subprocess.run(command, capture_output=True, text=True)).returncode:
        raise IrisError(result.stderr.strip().rpartition("\n")[2].removeprefix("error: "))
    return time.perf_counter() - started, json.loads(result.stdout)["encoded"]
