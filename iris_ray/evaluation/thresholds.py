"""Fits the two cut-offs: when to abstain, and when auto escalates."""

import math
from collections.abc import Sequence

import numpy as np

from iris_ray.engine.answers import confidence
from iris_ray.evaluation.judging import judge, right_picks
from iris_ray.schema.records import Target
from iris_ray.schema.replies import ChoiceAnswer, NoulAnswer, ScoreAnswer

Decided = ChoiceAnswer | NoulAnswer | ScoreAnswer

ALWAYS_ESCALATE = 1.000001
_AUTO_TOLERANCE = 0.005
_FEWEST_FOR_AUTO = 20
_RECORDS_PER_UNIT_OF_MARGIN = 4.0


def margin_case(answer: Decided, target: Target) -> tuple[float, int] | None:
    """The largest margin at which a choice abstains, and what abstaining gains: 1, 0 or -1 right answers."""
    if not isinstance(answer, ChoiceAnswer) or not target.allow_null:
        return None
    accepted, none = right_picks(target), answer.null_probability
    return none - (1 - none) * answer.probabilities[answer.choice], (None in accepted) - (answer.choice in accepted)


def fit_margin(cases: Sequence[tuple[float, int]], present: float) -> float:
    """The most accurate margin. Each quarter that it moves from the present one must gain a record."""
    if not {1, -1} <= {gain for _, gain in cases}:
        return present
    leads_R, gains_R = np.array(sorted(cases)).T
    edges = np.unique([-1.0, *leads_R, 1.0])
    margins_M = np.array([present, *(edges[:-1] + edges[1:]) / 2])
    gains_M = np.append(gains_R[::-1].cumsum()[::-1], 0)[np.searchsorted(leads_R, margins_M)]
    return float(margins_M[(gains_M - _RECORDS_PER_UNIT_OF_MARGIN * abs(margins_M - present)).argmax()])


def auto_case(low: Decided, high: Decided, target: Target) -> tuple[float, int]:
    """The confidence that auto goes by, and what staying low loses: 1, 0 or -1 right answers."""
    return confidence(low), judge(high, target).right - judge(low, target).right


def fit_auto_threshold(cases: Sequence[tuple[float, int]], present: float) -> float:
    """The lowest threshold at which auto's loss against high, plus its standard error, is within half a point."""
    if len(cases) < _FEWEST_FOR_AUTO:
        return present
    confidence_R, losses_R = np.array(sorted(cases, reverse=True)).T
    bound_R = losses_R.cumsum() + np.sqrt(abs(losses_R).cumsum())
    # A threshold cannot part records of equal confidence.
    can_stop_R = np.append(confidence_R[:-1] > confidence_R[1:], True)
    stops = np.flatnonzero(can_stop_R & (bound_R <= _AUTO_TOLERANCE * len(cases)))
    # The last stop lies right beside an error, by its choice. New records would fall on both sides of it.
    last = stops[-1] - math.ceil(math.sqrt(len(cases)) / 2) if len(stops) else -1
    return float(confidence_R[last]) if last >= 0 else ALWAYS_ESCALATE
