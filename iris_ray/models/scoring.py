"""The one path from a backbone's features to logits. The library, the server, evaluation and training all take it."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol, cast

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from iris_ray.models.backbone import Backbone
from iris_ray.models.head import DecisionBlock, DecisionHead, Head
from iris_ray.models.inputs import Readout
from iris_ray.models.linear import product
from iris_ray.models.losses import Scores
from iris_ray.models.spec import ModelSpec
from iris_ray.protocol.wire import Exit


@dataclass(frozen=True)
class Query:
    """One question, as a head sees it."""

    vector_W: Tensor
    kind: int
    counts_K: np.ndarray
    """How many options each of its distinct candidates stands for."""
    columns: Sequence[int] | None = None
    """Those candidates' places in a set that several questions share. None where the set is its own."""


@dataclass(frozen=True)
class CandidateSet:
    parts: Sequence[Tensor]
    """The candidates' vectors, in runs of rows."""
    kinds_K: Tensor
    inverse_norms_NK: Tensor | None = None
    """`FoldedHead.inverse_norms`, where they were cached."""
    chosen_K: Tensor | None = None
    """Which of the parts' rows are in the set, if not all."""
    token_states: Sequence[Tensor] = ()
    pairs_KF: Tensor | None = None
    """Where a second stage builds on the vectors: the features of each candidate read with the query."""

    @classmethod
    def conditioned(cls, features_KW: Tensor, token_states: Sequence[Tensor] = ()) -> "CandidateSet":
        return cls([features_KW], features_KW.new_zeros(len(features_KW), dtype=torch.long), token_states=token_states)

    def select(self, columns: Sequence[int] | None) -> "CandidateSet":
        if columns is None:
            return self
        states = [self.token_states[column] for column in columns] if self.token_states else ()
        pairs_KF = None if self.pairs_KF is None else self.pairs_KF[columns]
        return CandidateSet([self.rows()[columns]], self.kinds_K[columns], token_states=states, pairs_KF=pairs_KF)

    def with_norms(self, head: "ServingHead") -> "CandidateSet":
        is_cached = self.inverse_norms_NK is not None
        return self if is_cached else replace(self, inverse_norms_NK=head.inverse_norms(self.rows()))

    def rows(self) -> Tensor:
        """`features_KW`, in one tensor."""
        return self.chosen(torch.cat(list(self.parts)) if len(self.parts) > 1 else self.parts[0])

    def times(self, other: Tensor, block: slice = slice(None)) -> Tensor:
        """`features_KW[:, block] @ other`"""
        products = [part[:, block] @ other for part in self.parts]
        return self.chosen(torch.cat(products) if len(products) > 1 else products[0])

    def mixed(self, weights_HK: Tensor) -> Tensor:
        """`weights_HK @ features_KW`"""
        runs = zip(self.spread(weights_HK).split([*map(len, self.parts)], dim=1), self.parts, strict=True)
        return torch.stack([weights @ part for weights, part in runs]).sum(dim=0)

    def chosen(self, values_N: Tensor) -> Tensor:
        """From a row for each of the parts' rows, to one for each of the set's."""
        return values_N if self.chosen_K is None else values_N.index_select(0, self.chosen_K)

    def spread(self, weights_HK: Tensor) -> Tensor:
        """The other way, along the last axis and with zeros."""
        if self.chosen_K is None:
            return weights_HK
        return weights_HK.new_zeros(len(weights_HK), sum(map(len, self.parts))).index_copy_(
            1, self.chosen_K, weights_HK
        )

    @property
    def kinds(self) -> Tensor:
        """`kinds_K`, or just the first of them if they are one number expanded, which saves passes over a large set."""
        return self.kinds_K[:1] if self.kinds_K.stride() == (0,) else self.kinds_K


class Probe(NamedTuple):
    """A head wants the product of this vector with that block of each candidate's."""

    vector_D: Tensor
    block: slice = slice(None)


class ServingHead(Protocol):
    """Reads stored vectors as they are. Its products stand apart, so that a pool can take them in a way of its own."""

    norms_per_candidate: int

    def inverse_norms(self, features_KW: Tensor) -> Tensor: ...

    def probes(self, query: Query, candidates: CandidateSet) -> list[Probe]: ...

    def finish(self, query: Query, candidates: CandidateSet, products: Sequence[Tensor]) -> Scores:
        """With no pair features, a candidate's logit depends on its own products alone."""


def score(head: ServingHead, query: Query, candidates: CandidateSet) -> Scores:
    return head.finish(query, candidates, [candidates.times(*probe) for probe in head.probes(query, candidates)])


class CustomHead(Head):
    """A family's own head: a `ServingHead` that has nothing to fold or to cache."""

    norms_per_candidate = 0

    def inverse_norms(self, features_KW: Tensor) -> Tensor:
        return features_KW.new_empty(0, len(features_KW))

    @abstractmethod
    def probes(self, query: Query, candidates: CandidateSet) -> list[Probe]: ...

    @abstractmethod
    def finish(self, query: Query, candidates: CandidateSet, products: Sequence[Tensor]) -> Scores: ...

    def forward(self, query: Query, candidates: CandidateSet) -> Scores:
        return score(self, query, candidates)


class Scorer:
    """With `fold`, which needs heads that no longer change, each plain head runs as a `FoldedHead`."""

    def __init__(self, backbone: Backbone, spec: ModelSpec, heads: Mapping[str, Head], fold: bool) -> None:
        self._backbone, self._spec, self._heads = backbone, spec, heads
        self.folded: dict[str, ServingHead] = {
            name: FoldedHead(head) if isinstance(head, DecisionHead) else cast(CustomHead, head)
            for name, head in heads.items()
            if fold
        }

    def __call__(
        self, readout: Readout, exit: Exit, queries: Sequence[Query], candidates: CandidateSet | None
    ) -> list[Scores]:
        """The joint readout has no `candidates`: it has read them within each query."""
        if candidates is None:
            return [self._by_letters(query) for query in queries]
        head = self._heads.get(name := self._spec.head_name(readout, exit))
        if head is None:
            return [self._by_verdict(candidates.select(query.columns)) for query in queries]
        if not isinstance(head, DecisionHead):
            return [head(query, candidates.select(query.columns)) for query in queries]
        if head.variant:
            return [_by_variant(head, query, candidates.select(query.columns)) for query in queries]
        if folded := self.folded.get(name):
            sets = (candidates.select(query.columns).with_norms(folded) for query in queries)
            return [score(folded, query, each) for query, each in zip(queries, sets, strict=True)]
        return _by_head(head, queries, candidates)

    def serving_head(self, readout: Readout, exit: Exit) -> ServingHead | None:
        """If that is what scores this readout."""
        head = self._heads.get(name := self._spec.head_name(readout, exit))
        return None if isinstance(head, DecisionHead) and head.variant else self.folded.get(name)

    def _by_letters(self, query: Query) -> Scores:
        """The letter after the options' is "none of these"."""
        logits = self._backbone.letter_logits(query.vector_W, (count := len(query.counts_K)) + 1)
        return Scores(logits[:count], logits[:count].logsumexp(dim=0) - logits[-1])

    def _by_verdict(self, candidates: CandidateSet) -> Scores:
        verdicts_K = self._backbone.verdict_logits(candidates.rows())
        return Scores(verdicts_K, verdicts_K.max())


class FoldedHead:
    """A head with its candidate-side matrices folded into the query, so that it reads stored vectors as they are.

    A candidate then costs three dot products per attention head and no projection. All that must be known of it beyond
    its vector is a handful of norms, which never depend on the state.
    """

    def __init__(self, head: DecisionHead) -> None:
        self._head = head
        # A block whose outputs are all zero, as in an untrained head, changes nothing and need not run.
        self._blocks = [block for block in cast(list[DecisionBlock], list(head.blocks)) if not block.is_idle()]
        self._options_DW = head.option_proj.weight.detach()
        by_head = (head.spec.num_heads, -1)
        self._keys_HEW = [(b.k_proj.weight.detach() @ self._options_DW).unflatten(0, by_head) for b in self._blocks]
        self._values_HEW = [(b.v_proj.weight.detach() @ self._options_DW).unflatten(0, by_head) for b in self._blocks]
        eye_DW = torch.eye(*self._options_DW.shape, device=self._options_DW.device)
        self._is_identity = (
            not self._blocks and len(eye_DW) >= eye_DW.shape[1] and torch.equal(self._options_DW, eye_DW)
        )
        self._tile = 32 if self._options_DW.is_cpu else 512
        self.norms_per_candidate = 1 + len(self._blocks) * head.spec.num_heads

    def inverse_norms(self, features_KW: Tensor) -> Tensor:
        """Of each candidate's projection, then of its key in each block and attention head: [norms, K].

        A matrix product picks its kernel by shape. Tiles of one shape keep a candidate's bits the same whichever
        candidates come with it, which is what lets these be cached.
        """
        if self._is_identity:
            return features_KW.norm(dim=-1).clamp_min(1e-12).reciprocal()[None]
        padded_KW = F.pad(features_KW, (0, 0, 0, -len(features_KW) % self._tile))
        norms_KN = torch.cat([self._norms(tile_KW) for tile_KW in padded_KW.split(self._tile)])
        return norms_KN[: len(features_KW)].clamp_min(1e-12).reciprocal().T.contiguous()

    def _norms(self, features_KW: Tensor) -> Tensor:
        norms = [product(features_KW, self._options_DW).norm(dim=-1, keepdim=True)]
        for keys_HEW in self._keys_HEW:
            norms.append(product(features_KW, keys_HEW.flatten(0, 1)).unflatten(-1, keys_HEW.shape[:2]).norm(dim=-1))
        return torch.cat(norms, dim=-1)

    def probes(self, query: Query, candidates: CandidateSet) -> list[Probe]:
        head, norms_NK = self._head, candidates.inverse_norms_NK
        assert norms_NK is not None
        inverse_norm_K, inverse_key_norms = (
            norms_NK[0],
            norms_NK[1:].unflatten(0, (len(self._blocks), head.spec.num_heads)),
        )
        z_D = head.project_state(query.vector_W)
        log_counts_K = _counts(query).log() if self._blocks else 0
        for block, keys_HEW, values_HEW, inverse_key_norm_HK in zip(
            self._blocks, self._keys_HEW, self._values_HEW, inverse_key_norms, strict=True
        ):
            queries_HW = (block.queries(z_D)[:, None] @ keys_HEW)[:, 0]
            weights_HK = (candidates.times(queries_HW.T).T * inverse_key_norm_HK + log_counts_K).softmax(dim=-1)
            mixed_HW = candidates.mixed(weights_HK * inverse_norm_K)
            z_D = block.update(z_D, (values_HEW @ mixed_HW[..., None])[..., 0])
        return [Probe(head.final_norm(z_D) @ self._options_DW)]

    def finish(self, query: Query, candidates: CandidateSet, products: Sequence[Tensor]) -> Scores:
        assert candidates.inverse_norms_NK is not None
        scores_K = products[0] * candidates.inverse_norms_NK[0]
        return Scores(*self._head.logits(scores_K, None, query.kind, candidates.kinds))


def _by_head(head: DecisionHead, queries: Sequence[Query], candidates: CandidateSet) -> list[Scores]:
    """All the questions at once, so that a candidate which several of them offer is projected once."""
    states_BW, options_NW = torch.stack([query.vector_W for query in queries]), candidates.rows()
    columns = [slice(None) if query.columns is None else query.columns for query in queries]
    counts_BN = np.zeros((len(states_BW), len(options_NW)), np.float32)
    for row, query in enumerate(queries):
        counts_BN[row, columns[row]] = query.counts_K
    kinds_B = torch.tensor([query.kind for query in queries], device=states_BW.device)
    logits_BN, coverage_B = head(
        states_BW, options_NW, torch.from_numpy(counts_BN).to(states_BW.device), kinds_B, candidates.kinds_K
    )
    return [Scores(logits_BN[row, chosen], coverage_B[row]) for row, chosen in enumerate(columns)]


def _by_variant(head: DecisionHead, query: Query, candidates: CandidateSet) -> Scores:
    given = query.vector_W, candidates.rows(), _counts(query), query.kind, candidates.kinds_K, candidates.token_states
    return Scores(*head.forward_variant(*given))


def _counts(query: Query) -> Tensor:
    return torch.from_numpy(query.counts_K.astype(np.float32)).to(query.vector_W.device, non_blocking=True)
