"""Reads the YAML that people write: recipes, chains, tasks and phrase books."""

from importlib.resources.abc import Traversable
from typing import Any

import yaml

from iris_ray.errors import IrisError

_TEXT_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


def read_yaml(file: Traversable, *, as_text: bool = False) -> dict[str, Any]:
    """With `as_text` every scalar is a string, so that "No" and "on" stay words."""
    try:
        fields = parse_yaml(file.read_bytes(), str(file), as_text=as_text)
    except OSError as error:
        raise IrisError(f"{file} cannot be read: {error.strerror}") from None
    if not isinstance(fields, dict):
        raise IrisError(f"{file} must hold keys and their values")
    return fields


def parse_yaml(text: str | bytes, where: str, *, as_text: bool = False) -> Any:
    try:
        return yaml.load(text, _TEXT_LOADER if as_text else yaml.SafeLoader)
    except yaml.YAMLError as error:
        raise IrisError(f"{where} is not valid YAML: {error}") from None
