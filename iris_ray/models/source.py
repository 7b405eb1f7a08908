"""Finds what `--model` names, on disk or on the hub, without importing torch."""

import hashlib
import json
import pkgutil
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, cast

import yaml
from blake3 import blake3
from platformdirs import user_cache_path
from pydantic import ValidationError

from iris_ray.errors import ModelError
from iris_ray.models.jeva import jeva_spec
from iris_ray.models.spec import FORMAT_VERSION, BackboneSpec, HeadSpec, ModelSpec, TemplateName
from iris_ray.models.templates import TEMPLATES
from iris_ray.storage.atomic import atomic_folder
from iris_ray.storage.local import file_version, has_settled
from iris_ray.storage.uri import UNFINISHED, AnyPath, Uri, as_uri, download

if TYPE_CHECKING:
    from iris_ray.models.backbone import Backbone

BUILT_IN = Path(__file__).with_name("builtin")
"""It has a folder for each model that comes with the package."""
RANDOM = "random:"
RANDOM_LAYERS = {"qwen3.5-tiny": 8, "qwen3.5-0.8b": 24, "qwen3.5-4b": 32}
_BACKBONE_FILES = ("*.safetensors", "config.json", "*processor_config.json", "tokenizer.json", "*.model")
_IN_HUB_CACHE = re.compile(r"/models--(?P<repository>[^/]+)/snapshots/(?P<revision>\w{40})(/(?P<subfolder>.+))?$")
_JEVA_FILES = ("head.pt", "backbone_adapter/*.safetensors", "backbone_adapter/*.json")


@dataclass(frozen=True)
class Family:
    name: str
    backbone: str
    """Its `Backbone`, as "module:class" under this package. It is imported only to load such a model."""
    template: TemplateName = "iris"
    """That of a backbone with no checkpoint."""
    width: Callable[[dict[str, Any]], int] | None = None
    """From its config.json, the width of a vector, if the backbone ranks candidates without training."""
    own_spec: Mapping[str, Any] = field(default_factory=dict)
    """Fields of the spec of a backbone with no checkpoint."""

    def backbone_class(self) -> "type[Backbone]":
        return pkgutil.resolve_name(f"{__package__}.{self.backbone}")


FAMILIES = {
    "siglip": Family(
        "SigLIP", "dual_encoder.siglip:Siglip", "match", lambda c: c.get("vision_config", {}).get("hidden_size", 768)
    ),
    "clip": Family("CLIP", "dual_encoder.clip:Clip", "match", lambda c: c.get("projection_dim", 512)),
    "hybrid": Family("a hybrid", "hybrid.backbone:Hybrid", "hybrid"),
    "qwen3_5": Family("Qwen3.5", "decoder.qwen:QwenBackbone"),
    "idefics3": Family(
        "SmolVLM",
        "decoder.smolvlm:SmolVlmBackbone",
        own_spec={"own_grid": True, "min_pixels": 128**2, "max_pixels": 512**2, "letter_prefix": " Answer:"},
    ),
}
"""By the `model_type` in config.json."""


@dataclass(frozen=True)
class ModelSource:
    name: str
    layout: Literal["bare", "iris", "jeva"]
    spec: ModelSpec
    backbone: Path | None
    """None for a random backbone."""
    checkpoint: Path | None = None

    @property
    def parts(self) -> dict[str, Path]:
        """The folders of the models that the backbone is made of, by role."""
        return _parts(self.backbone) if self.backbone else {}

    @property
    def files(self) -> list[Path]:
        """Those that decide its answers, apart from the ones whose digests its spec lists."""
        folders = [
            *((folder, _BACKBONE_FILES) for folder in (self.backbone, *self.parts.values())),
            (self.checkpoint, _JEVA_FILES if self.layout == "jeva" else ()),
        ]
        return [
            file for folder, patterns in folders if folder for each in patterns for file in sorted(folder.glob(each))
        ]


def find_model(name: str) -> ModelSource:
    """Downloads what is not cached, and goes to the network for nothing else."""
    if name.startswith(RANDOM):
        return ModelSource(name, "bare", random_spec(name), None)
    folder = _folder(name)
    local = Path(name).expanduser().is_dir() and name not in _built_in()
    shown = folder.name if local else name
    if uri := as_uri(name):
        shown = uri.name
    layout: Literal["iris", "jeva"]
    if uri and uri.may_hold_secrets and not (folder / "iris.json").exists():
        raise ModelError(
            f"a checkpoint records its backbone's URI, so give the credentials of {uri} in the environment"
        )
    if (folder / "iris.json").exists():
        layout, spec = "iris", _read_spec(folder / "iris.json")
    elif (folder / "config.yaml").exists() and not (folder / "config.json").exists():
        with reading(folder / "config.yaml"):
            config = yaml.safe_load((folder / "config.yaml").read_bytes())
            layout, spec = "jeva", jeva_spec(config, folder, None if local else name)
    else:
        revision = None if uri or name in _built_in() else folder.name
        identity = BackboneSpec(id=str(folder)) if local else BackboneSpec(id=name, revision=revision)
        return ModelSource(shown, "bare", _bare_spec(folder, identity), folder)
    if spec.backbone.id.startswith(RANDOM):
        random_spec(spec.backbone.id)
        return ModelSource(shown, layout, spec, None, folder)
    with reading(folder):
        spec = spec.model_copy(update={"backbone": _reachable(spec.backbone)})
    backbone = _backbone_folder(spec.backbone)
    if family_of(backbone).template != ("iris" if spec.template == "jeva" else spec.template):
        raise ModelError(f"the checkpoint {uri or name} does not fit its backbone {spec.backbone.id}")
    return ModelSource(shown, layout, spec, backbone, folder)


def is_free(folder: AnyPath) -> bool:
    """Whether a checkpoint may be written there. In an object store, so it may over one whose upload was cut short."""
    if isinstance(folder, Path):
        return not folder.exists() or (folder.is_dir() and not any(folder.iterdir()))
    with reading(folder):
        names = {each.base_name for each in folder.directory.entries()}
    return not names or (UNFINISHED in names and "iris.json" not in names)


def random_spec(name: str, layers: int | None = None) -> ModelSpec:
    shape = name.removeprefix(RANDOM)
    if shape not in RANDOM_LAYERS:
        raise ModelError(f"there is no model {name}; there are {', '.join(RANDOM + known for known in RANDOM_LAYERS)}")
    return ModelSpec(
        backbone=BackboneSpec(id=name),
        template="iris",
        encoders=("independent", "conditioned", "cascade", "joint"),
        head=HeadSpec(projection_dim=64) if shape == "qwen3.5-tiny" else HeadSpec(),
        low_exit=(layers or RANDOM_LAYERS[shape]) // 2 or None,
    )


def count_layers(source: ModelSource) -> int:
    if source.backbone is None:
        return RANDOM_LAYERS[source.spec.backbone.id.removeprefix(RANDOM)]
    # A config leaves out what equals its class's default, which for a dual encoder is 12.
    return _config(source.backbone).get("text_config", {}).get("num_hidden_layers", 12)


def family_of(backbone: Path | None) -> Family:
    """None stands for a random backbone."""
    model_type = _config(backbone).get("model_type") if backbone else "qwen3_5"
    if model_type not in FAMILIES:
        known = ", ".join(family.name for family in FAMILIES.values())
        raise ModelError(f"{backbone} holds a {model_type} model; Iris Ray runs {known}")
    return FAMILIES[model_type]


def file_digest(path: AnyPath) -> str:
    """A process hashes a file on its disk once, unless it changes."""
    with reading(path):
        if isinstance(path, Uri):
            with path.open("rb") as stream:
                return hashlib.file_digest(cast(Any, stream), cast(Any, blake3)).hexdigest()
        return (_digest if has_settled(status := path.stat()) else _digest.__wrapped__)(path, file_version(status))


@lru_cache(256)
def _digest(path: Path, version: tuple[int, ...]) -> str:
    return blake3(max_threads=blake3.AUTO).update_mmap(path).hexdigest()


@contextmanager
def reading(path: AnyPath) -> Iterator[None]:
    """Names the file in whatever goes wrong with it."""
    try:
        yield
    except ModelError:
        raise
    except FileNotFoundError:
        raise ModelError(f"{path} is missing") from None
    except ValidationError as error:
        first = error.errors()[0]
        raise ModelError(f"{path}: {'.'.join(map(str, first['loc'])) or 'invalid'}: {first['msg']}") from None
    except Exception as error:  # Each format's reader has its own exceptions.
        raise ModelError(f"{path} cannot be loaded: {' '.join(str(error).split())[:300]}") from error


def _config(backbone: Path) -> dict[str, Any]:
    with reading(backbone / "config.json"):
        return dict(json.loads((backbone / "config.json").read_bytes()))


def _bare_spec(folder: Path, backbone: BackboneSpec) -> ModelSpec:
    family = family_of(folder)
    spec = TEMPLATES[family.template].bare_spec(backbone, family.width(_config(folder)) if family.width else None)
    return spec.model_copy(update=family.own_spec)


def _read_spec(path: Path) -> ModelSpec:
    with reading(path):
        stored = json.loads(path.read_bytes())
        if stored["format_version"] != FORMAT_VERSION:
            raise ModelError(f"{path} has format {stored['format_version']}; this release reads {FORMAT_VERSION}")
        return ModelSpec.model_validate(stored)


def _reachable(backbone: BackboneSpec) -> BackboneSpec:
    """A path into the hub's cache on another machine still says which repository it was."""
    if not (cached := _IN_HUB_CACHE.search(backbone.id)) or Path(backbone.id).is_dir():
        return backbone
    id = cached["repository"].replace("--", "/", 1)
    return BackboneSpec(id=id, revision=cached["revision"], subfolder=cached["subfolder"], digest=backbone.digest)


def _parts(backbone: Path) -> dict[str, Path]:
    with reading(backbone / "config.json"):
        named = {role: BackboneSpec.model_validate(each) for role, each in _config(backbone).get("parts", {}).items()}
    return {role: _backbone_folder(each, check=_config) for role, each in named.items()}


def _backbone_folder(backbone: BackboneSpec, check: Callable[[Path], object] = family_of) -> Path:
    return _folder(backbone.id, backbone.revision, check) / (backbone.subfolder or "")


def _built_in() -> list[str]:
    return [folder.name for folder in BUILT_IN.iterdir()]


def _cached(model: Uri) -> Path:
    """A copy on this machine, under a name that changes when the model does."""
    with reading(model):
        files = model.directory
        listed = {files.name_of(each): (each.size, each.mtime_ns) for each in files.entries(True) if each.is_file}
        if not (described := sorted(listed.keys() & {"iris.json", "config.json", "config.yaml"})):
            raise ModelError(f"there is no model {model}: it has neither iris.json nor config.json")
        version = blake3(repr((str(model), listed)).encode() + files.read(described[-1])).hexdigest(16)
        (cache := user_cache_path("iris-ray") / "models").mkdir(0o700, parents=True, exist_ok=True)
        try:
            if not (cache / version).exists():
                with atomic_folder(cache / version) as draft:
                    download(model, draft)
        except OSError:
            if not (cache / version).exists():  # Or another process was first.
                raise
        return cache / version


def _folder(name: str, revision: str | None = None, check: Callable[[Path], object] = family_of) -> Path:
    if name in _built_in():
        return BUILT_IN / name
    if uri := as_uri(name):
        return _cached(uri)
    if (path := Path(name).expanduser()).is_dir():
        return path.resolve()
    if name.count("/") != 1 or name.startswith(("/", ".", "~")):
        raise ModelError(f"there is no model {name}: it is neither a folder, a hub id such as owner/name, nor random:…")

    from iris_ray.models.hub import download

    try:
        return download(name, revision, check)
    except ModelError:
        raise
    except Exception as error:  # The hub client raises its own, its HTTP library's and the system's.
        cause = str(error).strip().partition("\n")[0]
        raise ModelError(f"the model {name} is not a folder, and cannot be downloaded: {cause}") from None
