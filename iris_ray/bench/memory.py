"""Where the memory's one owner saturates: `memory`."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import psutil

from iris_ray.bench.measure import BenchReport, ResultTable
from iris_ray.bench.workloads import ask, unseen_state
from iris_ray.protocol.settings import DEFAULT_MODEL
from iris_ray.serve.local import local_server

SIZES = (16, 256, 2048)
_CLIENTS, _TURNS = 8, 10
_PARTS = {"memory": "MemoryActor", "gateway": "iris-ray:Gateway", "head": "iris-ray:HeadHigh"}


def bench_memory(model: str = DEFAULT_MODEL, *, repeats: int = 3) -> BenchReport:
    """The CPU time that a warm request costs each process. The owner runs Python on one core, so that is its limit."""
    rows, count = [], _CLIENTS * _TURNS * repeats
    with local_server(model) as server, ThreadPoolExecutor(_CLIENTS) as threads:
        parts = {
            part: next(each for each in server.processes if title in " ".join(each.cmdline()))
            for part, title in _PARTS.items()
        }
        for size in SIZES:
            questions = {"pick": {"type": "choice", "criteria": dict.fromkeys(unseen_state() for _ in range(size))}}
            ask(server.client, questions, None)
            before = {part: _cpu_seconds(process) for part, process in parts.items()}
            list(threads.map(partial(ask, server.client, questions), [0] * count))
            each = {part: (_cpu_seconds(process) - before[part]) / count for part, process in parts.items()}
            costs = {f"{part} ms": 1e3 * seconds for part, seconds in each.items()}
            limits = {"requests/s": 1 / each["memory"], "gateways": each["gateway"] / each["memory"]}
            rows.append({"K": size, **costs, **limits})
    note = f"{_CLIENTS} clients ask about known words. The last columns are where the memory would saturate."
    return BenchReport("memory", model, [ResultTable("CPU time of a warm request", rows, note)])


def _cpu_seconds(process: psutil.Process) -> float:
    return sum(process.cpu_times()[:2])
