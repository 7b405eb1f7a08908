"""How a worker gets its rows, and hands on its saves and metrics. `distributed.py` has Ray Train's way."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Protocol

from iris_ray.storage.uri import new_folder
from iris_ray.train.checkpoints import TrainerState
from iris_ray.train.context import PreparedRun


class Session(Protocol):
    """Every worker makes the same calls in the same order."""

    def rows(self, first_step: int) -> Iterator[tuple[int, int, bytes]]:
        """As `PreparedRun.rows`, for this worker."""

    def save(self, state: TrainerState, write_optimiser: Callable[[Path], None]) -> None:
        """The run resumes from here, unless it is lost within moments."""

    def report(self, state: TrainerState) -> None:
        """After a validation."""


class LocalSession:
    def __init__(self, run: PreparedRun) -> None:
        self._run, self._checkpoints = run, run.checkpoints

    def rows(self, first_step: int) -> Iterator[tuple[int, int, bytes]]:
        return self._run.rows(first_step, rank=0, ranks=1)

    def save(self, state: TrainerState, write_optimiser: Callable[[Path], None]) -> None:
        with new_folder(self._checkpoints.optimiser_state(state)) as folder:
            write_optimiser(folder)
        self._checkpoints.commit(state)

    def report(self, state: TrainerState) -> None:
        """No save is under way, so the weights that this validation has beaten can go at once."""
        self._checkpoints.prune(self._checkpoints.read("saved"), state)
