"""How good a model's answers are. docs/evaluation.md defines each metric."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from iris_ray.evaluation import weighted
from iris_ray.evaluation.grades import Grade
from iris_ray.schema.records import Target
from iris_ray.schema.replies import ChoiceAnswer

Unit = Literal["share", "number", "cosine", "ms"]


@dataclass(frozen=True)
class Metric:
    title: str
    unit: Unit
    inputs: Callable[[Grade], tuple[float | None, ...]]
    """A record counts only if none of these is None."""
    statistic: Callable[..., weighted.Statistic] = weighted.mean

    def columns(self, grades: Sequence[Grade]) -> tuple[np.ndarray, np.ndarray]:
        """The places of the records that count, and their inputs, one a row."""
        inputs_RI = np.array([self.inputs(grade) for grade in grades], float, ndmin=2)
        places = np.flatnonzero(~np.isnan(inputs_RI).any(axis=1) & bool(grades))
        return places, inputs_RI[places].T

    def of(self, grades: Sequence[Grade]) -> float | None:
        """None where it is undefined."""
        places, columns = self.columns(grades)
        value = float(self.statistic(*columns)(np.ones((1, len(places))))[0]) if len(places) else math.nan
        return None if math.isnan(value) else value


def _right_if(is_null: bool) -> Callable[[Grade], tuple[float | None]]:
    return lambda grade: (grade.judgement.right if grade.judgement.is_null == is_null else None,)


def _abstained(grade: Grade) -> tuple[float | None]:
    return (None if grade.judgement.none is None else grade.judgement.pick is None,)


def _likeness(name: str, is_right: bool) -> Callable[[Grade], tuple[float | None]]:
    return lambda g: (getattr(g.likeness, name) if g.likeness and g.likeness.is_ranked_first == is_right else None,)


def _confident(grade: Grade) -> tuple[float | None, float]:
    return grade.judgement.confidence, grade.judgement.right


METRICS = {
    "accuracy": Metric("accuracy", "share", lambda g: (g.judgement.right,)),
    "positive_accuracy": Metric("on positives", "share", _right_if(is_null=False)),
    "null_accuracy": Metric("on nulls", "share", _right_if(is_null=True)),
    "first_choice_accuracy": Metric("first choice, no gate", "share", lambda g: (g.judgement.first_right,)),
    "abstention_rate": Metric("abstains", "share", _abstained),
    "flip_rate": Metric("flip rate", "share", lambda g: (g.flipped,)),
    "all_order_accuracy": Metric("all-order accuracy", "share", lambda g: (g.always_right,)),
    "recall_at_m": Metric("recall at m", "share", lambda g: (g.shortlisted,)),
    "null_auroc": Metric("null AUROC", "number", lambda g: (g.judgement.none, g.judgement.is_null), weighted.auroc),
    "nll": Metric("NLL", "number", lambda g: (g.judgement.nll,)),
    "brier": Metric("Brier", "number", lambda g: (g.judgement.brier,)),
    "ece": Metric("ECE", "number", _confident, weighted.calibration_error),
    "aurc": Metric("risk-coverage area", "number", _confident, weighted.mean_risk),
    "score_mae": Metric("score MAE", "number", lambda g: (g.judgement.score_error,)),
    "rival_cosine_right": Metric("cosine to the rival, if right", "cosine", _likeness("cosine", True)),
    "rival_cosine_wrong": Metric("cosine to the rival, if wrong", "cosine", _likeness("cosine", False)),
    "rival_pixels_right": Metric("pixel RMSE to the rival, if right", "number", _likeness("pixel_distance", True)),
    "rival_pixels_wrong": Metric("pixel RMSE to the rival, if wrong", "number", _likeness("pixel_distance", False)),
    "escalated": Metric("escalated", "share", lambda g: (g.escalated,)),
    "ms_per_record": Metric("ms a record", "ms", lambda g: (g.milliseconds,)),
    "candidate_ms_per_record": Metric("ms encoding candidates", "ms", lambda g: (g.candidate_milliseconds,)),
}


@dataclass(frozen=True)
class Trial:
    """A choice of a benchmark's own making, whose set is sure to define the metrics below."""

    expected: str | None
    """None where the right answer was not offered."""
    answers: Sequence[ChoiceAnswer]
    """One for each order that the options were offered in."""


def accuracy(trials: Sequence[Trial]) -> float:
    """Of the first choice, where the right answer was offered."""
    return _measure("first_choice_accuracy", trials)


def flip_rate(trials: Sequence[Trial]) -> float:
    return _measure("flip_rate", trials)


def abstention_rate(trials: Sequence[Trial], offered: bool) -> float:
    return _measure("abstention_rate", [trial for trial in trials if (trial.expected is not None) == offered])


def null_auroc(trials: Sequence[Trial]) -> float:
    return _measure("null_auroc", trials)


def _measure(name: str, trials: Sequence[Trial]) -> float:
    targets = (Target({} if trial.expected is None else {trial.expected: 1.0}, allow_null=True) for trial in trials)
    value = METRICS[name].of([Grade.of(trial.answers, target) for trial, target in zip(trials, targets, strict=True)])
    if value is None:
        raise ValueError(f"these trials do not define {name}")
    return value
