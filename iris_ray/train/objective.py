"""The loss of a micro-batch: supervised at one exit or two, or APUS's DCRL."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from iris_ray.models import losses
from iris_ray.models.spec import readout_name
from iris_ray.protocol.wire import Exit
from iris_ray.train.examples import Example
from iris_ray.train.forward import ForwardPass, ScoredExample
from iris_ray.train.model import TrainableModel


@dataclass(frozen=True)
class OutcomeDistribution:
    """One readout against its label, over the candidates and then "none" if the gate counts."""

    log_p_O: Tensor
    shares_O: Tensor
    utilities_O: Tensor
    any_of: bool

    @classmethod
    def of(cls, scored: ScoredExample, readout: str, exit: Exit) -> "OutcomeDistribution":
        label = scored.example.label.within(scored.prediction.places(readout, exit))
        counts_K = scored.prediction.counts(readout, exit)
        scores, size = scored.scores[readout_name(readout, exit)], len(counts_K) + label.gated
        table = [np.append(row, label.none)[:size] for row in (counts_K, label.shares_K, label.utilities_K)]
        counts_O, shares_O, utilities_O = torch.from_numpy(np.array(table, np.float32)).to(scores.coverage.device)
        log_p_O = losses.log_outcomes(scores, counts_O[: len(counts_K)], label.gated)
        return cls(log_p_O, shares_O, utilities_O, label.any_of)

    @property
    def cross_entropy(self) -> Tensor:
        return losses.cross_entropy(self.log_p_O, self.shares_O, self.any_of)

    @property
    def brier(self) -> Tensor:
        return losses.brier(self.log_p_O, self.shares_O, self.any_of)


class Objective:
    """Build it before the model's first step: DCRL takes the weights of that moment as its reference."""

    def __init__(self, model: TrainableModel, forward: ForwardPass) -> None:
        self._model, self._forward, self._recipe = model, forward, model.recipe
        self._readouts = [encoder for encoder in model.spec.encoders if encoder != "cascade"]
        self._reference = model.weights() if self._recipe.dcrl and self._recipe.dcrl.reference else None

    def __call__(self, examples: Sequence[Example]) -> Tensor:
        """Summed over the examples, each of which is the mean over the readouts."""
        decided = [example for example in examples if example.question.type != "text"]
        scored = self._forward.score(decided, teacher_forcing=True)
        references: Sequence[ScoredExample | None] = [None] * len(scored)
        if self._reference:
            self._model.train(False)
            with torch.no_grad(), self._model.with_weights(self._reference):
                references = self._forward.score(decided, like=scored)
            self._model.train(True)
        terms = [
            self._decision(each, readout, reference) / len(self._readouts)
            for each, reference in zip(scored, references, strict=True)
            for readout in self._readouts
            if readout_name(readout, "high") in each.scores
        ]
        terms += self._forward.text_losses([example for example in examples if example.question.type == "text"])
        return torch.stack(terms).sum()

    def _decision(self, scored: ScoredExample, readout: str, reference: ScoredExample | None) -> Tensor:
        recipe, high = self._recipe, OutcomeDistribution.of(scored, readout, "high")
        if not self._model.spec.low_exit:
            return high.cross_entropy
        low = OutcomeDistribution.of(scored, readout, "low")
        if not (dcrl := recipe.dcrl):
            supervised = recipe.low_weight * low.cross_entropy + (1 - recipe.low_weight) * high.cross_entropy
            return supervised + recipe.distillation * losses.divergence(high.log_p_O.detach(), low.log_p_O)
        loss = (low.cross_entropy + high.cross_entropy + dcrl.brier * (low.brier + high.brier)) / 2
        if reference:
            loss = loss + dcrl.reference * losses.divergence(
                high.log_p_O, OutcomeDistribution.of(reference, readout, "high").log_p_O
            )
        if dcrl.samples and scored.example.seed is not None:
            torch.manual_seed(scored.example.seed)
        return loss + dcrl.utility * losses.lost_utility(low.log_p_O, low.utilities_O, dcrl.samples)
