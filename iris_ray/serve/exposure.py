"""The rule for listening beyond this machine."""

from ipaddress import ip_address

from iris_ray.schema.errors import IrisError
from iris_ray.schema.settings import ServerSettings


def check_exposure(host: str, settings: ServerSettings) -> None:
    if not (_is_loopback(host) or settings.api_key or settings.allow_unauthenticated):
        raise IrisError(
            f"listening on {host} would let anyone who reaches it use the model: "
            "set IRIS_RAY_API_KEY, or opt out with --allow-unauthenticated (the setting allow_unauthenticated)"
        )


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
