"""Gives a pool the vectors that it lacks, from the pictures that it keeps. Each chunk is stored as it is done."""

from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from iris_ray.engine.messages import EncodeBatch
from iris_ray.errors import RequestError
from iris_ray.media.segments import distinct_pictures
from iris_ray.memory.store import BlockStore
from iris_ray.models.patchify import Patchifier
from iris_ray.pipelines.executor import Part, Stage, constant, run_once, run_stages
from iris_ray.pipelines.features import errors_in, feature_table, write_stage
from iris_ray.pipelines.patches import PatchMaker, read_patches, with_patches
from iris_ray.pipelines.rows import printable
from iris_ray.pools.folder import PoolFolder, PoolModel
from iris_ray.pools.log import PoolLog, contents, distinct_keys
from iris_ray.pools.vectors import copy_missing
from iris_ray.pools.views import view_rows
from iris_ray.progress import ProgressReporter
from iris_ray.protocol.settings import Settings
from iris_ray.runtime.workers import WorkerGroup

if TYPE_CHECKING:
    from iris_ray.engine.encoder import CandidateEncoder
    from iris_ray.models.loading import Model
    from iris_ray.models.spec import ModelInfo

_BATCHES_PER_CHUNK = 4


@dataclass
class PoolItemEncoder:
    """The stages that encode a pool's items. It loads nothing until it is used, so a driver can send it to actors."""

    name: str
    settings: Settings
    crop_margin: float | None
    """The model's, for a source of records."""

    @cached_property
    def folder(self) -> PoolFolder:
        return PoolFolder.in_store(self.settings, self.name)

    @cached_property
    def _loaded(self) -> tuple["Model", "CandidateEncoder"]:
        import torch

        from iris_ray.engine.encoder import CandidateEncoder
        from iris_ray.models.loading import load_from_settings

        if self.settings.threads:
            torch.set_num_threads(self.settings.threads)
        model = load_from_settings(self.settings)
        return model, CandidateEncoder(model, self.settings)

    def describe(self) -> tuple["ModelInfo", Patchifier]:
        model, _ = self._loaded
        return model.info, model.backbone.preprocess

    def blocks(self) -> BlockStore:
        return self.folder.blocks

    def patchify(self, make_patches: PatchMaker, items: pa.Table) -> pa.Table:
        candidates = contents(items)
        files = self.folder.pictures(picture.digest for picture in distinct_pictures(candidates))
        pictures, errors = [], list[str | None]()
        for candidate in candidates:
            try:
                pictures.append(candidate.with_sources(files).pictures)
                errors.append(None)
            except RequestError as error:
                pictures.append([])
                errors.append(printable(error.message))
        return items.append_column("patches", make_patches(pictures)).append_column(
            "error", pa.array(errors, pa.utf8())
        )

    def encode(self, model: PoolModel, items: pa.Table) -> pa.Table:
        (_, encoder), errors, whole = self._loaded, errors_in(items.select(["key", "error"])), []
        patches, undecoded = read_patches(items["patches"])
        for candidate in contents(items.filter(items["error"].is_null())):
            try:
                whole.append(with_patches(candidate, patches, undecoded))
            except RequestError as error:
                errors[candidate.key] = error.message
        (encoded,) = encoder.encode([EncodeBatch(model.type, dict(model.spaces), whole, 0)])
        errors |= {key: error.message for key, error in encoded.errors.items()}
        return feature_table([*encoded.blocks.items()], items["key"].to_pylist(), errors)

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
    def _described(self) -> tuple["ModelInfo", Patchifier]:
        return run_once(self.worker.describe, self.workers)

    @cached_property
    def model(self) -> PoolModel:
        model = PoolModel.of(self._described[0])
        return self.worker.folder.usable(model) if self.inherits else model

    def encode_missing(self, log: PoolLog) -> None:
        """Then looks again, in case a compaction has taken a vector that an earlier, interrupted run had stored."""
        folder, rows = self.worker.folder, self._with_vectors(log.items)
        keys_K, starts_K = distinct_keys(rows)
        for _, space in self.model.spaces:
            folder.blocks.verify(space)
        for _ in range(2):
            missing_K = np.zeros(len(keys_K), bool)
            for _, space in self.model.spaces:
                missing_K |= copy_missing(folder, space, keys_K)
            missing_K &= ~np.isin(keys_K, np.array(list(self.errors), keys_K.dtype))
            if not missing_K.any():
                break
            self._encode(rows.take(starts_K[missing_K]))
        for _, space in self.model.spaces:
            folder.blocks.forget_damage(space)

    def failures(self, rows: pa.Table) -> dict[str, str]:
        """Why each of these items could not be encoded, by its id."""
        if not self.errors:
            return {}
        rows = self._with_vectors(rows)
        failed = rows.filter(pc.is_in(rows["key"], pa.array(list(self.errors), rows["key"].type)))
        return {row["id"]: self.errors[row["key"]] for row in failed.select(["id", "key"]).to_pylist()}

    def _with_vectors(self, items: pa.Table) -> pa.Table:
        return (view_rows(items) if self.model.has_views else None) or items

    def _encode(self, rows: pa.Table) -> None:
        (info, patchifier), worker, rows = self._described, self.worker, rows.select(["id", "key", "content"])
        size = _BATCHES_PER_CHUNK * info.batch_pictures
        rows = rows.combine_chunks()
        # Copies, as a slice would travel with all the memory that it views.
        chunks = (rows.take(np.arange(start, min(start + size, len(rows)))) for start in range(0, len(rows), size))
        make_patches = PatchMaker.for_workers(patchifier, worker.settings.max_picture_pixels, self.workers)
        stages = [
            Stage("Patchify", "cpu", constant(partial(worker.patchify, make_patches))),
            Stage("Encode", "device", constant(partial(worker.encode, self.model))),
            write_stage(worker.blocks),
        ]
        self.reporter.progress("Encoding", done := 0, len(rows))
        parts: list[Part] = [partial(list, [chunk]) for chunk in chunks]
        for reports in run_stages(parts, stages, self.workers and self.workers.at_most(len(parts))):
            self.errors |= (errors := errors_in(reports))
            self.encoded += len(reports) - len(errors)
            self.reporter.progress("Encoding", done := done + len(reports), len(rows))
