"""What a checkpoint adds to its backbone, in our layout and in Jeva's. See docs/reference/storage.md."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from iris_ray.errors import ModelError
from iris_ray.models.adapter import Adapter
from iris_ray.models.source import file_digest, reading
from iris_ray.models.spec import ModelSpec
from iris_ray.storage.files import cause_of
from iris_ray.storage.uri import AnyPath, locate, new_folder


@dataclass(frozen=True)
class Checkpoint:
    heads: dict[str, Tensor]
    """Each head's tensors, under its `readout_name`."""
    adapter: Adapter | None = None
    tokenizer: Path | None = None
    """A folder, where the checkpoint brings its own."""


def read_checkpoint(folder: Path, spec: ModelSpec) -> Checkpoint:
    for name, digest in spec.files.items():
        if file_digest(folder / name) != digest:
            raise ModelError(f"{folder / name} is damaged: it is not the file that iris.json lists")
    listed = {name.partition("/")[0] for name in spec.files}
    if (folder / "adapter").exists() and "adapter" not in listed:
        raise ModelError(f"{folder / 'adapter'} is not listed in iris.json, so the checkpoint does not fit it")
    with reading(folder / "heads.safetensors"):
        heads = load_file(folder / "heads.safetensors")
    return Checkpoint(
        heads,
        Adapter.read(folder / "adapter") if "adapter" in listed else None,
        folder / "tokenizer" if "tokenizer" in listed else None,
    )


def write_checkpoint(folder: AnyPath, spec: ModelSpec, checkpoint: Checkpoint) -> None:
    """The folder appears whole or not at all. One that holds anything is never replaced."""
    folder = locate(folder)
    try:
        with new_folder(folder, last="iris.json") as draft:
            save_file(
                {name: t.detach().cpu().clone() for name, t in checkpoint.heads.items()}, draft / "heads.safetensors"
            )
            if checkpoint.adapter:
                checkpoint.adapter.write(draft / "adapter")
            if checkpoint.tokenizer:
                shutil.copytree(checkpoint.tokenizer, draft / "tokenizer")
            files = {p.relative_to(draft).as_posix(): file_digest(p) for p in sorted(draft.rglob("*")) if p.is_file()}
            described = spec.model_copy(update={"files": files}).model_dump_json(indent=2)
            (draft / "iris.json").write_text(described, "utf-8")
    except OSError as error:
        raise ModelError(f"the checkpoint cannot be written to {folder}: {cause_of(error)}") from None


def read_jeva(folder: Path) -> Checkpoint:
    with reading(folder / "head.pt"):
        stored = torch.load(folder / "head.pt", map_location="cpu", weights_only=True)
        if stored.get("decision_arch") != "matrix_stack":
            raise ValueError(f"decision_arch is {stored.get('decision_arch')}, not matrix_stack")
        head = {
            "context_proj.weight": stored["context_proj"]["weight"],
            "option_proj.weight": stored["option_proj"]["weight"],
            **{name: tensor.squeeze() if tensor.numel() == 1 else tensor for name, tensor in stored["core"].items()},
            "pairing_scale": torch.ones(1, 1),
            "pairing_offset": torch.zeros(1, 1),
        }
    adapter = folder / "backbone_adapter"
    return Checkpoint(
        {f"independent_high.{name}": tensor.float() for name, tensor in head.items()},
        _under_language_model(Adapter.read(adapter), adapter) if adapter.is_dir() else None,
        folder / "tokenizer" if (folder / "tokenizer").is_dir() else None,
    )


def _under_language_model(adapter: Adapter, folder: Path) -> Adapter:
    """We load the language model with its vision tower. Jeva's adapter is made for either that or the first alone."""
    targets, alone = adapter.config.get("target_modules"), "base_model.model."
    wrapped = f"{alone}language_model."
    is_wrapped = any(name.startswith(wrapped) for name in adapter.tensors)
    if isinstance(targets, list):
        pattern = rf"language_model\.(.*\.)?({'|'.join(map(re.escape, sorted(targets)))})"
    elif isinstance(targets, str):
        pattern = targets if is_wrapped else rf"language_model\.({targets.removeprefix('^')})"
    else:
        raise ModelError(f"{folder}: target_modules must be a list of module names, or a pattern")
    tensors = {name if is_wrapped else wrapped + name.removeprefix(alone): t for name, t in adapter.tensors.items()}
    return Adapter({**adapter.config, "target_modules": pattern}, tensors)
