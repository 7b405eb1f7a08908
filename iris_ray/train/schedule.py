"""Which rows each step trains on, and at what rate. It depends on the recipe and the data, never on the workers."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from iris_ray.train.recipe import MixtureEntry, Recipe


@dataclass(frozen=True)
class ExampleIndex:
    """Examples by number, and which of them are nulls."""

    numbers_N: np.ndarray
    is_null_N: np.ndarray


class Schedule:
    def __init__(self, recipe: Recipe, sources: Mapping[str, ExampleIndex]) -> None:
        self._recipe = recipe
        total_rows = recipe.epoch_rows or sum(len(rows.numbers_N) for rows in sources.values())
        self._draws = [
            draw for name in sorted(sources) for draw in _draws(sources[name], recipe.mixture.get(name), total_rows)
        ]
        self.epoch_rows = min(sum(count for _, count in self._draws), recipe.epoch_rows or 2**62)
        self.epoch_steps = math.ceil(self.epoch_rows / recipe.batch)
        self.steps = self.epoch_steps * recipe.epochs
        self._epoch = lru_cache(maxsize=1)(self._shuffled)

    def micro_batches(self, step: int) -> list[list[int]]:
        """Steps count from 0. An epoch's last step may be short."""
        epoch, place = divmod(step, self.epoch_steps)
        batch, size = self._recipe.batch, self._recipe.micro_batch
        rows = self._epoch(epoch)[place * batch : (place + 1) * batch].tolist()
        return [rows[start : start + size] for start in range(0, len(rows), size)]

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
