"""Fits one readout's temperatures and gate: the likeliest values under a prior that is centred on the present ones."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit

from iris_ray.engine.messages import Reading
from iris_ray.evaluation.observations import Label
from iris_ray.model.spec import ReadoutCalibration

# The priors' standard deviations: of a factor's logarithm, of the gate's level in log-odds, and of its slope in log K.
_FACTOR_SPREAD, _LEVEL_SPREAD, _PER_LOG_K_SPREAD = 1.0, 3.0, 0.5
_MAX_LOG_FACTOR = 7.0


@dataclass(frozen=True)
class Sample:
    reading: Reading
    label: Label
    counts_K: np.ndarray
    weight: float = 1.0
    """A record and its smaller copies weigh 1 together."""


def fit_temperature(samples: Sequence[Sample], present: float) -> float:
    samples = [each for each in samples if len(each.counts_K) > 1 and each.label.shares_K.any()]
    if not samples:
        return present
    # The rule of succession: one imagined error, on the runner-up, keeps a flawless split from asking for certainty.
    doubt = 1 / (len(samples) + 2)
    sizes_R = np.array([len(each.counts_K) for each in samples])
    starts_R = np.cumsum(sizes_R) - sizes_R
    logits_T = np.concatenate([each.reading.logits_K for each in samples]).astype(np.float64)
    log_counts_T = np.log(np.concatenate([each.counts_K for each in samples]))
    shares_T = np.concatenate([each.label.shares_K for each in samples])
    rivals_T = np.concatenate([_runner_up(each) for each in samples])
    any_of_R, mass_R = np.array([each.label.any_of for each in samples]), np.add.reduceat(shares_T, starts_R)

    def log_sums(logs_T: np.ndarray) -> np.ndarray:
        top_R = np.maximum.reduceat(logs_T, starts_R)
        return top_R + np.log(np.add.reduceat(np.exp(logs_T - top_R.repeat(sizes_R)), starts_R))

    def loss(log_factor: float) -> float:
        logs_T = logits_T / (present * math.exp(log_factor)) + log_counts_T
        logs_T -= log_sums(logs_T).repeat(sizes_R)
        pooled_R = mass_R * log_sums(np.where(shares_T > 0, logs_T, -np.inf))
        fit = np.where(any_of_R, pooled_R, np.add.reduceat(shares_T * logs_T, starts_R)).sum()
        return -(fit + doubt * (rivals_T @ logs_T)) + (log_factor / _FACTOR_SPREAD) ** 2 / 2

    best = minimize_scalar(loss, bounds=(-_MAX_LOG_FACTOR, _MAX_LOG_FACTOR), method="bounded")
    return present * math.exp(best.x)


def _runner_up(sample: Sample) -> np.ndarray:
    """1 at the likeliest wrong candidate, if there is one."""
    wrong_K = sample.label.shares_K == 0
    best = np.where(wrong_K, sample.reading.logits_K, -np.inf).argmax()
    return (wrong_K & (np.arange(len(wrong_K)) == best)).astype(float)


def fit_gate(samples: Sequence[Sample], present: ReadoutCalibration) -> ReadoutCalibration:
    """A logistic regression of "some candidate applies" on the coverage and log K."""
    samples = [each for each in samples if each.label.gated]
    weights_R = np.array([each.weight for each in samples])
    applies_R = np.array([1 - each.label.none for each in samples])
    positives, nulls = weights_R @ applies_R, weights_R @ (1 - applies_R)
    if min(positives, nulls) < 1e-6:
        return present
    # Platt's targets, which stay short of 0 and 1 however well the coverage separates the two.
    targets_R = applies_R * (positives + 1) / (positives + 2) + (1 - applies_R) / (nulls + 2)
    inputs_R2 = np.array([(each.reading.coverage, math.log(len(each.counts_K))) for each in samples])
    # Centred, so that a slope which the records cannot tell stays where it is.
    centre_2 = np.average(inputs_R2, axis=0, weights=weights_R)
    coverage_R, log_k_R = (inputs_R2 - centre_2).T
    scale = present.gate_scale if present.gate_scale > 0 else 1.0
    level = present.gate_shift + centre_2 @ (present.gate_scale, present.gate_per_log_k)
    prior_3 = np.array([0.0, level, present.gate_per_log_k])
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
    return present.model_copy(update={"gate_scale": scale, "gate_shift": shift, "gate_per_log_k": per_log_k})
