"""Assembles stored vectors into the candidate sets that a head reads, and caches them with each vector's norms."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from iris_ray.engine.messages import Fetch, PoolVectors
from iris_ray.engine.narrow import NarrowRows, NarrowSet, gather
from iris_ray.memory.blocks import BlockRefs
from iris_ray.models.loading import Model
from iris_ray.models.precision import to_tensor
from iris_ray.models.scoring import CandidateSet, ServingHead
from iris_ray.pools.shards import NarrowShard
from iris_ray.storage.heap import trim_heap
from iris_ray.storage.lru import LRUCache

_SETS_REMEMBERED = 4096
_ENTRY_BYTES = 512
_COPY_BYTES = 96 * 1024
# Gathering a pool's row costs several times what reading it in place does.
_GATHER_BELOW = 1 / 8


@dataclass(frozen=True)
class TaggedCandidateSet:
    """A candidate set with what the tags of its vectors say."""

    candidates: CandidateSet
    tokens: int
    is_windowed: bool

    @classmethod
    def of(
        cls, parts: Sequence[Any], norms_NK: Tensor, tags_KG: np.ndarray, chosen_K: Tensor | None = None
    ) -> "TaggedCandidateSet":
        """The `parts` are tensors, or else all `NarrowRows`."""
        kinds = tags_KG[:1, 1] if (tags_KG[:, 1] == tags_KG[0, 1]).all() else tags_KG[:, 1]
        kinds_K = torch.from_numpy(kinds.astype(np.int64)).to(norms_NK.device).expand(len(tags_KG))
        candidates = CandidateSet(parts, kinds_K, norms_NK, chosen_K)
        if isinstance(parts[0], NarrowRows):
            candidates = NarrowSet([each.high_NW for each in parts], kinds_K, norms_NK, chosen_K, shards=parts)
        return cls(candidates, int(tags_KG[:, 0].sum()), bool(tags_KG[:, 2].max() > 1))


@dataclass(frozen=True)
class _DeviceShard:
    """On a CPU the vectors are read where they lie. A GPU gets a copy."""

    features_KW: Tensor | NarrowRows
    inverse_norms_NK: Tensor
    tags_KG: np.ndarray


class _DevicePool:
    """One version of a pool, as one head reads it."""

    def __init__(self, version: str, shards: dict[str, _DeviceShard]) -> None:
        self.version, self.shards = version, shards
        self._parts = [shard.features_KW for shard in shards.values()]
        self._norms_NK = torch.cat([shard.inverse_norms_NK for shard in shards.values()], dim=1)
        self._tags_KG = np.concatenate([shard.tags_KG for shard in shards.values()])
        self._whole = TaggedCandidateSet.of(self._parts, self._norms_NK, self._tags_KG)

    def select(self, chosen_K: np.ndarray | None) -> TaggedCandidateSet:
        if chosen_K is None:
            return self._whole
        on_device_K = to_tensor(chosen_K).to(self._norms_NK.device)
        norms_NK, tags_KG = self._norms_NK[:, on_device_K], self._tags_KG[chosen_K]
        if len(chosen_K) >= _GATHER_BELOW * len(self._tags_KG):
            return TaggedCandidateSet.of(self._parts, norms_NK, tags_KG, on_device_K)
        return TaggedCandidateSet.of([gather(self._parts, on_device_K)], norms_NK, tags_KG)


class CandidateSetCache:
    def __init__(self, model: Model, heads: Mapping[str, ServingHead], cache_bytes: int, fetch: Fetch) -> None:
        self._heads, self._device, self._width, self._fetch = heads, model.device, model.backbone.width, fetch
        self._sets: LRUCache[TaggedCandidateSet] = LRUCache(cache_bytes)
        self._seen_once: LRUCache[bool] = LRUCache(_SETS_REMEMBERED)
        self._scratch_KW = torch.empty(0, self._width)
        self._norms: LRUCache[np.ndarray] = LRUCache(cache_bytes // 8)
        self._pools: dict[tuple[str, str], _DevicePool] = {}

    def get(self, head: str, vectors: BlockRefs | PoolVectors) -> TaggedCandidateSet:
        """The result is valid until the next call."""
        if isinstance(vectors, PoolVectors):
            return self._pool(head, vectors).select(vectors.chosen_K)
        # Blocks are immutable, so where a set lies says exactly what it holds.
        key = (head, *vectors.handles, vectors.block_K.tobytes(), vectors.entry_K.tobytes())
        if known := self._sets.get(key):
            return known
        # Touching new memory costs several times what the copy does, so a set gets its own only when it comes again.
        if self._seen_once.get(hash(key)):
            assembled = self._assemble(head, vectors, torch.empty(len(vectors), self._width))
            return self._sets.put(key, assembled, assembled.candidates.parts[0].nbytes)
        self._seen_once.put(hash(key), True)
        if len(self._scratch_KW) < len(vectors):
            self._scratch_KW = torch.empty(len(vectors), self._width)
        return self._assemble(head, vectors, self._scratch_KW[: len(vectors)])

    def _assemble(self, head: str, refs: BlockRefs, features_KW: Tensor) -> TaggedCandidateSet:
        folded = self._heads[head]
        norms_KN = np.empty((len(refs), folded.norms_per_candidate), np.float32)
        tags_KG = np.empty((len(refs), 3), np.int64)
        sources = []
        for index, block in enumerate(self._fetch(list(refs.handles.values()))):
            places = np.flatnonzero(refs.block_K == index)
            entries = refs.entry_K[places]
            known = self._norms.get((head, block.id))
            if known is None:
                known = np.full((len(block), folded.norms_per_candidate), np.nan, np.float32)
                self._norms.put((head, block.id), known, known.nbytes + _ENTRY_BYTES)
            _copy_rows(block.values_TW, entries, features_KW.numpy(), places)
            norms_KN[places], tags_KG[places] = known[entries], block.tags_NG[entries]
            sources.append((known, entries, places))
        features_KW = features_KW.to(self._device)
        if len(unknown := np.flatnonzero(np.isnan(norms_KN[:, :1]))):
            norms_KN[unknown] = folded.inverse_norms(features_KW[unknown]).T.cpu().numpy()
            for known, entries, places in sources:
                known[entries] = norms_KN[places]
        return TaggedCandidateSet.of(
            [features_KW], to_tensor(np.ascontiguousarray(norms_KN.T)).to(self._device), tags_KG
        )

    def _pool(self, head: str, vectors: PoolVectors) -> _DevicePool:
        """Lets go of the pools that are no longer resident. A new version loads only the shards that changed."""
        ref = vectors.snapshot_ref
        pool = self._pools.get((head, ref.name))
        self._pools = {key: each for key, each in self._pools.items() if key[1] in ref.resident}
        if not pool or pool.version != ref.version:
            (snapshot,) = self._fetch([ref.handle])
            known, handles = pool.shards if pool else {}, snapshot.shards[vectors.exit]
            pool = _DevicePool(
                ref.version, {id: known.get(id) or self._shard(head, each) for id, each in handles.items()}
            )
            if any(isinstance(each.features_KW, NarrowRows) for each in pool.shards.values()):
                trim_heap()
        self._pools[head, ref.name] = pool
        return pool

    def _shard(self, head: str, handle: object) -> _DeviceShard:
        (shard,), folded = self._fetch([handle]), self._heads[head]
        if not isinstance(shard, NarrowShard):
            features_KW = to_tensor(shard.values_TW).to(self._device)
            return _DeviceShard(features_KW, folded.inverse_norms(features_KW), shard.tags_NG.copy())
        rows = NarrowRows.of(shard, self._device)
        norms_NK = torch.empty(folded.norms_per_candidate, len(shard), device=self._device)
        for chunk in rows.chunks() if len(norms_NK) else ():
            norms_NK[:, chunk] = folded.inverse_norms(rows[chunk])
        return _DeviceShard(rows, norms_NK, shard.tags_NG.copy())


def _copy_rows(source: np.ndarray, taken: np.ndarray, target: np.ndarray, places: np.ndarray) -> None:
    """In pieces, so that NumPy's temporary stays in the cache."""
    step = max(1, _COPY_BYTES // target[0].nbytes)
    for start in range(0, len(taken), step):
        target[places[start : start + step]] = source.take(taken[start : start + step], axis=0)
