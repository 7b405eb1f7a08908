"""Fits a model's temperatures, gates and thresholds on labelled records."""

import math
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit

from iris_ray.engine.messages import Logits
from iris_ray.engine.prediction import Prediction, confidence
from iris_ray.errors import IrisError, RequestError
from iris_ray.evaluation.config import RecordFile, cause_of
from iris_ray.evaluation.labels import CandidateTarget, Predict
from iris_ray.evaluation.metrics import METRICS, RecordMetrics, measure_answer, right_picks
from iris_ray.evaluation.predictor import Predictor
from iris_ray.models.loading import Model
from iris_ray.models.spec import Calibration, ModelSpec, ReadoutCalibration, split_readout_name
from iris_ray.protocol.records import Record, Target, parse_record
from iris_ray.protocol.replies import ChoiceAnswer, NoulAnswer, ScoreAnswer
from iris_ray.protocol.settings import Settings
from iris_ray.protocol.wire import Exit

DecisionAnswer = ChoiceAnswer | NoulAnswer | ScoreAnswer
FitMetrics = dict[Exit, dict[str, float | None]]
"""Some of the metrics at each exit, on the records that were fitted."""

STRAIGHT_TO_HIGH = 1.000001

_FIT_METRICS = ("nll", "ece", "accuracy")
_COPIES_PER_RECORD, _COPIES_PER_BATCH = 2, 8
# The priors' standard deviations: of a factor's logarithm, of the gate's level in log-odds, and of its slope in log K.
_FACTOR_SPREAD, _LEVEL_SPREAD, _PER_LOG_K_SPREAD = 1.0, 3.0, 0.5
_MAX_LOG_FACTOR = 7.0
_AUTO_TOLERANCE = 0.005
_FEWEST_FOR_AUTO = 20
_LEAST_SAVING = 0.05
"""Of the cost of `high`. A second pass has costs of its own, which would eat less."""
_RECORDS_PER_UNIT_OF_MARGIN = 4.0


@dataclass(frozen=True)
class CalibrationResult:
    model: Model
    records: int
    nulls: int
    before: FitMetrics
    after: FitMetrics


@dataclass(frozen=True)
class CalibrationExample:
    """One readout's logits on a record."""

    logits: Logits
    label: CandidateTarget
    counts_K: np.ndarray
    weight: float = 1.0
    """A record and its smaller copies weigh 1 together."""


def recalibrate(model: Model, file: RecordFile, settings: Settings) -> CalibrationResult:
    """`iris-ray calibrate`."""
    predictor = Predictor(model, settings)
    records, predictions = _predict_file(predictor, file, settings, model.spec.crop_margin)
    if not records:
        raise IrisError(f"{file.path} holds no choice, noul or score to calibrate on")

    def predict_copies(copies: Sequence[Record]) -> list[Prediction]:
        predicted: list[Prediction] = []
        while len(predicted) < len(copies):
            file.progress("Asking with fewer options", len(predicted), len(copies))
            predicted += predictor.predict(copies[len(predicted) : len(predicted) + _COPIES_PER_BATCH])
        return predicted

    current = model.info.spec
    calibration = fit_calibration(records, predictions, predict_copies, current, model.backbone.depth)
    manifest = {**current.manifest, "calibrated_on": {"file": file.path.name, "records": len(records)}}
    spec = current.model_copy(update={"calibration": calibration, "manifest": manifest})
    before, after = (measure_fit(records, predictions, each) for each in (current, spec))
    nulls = sum(label.gated and label.none > 0 for _, label in _labelled(records, predictions))
    return CalibrationResult(replace(model, spec=spec, calibration=calibration), len(records), nulls, before, after)


def _predict_file(
    predictor: Predictor, file: RecordFile, settings: Settings, crop_margin: float | None
) -> tuple[list[Record], list[Prediction]]:
    records, predictions = [], []
    for done, row in enumerate(file.rows()):
        file.progress("Asking", done, file.size)
        try:
            if (record := parse_record(row, settings, crop_margin=crop_margin)).question.type != "text":
                predictions += predictor.predict([record])
                records.append(record)
        except RequestError as error:
            file.skip(row.origin, cause_of(error))
    return records, predictions


def measure_fit(records: Sequence[Record], predictions: Sequence[Prediction], spec: ModelSpec) -> FitMetrics:
    fit: FitMetrics = {}
    for exit in spec.exits:
        answers = [each.answer(spec, exit) for each in predictions]
        measured = [RecordMetrics.of([answer], each.target) for answer, each in zip(answers, records, strict=True)]
        fit[exit] = {name: METRICS[name].of(measured) for name in _FIT_METRICS}
    return fit


def fit_calibration(
    records: Sequence[Record],
    predictions: Sequence[Prediction],
    predict_copies: Predict | None,
    spec: ModelSpec,
    depth: int,
) -> Calibration:
    """`spec.calibration` stays for whatever the records cannot tell. None of them is a text question."""
    labelled = _labelled(records, predictions)
    gated = [label.none for _, label in labelled if label.gated]
    # Without nulls, the cascade's second stage would still see some: answers that missed the shortlist.
    can_fit_gate = any(none > 1e-9 for none in gated) and any(none < 1 - 1e-9 for none in gated)
    weighted = _with_copies(records, labelled, predict_copies if can_fit_gate else None)
    readouts = dict(spec.calibration.readouts)
    for name in sorted({name for each in predictions for name in each.logits}):
        current = readouts.get(name) or ReadoutCalibration()
        if can_fit_gate:
            current = fit_gate(
                [_example(name, p, label, weight) for (p, label), weight in weighted if name in p.logits], current
            )
        temperatures = dict(current.temperatures)
        for type in sorted({each.question.type for each in predictions}):
            examples = [
                _example(name, p, label) for p, label in labelled if name in p.logits and p.question.type == type
            ]
            temperatures[type] = fit_temperature(examples, temperatures.get(type, 1.0))
        readouts[name] = current.model_copy(update={"temperatures": temperatures})

    pairs = [(each, record.target) for each, record in zip(predictions, records, strict=True)]
    spec = _with_calibration(spec, readouts=readouts)
    cases = [case for each, target in pairs if (case := margin_case(each.answer(spec, "high"), target))]
    spec = _with_calibration(spec, margin=fit_margin(cases, spec.calibration.margin))
    if "low" in spec.exits:
        cases = [auto_case(each.answer(spec, "low"), each.answer(spec, "high"), target) for each, target in pairs]
        threshold = fit_auto_threshold(cases, spec.calibration.auto_threshold, most_escalated(spec, depth))
        spec = _with_calibration(spec, auto_threshold=threshold)
    return spec.calibration


def smaller_copies(record: Record) -> Iterator[Record]:
    """A choice with fewer wrong options, so a positive stays one and so does a null. Their sizes span log K."""
    if record.question.type != "choice" or not record.target.allow_null:
        return
    options, generator = record.question.options, random.Random(f"fewer options:{record.id}")
    wrong = sorted(options.keys() - record.target.probabilities.keys())
    kept = len(options) - len(wrong)
    if (fewest := max(2, kept + 1)) >= len(options):
        return
    for band in range(_COPIES_PER_RECORD):
        size = math.floor(fewest * (len(options) / fewest) ** ((band + generator.random()) / _COPIES_PER_RECORD))
        offered = {*record.target.probabilities, *generator.sample(wrong, size - kept)}
        yield record.with_options([name for name in options if name in offered])


def _labelled(records: Sequence[Record], predictions: Sequence[Prediction]) -> list[tuple[Prediction, CandidateTarget]]:
    return [
        (each, CandidateTarget.of(each.question, record.target))
        for record, each in zip(records, predictions, strict=True)
    ]


def _with_copies(
    records: Sequence[Record], labelled: Sequence[tuple[Prediction, CandidateTarget]], predict: Predict | None
) -> list[tuple[tuple[Prediction, CandidateTarget], float]]:
    """A record that has copies gives them half of its weight."""
    indexed = [(index, copy) for index, record in enumerate(records) if predict for copy in smaller_copies(record)]
    copies, counts = [copy for _, copy in indexed], Counter(index for index, _ in indexed)
    of_copies = _labelled(copies, predict(copies) if predict and copies else [])
    weighted = [(each, 0.5 if counts[index] else 1.0) for index, each in enumerate(labelled)]
    return weighted + [(each, 0.5 / counts[index]) for (index, _), each in zip(indexed, of_copies, strict=True)]


def _example(name: str, prediction: Prediction, label: CandidateTarget, weight: float = 1.0) -> CalibrationExample:
    readout = split_readout_name(name)
    label, counts_K = label.within(prediction.places(*readout)), prediction.counts(*readout)
    return CalibrationExample(prediction.logits[name], label, counts_K, weight)


def _with_calibration(spec: ModelSpec, **values: object) -> ModelSpec:
    return spec.model_copy(update={"calibration": spec.calibration.model_copy(update=values)})


def fit_temperature(examples: Sequence[CalibrationExample], current: float) -> float:
    examples = [each for each in examples if len(each.counts_K) > 1 and each.label.shares_K.any()]
    if not examples:
        return current
    # The rule of succession: one imagined error, on the runner-up, keeps a flawless split from asking for certainty.
    smoothing = 1 / (len(examples) + 2)
    sizes_R = np.array([len(each.counts_K) for each in examples])
    starts_R = np.cumsum(sizes_R) - sizes_R
    logits_T = np.concatenate([each.logits.logits_K for each in examples]).astype(np.float64)
    log_counts_T = np.log(np.concatenate([each.counts_K for each in examples]))
    shares_T = np.concatenate([each.label.shares_K for each in examples])
    runners_up_T = np.concatenate([_runner_up(each) for each in examples])
    any_of_R, mass_R = np.array([each.label.any_of for each in examples]), np.add.reduceat(shares_T, starts_R)

    def log_sums(logs_T: np.ndarray) -> np.ndarray:
        top_R = np.maximum.reduceat(logs_T, starts_R)
        return top_R + np.log(np.add.reduceat(np.exp(logs_T - top_R.repeat(sizes_R)), starts_R))

    def loss(log_factor: float) -> float:
        logs_T = logits_T / (current * math.exp(log_factor)) + log_counts_T
        logs_T -= log_sums(logs_T).repeat(sizes_R)
        pooled_R = mass_R * log_sums(np.where(shares_T > 0, logs_T, -np.inf))
        fit = np.where(any_of_R, pooled_R, np.add.reduceat(shares_T * logs_T, starts_R)).sum()
        return -(fit + smoothing * (runners_up_T @ logs_T)) + (log_factor / _FACTOR_SPREAD) ** 2 / 2

    best = minimize_scalar(loss, bounds=(-_MAX_LOG_FACTOR, _MAX_LOG_FACTOR), method="bounded")
    return current * math.exp(best.x)


def _runner_up(example: CalibrationExample) -> np.ndarray:
    """1 at the likeliest wrong candidate, if there is one."""
    wrong_K = example.label.shares_K == 0
    best = np.where(wrong_K, example.logits.logits_K, -np.inf).argmax()
    return (wrong_K & (np.arange(len(wrong_K)) == best)).astype(float)


def fit_gate(examples: Sequence[CalibrationExample], current: ReadoutCalibration) -> ReadoutCalibration:
    """A logistic regression of "some candidate applies" on the coverage and log K."""
    examples = [each for each in examples if each.label.gated]
    weights_R = np.array([each.weight for each in examples])
    applies_R = np.array([1 - each.label.none for each in examples])
    positives, nulls = weights_R @ applies_R, weights_R @ (1 - applies_R)
    if min(positives, nulls) < 1e-6:
        return current
    # Platt's targets, which stay short of 0 and 1 however well the coverage separates the two.
    targets_R = applies_R * (positives + 1) / (positives + 2) + (1 - applies_R) / (nulls + 2)
    inputs_R2 = np.array([(each.logits.coverage, math.log(len(each.counts_K))) for each in examples])
    # Centred, so that a slope which the records cannot tell stays where it is.
    centre_2 = np.average(inputs_R2, axis=0, weights=weights_R)
    coverage_R, log_k_R = (inputs_R2 - centre_2).T
    scale = current.gate_scale if current.gate_scale > 0 else 1.0
    level = current.gate_shift + centre_2 @ (current.gate_scale, current.gate_per_log_k)
    prior_3 = np.array([0.0, level, current.gate_per_log_k])
    spread_3 = np.array([_FACTOR_SPREAD, max(_LEVEL_SPREAD, abs(level)), _PER_LOG_K_SPREAD])

    def loss(values_3: np.ndarray) -> tuple[float, np.ndarray]:
        scaled_R = scale * math.exp(values_3[0]) * coverage_R
        gate_R = scaled_R + values_3[1] + values_3[2] * log_k_R
        slopes_R, off_3 = weights_R * (expit(gate_R) - targets_R), (values_3 - prior_3) / spread_3
        gradient_3 = np.array([slopes_R @ scaled_R, slopes_R.sum(), slopes_R @ log_k_R]) + off_3 / spread_3
        return weights_R @ (np.logaddexp(0, gate_R) - targets_R * gate_R) + off_3 @ off_3 / 2, gradient_3

    bounds = [(-_MAX_LOG_FACTOR, _MAX_LOG_FACTOR), (None, None), (None, None)]
    log_factor, level, per_log_k = minimize(loss, prior_3, jac=True, bounds=bounds, method="L-BFGS-B").x.tolist()
    scale *= math.exp(log_factor)
    shift = float(level - centre_2 @ (scale, per_log_k))
    return current.model_copy(update={"gate_scale": scale, "gate_shift": shift, "gate_per_log_k": per_log_k})


def margin_case(answer: DecisionAnswer, target: Target) -> tuple[float, int] | None:
    """The largest margin at which a choice abstains, and what abstaining gains: 1, 0 or -1 right answers."""
    if not isinstance(answer, ChoiceAnswer) or not target.allow_null:
        return None
    accepted, none = right_picks(target), answer.null_probability
    return none - (1 - none) * answer.probabilities[answer.choice], (None in accepted) - (answer.choice in accepted)


def fit_margin(cases: Sequence[tuple[float, int]], current: float) -> float:
    """The most accurate margin. Each quarter that it moves from the current one must gain a record."""
    if not {1, -1} <= {gain for _, gain in cases}:
        return current
    limits_R, gains_R = np.array(sorted(cases)).T
    edges = np.unique([-1.0, *limits_R, 1.0])
    margins_M = np.array([current, *(edges[:-1] + edges[1:]) / 2])
    gains_M = np.append(gains_R[::-1].cumsum()[::-1], 0)[np.searchsorted(limits_R, margins_M)]
    return float(margins_M[(gains_M - _RECORDS_PER_UNIT_OF_MARGIN * abs(margins_M - current)).argmax()])


def auto_case(low: DecisionAnswer, high: DecisionAnswer, target: Target) -> tuple[float, int]:
    """The confidence that auto goes by, and what staying low loses: 1, 0 or -1 right answers."""
    return confidence(low), measure_answer(high, target).right - measure_answer(low, target).right


def most_escalated(spec: ModelSpec, depth: int) -> float:
    """The share of questions that `auto` can take to high, and still save. Each of two stages counts as half."""
    low = (spec.low_exit or depth) / depth / (2 if "cascade" in spec.encoders else 1)
    return (1 - _LEAST_SAVING - low) / (1 - low)


def fit_auto_threshold(cases: Sequence[tuple[float, int]], current: float, most_escalated: float) -> float:
    """The lowest threshold at which auto's loss against high, plus its standard error, is within half a point."""
    if len(cases) < _FEWEST_FOR_AUTO:
        return current
    confidence_R, losses_R = np.array(sorted(cases, reverse=True)).T
    bound_R = losses_R.cumsum() + np.sqrt(abs(losses_R).cumsum())
    # A threshold cannot part records of equal confidence.
    can_stop_R = np.append(confidence_R[:-1] > confidence_R[1:], True)
    stops = np.flatnonzero(can_stop_R & (bound_R <= _AUTO_TOLERANCE * len(cases)))
    # The last stop lies right beside an error, by its choice. New records would fall on both sides of it.
    last = stops[-1] - math.ceil(math.sqrt(len(cases)) / 2) if len(stops) else -1
    saves = last >= 0 and np.mean(confidence_R < confidence_R[last]) <= most_escalated
    return float(confidence_R[last]) if saves else STRAIGHT_TO_HIGH
