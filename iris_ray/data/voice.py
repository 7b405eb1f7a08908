"""How a long command tells of its work."""

from collections.abc import Callable
from dataclasses import dataclass

from iris_ray.evaluation.record_file import Progress


@dataclass(frozen=True)
class Voice:
    progress: Progress
    say: Callable[[str], None]
