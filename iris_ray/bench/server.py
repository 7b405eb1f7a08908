"""A local server over HTTP: cold pictures beside plain transformers, warm requests, and its memory."""

import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from functools import partial

import psutil

from iris_ray.bench.asking import choice_among, expect
from iris_ray.bench.cold import beside_plain
from iris_ray.bench.plain_siglip import PlainSiglip
from iris_ray.bench.report import Report, Table
from iris_ray.bench.samples import unseen_pictures, unseen_state
from iris_ray.bench.timing import race
from iris_ray.schema.settings import DEFAULT_MODEL
from iris_ray.serve.child import Server, local_server

RESENT = 128
_SAMPLE_SECONDS = 0.1


def run(model: str = DEFAULT_MODEL, *, repeats: int = 5) -> Report:
    plain = PlainSiglip(model)
    with tempfile.TemporaryDirectory() as store, local_server(model, "--store", store) as server:
        cold = beside_plain(plain, "server", lambda pictures: _ask(server, pictures, len(pictures)), repeats)
        del plain  # Pages that it shares with the replicas would otherwise count partly as this process's.
        pictures = unseen_pictures(RESENT)
        # Reading page tables slows the server, so the cold request that is watched is not one that is timed.
        memory = _peak_memory(server, partial(_ask, server, pictures, RESENT))
        times = race({size: partial(_ask, server, pictures[:size], 0) for size in (2, RESENT)}, 12 * repeats)
        rows = [{"K": size, "ms": 1e3 * each, "against K = 2": each / times[2]} for size, each in times.items()]
        note = f"A new state each time; all pictures resent ({sum(map(len, pictures)) / 1e6:.1f} MB at K = {RESENT})."
        return Report("server", model, [cold, Table("Warm requests", rows, note), memory])


def _ask(server: Server, pictures: list[bytes], misses: int) -> None:
    assets = {f"<{index}>": data for index, data in enumerate(pictures)}
    expect(server.ask(unseen_state(), choice_among(list(assets)), assets), misses)


def _peak_memory(server: Server, work: Callable[[], None]) -> Table:
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(work)
        samples = [_memory(server.processes)]
        while not wait([running], _SAMPLE_SECONDS).done:
            samples.append(_memory(server.processes))
        running.result()
    note = (
        f"The highest of {len(samples)} samples while {RESENT} new pictures were encoded. "
        "RSS counts a shared page once per process; PSS, once."
    )
    return Table("Peak memory of all the server's processes", [max(samples, key=lambda row: row["PSS GB"])], note)


def _memory(processes: list[psutil.Process]) -> dict[str, float]:
    infos = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):  # Ray ends idle workers.
            infos.append(process.memory_full_info())
    return {
        "processes": len(infos),
        "PSS GB": sum(getattr(info, "pss", info.rss) for info in infos) / 1e9,
        "RSS GB": sum(info.rss for info in infos) / 1e9,
    }
