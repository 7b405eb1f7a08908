"""From a question's logits to its answer: calibration, the one cascade, and probabilities in float64.

A decision, evaluation and training each fill in a `Prediction`. So they shortlist alike, and calibration can tell what
would be answered under other constants without running the model again.
"""

from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from iris_ray.engine.messages import Logits
from iris_ray.engine.questions import PreparedQuestion, choose_encoder
from iris_ray.models.inputs import Readout
from iris_ray.models.spec import Calibration, ModelSpec, ReadoutCalibration, readout_name
from iris_ray.protocol.replies import ChoiceAnswer, ListedItem, NoulAnswer, ScoreAnswer
from iris_ray.protocol.wire import DecisionType, EncoderName, Exit

ScoredAnswer = ChoiceAnswer | NoulAnswer | ScoreAnswer

_WORDS_SUFFICE = 0.85
_MANY = 2**15


@dataclass(frozen=True)
class LogProbs:
    """Log-probabilities that sum to one over the options and "none"."""

    options_K: np.ndarray
    """Of each single option that a distinct candidate stands for."""
    none: float

    @classmethod
    def of(
        cls, logits: Logits, counts_K: np.ndarray, type: DecisionType, calibration: ReadoutCalibration
    ) -> "LogProbs":
        logits_K = np.divide(logits.logits_K, calibration.temperatures.get(type, 1.0), dtype=np.float64)
        gate = calibration.gate(logits.coverage, len(logits_K))
        logits_K -= _total(logits_K, counts_K) + np.logaddexp(0, -gate)
        return cls(logits_K, -np.logaddexp(0, gate))

    def refined(self, shortlist: list[int], second: "LogProbs", counts_K: np.ndarray) -> "LogProbs":
        """The cascade. The second stage's "none" means "not in the shortlist", shared as the first stage says."""
        left_out_K = np.ones(len(counts_K), bool)
        left_out_K[shortlist] = False
        shift = second.none - np.logaddexp(self.none, _total(self.options_K[left_out_K], counts_K[left_out_K]))
        options_K = self.options_K + shift
        options_K[shortlist] = second.options_K
        return LogProbs(options_K, self.none + shift)


def readouts_for(question: PreparedQuestion, encoder: EncoderName, spec: ModelSpec) -> tuple[Readout, ...]:
    """The passes that answer it, in order. The cascade has two only for a choice that is larger than the shortlist."""
    if question.type == "text":
        return ("text",)
    if spec.fuses_stages and not question.is_in_words:  # The second stage reads words.
        return ("independent",)
    if encoder != "cascade":
        return (encoder,)
    is_large = question.type == "choice" and len(question.candidates) > spec.shortlist
    return ("independent", "conditioned") if is_large else ("conditioned",)


@dataclass
class Prediction:
    question: PreparedQuestion
    logits: dict[str, Logits] = field(default_factory=dict)
    """By `readout_name`."""
    shortlists: dict[Exit, list[int]] = field(default_factory=dict)
    """Where the cascade ran, the places of the candidates that the exit's conditioned readout covers."""

    def shortlist(self, exit: Exit, size: int, priority_K: np.ndarray | None = None) -> list[int]:
        """Notes and returns the first pass's best.

        Training gives `priority_K`, which outranks the logits. The list is then full even if they are not finite.
        """
        logits_K = self.logits[readout_name("independent", exit)].logits_K
        best = top_k_places(logits_K, size) if priority_K is None else np.lexsort((-logits_K, -priority_K))[:size]
        self.shortlists[exit] = np.sort(best).tolist()
        return self.shortlists[exit]

    def places(self, readout: str, exit: Exit) -> list[int] | None:
        """Of the candidates that a readout covers. None for all."""
        return self.shortlists.get(exit) if readout == "conditioned" else None

    def counts(self, readout: str, exit: Exit) -> np.ndarray:
        places = self.places(readout, exit)
        return self.question.counts_K if places is None else self.question.counts_K[places]

    def answer(self, spec: ModelSpec, exit: Exit, encoder: EncoderName | None = None) -> ScoredAnswer:
        """Under `spec.calibration`, unless the pool is inherited: it was not fitted to such scores."""
        calibration = Calibration() if self.question.has_inherited_pool else spec.calibration
        first, *second = readouts_for(self.question, choose_encoder(spec, encoder, exit), spec)
        log_probs = self._log_probs(first, exit, calibration)
        for readout in second:
            shortlisted = self._log_probs(readout, exit, calibration)
            log_probs = log_probs.refined(self.shortlists[exit], shortlisted, self.question.counts_K)
        return make_answer(self.question, log_probs, calibration.margin, exit)

    def _log_probs(self, readout: Readout, exit: Exit, calibration: Calibration) -> LogProbs:
        own = calibration.readouts.get(name := readout_name(readout, exit)) or ReadoutCalibration()
        return LogProbs.of(self.logits[name], self.counts(readout, exit), self.question.type, own)


def top_k_places(values_K: np.ndarray, size: int) -> np.ndarray:
    """The places of the largest, best first. Of equal ones, the earlier."""
    # Any sample's best give a bar that at least as many reach.
    sample = values_K[:: max(1, len(values_K) // max(_MANY, 64 * size))]
    places = (
        np.flatnonzero(values_K >= np.partition(sample, -size)[-size])
        if size < len(sample)
        else np.arange(len(values_K))
    )
    return places[np.argsort(-values_K[places], kind="stable")[:size]]


def _total(logs_K: np.ndarray, counts_K: np.ndarray) -> float:
    top = logs_K.max()
    return top + np.log(_sum_of_exponentials(logs_K - top, counts_K))


def _sum_of_exponentials(logs_K: np.ndarray, counts_K: np.ndarray) -> float:
    """Over many terms, fp32's are several times as quick, and their errors average out."""
    dtype = np.float32 if len(logs_K) > _MANY else np.float64
    return np.multiply(np.exp(logs_K, dtype=dtype), counts_K, dtype=dtype).sum(dtype=np.float64)


def make_answer(question: PreparedQuestion, log_probs: LogProbs, margin: float, exit: Exit) -> ScoredAnswer:
    none = float(np.exp(log_probs.none))
    if question.pool:
        return _pool_choice(question, log_probs.options_K, none, margin, exit)
    weights_K = np.exp(log_probs.options_K - log_probs.options_K.max())
    q_K = weights_K / (weights_K * question.counts_K).sum()
    if question.type == "choice":
        return _choice(question, *_rank(question, q_K), none, margin, exit)
    q_N = q_K[question.candidate_N]
    probabilities = dict(zip(question.names, q_N.tolist(), strict=True))
    if question.type == "noul":
        # A dual encoder that was given one side alone asks its gate whether that side applies.
        by_gate = 1 - none if "true" in probabilities else none
        return NoulAnswer(noul=probabilities["true"] if len(q_N) == 2 else by_gate, effort=exit)
    level_N = np.arange(len(q_N))
    spread, even_spread = (q_N * abs(level_N - q_N.argmax())).sum(), abs(level_N - level_N.mean()).mean()
    return ScoreAnswer(
        score=float((q_N * level_N).sum()),
        legend=question.asked.legend,
        probabilities=probabilities,
        confidence=max(0.0, 1 - spread / even_spread) if len(q_N) > 1 else 1.0,
        effort=exit,
    )


def _choice(
    question: PreparedQuestion, probabilities: dict[str, float], ties: list[str], none: float, margin: float, exit: Exit
) -> ChoiceAnswer:
    choice, best = next(iter(probabilities.items()))
    even = 1 / (offered := int(question.counts_K.sum()))
    return ChoiceAnswer(
        choice=choice,
        probabilities=probabilities,
        confidence=max(0.0, (best - even) / (1 - even)) if offered > 1 else 1.0,
        null_probability=none,
        abstained=none >= (1 - none) * best + margin,
        ties=ties,
        effort=exit,
    )


def _rank(question: PreparedQuestion, q_K: np.ndarray) -> tuple[dict[str, float], list[str]]:
    """By probability, then content, then name, so that the whole answer is the same in any order."""
    names, candidate_N = question.names, question.candidate_N
    by_name_N = np.arange(len(names))
    if len(names) > len(q_K):
        by_name_N[sorted(range(len(names)), key=names.__getitem__)] = by_name_N.copy()
    ranking_N = np.lexsort((by_name_N, candidate_N, -q_K[candidate_N]))
    ranked = [names[index] for index in ranking_N.tolist()]
    ties = ranked[1 : question.counts_K[candidate_N[ranking_N[0]]]]
    return dict(zip(ranked, q_K[candidate_N[ranking_N]].tolist(), strict=True)), ties


def _pool_choice(
    question: PreparedQuestion, logs_K: np.ndarray, none: float, margin: float, exit: Exit
) -> ChoiceAnswer:
    """An offset changes what is listed, and nothing else."""
    assert question.pool and question.asked.pool
    selection, start = question.pool[1], question.asked.pool.offset
    places = top_k_places(logs_K, stop := start + question.asked.pool.top_k).tolist()
    total = _sum_of_exponentials(logs_K := logs_K - logs_K[places[0]], question.counts_K)
    ranked = ((row, place) for place in places for row in selection.item_rows(place))
    page = list(islice(ranked, start, stop))
    items = selection.items.describe([row for row, _ in page])
    probabilities = dict(zip(items, (float(np.exp(logs_K[place]) / total) for _, place in page), strict=True))
    choice, *ties = selection.items.rows["id"].take(selection.item_rows(places[0])).to_pylist()
    answer = _choice(question, {choice: float(1 / total)}, ties, none, margin, exit)
    is_whole = len(probabilities) == question.counts_K.sum()
    answer.probabilities = probabilities
    answer.remaining_probability = 0.0 if is_whole else max(0.0, 1 - sum(probabilities.values()))
    answer.items = {id: ListedItem(text=each.text, meta=each.meta) for id, each in items.items()}
    return answer


def no_items_answer(exit: Exit) -> ChoiceAnswer:
    return ChoiceAnswer(
        choice="",
        probabilities={},
        confidence=0.0,
        null_probability=1.0,
        abstained=True,
        ties=[],
        remaining_probability=0.0,
        items={},
        effort=exit,
    )


def confidence(answer: ScoredAnswer) -> float:
    """What `auto` goes by. A choice may be sure of an option, or sure that there is none."""
    if isinstance(answer, ChoiceAnswer):
        return max(answer.null_probability, (1 - answer.null_probability) * answer.confidence)
    return abs(2 * answer.noul - 1) if isinstance(answer, NoulAnswer) else answer.confidence


def needs_pictures(question: PreparedQuestion, by_words: ChoiceAnswer) -> bool:
    """Unless the words are sure of one option, or sure that the answer is among those that have no picture."""
    plain = sum(p for name, p in by_words.probabilities.items() if not question.asked.options[name].pictures)
    return (1 - by_words.null_probability) * max(by_words.probabilities[by_words.choice], plain) < _WORDS_SUFFICE
