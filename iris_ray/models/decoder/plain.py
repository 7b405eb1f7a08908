"""The kernels in PyTorch: differentiable, for any device and type, and the reference for the Triton ones.

Token by token: S ← exp(g) S;  S ← S + β k (v − Sᵀk)ᵀ;  o = Sᵀq. Within a chunk, with G the running sum of g and
D_ij = exp(G_i − G_j) for i ≥ j, all the writes U follow from the matrix S at its start:

    U = ((I + strict_lower(β k kᵀ))⁻¹ β ⊙ D) (v − exp(G) k S)        o = exp(G) q S + (q kᵀ ⊙ D) U

So a node of one chunk only reads its parent's matrix, and makes none of its own unless it has children.
Axes: B siblings, N chunks, L tokens of a chunk, H heads, D head size.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from iris_ray.models.decoder.kernels import DeltaRuleGates, Kernels, RMSNormWeights, RotaryAngles
from iris_ray.models.decoder.prefix_tree import AttentionMetadata, PackedLayout, QueryGroup
from iris_ray.models.decoder.tokens import Ints
from iris_ray.models.decoder.transfer import upload
from iris_ray.models.linear import linear, product


def norm(x: Tensor, by: RMSNormWeights) -> Tensor:
    scale = torch.rsqrt(_squared_length(x) / x.shape[-1] + by.eps)
    return _times(x * scale, by.weight.float() + by.offset).to(x.dtype)


def gated_norm(x: Tensor, gate: Tensor, by: RMSNormWeights) -> Tensor:
    return _times(norm(x, by), _silu(gate))


def swiglu(gate: Tensor, up: Tensor) -> Tensor:
    return _times(_silu(gate), up)


def gated_product(x_TW: Tensor, weight: Tensor) -> Tensor:
    return swiglu(*product(x_TW, weight).chunk(2, dim=1))


def rotate(x_THD: Tensor, rotation: RotaryAngles, by: RMSNormWeights | None) -> Tensor:
    x_THD = norm(x_THD, by) if by else x_THD
    cos, sin = rotation.cos_TR[:, None], rotation.sin_TR[:, None]
    half = cos.shape[-1]
    low, high, still = x_THD.split([half, half, x_THD.shape[-1] - 2 * half], dim=-1)
    turned = (torch.addcmul(low * cos, high, sin, value=-1), torch.addcmul(high * cos, low, sin))
    return torch.cat([*(part.to(x_THD.dtype) for part in turned), still], dim=-1)


def add_norm(x_TW: Tensor, added_TW: Tensor, by: nn.LayerNorm) -> Tensor:
    x_TW.add_(added_TW)
    return by(x_TW.clone() if x_TW.requires_grad else x_TW)  # The next call overwrites it.


def activated(x_TW: Tensor, module: nn.Module, activation: nn.Module) -> Tensor:
    return activation(linear(module, x_TW))


class TreeConvolution:
    """Convolves the packed rows as one sequence, then redoes the first rows of each node from its parent's last."""

    def __init__(self, before: Ints, device: torch.device) -> None:
        rows, reach = before.shape
        in_sequence = np.arange(rows)[:, None] + np.arange(-reach, 0)
        edge = np.flatnonzero(((before != in_sequence) | (before < 0)).any(axis=1))
        sources, lookup = np.unique(before[edge], return_inverse=True)
        tables = [edge, sources[sources < 0], sources[sources >= 0], lookup.reshape(-1, reach).T]
        self._edge, self._tail_sources, self._own_sources, self._lookup = upload(tables, device)

    def __call__(self, x_TC: Tensor, tails: Tensor, weight: Tensor, unit_heads: int, head_size: int) -> Tensor:
        *earlier, current = weight[:, 0].T.float().contiguous()
        y_TC = x_TC * current
        edge = y_TC.index_select(0, self._edge)
        sources = torch.cat([tails[self._tail_sources], x_TC[self._own_sources]])
        for tap, weight_C in enumerate(earlier):
            shift = len(earlier) - tap
            y_TC[shift:].addcmul_(x_TC[:-shift], weight_C)
            edge = edge.addcmul(sources.index_select(0, self._lookup[tap]), weight_C)
        y_TC.index_copy_(0, self._edge, edge)

        y_THD = _silu(y_TC).unflatten(1, (-1, head_size))
        scale_TH1 = torch.rsqrt(_squared_length(y_THD[:, :unit_heads]) + 1e-6)
        return _times(y_THD, F.pad(scale_TH1, (0, 0, 0, y_THD.shape[1] - unit_heads), value=1.0))


def _squared_length(x: Tensor) -> Tensor:
    return torch.linalg.vector_norm(x, dim=-1, keepdim=True, dtype=torch.float32).square()


# On a CPU, faulting in a fresh output costs more than the arithmetic. These two overwrite their first argument when
# autograd does not need it.
def _silu(x: Tensor) -> Tensor:
    return F.silu(x, inplace=not torch.is_grad_enabled())


def _times(x: Tensor, factor: Tensor) -> Tensor:
    return x * factor if torch.is_grad_enabled() else x.mul_(factor)


_TILE = 128
# Not cuDNN, which builds a context for every new length.
_BACKENDS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


class TreeAttention:
    def __init__(self, metadata: AttentionMetadata, device: torch.device) -> None:
        self._metadata = metadata
        self._first_Q, self._last_Q, self._keys_S = upload(
            [metadata.first, metadata.last, np.arange(metadata.last[-1] + 1)], device
        )

    def __call__(self, q_QHD: Tensor, k_SHD: Tensor, v_SHD: Tensor, gate_QHD: Tensor | None = None) -> Tensor:
        heads_first = [x.transpose(0, 1) for x in (q_QHD, k_SHD, v_SHD)]
        out_QHD = torch.cat([out for group in self._metadata.groups for out in self._attend(group, *heads_first)])
        return out_QHD if gate_QHD is None else out_QHD * gate_QHD.sigmoid()

    def _attend(self, group: QueryGroup, q_HQD: Tensor, k_HSD: Tensor, v_HSD: Tensor) -> list[Tensor]:
        first, last = self._metadata.first[group.start : group.stop], self._metadata.last[group.start : group.stop]
        own = slice(int(first[0]), int(last[-1]) + 1)
        if not group.shared and first[0] == first[-1]:
            with sdpa_kernel(_BACKENDS):
                out = F.scaled_dot_product_attention(
                    q_HQD[None, :, group.start : group.stop],
                    k_HSD[None, :, own],
                    v_HSD[None, :, own],
                    is_causal=bool(last[0] != last[-1]),
                    enable_gqa=len(q_HQD) != len(k_HSD),
                )
            return [out[0].transpose(0, 1)]
        tiles = (slice(start, min(start + _TILE, group.stop)) for start in range(group.start, group.stop, _TILE))
        return [self._attend_tile(tile, group, q_HQD, k_HSD, v_HSD) for tile in tiles]

    def _attend_tile(self, tile: slice, group: QueryGroup, q_HQD: Tensor, k_HSD: Tensor, v_HSD: Tensor) -> Tensor:
        """One softmax over several ranges of keys, each read where it lies."""
        heads, _, size = q_HQD.shape
        own = slice(int(self._metadata.first[tile.start]), int(self._metadata.last[tile.stop - 1]) + 1)
        ranges = [own, *(slice(*bounds) for bounds in group.shared)]
        hidden = (self._keys_S[own] < self._first_Q[tile, None]) | (self._keys_S[own] > self._last_Q[tile, None])
        if q_HQD.requires_grad:  # Copying the ranges costs less than the backward pass of so many small products.
            k, v = (torch.cat([x_HSD[:, keys] for keys in ranges], dim=1)[None] for x_HSD in (k_HSD, v_HSD))
            seen = F.pad(~hidden, (0, k.shape[2] - hidden.shape[1]), value=True)
            with sdpa_kernel(_BACKENDS):
                out = F.scaled_dot_product_attention(q_HQD[None, :, tile], k, v, seen, enable_gqa=heads != len(k_HSD))
            return out[0].transpose(0, 1)
        # Query heads that share a key head become extra rows of it.
        q = (q_HQD[:, tile] * size**-0.5).reshape(len(k_HSD), -1, size)
        scores = [(q @ k_HSD[:, keys].mT).view(heads, tile.stop - tile.start, -1) for keys in ranges]
        scores[0] = scores[0].masked_fill(hidden, -torch.inf)

        weights = torch.cat(scores, dim=-1).softmax(dim=-1).view(*q.shape[:2], -1).to(v_HSD.dtype)
        own_weights, *shared_weights = weights.split([keys.stop - keys.start for keys in ranges], dim=-1)
        out = own_weights @ v_HSD[:, own]
        for part, keys in zip(shared_weights, ranges[1:], strict=True):
            out = torch.baddbmm(out, part, v_HSD[:, keys])
        return out.view(heads, -1, size).transpose(0, 1)


_CHUNK = 64
_LONGEST_SINGLE_CHUNK = 128
_MAX_PADDING = 1.25
# Decays under exp(-40) become zero: further down they turn denormal, which makes a CPU many times slower.
_LOG_DECAY_FLOOR = -40.0


@dataclass(frozen=True)
class _SiblingBatch:
    """Siblings of about one length, padded at the end to whole chunks."""

    places: range
    parent: int
    stateful: bool
    rows_BNL: Tensor
    real_BNL: Tensor
    unpadded: Tensor


class TreeDeltaRule:
    def __init__(self, layout: PackedLayout, device: torch.device) -> None:
        self._layout = layout
        self._batches = []
        stateful = set(layout.stateful)
        for places in _similar_siblings(layout, stateful):
            lengths_B, starts_B = layout.lengths[places], layout.starts[places]
            longest = int(lengths_B[-1])
            chunks = 1 if longest <= _LONGEST_SINGLE_CHUNK else -(-longest // _CHUNK)
            offsets_NL = np.arange(chunks * -(-longest // chunks)).reshape(chunks, -1)
            real_BNL = offsets_NL < lengths_B[:, None, None]
            rows_BNL = starts_B[:, None, None] + offsets_NL * real_BNL
            tables = upload([rows_BNL, real_BNL, np.flatnonzero(real_BNL)], device)
            self._batches.append(_SiblingBatch(places, layout.parents[places[0]], places[0] in stateful, *tables))

    def __call__(
        self, qkv_THD: Tensor, gates: DeltaRuleGates, inherited: Sequence[Tensor]
    ) -> tuple[Tensor, list[Tensor]]:
        key_heads = (qkv_THD.shape[1] - len(gates.bias_H)) // 2
        heads = torch.arange(qkv_THD.shape[1], device=qkv_THD.device).tensor_split([key_heads, 2 * key_heads])
        beta_TH = gates.write_TH.float().sigmoid()
        g_TH = -gates.log_rate_H.float().exp() * F.softplus(gates.step_TH.float() + gates.bias_H)
        matrices = dict(enumerate(inherited))
        outputs = []
        for batch in self._batches:
            rows = batch.rows_BNL.transpose(0, 1)
            # Padding neither writes nor decays, so it leaves the final matrix as it is.
            beta, g = (x[rows].movedim(-1, 1) * batch.real_BNL.transpose(0, 1)[:, None] for x in (beta_TH, g_TH))
            q, k, v = (_by_head(qkv_THD, rows, heads_H) for heads_H in heads)
            with torch.autocast(q.device.type, enabled=False):
                out_BNLHD, final_HBDD = _scan(q, k, v, beta, g, matrices.get(batch.parent), batch.stateful)
            out = out_BNLHD.flatten(0, 2)
            outputs.append(out if len(out) == len(batch.unpadded) else out[batch.unpadded])
            if final_HBDD is not None:
                matrices.update(zip(map(self._layout.slot, batch.places), final_HBDD.unbind(1), strict=True))
        saved = [matrices[self._layout.slot(place)].clone() for place in self._layout.saved]
        return (torch.cat(outputs) if len(outputs) > 1 else outputs[0]), saved


def _similar_siblings(layout: PackedLayout, stateful: set[int]) -> Iterator[range]:
    kinds = [(parent, place in stateful) for place, parent in enumerate(layout.parents)]
    start = 0
    for place, length in enumerate(layout.lengths.tolist()):
        if kinds[place] != kinds[start] or length > max(8, _MAX_PADDING * layout.lengths[start]):
            yield range(start, place)
            start = place
    yield range(start, len(kinds))


def _by_head(x_THD: Tensor, rows_NBL: Tensor, heads_H: Tensor) -> Tensor:
    """[N, H, B, L, D] in one gather."""
    vectors_NHBL = rows_NBL[:, None] * x_THD.shape[1] + heads_H[:, None, None]
    return F.embedding(vectors_NHBL, x_THD.flatten(0, 1)).float()


def _scan(
    q: Tensor, k: Tensor, v: Tensor, beta: Tensor, g: Tensor, shared_HDD: Tensor | None, stateful: bool
) -> tuple[Tensor, Tensor | None]:
    """All inputs are [N, H, B, L, ...], with fewer heads for q and k where value heads share them."""
    chunks, heads, siblings, length, size = v.shape
    scale = q.shape[-1] ** -0.5
    kk, qk = k @ k.mT, q @ k.mT
    if heads != k.shape[1]:
        q, k, kk, qk = (x.repeat_interleave(heads // x.shape[1], dim=1) for x in (q, k, kk, qk))

    total = g.cumsum(dim=-1)
    between = _decay(total[..., :, None] - total[..., None, :]).tril()
    inverse = torch.linalg.solve_triangular(kk * beta[..., None], beta.diag_embed(), upper=False, unitriangular=True)
    write, read = inverse * between, qk * between * scale
    since_start, until_end = _decay(total)[..., None], between[..., -1, :, None]

    # The first chunk sees [H, 1, D, D], with the siblings as extra rows; later ones see a matrix each.
    matrix = None if shared_HDD is None else shared_HDD[:, None]
    outputs = []
    for n, (q_n, k_n, v_n, write_n, read_n) in enumerate(zip(q, k, v, write, read, strict=True)):
        if matrix is None:
            written = write_n @ v_n
            out = read_n @ written
        else:
            k_S, q_S = ((x.view(*matrix.shape[:2], -1, x.shape[-1]) @ matrix).view_as(v_n) for x in (k_n, q_n))
            written = write_n @ torch.addcmul(v_n, k_S, since_start[n], value=-1)
            out = (read_n @ written).addcmul_(q_S, since_start[n], value=scale)
        outputs.append(out.permute(1, 2, 0, 3))
        if stateful or n + 1 < chunks:
            added = k_n.mT @ (written * until_end[n])
            matrix = added if matrix is None else added.addcmul_(matrix, since_start[n, :, :, -1:])
    return torch.stack(outputs, dim=1).view(siblings, chunks, length, heads, size), matrix if stateful else None


def _decay(log: Tensor) -> Tensor:
    return log.clamp(_LOG_DECAY_FLOOR, 0.0).exp() * (log > _LOG_DECAY_FLOOR)


PLAIN = Kernels(
    norm=norm,
    gated_norm=gated_norm,
    swiglu=swiglu,
    gated_product=gated_product,
    rotate=rotate,
    add_norm=add_norm,
    activated=activated,
    attention=TreeAttention,
    convolution=TreeConvolution,
    delta_rule=TreeDeltaRule,
)
