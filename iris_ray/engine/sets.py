"""Reads independent vectors from the memory through a head. Keeps the sets it assembled, and each entry's norms."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from iris_ray.engine.messages import PoolRows, Reading
from iris_ray.engine.pool_sets import Assembled, PoolSets
from iris_ray.engine.tensors import Fetch, fetch_blocks, to_tensor
from iris_ray.memory.rows import Rows
from iris_ray.model.fold import CandidateSet, FoldedHead
from iris_ray.model.loading import Model
from iris_ray.schema.cache import ByteCache
from iris_ray.schema.errors import ModelError

_SETS_REMEMBERED = 4096
_PIECE_BYTES = 96 * 1024


class Heads:
    def __init__(self, model: Model, cache_bytes: int, fetch: Fetch) -> None:
        self._heads = {name: FoldedHead(head) for name, head in model.heads.items()}
        self._device, self._width, self._fetch = model.device, model.backbone.width, fetch
        self._sets: ByteCache[Assembled] = ByteCache(cache_bytes)
        self._met: ByteCache[bool] = ByteCache(_SETS_REMEMBERED)
        self._scratch_KW = torch.empty(0, self._width)
        self._norms: ByteCache[np.ndarray] = ByteCache(cache_bytes // 8)
        self._pools = PoolSets(self._heads, model.device, fetch)
        self._variants = {name: head for name, head in model.heads.items() if head.variant}
        self.watcher: Callable[[str, CandidateSet], None] | None = None
        """Is shown each set that a head reads."""

    def read(
        self,
        head: str,
        state_W: Tensor,
        state_kind: int,
        options: CandidateSet,
        counts_K: np.ndarray,
        tokens: Sequence[Tensor] = (),
    ) -> Reading:
        counts = torch.from_numpy(counts_K.astype(np.float32)).to(self._device, non_blocking=True)
        if self.watcher:
            self.watcher(head, options)
        if plain := self._variants.get(head):
            return to_reading(*plain.read_variant(state_W, options.rows(), counts, state_kind, options.kinds_K, tokens))
        return to_reading(*self._heads[head].read(state_W, state_kind, options, counts))

    def fresh(self, head: str, features_KW: Tensor) -> CandidateSet:
        """For vectors that depend on the state, and so are never stored."""
        kinds_K = features_KW.new_zeros(len(features_KW), dtype=torch.long)
        return CandidateSet([features_KW], self._heads[head].inverse_norms(features_KW), kinds_K)

    def stored(self, head: str, rows: Rows | PoolRows) -> Assembled:
        """The result is valid until the next call."""
        if isinstance(rows, PoolRows):
            return self._pools.assemble(head, rows)
        # Blocks are immutable, so where a set lies says exactly what it holds.
        key = (head, *rows.handles, rows.block_K.tobytes(), rows.entry_K.tobytes())
        if known := self._sets.get(key):
            return known
        # Touching new memory costs several times what the copy does, so a set gets its own only when it comes again.
        if self._met.get(hash(key)):
            assembled = self._assemble(head, rows, torch.empty(len(rows), self._width))
            return self._sets.put(key, assembled, assembled.options.parts[0].nbytes)
        self._met.put(hash(key), True, 1)
        if len(self._scratch_KW) < len(rows):
            self._scratch_KW = torch.empty(len(rows), self._width)
        return self._assemble(head, rows, self._scratch_KW[: len(rows)])

    def _assemble(self, head: str, rows: Rows, features_KW: Tensor) -> Assembled:
        folded = self._heads[head]
        norms_KN = np.empty((len(rows), folded.norms_per_candidate), np.float32)
        tags_KG = np.empty((len(rows), 3), np.int64)
        sources = []
        for index, block in enumerate(fetch_blocks(rows, self._fetch)):
            places = np.flatnonzero(rows.block_K == index)
            entries = rows.entry_K[places]
            known = self._norms.get((head, block.id))
            if known is None:
                known = np.full((len(block), folded.norms_per_candidate), np.nan, np.float32)
                self._norms.put((head, block.id), known, known.nbytes)
            _copy_rows(block.values_TW, entries, features_KW.numpy(), places)
            norms_KN[places], tags_KG[places] = known[entries], block.tags_NG[entries]
            sources.append((known, entries, places))

        features_KW = features_KW.to(self._device)
        if len(unknown := np.flatnonzero(np.isnan(norms_KN[:, 0]))):
            norms_KN[unknown] = folded.inverse_norms(features_KW[unknown]).T.cpu().numpy()
            for known, entries, places in sources:
                known[entries] = norms_KN[places]
        return Assembled.of([features_KW], to_tensor(np.ascontiguousarray(norms_KN.T)).to(self._device), tags_KG)


def _copy_rows(source: np.ndarray, taken: np.ndarray, target: np.ndarray, places: np.ndarray) -> None:
    """In pieces, so that NumPy's temporary stays in the cache."""
    step = max(1, _PIECE_BYTES // target[0].nbytes)
    for start in range(0, len(taken), step):
        target[places[start : start + step]] = source.take(taken[start : start + step], axis=0)


def to_reading(logits_K: Tensor, coverage: Tensor) -> Reading:
    values = torch.cat([logits_K, coverage[None]]).cpu().numpy()
    if not np.isfinite(values).all():
        raise ModelError("the model gave a score that is not finite; its weights may be damaged")
    return Reading(values[:-1], float(values[-1]))
