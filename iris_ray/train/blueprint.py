"""The model that a recipe makes of the one it starts from. Imports no torch."""

from iris_ray.engine.ballots import choose_encoder
from iris_ray.model.source import Source, count_layers
from iris_ray.model.spec import Calibration, ModelSpec
from iris_ray.schema.errors import IrisError
from iris_ray.train.recipe import Recipe


def trained_spec(recipe: Recipe, start: Source) -> ModelSpec:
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
    if old.template == "match" and recipe.encoder != "independent":
        raise IrisError(f"SigLIP cannot train the {recipe.encoder} encoder; give a Qwen3.5 or SmolVLM with --model")
    low_exit = max(1, round(recipe.low_exit * depth)) if isinstance(recipe.low_exit, float) else recipe.low_exit
    if low_exit and low_exit >= depth:
        raise IrisError(f"the recipe exits at layer {low_exit}, and {start.name} has {depth}")
    if recipe.lora and recipe.lora.vision_layers and old.template == "match":
        raise IrisError("on SigLIP, lora.layers adapts both towers already; leave out lora.vision_layers")
    headless = recipe.encoder == "joint" or (recipe.verdict and recipe.encoder == "conditioned" and bool(recipe.lora))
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
        template="iris" if headless else old.template,
        encoders=("independent", "conditioned", "cascade") if recipe.encoder == "cascade" else (recipe.encoder,),
        head=None if headless else old.head or recipe.head.shape,
        variant=variant,
        low_exit=low_exit,
        shortlist=recipe.shortlist,
        max_tokens=old.max_tokens,
        min_pixels=recipe.min_pixels or old.min_pixels,
        max_pixels=recipe.max_pixels or old.max_pixels,
        crop_margin=recipe.crop_margin,
        calibration=Calibration(),
    )
