"""Recipes and chains: what each stage of training does, as YAML. See docs/reference/recipes.md. Imports no torch."""

import difflib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    StringConstraints,
    ValidationError,
    field_validator,
    model_validator,
)

from iris_ray.engine.questions import choose_encoder
from iris_ray.errors import IrisError
from iris_ray.models.source import ModelSource, count_layers, family_of
from iris_ray.models.spec import Calibration, HeadSpec, ModelSpec, Variant, unwritten
from iris_ray.models.templates import template_of
from iris_ray.protocol.wire import EncoderName
from iris_ray.storage.yaml_files import parse_yaml, read_yaml

RECIPES = Path(__file__).with_name("recipes")

Share = Annotated[float, Field(ge=0, le=1)]
Options = Annotated[int, Field(ge=2)]
Parsed = TypeVar("Parsed", bound=BaseModel)


class YamlSection(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @field_validator("encoder", "variant", "decay", "keep", mode="before", check_fields=False)
    @classmethod
    def _in_any_case(cls, word: Any) -> Any:
        return word.lower() if isinstance(word, str) else word


class LoraSettings(YamlSection):
    rank: PositiveInt = 16
    alpha: PositiveInt = 32
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.0
    layers: PositiveInt | None = None
    vision_layers: NonNegativeInt = 0
    learning_rate: PositiveFloat = 2e-4


class HeadSettings(YamlSection):
    learning_rate: PositiveFloat = 1e-4
    projections: bool = unwritten(True)
    blocks: bool = True
    whiten: bool = False
    variant: Variant | None = None
    shape: HeadSpec = HeadSpec(normalize_state=True)


class DcrlSettings(YamlSection):
    brier: NonNegativeFloat = 0.5
    reference: NonNegativeFloat = 0.1
    utility: NonNegativeFloat = 0.5
    samples: NonNegativeInt = 0


class MixtureEntry(YamlSection):
    """How much of one training file an epoch holds."""

    repeat: NonNegativeFloat = 1.0
    null_repeat: NonNegativeFloat | None = None
    rows: PositiveInt | None = None
    share: Share | None = None

    @model_validator(mode="after")
    def _is_given_once(self) -> Self:
        if (self.rows is not None) + (self.share is not None) + (self.repeat != 1 or self.null_repeat is not None) > 1:
            raise ValueError("give one of repeat, rows and share")
        return self


class Recipe(YamlSection):
    model: str | None = None
    follows: str | None = None
    encoder: EncoderName = "independent"
    low_exit: Annotated[int, Field(ge=1, strict=True)] | Annotated[float, Field(gt=0, lt=1)] | None = None
    shortlist: PositiveInt = 16
    min_pixels: PositiveInt | None = None
    max_pixels: PositiveInt | None = None
    crop_margin: NonNegativeFloat | None = None
    verdict: bool = False
    lora: LoraSettings | None = None
    head: HeadSettings = HeadSettings()

    low_weight: Share = 0.5
    distillation: NonNegativeFloat = 0.1
    dcrl: DcrlSettings | None = None

    mixture: dict[str, MixtureEntry] = {}
    epoch_rows: PositiveInt | None = None
    options_per_row: Options | Annotated[list[Options], Field(min_length=1)] | None = unwritten(None)
    epochs: PositiveInt = 1
    batch: PositiveInt = 32
    micro_batch: PositiveInt = 4
    warm_up: Share = 0.05
    decay: Literal["cosine", "linear", "none"] = "cosine"
    weight_decay: NonNegativeFloat = 0.0
    clip: PositiveFloat = 1.0
    seed: NonNegativeInt = 0

    gradient_checkpointing: bool = False
    zero_stage: int = 2
    validate_every: PositiveInt | None = None
    save_every: PositiveInt = 100
    keep: Literal["best", "last"] = "best"

    @field_validator("zero_stage")
    @classmethod
    def _keeps_weights_whole(cls, stage: int) -> int:
        if stage not in (0, 1, 2):
            raise ValueError("use 0, 1 or 2; the packed forward pass needs each worker to hold the weights whole")
        return stage

    @model_validator(mode="after")
    def _has_something_to_train(self) -> Self:
        if self.encoder == "joint" and not self.lora:
            raise ValueError("the joint encoder has no head, so it needs lora")
        if self.verdict and (self.encoder != "conditioned" or not self.lora):
            raise ValueError("the verdict readout needs lora, and encoder: conditioned")
        if self.dcrl and not self.low_exit:
            raise ValueError("dcrl needs a low_exit")
        return self

    def described(self) -> dict[str, Any]:
        """For a manifest. Its digest names a run's folder, so a key that is new must be `unwritten`."""
        return self.model_dump(mode="json", exclude={"model"})


class ChainEntry(YamlSection):
    recipe: str
    after: str | None = None
    train: list[str] = Field(min_length=1)
    val: list[str] = Field(min_length=1)
    set: dict[str, Any] = Field(default_factory=dict)


class Chain(YamlSection):
    """Stages that follow each other by checkpoint."""

    stages: dict[Annotated[str, StringConstraints(pattern=r"^\w[\w-]*$")], ChainEntry] = Field(min_length=1)


def load_recipe(name: str, changes: Sequence[str] = (), first: dict[str, Any] | None = None) -> Recipe:
    """A built-in recipe or a file, with the keys of `first` and then `changes` such as "lora.rank=8"."""
    fields = _merged(_with_bases(find_yaml(name, RECIPES, "recipe"), []), first or {})
    for change in changes:
        path, equals, text = change.partition("=")
        if not equals:
            raise IrisError(f"--set takes KEY=VALUE, such as epochs=2, not {change!r}")
        value = parse_yaml(text, f"--set {change}")
        for key in reversed(path.strip().split(".")):
            value = {key: value}
        fields = _merged(fields, value)
    return checked(Recipe, fields, f"the recipe {name}")


def find_yaml(name: str, built_in: Path, what: str) -> Path:
    known = sorted(path.stem for path in built_in.glob("*.yaml"))
    path = Path(name).expanduser()
    if name in known or (name.lower() in known and not path.is_file()):
        return built_in / f"{name.lower()}.yaml"
    if not path.is_file():
        raise IrisError(f"there is no {what} {name}; give a YAML file, or one of {', '.join(known)}")
    return path.resolve()


def checked(kind: type[Parsed], fields: dict[str, Any], what: str) -> Parsed:
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        first = next((each for each in error.errors() if each["type"] == "extra_forbidden"), error.errors()[0])
        place = ".".join(str(key) for key in first["loc"] if not str(key).startswith("constrained-"))
        if first["type"] != "extra_forbidden":
            cause = first["msg"].removeprefix("Value error, ")
            raise IrisError(f"{what}: {place}: {cause}" if place else f"{what}: {cause}") from None
        schema = kind.model_json_schema()
        keys = {key for each in (schema, *schema.get("$defs", {}).values()) for key in each.get("properties", ())}
        near = difflib.get_close_matches(key := str(first["loc"][-1]), keys - {key}, 1)
        raise IrisError(f"{what} has no key {place}" + (f"; did you mean {near[0]}?" if near else "")) from None


def _with_bases(path: Path, derived: list[Path]) -> dict[str, Any]:
    if path in derived:
        raise IrisError(f"the recipe {path} is its own base")
    fields = read_yaml(path)
    if (base := fields.pop("base", None)) is None:
        return fields
    beside = path.parent / str(base)
    found = beside.resolve() if beside.is_file() else find_yaml(str(base), RECIPES, "recipe")
    return _merged(_with_bases(found, [*derived, path]), fields)


def _merged(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    """Sections merge key by key, and an empty one starts afresh."""
    both = {key for key, value in new.items() if value and isinstance(value, dict) and isinstance(old.get(key), dict)}
    return old | new | {key: _merged(old[key], new[key]) for key in both}


def trained_spec(recipe: Recipe, start: ModelSource) -> ModelSpec:
    """A checkpoint keeps its encoder, readout, low exit, shortlist and margin, unless the recipe gives its own."""
    old, depth = start.spec, count_layers(start)
    if start.checkpoint:
        own: dict[str, object] = {
            "encoder": choose_encoder(old, None, "high"),
            "low_exit": old.low_exit,
            "shortlist": old.shortlist,
            "crop_margin": old.crop_margin,
            "verdict": old.head is None and old.encoders == ("conditioned",),
        }
        recipe = recipe.model_copy(update={key: own[key] for key in own.keys() - recipe.model_fields_set})
        if recipe.encoder == "joint" and not recipe.lora:
            raise IrisError(f"{start.name} has the joint encoder alone, and no head to train; use a recipe with lora")
    headless = recipe.encoder == "joint" or (recipe.verdict and recipe.encoder == "conditioned" and bool(recipe.lora))
    template = template_of(old).for_training(
        recipe.encoder, not headless, recipe.lora.vision_layers if recipe.lora else 0
    )
    low_exit = max(1, round(recipe.low_exit * depth)) if isinstance(recipe.low_exit, float) else recipe.low_exit
    if old.fuses_stages:  # Its low effort is its first stage.
        low_exit = None
        if recipe.dcrl or recipe.head.variant:
            raise IrisError(
                f"{start.name} has neither a low exit for dcrl, nor a head with variants; give another --model"
            )
    if low_exit and low_exit >= depth:
        raise IrisError(f"the recipe exits at layer {low_exit}, and {start.name} has {depth}")
    has_no_place = headless or (recipe.encoder == "independent" and old.reads_tokens)
    variant = recipe.head.variant if has_no_place or "variant" in recipe.head.model_fields_set else old.variant
    if variant and headless:
        raise IrisError(f"this recipe trains no head, so it cannot have {variant}")
    if old.variant and variant not in (None, old.variant):
        raise IrisError(f"{start.name} has {old.variant}; start {variant} from a plain head")
    if variant not in (None, "set_attention") and not (recipe.lora and recipe.encoder in ("conditioned", "cascade")):
        raise IrisError(
            f"{variant} reads a decoder's tokens, so it needs lora, and encoder: conditioned or cascade; "
            "head.variant: null drops it"
        )
    return ModelSpec(
        backbone=old.backbone,
        template=template,
        encoders=("independent", "conditioned", "cascade") if recipe.encoder == "cascade" else (recipe.encoder,),
        head=None if headless else old.head or recipe.head.shape,
        variant=variant,
        low_exit=low_exit,
        shortlist=recipe.shortlist,
        max_tokens=old.max_tokens,
        min_pixels=recipe.min_pixels or old.min_pixels,
        max_pixels=recipe.max_pixels or old.max_pixels,
        own_grid=old.own_grid,
        letter_prefix=_letter_prefix(start) if recipe.encoder == "joint" else "",
        crop_margin=recipe.crop_margin,
        calibration=Calibration(),
    )


def _letter_prefix(start: ModelSource) -> str:
    """A joint encoder keeps the prompt that it has learnt."""
    if "joint" in start.spec.encoders:
        return start.spec.letter_prefix
    return family_of(start.backbone).own_spec.get("letter_prefix", "")
