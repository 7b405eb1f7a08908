"""Statistics of R records under B weightings at once, which is what a bootstrap needs. NaN marks the undefined."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

Statistic = Callable[[np.ndarray], np.ndarray]
"""From weights_BR to values_B."""

BINS = 10
RESAMPLES = 1000
_CELLS_AT_ONCE = 2**21


def resamples(groups: Sequence[str]) -> Iterator[np.ndarray]:
    """Batches of weights_BR: first the records as they are, then seeded draws of whole groups with replacement."""
    names, group_R = np.unique(groups, return_inverse=True)
    yield np.ones((1, len(groups)))
    if len(names) < 2:
        return
    generator, step = np.random.default_rng(0), max(1, _CELLS_AT_ONCE // len(groups))
    for start in range(0, RESAMPLES, step):
        draws_BG = generator.integers(len(names), size=(min(step, RESAMPLES - start), len(names)))
        yield np.stack([np.bincount(draws_G, minlength=len(names)) for draws_G in draws_BG])[:, group_R].astype(float)


def mean(values_R: np.ndarray) -> Statistic:
    return lambda weights_BR: _ratio(weights_BR @ values_R, weights_BR.sum(axis=1))


def auroc(scores_R: np.ndarray, is_case_R: np.ndarray) -> Statistic:
    """The chance that a case scores above another record. A tie counts half."""
    _, by_score = _by_value(scores_R)

    def statistic(weights_BR: np.ndarray) -> np.ndarray:
        cases_BV, others_BV = by_score(weights_BR * is_case_R), by_score(weights_BR * (1 - is_case_R))
        wins_B = (cases_BV * (others_BV.cumsum(axis=1) - others_BV / 2)).sum(axis=1)
        return _ratio(wins_B, cases_BV.sum(axis=1) * others_BV.sum(axis=1))

    return statistic


def calibration_error(confidence_R: np.ndarray, right_R: np.ndarray) -> Statistic:
    gaps_RN = np.eye(BINS)[_bins(confidence_R)] * (confidence_R - right_R)[:, None]
    return lambda weights_BR: _ratio(abs(weights_BR @ gaps_RN).sum(axis=1), weights_BR.sum(axis=1))


def reliability(confidence_R: np.ndarray, right_R: np.ndarray) -> list[tuple[float, float, int]]:
    """The mean confidence, the accuracy and the size of each bin that holds a record."""
    bin_R = _bins(confidence_R)
    members = (bin_R == each for each in np.unique(bin_R))
    return [(float(confidence_R[in_R].mean()), float(right_R[in_R].mean()), int(in_R.sum())) for in_R in members]


def mean_risk(confidence_R: np.ndarray, right_R: np.ndarray) -> Statistic:
    """The area under the curve of risk against coverage."""
    _, by_doubt = _by_value(-confidence_R)

    def statistic(weights_BR: np.ndarray) -> np.ndarray:
        sizes_BV, risks_BV = _risks(by_doubt, weights_BR, right_R)
        return _ratio(np.nansum(sizes_BV * risks_BV, axis=1), sizes_BV.sum(axis=1))

    return statistic


def risk_coverage(confidence_R: np.ndarray, right_R: np.ndarray, points: int) -> list[tuple[float, float, float]]:
    """Thresholds, each with the share of records that are at least that confident and the share of those wrong."""
    doubts_V, by_doubt = _by_value(-confidence_R)
    (sizes_V,), (risks_V,) = _risks(by_doubt, np.ones((1, len(right_R))), right_R)
    coverage_V = sizes_V.cumsum() / len(right_R)
    kept = np.unique(np.searchsorted(coverage_V, np.arange(1, points + 1) / points))
    return [(float(-doubts_V[at]), float(coverage_V[at]), float(risks_V[at])) for at in kept]


def _risks(by_doubt: Statistic, weights_BR: np.ndarray, right_R: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    sizes_BV = by_doubt(weights_BR)
    return sizes_BV, _ratio(by_doubt(weights_BR * (1 - right_R)).cumsum(axis=1), sizes_BV.cumsum(axis=1))


def _by_value(values_R: np.ndarray) -> tuple[np.ndarray, Callable[[np.ndarray], np.ndarray]]:
    """The distinct values, ascending, and a function that sums weights over the records that have each."""
    order_R = np.argsort(values_R)
    values_V, starts_V = np.unique(values_R[order_R], return_index=True)
    return values_V, lambda weights_BR: np.add.reduceat(weights_BR[:, order_R], starts_V, axis=1)


def _bins(confidence_R: np.ndarray) -> np.ndarray:
    return np.minimum((confidence_R * BINS).astype(int), BINS - 1)


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return np.divide(above, below, out=np.full(above.shape, np.nan), where=below > 0)
