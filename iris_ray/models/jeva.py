"""Reads the `config.yaml` of a Jeva checkpoint. Each key that changes the result is honoured or refused by name."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from iris_ray.errors import ModelError
from iris_ray.models.spec import BackboneSpec, HeadSpec, ModelSpec

_NO_EFFECT = frozenset(
    {
        *("tokenizer_path", "head_path", "adapter_path", "trust_remote_code", "local_files_only", "torch_dtype"),
        *("lora", "decision_dropout", "decision_zero_init_ffn", "gradient_checkpointing", "alpha_over_tau_init"),
        *("tau_set_init", "tau_dec_init", "tau_cov_init", "coverage_bias_init"),
    }
)


class _JevaModelConfig(BaseModel):
    model_config = ConfigDict(extra="forbid")

    backbone: str = "Qwen/Qwen3.5-4B"
    tune_mode: Literal["lora", "frozen"] = "lora"
    pooling: Literal["last"] = "last"
    decision_arch: Literal["matrix_stack"] = "matrix_stack"
    projection_dim: int = 768
    decision_depth: int = 1
    decision_num_heads: int = 8
    decision_ffn_ratio: float = 4.0
    min_temperature: float = 1e-4
    normalize_state: bool = False
    decision_final_norm: bool = False


class _JevaDataConfig(BaseModel):
    max_state_length: int = Field(9000, gt=0)


def jeva_spec(config: dict[str, Any], folder: Path, hub_id: str | None) -> ModelSpec:
    """`hub_id` is the repository of which `folder` is a snapshot, if it came from the hub."""
    model = _JevaModelConfig.model_validate(
        {key: value for key, value in config["model"].items() if key not in _NO_EFFECT}
    )
    if (folder / "backbone_full").exists():
        raise ModelError(f"{folder / 'backbone_full'}: a fully fine-tuned Jeva backbone cannot be imported")
    if model.tune_mode == "lora" and not (folder / "backbone_adapter").is_dir():
        raise ModelError(f"{folder / 'backbone_adapter'} is missing")
    beside = folder / model.backbone
    backbone = BackboneSpec(id=str(beside) if beside.is_dir() else model.backbone)
    if hub_id and beside.is_dir() and beside.is_relative_to(folder):
        backbone = BackboneSpec(id=hub_id, revision=folder.name, subfolder=beside.relative_to(folder).as_posix())
    return ModelSpec(
        backbone=backbone,
        template="jeva",
        encoders=("independent",),
        head=HeadSpec(
            projection_dim=model.projection_dim,
            depth=model.decision_depth,
            num_heads=model.decision_num_heads,
            ffn_ratio=model.decision_ffn_ratio,
            min_temperature=model.min_temperature,
            normalize_state=model.normalize_state,
            final_norm=model.decision_final_norm,
        ),
        max_tokens=_JevaDataConfig.model_validate(config.get("data") or {}).max_state_length,
        manifest={"imported_from": "Jeva"},
    )
