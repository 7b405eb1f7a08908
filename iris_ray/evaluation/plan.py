"""What an evaluation will run, settled before any weights are loaded."""

from dataclasses import dataclass
from pathlib import Path

from iris_ray.engine.ballots import choose_encoder
from iris_ray.model.source import find_model
from iris_ray.schema.settings import Settings
from iris_ray.schema.wire import Effort, Encoder


@dataclass(frozen=True)
class Entrant:
    name: str
    source: str
    """The name, or the absolute path that a worker elsewhere can load."""
    efforts: tuple[Effort, ...]
    """Cheapest first. The last is the one that is asked in several orders."""
    encoder: Encoder | None
    shortlist: int | None

    @classmethod
    def of(cls, name: str, effort: Effort | None = None, encoder: Encoder | None = None) -> "Entrant":
        """A model with no low exit answers at high, whatever is asked."""
        spec = find_model(name).spec
        has_cascade = choose_encoder(spec, encoder, "high") == "cascade"
        efforts: tuple[Effort, ...] = ("high",)
        if "low" in spec.exits:
            efforts = (effort,) if effort else ("low", "auto", "high")
        source = str(folder.absolute()) if (folder := Path(name).expanduser()).is_dir() else name
        return cls(name, source, efforts, encoder, spec.shortlist if has_cascade else None)


@dataclass(frozen=True)
class Plan:
    entrants: list[Entrant]
    """The model, then the baseline if there is one."""
    orders: int
    settings: Settings
