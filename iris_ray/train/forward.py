"""Training's forward pass: from examples to the scores of every readout and exit, by the path that serving takes."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import torch
from torch import Tensor

from iris_ray.engine.messages import Logits
from iris_ray.engine.prediction import Prediction, readouts_for
from iris_ray.engine.runner import to_logits
from iris_ray.models.backbone import ByExit, TrainingBatch, TrainingEncoder
from iris_ray.models.inputs import Readout
from iris_ray.models.losses import Scores
from iris_ray.models.scoring import CandidateSet, Query, Scorer
from iris_ray.models.spec import readout_name
from iris_ray.models.templates import template_of
from iris_ray.protocol.wire import Exit
from iris_ray.train.examples import Example
from iris_ray.train.model import TrainableModel


@dataclass
class ScoredExample:
    example: Example
    prediction: Prediction
    """It has the shortlists. `detached` adds the logits."""
    scores: dict[str, Scores] = field(default_factory=dict)
    """By `readout_name`, with their gradients."""

    def detached(self) -> Prediction:
        """Raises ModelError if a score is not finite."""
        self.prediction.logits = {name: to_logits(each) for name, each in self.scores.items()}
        return self.prediction


class _FirstStage(NamedTuple):
    candidates: CandidateSet
    columns: list[list[int]]
    """Of each question's candidates."""


class ForwardPass:
    def __init__(self, model: TrainableModel, encoder: TrainingEncoder) -> None:
        self._encoder, self._spec, self._device = encoder, model.spec, model.device
        self._scorer, self._kind = (
            Scorer(model.backbone, model.spec, model.heads, fold=False),
            template_of(model.spec).kind,
        )

    def text_losses(self, examples: Sequence[Example]) -> list[Tensor]:
        answers = [each.record.target.text or "" for each in examples]
        return self._encoder.batch([each.inputs for each in examples]).text_losses(answers) if examples else []

    def score(
        self, examples: Sequence[Example], teacher_forcing: bool = False, like: Sequence[ScoredExample] = ()
    ) -> list[ScoredExample]:
        """Without `teacher_forcing`, the cascade shortlists as it does when served. `like` gives it the shortlists."""
        scored = [ScoredExample(example, Prediction(example.question)) for example in examples]
        if not examples:
            return scored
        batch = self._encoder.batch([example.inputs for example in examples])
        queries, encoders = batch.questions(), self._spec.encoders
        for exit in self._spec.exits if "joint" in encoders else ():
            self._score(scored, "joint", exit, queries, None, [None] * len(scored))
        first = self._score_independent(scored, batch, queries) if "independent" in encoders else None
        if "conditioned" in encoders:
            for row, each in enumerate(scored):
                if like:
                    each.prediction.shortlists = like[row].prediction.shortlists
                elif "cascade" in encoders and len(readouts_for(each.example.question, "cascade", self._spec)) > 1:
                    self._shortlist(each, teacher_forcing)
            self._score_conditioned(scored, batch, queries, first if self._spec.fuses_stages else None)
        return scored

    def _score_independent(self, scored: list[ScoredExample], batch: TrainingBatch, queries: ByExit) -> _FirstStage:
        typed = [(each.example.question.vector_type(self._spec), each.example.question) for each in scored]
        shared = {(type, each.key): each for type, question in typed for each in question.candidates}
        column = {key: index for index, key in enumerate(shared)}
        columns = [[column[type, key] for key in question.keys] for type, question in typed]
        vectors = batch.candidates([(type, each) for (type, _), each in shared.items()])
        kinds_N = torch.tensor([self._kind(each) for each in shared.values()], device=self._device)
        for exit in self._spec.exits:
            self._score(scored, "independent", exit, queries, CandidateSet([vectors[exit]], kinds_N), columns)
        return _FirstStage(CandidateSet([vectors["high"]], kinds_N), columns)

    def _shortlist(self, scored: ScoredExample, teacher_forcing: bool) -> None:
        """When forced, both exits learn from the right answer among the high exit's hardest negatives."""
        priority_K = scored.example.label.shares_K * teacher_forcing
        for exit in self._spec.exits:
            first = scored.scores[readout_name("independent", "high" if teacher_forcing else exit)]
            # Not `to_logits`, which raises: a run that diverges must reach the loss, on every worker.
            scored.prediction.logits[readout_name("independent", exit)] = Logits(first.logits_K.numpy(force=True), 0.0)
            scored.prediction.shortlist(exit, self._spec.shortlist, priority_K)

    def _score_conditioned(
        self, scored: list[ScoredExample], batch: TrainingBatch, queries: ByExit, builds_on: _FirstStage | None
    ) -> None:
        read = {
            row: each
            for row, each in enumerate(scored)
            if readouts_for(each.example.question, "conditioned", self._spec) == ("conditioned",)
        }
        places = {
            exit: {
                row: each.prediction.places("conditioned", exit) or range(len(each.example.question.keys))
                for row, each in read.items()
            }
            for exit in self._spec.exits
        }
        if not (picks := sorted({(row, p) for rows in places.values() for row, each in rows.items() for p in each})):
            return
        column = {pick: index for index, pick in enumerate(picks)}
        vectors, token_states = batch.conditioned(picks)
        for exit, rows in places.items():
            columns = [[column[row, place] for place in each] for row, each in rows.items()]
            candidates = CandidateSet.conditioned(vectors[exit], token_states.get(exit, ()))
            if builds_on:
                picked = builds_on.candidates.select([builds_on.columns[row][place] for row, place in picks])
                candidates = replace(picked, pairs_KF=vectors[exit])
            self._score([*read.values()], "conditioned", exit, {exit: queries[exit][[*read]]}, candidates, columns)

    def _score(
        self,
        scored: list[ScoredExample],
        readout: Readout,
        exit: Exit,
        vectors: ByExit,
        candidates: CandidateSet | None,
        columns: Sequence[Sequence[int] | None],
    ) -> None:
        queries = [
            Query(vector_W, self._kind(each.example.question.query), each.prediction.counts(readout, exit), chosen)
            for each, vector_W, chosen in zip(scored, vectors[exit], columns, strict=True)
        ]
        for each, scores in zip(scored, self._scorer(readout, exit, queries, candidates), strict=True):
            each.scores[readout_name(readout, exit)] = scores
