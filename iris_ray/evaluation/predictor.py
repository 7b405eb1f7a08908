"""Puts records to a model, through the decision path that the library and the server run."""

import copy
import time
from collections import defaultdict
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import groupby

import numpy as np

from iris_ray.engine.decision import DecisionRun
from iris_ray.engine.library import LocalWorkers, run_sync
from iris_ray.engine.messages import Logits, ScoreRequest, ScoreResult
from iris_ray.engine.prediction import Prediction, readouts_for
from iris_ray.engine.questions import PreparedQuestion, joint_slots, prepare_questions
from iris_ray.engine.runner import ModelRunner
from iris_ray.memory.blocks import BlockRefs
from iris_ray.models.loading import Model
from iris_ray.models.scoring import CandidateSet
from iris_ray.protocol.records import Record
from iris_ray.protocol.replies import Reply
from iris_ray.protocol.requests import Request
from iris_ray.protocol.settings import Settings
from iris_ray.protocol.wire import EncoderName

_QUESTIONS_AT_ONCE = 4


class _CandidatesReadyError(Exception):
    """Ends a decision before any work on its state."""


class Predictor(LocalWorkers):
    """The library's workers, which also keep what lay behind the last reply."""

    def __init__(self, model: Model, settings: Settings) -> None:
        super().__init__(model, settings, ModelRunner(model, settings, on_score=self._note_set))
        self._model, self._info, self._settings = model, model.info, settings
        self._is_warming = False
        self._results: dict[Hashable, ScoreResult] = {}
        self.predictions: dict[str, Prediction] = {}
        self.last_set: tuple[str, CandidateSet] | None = None
        """The last set that was scored, with the name of its readout."""

    def sharing_candidates(self) -> "Predictor":
        """Another predictor with this one's candidate memory, and none of what it has cached of a state."""
        other = copy.copy(self)
        other.runner = ModelRunner(self._model, self._settings, on_score=other._note_set)
        return other

    def ask(self, request: Request, words_first: bool = True) -> Reply:
        self._results, self.last_set = {}, None
        return self.ask_again(request, words_first)

    def ask_again(self, request: Request, words_first: bool = True) -> Reply:
        """For another order of the last request. The model does not run again on input that is exactly the same."""
        decision = DecisionRun(request, self._info, self, self._settings, words_first=words_first)
        reply = run_sync(decision.run(time.perf_counter()))
        self.predictions = decision.predictions
        return reply

    def warm(self, request: Request) -> None:
        """Brings the request's candidates into memory."""
        self._is_warming = True
        try:
            for words_first in (True, False) if self._info.spec.fuses_stages else (True,):
                with suppress(_CandidatesReadyError):
                    self.ask(request, words_first)
        finally:
            self._is_warming = False

    def predict(self, records: Sequence[Record]) -> list[Prediction]:
        """A `Predict`. Raises RequestError for a record that it cannot answer. Neighbours share their state's pass."""
        runs = [list(run) for _, run in groupby(records, lambda record: record.request.state.key)]
        batches = (run[at : at + _QUESTIONS_AT_ONCE] for run in runs for at in range(0, len(run), _QUESTIONS_AT_ONCE))
        return [prediction for batch in batches for prediction in self._predict_together(batch)]

    async def score(self, request: ScoreRequest) -> ScoreResult:
        if self._is_warming and not request.check_only:
            raise _CandidatesReadyError
        if (key := _cache_key(request)) not in self._results:
            self._results[key] = await super().score(request)
        return self._results[key]

    def _note_set(self, readout: str, candidates: CandidateSet) -> None:
        self.last_set = readout, candidates

    def _predict_together(self, records: Sequence[Record]) -> list[Prediction]:
        spec, questions = self._info.spec, {str(place): record.question for place, record in enumerate(records)}
        request = replace(records[0].request, questions=questions, encoder=None)
        merged = {question.name: Prediction(question) for question in prepare_questions(request, spec, [])}
        by_encoder: dict[EncoderName, list[str]] = defaultdict(list)
        for name, prediction in merged.items():
            for encoder in self._encoders(prediction.question):
                by_encoder[encoder].append(name)
        # High comes first, as its pass over the candidates gives the low exit's vectors too.
        for exit in reversed(spec.exits):
            for encoder, names in by_encoder.items():
                asked = replace(request, questions={n: questions[n] for n in names}, effort=exit, encoder=encoder)
                self.ask(asked, words_first=False)
                for name, found in self.predictions.items():
                    _merge(found, merged[name])
        return list(merged.values())

    def _encoders(self, question: PreparedQuestion) -> list[EncoderName]:
        """Those that between them give each readout once."""
        spec = self._info.spec
        is_cascaded = "cascade" in spec.encoders and len(readouts_for(question, "cascade", spec)) > 1
        left_out = {"independent", "conditioned"} if is_cascaded else {"cascade"}
        if len(question.keys) > joint_slots(question.type):
            left_out.add("joint")
        return [encoder for encoder in spec.encoders if encoder not in left_out]


def _merge(found: Prediction, into: Prediction) -> None:
    into.shortlists |= found.shortlists
    # Letter slots keep the offered order, and the other readouts sort their candidates.
    is_sorted_alike = found.question.keys == into.question.keys
    order = slice(None) if is_sorted_alike else np.array([found.question.keys.index(key) for key in into.question.keys])
    into.logits |= {name: Logits(each.logits_K[order], each.coverage) for name, each in found.logits.items()}


def _cache_key(request: ScoreRequest) -> Hashable:
    """With the candidates in the order that the model gets them in."""
    tasks = tuple(
        (
            task.name,
            task.query.key,
            task.readout,
            task.counts_K.tobytes(),
            isinstance(task.vectors, BlockRefs)
            and (*task.vectors.handles, task.vectors.block_K.tobytes(), task.vectors.entry_K.tobytes()),
            *(each.key for each in task.candidates),
        )
        for task in request.questions
    )
    mode = request.exit, request.kv_cache, request.keep_residuals, request.check_only, request.residuals is None
    return request.state.key, mode, request.low_pass is None, tasks
