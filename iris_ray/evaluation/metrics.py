"""How good a model's choices are."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import mean

from sklearn.metrics import roc_auc_score

from iris_ray.schema.replies import ChoiceAnswer


@dataclass(frozen=True)
class Trial:
    expected: str | None
    """None where the right answer was not offered."""
    answers: Sequence[ChoiceAnswer]
    """One for each order that the options were offered in."""


def accuracy(trials: Sequence[Trial]) -> float:
    """Of the first choice, where the right answer was offered."""
    return mean(trial.answers[0].choice == trial.expected for trial in trials if trial.expected is not None)


def flip_rate(trials: Sequence[Trial]) -> float:
    """The share of trials whose choice, or whether it abstains, depends on the order."""
    return mean(len({(answer.choice, answer.abstained) for answer in trial.answers}) > 1 for trial in trials)


def abstention_rate(trials: Sequence[Trial], offered: bool) -> float:
    return mean(trial.answers[0].abstained for trial in trials if (trial.expected is not None) == offered)


def null_auroc(trials: Sequence[Trial]) -> float:
    absent = [trial.expected is None for trial in trials]
    return float(roc_auc_score(absent, [trial.answers[0].null_probability for trial in trials]))
