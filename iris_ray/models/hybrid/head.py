"""The hybrid's one head, for both stages. It weighs meaning, exact words and pixels against each other."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from iris_ray.models.head import DecisionHead
from iris_ray.models.hybrid.lexical import LEXICAL_WIDTH, MATCH_FEATURES
from iris_ray.models.losses import Scores
from iris_ray.models.scoring import CandidateSet, CustomHead, Probe, Query
from iris_ray.models.spec import ReadoutCalibration
from iris_ray.models.templates import BOTH, PICTURE, TEXT

_KINDS = 3
_GATE_K = 16
_STEEPEST_K = 128
"""The gate's slope follows K only as far as it was trained."""
_WORD_BLOCKS = ["line", "context", "lexical"]
_HIDDEN, _SUMMARY = 128, 32
# Adam moves every weight by about the same step. These gains suit that step to what each weight means.
_LOGIT_GAIN, _MAP_GAIN = 4.0, 0.5
_FIRST_MATCH_WEIGHTS = {"name is the query, in its case": 0.5, "name is quoted, in its case": 0.5}
_FIRST_MATCH_WEIGHTS |= {"name stands in the query": 0.5, "share of the query anywhere": 1.0}


class Layout(NamedTuple):
    """The blocks of a vector. One that its content has nothing for is zero."""

    line: slice
    """The sentence encoder's embedding of the first line."""
    context: slice
    """The first third of its embedding of the other lines."""
    lexical: slice
    picture: slice
    """The dual encoder's vector of the pictures. In a query of words alone, that of its words."""
    blend: slice
    """The dual encoder's own vector of the whole content, which a query with a picture is matched against."""

    @classmethod
    def of(cls, text_width: int, picture_width: int) -> "Layout":
        widths = [text_width, text_width // 3, LEXICAL_WIDTH, picture_width, picture_width]
        return cls(*(slice(sum(widths[:place]), sum(widths[: place + 1])) for place in range(len(widths))))


class FusionHead(CustomHead):
    """The first stage is a dot product with each block, so it reads stored vectors as they are.

    The second adds what the reranker and the exact matches say of each candidate, and how that compares with the best.
    """

    def __init__(
        self, layout: Layout, reranker_width: int, dual: DecisionHead, calibration: ReadoutCalibration
    ) -> None:
        """Wherever only the dual encoder reads, the scores and the gate start as those of its own head, `dual`."""
        super().__init__()
        self.layout = layout
        text_width, picture_width = layout.line.stop, layout.picture.stop - layout.picture.start
        self.line_proj, self.picture_proj, self.blend_proj = (
            _silent(width, width, bias=False) for width in (text_width, picture_width, picture_width)
        )
        self.emphasis = _silent(text_width, 4)
        """From the query: the logarithm of a factor for the line, the context, exact words and the picture."""
        self.log_word_weights = nn.Parameter(torch.tensor([16.0, 4.0, 3.0]).log())
        self.picture_curve = nn.Parameter(torch.tensor([1.0, 0.1, 0.5]))
        """Beside words, a picture that fits adds much, and one that does not takes little away."""
        self.words_beside_picture = nn.Parameter(torch.tensor(0.25))
        # Each of these is by the kind of the query, and then of the candidate.
        self.cosine_offset = nn.Buffer((dual.pairing_offset + dual.coverage_bias / dual.pairing_scale).detach())
        self._dual_scale = nn.Buffer((dual.pairing_scale / dual.tau_dec()).detach(), persistent=False)
        self._dual_gate = (dual.tau_dec() / dual.tau_cov()).item(), calibration.gate_per_log_k
        self.log_cosine_scale, self.bias, self.log_gate_slope, self.gate_bias, self.gate_per_log_k, self.gate_peak = (
            nn.Parameter(torch.zeros(_KINDS, _KINDS)) for _ in range(6)
        )
        self.gate_slope_per_log_k = nn.Parameter(torch.zeros(_KINDS, _KINDS))

        features = len(MATCH_FEATURES) + 7
        self.summary = nn.Linear(reranker_width, _SUMMARY)
        self.mlp = nn.Sequential(
            nn.Linear(2 * features + _SUMMARY, _HIDDEN), nn.GELU(), nn.Linear(_HIDDEN, _HIDDEN), nn.GELU()
        )
        self.output, self.skip = _silent(_HIDDEN, 2), _silent(features, 1)
        self.rerank_gate = nn.Parameter(torch.tensor([0.5, 0.0, 0.0]))
        with torch.no_grad():
            self.log_cosine_scale.copy_(self._dual_scale.log())
            self.log_gate_slope.fill_(math.log(self._dual_gate[0]))
            self.gate_per_log_k.fill_(self._dual_gate[1])
            self.bias[TEXT, [TEXT, BOTH]] = -2.0
            matches = [_FIRST_MATCH_WEIGHTS.get(name, 0.0) for name in MATCH_FEATURES]
            self.skip.weight[0, : len(matches) + 2] = torch.tensor([*matches, 0.6, 1.2])

    @property
    def projections(self) -> Sequence[nn.Linear]:
        return self.line_proj, self.picture_proj, self.blend_proj

    def probes(self, query: Query, candidates: CandidateSet) -> list[Probe]:
        layout, q_W = self.layout, query.vector_W
        if _is_inherited(query, candidates):
            return [Probe(q_W[layout.blend])]
        projections = {"line": self.line_proj, "picture": self.picture_proj, "blend": self.blend_proj}
        blocks = ((getattr(layout, name), projections.get(name)) for name in _blocks_read(query, candidates))
        return [Probe(_projected(q_W[block], proj) if proj else q_W[block], block) for block, proj in blocks]

    def finish(self, query: Query, candidates: CandidateSet, products: Sequence[Tensor]) -> Scores:
        if _is_inherited(query, candidates):
            return self._inherited(query, candidates, *products)
        cosines = dict(zip(_blocks_read(query, candidates), products, strict=True))
        logits_K, evidence = self._first_stage(query, candidates.kinds, cosines)
        if candidates.pairs_KF is not None:
            return self._second_stage(logits_K, evidence, candidates.pairs_KF)
        best = logits_K.argmax()
        pairing = query.kind, candidates.kinds_K[best]
        steeper = self.gate_slope_per_log_k * math.log(min(len(logits_K), _STEEPEST_K) / _GATE_K)
        applies = (
            (self.log_gate_slope + steeper).exp()[pairing] * logits_K[best]
            + _LOGIT_GAIN * self.gate_bias[pairing]
            + self.gate_per_log_k[pairing] * math.log(len(logits_K) / _GATE_K)
            + self.gate_peak[pairing] * logits_K.log_softmax(dim=0)[best]
        )
        return Scores(logits_K, applies)

    def _fit(self, cosines_K: Tensor, query_kind: int, kinds: Tensor | int) -> Tensor:
        """The dual encoder's cosines, as logits that are about 0 where a candidate begins to apply."""
        return (cosines_K - self.cosine_offset[query_kind, kinds]) * self.log_cosine_scale.exp()[query_kind, kinds]

    def _inherited(self, query: Query, candidates: CandidateSet, cosines_K: Tensor) -> Scores:
        """For candidates that have the blend alone: the dual encoder's own scores, which no training changes."""
        pairing, (slope, per_log_k) = (query.kind, candidates.kinds), self._dual_gate
        logits_K = (cosines_K - self.cosine_offset[pairing]) * self._dual_scale[pairing]
        return Scores(logits_K, slope * logits_K.max() + per_log_k * math.log(len(logits_K) / _GATE_K))

    def _first_stage(self, query: Query, kinds_K: Tensor, cosines: dict[str, Tensor]) -> tuple[Tensor, list[Tensor]]:
        """The logits, and for a query of words, what they were made of. `kinds_K` may be one for all."""
        logits_K = _LOGIT_GAIN * self.bias[query.kind, kinds_K]
        if "blend" in cosines:
            logits_K = logits_K + self._fit(cosines["blend"], query.kind, kinds_K)
        if query.kind == PICTURE:
            return logits_K, []
        has_picture_K = (kinds_K != TEXT).float()
        fit_K = torch.zeros_like(has_picture_K)
        if "picture" in cosines:
            fit_K = self._fit(cosines["picture"], TEXT, PICTURE) * has_picture_K
        if "line" not in cosines:
            return logits_K + fit_K, [fit_K.new_zeros(1)] * 3 + [fit_K, has_picture_K]
        emphasis_4 = self.emphasis(query.vector_W[self.layout.line]).exp()
        words_3K = torch.stack([cosines[name] for name in _WORD_BLOCKS])
        words_K = (emphasis_4[:3] * self.log_word_weights.exp()) @ words_3K
        if query.kind == BOTH:
            return logits_K + self.words_beside_picture * words_K, []
        steep, shallow, shift = self.picture_curve
        beside_K = emphasis_4[3] * (steep * F.softplus(fit_K + _LOGIT_GAIN * shift) + shallow * fit_K)
        logits_K = logits_K + torch.where(kinds_K == PICTURE, fit_K, words_K + beside_K * has_picture_K)
        return logits_K, [*words_3K, fit_K, has_picture_K]

    def _second_stage(self, first_K: Tensor, evidence: list[Tensor], pairs_KF: Tensor) -> Scores:
        matches_KM, relevance_K1, states_KW = pairs_KF.tensor_split([len(MATCH_FEATURES), len(MATCH_FEATURES) + 1], 1)
        *words, fit_K, has_picture_K = evidence
        first_KF = torch.stack(torch.broadcast_tensors(first_K / 8, *words, fit_K / 8, has_picture_K), dim=1)
        own_KF = torch.cat([matches_KM, relevance_K1 / 8, first_KF], dim=1)
        hidden_KD = self.mlp(torch.cat([own_KF, own_KF - own_KF.amax(dim=0), self.summary(states_KW)], dim=1))
        rank_K, doubt_K = _LOGIT_GAIN * self.output(hidden_KD).T
        logits_K = _LOGIT_GAIN * self.skip(own_KF)[:, 0] + rank_K
        slope, bias, peak = self.rerank_gate
        log_q_K = logits_K.log_softmax(dim=0)
        return Scores(logits_K, log_q_K.exp() @ (slope * logits_K + doubt_K + peak * log_q_K) + _LOGIT_GAIN * bias)


def _is_inherited(query: Query, candidates: CandidateSet) -> bool:
    return candidates.parts[0].shape[1] < len(query.vector_W)


def _blocks_read(query: Query, candidates: CandidateSet) -> list[str]:
    """By their names in `Layout`."""
    if query.kind != TEXT:
        return ["blend", *_WORD_BLOCKS * (query.kind == BOTH)]
    kinds_K = candidates.kinds
    return ["picture"] * bool((kinds_K != TEXT).any()) + _WORD_BLOCKS * bool((kinds_K != PICTURE).any())


def _projected(unit_D: Tensor, change: nn.Linear) -> Tensor:
    return F.normalize(unit_D + _MAP_GAIN * change(unit_D), dim=0)


def _silent(inputs: int, outputs: int, bias: bool = True) -> nn.Linear:
    layer = nn.Linear(inputs, outputs, bias)
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer
