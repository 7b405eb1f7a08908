"""All that a worker needs to run its part. Imports no torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from iris_ray.train.desk import Desk
from iris_ray.train.examples import ExampleFile
from iris_ray.train.journal import Journal
from iris_ray.train.schedule import Rows


@dataclass(frozen=True)
class Plan:
    desk: Desk
    examples: ExampleFile
    sources: dict[str, Rows]
    validation_N: np.ndarray
    journal: Journal
    out: Path
    manifest: dict[str, Any]
