"""The pools that a head reads. On a CPU their shards are read where they lie; a GPU gets a copy of each."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from iris_ray.engine.messages import PoolRows
from iris_ray.engine.tensors import Fetch, to_tensor
from iris_ray.model.fold import CandidateSet, FoldedHead

# Gathering a row costs several times what reading it in place does.
_GATHER_BELOW = 1 / 8


@dataclass(frozen=True)
class _Shard:
    features_KW: Tensor
    inverse_norms_NK: Tensor
    tags_KG: np.ndarray


@dataclass(frozen=True)
class Assembled:
    options: CandidateSet
    tokens: int
    is_windowed: bool

    @classmethod
    def of(
        cls, parts: list[Tensor], norms_NK: Tensor, tags_KG: np.ndarray, chosen_K: Tensor | None = None
    ) -> "Assembled":
        kinds_K = torch.from_numpy(tags_KG[:, 1].astype(np.int64)).to(norms_NK.device)
        options = CandidateSet(parts, norms_NK, kinds_K, chosen_K)
        return cls(options, int(tags_KG[:, 0].sum()), bool(tags_KG[:, 2].max() > 1))


@dataclass(frozen=True)
class _Held:
    version: str
    shards: dict[str, _Shard]
    whole: Assembled
    tags_KG: np.ndarray


class PoolSets:
    def __init__(self, heads: dict[str, FoldedHead], device: torch.device, fetch: Fetch) -> None:
        self._heads, self._device, self._fetch = heads, device, fetch
        self._held: dict[tuple[str, str], _Held] = {}

    def assemble(self, head: str, rows: PoolRows) -> Assembled:
        held = self._hold(head, rows)
        if rows.chosen_K is None:
            return held.whole
        whole, chosen_K = held.whole.options, to_tensor(rows.chosen_K).to(self._device)
        norms_NK, tags_KG = whole.inverse_norms_NK[:, chosen_K], held.tags_KG[rows.chosen_K]
        if len(chosen_K) < _GATHER_BELOW * len(held.tags_KG):
            return Assembled.of([torch.cat(list(self._gather(held, rows.chosen_K)))], norms_NK, tags_KG)
        return Assembled.of(list(whole.parts), norms_NK, tags_KG, chosen_K)

    def _gather(self, held: _Held, chosen_K: np.ndarray) -> Iterator[Tensor]:
        parts = held.whole.options.parts
        starts = np.cumsum([0, *map(len, parts)])
        for part, start, rows in zip(
            parts, starts, np.split(chosen_K, np.searchsorted(chosen_K, starts[1:-1])), strict=False
        ):
            if len(rows):
                yield part[torch.from_numpy(rows - start).to(self._device)]

    def _hold(self, head: str, rows: PoolRows) -> _Held:
        ticket = rows.ticket
        old = self._held.get((head, ticket.name))
        self._held = {key: held for key, held in self._held.items() if key[1] in ticket.resident}
        if not old or old.version != ticket.version:
            (view,) = self._fetch([ticket.handle])
            known = old.shards if old else {}
            shards = {id: known.get(id) or self._load(head, handle) for id, handle in view.shards[rows.exit].items()}
            norms_NK = torch.cat([shard.inverse_norms_NK for shard in shards.values()], dim=1)
            tags_KG = np.concatenate([shard.tags_KG for shard in shards.values()])
            whole = Assembled.of([shard.features_KW for shard in shards.values()], norms_NK, tags_KG)
            old = _Held(ticket.version, shards, whole, tags_KG)
        self._held[head, ticket.name] = old
        return old

    def _load(self, head: str, handle: object) -> _Shard:
        (block,) = self._fetch([handle])
        features_KW = to_tensor(block.values_TW).to(self._device)
        return _Shard(features_KW, self._heads[head].inverse_norms(features_KW), block.tags_NG.copy())
