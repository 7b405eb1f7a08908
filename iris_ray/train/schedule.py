"""Which rows each step trains on, and at what rate. That never depends on the workers, who only share the rows."""

import heapq
import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from iris_ray.train.recipe import MixtureEntry, Recipe


@dataclass(frozen=True)
class ExampleIndex:
    """Examples by number, and which of them are nulls."""

    numbers_N: np.ndarray
    is_null_N: np.ndarray


@dataclass(frozen=True)
class ExampleSizes:
    """In tokens, by an example's number."""

    shared_N: np.ndarray
    in_options_N: np.ndarray
    options_N: np.ndarray
    """How many a choice has, and else 0."""

    def tokens(self, numbers: list[int], most_options: int | None) -> np.ndarray:
        kept_K = np.minimum(1, most_options / self.options_N[numbers].clip(1)) if most_options else 1
        return self.shared_N[numbers] + kept_K * self.in_options_N[numbers]


class Schedule:
    def __init__(self, recipe: Recipe, sources: Mapping[str, ExampleIndex], sizes: ExampleSizes) -> None:
        self._recipe, self._sizes = recipe, sizes
        total_rows = recipe.epoch_rows or sum(len(rows.numbers_N) for rows in sources.values())
        self._draws = [
            draw for name in sorted(sources) for draw in _draws(sources[name], recipe.mixture.get(name), total_rows)
        ]
        self.epoch_rows = min(sum(count for _, count in self._draws), recipe.epoch_rows or 2**62)
        self.epoch_steps = math.ceil(self.epoch_rows / recipe.batch)
        self.steps = self.epoch_steps * recipe.epochs
        self._last_epoch = -1, np.empty(0, int)

    def rows(self, step: int) -> list[int]:
        """The examples' numbers. Steps count from 0, and an epoch's last step may be short."""
        (epoch, place), batch, last = divmod(step, self.epoch_steps), self._recipe.batch, self._last_epoch
        if last[0] != epoch:
            last = self._last_epoch = epoch, self._shuffled(epoch)
        return last[1][place * batch : (place + 1) * batch].tolist()

    def shares(self, step: int, ranks: int) -> list[dict[int, int]]:
        """Each rank's rows, by their places in the step. The longest go first, each to the rank that has least."""
        rows, loads = self.rows(step), [(0.0, rank) for rank in range(ranks)]
        tokens_K, places = self._sizes.tokens(rows, self.options_per_row(step)), [list[int]() for _ in loads]
        for place in np.argsort(-tokens_K, kind="stable").tolist():
            load, rank = loads[0]
            heapq.heapreplace(loads, (load + tokens_K[place], rank))
            places[rank].append(place)
        return [{place: rows[place] for place in sorted(each)} for each in places]

    def rate(self, step: int) -> float:
        """The share of the peak learning rate."""
        warm_up_steps = math.ceil(self._recipe.warm_up * self.steps)
        if step < warm_up_steps:
            return (step + 1) / warm_up_steps
        done = (step - warm_up_steps) / (self.steps - warm_up_steps)
        return {"cosine": (1 + math.cos(math.pi * done)) / 2, "linear": 1 - done, "none": 1.0}[self._recipe.decay]

    def options_per_row(self, step: int) -> int | None:
        """Each number of a list holds for an equal share of the steps."""
        most = self._recipe.options_per_row
        return most[step * len(most) // self.steps] if isinstance(most, list) else most

    def _shuffled(self, epoch: int) -> np.ndarray:
        rng = np.random.default_rng([self._recipe.seed, epoch])
        # Resizing repeats a subset whole before it repeats any row of it.
        drawn = [np.resize(rng.permutation(subset), count) for subset, count in self._draws]
        return rng.permutation(np.concatenate(drawn))[: self.epoch_rows]


def _draws(rows: ExampleIndex, entry: MixtureEntry | None, total_rows: int) -> list[tuple[np.ndarray, int]]:
    entry = entry or MixtureEntry()
    if entry.rows or entry.share is not None:
        return [(rows.numbers_N, entry.rows or round((entry.share or 0) * total_rows))]
    null_repeat = entry.repeat if entry.null_repeat is None else entry.null_repeat
    subsets = (rows.numbers_N[~rows.is_null_N], entry.repeat), (rows.numbers_N[rows.is_null_N], null_repeat)
    return [(subset, round(len(subset) * repeat)) for subset, repeat in subsets]
