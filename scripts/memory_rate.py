"""Look-ups a second that the memory answers when gateways ask without a pause: memory_rate.py [KEYS...]"""

import asyncio
import os
import sys
import time
from collections.abc import Awaitable, Callable
from typing import Any

import numpy as np
import psutil
import ray

from iris_ray.memory.blocks import Block
from iris_ray.protocol.settings import ServerSettings
from iris_ray.runtime.cluster import batch_cluster
from iris_ray.serve.batching import CallBatcher
from iris_ray.serve.memory import MemoryActor

GATEWAYS, REQUESTS = 8, 16
"""As many as serve_configs/cluster.yaml allows, each with its target of requests."""
SECONDS, BLOCK_KEYS, WIDTH = 5, 256, 2560


class _Memory(MemoryActor):
    async def pid(self) -> int:
        return os.getpid()


async def measure(memory: Any, size: int) -> None:
    keys, process = [os.urandom(32) for _ in range(size)], psutil.Process(await memory.pid.remote())
    for part in (keys[start : start + BLOCK_KEYS] for start in range(0, size, BLOCK_KEYS)):
        block = Block.pack(part, np.ones((len(part), WIDTH), np.float32), [(0, 0, 1)] * len(part))
        await memory.commit.remote("claim", {"space": block}, "space", part)

    async def ask(look_up: Callable[[Any], Awaitable[Any]]) -> int:
        count = 0
        while time.perf_counter() < started + SECONDS:
            count += not (await look_up(("space", keys))).missing
        return count

    ways: dict[str, list[Any]] = {
        "one by one": [lambda wanted: memory.look_up.remote(*wanted)] * GATEWAYS,
        "joined": [CallBatcher(memory.look_up_in_ram.remote) for _ in range(GATEWAYS)],
    }
    for way, gateways in ways.items():
        started, before = time.perf_counter(), sum(process.cpu_times()[:2])
        count = sum(await asyncio.gather(*map(ask, gateways * REQUESTS)))
        rate, each = count / (time.perf_counter() - started), (sum(process.cpu_times()[:2]) - before) / count
        print(f"{size} keys, {way}: {rate:.0f} look-ups/s, {1e3 * each:.2f} ms of the memory's CPU each")


def main() -> None:
    with batch_cluster(None):
        actor: Any = ray.remote(_Memory)
        memory = actor.options(num_cpus=0, max_concurrency=100_000).remote(ServerSettings.checked())
        for size in map(int, sys.argv[1:] or ["16", "256", "2048"]):
            asyncio.run(measure(memory, size))


if __name__ == "__main__":
    main()
