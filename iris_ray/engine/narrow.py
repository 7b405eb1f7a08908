"""Scores a large pool in two passes: all of it roughly by its high bytes, and then its best rows in full."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property

import numkong
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from iris_ray.models.losses import Scores
from iris_ray.models.precision import to_tensor
from iris_ray.models.scoring import CandidateSet, Probe, Query, ServingHead
from iris_ray.pools.shards import NarrowShard

RESCORED = 1024
"""The fewest rows that a question reads in full."""
_SURE = 64
"""The fewest of the best rows whose ranks it makes sure of."""
_GROUP, _ROWS_IN_CACHE = 32, 512


@dataclass(frozen=True)
class NarrowRows:
    """A `NarrowShard`'s vectors on a head's device."""

    high_NW: Tensor
    low_NW: Tensor
    steps_N: Tensor

    @classmethod
    def of(cls, shard: NarrowShard, device: torch.device) -> "NarrowRows":
        return cls(*(to_tensor(each).to(device) for each in (shard.high_NW, shard.low_NW, shard.steps_N)))

    def __len__(self) -> int:
        return len(self.steps_N)

    def __getitem__(self, rows: Tensor | slice) -> Tensor:
        codes_MW = self.low_NW[rows].short().add_(self.high_NW[rows].short(), alpha=256)
        return codes_MW.float().mul_(self.steps_N[rows, None])

    @cached_property
    def mean_W(self) -> Tensor:
        """Of its first rows. They are sorted by a hash, so those are a fair sample of the pool."""
        return self[:_ROWS_IN_CACHE].mean(dim=0)

    def chunks(self) -> Iterator[slice]:
        size = _ROWS_IN_CACHE if self.steps_N.is_cpu else len(self)
        return (slice(start, start + size) for start in range(0, len(self), size))


def gather(parts: Sequence[Tensor | NarrowRows], rows_M: Tensor) -> Tensor:
    """Some rows of the parts as if they were one. `rows_M` ascends."""
    starts = np.cumsum([0, *map(len, parts)])
    by_part = rows_M.tensor_split(np.searchsorted(rows_M.cpu().numpy(), starts[1:-1]).tolist())
    runs = zip(parts, starts.tolist(), by_part, strict=False)
    return torch.cat([part[each - start] for part, start, each in runs if len(each)])


@dataclass(frozen=True)
class NarrowSet(CandidateSet):
    """Its `parts` are the high bytes, and its products are rough. In a head's attention their errors average out."""

    shards: Sequence[NarrowRows] = field(kw_only=True)

    def rows(self, places_M: Tensor | None = None) -> Tensor:
        places_M = torch.arange(len(self.kinds_K), device=self.kinds_K.device) if places_M is None else places_M
        return gather(self.shards, places_M if self.chosen_K is None else self.chosen_K[places_M])

    def times(self, other: Tensor, block: slice = slice(None)) -> Tensor:
        """The plain form of `rough_products`."""
        products_N = other.new_empty(len(self.steps_N), *other.shape[1:])
        for places, high_MD in self._chunks(block):
            products_N[places] = high_MD @ other
        return self.chosen((products_N.t() * self.steps_N).t())

    def mixed(self, weights_HK: Tensor) -> Tensor:
        weights_HN, mixed_HW = self.spread(weights_HK) * self.steps_N, weights_HK.new_zeros(1, 1)
        for places, high_MW in self._chunks(slice(None)):
            mixed_HW = mixed_HW + weights_HN[:, places] @ high_MW
        return mixed_HW

    def _chunks(self, block: slice) -> Iterator[tuple[slice, Tensor]]:
        """Keep no result of one: small ones between these would split the heap into pieces that are never freed."""
        start = 0
        for high_MD in (shard.high_NW[rows, block] for shard in self.shards for rows in shard.chunks()):
            yield slice(start, start := start + len(high_MD)), high_MD.float()

    @cached_property
    def steps_N(self) -> Tensor:
        """Of the high bytes."""
        return torch.cat([shard.steps_N for shard in self.shards]).mul_(256)


@dataclass(frozen=True)
class PoolQuestion:
    head: ServingHead
    query: Query
    candidates: NarrowSet
    listed: int
    """How many of the best its answer shows or shortlists."""


def score_together(questions: Sequence[PoolQuestion]) -> Iterator[Scores]:
    """Questions on the same shards share one pass over them, which on a CPU changes no bit of any answer."""
    probes = [each.head.probes(each.query, each.candidates) for each in questions]
    products = iter(rough_products(questions[0].candidates.shards, [probe for each in probes for probe in each]))
    for question, own in zip(questions, probes, strict=True):
        yield _rescored(question, own, [question.candidates.chosen(next(products)) for _ in own])


def rough_products(shards: Sequence[NarrowRows], probes: Sequence[Probe]) -> list[Tensor]:
    """Of every row's high bytes with each probe, which is rounded to 8 bits too."""
    vectors = [probe.vector_D for probe in probes]
    steps = [each.abs().max().clamp_min(1e-30) / 127 for each in vectors]
    codes = [(each / step).round() for each, step in zip(vectors, steps, strict=True)]
    # A probe's rounding would shift all the rows alike, as far as they resemble their mean.
    mean_W = shards[0].mean_W
    shifts = [mean_W[p.block] @ (p.vector_D - code * step) for p, code, step in zip(probes, codes, steps, strict=True)]

    products: dict[int, Tensor] = {}
    for block in dict.fromkeys((probe.block.start, probe.block.stop) for probe in probes):
        places = [place for place, probe in enumerate(probes) if probe.block == slice(*block)]
        codes_PD = torch.stack([codes[place] for place in places])
        products |= zip(places, _sums(shards, slice(*block), codes_PD), strict=True)
    return [products[place].mul_(256 * steps[place]).add_(shifts[place]) for place in range(len(probes))]


def _sums(shards: Sequence[NarrowRows], block: slice, codes_PD: Tensor) -> Tensor:
    """[probes, rows], each times its row's step."""
    if not codes_PD.is_cpu:
        return torch.cat([codes_PD @ each.high_NW[:, block].float().T * each.steps_N for each in shards], dim=1)
    starts, bytes_PD = np.cumsum([0, *map(len, shards)]), codes_PD.numpy().astype(np.int8)
    sums_PN = np.empty((len(codes_PD), starts[-1]), np.float32)

    def fill(shard: NarrowRows, start: int) -> None:
        sums_PN[:, start : start + len(shard)] = np.asarray(
            numkong.cdist(shard.high_NW.numpy()[:, block], bytes_PD, "dot")
        ).T
        sums_PN[:, start : start + len(shard)] *= shard.steps_N.numpy()

    with ThreadPoolExecutor(torch.get_num_threads()) as threads:
        list(threads.map(fill, shards, starts))
    return torch.from_numpy(sums_PN)


def _rescored(question: PoolQuestion, probes: Sequence[Probe], products: Sequence[Tensor]) -> Scores:
    """Reads rows in full until all others lie further below the listed ones than twice the largest error so far."""
    head, query, candidates = question.head, question.query, question.candidates
    scores = head.finish(query, candidates, products)
    rough_K, sure = scores.logits_K, min(max(_SURE, question.listed), len(scores.logits_K))
    bests_G = F.pad(rough_K, (0, -len(rough_K) % _GROUP), value=-torch.inf).view(-1, _GROUP).amax(dim=1)
    count = max(RESCORED, sure)
    bar, read_above = bests_G.topk(count).values[-1].item() if count < len(bests_G) else -np.inf, np.inf
    while bar < read_above:
        places_M = (rough_K >= bar).nonzero()[:, 0]
        if not len(new_M := places_M[rough_K[places_M] < read_above]):
            break
        for some_M in new_M.split(16 * _ROWS_IN_CACHE):
            rows_MW = candidates.rows(some_M)
            for probe, product_K in zip(probes, products, strict=True):
                product_K[some_M] = rows_MW[:, probe.block] @ probe.vector_D
        scores = head.finish(query, candidates, products)
        exact_M = scores.logits_K[places_M]
        error = (exact_M - rough_K[places_M]).abs().max()
        bar, read_above = (exact_M.topk(sure).values[-1] - 2 * error).item(), bar
    return scores
