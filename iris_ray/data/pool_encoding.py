"""Gives a pool the vectors that it lacks, from the pictures that it keeps. Each chunk is stored as it is done."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from iris_ray.data.pool import Pool, spread
from iris_ray.data.voice import Voice
from iris_ray.engine.messages import Order
from iris_ray.memory.blocks import merge, new_block_id
from iris_ray.memory.pools.folder import PoolFolder, PoolModel, pool_names
from iris_ray.memory.pools.log import Log, contents
from iris_ray.memory.pools.shards import Search, StoredKeys
from iris_ray.memory.store import BlockLostError, Blocks, Store
from iris_ray.schema.errors import RequestError
from iris_ray.schema.segments import Segment, distinct_pictures
from iris_ray.schema.settings import Settings

if TYPE_CHECKING:
    from iris_ray.engine.encoder import Encoder
    from iris_ray.model.spec import ModelCard

_BATCHES_A_CHUNK = 4


@dataclass
class Station:
    """Loads nothing until it is used, so a driver can send it to workers."""

    name: str
    settings: Settings

    @cached_property
    def store(self) -> Store:
        return Store(self.settings.store or self.settings.pool_store)

    @cached_property
    def folder(self) -> PoolFolder:
        return PoolFolder(self.store.files, self.name)

    @cached_property
    def _loaded(self) -> tuple["ModelCard", "Encoder"]:
        import torch

        from iris_ray.engine.encoder import Encoder
        from iris_ray.model.loading import load_as_set

        if self.settings.threads:
            torch.set_num_threads(self.settings.threads)
        model = load_as_set(self.settings)
        return model.card, Encoder(model, self.settings)

    def card(self, _: None) -> "ModelCard":
        return self._loaded[0]

    def encode(self, candidates: list[Segment]) -> tuple[int, dict[bytes, str]]:
        """How many were asked for, and why any cannot be encoded."""
        card, encoder = self._loaded
        files = self.folder.pictures(picture.digest for picture in distinct_pictures(candidates))
        whole, errors = [], {}
        for candidate in candidates:
            try:
                whole.append(candidate.with_sources(files))
            except RequestError as error:
                errors[candidate.key] = error.message
        (encoded,) = encoder.encode([Order("choice", dict(PoolModel.of(card).spaces), whole, 0)])
        for space, block in encoded.blocks.items():
            self.folder.blocks.write(space, block)
        return len(candidates), errors | {key: error.message for key, error in encoded.errors.items()}

    def __reduce__(self) -> tuple[Any, ...]:
        return Station, (self.name, self.settings)


@dataclass
class Encoding:
    station: Station
    workers: Pool | None
    voice: Voice
    encoded: int = 0
    errors: dict[bytes, str] = field(default_factory=dict)

    @cached_property
    def _card(self) -> "ModelCard":
        """From a worker, as the driver may have no room for the model."""
        one = self.workers and replace(self.workers, size=1)
        (card,) = spread(partial(iter, [None]), partial(getattr, self.station, "card"), one)
        return card

    @property
    def model(self) -> PoolModel:
        return PoolModel.of(self._card)

    def complete(self, log: Log) -> None:
        """Then looks again, in case a compaction has taken a vector that an earlier, interrupted run had stored."""
        blocks, (keys_K, starts_K) = self.station.folder.blocks, log.distinct()
        for _, space in self.model.spaces:
            blocks.verify(space)
        for _ in range(2):
            lacking_K = np.zeros(len(keys_K), bool)
            for _, space in self.model.spaces:
                lacking_K |= self._borrow(space, keys_K, Search(keys_K).through(StoredKeys(blocks, space).sources()))
            lacking_K &= ~np.isin(keys_K, np.array(list(self.errors), keys_K.dtype))
            if not lacking_K.any():
                break
            self._encode(log.items.take(starts_K[lacking_K]))
        for _, space in self.model.spaces:
            blocks.forget_damage(space)

    def _borrow(self, space: str, keys_K: np.ndarray, own: Search) -> np.ndarray:
        """Copies what the candidate memory or another pool has of the missing keys. Returns which are still missing."""
        files, missing_K = self.station.store.files, own.missing_K
        others = (files.under(f"pools/{name}") for name in pool_names(files) if name != self.station.name)
        sources = (source for each in (files, *others) for source in StoredKeys(Blocks(each), space).sources())
        for read, entries, places in Search(keys_K, missing_K).through(sources).finds:
            with suppress(BlockLostError):
                self.station.folder.blocks.write(space, replace(merge([(read(), entries)]), id=new_block_id()))
                missing_K[places] = False
        return missing_K

    def _encode(self, rows: pa.Table) -> None:
        chunks = partial(_chunks, rows.select(["id", "key", "content"]), _BATCHES_A_CHUNK * self._card.batch_pictures)
        done = 0
        self.voice.progress("Encoding", done, len(rows))
        for count, errors in spread(chunks, partial(getattr, self.station, "encode"), self.workers):
            self.encoded += count - len(errors)
            self.errors |= errors
            self.voice.progress("Encoding", done := done + count, len(rows))


def _chunks(rows: pa.Table, size: int) -> Iterator[list[Segment]]:
    return (contents(rows.slice(start, size)) for start in range(0, len(rows), size))
