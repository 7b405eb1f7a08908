"""A LoRA adapter in PEFT's layout, over the backbone's base model (the one without the output matrix)."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from blake3 import blake3
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from iris_ray.models.source import reading

_CONFIG, _WEIGHTS = "adapter_config.json", "adapter_model.safetensors"
_PLAIN = {"peft_type": "LORA", "bias": "none", "init_lora_weights": True}
_NO_MATTER_TO_A_MERGE = {
    "auto_mapping",
    "inference_mode",
    "lora_dropout",
    "megatron_core",
    "peft_version",
    "qalora_group_size",
}


@dataclass(frozen=True)
class Adapter:
    config: dict[str, Any]
    tensors: dict[str, Tensor]

    @classmethod
    def read(cls, folder: Path) -> "Adapter":
        with reading(folder / _CONFIG):
            config = dict(json.loads((folder / _CONFIG).read_bytes()))
        with reading(folder / _WEIGHTS):
            return cls(config, load_file(folder / _WEIGHTS))

    def write(self, folder: Path) -> None:
        folder.mkdir()
        (folder / _CONFIG).write_text(json.dumps(self.config, indent=2, default=sorted))
        save_file(self.tensors, folder / _WEIGHTS, {"format": "pt"})

    @property
    def changes_the_tower(self) -> bool:
        return any(".language_model." not in name and ".text_model." not in name for name in self.tensors)

    def without(self, pattern: str) -> "Adapter":
        return Adapter(self.config, {name: t for name, t in self.tensors.items() if not re.search(pattern, name)})

    def digest(self) -> str:
        hasher = blake3(json.dumps(self.config, sort_keys=True, default=sorted).encode())
        for name in sorted(self.tensors):
            hasher.update(name.encode()).update(self.tensors[name].flatten().view(torch.uint8).numpy().data)
        return hasher.hexdigest()

    @classmethod
    def of(cls, adapted: Any) -> "Adapter":
        """A copy of a PEFT model's adapter."""
        from peft import get_peft_model_state_dict

        tensors = get_peft_model_state_dict(adapted, save_embedding_layers=False)
        config = {**adapted.active_peft_config.to_dict(), "base_model_name_or_path": None, "inference_mode": True}
        return cls(config, {name: tensor.detach().to("cpu", copy=True) for name, tensor in tensors.items()})

    def merge_into(self, base: nn.Module) -> None:
        """Each sum is taken in fp32, one layer at a time, and then stored in the type that the weight had."""
        if self._is_plain and all(
            each.dtype == torch.float32 for each in base.parameters() if each.is_floating_point()
        ):
            return self._add_to(base)
        from peft.tuners.lora import LoraLayer

        adapted, generator = self.inject(base), torch.Generator().manual_seed(0)
        for layer in adapted.modules():
            if isinstance(layer, LoraLayer) and (linear := layer.get_base_layer()).weight.dtype == torch.bfloat16:
                linear.float()
                layer.merge(safe_merge=True)
                linear.weight.data = _round_without_bias(linear.weight.data, generator)
                linear.bfloat16()
            elif isinstance(layer, LoraLayer):
                layer.merge(safe_merge=True)
        adapted.unload()

    @property
    def _is_plain(self) -> bool:
        """As our training writes one: a pattern of linear layers, with one rank and one scale."""
        given = {key: value for key, value in self.config.items() if value and key not in _NO_MATTER_TO_A_MERGE}
        rank, alpha, pattern = (given.pop(key, None) for key in ("r", "lora_alpha", "target_modules"))
        return bool(rank and alpha) and isinstance(pattern, str) and given == _PLAIN

    def _add_to(self, base: nn.Module) -> None:
        """What PEFT would do, without the seconds that its import takes."""
        rank, is_adapted = self.config["r"], re.compile(self.config["target_modules"]).fullmatch
        weights = {
            f"base_model.model.{name}.lora_": each.weight for name, each in base.named_modules() if is_adapted(name)
        }
        places = {f"{name}A.weight": torch.empty(rank, weight.shape[1]) for name, weight in weights.items()}
        check_fit(self.tensors, places | {f"{name}B.weight": torch.empty(len(w), rank) for name, w in weights.items()})
        for name, weight in weights.items():
            up_NR, down_RK = (self.tensors[f"{name}{side}.weight"].to(weight) for side in "BA")
            weight.data = weight.data + up_NR @ down_RK * (self.config["lora_alpha"] / rank)

    def inject(self, base: nn.Module, also: str | None = None) -> Any:
        """Puts trainable layers into `base`, and returns the PEFT model around it. `also` matches more to adapt.

        Raises ValueError unless every tensor has its place and every place its tensor. PEFT would only warn.
        """
        from peft import LoraConfig, get_peft_model, get_peft_model_state_dict, set_peft_model_state_dict

        if self.config.get("peft_type") != "LORA":
            raise ValueError(f"peft_type is {self.config.get('peft_type')}, not LORA")
        neutral = {"task_type": None, "base_model_name_or_path": None, "inference_mode": False}
        config = LoraConfig.from_peft_type(**self.config | neutral)
        if also:
            own = config.target_modules or ()
            config.target_modules = "|".join(
                [*([own] if isinstance(own, str) else (rf"(.*\.)?{n}" for n in own)), also]
            )
        adapted: Any = get_peft_model(base, config)
        places = get_peft_model_state_dict(adapted, save_embedding_layers=False)
        tensors = {name: new for name, new in places.items() if also and re.search(also, name)} | self.tensors
        check_fit(tensors, places)
        set_peft_model_state_dict(adapted, tensors)
        return adapted


def _round_without_bias(weight: Tensor, generator: torch.Generator) -> Tensor:
    """From fp32 to bf16, up or down by seeded chance, so that each weight is right on average.

    An adapter often moves a weight by less than half a step of bf16. Rounding to the nearest would undo that.
    """
    bits_NK = weight.flatten(1).view(torch.int32)
    # A draw for each row plus one for each column is as uniform and uncorrelated as a draw for each weight.
    rows_N, columns_K = (
        torch.randint(2**16, [size], generator=generator, dtype=torch.int32).to(weight.device) for size in bits_NK.shape
    )
    noise_NK = (rows_N[:, None] + columns_K).bitwise_and_(2**16 - 1)
    return noise_NK.add_(bits_NK).bitwise_and_(-(2**16)).view(torch.float32).view_as(weight).bfloat16()


def check_fit(given: dict[str, Tensor], expected: dict[str, Tensor]) -> None:
    for name in sorted(given.keys() | expected.keys()):
        if name not in given:
            raise ValueError(f"it lacks the tensor {name}")
        if name not in expected:
            raise ValueError(f"the model has no place for its tensor {name}")
        if given[name].shape != expected[name].shape:
            raise ValueError(f"{name} is {list(given[name].shape)}, and the model needs {list(expected[name].shape)}")
        if not given[name].isfinite().all():
            raise ValueError(f"{name} holds values that are not finite")
