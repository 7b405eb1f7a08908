"""What a model is, as plain data. A checkpoint keeps this in `iris.json`. Imports no torch."""

import math
from dataclasses import dataclass
from typing import Any, Literal, Self, TypeVar, cast, get_args

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from iris_ray.models.inputs import VectorType
from iris_ray.protocol.wire import DecisionType, EncoderName, Exit

FORMAT_VERSION = 1

TemplateName = Literal["match", "hybrid", "iris", "jeva"]
"""A dual encoder's or a hybrid's bare words, our prompts with the state first, or Jeva's with the question first."""

Variant = Literal["set_attention", "token_read", "multi_vector"]


Value = TypeVar("Value")


def unwritten(default: Value) -> Value:
    """A field that is left out of a dump at its default, so that a release which does not know it can read the dump."""
    return cast(Value, Field(default, exclude_if=lambda value: value == default))


def readout_name(readout: str, exit: Exit) -> str:
    return f"{readout}_{exit}"


def split_readout_name(name: str) -> tuple[str, Exit]:
    readout, _, exit = name.partition("_")
    return readout, cast(Exit, exit)


class _SpecModel(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class HeadSpec(_SpecModel):
    projection_dim: PositiveInt = 768
    depth: PositiveInt = 1
    num_heads: PositiveInt = 8
    ffn_ratio: NonNegativeFloat = 4.0
    min_temperature: NonNegativeFloat = 1e-4
    normalize_state: bool = False
    final_norm: bool = False
    kinds: PositiveInt = 1
    """Kinds of content (text, picture, both) whose pairings each get a scale and an offset."""

    @model_validator(mode="after")
    def _heads_divide(self) -> Self:
        if self.projection_dim % self.num_heads:
            raise ValueError("num_heads must divide projection_dim")
        return self


class ReadoutCalibration(_SpecModel):
    temperatures: dict[DecisionType, PositiveFloat] = {}
    gate_scale: float = 1.0
    gate_shift: float = 0.0
    gate_per_log_k: float = 0.0
    """The best of K scores grows with K, so a gate fitted at one K needs this to hold at another."""

    @property
    def has_gate(self) -> bool:
        return (self.gate_scale, self.gate_shift, self.gate_per_log_k) != (1, 0, 0)

    def gate(self, coverage: float, distinct: int) -> float:
        return self.gate_scale * coverage + self.gate_shift + self.gate_per_log_k * math.log(distinct)


class Calibration(_SpecModel):
    readouts: dict[str, ReadoutCalibration] = {}
    """By `readout_name`. One that is absent is left as the model gives it."""
    margin: float = 0.0
    auto_threshold: float = 0.5

    @property
    def auto_is_high(self) -> bool:
        """No answer of the low exit would stand."""
        return self.auto_threshold > 1

    @model_validator(mode="after")
    def _names_readouts(self) -> Self:
        stages, exits = ("independent", "conditioned", "joint"), get_args(Exit)
        if unknown := self.readouts.keys() - {readout_name(stage, exit) for stage in stages for exit in exits}:
            raise ValueError(f"there is no readout {min(unknown)}")
        return self


class BackboneSpec(_SpecModel):
    id: str
    revision: str | None = None
    subfolder: str | None = unwritten(None)
    """Where a hub repository bundles it."""
    digest: str | None = None
    """Of the weights that the checkpoint was trained on."""

    @field_validator("subfolder")
    @classmethod
    def _stays_inside(cls, path: str | None) -> str | None:
        if path and (path.startswith("/") or ".." in path.split("/")):
            raise ValueError("it must lie within the repository")
        return path


class ModelSpec(_SpecModel):
    format_version: int = FORMAT_VERSION
    backbone: BackboneSpec
    template: TemplateName
    encoders: tuple[EncoderName, ...] = Field(min_length=1)
    head: HeadSpec | None = None
    """None reads `conditioned` through the verdict readout."""
    variant: Variant | None = unwritten(None)
    """An experimental readout in the heads."""
    low_exit: PositiveInt | None = None
    """Layers that low effort runs."""
    shortlist: PositiveInt = 16
    max_tokens: PositiveInt = 32_768
    min_pixels: PositiveInt = 65_536
    max_pixels: PositiveInt = 200_704
    own_grid: bool = unwritten(False)
    """Whether SmolVLM reads a picture in its own shape, within those bounds, and not as one square tile."""
    letter_prefix: str = unwritten("")
    """What the backbone writes before an option's letter. The joint encoder reads the letters after it."""
    crop_margin: NonNegativeFloat | None = unwritten(None)
    """Of a crop that gives none. None is the Iris paper's rule."""
    calibration: Calibration = Calibration()
    manifest: dict[str, Any] = {}
    """What trained it."""
    files: dict[str, str] = {}
    """Every other file of the checkpoint, with its BLAKE3 digest."""

    @model_validator(mode="after")
    def _is_runnable(self) -> Self:
        if "cascade" in self.encoders and not {"independent", "conditioned"} <= set(self.encoders):
            raise ValueError("the cascade needs the independent and conditioned encoders")
        if self.head is None and ("independent" in self.encoders or self.template != "iris"):
            raise ValueError("these encoders need a head")
        if self.template == "match" and self.encoders != ("independent",):
            raise ValueError("a dual encoder has the independent encoder alone")
        if self.template in ("jeva", "hybrid") and "joint" in self.encoders:
            raise ValueError(f"the template {self.template} has no joint encoder")
        if self.fuses_stages and (self.low_exit or self.variant or "independent" not in self.encoders):
            raise ValueError("a hybrid needs the independent encoder, and has neither a low_exit nor a variant")
        if self.variant and not any(map(self.variant_of, self.head_names)):
            raise ValueError(f"no head of this model can have {self.variant}")
        return self

    @property
    def reads_tokens(self) -> bool:
        return self.variant in ("token_read", "multi_vector")

    def variant_of(self, head: str) -> Variant | None:
        """The memory keeps one vector a candidate, so an independent head has no tokens to read."""
        return None if self.reads_tokens and head.startswith("independent") else self.variant

    @property
    def fuses_stages(self) -> bool:
        """Whether the second stage builds on the first one's vectors, under one head. Low effort is then the first."""
        return self.template == "hybrid"

    @property
    def exits(self) -> tuple[Exit, ...]:
        return ("low", "high") if self.low_exit or (self.fuses_stages and "cascade" in self.encoders) else ("high",)

    def head_name(self, readout: str, exit: Exit) -> str:
        return "fusion" if self.fuses_stages else readout_name(readout, exit)

    @property
    def head_names(self) -> list[str]:
        stages = [stage for stage in ("independent", "conditioned") if self.head and stage in self.encoders]
        return list(dict.fromkeys(self.head_name(stage, exit) for stage in stages for exit in self.exits))


@dataclass(frozen=True)
class ModelInfo:
    """All that the gateway knows of a loaded model."""

    name: str
    spec: ModelSpec
    vector_spaces: dict[tuple[VectorType, Exit], str]
    """The fingerprint of the independent vectors for each type and exit."""
    image_space: str | None
    """The fingerprint of the vision tower's features, where they are worth keeping."""
    width: int
    batch_pictures: int
    """How many pictures an encoder takes at a time."""
    warnings: tuple[str, ...]
    square_side: int | None = None
    """Where the model makes every picture a square."""
    crops_centre: bool = False
    """Whether it does so by cutting out the centre, and not by stretching."""
    is_int8: bool = False
    inherited_width: int | None = None
    """Of the vectors of the type "inherited", if it has those."""
