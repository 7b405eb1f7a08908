"""Typed decisions over pictures. The names in `__all__` are public; every module below is internal."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from iris_ray.errors import NEEDS_FULL_INSTALL

if TYPE_CHECKING:
    from iris_ray.client.browser import find_controls, locate
    from iris_ray.client.client import AsyncClient, Client
    from iris_ray.engine.library import Iris
    from iris_ray.errors import IrisError, RequestError
    from iris_ray.protocol.replies import Reply

__all__ = ["AsyncClient", "Client", "Iris", "IrisError", "Reply", "RequestError", "find_controls", "locate"]

# Imported on first use, so that the gateway and `iris-ray --help` never load torch.
_HOMES = {
    "AsyncClient": "client.client",
    "Client": "client.client",
    "find_controls": "client.browser",
    "locate": "client.browser",
    "Iris": "engine.library",
    "IrisError": "errors",
    "Reply": "protocol.replies",
    "RequestError": "errors",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    try:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    except ModuleNotFoundError as error:
        if name == "Iris":
            error.add_note(NEEDS_FULL_INSTALL)
        raise
