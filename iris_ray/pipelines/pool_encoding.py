"""Gives a pool the vectors that it lacks, from the pictures that it keeps. Each chunk is stored as it is done."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from iris_ray.engine.messages import EncodeBatch
from iris_ray.errors import RequestError
from iris_ray.media.segments import Segment, distinct_pictures
from iris_ray.pipelines.executor import map_chunks
from iris_ray.pools.folder import PoolFolder, PoolModel
from iris_ray.pools.log import PoolLog, contents
from iris_ray.pools.vectors import copy_missing
from iris_ray.progress import ProgressReporter
from iris_ray.protocol.settings import Settings
from iris_ray.runtime.workers import WorkerGroup

if TYPE_CHECKING:
    from iris_ray.engine.encoder import CandidateEncoder
    from iris_ray.models.spec import ModelInfo

_BATCHES_PER_CHUNK = 4


@dataclass
class PoolItemEncoder:
    """Encodes a pool's items in one process. It loads nothing until it is used, so a driver can send it to actors."""

    name: str
    settings: Settings
    crop_margin: float | None
    """The model's, for a source of records."""

    @cached_property
    def folder(self) -> PoolFolder:
        return PoolFolder.in_store(self.settings, self.name)

    @cached_property
    def _loaded(self) -> tuple["ModelInfo", "CandidateEncoder"]:
        import torch

        from iris_ray.engine.encoder import CandidateEncoder
        from iris_ray.models.loading import load_from_settings

        if self.settings.threads:
            torch.set_num_threads(self.settings.threads)
        model = load_from_settings(self.settings)
        return model.info, CandidateEncoder(model, self.settings)

    def info(self, _: None) -> "ModelInfo":
        return self._loaded[0]

    def encode(self, chunk: tuple[PoolModel, list[Segment]]) -> tuple[int, dict[bytes, str]]:
        """How many were asked for, and why any cannot be encoded."""
        (model, candidates), (_, encoder) = chunk, self._loaded
        files = self.folder.pictures(picture.digest for picture in distinct_pictures(candidates))
        whole, errors = [], {}
        for candidate in candidates:
            try:
                whole.append(candidate.with_sources(files))
            except RequestError as error:
                errors[candidate.key] = error.message
        (encoded,) = encoder.encode([EncodeBatch(model.type, dict(model.spaces), whole, 0)])
        for space, block in encoded.blocks.items():
            self.folder.blocks.write(space, block)
        return len(candidates), errors | {key: error.message for key, error in encoded.errors.items()}

    def __reduce__(self) -> tuple[Any, ...]:
        return PoolItemEncoder, (self.name, self.settings, self.crop_margin)


@dataclass
class EncodingJob:
    """The driver's side: finds the missing vectors, and spreads their items over the workers."""

    worker: PoolItemEncoder
    workers: WorkerGroup | None
    reporter: ProgressReporter
    inherits: bool = False
    """Whether a pool that a part of the model built keeps to that part's vectors, which need no rebuild."""
    encoded: int = 0
    errors: dict[bytes, str] = field(default_factory=dict)

    @cached_property
    def _info(self) -> "ModelInfo":
        """From a worker, as the driver may have no room for the model."""
        one = self.workers and replace(self.workers, size=1)
        (info,) = map_chunks([partial(iter, [None])], partial(getattr, self.worker, "info"), one)
        return info

    @cached_property
    def model(self) -> PoolModel:
        model = PoolModel.of(self._info)
        return self.worker.folder.usable(model) if self.inherits else model

    def encode_missing(self, log: PoolLog) -> None:
        """Then looks again, in case a compaction has taken a vector that an earlier, interrupted run had stored."""
        folder, (keys_K, starts_K) = self.worker.folder, log.distinct()
        for _, space in self.model.spaces:
            folder.blocks.verify(space)
        for _ in range(2):
            missing_K = np.zeros(len(keys_K), bool)
            for _, space in self.model.spaces:
                missing_K |= copy_missing(folder, space, keys_K)
            missing_K &= ~np.isin(keys_K, np.array(list(self.errors), keys_K.dtype))
            if not missing_K.any():
                break
            self._encode(log.items.take(starts_K[missing_K]))
        for _, space in self.model.spaces:
            folder.blocks.forget_damage(space)

    def failures(self, rows: pa.Table) -> dict[str, str]:
        """Why each of these items could not be encoded, by its id."""
        failed = rows.filter(pc.is_in(rows["key"], pa.array(list(self.errors), rows["key"].type)))
        return {row["id"]: self.errors[row["key"]] for row in failed.select(["id", "key"]).to_pylist()}

    def _encode(self, rows: pa.Table) -> None:
        chunks = partial(
            _chunks, self.model, rows.select(["id", "key", "content"]), _BATCHES_PER_CHUNK * self._info.batch_pictures
        )
        done = 0
        self.reporter.progress("Encoding", done, len(rows))
        for count, errors in map_chunks([chunks], partial(getattr, self.worker, "encode"), self.workers):
            self.encoded += count - len(errors)
            self.errors |= errors
            self.reporter.progress("Encoding", done := done + count, len(rows))


def _chunks(model: PoolModel, rows: pa.Table, size: int) -> Iterator[tuple[PoolModel, list[Segment]]]:
    return ((model, contents(rows.slice(start, size))) for start in range(0, len(rows), size))
