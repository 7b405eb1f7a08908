"""A run's folder: its progress, its checkpoints and the state that it resumes from. Imports no torch."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from iris_ray.errors import IrisError
from iris_ray.storage.atomic import write_atomically

StateName = Literal["saved", "now"]
"""The state that a run resumes from, and the latest one, which the driver shows."""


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


@dataclass(frozen=True)
class CheckpointManager:
    """Rank 0 alone writes. `saved.json` is written last, so what it names is always whole."""

    folder: Path

    def read(self, name: StateName) -> TrainerState:
        path = self.folder / f"{name}.json"
        return TrainerState.model_validate_json(path.read_bytes()) if path.exists() else TrainerState()

    def write(self, name: StateName, state: TrainerState) -> None:
        write_atomically(self.folder / f"{name}.json", state.model_dump_json().encode())

    def optimiser_state(self, step: int) -> Path:
        return self.folder / f"state-{step}"

    def checkpoint(self, step: int) -> Path:
        return self.folder / f"checkpoint-{step}"

    def weights(self, step: int) -> Path:
        return self.folder / f"weights-{step}.pt"

    def prune(self, *states: TrainerState) -> None:
        """Removes the optimiser states, checkpoints and weights that none of `states` needs."""
        steps = {step for each in states for step in (each.step, each.kept and each.kept.step)}
        for path in [path for kind in ("state", "checkpoint", "weights") for path in self.folder.glob(f"{kind}-*")]:
            if int(path.stem.partition("-")[2]) not in steps:
                shutil.rmtree(path) if path.is_dir() else path.unlink()

    def clear(self) -> None:
        """Of a finished run, only the logs stay."""
        self.write("saved", TrainerState())
        self.prune(TrainerState())
        for folder in self.folder.glob("ray-*"):
            shutil.rmtree(folder)
