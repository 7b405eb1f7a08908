"""The memory's actor over a store that makes every request wait."""

import asyncio
import threading
import time
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from pyarrow import fs

from iris_ray.memory.blocks import Block
from iris_ray.memory.store import Store
from iris_ray.pools.manager import PoolManager
from iris_ray.protocol.settings import ServerSettings
from iris_ray.serve import memory
from iris_ray.storage.files import Directory

BLOCKS = 40


class SlowDisk:
    """Counts requests by thread, and holds them all while `flowing` is clear."""

    type_name = "slow"

    def __init__(self):
        self.requests, self.flowing, self.requested = Counter(), threading.Event(), threading.Event()
        self.flowing.set()

    def delayed(self, call):
        def request(*arguments, **keywords):
            self.requests[threading.current_thread()] += 1
            self.requested.set()
            assert self.flowing.wait(20), "the event loop waits for the store"
            time.sleep(0.002)
            result = call(*arguments, **keywords)
            return SlowFile(result, self) if call.__name__ == "open_input_file" else result

        return request

    def __getattr__(self, name):
        return self.delayed(getattr(fs.LocalFileSystem(), name))


class SlowFile:
    def __init__(self, file, disk):
        self.size, self.read, self.read_at = file.size, disk.delayed(file.read), disk.delayed(file.read_at)
        self.read_buffer = disk.delayed(file.read_buffer)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass


def block(number):
    return Block.pack([bytes([number]) * 32], np.full((1, 4), number, np.float32), [(0, 0, 0)])


@pytest.fixture
def disk(tmp_path, monkeypatch):
    for number in range(BLOCKS):
        Store(tmp_path).write("cold", block(number))
    disk, at = SlowDisk(), Directory.at
    monkeypatch.setattr(Directory, "at", lambda location: replace(at(location), system=disk))
    monkeypatch.setattr(memory, "_put_in_object_store", lambda value: (value, value))
    return disk


def test_no_request_to_the_store_runs_on_the_event_loop(disk, tmp_path):
    actor = memory.MemoryActor(ServerSettings(store=tmp_path, memory_bytes=20_000))
    disk.requests.clear()

    async def work():
        assert (await actor.claim("a", "cold", block(99).keys)).missing == [0]
        assert sum(disk.requests.values()) == 1 + 2 * BLOCKS
        await actor.commit("a", {"cold": block(99)}, "cold", block(99).keys)
        assert await actor.on_pools(PoolManager.describe) == []
        return await actor.look_up("cold", [bytes([number]) * 32 for number in (*range(BLOCKS), 99)])

    rows = asyncio.run(work())
    blocks = list(rows.handles.values())
    assert [blocks[b].entry(e)[0, 0] for b, e in zip(rows.block_K, rows.entry_K, strict=True)] == [*range(BLOCKS), 99]
    assert threading.current_thread() not in disk.requests


@pytest.mark.parametrize("is_indexed", [False, True])
def test_health_and_warm_look_ups_are_answered_while_the_store_hangs(disk, tmp_path, is_indexed):
    actor = memory.MemoryActor(ServerSettings(store=tmp_path))

    async def work():
        await actor.commit("a", {"warm": block(99)}, "warm", block(99).keys)
        if is_indexed:
            await actor.look_up("cold", [])
        disk.flowing.clear()
        disk.requested.clear()
        cold = asyncio.create_task(actor.look_up("cold", block(3).keys))
        await asyncio.to_thread(disk.requested.wait)
        await actor.ready()
        assert not (await actor.look_up("warm", block(99).keys)).missing and not cold.done()
        needs_store, warm = await actor.look_up_in_ram([("cold", block(3).keys), ("warm", block(99).keys)])
        assert needs_store is None and not warm.missing
        disk.flowing.set()
        assert not (await cold).missing

    asyncio.run(work())


def test_of_two_claims_during_a_slow_look_up_one_gets_the_key_to_encode(disk, tmp_path):
    actor = memory.MemoryActor(ServerSettings(store=tmp_path))

    async def fill(name):
        if is_mine := bool((await actor.claim(name, "cold", block(99).keys)).missing):
            await actor.commit(name, {"cold": block(99)}, "cold", block(99).keys)
        return is_mine

    async def work():
        return await asyncio.gather(*map(fill, "abc"))

    assert sorted(asyncio.run(work())) == [False, False, True]
