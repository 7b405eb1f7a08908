"""The decision head in its plain form, which trains, and the experimental variants of Iris §5.5.

Each turns a set's unit vectors into `slots` unit vectors a candidate. Its output projections start at zero, so it
starts as the plain head. None knows a candidate's place.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from iris_ray.models.spec import HeadSpec, Variant


class Temperature(nn.Module):
    """Learned, and always above its floor."""

    def __init__(self, value: float, floor: float) -> None:
        super().__init__()
        self.floor = floor
        self.raw = nn.Parameter(torch.zeros(()))
        self.set(max(value, 2 * floor))

    def set(self, value: float) -> None:
        nn.init.constant_(self.raw, math.log(math.expm1(value - self.floor)))

    def forward(self) -> Tensor:
        return self.floor + F.softplus(self.raw)


class SwiGLU(nn.Module):
    def __init__(self, dim: int, hidden: int) -> None:
        super().__init__()
        self.gate_proj = nn.Linear(dim, hidden, bias=False)
        self.up_proj = nn.Linear(dim, hidden, bias=False)
        self.down_proj = nn.Linear(hidden, dim, bias=False)
        nn.init.zeros_(self.down_proj.weight)

    def forward(self, x: Tensor) -> Tensor:
        return self.down_proj(F.silu(self.gate_proj(x)) * self.up_proj(x))


class DecisionBlock(nn.Module):
    """The state reads the candidate set. Candidates never read each other, so the cost is linear in K."""

    def __init__(self, spec: HeadSpec) -> None:
        super().__init__()
        dim = spec.projection_dim
        self.num_heads = spec.num_heads
        self.step = spec.depth**-0.5
        self.q_proj, self.k_proj, self.v_proj, self.o_proj = (_identity(dim) for _ in range(4))
        self.tau_set = Temperature(0.15, spec.min_temperature)
        self.gamma = nn.Parameter(torch.tensor(math.log(0.6 / 0.4)))
        self.ffn_norm = nn.RMSNorm(dim, eps=1e-6) if spec.ffn_ratio else None
        self.ffn = SwiGLU(dim, round(dim * spec.ffn_ratio)) if spec.ffn_ratio else None

    def forward(self, z_BD: Tensor, u_ND: Tensor, counts_BN: Tensor) -> Tensor:
        keys_NHE = F.normalize(self.k_proj(u_ND).unflatten(-1, (self.num_heads, -1)), dim=-1)
        values_NHE = self.v_proj(u_ND).unflatten(-1, (self.num_heads, -1))
        logits_BHN = torch.einsum("bhe,nhe->bhn", self.queries(z_BD), keys_NHE) + counts_BN.log()[:, None]
        return self.update(z_BD, torch.einsum("bhn,nhe->bhe", logits_BHN.softmax(dim=-1), values_NHE))

    def is_idle(self) -> bool:
        return not (self.o_proj.weight.any() or (self.ffn and self.ffn.down_proj.weight.any()))

    def queries(self, z_BD: Tensor) -> Tensor:
        return F.normalize(self.q_proj(z_BD).unflatten(-1, (self.num_heads, -1)), dim=-1) / self.tau_set()

    def update(self, z_BD: Tensor, message_BHE: Tensor) -> Tensor:
        z_BD = z_BD + self.step * self.tau_set() * self.gamma.sigmoid() * self.o_proj(message_BHE.flatten(-2))
        return z_BD + self.step * self.ffn(self.ffn_norm(z_BD)) if self.ffn and self.ffn_norm else z_BD


class Head(nn.Module, ABC):
    """Runs in fp32: a wrong pick can sit within cosine 0.999 of the right one."""

    @property
    @abstractmethod
    def projections(self) -> Sequence[nn.Linear]:
        """The matrices that read the backbone's vectors."""

    def choose_trained(self, projections: bool, blocks: bool) -> None:
        for projection in self.projections:
            projection.requires_grad_(projections)


class DecisionHead(Head):
    """That of the Iris paper."""

    def __init__(self, spec: HeadSpec, width: int, variant: Variant | None = None) -> None:
        super().__init__()
        self.spec = spec
        self.context_proj = nn.Linear(width, spec.projection_dim, bias=False)
        self.option_proj = nn.Linear(width, spec.projection_dim, bias=False)
        self.blocks = nn.ModuleList(DecisionBlock(spec) for _ in range(spec.depth))
        self.final_norm = nn.RMSNorm(spec.projection_dim, eps=1e-6) if spec.final_norm else nn.Identity()
        self.tau_dec = Temperature(0.1, spec.min_temperature)
        self.tau_cov = Temperature(0.1, spec.min_temperature)
        self.coverage_bias = nn.Parameter(torch.zeros(()))
        self.pairing_scale = nn.Parameter(torch.ones(spec.kinds, spec.kinds), requires_grad=spec.kinds > 1)
        self.pairing_offset = nn.Parameter(torch.zeros(spec.kinds, spec.kinds), requires_grad=spec.kinds > 1)
        self.variant = VARIANTS[variant](spec) if variant else None

    def forward(
        self, state_BW: Tensor, options_NW: Tensor, counts_BN: Tensor, state_kind_B: Tensor, option_kind_N: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Each option's logit, and the log-odds that some option applies. Set b holds option n `counts_BN` times."""
        z_BD = self.project_state(state_BW)
        u_ND = F.normalize(self.option_proj(options_NW), dim=-1)
        for block in cast(list[DecisionBlock], self.blocks):
            if block.gamma.requires_grad or not block.is_idle():
                z_BD = block(z_BD, u_ND, counts_BN)
        return self.logits(self.final_norm(z_BD) @ u_ND.T, counts_BN > 0, state_kind_B[:, None], option_kind_N)

    def forward_variant(
        self,
        state_W: Tensor,
        options_KW: Tensor,
        counts_K: Tensor,
        state_kind: Tensor | int,
        option_kind_K: Tensor,
        tokens: Sequence[Tensor] = (),
    ) -> tuple[Tensor, Tensor]:
        """One set, through the variant. `tokens` are each candidate's [tokens, width], if it reads them."""
        assert self.variant
        z_BD, u_KD = self.project_state(state_W[None]), F.normalize(self.option_proj(options_KW), dim=-1)
        u_KSD = self.variant(z_BD[0], u_KD, counts_K, [self.option_proj(each_TW) for each_TW in tokens])
        slots, tau = u_KSD.shape[1], self.tau_dec()
        for block in cast(list[DecisionBlock], self.blocks):
            z_BD = block(z_BD, u_KSD.flatten(0, 1), counts_K.repeat_interleave(slots)[None])
        scores_K = tau * ((u_KSD @ self.final_norm(z_BD)[0] / tau).logsumexp(dim=1) - math.log(slots))
        return self.logits(scores_K, None, state_kind, option_kind_K)

    @property
    def projections(self) -> tuple[nn.Linear, nn.Linear]:
        return self.context_proj, self.option_proj

    def choose_trained(self, projections: bool, blocks: bool) -> None:
        super().choose_trained(projections, blocks)
        self.blocks.requires_grad_(blocks)

    @torch.no_grad()
    def start_as_similarity(self) -> None:
        """One rotation for both sides and silent blocks, so that the first scores are the backbone's own cosines."""
        self.option_proj.weight.copy_(nn.init.orthogonal_(self.context_proj.weight))
        for block in cast(list[DecisionBlock], self.blocks):
            block.o_proj.weight.zero_()

    def project_state(self, state_BW: Tensor) -> Tensor:
        z_BD = self.context_proj(state_BW)
        return F.normalize(z_BD, dim=-1) if self.spec.normalize_state else z_BD

    def logits(
        self, scores_BK: Tensor, offered_BK: Tensor | None, state_kind: Tensor | int, option_kind_BK: Tensor
    ) -> tuple[Tensor, Tensor]:
        pairing = (state_kind, option_kind_BK)
        scores_BK = (scores_BK - self.pairing_offset[pairing]) * self.pairing_scale[pairing]
        logits_BK = scores_BK / self.tau_dec()
        if offered_BK is not None:
            # Masking after the division keeps the temperature's gradient finite.
            scores_BK, logits_BK = (x.masked_fill(~offered_BK, -torch.inf) for x in (scores_BK, logits_BK))
        return logits_BK, (scores_BK.amax(dim=-1) - self.coverage_bias) / self.tau_cov()


def _identity(dim: int) -> nn.Linear:
    layer = nn.Linear(dim, dim, bias=False)
    nn.init.eye_(layer.weight)
    return layer


class _Attention(nn.Module):
    def __init__(self, spec: HeadSpec) -> None:
        super().__init__()
        dim, self._heads = spec.projection_dim, spec.num_heads
        self.q_proj, self.k_proj, self.v_proj = (nn.Linear(dim, dim, bias=False) for _ in range(3))
        self.o_proj = _silent(dim, dim)

    def forward(self, queries_BQD: Tensor, read_BTD: Tensor, counts_BT: Tensor) -> Tensor:
        """Each row that is read stands `counts_BT` times."""
        queries_BQD, read_BTD = _normed(queries_BQD), _normed(read_BTD)
        projected = self.q_proj(queries_BQD), self.k_proj(read_BTD), self.v_proj(read_BTD)
        q_BHQE, k_BHTE, v_BHTE = (x.unflatten(-1, (self._heads, -1)).transpose(1, 2) for x in projected)
        mixed_BHQE = F.scaled_dot_product_attention(q_BHQE, k_BHTE, v_BHTE, counts_BT.log()[:, None, None])
        return self.o_proj(mixed_BHQE.transpose(1, 2).flatten(2))


class SetAttention(nn.Module):
    """One pre-norm transformer layer over the candidates, so its cost grows with K²."""

    def __init__(self, spec: HeadSpec) -> None:
        super().__init__()
        dim = spec.projection_dim
        self.attention = _Attention(spec)
        self.feed_forward = nn.Sequential(nn.Linear(dim, 4 * dim, bias=False), nn.GELU(), _silent(4 * dim, dim))

    def forward(self, z_D: Tensor, u_KD: Tensor, counts_K: Tensor, tokens: Sequence[Tensor]) -> Tensor:
        u_KD = _plus(u_KD, self.attention(u_KD[None], u_KD[None], counts_K[None])[0])
        return _plus(u_KD, self.feed_forward(_normed(u_KD)))[:, None]


class TokenAttention(nn.Module):
    """The state attends over each candidate's tokens."""

    def __init__(self, spec: HeadSpec) -> None:
        super().__init__()
        self.attention = _Attention(spec)

    def forward(self, z_D: Tensor, u_KD: Tensor, counts_K: Tensor, tokens: Sequence[Tensor]) -> Tensor:
        return _read_tokens(self.attention, z_D[None], u_KD, tokens)


class LearnedQueryAttention(nn.Module):
    """Four learned queries attend over each candidate's tokens."""

    def __init__(self, spec: HeadSpec) -> None:
        super().__init__()
        self.attention = _Attention(spec)
        self.queries = nn.Parameter(torch.randn(4, spec.projection_dim))

    def forward(self, z_D: Tensor, u_KD: Tensor, counts_K: Tensor, tokens: Sequence[Tensor]) -> Tensor:
        return _read_tokens(self.attention, self.queries, u_KD, tokens)


VARIANTS: dict[Variant, type[SetAttention | TokenAttention | LearnedQueryAttention]] = {
    "set_attention": SetAttention,
    "token_read": TokenAttention,
    "multi_vector": LearnedQueryAttention,
}


def _read_tokens(attention: _Attention, queries_SD: Tensor, u_KD: Tensor, tokens: Sequence[Tensor]) -> Tensor:
    reads = [attention(queries_SD[None], each_TD[None], each_TD.new_ones(1, len(each_TD))) for each_TD in tokens]
    return _plus(u_KD[:, None], torch.cat(reads))


def _plus(unit: Tensor, change: Tensor) -> Tensor:
    """A change is made of rows whose entries are about 1, and a unit vector's are smaller by the root of its width."""
    return F.normalize(unit + change * unit.shape[-1] ** -0.5, dim=-1)


def _normed(x: Tensor) -> Tensor:
    return F.rms_norm(x, x.shape[-1:], eps=1e-12)


def _silent(inputs: int, outputs: int) -> nn.Linear:
    layer = nn.Linear(inputs, outputs, bias=False)
    nn.init.zeros_(layer.weight)
    return layer
