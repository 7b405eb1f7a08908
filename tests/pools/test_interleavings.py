"""Builds, upserts, deletions and compactions at once. A seed decides who makes each next request to the store.

No model runs. An item's value is the number of its picture, and all writers share a few pictures, so that what one of
them finds unused another is about to use.
"""

import os
import random
import secrets
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from iris_ray.errors import IrisError
from iris_ray.media.pictures import picture_from_bytes
from iris_ray.media.segments import segment
from iris_ray.memory.blocks import Block, BlockRefs
from iris_ray.pipelines import executor, pool_build
from iris_ray.pipelines.features import feature_table
from iris_ray.pipelines.pool_encoding import EncodingJob, PoolItemEncoder
from iris_ray.pools import compaction, leases
from iris_ray.pools.changes import undo
from iris_ray.pools.folder import PoolFolder, PoolModel
from iris_ray.pools.log import contents
from iris_ray.pools.manager import PoolManager
from iris_ray.progress import ProgressReporter
from iris_ray.protocol.pools import PoolItem
from iris_ray.protocol.records import Row
from iris_ray.protocol.settings import Settings
from iris_ray.storage import files
from iris_ray.storage.files import Directory
from tests.support import png

pytestmark = pytest.mark.slow

SPACE = "a" * 32
MODEL = PoolModel("model", (("high", SPACE),), 1)
CONTENTS = [segment(picture_from_bytes(png(number))) for number in range(5)]
NUMBERS = {content.key: number for number, content in enumerate(CONTENTS)}
UPSERTED, BUILT = ("u0", "u1"), ("b0", "b1", "b2")
ANY = object()


class Scheduler:
    """Lets one thread run at a time, and hands over only before a request to the store."""

    def __init__(self, rng):
        self.rng, self.turns, self.own = rng, [], threading.local()

    def run(self, *works):
        def take_turns(work, turn):
            self.own.turn = turn
            turn.acquire()
            try:
                work()
            finally:
                self.turns.remove(turn)
                if self.turns:
                    self.rng.choice(self.turns).release()

        self.turns, self.switch_rate = [threading.Semaphore(0) for _ in works], self.rng.choice([0.03, 0.1, 0.4])
        with ThreadPoolExecutor(len(works)) as threads:
            done = threads.map(take_turns, works, list(self.turns))
            self.rng.choice(self.turns).release()
            list(done)

    def pause(self, is_waiting=False):
        if hasattr(self.own, "turn") and (is_waiting or self.rng.random() < self.switch_rate):
            self.rng.choice(self.turns).release()
            self.own.turn.acquire()


@dataclass
class Write:
    """One that was acknowledged."""

    began: int
    ended: int
    values: dict
    """By id: a picture's number, or None for a removal."""


class World:
    def __init__(self, store, rng):
        self.settings, self.rng, self.clock = Settings(store=store), rng, count()
        self.folder = PoolFolder.in_store(self.settings, "pool")
        self.writes = [Write(-1, -1, dict.fromkeys(UPSERTED + BUILT))]

    def write(self, values, work):
        began = next(self.clock)
        with suppress(IrisError):  # What is refused must change nothing.
            work()
            self.writes.append(Write(began, next(self.clock), values))

    def upsert(self):
        id, number = self.rng.choice(UPSERTED), self.rng.randrange(len(CONTENTS))
        rows = BlockRefs({"": vectors([CONTENTS[number]])}, np.zeros(1, int), np.zeros(1, int))
        item = PoolItem(id, CONTENTS[number])
        self.write({id: number}, lambda: PoolManager(self.settings).put("pool", MODEL, [item], {SPACE: rows}))

    def delete_item(self):
        id = self.rng.choice(UPSERTED)
        self.write({id: None}, lambda: PoolManager(self.settings).remove_item("pool", id))

    def delete_pool(self):
        self.write(dict.fromkeys(UPSERTED + BUILT), lambda: compaction.delete(self.folder))

    def build(self):
        values = {id: self.rng.randrange(len(CONTENTS)) for id in self.rng.sample(BUILT, self.rng.randint(1, 3))}
        source = SimpleNamespace(
            rows=lambda: (Row(Path(id), 0, {}) for id in values),
            items=lambda row, *_: [PoolItem(row.file.name, CONTENTS[values[row.file.name]])],
            id_of=lambda row: row.file.name,
            origin=str,
        )
        options, reporter = (
            pool_build.BuildOptions(self.rng.random() < 0.3, 0, 1),
            ProgressReporter(lambda *_: None, print),
        )
        self.write(
            values if options.add else dict.fromkeys(BUILT) | values,
            lambda: pool_build.build(
                PoolItemEncoder("pool", self.settings, crop_margin=None), source, Path(), None, options, reporter
            ),
        )

    def undo(self):
        self.write(dict.fromkeys(BUILT, ANY), lambda: undo(self.folder))

    def compact(self):
        grace_seconds = self.rng.choice([-60, -60, 0, 3000])  # -60 is no grace on a store whose clock is behind.
        self.write({}, lambda: compaction.compact(self.folder, grace_seconds))

    def check(self):
        items = (log := self.folder.log()).items
        values = dict(zip(items["id"].to_pylist(), map(NUMBERS.get, items["key"].to_pylist()), strict=True))
        for id in UPSERTED + BUILT:
            writes = [write for write in self.writes if id in write.values]
            last = [write.values[id] for write in writes if write.ended >= max(each.began for each in writes)]
            assert ANY in last or values.get(id) in last, f"{id} lost a write"
        digests = {content.pictures[0].digest for content in contents(items)}
        assert not self.folder.missing_pictures(items) and self.folder.pictures(digests).keys() == digests
        if log.deltas:
            PoolManager(self.settings).open("pool", MODEL)  # Raises if a vector is lost.


def vectors(candidates):
    keys = [each.key for each in candidates]
    return Block.pack(keys, np.ones((len(keys), 1), np.float32), [(1, 0, 0)] * len(keys))


def encode(worker, model, items):
    return feature_table([(SPACE, vectors(contents(items)))], items["key"].to_pylist(), {})


def seed_names_and_times(monkeypatch, rng):
    """Files are listed by name and merged by size, so a run repeats only if random ids and the clock repeat too."""
    ticks, write = count(2 * 10**18, 1000), Directory.write

    def write_at_tick(self, name, data):
        write(self, name, data)
        os.utime(f"{self.root}/{name}", ns=(next(ticks),) * 2)

    monkeypatch.setattr(secrets, "token_hex", lambda nbytes: rng.randbytes(nbytes).hex())
    monkeypatch.setattr(time, "time_ns", ticks.__next__)
    monkeypatch.setattr(Directory, "write", write_at_tick)


def interleave(monkeypatch, scheduler, is_object_store):
    def copy_then_remove(self, name, new):
        with suppress(FileNotFoundError):
            self.write(new, self.read(name))
            self.remove(name)

    def pausing(request):
        return lambda *arguments, **keywords: scheduler.pause() or request(*arguments, **keywords)

    if is_object_store:
        monkeypatch.setattr(Directory, "rename", copy_then_remove)
    for name in ("entries", "exist", "open", "write", "rename", "remove"):
        monkeypatch.setattr(Directory, name, pausing(getattr(Directory, name)))
    for cached in (PoolManager._files, PoolItemEncoder.folder):  # Python 3.11 locks these for all instances.
        monkeypatch.setattr(cached, "lock", nullcontext(), raising=False)
    monkeypatch.setattr(files, "ThreadPoolExecutor", lambda _: nullcontext(SimpleNamespace(map=map)))
    clock = SimpleNamespace(time_ns=time.time_ns, monotonic=lambda: 0, sleep=lambda _: scheduler.pause(True))
    monkeypatch.setattr(leases, "time", clock)


@pytest.mark.parametrize("is_object_store", [False, True])
@pytest.mark.parametrize("seed", range(int(os.environ.get("INTERLEAVINGS", 4))))
def test_no_interleaving_loses_an_acknowledged_write(tmp_path, monkeypatch, seed, is_object_store):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    monkeypatch.setattr(compaction, "MERGE_AT", 3)
    monkeypatch.setattr(EncodingJob, "_described", (SimpleNamespace(batch_pictures=8), None))
    monkeypatch.setattr(PoolItemEncoder, "patchify", lambda worker, make_patches, items: items)
    monkeypatch.setattr(executor, "prefetched", iter)
    monkeypatch.setattr(EncodingJob, "model", MODEL)
    monkeypatch.setattr(PoolItemEncoder, "encode", encode)
    seed_names_and_times(monkeypatch, rng := random.Random(seed))
    world = World(tmp_path, rng)
    interleave(monkeypatch, scheduler := Scheduler(rng), is_object_store)
    weights = {"upsert": 6, "build": 5, "compact": 6, "delete_item": 2, "undo": 2, "delete_pool": 1}
    for _ in range(60):
        scheduler.run(*(getattr(world, name) for name in rng.choices(*zip(*weights.items(), strict=True), k=4)))
        world.check()
        for path in tmp_path.rglob("*") if rng.random() < 0.5 else ():
            os.utime(path, (0, 0))
    assert len(world.writes) > 100
