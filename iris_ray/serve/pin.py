"""Holds every replica to the model that the application was bound with, however much later it starts."""

from blake3 import blake3

from iris_ray.model.source import Source, file_digest, find_model
from iris_ray.schema.errors import ModelError

_BACKBONE = ("*.safetensors", "config.json", "preprocessor_config.json", "tokenizer.json", "*.model")
_JEVA = ("head.pt", "backbone_adapter/*.safetensors", "backbone_adapter/*.json")


class OtherModelError(ModelError):
    """A replica's answer to a gateway that was bound with another model."""


def model_digest(source: Source) -> str:
    """By content, so that each node may have its own copy. Our checkpoints list their files' digests in the spec."""
    folders = [(source.backbone, _BACKBONE), (source.checkpoint, _JEVA if source.layout == "jeva" else ())]
    files = [
        file for folder, patterns in folders if folder for pattern in patterns for file in sorted(folder.glob(pattern))
    ]
    spec = source.spec.model_dump_json(exclude={"backbone"})
    return blake3(" ".join([spec, *map(file_digest, files)]).encode()).hexdigest()


def check_unchanged(name: str, digest: str) -> None:
    if model_digest(find_model(name)) != digest:
        raise ModelError(f"the model {name} has changed since the application started; restore it, or deploy again")
