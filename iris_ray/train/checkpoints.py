"""A run's folder: its progress, its checkpoints and the state that it resumes from. Imports no torch."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from iris_ray.errors import IrisError
from iris_ray.storage.atomic import DRAFT_EXTENSION, write_atomically
from iris_ray.storage.files import Directory
from iris_ray.storage.uri import AnyPath, directory_at

StateName = Literal["saved", "now"]
"""The state that a run resumes from, and the latest one, which the driver shows."""
RAY_RUN = "ray-"
"""How the name of the folder starts in which one launch of Ray Train keeps what its workers reported."""
_READ_TRIES = 10
_OF_A_STEP = re.compile(r"(state|checkpoint|weights)-(\d+)(\.pt)?")


class DivergedError(IrisError):
    """Every worker raises this at the same step, and a restart would only repeat it."""


class ValidationResult(BaseModel):
    step: int
    loss: float
    accuracy: float | None

    def beats(self, other: "ValidationResult | None") -> bool:
        return not other or (self.accuracy or 0, -self.loss) > (other.accuracy or 0, -other.loss)


class TrainerState(BaseModel):
    step: int = 0
    """Steps done."""
    rows: int = 0
    loss: float | None = None
    validations: list[ValidationResult] = []
    kept: ValidationResult | None = None
    resumed_from: list[int] = []
    failure: str | None = None
    phase: tuple[str, int, int | None] | None = None
    """Between steps: what the run is doing, and how many of how many records it has done."""
    saved_in: str = ""
    """The folder under the run's that has the optimiser's state."""

    @property
    def steps_needed(self) -> set[int]:
        return {self.step, self.kept.step} if self.kept else {self.step}


@dataclass(frozen=True)
class CheckpointManager:
    """`saved.json` is written last, so what it names is always whole."""

    folder: AnyPath

    @property
    def _files(self) -> Directory:
        return directory_at(self.folder)

    def read(self, name: StateName) -> TrainerState:
        """An object store is asked for a file's size and then its bytes, and the file may be replaced in between."""
        path = self.folder / f"{name}.json"
        for _ in range(_READ_TRIES):
            try:
                return TrainerState.model_validate_json(path.read_bytes())
            except FileNotFoundError:
                return TrainerState()
            except ValidationError:
                continue
        raise IrisError(f"{path} is damaged; remove its folder to start the run again")

    def write(self, name: StateName, state: TrainerState) -> None:
        self.write_file(self.folder / f"{name}.json", state.model_dump_json().encode())

    def write_file(self, path: AnyPath, data: bytes) -> None:
        write_atomically(path, data) if isinstance(path, Path) else self._files.write(path.name, data)

    def optimiser_state(self, state: TrainerState) -> AnyPath:
        return self.folder / state.saved_in / f"state-{state.step}"

    def checkpoint(self, step: int) -> AnyPath:
        return self.folder / f"checkpoint-{step}"

    def weights(self, step: int) -> AnyPath:
        return self.folder / f"weights-{step}.pt"

    def commit(self, state: TrainerState) -> None:
        """Call it once the optimiser's state is whole. The workers may have gone on meanwhile."""
        self.write("saved", state)
        self._remove(lambda step: step < state.step and step not in state.steps_needed)

    def prune(self, *states: TrainerState) -> None:
        """Removes a killed run's drafts, and the saves and weights that none of `states` needs."""
        for each in self._files.entries():
            if each.base_name.endswith(f".{DRAFT_EXTENSION}") and not each.is_file:
                self._files.remove_folder(each.base_name)
        self._remove(lambda step: not any(step in each.steps_needed for each in states))

    def clear(self) -> None:
        """Of a finished run, only the logs stay."""
        self.commit(TrainerState())
        self.prune()
        for name in self._ray_runs():
            self._files.remove_folder(name)

    def _ray_runs(self) -> list[str]:
        return [name for name in self._files.folders() if name.startswith(RAY_RUN)]

    def _remove(self, is_unneeded: Callable[[int], bool]) -> None:
        for files in map(self._files.under, ["", *self._ray_runs()]):
            for each in files.entries():
                if (named := _OF_A_STEP.fullmatch(each.base_name)) and is_unneeded(int(named[2])):
                    (files.remove if each.is_file else files.remove_folder)(each.base_name)
