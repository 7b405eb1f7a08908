"""Brings a model's files from the Hugging Face hub, or from a mirror of it, into the hub's own cache."""

import json
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from pathlib import Path, PurePosixPath

from huggingface_hub import hf_hub_download, snapshot_download
from huggingface_hub.errors import HfHubHTTPError

_DESCRIPTIONS = ["iris.json", "config.yaml", "config.json"]
_CONTENTS = ["*.json", "*.safetensors", "*.model", "*.txt", "*.yaml", "head.pt"]
_WEIGHTS = ["head.pt", "*.safetensors"]

# What to ask for where there is no listing to match patterns against.
_INDEX = "model.safetensors.index.json"
_TOKENIZER = [
    *("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json"),
    *("spiece.model", "tokenizer.model", "vocab.json", "merges.txt"),
]
_PROCESSOR = ["preprocessor_config.json", "processor_config.json", "chat_template.json", "generation_config.json"]
_JEVA_ADAPTER = ["backbone_adapter/adapter_config.json", "backbone_adapter/adapter_model.safetensors"]


def download(name: str, revision: str | None, check: Callable[[Path], object]) -> Path:
    """The model's folder in the cache. One that is whole already costs no connection.

    `check` sees the folder of a backbone's `config.json`, and may refuse the model before its gigabytes arrive.
    """

    def listed(patterns: list[str], offline: bool = False) -> Path:
        return Path(snapshot_download(name, revision=revision, allow_patterns=patterns, local_files_only=offline))

    def named(file: str) -> Path | None:
        try:
            return Path(hf_hub_download(name, file, revision=revision))
        except OSError as error:
            if _status(error) == HTTPStatus.NOT_FOUND:
                return None
            raise

    with suppress(OSError, ValueError):
        if _is_whole(cached := listed(_CONTENTS, offline=True)):
            return cached
    try:
        if ((described := listed(_DESCRIPTIONS)) / "config.json").exists():
            check(described)
        # When the listing fails, the client gives whatever part of the model is cached.
        if _is_whole(folder := listed(_CONTENTS)):
            return folder
    except OSError as error:
        if _status(error) != HTTPStatus.NOT_FOUND:
            raise
    return _download_by_name(named, check)


def _status(error: OSError) -> int | None:
    """The server's answer. A mirror's 404 lacks the hub's own headers, so the client wraps it in another error."""
    causes = (each for each in (error, error.__cause__) if isinstance(each, HfHubHTTPError))
    return next((each.response.status_code for each in causes), None)


def _download_by_name(fetch: Callable[[str], Path | None], check: Callable[[Path], object]) -> Path:
    """A mirror may serve files that it does not list. Weights come last, so a cut download never looks whole."""
    described = [path for path in map(fetch, _DESCRIPTIONS) if path]
    if not described:
        raise FileNotFoundError(f"it has none of {', '.join(_DESCRIPTIONS)}")
    folder = described[0].parent
    if (folder / "config.json").exists():
        check(folder)
    if (folder / "iris.json").exists():
        files = _named_files(folder)
    elif (folder / "config.json").exists():
        files = _backbone_files(fetch, "")
    else:
        bundled = _backbone_files(fetch, "backbone/") if fetch("backbone/config.json") else []
        files = [*(f"tokenizer/{each}" for each in _TOKENIZER), *_JEVA_ADAPTER, *bundled, "head.pt"]
    for file in files:
        fetch(file)
    return folder


def _backbone_files(fetch: Callable[[str], Path | None], prefix: str) -> list[str]:
    weights = _named_files(index.parent) if (index := fetch(prefix + _INDEX)) else ["model.safetensors"]
    return [prefix + each for each in (*_TOKENIZER, *_PROCESSOR, *weights)]


def _named_files(folder: Path) -> list[str]:
    """Those that a checkpoint's `iris.json` or a sharded backbone's index names. Loading reports a damaged one."""
    for description, names in (("iris.json", lambda d: d["files"]), (_INDEX, lambda d: d["weight_map"].values())):
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            files = sorted(set(names(json.loads((folder / description).read_bytes()))))
            return [file for file in files if not file.startswith("/") and ".." not in PurePosixPath(file).parts]
    return []


def _is_whole(folder: Path) -> bool:
    has_weights = any(any(folder.glob(pattern)) for pattern in _WEIGHTS)
    needed = [file for file in _named_files(folder) if any(map(PurePosixPath(file).match, _CONTENTS))]
    bundled = [config.parent for config in folder.glob("backbone/config.json")]
    return has_weights and all((folder / file).exists() for file in needed) and all(map(_is_whole, bundled))
