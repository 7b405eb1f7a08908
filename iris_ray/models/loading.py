"""From a model's name to weights on a device, ready to serve."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, get_args

import torch
from blake3 import blake3

from iris_ray.errors import ModelError
from iris_ray.models.adapter import check_fit
from iris_ray.models.backbone import Backbone, PretrainedModel
from iris_ray.models.checkpoint import Checkpoint, read_checkpoint, read_jeva, write_checkpoint
from iris_ray.models.head import Head
from iris_ray.models.inputs import VectorType
from iris_ray.models.int8 import runs_int8
from iris_ray.models.mapped import MAPPED
from iris_ray.models.precision import int8_is_fastest, pick_device, pick_dtype, resolve_precision, runs_on_onednn
from iris_ray.models.source import RANDOM, ModelSource, family_of, file_digest, find_model, random_spec, reading
from iris_ray.models.spec import Calibration, ModelInfo, ModelSpec
from iris_ray.protocol.settings import Precision, Settings
from iris_ray.protocol.wire import DecisionType
from iris_ray.storage.heap import keep_working_memory
from iris_ray.storage.uri import AnyPath, shown

# Raise this with any change to how a picture is loaded or a vector is formed: it keeps old entries out.
_ENCODING_VERSION = 1
_RANDOM_WARNING = "This model has random weights, so its answers mean nothing."
_LAYER = re.compile(r"\.(layers|blocks)\.\d+\.")


@dataclass
class Model:
    name: str
    spec: ModelSpec
    calibration: Calibration
    backbone: Backbone
    heads: dict[str, Head]
    device: torch.device
    precision: Precision
    """What `auto` became."""
    checkpoint: Checkpoint
    inputs: dict[str, Any]
    """What decides the backbone's inputs: the preprocessing, the tokenizer and the option's template."""
    part_digests: dict[str, str] = field(default_factory=dict)
    """By role, for a backbone that is made of several."""

    def fingerprint(self, *more: Any, part: str | None = None) -> str:
        """Names a space of stored features. `more` is what decides them beside the backbone and its inputs."""
        digest = self.part_digests[part] if part else self.spec.backbone.digest
        described = json.dumps([_ENCODING_VERSION, digest, self.inputs, *more], sort_keys=True)
        return blake3(described.encode()).hexdigest(16)

    @property
    def first_stage_adapter(self) -> str | None:
        """The digest of as much of the adapter as a stored vector passes through."""
        adapter, later = self.checkpoint.adapter, self.backbone.second_stage_modules
        return (adapter.without(later) if later else adapter).digest() if adapter else None

    @property
    def image_space(self) -> str:
        """Of the vision tower's features."""
        adapter = self.checkpoint.adapter
        changes = adapter.digest() if adapter and adapter.changes_the_tower else None
        return self.fingerprint("tower", changes, part=self.backbone.inherits and self.backbone.inherits[0])

    @property
    def exits_space(self) -> str:
        """Of the vectors that training stores for a frozen backbone, with a row for each exit."""
        adapter = self.checkpoint.adapter
        return self.fingerprint("exits", adapter and adapter.digest(), self.spec.template, self.spec.low_exit)

    @property
    def info(self) -> ModelInfo:
        spec, backbone = self.spec.model_copy(update={"calibration": self.calibration}), self.backbone
        adapter, depths = self.first_stage_adapter, {"low": spec.low_exit, "high": None}
        types: dict[VectorType, str | None] = {
            type: type if backbone.reads_decision_type else None for type in get_args(DecisionType)
        }
        types |= {"words": "words"} if spec.fuses_stages else {}
        spaces = {
            (type, exit): self.fingerprint("vectors", adapter, read_as, depths[exit])
            for type, read_as in types.items()
            for exit in spec.exits
        }
        part, inherited_width = backbone.inherits or (None, None)
        for exit in spec.exits if part else ():  # The fingerprint that the part has as a model of its own.
            spaces["inherited", exit] = self.fingerprint("vectors", None, None, None, part=part)
        is_random = spec.backbone.id.startswith(RANDOM)
        return ModelInfo(
            name=self.name,
            spec=spec,
            vector_spaces=spaces,
            image_space=self.image_space if backbone.caches_image_features else None,
            width=backbone.width,
            batch_pictures=16 if self.device.type == "cpu" else 256,
            warnings=(*[_RANDOM_WARNING] * is_random, *backbone.caveats(spec)),
            square_side=backbone.square_side,
            crops_centre=backbone.crops_centre,
            is_int8=self.inputs.get("precision") == "int8",
            inherited_width=inherited_width,
        )

    def save(self, folder: AnyPath) -> None:
        checkpoint = Checkpoint(_tensors(self.heads), self.checkpoint.adapter, self.checkpoint.tokenizer)
        write_checkpoint(folder, self.info.spec, checkpoint)


def load_model(
    name: str,
    *,
    device: str = "auto",
    precision: Precision = "auto",
    layers: int | None = None,
    run_as: ModelSpec | None = None,
    frozen: bool = True,
) -> Model:
    """`layers` cuts a random model short, for benchmarks on a CPU.

    For training, `run_as` sets up the backbone by another spec than its own, and without `frozen` the adapter is
    left unapplied. The heads are always the model's own.
    """
    source = find_model(name)
    if layers and not name.startswith(RANDOM):
        raise ModelError("only a random: model can be given fewer layers")
    own_spec = random_spec(name, layers) if layers else source.spec
    backbone_class = family_of(source.backbone).backbone_class()
    target = pick_device(device)
    dtype = pick_dtype(target, precision)
    keep_working_memory()
    if precision == "int8":
        _check_int8(backbone_class, target)

    checkpoint = Checkpoint({})
    if source.checkpoint:
        is_jeva = source.layout == "jeva"
        checkpoint = read_jeva(source.checkpoint) if is_jeva else read_checkpoint(source.checkpoint, own_spec)
    parts = {role: _folder_digest(folder) for role, folder in sorted(source.parts.items())}
    if source.backbone and parts.keys() != (roles := backbone_class.part_classes).keys():
        raise ModelError(f"{source.backbone / 'config.json'} must name the parts {', '.join(roles)}")
    digest = (
        blake3(" ".join(parts.values()).encode()).hexdigest() if parts else _backbone_digest(source, target, layers)
    )
    if own_spec.backbone.digest not in (None, digest):
        raise ModelError(
            f"the checkpoint {shown(name)} was trained on other weights than {own_spec.backbone.id} holds here"
        )
    spec = (run_as or own_spec).model_copy(update={"backbone": own_spec.backbone.model_copy(update={"digest": digest})})

    # A mapped module has no layers that run by themselves, as training and other devices need.
    may_map = frozen and not checkpoint.tokenizer and runs_on_onednn(target, dtype)
    pretrained = may_map and _mapped(source, parts, digest)
    with nullcontext() if pretrained else quiet_transformers():
        pretrained = pretrained or _load_pretrained(backbone_class, source, checkpoint.tokenizer, target, dtype, layers)
        with reading(source.backbone or Path(name)):
            backbone = backbone_class(pretrained, spec, dtype)
        if frozen and checkpoint.adapter and source.checkpoint:
            with reading(source.checkpoint / ("backbone_adapter" if source.layout == "jeva" else "adapter")):
                checkpoint.adapter.merge_into(backbone.module)
    if spec.low_exit and spec.low_exit >= backbone.depth:
        raise ModelError(f"{source.name} exits at layer {spec.low_exit}, and its backbone has {backbone.depth}")
    is_checked = backbone.keeps_quality_in_int8 and all(each in MAPPED for each in parts.values())
    chooses_int8 = precision == "auto" and frozen and is_checked and int8_is_fastest(target)
    runs_in = "int8" if chooses_int8 else resolve_precision(target, precision)
    if frozen:
        backbone.prepare_for_inference(int8=runs_in == "int8")
    else:
        backbone.prepare_for_training()

    inputs = backbone.preprocessing | ({"precision": precision} if precision == "int8" else {})
    if checkpoint.tokenizer:
        inputs["tokenizer"] = _folder_digest(checkpoint.tokenizer)
    heads, calibration = _heads(backbone, own_spec, source, checkpoint)
    for head in heads.values():
        head.to(target).eval().requires_grad_(False)
    calibration = calibration or spec.calibration
    return Model(source.name, spec, calibration, backbone, heads, target, runs_in, checkpoint, inputs, parts)


def load_from_settings(settings: Settings, name: str | None = None) -> Model:
    return load_model(name or settings.model, device=settings.device, precision=settings.precision)


def _check_int8(backbone_class: type[Backbone], device: torch.device) -> None:
    if not backbone_class.has_int8:
        raise ModelError(
            "int8 is for the default model and for dual encoders, such as SigLIP; leave out the precision for a decoder"
        )
    if not runs_int8(device):
        raise ModelError("int8 needs an x86 CPU with AVX2; leave out the precision here")


def _backbone_digest(source: ModelSource, device: torch.device, layers: int | None) -> str:
    """By content, so that a copy of a model shares its stored vectors and a changed one never does."""
    if source.backbone:
        return _folder_digest(source.backbone)
    return f"{source.spec.backbone.id} on {device.type}" + (f" cut to {layers} layers" if layers else "")


def _folder_digest(folder: Path) -> str:
    patterns = ("*.safetensors", "config.json", "tokenizer.json", "*.model")
    files = sorted(path for pattern in patterns for path in folder.glob(pattern))
    return blake3(" ".join(map(file_digest, files)).encode()).hexdigest()


def _mapped(source: ModelSource, part_digests: dict[str, str], digest: str) -> PretrainedModel | None:
    if source.backbone and digest in MAPPED:
        return MAPPED[digest](source.backbone)
    if not part_digests or not all(each in MAPPED for each in part_digests.values()):
        return None
    parts = {role: MAPPED[part_digests[role]](folder) for role, folder in source.parts.items()}
    return PretrainedModel(None, None, source.backbone, parts)


def _load_pretrained(
    backbone_class: type[Backbone],
    source: ModelSource,
    tokenizer: Path | None,
    device: torch.device,
    dtype: torch.dtype,
    layers: int | None,
) -> PretrainedModel:
    if source.backbone is None:
        from iris_ray.models.decoder import random_qwen  # The decoders take seconds to import.

        shape = source.spec.backbone.id.removeprefix(RANDOM)
        return PretrainedModel(*random_qwen(shape, device=device, dtype=dtype, layers=layers), folder=None)
    dtype = torch.float32 if backbone_class.loads_in_fp32 else dtype
    if not (classes := backbone_class.part_classes):
        return _from_pretrained(backbone_class.auto_class, source.backbone, tokenizer, device, dtype)
    folders = source.parts
    parts = {role: _from_pretrained(classes[role], folders[role], None, device, dtype) for role in classes}
    return PretrainedModel(None, None, source.backbone, parts)


def _from_pretrained(
    auto_class: str, folder: Path, tokenizer: Path | None, device: torch.device, dtype: torch.dtype
) -> PretrainedModel:
    import transformers

    with reading(folder):
        module, report = getattr(transformers, auto_class).from_pretrained(
            folder,
            dtype=dtype,
            device_map=device,
            use_safetensors=True,
            # On a GPU the default fetches kernels from the hub, and those of the activations have no backward pass.
            use_kernels=False,
            output_loading_info=True,
        )
        if report["missing_keys"]:
            raise ValueError(f"it lacks the tensor {min(report['missing_keys'])}")
        # Spare tensors of other kinds are routine, such as a multi-token predictor's. Spare layers are not.
        if spare := [key for key in report["unexpected_keys"] if _LAYER.search(key) and not key.startswith("mtp.")]:
            raise ValueError(f"its config.json has no place for the tensor {min(spare)}")
    with reading(tokenizer or folder):
        return PretrainedModel(module, transformers.AutoTokenizer.from_pretrained(tokenizer or folder), folder)


def _heads(
    backbone: Backbone, spec: ModelSpec, source: ModelSource, saved: Checkpoint
) -> tuple[dict[str, Head], Calibration | None]:
    """The checkpoint's heads, the backbone's untrained one with its calibration, or else seeded random ones."""
    if spec.head is None:
        return {}, None
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        if not source.checkpoint and (untrained := backbone.untrained_head(spec.head)):
            return dict.fromkeys(spec.head_names, untrained[0]), untrained[1]
        heads = {name: backbone.new_head(spec, name) for name in spec.head_names}
    if source.checkpoint:
        with reading(source.checkpoint / ("head.pt" if source.layout == "jeva" else "heads.safetensors")):
            check_fit(saved.heads, _tensors(heads))
        torch.nn.ModuleDict(heads).load_state_dict(saved.heads)
    return heads, None


def _tensors(heads: dict[str, Head]) -> dict[str, torch.Tensor]:
    return torch.nn.ModuleDict(heads).state_dict()


@contextmanager
def quiet_transformers() -> Iterator[None]:
    """Its remarks on a published config would bury the one line that a user needs. What matters is raised."""
    from transformers.utils import logging

    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
