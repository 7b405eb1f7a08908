"""The model under training: a backbone with or without an adapter, and a head for each readout and exit."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from iris_ray.models.adapter import Adapter
from iris_ray.models.checkpoint import Checkpoint, write_checkpoint
from iris_ray.models.head import DecisionHead, Head
from iris_ray.models.linear import ON_AMD, FrozenLinear
from iris_ray.models.loading import Model, load_model
from iris_ray.models.precision import pick_device, resolve_precision
from iris_ray.models.source import reading
from iris_ray.models.spec import Calibration, ModelSpec
from iris_ray.protocol.settings import Precision
from iris_ray.storage.uri import AnyPath
from iris_ray.train.recipe import LoraSettings, Recipe

# As in the paper, a variant's new modules learn ten times as fast as the head. At 1e-2 they diverge, hence the cap.
_VARIANT_FACTOR, _FASTEST_VARIANT = 10, 1e-3


class TrainableModel:
    def __init__(self, start: str, recipe: Recipe, spec: ModelSpec, device: str, precision: Precision) -> None:
        self.recipe = recipe
        precision = resolve_precision(pick_device(device), precision)  # For serving, `auto` may be int8.
        self.start: Model = load_model(start, device=device, precision=precision, run_as=spec, frozen=not recipe.lora)
        self.spec, self.backbone, self.device = self.start.spec, self.start.backbone, self.start.device
        with torch.random.fork_rng(devices=[self.device] if self.device.type == "cuda" else []):
            torch.manual_seed(recipe.seed)
            self._adapted = self._adapt(recipe.lora, start) if recipe.lora else None
            self.heads = {name: self._head(name) for name in self.spec.head_names}
        for module in self.backbone.frozen_modules():
            module.requires_grad_(False)
        self.new_heads = [] if self.start.heads else list(self.heads)
        self._whiteners: dict[str, Tensor] = {}
        for module in self.backbone.module.modules() if recipe.lora and ON_AMD else ():
            if type(module) is nn.Linear and not module.weight.requires_grad:
                module.__class__ = FrozenLinear
        adapter = {name: p for name, p in self.backbone.module.named_parameters() if p.requires_grad}
        trained = {name: p for name, p in nn.ModuleDict(self.heads).named_parameters() if p.requires_grad}
        heads, variants = ([p for name, p in trained.items() if (".variant." in name) == new] for new in (False, True))
        decay, head_rate = recipe.weight_decay, recipe.head.learning_rate
        groups: list[dict[str, Any]] = [
            {"params": [*adapter.values()], "lr": recipe.lora and recipe.lora.learning_rate, "weight_decay": decay},
            # Decay would pull a projection away from the one that it starts as, which already ranks.
            {"params": heads, "lr": head_rate, "weight_decay": 0.0},
            {"params": variants, "lr": min(_VARIANT_FACTOR * head_rate, _FASTEST_VARIANT), "weight_decay": 0.0},
        ]
        self.groups = [group for group in groups if group["params"]]
        self.parameters: list[nn.Parameter] = [p for group in self.groups for p in group["params"]]

    def _adapt(self, lora: LoraSettings, start: str) -> Any:
        from peft import LoraConfig, get_peft_model

        backbone, module = self.backbone, self.backbone.module
        if self.recipe.gradient_checkpointing:
            backbone.checkpoint_activations()
        tower = backbone.vision_lora_targets(lora.vision_layers) if lora.vision_layers else None
        if adapter := self.start.checkpoint.adapter:
            with reading(Path(start)):
                return adapter.inject(module, also=None if adapter.changes_the_tower else tower)
        targets = backbone.lora_targets(lora.layers) + (f"|{tower}" if tower else "")
        config = LoraConfig(r=lora.rank, lora_alpha=lora.alpha, lora_dropout=lora.dropout, target_modules=targets)
        return get_peft_model(module, config)

    def _head(self, name: str) -> Head:
        """The start's own, or else its nearest: that of the same readout, then of the same exit."""
        readout, _, exit = name.partition("_")
        known = sorted(self.start.heads, key=lambda other: (readout not in other, exit not in other, other))
        head = self.backbone.new_head(self.spec, name).to(self.device)
        if known:
            head.load_state_dict(self.start.heads[known[0]].state_dict(), strict=False)  # A variant may be new.
        elif isinstance(head, DecisionHead):
            head.start_as_similarity()
        head.choose_trained(self.recipe.head.projections, self.recipe.head.blocks)
        return head

    def add_whitening(self, head: str, whitener_WW: Tensor) -> None:
        """Puts a fixed symmetric matrix before the head's projections. A checkpoint has it multiplied into them."""
        whitener_WW = self._whiteners[head] = whitener_WW.to(self.device)
        for projection in self.heads[head].projections:
            projection.register_forward_pre_hook(lambda _, inputs: inputs[0] @ whitener_WW)

    def train(self, on: bool) -> None:
        if self._adapted:
            self.backbone.module.train(on)

    def weights(self) -> list[Tensor]:
        return [parameter.detach().clone() for parameter in self.parameters]

    @contextmanager
    def with_weights(self, weights: Sequence[Tensor]) -> Iterator[None]:
        """Other values for the trained weights. Their own storage, which an optimiser may share, is left alone."""
        own = [parameter.data for parameter in self.parameters]
        try:
            for parameter, weight in zip(self.parameters, weights, strict=True):
                parameter.data = weight.to(self.device)
            yield
        finally:
            for parameter, weight in zip(self.parameters, own, strict=True):
                parameter.data = weight

    def save(self, folder: AnyPath, calibration: Calibration, manifest: dict[str, Any]) -> None:
        start = self.start.checkpoint
        adapter = Adapter.of(self._adapted) if self._adapted else start.adapter
        spec = self.spec.model_copy(update={"calibration": calibration, "manifest": copy.deepcopy(manifest)})
        heads = nn.ModuleDict(self.heads).state_dict()
        for head, whitener_WW in self._whiteners.items():
            for name in (f"{head}.context_proj.weight", f"{head}.option_proj.weight"):
                heads[name] = heads[name] @ whitener_WW
        write_checkpoint(folder, spec, Checkpoint(heads, adapter, start.tokenizer))
