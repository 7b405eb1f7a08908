"""The model that a recipe makes of the one it starts from. Imports no torch."""

from iris_ray.engine.ballots import choose_encoder
from iris_ray.model.source import Source, count_layers
from iris_ray.model.spec import Calibration, ModelSpec
from iris_ray.schema.errors import IrisError
from iris_ray.train.recipe import Recipe


def trained_spec(recipe: Recipe, start: Source) -> ModelSpec:
    """A checkpoint keeps its encoder, low exit and shortlist, unless the recipe gives its own."""
    old, depth = start.spec, count_layers(start)
    if start.checkpoint:
        own = {"encoder": choose_encoder(old, None, "high"), "low_exit": old.low_exit, "shortlist": old.shortlist}
        recipe = recipe.model_copy(update={key: own[key] for key in own.keys() - recipe.model_fields_set})
        if recipe.encoder == "joint" and not recipe.lora:
            raise IrisError(f"{start.name} has the joint encoder alone, and no head to train; use a recipe with lora")
    if old.template == "match" and recipe.encoder != "independent":
        raise IrisError(f"SigLIP cannot train the {recipe.encoder} encoder; give a Qwen3.5 or SmolVLM with --model")
    low_exit = max(1, round(recipe.low_exit * depth)) if isinstance(recipe.low_exit, float) else recipe.low_exit
    if low_exit and low_exit >= depth:
        raise IrisError(f"the recipe exits at layer {low_exit}, and {start.name} has {depth}")
    joint = recipe.encoder == "joint"
    return ModelSpec(
        backbone=old.backbone,
        template="iris" if joint else old.template,
        encoders=("independent", "conditioned", "cascade") if recipe.encoder == "cascade" else (recipe.encoder,),
        head=None if joint else old.head or recipe.head.shape,
        low_exit=low_exit,
        shortlist=recipe.shortlist,
        max_tokens=old.max_tokens,
        min_pixels=recipe.min_pixels or old.min_pixels,
        max_pixels=recipe.max_pixels or old.max_pixels,
        calibration=Calibration(),
    )
