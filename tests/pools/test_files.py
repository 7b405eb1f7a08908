"""A pool's files under writers, merges and readers at once. No model runs: a vector spells its item's number."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from iris_ray.media.segments import segment
from iris_ray.memory.blocks import Block, BlockRefs
from iris_ray.memory.store import Store
from iris_ray.pools import compaction, shards
from iris_ray.pools.folder import PoolFolder, PoolModel
from iris_ray.pools.manager import PoolManager
from iris_ray.protocol.pools import PoolItem
from iris_ray.protocol.settings import Settings

MODEL = PoolModel("model", (("high", "a" * 32),), 2)


@pytest.fixture(autouse=True)
def small(monkeypatch):
    monkeypatch.setattr(shards, "SHARD_ROWS", 4)
    monkeypatch.setattr("os.fsync", lambda descriptor: None)


def put(manager, numbers):
    items = [PoolItem(id, segment(str(number))) for id, number in numbers.items()]
    distinct = sorted(set(numbers.values()))
    values = np.array([[number, 1] for number in distinct], np.float32)
    block = Block.pack([segment(str(number)).key for number in distinct], values, [(1, 0, 0)] * len(distinct))
    rows = BlockRefs({block.id: block}, np.zeros(len(block), int), np.arange(len(block)))
    manager.put("pool", MODEL, items, {"a" * 32: rows})


def read(manager):
    view = manager.open("pool", MODEL).handle
    if not len(view.items):
        return {}
    numbers = np.concatenate([shard.values_TW[:, 0] for shard in view.shards["high"].values()])
    selection = view.select(None)
    assert [int(each.text) for each in selection] == numbers.tolist()
    ids = view.items["id"].to_pylist()
    return {ids[row]: int(number) for index, number in enumerate(numbers) for row in selection.item_rows(index)}


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
def test_any_history_of_two_processes_gives_what_a_dictionary_would(tmp_path, seed):
    rng, expected = random.Random(seed), {"first": 0}
    managers, folder = [PoolManager(Settings(store=tmp_path)) for _ in "ab"], PoolFolder(Store(tmp_path).files, "pool")
    put(managers[0], expected)
    for _ in range(60):
        manager, draw = rng.choice(managers), rng.random()
        if draw < 0.6:
            put(manager, change := {f"id{rng.randrange(40)}": rng.randrange(50) for _ in range(rng.randint(1, 6))})
            expected |= change
        elif draw < 0.9 and expected:
            manager.remove_item("pool", id := rng.choice(sorted(expected)))
            del expected[id]
        else:
            compaction.compact(folder, rng.choice([-1, 3600]))
        assert read(rng.choice(managers)) == expected
    compaction.compact(folder, -1)
    assert read(PoolManager(Settings(store=tmp_path))) == expected
    stored = [folder.blocks.read("a" * 32, id) for id in folder.blocks.block_ids("a" * 32)]
    assert (len(folder.deltas.listing()), sum(map(len, stored))) == (1, len(set(expected.values())))


@pytest.mark.slow
def test_writers_and_merges_at_once_lose_nothing_and_a_reader_sees_whole_upserts(tmp_path):
    put(reader := PoolManager(Settings(store=tmp_path)), {"a": 0, "b": 0})
    done = threading.Event()

    def write(writer):
        manager = PoolManager(Settings(store=tmp_path))
        for number in range(writer * 100, writer * 100 + 40):
            put(manager, {f"{number}a": number, f"{number}b": number})

    def compact():
        while not done.is_set():
            compaction.compact(PoolFolder(Store(tmp_path).files, "pool"), 3600)

    with ThreadPoolExecutor() as threads:
        writers, compactor, seen = [threads.submit(write, n) for n in (1, 2, 3)], threads.submit(compact), {}
        try:
            while not all(each.done() for each in writers):
                now = read(reader)
                assert len(now) % 2 == 0 and seen.items() <= now.items()
                seen = now
        finally:
            done.set()
        assert [each.result() for each in (*writers, compactor)] == [None] * 4
    assert len(read(reader)) == len(read(PoolManager(Settings(store=tmp_path)))) == 242


def test_a_later_write_wins_though_its_clock_is_behind(tmp_path, monkeypatch):
    put(manager := PoolManager(Settings(store=tmp_path)), {"id": 1})
    monkeypatch.setattr("time.time_ns", lambda: 5)
    put(manager, {"id": 2})
    assert read(manager) == {"id": 2}


def test_a_change_remakes_only_its_own_shard(tmp_path):
    put(manager := PoolManager(Settings(store=tmp_path)), {str(number): number for number in range(50)})
    before = set(manager.open("pool", MODEL).handle.shards["high"])
    put(manager, {"new": 50})
    assert len(before) > 8 and len(set(manager.open("pool", MODEL).handle.shards["high"]) - before) == 1
