import math
import random
from pathlib import Path

import numpy as np
import pytest

from iris_ray.engine.messages import Logits
from iris_ray.engine.prediction import Prediction
from iris_ray.engine.questions import prepare_questions
from iris_ray.evaluation.calibration import (
    STRAIGHT_TO_HIGH,
    CalibrationExample,
    fit_auto_threshold,
    fit_calibration,
    fit_gate,
    fit_margin,
    fit_temperature,
    most_escalated,
    smaller_copies,
)
from iris_ray.evaluation.labels import CandidateTarget
from iris_ray.models.source import random_spec
from iris_ray.models.spec import BackboneSpec, Calibration, HeadSpec, ModelSpec, ReadoutCalibration
from iris_ray.protocol.records import Row, parse_record
from iris_ray.protocol.settings import Settings

SETTINGS = Settings()
PRESENT = ReadoutCalibration(gate_scale=0.8, gate_shift=0.3, gate_per_log_k=-0.2)
SPEC = ModelSpec(
    backbone=BackboneSpec(id="synthetic"),
    template="iris",
    encoders=("independent",),
    head=HeadSpec(),
    low_exit=1,
    calibration=Calibration(readouts={"independent_high": PRESENT}, margin=0.1, auto_threshold=0.6),
)


def record(line, expected, k=32, type="choice"):
    criteria = {"choice": {f"o{i}": None for i in range(k)}, "score": [f"level {i}" for i in range(k)]}.get(type)
    question = {"type": type, "instructions": "Which?"} | ({"criteria": criteria} if criteria else {})
    return parse_record(
        Row(Path("made.jsonl"), line, {"question": question, "expected": expected}), SETTINGS, crop_margin=None
    )


def records(count, null_every=4):
    return [record(i, None if null_every and i % null_every == 0 else f"o{i % 32}") for i in range(count)]


class NoisyPredictor:
    """Scores are unit noise, and the right option's is higher by `lead`. So `1 / lead` is the true temperature."""

    def __init__(self, low=2.0, high=3.0):
        self.leads, self.calls = {"independent_low": low, "independent_high": high}, []

    def __call__(self, asked):
        self.calls.append([(each.id, list(each.question.options)) for each in asked])
        return [self.predict(each) for each in asked]

    def predict(self, asked):
        (question,) = prepare_questions(asked.request, SPEC, [])
        label, by_readout = CandidateTarget.of(question, asked.target), {}
        for name, lead in self.leads.items():
            noise = np.array([random.Random(f"{asked.id} {key.hex()}").gauss(0, 1) for key in question.keys])
            logits = noise + lead * (label.shares_K > 0)
            by_readout[name] = Logits(logits, float(logits.max()))
        return Prediction(question, by_readout)


def example(logits, shares, coverage=0.0, any_of=False, counts=None):
    shares = np.array(shares, float)
    label = CandidateTarget(shares, 1 - shares.sum(), any_of, True, shares)
    return CalibrationExample(Logits(np.array(logits), coverage), label, np.array(counts or [1] * len(shares)))


def calibrate(asked, predict, spec, vary_k=True):
    return fit_calibration(asked, predict(asked) if asked else [], predict if vary_k else None, spec, 8)


@pytest.mark.slow
def test_it_recovers_each_readouts_temperature_and_lowers_the_gate_as_k_grows():
    fitted = calibrate(records(800), NoisyPredictor(), SPEC).readouts
    assert fitted["independent_low"].temperatures == {"choice": pytest.approx(1 / 2, rel=0.1)}
    assert fitted["independent_high"].temperatures == {"choice": pytest.approx(1 / 3, rel=0.1)}
    assert fitted["independent_high"].gate_per_log_k < -0.4


def test_it_recovers_the_constants_of_a_known_gate():
    generator, truth = np.random.default_rng(0), ReadoutCalibration(gate_scale=2.5, gate_shift=1, gate_per_log_k=-0.7)
    examples = []
    for coverage, k in zip(generator.normal(0.5, 1, 8000), generator.choice([2, 8, 64], 8000), strict=True):
        applies = generator.random() < 1 / (1 + math.exp(-truth.gate(coverage, k)))
        examples.append(example(np.zeros(k), np.eye(k)[0] * applies, coverage))
    fitted = fit_gate(examples, ReadoutCalibration())
    assert (fitted.gate_scale, fitted.gate_shift, fitted.gate_per_log_k) == pytest.approx((2.5, 1, -0.7), abs=0.12)


def test_a_temperature_counts_duplicates_and_pools_alternatives():
    # Each is right 3 times in 4, by a lead of 1: the odds are 3, so the temperature is 1 / log 3.
    doubled = [example([1, 0, 0], [1, 0, 0], counts=[2, 1, 1])] * 3 + [example([1, 0, 0], [0, 1, 0], counts=[2, 1, 1])]
    pooled = [example([1, 1, 0, 0], [0.5, 0.5, 0, 0], any_of=True)] * 3 + [example([1, 1, 0, 0], [0, 0, 1, 0])]
    assert fit_temperature(doubled * 500, 1.0) == pytest.approx(1 / math.log(3), rel=0.01)
    assert fit_temperature(pooled * 500, 1.0) == pytest.approx(1 / math.log(3), rel=0.01)


def test_a_split_with_no_errors_does_not_ask_for_certainty():
    temperature = fit_temperature([example([4.0, 0.0], [1, 0])] * 50, 1.0)
    assert 0.95 < 1 / (1 + math.exp(-4 / temperature)) < 0.99
    gate = fit_gate([example([0], [1], 3.0)] * 40 + [example([0], [0], -3.0)] * 10, ReadoutCalibration())
    assert 2 < gate.gate(3.0, 1) < 5
    assert -4 < gate.gate(-3.0, 1) < -1


def test_without_nulls_the_gate_and_the_margin_stay_and_no_copy_is_predicted():
    predictor = NoisyPredictor()
    fitted = calibrate(records(60, null_every=0), predictor, SPEC)
    assert fitted.readouts["independent_high"].model_copy(update={"temperatures": {}}) == PRESENT
    assert (fitted.margin, len(predictor.calls)) == (0.1, 1)


def test_at_one_k_the_dependence_on_k_stays():
    predictor = NoisyPredictor()
    fitted = calibrate(records(80), predictor, SPEC, vary_k=False).readouts["independent_high"]
    assert fitted.gate_per_log_k == pytest.approx(PRESENT.gate_per_log_k)
    assert fitted.gate_shift != pytest.approx(PRESENT.gate_shift)
    assert len(predictor.calls) == 1


def test_it_makes_the_same_calls_every_time():
    first, second, asked = NoisyPredictor(), NoisyPredictor(), [*records(40), record(98, 1, 3, "score")]
    assert calibrate(asked, first, SPEC) == calibrate(asked, second, SPEC)
    assert first.calls == second.calls
    assert [len(call) for call in first.calls] == [41, 80]
    assert calibrate([], first, SPEC) == SPEC.calibration


@pytest.mark.parametrize("expected", ["o3", None, ["o1", "o2"], {"o1": 0.5, "o4": 0.2}])
def test_copies_are_smaller_and_keep_their_label(expected):
    for line in range(20):
        original = record(line, expected)
        small, large = smaller_copies(original)
        assert 2 <= len(small.question.options) <= len(large.question.options) < 32
        assert small.target == large.target == original.target


def test_the_margin_moves_to_where_accuracy_is_best_but_not_for_nothing():
    assert fit_margin([(0.3, -1)] * 5 + [(0.5, 1)] * 5 + [(0.7, 0)], 0.0) == pytest.approx(0.4)
    assert fit_margin([(-0.5, -1)] * 5 + [(0.5, 1)] * 5, 0.1) == 0.1
    assert fit_margin([(-0.9, -1), (0.8, -1), (0.9, 1)], 0.0) == 0.0


def test_the_auto_threshold_stays_clear_of_the_records_that_low_gets_wrong():
    cases = [(i / 100, int(i in (10, 30))) for i in range(100)]
    assert fit_auto_threshold(cases, 0.5, 1) == 0.36
    assert fit_auto_threshold([(c, 0) for c, _ in cases], 0.5, 1) == 0.05
    assert fit_auto_threshold([(1.0, i % 2) for i in range(100)], 0.5, 1) == STRAIGHT_TO_HIGH
    assert fit_auto_threshold(cases[:10], 0.5, 1) == 0.5


@pytest.mark.parametrize(("cascade", "threshold"), [(True, 0.8), (False, STRAIGHT_TO_HIGH)])
def test_escalating_four_fifths_from_a_late_exit_saves_only_where_low_leaves_out_a_stage(cascade, threshold):
    spec = random_spec("random:qwen3.5-tiny").model_copy(update={"low_exit": 7})
    spec = spec if cascade else spec.model_copy(update={"encoders": ("conditioned",)})
    cases = [(i / 100, int(i in (10, 74))) for i in range(100)]
    assert fit_auto_threshold(cases, 0.5, most_escalated(spec, depth=8)) == threshold
